/* Every convolution is one dot among three tensors: the windows of an image, a kernel, and the
 * features. A plain one makes the features, and a transposed one makes the windows. */
#include <inttypes.h>

#include "frontend/formula.h"
#include "frontend/ops/sliding.h"
#include "frontend/settings.h"

/* What an axis stands for. IN and OUT are the channels within a group. */
enum {
    BATCH,
    POSITION,
    TAP = POSITION + MAX_SPATIAL_RANK,
    GROUP = TAP + MAX_SPATIAL_RANK,
    IN,
    OUT,
    ROLE_COUNT
};

typedef struct {
    size_t count;
    int items[ROLE_COUNT];
} roles;

typedef struct {
    kt_dim sizes[ROLE_COUNT]; /* of GROUP, IN and OUT */
    roles windows, kernel, features;
} contraction;

static void append_roles(roles *list, int first, size_t count) {
    for (size_t i = 0; i < count; i++)
        list->items[list->count++] = first + (int)i;
}

/* One group needs no axis. Among several, neither does one channel, so that a depthwise convolution
 * is left with its channels as a batch axis. */
static void append_channels(roles *list, const contraction *c, int role) {
    bool has_axis = c->sizes[GROUP] == 1 ? role != GROUP : c->sizes[role] != 1;
    append_roles(list, role, has_axis);
}

static contraction plan_contraction(const kt_tensor *kernel, kt_dim groups) {
    kt_graph *g = kernel->graph;
    size_t n = kernel->type.rank - 2;
    kt_dim out = kernel->type.dims[n + 1];
    ir_require_equal(g, dim_mod(&g->dims, out, groups), 0,
                     "the kernel's last size modulo the groups, and zero,");
    contraction c = {
        .sizes = {
            [GROUP] = groups, [IN] = kernel->type.dims[n], [OUT] = dim_div(&g->dims, out, groups)}};

    append_roles(&c.windows, BATCH, 1 + n);
    append_roles(&c.windows, TAP, n);
    append_channels(&c.windows, &c, GROUP);
    append_channels(&c.windows, &c, IN);

    append_roles(&c.kernel, TAP, n);
    append_channels(&c.kernel, &c, IN);
    append_channels(&c.kernel, &c, GROUP);
    append_channels(&c.kernel, &c, OUT);

    append_roles(&c.features, BATCH, 1 + n);
    append_channels(&c.features, &c, GROUP);
    append_channels(&c.features, &c, OUT);
    return c;
}

/* Keeps the first `kept` axes, and reshapes the rest into the channel axes that `list` has. */
static kt_tensor *split_channels(kt_tensor *x, size_t kept, const contraction *c,
                                 const roles *list) {
    ir_type type = x->type;
    FOR_EACH (role, *list)
        if (*role >= GROUP) type.dims[kept++] = c->sizes[*role];
    return ir_reshape(x, (kt_ints){kept, type.dims});
}

static kt_tensor *merge_channels(kt_tensor *x, size_t kept, kt_dim channels) {
    ir_type type = x->type;
    type.dims[kept] = channels;
    return ir_reshape(x, (kt_ints){kept + 1, type.dims});
}

static kt_ints label_axes(const roles *axes, const roles *result, int64_t *labels) {
    for (size_t i = 0; i < axes->count; i++) {
        labels[i] = (int64_t)result->count + axes->items[i];
        for (size_t at = 0; at < result->count; at++)
            if (result->items[at] == axes->items[i]) labels[i] = (int64_t)at;
    }
    return (kt_ints){axes->count, labels};
}

static kt_tensor *dot_with_kernel(kt_tensor *x, const roles *from, const roles *to,
                                  kt_tensor *kernel, const contraction *c) {
    int64_t x_labels[ROLE_COUNT], kernel_labels[ROLE_COUNT];
    kernel = split_channels(kernel, kernel->type.rank - 2, c, &c->kernel);
    return ir_dot(x, label_axes(from, to, x_labels), kernel,
                  label_axes(&c->kernel, to, kernel_labels), (int)to->count);
}

/* How many groups an image's channels make. Open sizes must make one. */
static kt_dim count_groups(kt_graph *g, kt_dim channels, kt_dim per_group) {
    if (dim_is_constant(channels) && per_group > 0 && channels > per_group) {
        if (channels % per_group == 0) return channels / per_group;
        ir_fail(g, "%" PRId64 " channels are no multiple of the kernel's %" PRId64, channels,
                per_group);
    }
    ir_require_equal(g, channels, per_group, "the channels of the image and of the kernel");
    return 1;
}

static bool check_operands(kt_tensor *x, kt_tensor *kernel, int n) {
    return formula_require_rank(x, n + 2, "the input") &&
           formula_require_rank(kernel, n + 2, "the kernel");
}

/* The rest take and give channels last. */

static kt_tensor *convolve(kt_tensor *x, kt_tensor *kernel, const kt_conv_options *given) {
    kt_graph *g = x->graph;
    if (ir_failed(g)) return &g->poison;
    size_t n = x->type.rank - 2;
    const kt_dim *kernel_sizes = kernel->type.dims;
    sliding plan = sliding_plan(g, spatial_sizes(x), (kt_ints){n, kernel_sizes}, given);
    contraction c = plan_contraction(kernel, count_groups(g, x->type.dims[n + 1], kernel_sizes[n]));

    x = split_channels(x, 1 + n, &c, &c.windows);
    kt_tensor *windows = sliding_windows(&plan, x, ir_number_like(x, 0));
    kt_tensor *features = dot_with_kernel(windows, &c.windows, &c.features, kernel, &c);
    return merge_channels(features, 1 + n, kernel_sizes[n + 1]);
}

static kt_tensor *convolve_transposed(kt_tensor *x, kt_tensor *kernel, kt_ints spatial,
                                      kt_dim channels, const kt_conv_options *given) {
    kt_graph *g = x->graph;
    if (ir_failed(g)) return &g->poison;
    size_t n = spatial.count;
    const kt_dim *kernel_sizes = kernel->type.dims;
    sliding plan = sliding_plan(g, spatial, (kt_ints){n, kernel_sizes}, given);
    ir_require_equal(g, x->type.dims[n + 1], kernel_sizes[n + 1],
                     "the channels of the input and of the kernel");
    contraction c = plan_contraction(kernel, count_groups(g, channels, kernel_sizes[n]));

    x = split_channels(x, 1 + n, &c, &c.features);
    kt_tensor *windows = dot_with_kernel(x, &c.features, &c.windows, kernel, &c);
    return merge_channels(sliding_fold(&plan, windows), 1 + n, channels);
}

/* A group for each channel. */
static kt_tensor *convolve_depthwise(kt_tensor *x, kt_tensor *kernel,
                                     const kt_conv_options *given) {
    kt_graph *g = x->graph;
    if (ir_failed(g)) return &g->poison;
    ir_type type = kernel->type;
    kt_dim *channels = &type.dims[type.rank - 2], *multiplier = channels + 1;
    ir_require_equal(g, x->type.dims[type.rank - 1], *channels,
                     "the channels of the input and of the kernel");
    if (!dim_is_constant(*channels)) *channels = x->type.dims[type.rank - 1];
    if (!dim_is_constant(*channels)) return ir_fail(g, "the number of channels must be known");
    x = merge_channels(x, type.rank - 1, *channels);
    *multiplier = dim_mul(&g->dims, *channels, *multiplier);
    *channels = 1;
    return convolve(x, ir_reshape(kernel, (kt_ints){type.rank, type.dims}), given);
}

static kt_tensor *conv(kt_tensor *x, kt_tensor *kernel, int n, const kt_conv_options *options) {
    kt_graph *g = x->graph;
    API_OPTIONS(kt_conv_options, given, options);
    if (!check_operands(x, kernel, n)) return &g->poison;
    kt_tensor *y = convolve(to_channels_last(x, given.data_format), kernel, &given);
    return from_channels_last(y, given.data_format);
}

/* `pointwise` may be NULL. */
static kt_tensor *separable(kt_tensor *x, kt_tensor *depthwise, kt_tensor *pointwise, int n,
                            const kt_conv_options *options) {
    kt_graph *g = x->graph;
    API_OPTIONS(kt_conv_options, given, options);
    if (!check_operands(x, depthwise, n)) return &g->poison;
    kt_tensor *y = convolve_depthwise(to_channels_last(x, given.data_format), depthwise, &given);
    if (pointwise) {
        if (!check_operands(x, pointwise, n)) return &g->poison;
        for (int axis = 0; axis < n; axis++)
            if (pointwise->type.dims[axis] != 1)
                return ir_fail(g, "the pointwise kernel's window must be of size 1");
        ir_require_equal(g, y->type.dims[n + 1], pointwise->type.dims[n],
                         "the channels between the two kernels");
        y = convolve(y, pointwise, &(kt_conv_options){.padding = KT_SAME});
    }
    return from_channels_last(y, given.data_format);
}

static kt_tensor *transposed(kt_tensor *x, kt_tensor *kernel, kt_ints output_shape, int n,
                             const kt_conv_options *options) {
    kt_graph *g = x->graph;
    API_OPTIONS(kt_conv_options, given, options);
    if (!check_operands(x, kernel, n) || !ir_check_sizes(g, output_shape)) return &g->poison;
    if (!output_shape.items || output_shape.count != (size_t)n + 2)
        return ir_fail(g, "output_shape needs %d sizes", n + 2);
    const kt_dim *shape = output_shape.items;
    if (shape[0] != -1) ir_require_equal(g, x->type.dims[0], shape[0], "the batch sizes");
    for (int axis = 1; axis < n + 2; axis++)
        ir_require_at_least(g, shape[axis], 0, "a size of output_shape");

    bool channels_first = settings_data_format(g, given.data_format) == KT_CHANNELS_FIRST;
    kt_ints spatial = {n, shape + 1 + channels_first};
    kt_tensor *y = convolve_transposed(to_channels_last(x, given.data_format), kernel, spatial,
                                       shape[channels_first ? 1 : n + 1], &given);
    return from_channels_last(y, given.data_format);
}

kt_tensor *kt_conv1d(kt_tensor *x, kt_tensor *kernel, const kt_conv_options *options) {
    API_OP(x, kernel);
    return conv(x, kernel, 1, options);
}

kt_tensor *kt_conv2d(kt_tensor *x, kt_tensor *kernel, const kt_conv_options *options) {
    API_OP(x, kernel);
    return conv(x, kernel, 2, options);
}

kt_tensor *kt_conv3d(kt_tensor *x, kt_tensor *kernel, const kt_conv_options *options) {
    API_OP(x, kernel);
    return conv(x, kernel, 3, options);
}

kt_tensor *kt_depthwise_conv1d(kt_tensor *x, kt_tensor *depthwise_kernel,
                               const kt_conv_options *options) {
    API_OP(x, depthwise_kernel);
    return separable(x, depthwise_kernel, NULL, 1, options);
}

kt_tensor *kt_depthwise_conv2d(kt_tensor *x, kt_tensor *depthwise_kernel,
                               const kt_conv_options *options) {
    API_OP(x, depthwise_kernel);
    return separable(x, depthwise_kernel, NULL, 2, options);
}

kt_tensor *kt_depthwise_conv3d(kt_tensor *x, kt_tensor *depthwise_kernel,
                               const kt_conv_options *options) {
    API_OP(x, depthwise_kernel);
    return separable(x, depthwise_kernel, NULL, 3, options);
}

kt_tensor *kt_separable_conv1d(kt_tensor *x, kt_tensor *depthwise_kernel,
                               kt_tensor *pointwise_kernel, const kt_conv_options *options) {
    API_OP(x, depthwise_kernel, pointwise_kernel);
    return separable(x, depthwise_kernel, pointwise_kernel, 1, options);
}

kt_tensor *kt_separable_conv2d(kt_tensor *x, kt_tensor *depthwise_kernel,
                               kt_tensor *pointwise_kernel, const kt_conv_options *options) {
    API_OP(x, depthwise_kernel, pointwise_kernel);
    return separable(x, depthwise_kernel, pointwise_kernel, 2, options);
}

kt_tensor *kt_separable_conv3d(kt_tensor *x, kt_tensor *depthwise_kernel,
                               kt_tensor *pointwise_kernel, const kt_conv_options *options) {
    API_OP(x, depthwise_kernel, pointwise_kernel);
    return separable(x, depthwise_kernel, pointwise_kernel, 3, options);
}

kt_tensor *kt_conv1d_transpose(kt_tensor *x, kt_tensor *kernel, kt_ints output_shape,
                               const kt_conv_options *options) {
    API_OP(x, kernel);
    return transposed(x, kernel, output_shape, 1, options);
}

kt_tensor *kt_conv2d_transpose(kt_tensor *x, kt_tensor *kernel, kt_ints output_shape,
                               const kt_conv_options *options) {
    API_OP(x, kernel);
    return transposed(x, kernel, output_shape, 2, options);
}

kt_tensor *kt_conv3d_transpose(kt_tensor *x, kt_tensor *kernel, kt_ints output_shape,
                               const kt_conv_options *options) {
    API_OP(x, kernel);
    return transposed(x, kernel, output_shape, 3, options);
}
