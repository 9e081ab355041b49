/* What stays the same from one run of a block to the next. */
#ifndef SCHEDULE_HOIST_H
#define SCHEDULE_HOIST_H

#include "loop/program.h"

typedef struct invariance {
    const program *p;
    const step *owner; /* NULL: the function's body, which runs once a call */
    bool repeats;      /* whether there is anywhere to move work to */
    map varying;       /* buffers */
} invariance;

/* At first only what comes into the block varies; mark each step that stays in it. */
invariance find_invariance(const program *p, const block *steps, const step *owner);
void mark_varying(invariance *v, const step *s);

bool buffer_is_invariant(const invariance *v, const buffer *b);
bool index_is_invariant(const invariance *v, kt_dim index);

#endif
