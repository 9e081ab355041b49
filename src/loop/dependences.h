/* Which steps of a block must come before which. */
#ifndef LOOP_DEPENDENCES_H
#define LOOP_DEPENDENCES_H

#include "loop/program.h"

typedef VECTOR(struct vertex *) vertex_list;

typedef struct vertex {
    step *step; /* NULL once it has been dropped */
    size_t number;
    vertex_list before, after;
    size_t visit; /* for walks */
} vertex;

typedef struct dependences {
    const program *p;
    vertex_list vertices;
    map writers;         /* a vertex, by buffer */
    map readers;         /* a vertex_list, by buffer */
    vertex *last_effect; /* effects keep their order */
    size_t visits;
} dependences;

/* The steps may be in any order, as long as the effects are in theirs. */
dependences find_dependences(const program *p, const block *steps);

/* A vertex that waits for nothing yet. */
vertex *new_vertex(dependences *d, step *s);

/* Makes `v` the one that does the reads and the effects of `s`, or its writes. */
void record_reads(dependences *d, vertex *v, const step *s);
void record_writes(dependences *d, vertex *v, const step *s);
void add_dependence(dependences *d, vertex *first, vertex *second);

vertex_list readers_of(const dependences *d, const buffer *old);

/* What must be over before `writer` overwrites `old`: its readers and, for a variable or a state,
 * all that can fail, unless the writer can be undone. It is NULL for a step that is no kernel. */
vertex_list before_overwriting(const dependences *d, const kernel *writer, const buffer *old);

/* Whether any of `vertices` has to wait for `first`, directly or not. */
bool any_waits_for(dependences *d, vertex_list vertices, vertex *first);

/* The steps in their old order, but for each one's being preceded by what it waits for. */
block sort_steps(dependences *d);

#endif
