#include "frontend/formula.h"

#include "keratin/custom.h"

kt_tensor *formula_float(kt_tensor *x) {
    kt_dtype dtype = x->type.dtype;
    if (!dtype_is_float(dtype))
        return ir_fail(x->graph, "needs floats, not %s", dtype_short_name(dtype));
    return ir_cast(x, working_dtype(dtype));
}

kt_tensor *formula_float_like(kt_tensor *x, const kt_tensor *first) {
    if (!x) return NULL;
    if (x->type.dtype != first->type.dtype)
        return ir_fail(first->graph, "the dtypes differ: %s and %s",
                       dtype_short_name(first->type.dtype), dtype_short_name(x->type.dtype));
    return formula_float(x);
}

bool formula_require_rank(const kt_tensor *x, int rank, const char *what) {
    if (x->type.rank != rank)
        ir_fail(x->graph, "%s must have rank %d, not %d", what, rank, x->type.rank);
    return !ir_failed(x->graph);
}

kt_tensor *formula_checked_index(kt_tensor *x, kt_dim count, const char *message) {
    kt_graph *g = x->graph;
    kt_dtype narrow = position_dtype(g, count);
    /* The test is in a dtype that holds both sides, and keeps a NaN for it to reject. */
    kt_dtype wide = dtype_is_float(x->type.dtype) ? KT_F64
                    : x->type.dtype == narrow     ? narrow
                                                  : KT_I64;
    kt_tensor *value = ir_cast(x, wide);
    kt_tensor *from_zero = ir_binary(OP_less_equal, ir_number(g, wide, 0), value);
    kt_tensor *below_count = ir_binary(OP_less, value, ir_size(g, wide, count));
    text *full = SHORT_TEXT(256);
    text_printf(full, "%s [0, %s)", message, DIM_TEXT(&g->dims, count));
    return ir_check_elements(ir_cast(value, narrow), x,
                             ir_binary(OP_bit_and, from_zero, below_count), full->chars);
}

axis_set formula_axes(const kt_tensor *x, kt_ints axes) {
    axis_set set = 0;
    int64_t storage[KT_MAX_RANK];
    kt_ints checked = api_axes(x->graph, axes, x->type.rank, storage);
    FOR_EACH (axis, checked)
        set |= 1U << *axis;
    return set;
}

kt_ints formula_list_axes(axis_set axes, int64_t storage[KT_MAX_RANK]) {
    size_t count = 0;
    for (int axis = 0; axis < KT_MAX_RANK; axis++)
        if (axes >> axis & 1) storage[count++] = axis;
    return (kt_ints){count, storage};
}

kt_tensor *formula_reduce(ir_op combiner, kt_tensor *x, axis_set axes) {
    int64_t storage[KT_MAX_RANK];
    kt_ints listed = formula_list_axes(axes, storage);
    return ir_keep_axes(ir_reduce(combiner, x, listed), listed);
}

kt_tensor *formula_squeeze(kt_tensor *x, axis_set axes) {
    kt_dim shape[KT_MAX_RANK];
    size_t rank = 0;
    for (int axis = 0; axis < x->type.rank; axis++)
        if (!(axes >> axis & 1)) shape[rank++] = x->type.dims[axis];
    return ir_reshape(x, (kt_ints){rank, shape});
}

kt_tensor *formula_append_axes(kt_tensor *x, int count) {
    for (int i = 0; i < count; i++)
        x = ir_keep_axes(x, KT_AXES(x->type.rank));
    return x;
}

/* How many elements of x went into each one of `reduced`. */
static kt_tensor *reduced_count(const kt_tensor *x, const kt_tensor *reduced) {
    kt_dim count = 1;
    for (int axis = 0; axis < reduced->type.rank; axis++)
        if (reduced->type.dims[axis] == 1)
            count = dim_mul(&x->graph->dims, count, x->type.dims[axis]);
    return ir_size(x->graph, x->type.dtype, count);
}

kt_tensor *formula_mean(kt_tensor *x, axis_set axes) {
    kt_tensor *sum = formula_reduce(OP_add, x, axes);
    return divide(sum, reduced_count(x, sum));
}

/* The derivative by the mean is a sum of deviations, which is zero, so leaving it out saves a pass
 * over x. A stop_gradient on the mean would too, but would make the second derivative wrong. */
static void variance_gradient(const kt_gradient_call *call, kt_tensor **gradients) {
    kt_tensor *x = call->inputs.items[0], *mean = call->inputs.items[1];
    kt_tensor *factor = divide(times(call->cotangents.items[0], 2), reduced_count(x, mean));
    gradients[0] = multiply(subtract(x, mean), factor);
}

/* The axes within one sample, if statistics over a batch are better taken a sample at a time: each
 * is then still in the cache from its making. Otherwise 0. */
static axis_set within_samples(const kt_tensor *x, axis_set axes) {
    enum { LEAST_ELEMENTS = 64 };
    int64_t count = 1;
    for (int axis = 1; axis < x->type.rank; axis++)
        if (axes >> axis & 1)
            count *= MIN(dim_highest(&x->graph->dims, x->type.dims[axis]), LEAST_ELEMENTS);
    bool is_batch = axes & 1 && axes != all_axes(x) && x->type.dims[0] != 1;
    return is_batch && count >= LEAST_ELEMENTS ? axes & ~1U : 0;
}

kt_tensor *formula_first_moment(kt_tensor *x, axis_set axes) {
    axis_set within = within_samples(x, axes);
    return within ? formula_mean(formula_mean(x, within), 1) : formula_mean(x, axes);
}

/* By samples, it is the mean of their variances and of the squared deviations of their means. */
static kt_tensor *mean_square_about(kt_tensor *x, kt_tensor *mean, axis_set axes) {
    axis_set within = within_samples(x, axes);
    if (!within) return formula_mean(square(subtract(x, mean)), axes);
    kt_tensor *own_mean = formula_mean(x, within);
    kt_tensor *own_variance = formula_mean(square(subtract(x, own_mean)), within);
    return formula_mean(add(own_variance, square(subtract(own_mean, mean))), 1);
}

kt_tensor *formula_variance(kt_tensor *x, kt_tensor *mean, axis_set axes) {
    kt_tensor *variance = mean_square_about(x, mean, axes);
    kt_list ruled =
        kt_custom_gradient(KT_LIST(variance), KT_LIST(x, mean), variance_gradient, NULL);
    return ruled.count ? ruled.items[0] : &x->graph->poison;
}

/* max(x, 0) + log1p(exp(-|x|)). One test picks the side of both, so the slope at 0 is 1/2. */
kt_tensor *formula_softplus(kt_tensor *x, kt_tensor *weight) {
    kt_tensor *above = is_positive(x);
    kt_tensor *small = ir_unary(OP_exp, ir_select(above, ir_unary(OP_neg, x), x));
    kt_tensor *large = only_where(above, x);
    if (weight) large = subtract(large, multiply(x, weight));
    return add(large, ir_unary(OP_log1p, small));
}
