/* Which tensors get a buffer, and which are computed where they are read. */
#ifndef LOWER_INLINING_H
#define LOWER_INLINING_H

#include "ir/graph.h"
#include "target/target.h"

typedef enum {
    INLINED,
    STORED,
    UNROLLED, /* stored, and a reduction so short that it is written out with no loop */
} placement;

/* By node id. */
placement *choose_placements(arena *scratch, const target *cpu, const ir_function *function);

/* The most places along one axis that a fold adds into one element. */
int64_t fold_taps(const kt_tensor *fold, size_t axis);

/* Whether a concatenation is stored part by part, by one kernel over the shape of a part. */
bool has_equal_parts(const kt_tensor *node);

#endif
