/* Compositions of primitives that several parts of the frontend share. */
#ifndef FRONTEND_OPS_PRIM_H
#define FRONTEND_OPS_PRIM_H

#include "ir/build.h"
#include "keratin/prim.h"

/* The op that a caller's combiner stands for. Fails the graph if there is none. */
ir_op prim_combiner(kt_graph *g, kt_combiner combiner, bool may_replace);

/* The i64 position of the first extreme along `axis`, by OP_max or OP_min. NaN wins. */
kt_tensor *prim_arg_extreme(ir_op combiner, kt_tensor *x, int axis);

#endif
