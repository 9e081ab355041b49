/* Compositions of primitives that several parts of the frontend share. */
#ifndef FRONTEND_PRIM_H
#define FRONTEND_PRIM_H

#include "ir/build.h"

/* The i64 position of the first extreme along `axis`, by OP_max or OP_min. NaN wins. */
kt_tensor *prim_arg_extreme(ir_op combiner, kt_tensor *x, int axis);

#endif
