#include "vision.h"

#define SAME(stride) KT_NN_CONV(.strides = KT_INTS(stride), .padding = KT_SAME)
#define UNBIASED(stride) KT_NN_CONV(.strides = KT_INTS(stride), .padding = KT_SAME, .no_bias = true)

/* The graph numbers repeated scopes: "block", "block_1" and so on. */
static void begin_block(kt_tensor *x, const char *name) {
    kt_push_name_scope(kt_tensor_graph(x), name);
}

static kt_tensor *end_block(kt_tensor *y) {
    kt_pop_name_scope(kt_tensor_graph(y));
    return y;
}

static kt_tensor *relu(kt_tensor *x) {
    return kt_relu(x, NULL);
}

static kt_tensor *relu6(kt_tensor *x) {
    return kt_relu(x, KT_RELU(.max_value = KT_SOME(6)));
}

/* Decided here, since the comparisons train in the phase that has no dropout. */
static kt_tensor *norm(kt_tensor *x, bool trains) {
    return kt_nn_batch_norm("norm", x, KT_NN_BATCH_NORM(.training = KT_SOME(trains)));
}

static kt_tensor *square_conv(kt_tensor *x, int64_t filters, int64_t window, int64_t stride) {
    return kt_nn_conv("conv", x, filters, KT_INTS(window), UNBIASED(stride));
}

kt_tensor *depthwise_conv(kt_tensor *x, int64_t stride) {
    return kt_nn_depthwise_conv("depthwise", x, 1, KT_INTS(3), UNBIASED(stride));
}

kt_tensor *classify(kt_tensor *x, int64_t classes) {
    return kt_nn_dense("logits", kt_mean(x, KT_REDUCE(.axis = KT_AXES(1, 2))), classes, NULL);
}

static kt_tensor *residual_block(kt_tensor *x, int64_t filters, int64_t stride) {
    begin_block(x, "block");
    kt_tensor *y = relu(norm(square_conv(x, filters, 3, stride), true));
    y = norm(square_conv(y, filters, 3, 1), true);
    if (stride > 1) x = kt_nn_conv("shortcut", x, filters, KT_INTS(1), SAME(stride));
    return end_block(relu(kt_add(x, y)));
}

kt_tensor *resnet8(kt_tensor *x) {
    x = relu(norm(square_conv(x, 16, 3, 1), true));
    x = residual_block(x, 16, 1);
    x = residual_block(x, 32, 2);
    x = residual_block(x, 64, 2);
    return classify(x, 10);
}

kt_tensor *dscnn(kt_tensor *x) {
    x = relu(norm(kt_nn_conv("conv", x, 64, KT_INTS(10, 4), UNBIASED(2)), false));
    for (int i = 0; i < 4; i++) {
        begin_block(x, "block");
        x = relu(norm(depthwise_conv(x, 1), false));
        x = end_block(relu(norm(square_conv(x, 64, 1, 1), false)));
    }
    return classify(x, 12);
}

static kt_tensor *inverted_residual(kt_tensor *x, int64_t expansion, int64_t filters,
                                    int64_t stride, bool trains) {
    begin_block(x, "block");
    int64_t channels = kt_axis_size(x, -1);
    kt_tensor *y = x;
    if (expansion > 1) y = relu6(norm(square_conv(y, expansion * channels, 1, 1), trains));
    y = relu6(norm(depthwise_conv(y, stride), trains));
    y = norm(square_conv(y, filters, 1, 1), trains);
    return end_block(stride == 1 && channels == filters ? kt_add(x, y) : y);
}

static kt_tensor *mobilenet(kt_tensor *x, bool trains) {
    static const struct {
        int64_t expansion, filters, blocks, stride;
    } stages[] = {{1, 16, 1, 1}, {6, 24, 2, 2},  {6, 32, 3, 2}, {6, 64, 4, 2},
                  {6, 96, 3, 1}, {6, 160, 3, 2}, {6, 320, 1, 1}};
    x = relu6(norm(square_conv(x, 32, 3, 2), trains));
    for (size_t i = 0; i < sizeof stages / sizeof *stages; i++)
        for (int64_t block = 0; block < stages[i].blocks; block++)
            x = inverted_residual(x, stages[i].expansion, stages[i].filters,
                                  block ? 1 : stages[i].stride, trains);
    return classify(relu6(norm(square_conv(x, 1280, 1, 1), trains)), 1000);
}

kt_tensor *mobilenet_v2(kt_tensor *x) {
    return mobilenet(x, false);
}

kt_tensor *training_mobilenet_v2(kt_tensor *x) {
    return mobilenet(x, true);
}

/* Version 1, which strides in the first 1x1 convolution. */
static kt_tensor *bottleneck(kt_tensor *x, int64_t filters, int64_t stride, bool trains) {
    begin_block(x, "block");
    kt_tensor *y = relu(norm(kt_nn_conv("conv", x, filters, KT_INTS(1), SAME(stride)), trains));
    y = relu(norm(kt_nn_conv("conv", y, filters, KT_INTS(3), SAME(1)), trains));
    y = norm(kt_nn_conv("conv", y, 4 * filters, KT_INTS(1), NULL), trains);
    if (kt_axis_size(x, -1) != 4 * filters)
        x = norm(kt_nn_conv("shortcut", x, 4 * filters, KT_INTS(1), SAME(stride)), trains);
    return end_block(relu(kt_add(x, y)));
}

static kt_tensor *resnet50_features(kt_tensor *x, bool trains) {
    static const int64_t blocks[] = {3, 4, 6, 3};
    x = kt_spatial_2d_padding(x, KT_ZERO_PADDING(.padding = KT_INTS(3, 3, 3, 3)));
    x = relu(
        norm(kt_nn_conv("conv", x, 64, KT_INTS(7), KT_NN_CONV(.strides = KT_INTS(2))), trains));
    x = kt_pool2d(kt_spatial_2d_padding(x, NULL), KT_INTS(3, 3), KT_POOL(.strides = KT_INTS(2)));
    for (int stage = 0; stage < 4; stage++)
        for (int64_t block = 0; block < blocks[stage]; block++)
            x = bottleneck(x, 64 << stage, stage && !block ? 2 : 1, trains);
    return x;
}

kt_tensor *training_resnet50(kt_tensor *x) {
    return classify(resnet50_features(x, true), 1000);
}

kt_tensor *frozen_resnet50(kt_tensor *x) {
    return classify(kt_stop_gradient(resnet50_features(x, false)), 10);
}

kt_tensor *resnet50(kt_tensor *x) {
    return classify(resnet50_features(x, false), 1000);
}
