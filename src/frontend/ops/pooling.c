/* Pooling: the maximum or the average of each window. */
#include "frontend/formula.h"
#include "frontend/ops/sliding.h"
#include "frontend/settings.h"

static kt_tensor *reduce_windows(ir_op combiner, const sliding *plan, kt_tensor *x) {
    int64_t taps[MAX_SPATIAL_RANK];
    for (size_t axis = 0; axis < plan->rank; axis++)
        taps[axis] = (int64_t)(1 + plan->rank + axis);
    kt_tensor *fill = ir_scalar(x->graph, x->type.dtype, ir_neutral(combiner, x->type.dtype));
    kt_tensor *windows = sliding_windows(plan, x, fill);
    kt_ints axes = {plan->rank, taps};
    return combiner == OP_max ? ir_reduce_first_tie(OP_max, windows, axes)
                              : ir_reduce(combiner, windows, axes);
}

static kt_tensor *average_windows(const sliding *plan, kt_tensor *x, bool count_padding) {
    kt_graph *g = x->graph;
    kt_tensor *wide = formula_float(x), *sums = reduce_windows(OP_add, plan, wide), *counts;
    if (ir_failed(g)) return &g->poison;
    if (count_padding || !sliding_has_padding(plan)) {
        counts = ir_size(g, wide->type.dtype, dim_product(&g->dims, plan->window, plan->rank));
    } else {
        ir_type plane = wide->type;
        plane.dims[0] = plane.dims[plane.rank - 1] = 1;
        counts = reduce_windows(OP_add, plan, ir_full(g, plane, 1));
    }
    return ir_cast(divide(sums, counts), x->type.dtype);
}

static void check_pool_mode(kt_graph *g, kt_pool_mode mode) {
    if ((unsigned)mode > KT_POOL_AVG) ir_fail(g, "%d is not a pool mode", mode);
}

static kt_tensor *pool(kt_tensor *x, kt_ints pool_size, int n, const kt_pool_options *options) {
    kt_graph *g = x->graph;
    API_OPTIONS(kt_pool_options, given, options);
    check_pool_mode(g, given.pool_mode);
    if (!formula_require_rank(x, n + 2, "the input")) return &g->poison;

    x = to_channels_last(x, given.data_format);
    sliding plan =
        sliding_plan(g, spatial_sizes(x), pool_size,
                     KT_CONV(.strides = given.strides, .dilation_rate = given.dilation_rate,
                             .padding = given.padding, .explicit_padding = given.explicit_padding));
    kt_tensor *y = given.pool_mode == KT_POOL_AVG ? average_windows(&plan, x, given.count_padding)
                                                  : reduce_windows(OP_max, &plan, x);
    return from_channels_last(y, given.data_format);
}

kt_tensor *kt_pool1d(kt_tensor *x, kt_ints pool_size, const kt_pool_options *options) {
    API_OP(x);
    return pool(x, pool_size, 1, options);
}

kt_tensor *kt_pool2d(kt_tensor *x, kt_ints pool_size, const kt_pool_options *options) {
    API_OP(x);
    return pool(x, pool_size, 2, options);
}

kt_tensor *kt_pool3d(kt_tensor *x, kt_ints pool_size, const kt_pool_options *options) {
    API_OP(x);
    return pool(x, pool_size, 3, options);
}

/* Gathers windows of one width, and leaves out what lies past the end of each. */
static kt_tensor *pool_axis_to(kt_tensor *x, int axis, kt_dim count, ir_op combiner) {
    kt_graph *g = x->graph;
    kt_dim size = x->type.dims[axis];
    ir_require_at_least(g, size, 1, "a spatial size");
    ir_require_at_least(g, count, 1, "an output size");
    if (ir_failed(g)) return &g->poison;
    bool is_even = dim_is_multiple(&g->dims, size, count);
    kt_dim width = dim_add(&g->dims, dim_ceil_div(&g->dims, size, count), !is_even);

    ir_type places = {KT_I64, 2, {count, width}};
    kt_tensor *inputs = ir_size(g, KT_I64, size), *outputs = ir_size(g, KT_I64, count);
    kt_tensor *scaled = multiply(ir_iota(g, places, 0), inputs);
    kt_tensor *index = add(divide(scaled, outputs), ir_iota(g, places, 1));
    kt_tensor *is_inside = ir_binary(OP_less, multiply(index, outputs), add(scaled, inputs));
    is_inside = formula_append_axes(is_inside, x->type.rank - 1 - axis);

    kt_tensor *fill = ir_scalar(g, x->type.dtype, ir_neutral(combiner, x->type.dtype));
    kt_tensor *windows = ir_gather(x, index, axis);
    if (!is_even) windows = ir_select(is_inside, windows, fill);
    if (combiner == OP_max) return ir_reduce_first_tie(OP_max, windows, KT_AXES(axis + 1));
    kt_tensor *counts = ir_reduce(OP_add, ir_cast(is_inside, x->type.dtype), KT_AXES(1));
    return divide(ir_reduce(OP_add, windows, KT_AXES(axis + 1)), counts);
}

kt_tensor *kt_adaptive_pool(kt_tensor *x, kt_ints output_size,
                            const kt_adaptive_pool_options *options) {
    API_OP(x);
    API_OPTIONS(kt_adaptive_pool_options, given, options);
    check_pool_mode(g, given.pool_mode);
    size_t n = spatial_sizes(x).count;
    if (!n) return ir_fail(g, "the input needs a spatial axis");
    if (!api_check_ints(g, output_size, "the output size")) return &g->poison;
    if (output_size.count != 1 && output_size.count != n)
        return ir_fail(g, "the output size has %zu values for %zu spatial axes", output_size.count,
                       n);

    bool averages = given.pool_mode == KT_POOL_AVG;
    int first = settings_data_format(g, given.data_format) == KT_CHANNELS_FIRST ? 2 : 1;
    kt_tensor *y = averages ? formula_float(x) : x;
    for (size_t i = 0; i < n; i++)
        y = pool_axis_to(y, first + (int)i, output_size.items[i % output_size.count],
                         averages ? OP_add : OP_max);
    return ir_cast(y, x->type.dtype);
}
