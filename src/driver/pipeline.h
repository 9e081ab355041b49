/* The passes, in their order: from a specialized function to a program for the emitter. */
#ifndef DRIVER_PIPELINE_H
#define DRIVER_PIPELINE_H

#include "loop/program.h"

/* Receives the function or the program as text after each pass. */
typedef struct pass_observer {
    void (*dump)(void *context, const char *pass, const char *listing);
    void *context;
} pass_observer;

/* These give NULL or false after an error, which the function's graph has. `observer` may be NULL.
 * After the first, call lay_out_weights on all the programs that share their variables, and after
 * the second, recompute_scopes or recompute_within. */
program *run_early_passes(arena *memory, ir_function function, const target *cpu,
                          const pass_observer *observer);
bool run_late_passes(program *p, const pass_observer *observer);
bool run_last_passes(program *p, const pass_observer *observer);

/* All of that, for a module of one function at one level. */
program *run_passes(arena *memory, ir_function function, const target *cpu);

#endif
