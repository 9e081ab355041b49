/* Emitting a program as the functions that the module calls. */
#ifndef CODEGEN_ENTRY_H
#define CODEGEN_ENTRY_H

#include "codegen/builder.h"
#include "codegen/module.h"

typedef struct program_functions {
    cg_value entry;   /* a module_entry */
    cg_value prepare; /* brings an instance's derived buffers up to date; may be NULL */
} program_functions;

program_functions emit_program(codegen *cg, module_plan *plan, size_t level, size_t number);

#endif
