/* Finding the kernels around a pairwise matrix, for schedule/blocks.c to run by blocks of rows.
 *
 * A pairwise matrix has an element for each pair of two computed things, and so grows with the
 * square of its operands: attention's scores, or the distances between two sets of points. */
#ifndef SCHEDULE_PAIRWISE_H
#define SCHEDULE_PAIRWISE_H

#include "loop/program.h"
#include "schedule/rows.h"

/* Matrices of one shape, and the kernels that pass them on row by row. */
typedef struct pairwise_family {
    kt_dim rows, columns;
    kt_dim run;  /* of rows along the fastest axis, such as the queries of one head */
    kt_dim span; /* of rows that any one sum over rows takes in; 0 if no member has such a sum */
    VECTOR(struct pairwise_member *) members; /* in the order of their steps */
} pairwise_family;

typedef struct pairwise_member {
    const step *step;
    pairwise_family *family;
    row_walk walk;
    bool sums_rows;

    /* Members of one family and one phase can run together. The backward pass of attention is a
     * later phase than the forward one, since it waits for all that lies between them. */
    int phase;
    int depth, products; /* the longest runs of members, and of contractions, that end here */
} pairwise_member;

typedef struct pairwise_plan {
    VECTOR(pairwise_family *) families;
    map members; /* by step */
    map writers; /* the member that writes a matrix, by buffer */
    map whole;   /* the matrices that have to be stored in full */
} pairwise_plan;

pairwise_plan find_pairwise(const program *p, const block *steps);

#endif
