/* From an LLVM module to the bytes of an object. */
#ifndef CODEGEN_MACHINE_H
#define CODEGEN_MACHINE_H

#include "target/target.h"

/* An LLVM module under construction, with its context and target machine. */
typedef struct machine machine;

typedef struct bytes {
    const char *data;
    size_t size;
} bytes;

unsigned llvm_major_version(void);

/* A BLAKE3 hash. */
typedef struct digest {
    uint8_t bytes[32];
} digest;

/* Of the pieces, laid end to end. */
digest digest_of(const bytes *pieces, size_t count);

/* Each of these appends the reason to `error` when it fails. */

/* The machine lives in `memory`, but must be closed before that is freed. */
machine *machine_open(arena *memory, const platform *system, const target *cpu, text *error);

/* Another, with an empty module, which a different thread may emit. */
machine *machine_open_like(const machine *m);

/* Closing twice is fine. */
void machine_close(machine *m);
struct codegen *machine_codegen(machine *m);

/* A module's functions must be complete before any of the next three. */

/* Of all that decides the object, for a module that has not been emitted. */
digest machine_digest(machine *m);

/* The output lasts until the next one, or until the machine closes. It has NULL data on failure. */
typedef enum { EMIT_LLVM, EMIT_ASSEMBLY, EMIT_OBJECT } machine_output;
bytes machine_emit(machine *m, machine_output output, text *error);

/* Writes the object without holding it in memory. */
bool machine_write_object(machine *m, const char *path, text *error);

/* Where a symbol's bytes lie in an object file; -1 if the file does not define it. */
int64_t object_file_offset(const char *path, const char *symbol, text *error);

/* Takes an LLVMErrorRef, and returns whether it is a success. */
struct LLVMOpaqueError;
bool llvm_succeeded(struct LLVMOpaqueError *failure, text *error);

#endif
