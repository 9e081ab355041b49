#include "frontend/ops/sliding.h"

#include "frontend/settings.h"
#include "ir/build.h"

/* Reads a positive number for each axis from a list that has as many, or one, or is not given. */
static void read_per_axis(kt_graph *g, int64_t *values, size_t rank, kt_ints list,
                          const char *what) {
    if (list.items && list.count != 1 && list.count != rank) {
        ir_fail(g, "%s has %zu values for %zu spatial axes", what, list.count, rank);
        return;
    }
    for (size_t i = 0; i < rank; i++) {
        values[i] = list.items ? list.items[i % list.count] : 1;
        if (values[i] < 1 || values[i] > INT32_MAX)
            ir_fail(g, "%s must be a plain number from 1 to 2^31 - 1, not %s", what,
                    DIM_TEXT(&g->dims, values[i]));
    }
}

static kt_dim same_padding(dim_pool *dims, kt_dim size, int64_t span, int64_t stride) {
    if (span == 1) return 0;
    kt_dim covered = dim_mul_add(dims, dim_ceil_div(dims, size, stride), stride, span - stride);
    kt_dim total = dim_sub(dims, covered, size);
    /* A maximum would hide that an open size has ceil(size / stride) positions. */
    return span >= stride ? total : dim_max(dims, total, 0);
}

static void plan_padding(kt_graph *g, sliding *plan, size_t axis, const kt_conv_options *o) {
    dim_pool *dims = &g->dims;
    int64_t span = (plan->window[axis] - 1) * plan->dilation[axis] + 1;
    kt_dim size = plan->size[axis], *before = &plan->before[axis], *after = &plan->after[axis];
    if (o->explicit_padding.items) {
        *before = o->explicit_padding.items[2 * axis];
        *after = o->explicit_padding.items[2 * axis + 1];
        ir_require_at_least(g, *before, 0, "the padding");
        ir_require_at_least(g, *after, 0, "the padding");
        size = dim_add(dims, size, dim_add(dims, *before, *after));
    }
    if (o->padding == KT_SAME) {
        kt_dim total = same_padding(dims, size, span, plan->stride[axis]);
        *before = dim_div(dims, total, 2);
        *after = dim_sub(dims, total, *before);
    } else if (o->padding == KT_CAUSAL) {
        *before = span - 1;
    } else {
        ir_require_at_least(g, size, span, "the size under the window");
    }
}

static void check_padding(kt_graph *g, const sliding *plan, const kt_conv_options *o) {
    if ((unsigned)o->padding > KT_CAUSAL) ir_fail(g, "%d is not a padding", o->padding);
    if (o->padding == KT_CAUSAL && plan->rank != 1)
        ir_fail(g, "causal padding is for one spatial axis");
    if (o->explicit_padding.items) {
        if (o->padding) ir_fail(g, "takes padding or explicit_padding, not both");
        if (o->explicit_padding.count != 2 * plan->rank)
            ir_fail(g, "explicit_padding needs %zu values", 2 * plan->rank);
        ir_check_sizes(g, o->explicit_padding);
        return;
    }
    bool strided = false, dilated = false;
    for (size_t axis = 0; axis < plan->rank; axis++) {
        strided |= plan->stride[axis] > 1;
        dilated |= plan->dilation[axis] > 1;
    }
    if (strided && dilated) ir_fail(g, "a stride together with a dilation needs explicit_padding");
}

sliding sliding_plan(kt_graph *g, kt_ints sizes, kt_ints window, const kt_conv_options *options) {
    sliding plan = {sizes.count};
    if (!window.items) ir_fail(g, "the window is not given");
    read_per_axis(g, plan.window, plan.rank, window, "the window");
    read_per_axis(g, plan.stride, plan.rank, options->strides, "the stride");
    read_per_axis(g, plan.dilation, plan.rank, options->dilation_rate, "the dilation");
    check_padding(g, &plan, options);
    for (size_t axis = 0; axis < plan.rank && !ir_failed(g); axis++) {
        plan.size[axis] = sizes.items[axis];
        plan_padding(g, &plan, axis, options);
    }
    return plan;
}

bool sliding_has_padding(const sliding *plan) {
    for (size_t axis = 0; axis < plan->rank; axis++)
        if (plan->before[axis] || plan->after[axis]) return true;
    return false;
}

kt_tensor *sliding_windows(const sliding *plan, kt_tensor *x, kt_tensor *fill) {
    kt_dim before[KT_MAX_RANK] = {0}, after[KT_MAX_RANK] = {0};
    size_t n = plan->rank, rank = x->type.rank;
    for (size_t axis = 0; axis < n; axis++) {
        before[1 + axis] = plan->before[axis];
        after[1 + axis] = plan->after[axis];
    }
    x = ir_pad(x, fill, (kt_ints){rank, before}, (kt_ints){rank, after}, KT_EMPTY);
    return ir_windows(x, 1, (kt_ints){n, plan->window}, (kt_ints){n, plan->stride},
                      (kt_ints){n, plan->dilation});
}

kt_tensor *sliding_fold(const sliding *plan, kt_tensor *windows) {
    kt_graph *g = windows->graph;
    if (ir_failed(g)) return &g->poison;
    kt_dim shape[KT_MAX_RANK], padded[KT_MAX_RANK], start[KT_MAX_RANK] = {0};
    size_t n = plan->rank, rank = windows->type.rank - n;
    for (size_t axis = 0; axis < rank; axis++)
        shape[axis] = padded[axis] = windows->type.dims[axis ? axis + n : 0];
    for (size_t axis = 0; axis < n; axis++) {
        kt_dim padding = dim_add(&g->dims, plan->before[axis], plan->after[axis]);
        start[1 + axis] = plan->before[axis];
        shape[1 + axis] = plan->size[axis];
        padded[1 + axis] = dim_add(&g->dims, plan->size[axis], padding);
    }
    kt_tensor *sums = ir_fold(windows, (kt_ints){rank, padded}, 1, (kt_ints){n, plan->window},
                              (kt_ints){n, plan->stride}, (kt_ints){n, plan->dilation});
    return ir_slice(sums, (kt_ints){rank, start}, (kt_ints){rank, shape}, KT_EMPTY);
}

/* Rotates the axes after the batch to the left. */
static kt_tensor *rotate_axes(kt_tensor *x, kt_data_format format, int steps) {
    if (settings_data_format(x->graph, format) == KT_CHANNELS_LAST) return x;
    int64_t order[KT_MAX_RANK] = {0};
    for (int axis = 1; axis < x->type.rank; axis++)
        order[axis] = 1 + (axis - 1 + steps) % (x->type.rank - 1);
    return ir_transpose(x, (kt_ints){x->type.rank, order});
}

kt_tensor *to_channels_last(kt_tensor *x, kt_data_format from) {
    return rotate_axes(x, from, 1);
}

kt_tensor *from_channels_last(kt_tensor *x, kt_data_format to) {
    return rotate_axes(x, to, x->type.rank - 2);
}
