/* Keeping narrow data narrow in memory: which nodes widen it inside the kernels that read it. */
#ifndef LOWER_NARROW_H
#define LOWER_NARROW_H

#include "ir/graph.h"
#include "target/target.h"

typedef enum {
    NOT_NARROW,
    WIDENS,  /* a cast of a product's operand, which the product looks through as through a view */
    DECODES, /* a cheap function of large, narrow weights, which is never stored */
    NARROWS, /* a cast of large weights to a narrow dtype, which is always stored */
} narrow_role;

/* By node id. */
narrow_role *find_narrow_roles(arena *scratch, const target *cpu, const ir_function *function);

#endif
