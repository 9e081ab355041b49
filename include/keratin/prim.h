/* The compiler's primitives, for importers and backends that bring conventions of their own.
 *
 * Floats follow IEEE 754 and integers wrap. No dtype is promoted, and all padding is explicit.
 * Elementwise operands broadcast as in NumPy, except that an open size never stretches. An axis may
 * count from the end. */
#ifndef KERATIN_PRIM_H
#define KERATIN_PRIM_H

#include "keratin/graph.h"

KT_BEGIN_DECLS

/* Sources */

/* Copies dense row-major `data` of exactly this dtype. Gradient: none. */
KT_API kt_tensor *kt_prim_constant(kt_graph *graph, kt_dtype dtype, kt_ints shape,
                                   const void *data);

/* Each element is its own coordinate along `axis`. Gradient: none. */
KT_API kt_tensor *kt_prim_iota(kt_graph *graph, kt_dtype dtype, kt_ints shape, int64_t axis);

/* A size, which may be open, as a scalar. Gradient: none. */
KT_API kt_tensor *kt_prim_size(kt_graph *graph, kt_dtype dtype, kt_dim value);

/* Elementwise ops */

/* Converts each element. A float becomes an integer by truncating and saturating, with NaN as 0.
 * Gradient: yes. */
KT_API kt_tensor *kt_prim_cast(kt_tensor *x, kt_dtype dtype);

/* The same bits, read as another number type of the same width. Gradient: none. */
KT_API kt_tensor *kt_prim_bitcast(kt_tensor *x, kt_dtype dtype);

/* `x` itself, as a new tensor. Gradient: yes. */
KT_API kt_tensor *kt_prim_identity(kt_tensor *x);

/* `x` itself, with no gradient flowing back through it. Gradient: none. */
KT_API kt_tensor *kt_prim_stop_gradient(kt_tensor *x);

/* -x. Gradient: yes. */
KT_API kt_tensor *kt_prim_neg(kt_tensor *x);

/* |x|. Gradient: yes. */
KT_API kt_tensor *kt_prim_abs(kt_tensor *x);

/* -1 or 1 by the sign of `x`; zeros and NaN stay. Its gradient is zeros. Gradient: yes. */
KT_API kt_tensor *kt_prim_sign(kt_tensor *x);

/* Rounds a float down. Gradient: none. */
KT_API kt_tensor *kt_prim_floor(kt_tensor *x);

/* Rounds a float up. Gradient: none. */
KT_API kt_tensor *kt_prim_ceil(kt_tensor *x);

/* Rounds a float to the nearest integer, with halves going to even. Gradient: none. */
KT_API kt_tensor *kt_prim_round(kt_tensor *x);

/* The square root, which is NaN below zero. Gradient: yes. */
KT_API kt_tensor *kt_prim_sqrt(kt_tensor *x);

/* e^x. Gradient: yes. */
KT_API kt_tensor *kt_prim_exp(kt_tensor *x);

/* e^x - 1, accurate near zero. Gradient: yes. */
KT_API kt_tensor *kt_prim_expm1(kt_tensor *x);

/* The natural logarithm. Gradient: yes. */
KT_API kt_tensor *kt_prim_log(kt_tensor *x);

/* log(1 + x), accurate near zero. Gradient: yes. */
KT_API kt_tensor *kt_prim_log1p(kt_tensor *x);

/* The hyperbolic tangent. Gradient: yes. */
KT_API kt_tensor *kt_prim_tanh(kt_tensor *x);

/* 1 / (1 + e^-x). Gradient: yes. */
KT_API kt_tensor *kt_prim_logistic(kt_tensor *x);

/* The error function. Gradient: yes. */
KT_API kt_tensor *kt_prim_erf(kt_tensor *x);

/* The sine. Gradient: yes. */
KT_API kt_tensor *kt_prim_sin(kt_tensor *x);

/* The cosine. Gradient: yes. */
KT_API kt_tensor *kt_prim_cos(kt_tensor *x);

/* Flips every bit of an integer, or negates a bool. Gradient: none. */
KT_API kt_tensor *kt_prim_bit_not(kt_tensor *x);

/* a + b. Gradient: yes. */
KT_API kt_tensor *kt_prim_add(kt_tensor *a, kt_tensor *b);

/* a - b. Gradient: yes. */
KT_API kt_tensor *kt_prim_sub(kt_tensor *a, kt_tensor *b);

/* a * b. Gradient: yes. */
KT_API kt_tensor *kt_prim_mul(kt_tensor *a, kt_tensor *b);

/* a / b. Integers round toward zero, and give 0 where b is 0. Gradient: yes. */
KT_API kt_tensor *kt_prim_div(kt_tensor *a, kt_tensor *b);

/* The remainder, with the sign of a. Integers give a where b is 0. Gradient: yes. */
KT_API kt_tensor *kt_prim_rem(kt_tensor *a, kt_tensor *b);

/* a^b. A negative power of an integer is 0, unless the base is 1 or -1. Gradient: yes. */
KT_API kt_tensor *kt_prim_pow(kt_tensor *a, kt_tensor *b);

/* The larger of a and b, or NaN if either is. Gradient: yes. */
KT_API kt_tensor *kt_prim_max(kt_tensor *a, kt_tensor *b);

/* The smaller of a and b, or NaN if either is. Gradient: yes. */
KT_API kt_tensor *kt_prim_min(kt_tensor *a, kt_tensor *b);

/* a & b, for integers or bools. Gradient: none. */
KT_API kt_tensor *kt_prim_bit_and(kt_tensor *a, kt_tensor *b);

/* a | b, for integers or bools. Gradient: none. */
KT_API kt_tensor *kt_prim_bit_or(kt_tensor *a, kt_tensor *b);

/* a ^ b, for integers or bools. Gradient: none. */
KT_API kt_tensor *kt_prim_bit_xor(kt_tensor *a, kt_tensor *b);

/* a << b. The count is read as unsigned, and may shift every bit out. Gradient: none. */
KT_API kt_tensor *kt_prim_shift_left(kt_tensor *a, kt_tensor *b);

/* a >> b, keeping the sign of a signed type. The count is as for shift_left. Gradient: none. */
KT_API kt_tensor *kt_prim_shift_right(kt_tensor *a, kt_tensor *b);

/* a == b, as bools. Gradient: none. */
KT_API kt_tensor *kt_prim_equal(kt_tensor *a, kt_tensor *b);

/* a != b, as bools. Gradient: none. */
KT_API kt_tensor *kt_prim_not_equal(kt_tensor *a, kt_tensor *b);

/* a < b, as bools. Gradient: none. */
KT_API kt_tensor *kt_prim_less(kt_tensor *a, kt_tensor *b);

/* a <= b, as bools. Gradient: none. */
KT_API kt_tensor *kt_prim_less_equal(kt_tensor *a, kt_tensor *b);

/* Chooses each element by a bool. Gradient: by if_true and if_false. */
KT_API kt_tensor *kt_prim_select(kt_tensor *condition, kt_tensor *if_true, kt_tensor *if_false);

/* The first 64 bits of Philox4x32-10 on the counter (index, stream). All are u64.
 * Gradient: none. */
KT_API kt_tensor *kt_prim_philox(kt_tensor *index, kt_tensor *stream, kt_tensor *key);

/* Moving data */

/* The same elements in another shape, with every size given. Gradient: yes. */
KT_API kt_tensor *kt_prim_reshape(kt_tensor *x, kt_ints shape);

/* Lines the last axes up with `shape`, and stretches sizes of 1. Gradient: yes. */
KT_API kt_tensor *kt_prim_broadcast(kt_tensor *x, kt_ints shape);

/* Axis i of the result is axis order[i] of `x`. Gradient: yes. */
KT_API kt_tensor *kt_prim_transpose(kt_tensor *x, kt_ints order);

/* Reverses each of `axes`. Gradient: yes. */
KT_API kt_tensor *kt_prim_reverse(kt_tensor *x, kt_ints axes);

/* result[i] = x[start + i * step] on every axis, all of it inside `x`. Steps are positive, and an
 * empty list means ones. Gradient: yes. */
KT_API kt_tensor *kt_prim_slice(kt_tensor *x, kt_ints start, kt_ints shape, kt_ints step);

/* Puts the scalar `fill` before, after and between the elements of every axis. No count is
 * negative, and an empty `between` means zeros. Gradient: yes. */
KT_API kt_tensor *kt_prim_pad(kt_tensor *x, kt_tensor *fill, kt_ints before, kt_ints after,
                              kt_ints between);

/* Joins tensors along `axis`. Gradient: yes. */
KT_API kt_tensor *kt_prim_concatenate(kt_list parts, int64_t axis);

/* Sliding windows over window.count axes, from `axis` on. These axes become the windows' positions,
 * followed by as many axes inside a window: result[p, i] = x[p * stride + i * dilation]. An empty
 * stride or dilation means ones. A convolution is a dot with this, and pooling is a reduce of it.
 * Gradient: yes. */
KT_API kt_tensor *kt_prim_windows(kt_tensor *x, int64_t axis, kt_ints window, kt_ints stride,
                                  kt_ints dilation);

/* The adjoint of kt_prim_windows: adds each element into the place that it would be read from, in a
 * tensor of `shape`. `axis` is one of that tensor. Gradient: yes. */
KT_API kt_tensor *kt_prim_fold(kt_tensor *x, kt_ints shape, int64_t axis, kt_ints window,
                               kt_ints stride, kt_ints dilation);

/* Replaces `axis` by the axes of `indices`, which are clamped into it. Gradient: by x. */
KT_API kt_tensor *kt_prim_gather(kt_tensor *x, kt_tensor *indices, int64_t axis);

/* How two elements become one. */
typedef enum kt_combiner {
    KT_COMBINE_DEFAULT, /* a sum */
    KT_COMBINE_ADD,
    KT_COMBINE_MUL,
    KT_COMBINE_MAX,
    KT_COMBINE_MIN,
    KT_COMBINE_REPLACE /* the later one stays; for kt_prim_scatter alone */
} kt_combiner;

/* Combines `updates`, shaped as kt_prim_gather's result, into `x` at the clamped indices, in their
 * order. Gradient: by x and updates. */
KT_API kt_tensor *kt_prim_scatter(kt_tensor *x, kt_tensor *indices, kt_tensor *updates,
                                  int64_t axis, kt_combiner combiner);

/* Reducing */

/* Removes `axes`; an empty list removes none. Tied extremes share the gradient equally.
 * Gradient: yes. */
KT_API kt_tensor *kt_prim_reduce(kt_tensor *x, kt_ints axes, kt_combiner combiner);

/* As kt_prim_reduce, but the first of tied extremes takes the whole gradient. Gradient: yes. */
KT_API kt_tensor *kt_prim_reduce_first_tie(kt_tensor *x, kt_ints axes, kt_combiner combiner);

/* Combines each element with all those before it along `axis`. Gradient: yes. */
KT_API kt_tensor *kt_prim_cumulative(kt_tensor *x, int64_t axis, kt_combiner combiner);

/* A sum of products, written as einsum is: each axis of each operand has a label from 0 to 23.
 * Labels below `rank` are the result's axes. Any other is on both sides, and is summed over. A
 * matrix product has the labels (0, 2) and (2, 1), and a rank of 2. Gradient: yes. */
KT_API kt_tensor *kt_prim_dot(kt_tensor *a, kt_ints a_labels, kt_tensor *b, kt_ints b_labels,
                              int64_t rank);

/* The i64 position of the first largest element along `axis`, or of the first NaN.
 * Gradient: none. */
KT_API kt_tensor *kt_prim_argmax(kt_tensor *x, int64_t axis);

/* The i64 position of the first smallest element along `axis`, or of the first NaN.
 * Gradient: none. */
KT_API kt_tensor *kt_prim_argmin(kt_tensor *x, int64_t axis);

/* The i64 positions that sort each line along `axis`. The sort is stable, with NaN above every
 * number. Gradient: none. */
KT_API kt_tensor *kt_prim_argsort(kt_tensor *x, int64_t axis, bool descending);

/* Phases and effects. An effect takes place in any function that needs its result. */

/* One of two tensors of a type, by the learning phase of the function. Gradient: yes. */
KT_API kt_tensor *kt_prim_by_phase(kt_tensor *training, kt_tensor *inference);

/* Passes `value` on, and gives it to `variable` when the call commits. Gradient: by value. */
KT_API kt_tensor *kt_prim_assign(kt_tensor *variable, kt_tensor *value);

/* Passes `x` on, and fails the call with `message` unless all of `ok` is true. Gradient: by x. */
KT_API kt_tensor *kt_prim_check(kt_tensor *x, kt_tensor *ok, const char *message);

/* Passes `x` on, and prints it after `message`, with `summarize` elements at each end of each axis,
 * or all of them if that is negative. Gradient: yes. */
KT_API kt_tensor *kt_prim_print(kt_tensor *x, const char *message, int64_t summarize);

KT_END_DECLS
#endif
