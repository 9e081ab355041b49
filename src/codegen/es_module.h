/* What JavaScript imports to call a model in WebAssembly, and its types for TypeScript. */
#ifndef CODEGEN_ES_MODULE_H
#define CODEGEN_ES_MODULE_H

#include "codegen/module.h"

/* `out` has an arena that never returns NULL. */
void print_es_module(text *out, const module_plan *plan);
void print_es_types(text *out, const module_plan *plan);

#endif
