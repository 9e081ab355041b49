/* Short names for writing formulas over tensors, and the reductions that several of them share. */
#ifndef FRONTEND_FORMULA_H
#define FRONTEND_FORMULA_H

#include "frontend/api.h"
#include "keratin/shape.h"

#define PI 3.14159265358979323846

static inline kt_tensor *add(kt_tensor *a, kt_tensor *b) {
    return ir_binary(OP_add, a, b);
}

static inline kt_tensor *subtract(kt_tensor *a, kt_tensor *b) {
    return ir_binary(OP_sub, a, b);
}

static inline kt_tensor *multiply(kt_tensor *a, kt_tensor *b) {
    return ir_binary(OP_mul, a, b);
}

static inline kt_tensor *divide(kt_tensor *a, kt_tensor *b) {
    return ir_binary(OP_div, a, b);
}

static inline kt_tensor *square(kt_tensor *x) {
    return multiply(x, x);
}

static inline kt_tensor *plus(kt_tensor *x, double term) {
    return add(x, ir_number_like(x, term));
}

static inline kt_tensor *times(kt_tensor *x, double factor) {
    return factor == 1 ? x : multiply(x, ir_number_like(x, factor));
}

static inline kt_tensor *one_minus(kt_tensor *x) {
    return subtract(ir_number_like(x, 1), x);
}

static inline kt_tensor *inverse_root(kt_tensor *x) {
    kt_tensor *one = ir_number_like(x, 1);
    return divide(one, ir_unary(OP_sqrt, x));
}

/* On the bound itself, these give x the gradient. */
static inline kt_tensor *at_least(kt_tensor *x, double bound) {
    return ir_binary(OP_max, x, ir_number_like(x, bound));
}

static inline kt_tensor *at_most(kt_tensor *x, double bound) {
    return ir_binary(OP_min, x, ir_number_like(x, bound));
}

static inline kt_tensor *clamp(kt_tensor *x, double lowest, double highest) {
    return at_most(at_least(x, lowest), highest);
}

static inline kt_tensor *equals(kt_tensor *a, kt_tensor *b) {
    return ir_binary(OP_equal, a, b);
}

static inline kt_tensor *is_less(kt_tensor *a, kt_tensor *b) {
    return ir_binary(OP_less, a, b);
}

static inline kt_tensor *is_exactly(kt_tensor *x, double number) {
    return equals(x, ir_number_like(x, number));
}

static inline kt_tensor *is_below(kt_tensor *x, double bound) {
    return is_less(x, ir_number_like(x, bound));
}

static inline kt_tensor *is_above(kt_tensor *x, double bound) {
    return is_less(ir_number_like(x, bound), x);
}

static inline kt_tensor *is_positive(kt_tensor *x) {
    return is_above(x, 0);
}

static inline kt_tensor *both(kt_tensor *a, kt_tensor *b) {
    return ir_binary(OP_bit_and, a, b);
}

static inline kt_tensor *either(kt_tensor *a, kt_tensor *b) {
    return ir_binary(OP_bit_or, a, b);
}

/* True where x is not zero. */
static inline kt_tensor *truth(kt_tensor *x) {
    return ir_cast(x, KT_BOOL);
}

/* x where the condition holds, and a number elsewhere. */
static inline kt_tensor *where_else(kt_tensor *condition, kt_tensor *x, double otherwise) {
    return ir_select(condition, x, ir_number_like(x, otherwise));
}

/* x or zero. A product with a mask would let an infinity through as NaN. */
static inline kt_tensor *only_where(kt_tensor *condition, kt_tensor *x) {
    return where_else(condition, x, 0);
}

static inline kt_tensor *except_where(kt_tensor *condition, kt_tensor *x) {
    return ir_select(condition, ir_number_like(x, 0), x);
}

/* a / b, or 0 where b is 0. There its gradients of every order are 0 too. */
static inline kt_tensor *divide_or_zero(kt_tensor *a, kt_tensor *b) {
    kt_tensor *is_defined = truth(b);
    return only_where(is_defined, divide(a, where_else(is_defined, b, 1)));
}

static inline double value_or(kt_optional option, double otherwise) {
    return is_given(option) ? option.value : otherwise;
}

/* Dtypes */

/* Formulas on halves work in f32, and round once at the end. */
static inline kt_dtype working_dtype(kt_dtype dtype) {
    return dtype_is_half(dtype) ? KT_F32 : dtype;
}

/* The narrower of i32 and i64 that holds `count`, so that positions fill a vector as elements do.
 */
static inline kt_dtype position_dtype(const kt_graph *g, kt_dim count) {
    return dim_highest(&g->dims, count) <= INT32_MAX ? KT_I32 : KT_I64;
}

/* x in its working dtype. Fails unless it is a float. */
kt_tensor *formula_float(kt_tensor *x);

/* The same for another operand, which must have the dtype of `first`. NULL stays NULL. */
kt_tensor *formula_float_like(kt_tensor *x, const kt_tensor *first);

/* Fails unless x has this rank. `what` is the subject of the message: "the kernel". */
bool formula_require_rank(const kt_tensor *x, int rank, const char *what);

/* Numbers of any dtype as i32, or as i64 if `count` needs that. One outside [0, count) fails the
 * call with `message`. */
kt_tensor *formula_checked_index(kt_tensor *x, kt_dim count, const char *message);

/* Sets of axes, with one bit for each */

typedef unsigned axis_set;

static inline axis_set all_axes(const kt_tensor *x) {
    return (1U << x->type.rank) - 1;
}

/* Fails if an axis is missing or named twice. Negative ones count from the end. */
axis_set formula_axes(const kt_tensor *x, kt_ints axes);

/* The axes in rising order, kept in `storage`. */
kt_ints formula_list_axes(axis_set axes, int64_t storage[KT_MAX_RANK]);

/* Reductions. They leave a size of 1 for each axis, so that the result broadcasts to x. */

kt_tensor *formula_reduce(ir_op combiner, kt_tensor *x, axis_set axes);
kt_tensor *formula_mean(kt_tensor *x, axis_set axes);

/* The same mean, in the form that shares its sums with formula_variance. */
kt_tensor *formula_first_moment(kt_tensor *x, axis_set axes);

/* `mean` is formula_mean of the same x and axes. */
kt_tensor *formula_variance(kt_tensor *x, kt_tensor *mean, axis_set axes);

/* Removes axes of size 1. */
kt_tensor *formula_squeeze(kt_tensor *x, axis_set axes);

/* Adds sizes of 1 after the last axis. */
kt_tensor *formula_append_axes(kt_tensor *x, int count);

/* Maps i64 positions, which may lie outside an axis of `size`, to the elements that padding copies
 * there. The mode is not KT_PAD_CONSTANT. */
kt_tensor *formula_source_positions(kt_tensor *positions, kt_dim size, kt_pad_mode mode);

/* What activations, attention and losses share */

/* x less its maximum, which leaves a softmax the same and keeps exp from overflowing. */
kt_tensor *formula_shift_logits(kt_tensor *x, axis_set axes);
kt_tensor *formula_softmax(kt_tensor *x, axis_set axes);
kt_tensor *formula_log_softmax(kt_tensor *x, axis_set axes);

/* The exponential of shifted logits, or 0 where it is far too small to change their sum: below
 * 2^-63 in f32. What is left stays normal in a product with a usual value. */
kt_tensor *formula_significant_exp(kt_tensor *shifted);

/* A softmax of the significant terms alone. With `allows_none`, a row of nothing but -infinity
 * gives zeros, not NaN. */
kt_tensor *formula_mixing_weights(kt_tensor *x, axis_set axes, bool allows_none);

/* log(1 + exp(x)) - x * weight, without overflow or cancellation. The weight may be NULL. */
kt_tensor *formula_softplus(kt_tensor *x, kt_tensor *weight);

#endif
