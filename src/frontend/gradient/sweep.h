/* One backward pass over the nodes of a region, or over the graph outside all regions. */
#ifndef FRONTEND_GRADIENT_SWEEP_H
#define FRONTEND_GRADIENT_SWEEP_H

#include "frontend/gradient/paths.h"

typedef struct cotangent {
    ir_value of;
    kt_tensor *sum;
    kt_tensor *opening; /* what the sum started from, or NULL */
    bool is_dense;      /* some term is more than a few elements among zeros */
} cotangent;

/* What the sum for a value starts from, or NULL. A branch or a loop goes on with the sums for the
 * values that it captures, so that a step that reads one row of a table adds only to that row. */
typedef kt_tensor *sum_opener(void *context, ir_value value);

typedef struct sweep {
    kt_graph *g;
    arena *scratch;
    const paths *paths;
    map *varying; /* the nodes that change with each step of the innermost loop; NULL outside one */
    map by_value;
    VECTOR(cotangent *) cotangents; /* in the order of their first terms */
    sum_opener *open_sum;           /* may be NULL */
    void *context;
} sweep;

/* Adds a term, which may have any shape that broadcasts to the value's. Ignored off the paths. */
void sweep_add(sweep *s, ir_value value, kt_tensor *term);

/* For a rule that adds its terms itself: the sum to add them to, or NULL if that would be zeros,
 * and then the new sum. */
kt_tensor *sweep_resume(sweep *s, ir_value value);
kt_tensor *sweep_resume_or_zeros(sweep *s, ir_value value);
void sweep_replace(sweep *s, ir_value value, kt_tensor *sum, bool adds_dense_terms);

bool sweep_is_dense(const sweep *s, ir_value value);

/* The sum of the terms so far, or NULL if there are none. */
kt_tensor *sweep_sum(const sweep *s, ir_value value);
kt_tensor *sweep_sum_or_zeros(const sweep *s, ir_value value);

/* Applies the rule of each node that has a cotangent to pass on, last node first. */
void sweep_back(sweep *s, kt_list nodes);

#endif
