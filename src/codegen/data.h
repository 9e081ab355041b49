/* A module's constants and variables, which all its functions and levels share. */
#ifndef CODEGEN_DATA_H
#define CODEGEN_DATA_H

#include "codegen/builder.h"
#include "codegen/module.h"

/* The address of a copy of `data` in the module. */
cg_value module_data(codegen *cg, module_plan *plan, const void *data, int64_t size);

/* The same for the elements of a tensor, in `layout` if that is not NULL. */
cg_value module_tensor(codegen *cg, module_plan *plan, const kt_tensor *like, const void *data,
                       const kt_rt_layout *layout);

/* A variable's place in the module's table. */
int64_t module_variable(codegen *cg, module_plan *plan, const buffer *b);

/* The array of kt_rt_variable. */
cg_value emit_variable_table(codegen *cg, module_plan *plan);

#endif
