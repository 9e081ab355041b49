/* The order in which an einsum multiplies its operands, each of which is here a set of labels. */
#ifndef FRONTEND_OPS_EINSUM_ORDER_H
#define FRONTEND_OPS_EINSUM_ORDER_H

#include <stddef.h>
#include <stdint.h>

enum { LABEL_COUNT = 64 };
typedef uint64_t label_set;

typedef struct {
    label_set result;
    double sizes[LABEL_COUNT];
} einsum_problem;

typedef struct {
    size_t first, second; /* in rising order */
    label_set kept;       /* the labels of their product */
} einsum_pair;

/* The labels that at least two of the operands have. */
label_set einsum_shared_labels(const label_set *operands, size_t count);

/* Which two of at least two operands to multiply next. */
einsum_pair einsum_next_pair(const einsum_problem *p, const label_set *operands, size_t count);

#endif
