/* The functions that an object's header declares. */
#ifndef CODEGEN_EXPORTS_H
#define CODEGEN_EXPORTS_H

#include "codegen/builder.h"
#include "codegen/module.h"

/* Defines MODEL_FUNCTION, which gathers its arguments for the module_entry. */
void export_function(codegen *cg, const char *model, const ir_function *function, cg_value entry);

/* Defines MODEL_open and the others that every object has. */
void export_instance_functions(codegen *cg, const module_plan *plan, cg_value descriptor);

/* Follows all of them. */
void list_exports_of_dll(codegen *cg);

#endif
