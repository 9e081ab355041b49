/* Which steps of a block must come before which. */
#ifndef LOOP_DEPENDENCES_H
#define LOOP_DEPENDENCES_H

#include "loop/program.h"

typedef VECTOR(struct task *) task_list;

typedef struct task {
    step *step;
    size_t number;
    task_list before, after;
    size_t visit; /* for walks */
} task;

typedef struct dependences {
    const program *p;
    task_list tasks;
    map writers;       /* a task, by buffer */
    map readers;       /* a task_list, by buffer */
    task *last_effect; /* effects keep their order */
    size_t visits;
} dependences;

/* The steps may be in any order, as long as the effects are in theirs. */
dependences find_dependences(const program *p, const block *steps);

/* A task that waits for nothing yet. */
task *new_task(dependences *d, step *s);

/* Makes `t` the one that does the reads and the effects of `s`, or its writes. */
void record_reads(dependences *d, task *t, const step *s);
void record_writes(dependences *d, task *t, const step *s);
void add_dependence(dependences *d, task *first, task *second);

/* What must be over before `old` is overwritten: its readers and, for a variable, all that can
 * fail. */
task_list before_overwriting(const dependences *d, const buffer *old);

/* Whether any of `tasks` has to wait for `first`, directly or not. */
bool any_waits_for(dependences *d, task_list tasks, task *first);

/* The steps in their old order, but for each one's being preceded by what it waits for. */
block sort_steps(dependences *d);

#endif
