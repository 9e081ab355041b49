/* Reductions. */
#include "keratin/reduce.h"

#include <math.h>

#include "frontend/formula.h"
#include "frontend/ops/prim.h"

/* Computes a reduction over `axes`, which are in rising order. */
typedef kt_tensor *reducer(kt_tensor *x, kt_ints axes);

static kt_tensor *reduce(reducer *compute, kt_tensor *x, const kt_reduce_options *options) {
    kt_graph *g = x->graph;
    API_OPTIONS(kt_reduce_options, given, options);
    int64_t storage[KT_MAX_RANK];
    kt_ints axes =
        formula_list_axes(given.axis.items ? formula_axes(x, given.axis) : all_axes(x), storage);
    kt_tensor *reduced = compute(x, axes);
    return given.keepdims ? ir_keep_axes(reduced, axes) : reduced;
}

static kt_tensor *sum_of(kt_tensor *x, kt_ints axes) {
    return ir_reduce(OP_add, x, axes);
}

static kt_tensor *prod_of(kt_tensor *x, kt_ints axes) {
    return ir_reduce(OP_mul, x, axes);
}

static kt_tensor *min_of(kt_tensor *x, kt_ints axes) {
    return ir_reduce(OP_min, x, axes);
}

static kt_tensor *max_of(kt_tensor *x, kt_ints axes) {
    return ir_reduce(OP_max, x, axes);
}

static kt_tensor *any_of(kt_tensor *x, kt_ints axes) {
    return max_of(truth(x), axes);
}

static kt_tensor *all_of(kt_tensor *x, kt_ints axes) {
    return min_of(truth(x), axes);
}

/* Statistics. Each is computed in a wide type, since the sum of a narrow one overflows long before
 * its mean does. */

static kt_dtype statistic_dtype(const kt_tensor *x) {
    return x->type.dtype == KT_BOOL ? kt_floatx(x->graph) : x->type.dtype;
}

static kt_tensor *widened(kt_tensor *x) {
    kt_dtype dtype = statistic_dtype(x);
    if (dtype_is_integer(dtype)) return ir_cast(x, dtype_is_signed(dtype) ? KT_I64 : KT_U64);
    return ir_cast(x, working_dtype(dtype));
}

static kt_tensor *average(kt_tensor *x, kt_ints axes) {
    kt_graph *g = x->graph;
    kt_dim count = 1;
    FOR_EACH (axis, axes)
        count = dim_mul(&g->dims, count, x->type.dims[*axis]);
    kt_tensor *sum = sum_of(x, axes);
    return ir_binary(OP_div, sum, ir_size(g, x->type.dtype, count));
}

/* In two passes, which stays accurate when the mean is large. */
static kt_tensor *wide_variance(kt_tensor *x, kt_ints axes) {
    if (dtype_is_integer(x->type.dtype)) return ir_fail(x->graph, "integers must be cast first");
    x = widened(x);
    return average(square(subtract(x, ir_keep_axes(average(x, axes), axes))), axes);
}

static kt_tensor *mean_of(kt_tensor *x, kt_ints axes) {
    return ir_cast(average(widened(x), axes), statistic_dtype(x));
}

static kt_tensor *var_of(kt_tensor *x, kt_ints axes) {
    return ir_cast(wide_variance(x, axes), statistic_dtype(x));
}

static kt_tensor *std_of(kt_tensor *x, kt_ints axes) {
    return ir_cast(ir_unary(OP_sqrt, wide_variance(x, axes)), statistic_dtype(x));
}

static kt_tensor *logsumexp_of(kt_tensor *x, kt_ints axes) {
    if (!dtype_is_float(x->type.dtype)) return ir_fail(x->graph, "the operand must hold floats");
    kt_tensor *wide = widened(x);
    /* The shift cancels, so it needs no gradient. An infinite one would make NaN of infinity. */
    kt_tensor *top = ir_unary(OP_stop_gradient, max_of(wide, axes));
    kt_tensor *magnitude = ir_unary(OP_abs, top);
    kt_tensor *is_finite = ir_binary(OP_less, magnitude, ir_number_like(top, INFINITY));
    kt_tensor *shift = only_where(is_finite, top);
    kt_tensor *terms = formula_significant_exp(ir_binary(OP_sub, wide, ir_keep_axes(shift, axes)));
    return ir_cast(ir_binary(OP_add, ir_unary(OP_log, sum_of(terms, axes)), shift), x->type.dtype);
}

#define REDUCTION(name)                                                    \
    kt_tensor *kt_##name(kt_tensor *x, const kt_reduce_options *options) { \
        API_OP(x);                                                         \
        return reduce(name##_of, x, options);                              \
    }
REDUCTION(sum)
REDUCTION(prod)
REDUCTION(min)
REDUCTION(max)
REDUCTION(any)
REDUCTION(all)
REDUCTION(mean)
REDUCTION(var)
REDUCTION(std)
REDUCTION(logsumexp)

/* Along one axis */

static kt_tensor *arg_extreme(ir_op combiner, kt_tensor *x, const kt_axis_options *options) {
    kt_graph *g = x->graph;
    API_OPTIONS(kt_axis_options, given, options);
    int axis = api_optional_axis(g, given.axis, -1, x->type.rank);
    if (ir_failed(g)) return &g->poison;
    kt_dtype dtype = x->type.dtype;
    if (dtype_is_float(dtype)) {
        /* NaN would win in the primitive, and loses in Keras. */
        kt_tensor *loser = ir_scalar(g, dtype, ir_neutral(combiner, dtype));
        x = ir_select(ir_binary(OP_equal, x, x), x, loser);
    }
    return prim_arg_extreme(combiner, x, axis);
}

kt_tensor *kt_argmax(kt_tensor *x, const kt_axis_options *options) {
    API_OP(x);
    return arg_extreme(OP_max, x, options);
}

kt_tensor *kt_argmin(kt_tensor *x, const kt_axis_options *options) {
    API_OP(x);
    return arg_extreme(OP_min, x, options);
}

kt_tensor *kt_cumsum(kt_tensor *x, const kt_axis_options *options) {
    API_OP(x);
    API_OPTIONS(kt_axis_options, given, options);
    return ir_cumulative(OP_add, x, api_optional_axis(g, given.axis, 0, x->type.rank));
}

kt_tensor *kt_cumprod(kt_tensor *x, const kt_axis_options *options) {
    API_OP(x);
    API_OPTIONS(kt_axis_options, given, options);
    return ir_cumulative(OP_mul, x, api_optional_axis(g, given.axis, 0, x->type.rank));
}
