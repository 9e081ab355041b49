/* Layers that normalise. */
#include "frontend/nn/layer.h"
#include "frontend/nn/statistics.h"

/* A variable for each channel. That of a half input is f32, as under mixed precision. */
static kt_tensor *per_channel(const layer *self, const char *name, int64_t channels, double value,
                              bool is_trainable) {
    kt_tensor *first = kt_full(self->g, working_dtype(self->dtype), KT_SHAPE(channels), value);
    return kt_variable_from(name, first,
                            KT_VARIABLE(.non_trainable = !is_trainable, .no_autocast = true));
}

kt_tensor *kt_nn_batch_norm(const char *name, kt_tensor *x,
                            const kt_nn_batch_norm_options *options) {
    API_OP(x);
    API_OPTIONS(kt_nn_batch_norm_options, given, options);
    LAYER_BEGIN(x, name, "batch_norm", given.shared);
    double momentum = value_or(given.momentum, 0.99);
    if (!(momentum >= 0 && momentum <= 1))
        return ir_fail(g, "the momentum must be from 0 to 1, not %g", momentum);
    if (x->type.rank < 2) return ir_fail(g, "the input needs a batch axis and channels");
    int axis = layer_channel_axis(x, given.data_format);
    int64_t channels = layer_features(x, axis);
    kt_tensor *gamma = per_channel(&self, "gamma", channels, 1, true);
    kt_tensor *beta = per_channel(&self, "beta", channels, 0, true);
    kt_tensor *mean = per_channel(&self, "moving_mean", channels, 0, false);
    kt_tensor *variance = per_channel(&self, "moving_variance", channels, 1, false);

    bool is_decided = is_given(given.training);
    kt_tensor *by_batch = NULL;
    if (!is_decided || given.training.value) {
        int64_t storage[KT_MAX_RANK];
        kt_ints others = formula_list_axes(all_axes(x) & ~(1U << axis), storage);
        kt_normalize_batch_result batch = kt_normalize_batch_in_training(
            formula_float(x), gamma, beta, others, KT_NORMALIZE_BATCH(.epsilon = given.epsilon));
        statistics_follow(batch.output, mean, batch.mean, momentum, is_decided);
        statistics_follow(batch.output, variance, batch.variance, momentum, is_decided);
        by_batch = ir_cast(batch.output, x->type.dtype);
        if (is_decided) return by_batch;
    }
    kt_tensor *by_moving = kt_batch_normalization(
        x, layer_along(mean, x, axis), layer_along(variance, x, axis), layer_along(beta, x, axis),
        layer_along(gamma, x, axis), KT_BATCH_NORMALIZATION(.epsilon = given.epsilon));
    return by_batch ? ir_by_phase(by_batch, by_moving) : by_moving;
}

static int64_t last_axis_features(const kt_tensor *x, const kt_nn_norm_options *given) {
    if (given->data_format) ir_fail(x->graph, "works on the last axis, and takes no data_format");
    return layer_features(x, -1);
}

kt_tensor *kt_nn_layer_norm(const char *name, kt_tensor *x, const kt_nn_norm_options *options) {
    API_OP(x);
    API_OPTIONS(kt_nn_norm_options, given, options);
    LAYER_BEGIN(x, name, "layer_norm", given.shared);
    int64_t features = last_axis_features(x, &given);
    kt_tensor *gamma = per_channel(&self, "gamma", features, 1, true);
    kt_tensor *beta = per_channel(&self, "beta", features, 0, true);
    return kt_layer_normalization(x, gamma, beta, KT_LAYER_NORMALIZATION(.epsilon = given.epsilon));
}

kt_tensor *kt_nn_rms_norm(const char *name, kt_tensor *x, const kt_nn_norm_options *options) {
    API_OP(x);
    API_OPTIONS(kt_nn_norm_options, given, options);
    LAYER_BEGIN(x, name, "rms_norm", given.shared);
    kt_tensor *scale = per_channel(&self, "scale", last_axis_features(x, &given), 1, true);
    kt_optional epsilon = KT_SOME(value_or(given.epsilon, 1e-6));
    return kt_layer_normalization(x, scale, NULL,
                                  KT_LAYER_NORMALIZATION(.epsilon = epsilon, .rms_scaling = true));
}

kt_tensor *kt_nn_group_norm(const char *name, kt_tensor *x, int64_t groups,
                            const kt_nn_norm_options *options) {
    API_OP(x);
    API_OPTIONS(kt_nn_norm_options, given, options);
    LAYER_BEGIN(x, name, "group_norm", given.shared);
    int64_t channels = layer_features(x, layer_channel_axis(x, given.data_format));
    kt_tensor *gamma = per_channel(&self, "gamma", channels, 1, true);
    kt_tensor *beta = per_channel(&self, "beta", channels, 0, true);
    return kt_group_normalization(
        x, groups, gamma, beta,
        KT_GROUP_NORMALIZATION(.epsilon = given.epsilon, .data_format = given.data_format));
}
