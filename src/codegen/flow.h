/* Emitting a program's steps. */
#ifndef CODEGEN_FLOW_H
#define CODEGEN_FLOW_H

#include "codegen/builder.h"
#include "codegen/module.h"

/* Returns a module_entry for function `number` of the plan. */
cg_value emit_program(codegen *cg, module_plan *plan, size_t number);

/* From module.c: the address of a copy of `data` in the module. */
cg_value module_data(codegen *cg, module_plan *plan, const void *data, int64_t bytes);

/* From module.c: a variable's place in the module's table. */
int64_t module_variable(codegen *cg, module_plan *plan, const kt_tensor *variable);

#endif
