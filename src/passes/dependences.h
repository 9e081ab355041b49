/* Which steps of a block must come before which. */
#ifndef PASSES_DEPENDENCES_H
#define PASSES_DEPENDENCES_H

#include "passes/program.h"

typedef struct task {
    step *step;
    VECTOR(struct task *) before, after;
    size_t visit; /* for walks */
} task;

typedef struct dependences {
    const program *p;
    VECTOR(task *) tasks;
    map writers;       /* tasks, by buffer */
    task *last_effect; /* effects keep their order */
    size_t visits;
} dependences;

/* The steps may be in any order, as long as the effects are in theirs. */
dependences find_dependences(const program *p, const block *steps);

/* Adds a step that may read what the others write. */
task *add_task(dependences *d, step *s);
void add_dependence(dependences *d, task *first, task *second);

/* Whether `second` has to wait for `first`, directly or not. */
bool waits_for(dependences *d, task *second, task *first);

/* The steps in their old order, but for each one's being preceded by what it waits for. */
block sort_steps(dependences *d);

#endif
