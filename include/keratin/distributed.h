/* Collectives: ops that every rank of a job performs together. With one process they are
 * identities.
 *
 * Every rank must call a function that has one, and reach the same collectives in the same order.
 * If the call fails on one rank, it fails on all, and none changes a variable. Gradients are those
 * of the sum of all the ranks' losses. */
#ifndef KERATIN_DISTRIBUTED_H
#define KERATIN_DISTRIBUTED_H

#include "keratin/graph.h"

KT_BEGIN_DECLS

/* Gives a copy of the table to kt_run, kt_eval and later calls of kt_jit. NULL: one process. */
KT_API kt_status kt_set_communicator(kt_graph *graph, const kt_communicator *communicator);

/* This process's rank as an i64 scalar. It needs no other rank to take part. Gradient: none. */
KT_API kt_tensor *kt_communicator_rank(kt_graph *graph);

/* The number of ranks as an i64 scalar. It needs no other rank to take part. Gradient: none. */
KT_API kt_tensor *kt_communicator_size(kt_graph *graph);

typedef struct kt_allreduce_options {
    size_t size;
    int64_t mean; /* non-zero: divide by the number of ranks; for floats */
} kt_allreduce_options;
#define KT_ALLREDUCE(...) KT_OPTIONS(kt_allreduce_options, __VA_ARGS__)

/* The sum of every rank's `x`, with the same bits on all. Gradient: yes. */
KT_API kt_tensor *kt_allreduce(kt_tensor *x, const kt_allreduce_options *options);

/* kt_allreduce of each tensor, in a few large messages. Gradient: yes. */
KT_API kt_list kt_allreduce_list(kt_list tensors, const kt_allreduce_options *options);

typedef struct kt_allgather_result {
    kt_tensor *values; /* `maximum` rows: those of rank 0, of rank 1 and so on, and then zeros */
    kt_tensor *count;  /* an i64 scalar: the rows before the zeros */
} kt_allgather_result;

/* Joins every rank's `x` along the first axis, whose size may differ between ranks. The call fails
 * if they have more than `maximum` rows together. Gradient: yes. */
KT_API kt_allgather_result kt_allgather(kt_tensor *x, kt_dim maximum);

/* The `x` of the rank `root`. Gradient: yes. */
KT_API kt_tensor *kt_broadcast(kt_tensor *x, int64_t root);

/* What the option `distributed` does to an optimizer's gradients, for an optimizer of the caller's
 * own: each one's mean over the ranks, weighted by the scalar `shard_size`. A function that
 * computes these is data-parallel: it starts from rank 0's variables, draws other random numbers on
 * each rank, and averages every update that would otherwise differ between ranks. Gradient: yes. */
KT_API kt_list kt_average_gradients(kt_list gradients, kt_tensor *shard_size);

KT_END_DECLS
#endif
