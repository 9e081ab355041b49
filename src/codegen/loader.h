/* Linking an object into this process. */
#ifndef CODEGEN_LOADER_H
#define CODEGEN_LOADER_H

#include "codegen/machine.h"

/* Each of these appends the reason to `error` when it fails. */

typedef struct loaded_code loaded_code;

typedef struct symbol_binding {
    const char *name;
    uintptr_t address;
} symbol_binding;

/* Symbols without a binding come from the process, as libm's do. */
loaded_code *code_load(bytes object, const symbol_binding *bindings, size_t count, text *error);

/* A further object. Objects may refer to each other, and are linked by the first code_find. */
bool code_add(loaded_code *code, bytes object, text *error);

/* 0 on failure. */
uintptr_t code_find(loaded_code *code, const char *name, text *error);
void code_free(loaded_code *code);

/* Appends the object's functions to /tmp/perf-PID.map, where `perf report` looks for their names.
 * `anchor` is one that it exports. */
void code_tell_perf(loaded_code *code, bytes object, const char *anchor);

#endif
