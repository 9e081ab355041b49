/* The collective op, and what it takes for a function to run on several ranks. */
#ifndef IR_COLLECTIVE_H
#define IR_COLLECTIVE_H

#include "ir/build.h"

/* A collective's text is its kind. Its operands have one dtype and travel as one message, and each
 * result has the type of its operand.
 *
 *   "sum"         the sum over the ranks, of f32, f64 or i64
 *   "broadcast"   the operands of the rank `value`
 *   "gather"      the first `value` rows of each rank's one operand, by rank, and then zeros
 *   "rank"        this rank, in place of an i64 scalar
 *   "rank_count"  the number of ranks, in the same way
 *   "shards"      the sum of one f64 scalar, each rank's weight; makes its function data-parallel
 *   "agree"       has no operands, and succeeds only if every rank has got this far */
kt_tensor *ir_collective(kt_graph *g, const char *kind, kt_list operands, kt_dim value);

/* The runtime's number for the node's kind, or -1 if there is no such kind. */
int ir_collective_kind(const kt_tensor *node);

/* The `value` of its kt_rt_collective. */
kt_dim ir_collective_value(const kt_tensor *node);

/* The shape rule. */
void ir_check_collective(kt_graph *g, const kt_tensor *node);

kt_tensor *ir_rank(kt_graph *g);
kt_tensor *ir_rank_count(kt_graph *g);
kt_tensor *ir_broadcast_from(kt_tensor *x, kt_dim root);

/* The lists that these return belong to the graph, and are empty after an error. */

/* Sums numbers of any dtypes over the ranks, in a few large buckets. */
kt_list ir_sum_over_ranks(kt_graph *g, kt_list tensors);

/* The mean of floats over the ranks, weighted by the operand of the "shards" collective. */
kt_list ir_mean_over_shards(kt_tensor *shards, kt_list tensors);

/* Finishes the first specialization of a function: if it communicates, this gives it a fingerprint
 * and a last "agree", and makes it data-parallel if it has "shards". */
void ir_distribute(arena *scratch, ir_function *function);

#endif
