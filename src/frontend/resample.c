/* Shrinking images by pooling, and enlarging them by whole factors. */
#include <inttypes.h>

#include "frontend/formula.h"
#include "frontend/settings.h"
#include "frontend/sliding.h"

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

static kt_tensor *pool(kt_tensor *x, kt_ints pool_size, int n, const kt_pool_options *options) {
    kt_graph *g = x->graph;
    API_OPTIONS(kt_pool_options, given, options);
    if ((unsigned)given.pool_mode > KT_POOL_AVG)
        ir_fail(g, "%d is not a pool mode", given.pool_mode);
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

typedef kt_tensor *enlarger(kt_tensor *x, int axis, int64_t factor);

static kt_tensor *repeat_along(kt_tensor *x, int axis, int64_t factor) {
    kt_tensor *single = ir_keep_axes(x, KT_AXES(axis + 1));
    ir_type repeated = single->type, merged = x->type;
    repeated.dims[axis + 1] = factor;
    merged.dims[axis] = dim_mul(&x->graph->dims, merged.dims[axis], factor);
    return ir_reshape(ir_broadcast(single, (kt_ints){repeated.rank, repeated.dims}),
                      (kt_ints){merged.rank, merged.dims});
}

/* Output i samples the input at (2i + 1 - factor) / (2 factor). Gather clamps at the far edge. */
static kt_tensor *interpolate_along(kt_tensor *x, int axis, int64_t factor) {
    kt_graph *g = x->graph;
    ir_type line = {KT_I64, x->type.rank - axis, {dim_mul(&g->dims, x->type.dims[axis], factor)}};
    kt_tensor *outputs = ir_iota(g, (ir_type){KT_I64, 1, {line.dims[0]}}, 0);
    kt_tensor *numerator = at_least(plus(times(outputs, 2), 1 - (double)factor), 0);
    kt_tensor *denominator = ir_number(g, KT_I64, 2 * (double)factor);
    kt_tensor *index = divide(numerator, denominator);
    kt_tensor *rest = ir_cast(ir_binary(OP_rem, numerator, denominator), x->type.dtype);

    for (int inner = 1; inner < line.rank; inner++)
        line.dims[inner] = 1;
    kt_tensor *weight =
        ir_reshape(times(rest, 0.5 / (double)factor), (kt_ints){line.rank, line.dims});
    kt_tensor *low = ir_gather(x, index, axis), *high = ir_gather(x, plus(index, 1), axis);
    return add(low, multiply(subtract(high, low), weight));
}

static kt_tensor *enlarge(kt_tensor *x, kt_ints factors, kt_data_format format, enlarger *along) {
    kt_graph *g = x->graph;
    formula_require_rank(x, (int)factors.count + 2, "the input");
    int axis = settings_data_format(g, format) == KT_CHANNELS_FIRST ? 2 : 1;
    FOR_EACH (factor, factors) {
        if (*factor < 1 || *factor > INT32_MAX)
            ir_fail(g, "a factor must be from 1 to 2^31 - 1, not %" PRId64, *factor);
        if (ir_failed(g)) return &g->poison;
        if (*factor > 1) x = along(x, axis, *factor);
        axis++;
    }
    return x;
}

kt_tensor *kt_resize_images(kt_tensor *x, int64_t height_factor, int64_t width_factor,
                            kt_data_format data_format, const kt_resize_options *options) {
    API_OP(x);
    API_OPTIONS(kt_resize_options, given, options);
    kt_ints factors = KT_INTS(height_factor, width_factor);
    if ((unsigned)given.interpolation > KT_BILINEAR)
        return ir_fail(g, "%d is not an interpolation", given.interpolation);
    if (given.interpolation != KT_BILINEAR) return enlarge(x, factors, data_format, repeat_along);

    kt_dtype dtype = dtype_is_float(x->type.dtype) ? x->type.dtype : KT_F32;
    kt_tensor *wide = ir_cast(x, working_dtype(dtype));
    return ir_cast(enlarge(wide, factors, data_format, interpolate_along), dtype);
}

kt_tensor *kt_resize_volumes(kt_tensor *x, int64_t depth_factor, int64_t height_factor,
                             int64_t width_factor, kt_data_format data_format) {
    API_OP(x);
    return enlarge(x, KT_INTS(depth_factor, height_factor, width_factor), data_format,
                   repeat_along);
}
