/* One element of a tensor, as a kernel's value: the half of lowering that makes index arithmetic.
 */
#ifndef LOWER_ELEMENT_H
#define LOWER_ELEMENT_H

#include "loop/program.h"
#include "lower/inlining.h"

/* Where the elements of a node come from, if it is not simply inlined. */
typedef struct lowered_node {
    buffer *buffer;
    const step *tuple;
    buffer *successor;         /* the next value of a variable or a carry, if the node makes one */
    const kt_tensor *sequence; /* for a scan's parameter: it is element `time` of this */
    kt_dim time;               /* with no sequence, the parameter is the time itself */
    const ir_type *held;       /* if the buffer has only the start of the node, the type of that */
} lowered_node;

typedef struct lowering {
    program *p;
    block *steps; /* where new steps go */
    const placement *placements;
    lowered_node *lowered;         /* by node id */
    const kt_dim *sorted_counts;   /* by node id */
    const bool *is_scattered_into; /* by node id */
    map variables;                 /* their buffers, by name */
} lowering;

/* Compared as bytes: unused coordinates are zero. */
typedef struct position {
    kt_dim at[KT_MAX_RANK];
    int64_t guard; /* a value_id: where it is false, the position may be out of bounds */
} position;

typedef struct kernel_builder {
    lowering *l;
    kernel *k;
    map elements;
} kernel_builder;

value_id element_at(kernel_builder *d, const kt_tensor *node, const position *where);

kt_dim flat_index(dim_pool *dims, const ir_type *type, const position *where);

/* For a gather or a scatter: the clamped index that `where` picks, in elements of the indexed
 * tensor. `base` is set to the rest of the offset. */
value_id indexed_shift(kernel_builder *d, const kt_tensor *node, int axis, const position *where,
                       kt_dim *base);

/* From lower.c: a buffer with the node's elements, which takes a copy if it has none. */
buffer *buffer_with(lowering *l, const kt_tensor *node);

/* What the users of a measure's size await; NULL for NULL. */
buffer *token_of(const lowering *l, const kt_tensor *measure);

#endif
