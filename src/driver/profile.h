/* What each kernel of a JIT module does, and how long it takes. */
#ifndef DRIVER_PROFILE_H
#define DRIVER_PROFILE_H

#include "codegen/module.h"
#include "keratin/module.h"

typedef struct profile {
    arena *memory; /* the module's */
    bool is_timed;
    VECTOR(struct profile_line *) lines;
    text drawing; /* for Graphviz, if it is timed */

    /* Of the program being emitted, in its memory. */
    const program *current;
    map repeats;
} profile;

/* A timer that adds a line for each kernel as it is emitted. */
step_timer profile_timer(profile *kernels);

/* Ends the drawing, once every program has been emitted. */
void profile_finish(profile *kernels);

bool profile_read(const profile *kernels, size_t index, kt_kernel_profile *line);

#endif
