/* Data parallelism, as the optimizers need it. */
#ifndef FRONTEND_DISTRIBUTED_H
#define FRONTEND_DISTRIBUTED_H

#include "ir/graph.h"

/* The first size of the batch that `tensors` are computed from, as a scalar: that of the oldest
 * placeholder where it is open, or else of the oldest that has one, or else 1. */
kt_tensor *distributed_shard_size(kt_graph *g, kt_list tensors);

#endif
