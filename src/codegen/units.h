/* The JIT's code as several LLVM modules, its compilation units, which threads compile at once.
 *
 * A kernel goes into the last unit, and once that has enough instructions the next one starts a new
 * unit. All else is in the first, so a small program has no other.
 *
 *     unit 0   train.dot0  train.add1  train.entry  keratin_program
 *     unit 1   train.dot2  train.dot3
 *     unit 2   train.reduce4
 *
 * The rule does not look at the machine, so a unit that is in the cache serves any number of cores.
 * LLVM compiles each function by itself, so the arithmetic is that of a single module. */
#ifndef CODEGEN_UNITS_H
#define CODEGEN_UNITS_H

#include "codegen/machine.h"
#include "support/vector.h"

typedef struct code_unit {
    machine *source;
    const char *anchor; /* the name of its first kernel; NULL in the first unit */
    bytes object;       /* set by units_compile */
} code_unit;

/* Starts zeroed. */
typedef struct unit_list {
    VECTOR(code_unit) all;
    bool stays_whole;     /* one unit, however large */
    int64_t instructions; /* of the kernels in the last unit */
} unit_list;

void units_begin(unit_list *units, machine *first);

/* Where to emit the next kernel. */
struct codegen *units_next_home(unit_list *units);

/* Takes a kernel that was emitted there, and returns what the first unit can call it by. */
struct LLVMOpaqueValue *units_add_kernel(unit_list *units, struct LLVMOpaqueValue *function);

/* Gives each unit its object, from the cache in `cache_folder` if that is not NULL and has it, and
 * closes its machine. False, with the reason in `error`, if it cannot. */
bool units_compile(unit_list *units, const char *cache_folder, text *error);

/* Must come before the machines' arena is freed. */
void units_close(unit_list *units);

#endif
