/* The passes, in their order: from a specialized function to a program for the emitter. */
#ifndef DRIVER_PIPELINE_H
#define DRIVER_PIPELINE_H

#include "loop/program.h"

/* Receives the function or the program as text after each pass. */
typedef struct pass_observer {
    void (*dump)(void *context, const char *pass, const char *listing);
    void *context;
} pass_observer;

/* Returns NULL after an error, which the function's graph has. `observer` may be NULL. */
program *run_passes(arena *memory, ir_function function, const target *cpu,
                    const pass_observer *observer);

#endif
