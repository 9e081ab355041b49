/* Convolutional layers. */
#include "frontend/nn/layer.h"
#include "frontend/ops/sliding.h"

typedef struct {
    layer *layer;
    kt_nn_conv_options given;
    kt_conv_options options;
    sliding plan; /* for the window, strides and dilation of each axis */
    int channel_axis;
    int64_t channels;
} convolution;

/* Its plan has rank 0 after an error. */
static convolution convolution_of(layer *self, const kt_tensor *x, kt_ints window,
                                  kt_nn_conv_options given) {
    kt_graph *g = self->g;
    convolution c = {self, given,
                     *KT_CONV(.strides = given.strides, .dilation_rate = given.dilation_rate,
                              .padding = given.padding, .data_format = given.data_format)};
    int rank = x->type.rank - 2;
    if (rank < 1 || rank > MAX_SPATIAL_RANK)
        ir_fail(g, "the input must have a rank from 3 to 5, not %d", x->type.rank);
    if (ir_failed(g)) return c;
    c.channel_axis = layer_channel_axis(x, given.data_format);
    c.channels = layer_features(x, c.channel_axis);
    /* The op itself checks the sizes, which only a transposed one may have below the window. */
    kt_conv_options any_size = c.options;
    any_size.padding = KT_SAME;
    c.plan = sliding_plan(g, (kt_ints){rank, (const kt_dim[]){1, 1, 1}}, window, &any_size);
    if (ir_failed(g)) c.plan.rank = 0;
    return c;
}

/* [window..., rows, columns]. The fans are those at one place of the window. */
static kt_tensor *kernel_of(const convolution *c, int64_t rows, int64_t columns, fans fan) {
    kt_dim shape[MAX_SPATIAL_RANK + 2];
    size_t rank = c->plan.rank;
    for (size_t axis = 0; axis < rank; axis++) {
        shape[axis] = c->plan.window[axis];
        fan = (fans){fan.in * (double)shape[axis], fan.out * (double)shape[axis]};
    }
    shape[rank] = rows;
    shape[rank + 1] = columns;
    return layer_weights(c->layer, "kernel", (kt_ints){rank + 2, shape}, fan, c->given.initializer);
}

static kt_tensor *biased(const convolution *c, kt_tensor *y) {
    return c->given.no_bias ? y : layer_add_bias(c->layer, y, c->channel_axis);
}

typedef kt_tensor *convolver(kt_tensor *x, kt_tensor *kernel, const kt_conv_options *options);

static kt_tensor *convolve(const convolution *c, kt_tensor *x, int64_t filters) {
    static convolver *const by_rank[] = {kt_conv1d, kt_conv2d, kt_conv3d};
    kt_graph *g = x->graph;
    if (!c->plan.rank) return &g->poison;
    filters = layer_count(g, filters, "the number of filters");
    int64_t groups = layer_count(g, c->given.groups ? c->given.groups : 1, "the number of groups");
    if (c->channels % groups || filters % groups)
        return ir_fail(g, "the groups must divide the channels and the filters");
    int64_t in = c->channels / groups;
    kt_tensor *kernel = kernel_of(c, in, filters, (fans){(double)in, (double)filters});
    return biased(c, by_rank[c->plan.rank - 1](x, kernel, &c->options));
}

kt_tensor *kt_nn_conv(const char *name, kt_tensor *x, int64_t filters, kt_ints window,
                      const kt_nn_conv_options *options) {
    API_OP(x);
    API_OPTIONS(kt_nn_conv_options, given, options);
    LAYER_BEGIN(x, name, "conv", given.shared);
    convolution c = convolution_of(&self, x, window, given);
    return convolve(&c, x, filters);
}

kt_tensor *kt_nn_depthwise_conv(const char *name, kt_tensor *x, int64_t multiplier, kt_ints window,
                                const kt_nn_conv_options *options) {
    static convolver *const by_rank[] = {kt_depthwise_conv1d, kt_depthwise_conv2d,
                                         kt_depthwise_conv3d};
    API_OP(x);
    API_OPTIONS(kt_nn_conv_options, given, options);
    LAYER_BEGIN(x, name, "depthwise_conv", given.shared);
    if (given.groups) return ir_fail(g, "takes no groups");
    multiplier = layer_count(g, multiplier, "the multiplier");
    convolution c = convolution_of(&self, x, window, given);
    if (!c.plan.rank) return &g->poison;
    kt_tensor *kernel = kernel_of(&c, c.channels, multiplier, (fans){1, (double)multiplier});
    return biased(&c, by_rank[c.plan.rank - 1](x, kernel, &c.options));
}

static int64_t span_of(const sliding *plan, size_t axis) {
    return (plan->window[axis] - 1) * plan->dilation[axis] + 1;
}

kt_tensor *kt_nn_conv_transpose(const char *name, kt_tensor *x, int64_t filters, kt_ints window,
                                const kt_nn_conv_options *options) {
    static kt_tensor *(*const by_rank[])(kt_tensor *, kt_tensor *, kt_ints,
                                         const kt_conv_options *) = {
        kt_conv1d_transpose, kt_conv2d_transpose, kt_conv3d_transpose};
    API_OP(x);
    API_OPTIONS(kt_nn_conv_options, given, options);
    LAYER_BEGIN(x, name, "conv_transpose", given.shared);
    if (given.groups || given.padding == KT_CAUSAL)
        return ir_fail(g, "takes no groups, and no causal padding");
    filters = layer_count(g, filters, "the number of filters");
    convolution c = convolution_of(&self, x, window, given);
    if (!c.plan.rank) return &g->poison;

    ir_type result = x->type;
    result.dims[c.channel_axis] = filters;
    kt_dim *sizes = result.dims + (c.channel_axis == 1 ? 2 : 1);
    for (size_t axis = 0; axis < c.plan.rank; axis++) {
        int64_t stride = c.plan.stride[axis], overhang = MAX(span_of(&c.plan, axis) - stride, 0);
        sizes[axis] = kt_dim_add(g, kt_dim_multiply(g, sizes[axis], stride),
                                 given.padding == KT_SAME ? 0 : overhang);
    }
    fans fan = {(double)c.channels, (double)filters};
    kt_tensor *kernel = kernel_of(&c, filters, c.channels, fan);
    kt_ints shape = {result.rank, result.dims};
    return biased(&c, by_rank[c.plan.rank - 1](x, kernel, shape, &c.options));
}

kt_nn_result kt_nn_streaming_conv(const char *name, kt_tensor *x, int64_t filters, int64_t window,
                                  kt_tensor *history, const kt_nn_conv_options *options) {
    API_BEGIN(NULL, KT_LIST(x, history));
    if (call.poison) return layer_result(call.poison, KT_NO_TENSORS);
    API_READ(x, history);
    API_OPTIONS(kt_nn_conv_options, given, options);
    LAYER_BEGIN(x, name, "conv", given.shared);
    if (given.padding && given.padding != KT_CAUSAL) ir_fail(g, "the padding is always causal");
    given.padding = KT_VALID;
    formula_require_rank(x, 3, "the input");
    convolution c = convolution_of(&self, x, KT_INTS(window), given);
    if (!formula_require_rank(history, 3, "the history"))
        return layer_result(&g->poison, KT_NO_TENSORS);

    int time = c.channel_axis == 1 ? 2 : 1;
    kt_dim steps = x->type.dims[time], kept = span_of(&c.plan, 0) - 1;
    ir_require_equal(g, history->type.dims[time], kept,
                     "the steps of the history, and (window - 1) * dilation,");
    ir_require_equal(g, dim_mod(&g->dims, steps, c.plan.stride[0]), 0,
                     "the steps of a block modulo the stride, and zero,");
    kt_tensor *both = ir_concatenate(KT_LIST(ir_cast(history, x->type.dtype), x), time);
    kt_tensor *next = ir_cast(ir_slice_axis(both, time, steps, kept), history->type.dtype);
    return layer_result(convolve(&c, both, filters), KT_LIST(next));
}
