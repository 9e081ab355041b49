/* From an LLVM module to the bytes of an object, and from those to code in this process. */
#ifndef CODEGEN_MACHINE_H
#define CODEGEN_MACHINE_H

#include "passes/target.h"

/* An LLVM module under construction, with its context and target machine. */
typedef struct machine machine;

typedef struct bytes {
    const char *data;
    size_t size;
} bytes;

/* Each of these appends the reason to `error` when it fails. */

/* The machine lives in `memory`, but must be closed before that is freed. */
machine *machine_open(arena *memory, const target *cpu, text *error);
void machine_close(machine *m);
struct codegen *machine_codegen(machine *m);

/* Verifies the module and tidies it for emission. */
bool machine_finish(machine *m, text *error);

/* The output lasts until the next one, or until the machine closes. It has NULL data on failure. */
typedef enum { EMIT_LLVM, EMIT_ASSEMBLY, EMIT_OBJECT } machine_output;
bytes machine_emit(machine *m, machine_output output, text *error);

/* An object, linked into this process. */
typedef struct loaded_code loaded_code;

typedef struct symbol_binding {
    const char *name;
    uintptr_t address;
} symbol_binding;

/* Symbols without a binding come from the process, as libm's do. */
loaded_code *code_load(bytes object, const symbol_binding *bindings, size_t count, text *error);

/* 0 on failure. */
uintptr_t code_find(loaded_code *code, const char *name, text *error);
void code_free(loaded_code *code);

#endif
