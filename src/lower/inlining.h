/* Which tensors get a buffer, and which are computed where they are read. */
#ifndef LOWER_INLINING_H
#define LOWER_INLINING_H

#include "ir/graph.h"
#include "target/target.h"

typedef enum {
    INLINED,
    STORED,
    UNROLLED, /* stored, and a reduction so short that it is written out with no loop */
    UNROLLED_AND_INLINED,
} placement;

static inline bool is_inlined(placement where) {
    return where == INLINED || where == UNROLLED_AND_INLINED;
}

/* By node id. */
placement *choose_placements(arena *scratch, const target *cpu, const ir_function *function);

/* The most places along one axis that a fold adds into one element. */
int64_t fold_taps(const kt_tensor *fold, size_t axis);

/* Whether the node is a concatenation that is stored part by part, and not element by element. */
bool is_stored_by_parts(const kt_tensor *node);

/* Whether the parts of a concatenation have one shape. */
bool has_equal_parts(const kt_tensor *node);

#endif
