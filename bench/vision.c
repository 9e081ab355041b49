#include "vision.h"

#include "layers.h"

#define SAME(stride) KT_CONV(.strides = KT_INTS(stride), .padding = KT_SAME)

/* The graph numbers repeated scopes: "block", "block_1" and so on. */
static void begin_block(kt_tensor *x, const char *name) {
    kt_push_name_scope(kt_tensor_graph(x), name);
}

static kt_tensor *end_block(kt_tensor *y) {
    kt_pop_name_scope(kt_tensor_graph(y));
    return y;
}

void add_update(update_list *updates, kt_tensor *update) {
    if (updates->count == MAX_UPDATES)
        kt_graph_fail(kt_tensor_graph(update), "the step has more than MAX_UPDATES updates");
    else
        updates->items[updates->count++] = update;
}

static kt_tensor *relu(kt_tensor *x) {
    return kt_relu(x, NULL);
}

static kt_tensor *relu6(kt_tensor *x) {
    return kt_relu(x, KT_RELU(.max_value = KT_SOME(6)));
}

typedef struct {
    kt_tensor *gamma, *beta, *moving_mean, *moving_variance;
} norm_variables;

static norm_variables make_norm_variables(kt_tensor *x) {
    kt_graph *g = kt_tensor_graph(x);
    kt_ints channels = KT_SHAPE(size_of(x, -1));
    norm_variables v;
    v.gamma = kt_ones(g, "gamma", KT_F32, channels);
    v.beta = kt_zeros(g, "beta", KT_F32, channels);
    v.moving_mean = kt_zeros(g, "moving_mean", KT_F32, channels);
    v.moving_variance = kt_ones(g, "moving_variance", KT_F32, channels);
    kt_set_trainable(v.moving_mean, false);
    kt_set_trainable(v.moving_variance, false);
    return v;
}

/* Normalises by the moving statistics. */
static kt_tensor *frozen_norm(kt_tensor *x) {
    begin_block(x, "norm");
    norm_variables v = make_norm_variables(x);
    return end_block(
        kt_batch_normalization(x, v.moving_mean, v.moving_variance, v.beta, v.gamma, NULL));
}

/* Normalises by the batch's statistics, and adds the updates of the moving ones to `updates`. */
static kt_tensor *training_norm(kt_tensor *x, update_list *updates) {
    begin_block(x, "norm");
    norm_variables v = make_norm_variables(x);
    kt_normalize_batch_result batch =
        kt_normalize_batch_in_training(x, v.gamma, v.beta, KT_AXES(0, 1, 2), NULL);
    add_update(updates, kt_moving_average_update(v.moving_mean, batch.mean, 0.99));
    add_update(updates, kt_moving_average_update(v.moving_variance, batch.variance, 0.99));
    return end_block(batch.output);
}

static kt_tensor *square_conv(kt_tensor *x, int64_t filters, int64_t window, int64_t stride) {
    return unbiased_conv("conv", x, filters, window, window, SAME(stride));
}

kt_tensor *depthwise_conv(kt_tensor *x, int64_t stride) {
    begin_block(x, "depthwise");
    kt_tensor *kernel = weights(kt_tensor_graph(x), "kernel", KT_SHAPE(3, 3, size_of(x, -1), 1), 9);
    return end_block(kt_depthwise_conv2d(x, kernel, SAME(stride)));
}

kt_tensor *classify(kt_tensor *x, int64_t classes) {
    return dense("logits", kt_mean(x, KT_REDUCE(.axis = KT_AXES(1, 2))), classes);
}

static kt_tensor *residual_block(kt_tensor *x, int64_t filters, int64_t stride,
                                 update_list *updates) {
    begin_block(x, "block");
    kt_tensor *y = relu(training_norm(square_conv(x, filters, 3, stride), updates));
    y = training_norm(square_conv(y, filters, 3, 1), updates);
    if (stride > 1) x = conv("shortcut", x, filters, 1, SAME(stride));
    return end_block(relu(kt_add(x, y)));
}

kt_tensor *resnet8(kt_tensor *x, update_list *updates) {
    x = relu(training_norm(square_conv(x, 16, 3, 1), updates));
    x = residual_block(x, 16, 1, updates);
    x = residual_block(x, 32, 2, updates);
    x = residual_block(x, 64, 2, updates);
    return classify(x, 10);
}

kt_tensor *dscnn(kt_tensor *x) {
    x = relu(frozen_norm(unbiased_conv("conv", x, 64, 10, 4, SAME(2))));
    for (int i = 0; i < 4; i++) {
        begin_block(x, "block");
        x = relu(frozen_norm(depthwise_conv(x, 1)));
        x = end_block(relu(frozen_norm(square_conv(x, 64, 1, 1))));
    }
    return classify(x, 12);
}

static kt_tensor *norm(kt_tensor *x, update_list *updates) {
    return updates ? training_norm(x, updates) : frozen_norm(x);
}

static kt_tensor *inverted_residual(kt_tensor *x, int64_t expansion, int64_t filters,
                                    int64_t stride, update_list *updates) {
    begin_block(x, "block");
    int64_t channels = size_of(x, -1);
    kt_tensor *y = x;
    if (expansion > 1) y = relu6(norm(square_conv(y, expansion * channels, 1, 1), updates));
    y = relu6(norm(depthwise_conv(y, stride), updates));
    y = norm(square_conv(y, filters, 1, 1), updates);
    return end_block(stride == 1 && channels == filters ? kt_add(x, y) : y);
}

kt_tensor *training_mobilenet_v2(kt_tensor *x, update_list *updates) {
    static const struct {
        int64_t expansion, filters, blocks, stride;
    } stages[] = {{1, 16, 1, 1}, {6, 24, 2, 2},  {6, 32, 3, 2}, {6, 64, 4, 2},
                  {6, 96, 3, 1}, {6, 160, 3, 2}, {6, 320, 1, 1}};
    x = relu6(norm(square_conv(x, 32, 3, 2), updates));
    for (size_t i = 0; i < sizeof stages / sizeof *stages; i++)
        for (int64_t block = 0; block < stages[i].blocks; block++)
            x = inverted_residual(x, stages[i].expansion, stages[i].filters,
                                  block ? 1 : stages[i].stride, updates);
    return classify(relu6(norm(square_conv(x, 1280, 1, 1), updates)), 1000);
}

kt_tensor *mobilenet_v2(kt_tensor *x) {
    return training_mobilenet_v2(x, NULL);
}

/* Version 1, which strides in the first 1x1 convolution. */
static kt_tensor *bottleneck(kt_tensor *x, int64_t filters, int64_t stride, update_list *updates) {
    begin_block(x, "block");
    kt_tensor *y = relu(norm(conv("conv", x, filters, 1, SAME(stride)), updates));
    y = relu(norm(conv("conv", y, filters, 3, SAME(1)), updates));
    y = norm(conv("conv", y, 4 * filters, 1, NULL), updates);
    if (size_of(x, -1) != 4 * filters)
        x = norm(conv("shortcut", x, 4 * filters, 1, SAME(stride)), updates);
    return end_block(relu(kt_add(x, y)));
}

static kt_tensor *resnet50_features(kt_tensor *x, update_list *updates) {
    static const int64_t blocks[] = {3, 4, 6, 3};
    x = kt_spatial_2d_padding(x, KT_ZERO_PADDING(.padding = KT_INTS(3, 3, 3, 3)));
    x = relu(norm(conv("conv", x, 64, 7, KT_CONV(.strides = KT_INTS(2))), updates));
    x = kt_pool2d(kt_spatial_2d_padding(x, NULL), KT_INTS(3, 3), KT_POOL(.strides = KT_INTS(2)));
    for (int stage = 0; stage < 4; stage++)
        for (int64_t block = 0; block < blocks[stage]; block++)
            x = bottleneck(x, 64 << stage, stage && !block ? 2 : 1, updates);
    return x;
}

kt_tensor *training_resnet50(kt_tensor *x, update_list *updates) {
    return classify(resnet50_features(x, updates), 1000);
}

kt_tensor *frozen_resnet50(kt_tensor *x) {
    return classify(kt_stop_gradient(resnet50_features(x, NULL)), 10);
}

kt_tensor *resnet50(kt_tensor *x) {
    return training_resnet50(x, NULL);
}
