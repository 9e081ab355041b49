/* Making nodes, and what each op means.
 *
 * Operands are never NULL and belong to one graph; axes are not negative. After an error each
 * builder returns the poison, a scalar whose `dims` read as zeros. */
#ifndef IR_BUILD_H
#define IR_BUILD_H

#include "ir/graph.h"

/* What a builder returns in place of an operand that it would not change. */
static inline kt_tensor *ir_unless_failed(kt_tensor *x) {
    return ir_failed(x->graph) ? &x->graph->poison : x;
}

/* Sources */

/* An input of a region. A named one is a placeholder, and so global. */
kt_tensor *ir_parameter(kt_graph *g, ir_type type, const char *name);

/* The value that the store has under `name` when a call begins. */
kt_tensor *ir_variable(kt_graph *g, ir_type type, const char *name);

/* Copies `data`. The sizes must be plain numbers. */
kt_tensor *ir_constant(kt_graph *g, ir_type type, const void *data);
kt_tensor *ir_scalar(kt_graph *g, kt_dtype dtype, scalar value);
kt_tensor *ir_number(kt_graph *g, kt_dtype dtype, double value);
kt_tensor *ir_full(kt_graph *g, ir_type type, double value);

/* For passes: a tensor to scatter into, whose own elements reach no result. They are zeros, which
 * compiled code does not write. */
kt_tensor *ir_unspecified(kt_graph *g, ir_type type);

/* A scalar with the dtype of `like`. */
kt_tensor *ir_number_like(const kt_tensor *like, double value);

/* Each element is its own coordinate along `axis`. */
kt_tensor *ir_iota(kt_graph *g, ir_type type, int axis);

/* A size as a scalar. */
kt_tensor *ir_size(kt_graph *g, kt_dtype dtype, kt_dim value);

/* Elementwise. Operands broadcast as in NumPy, except that an open size never stretches. */

kt_tensor *ir_elementwise(ir_op op, kt_list operands);
kt_tensor *ir_unary(ir_op op, kt_tensor *x);
kt_tensor *ir_binary(ir_op op, kt_tensor *a, kt_tensor *b);
kt_tensor *ir_select(kt_tensor *condition, kt_tensor *if_true, kt_tensor *if_false);
kt_tensor *ir_cast(kt_tensor *x, kt_dtype dtype);
kt_tensor *ir_bitcast(kt_tensor *x, kt_dtype dtype);

/* Moving data. One that would change nothing returns `x` itself. */

kt_tensor *ir_reshape(kt_tensor *x, kt_ints shape);

/* Lines the last axes up, and stretches sizes of 1. */
kt_tensor *ir_broadcast(kt_tensor *x, kt_ints shape);

/* Axis i of the result is axis order[i] of x. */
kt_tensor *ir_transpose(kt_tensor *x, kt_ints order);
kt_tensor *ir_reverse(kt_tensor *x, kt_ints axes);

/* result[i] = x[start + i * step] on every axis. Steps are positive; an empty list means ones. */
kt_tensor *ir_slice(kt_tensor *x, kt_ints start, kt_ints shape, kt_ints step);
kt_tensor *ir_slice_axis(kt_tensor *x, int axis, kt_dim start, kt_dim size);

/* Puts the scalar `fill` before, after and between the elements of every axis. No count is
 * negative; an empty `between` means zeros. */
kt_tensor *ir_pad(kt_tensor *x, kt_tensor *fill, kt_ints before, kt_ints after, kt_ints between);
kt_tensor *ir_concatenate(kt_list parts, int axis);

/* Sliding windows over the window.count axes from `axis` on. These become the windows' positions,
 * followed by as many axes inside a window:
 *   result[..., p, q, i, j, ...] = x[..., p * stride[0] + i * dilation[0], q * stride[1] + ...,
 * ...] A convolution is a dot with this, and pooling is a reduce of it. */
kt_tensor *ir_windows(kt_tensor *x, int axis, kt_ints window, kt_ints stride, kt_ints dilation);

/* The adjoint of windows: adds each element into the place that it would be read from, in a tensor
 * of `shape`. */
kt_tensor *ir_fold(kt_tensor *x, kt_ints shape, int axis, kt_ints window, kt_ints stride,
                   kt_ints dilation);

/* Replaces `axis` by the axes of `indices`, which are clamped into it. */
kt_tensor *ir_gather(kt_tensor *x, kt_tensor *indices, int axis);

/* The order of the transpose that turns a gather along `axis` of x into the same gather from x
 * transposed by `order`. It is written to `room`. */
kt_ints ir_gathered_order(kt_ints order, int64_t axis, int index_rank, int64_t room[KT_MAX_RANK]);

/* Combines `updates`, shaped as gather's result, into x at the clamped indices, in their order. The
 * combiner is one of reduce's, or OP_identity to overwrite. f16 and bf16 accumulate in f32. */
kt_tensor *ir_scatter(ir_op combiner, kt_tensor *x, kt_tensor *indices, kt_tensor *updates,
                      int axis);

/* Reducing. The combiner is OP_add, OP_mul, OP_max or OP_min; f16 and bf16 accumulate in f32. */

/* The value that leaves any other unchanged under `combiner`. */
scalar ir_neutral(ir_op combiner, kt_dtype dtype);

/* Removes `axes`, which are in rising order. Tied extremes share the gradient equally. */
kt_tensor *ir_reduce(ir_op combiner, kt_tensor *x, kt_ints axes);

/* The same, but the first of tied extremes takes the whole gradient. */
kt_tensor *ir_reduce_first_tie(ir_op combiner, kt_tensor *x, kt_ints axes);

/* Undoes a reduce's loss of `axes`, putting sizes of 1 there. */
kt_tensor *ir_keep_axes(kt_tensor *reduced, kt_ints axes);

/* Inclusive. */
kt_tensor *ir_cumulative(ir_op combiner, kt_tensor *x, int axis);

/* A sum of products, written as einsum is: each axis of each operand has a label. Labels below
 * `rank` are the result's axes. Any other is on both sides, and is summed over. */
kt_tensor *ir_dot(kt_tensor *a, kt_ints a_labels, kt_tensor *b, kt_ints b_labels, int rank);
enum { IR_MAX_LABELS = 2 * KT_MAX_RANK };

/* The axis of operand `side` that has the label, or -1. */
int ir_dot_axis(const kt_tensor *dot, size_t side, int64_t label);

/* The i64 positions that sort each line along `axis`. Stable, with NaN above every number. */
kt_tensor *ir_argsort(kt_tensor *x, int axis, bool descending);

/* One of two tensors of a type, by the learning phase of the function that computes it. */
kt_tensor *ir_by_phase(kt_tensor *training, kt_tensor *inference);

/* Effects. Each returns its first operand, and takes place in any function that needs the result.
 */

/* Gives the variable `name` this value when the call commits. */
kt_tensor *ir_assign(kt_tensor *value, const char *name);

/* Fails the call with "OP in SCOPE: message" unless all of `ok` is true. */
kt_tensor *ir_check(kt_tensor *x, kt_tensor *ok, const char *message);

/* The same, where `ok` judges each of `elements`. The message goes on to name that tensor and the
 * greatest element at fault, which is the check's third operand. */
kt_tensor *ir_check_elements(kt_tensor *x, kt_tensor *elements, kt_tensor *ok, const char *message);

/* Appends what a message calls the tensor, and returns all of `out`. */
const char *ir_describe(text *out, const kt_tensor *x);

kt_tensor *ir_print(kt_tensor *x, const char *message, int64_t summarize);

/* Tuples. These return the tuple's node; ir_result reads from it. */

kt_tensor *ir_result(kt_tensor *tuple, size_t index);

/* Just these values. It is a custom_gradient with no rule, which rewriting reads through. */
kt_tensor *ir_tuple(kt_graph *g, kt_list values);

/* Runs one of two regions without parameters, by a bool scalar. */
kt_tensor *ir_cond(kt_tensor *condition, const ir_region *if_true, const ir_region *if_false);

/* Runs `body` for each t below `length`, downward if `reverse`.
 *   operands:           the first carries, then sequences with `length` as their first size
 *   body's parameters:  t as an i64, the carries, then element t of each sequence
 *   body's results:     the next carries, then any outputs
 *   results:            the last carries, then each output stacked by t along a new first axis */
kt_tensor *ir_scan(kt_graph *g, kt_dim length, size_t carry_count, kt_list operands,
                   const ir_region *body, bool reverse);

/* Replaces the carries by `body`'s results while `condition` gives a true scalar. Each region has
 * the carries as its own parameters. */
kt_tensor *ir_loop(kt_list carries, const ir_region *condition, const ir_region *body);

kt_tensor *ir_custom_call(kt_graph *g, const char *name, const ir_callee *callee, kt_list operands,
                          kt_ints attributes, const ir_type *results, size_t result_count);

/* Its results are the first `output_count` operands. The others are what those were computed from,
 * and take the gradient in their place, by a rule that the frontend keeps in the node's notes. */
kt_tensor *ir_custom_gradient(kt_list operands, size_t output_count);

#endif
