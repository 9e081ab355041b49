/* One backward pass over the nodes of a region, or over the graph outside all regions. */
#ifndef FRONTEND_GRADIENT_SWEEP_H
#define FRONTEND_GRADIENT_SWEEP_H

#include "frontend/gradient/paths.h"

typedef struct cotangent {
    ir_value of;
    kt_tensor *sum;
} cotangent;

typedef struct sweep {
    kt_graph *g;
    arena *scratch;
    const paths *paths;
    map *varying; /* the nodes that change with each step of the innermost loop; NULL outside one */
    map by_value;
    VECTOR(cotangent *) cotangents; /* in the order of their first terms */
} sweep;

/* Adds a term, which may have any shape that broadcasts to the value's. Ignored off the paths. */
void sweep_add(sweep *s, ir_value value, kt_tensor *term);

/* The sum of the terms so far, or NULL if there are none. */
kt_tensor *sweep_sum(const sweep *s, ir_value value);
kt_tensor *sweep_sum_or_zeros(const sweep *s, ir_value value);

/* Applies the rule of each node that has a cotangent to pass on, last node first. */
void sweep_back(sweep *s, kt_list nodes);

#endif
