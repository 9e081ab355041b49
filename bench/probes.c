/* Every layer here is as wide as its input, so that the input's shape sets the size. */
#include "probes.h"

#include "transformer.h"
#include "vision.h"

static kt_tensor *dense_layers(kt_tensor *x, int count) {
    for (int i = 0; i < count; i++)
        x = kt_relu(kt_nn_dense("hidden", x, kt_axis_size(x, -1), NULL), NULL);
    return kt_nn_dense("logits", x, WORKLOAD_CLASSES, NULL);
}

static kt_tensor *conv_layers(kt_tensor *x, int count, int64_t window) {
    for (int i = 0; i < count; i++)
        x = kt_relu(kt_nn_conv("conv", x, kt_axis_size(x, -1), KT_INTS(window),
                               KT_NN_CONV(.padding = KT_SAME)),
                    NULL);
    return classify(x, WORKLOAD_CLASSES);
}

static kt_tensor *transformer_blocks(kt_tensor *x, int count) {
    for (int i = 0; i < count; i++)
        x = transformer_block("block", x, 4, 4 * kt_axis_size(x, -1));
    return kt_nn_dense("logits", kt_mean(x, KT_REDUCE(.axis = KT_AXES(1))), WORKLOAD_CLASSES, NULL);
}

static kt_tensor *depthwise_layer(kt_tensor *x) {
    return kt_relu(depthwise_conv(x, 1), NULL);
}

/* clang-format off */
#define MODEL(name, logits) static kt_tensor *name(kt_tensor *x) { return logits; }

MODEL(dense_model, dense_layers(x, 2))
MODEL(conv3_model, conv_layers(x, 2, 3))
MODEL(conv5_model, conv_layers(x, 2, 5))
MODEL(depthwise_model, classify(depthwise_layer(depthwise_layer(x)), WORKLOAD_CLASSES))
MODEL(lstm_model, dense_layers(kt_nn_lstm("lstm", x, kt_axis_size(x, -1), NULL).last_output, 0))
MODEL(gru_model, dense_layers(kt_nn_gru("gru", x, kt_axis_size(x, -1), NULL).last_output, 0))
MODEL(dense_10, dense_layers(x, 10))
MODEL(dense_100, dense_layers(x, 100))
MODEL(conv_4, conv_layers(x, 4, 3))
MODEL(conv_40, conv_layers(x, 40, 3))
MODEL(transformer_1, transformer_blocks(x, 1))
MODEL(transformer_10, transformer_blocks(x, 10))

/* A model of the sweep has two products of `products` multiply-adds each. Both have a gradient by
 * their weights and one by its input, which makes five; and the logits' product has both. */
#define PROBE(kind, n, batch, products, ...)                                     \
    {#kind "-" #n, WORKLOAD_TRAINING, kind##_model, SHAPE(batch, __VA_ARGS__),   \
     2e-6 * (batch) * (5.0 * (products) + 3.0 * (n) * WORKLOAD_CLASSES)}

#define DENSE(n, images) PROBE(dense, n, 128, n * n, n)
#define CONV3(n, images) PROBE(conv3, n, images, 14 * 14 * 9 * n * n, 14, 14, n)
#define CONV5(n, images) PROBE(conv5, n, images, 14 * 14 * 25 * n * n, 14, 14, n)
#define DEPTHWISE(n, images) PROBE(depthwise, n, images, 28 * 28 * 9 * n, 28, 28, n)
#define LSTM(n, images) PROBE(lstm, n, 32, 24 * 4 * n * n, 24, n)
#define GRU(n, images) PROBE(gru, n, 32, 24 * 3 * n * n, 24, n)

/* 64 is the round width to judge the others by. Wider convolutions get fewer images. */
#define WIDTHS(X) X(13, 64), X(50, 16), X(64, 16), X(97, 8), X(421, 2)

static const workload sweep[] = {
    WIDTHS(DENSE), WIDTHS(CONV3), WIDTHS(CONV5), WIDTHS(DEPTHWISE), WIDTHS(LSTM), WIDTHS(GRU),
};

#define GROWTH(name, kind, small_model, small_shape, large_model, large_shape) \
    {{name, WORKLOAD_##kind, small_model, SHAPE small_shape},                  \
     {name, WORKLOAD_##kind, large_model, SHAPE large_shape}}

static const growth growths[] = {
    GROWTH("dense, batch 128 to 1280", TRAINING, dense_model, (128, 256), dense_model, (1280, 256)),
    GROWTH("convolution, batch 16 to 160", TRAINING,
           conv3_model, (16, 14, 14, 32), conv3_model, (160, 14, 14, 32)),
    GROWTH("transformer, batch 8 to 80", TRAINING,
           transformer_1, (8, 32, 64), transformer_1, (80, 32, 64)),
    GROWTH("LSTM, 32 to 320 steps", TRAINING, lstm_model, (32, 32, 64), lstm_model, (32, 320, 64)),
    GROWTH("dense, 10 to 100 layers", TRAINING, dense_10, (128, 128), dense_100, (128, 128)),
    GROWTH("convolution, 4 to 40 layers", TRAINING,
           conv_4, (8, 14, 14, 32), conv_40, (8, 14, 14, 32)),
    GROWTH("transformer, 1 to 10 blocks", TRAINING,
           transformer_1, (8, 32, 64), transformer_10, (8, 32, 64)),
    GROWTH("gather, 1,000 to 1,000,000 rows", LOOKUP, NULL, (1000, 64), NULL, (1000000, 64)),
};
/* clang-format on */

const workload *sweep_at(size_t index) {
    return index < sizeof sweep / sizeof *sweep ? &sweep[index] : NULL;
}

const growth *growth_at(size_t index) {
    return index < sizeof growths / sizeof *growths ? &growths[index] : NULL;
}
