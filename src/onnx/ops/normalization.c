/* The normalizations. Statistics are computed in f32 at least. */
#include "onnx/ops/rules.h"
#include "onnx/tuning/tuning.h"

static kt_optional read_epsilon(node *n) {
    return KT_SOME(node_float(n, "epsilon", 1e-5));
}

static kt_tensor *per_channel(const node *n, size_t index, const kt_tensor *like) {
    return onnx_along(cast_like(node_input(n, index), like), MIN(1, rank_of(like) - 1),
                      rank_of(like));
}

static kt_tensor *moved_toward(node *n, size_t index, kt_tensor *latest, double momentum) {
    kt_tensor *old = node_statistic(n, index), *kept = times(cast_like(old, latest), momentum);
    return cast_like(kt_add(kept, times(kt_flatten(latest), 1 - momentum)), old);
}

/* The mean or the variance to use, in a node that was exported for training. */
static kt_tensor *measured(node *n, size_t index, kt_tensor *of_batch, double momentum) {
    kt_tensor *next = moved_toward(n, index, of_batch, momentum), *stored = node_input(n, index);
    if (!node_is_phased(n)) {
        node_set(n, index - 2, next);
        return of_batch;
    }
    node_move_statistic(n, index, next);
    kt_tensor *used = kt_in_train_phase(of_batch, per_channel(n, index, of_batch), NULL);
    node_set(n, index - 2, kt_in_train_phase(next, stored, NULL));
    node_set(n, index, cast_like(kt_flatten(used), stored)); /* before opset 14 */
    return used;
}

kt_tensor *import_batch_normalization(node *n) {
    kt_tensor *x = node_input_of_rank(n, 0, 2, KT_MAX_RANK), *wide = onnx_widen(x);
    REQUIRE(n, node_int(n, "spatial", 1), "statistics for each position are not supported");
    for (size_t i = 3; i < 5; i++)
        if (kt_is_variable(node_input(n, i))) kt_set_trainable(node_input(n, i), false);
    kt_moments_result statistics = {per_channel(n, 3, wide), per_channel(n, 4, wide)};
    double momentum = node_float(n, "momentum", 0.9);
    if (node_int(n, "training_mode", 0) || node_is_phased(n)) {
        dims axes = counting(1, rank_of(x));
        axes.items[0] = 0;
        statistics = kt_moments(wide, INTS(axes), KT_MOMENTS(.keep_dims = true));
        statistics.mean = measured(n, 3, statistics.mean, momentum);
        statistics.variance = measured(n, 4, statistics.variance, momentum);
    }
    kt_tensor *gamma = per_channel(n, 1, wide), *beta = per_channel(n, 2, wide);
    return cast_like(kt_batch_normalization(wide, statistics.mean, statistics.variance, beta, gamma,
                                            KT_BATCH_NORMALIZATION(.epsilon = read_epsilon(n))),
                     x);
}

/* The type of the statistics is at least as wide as stash_type asks. */
static kt_tensor *stashed(node *n) {
    kt_tensor *x = node_input(n, 0);
    return node_dtype(n, "stash_type", KT_F32) == KT_F64 ? kt_prim_cast(x, KT_F64) : onnx_widen(x);
}

static kt_tensor *standardize(node *n, kt_tensor *x, kt_ints axes, bool is_centered) {
    return kt_layer_normalization(x, NULL, NULL,
                                  KT_LAYER_NORMALIZATION(.axis = axes, .epsilon = read_epsilon(n),
                                                         .rms_scaling = !is_centered));
}

/* Also RMSNormalization, whose result has the type of its scale. */
kt_tensor *import_layer_normalization(node *n) {
    kt_tensor *x = stashed(n), *scale = node_input(n, 1);
    bool is_centered = node_is(n, "LayerNormalization");
    dims axes = counting(node_axis(n, node_int(n, "axis", -1), rank_of(x)), rank_of(x));
    if (is_centered && n->output_count > 1) {
        kt_dtype stash = node_dtype(n, "stash_type", KT_F32);
        kt_moments_result statistics = kt_moments(x, INTS(axes), KT_MOMENTS(.keep_dims = true));
        kt_tensor *inverse = kt_rsqrt(plus(statistics.variance, read_epsilon(n).value));
        node_set(n, 1, kt_prim_cast(statistics.mean, stash));
        node_set(n, 2, kt_prim_cast(inverse, stash));
    }
    kt_tensor *y = kt_multiply(standardize(n, x, INTS(axes), is_centered), cast_like(scale, x));
    if (node_has(n, 2)) y = kt_add(y, cast_like(node_input(n, 2), x));
    return cast_like(y, is_centered ? node_input(n, 0) : scale);
}

/* Before opset 21, the channels of a group share a scale and a bias. */
static kt_tensor *group_parameter(const node *n, size_t index, const kt_tensor *x, kt_dim groups) {
    kt_tensor *parameter = cast_like(node_input(n, index), x);
    if ((n->opset >= 21 && node_is(n, "GroupNormalization")) || groups == size_of(x, 1))
        return parameter;
    kt_ints each = KT_SHAPE(groups, kt_dim_divide(n->g, size_of(x, 1), groups));
    return kt_flatten(kt_prim_broadcast(onnx_along(parameter, 0, 2), each));
}

/* PyTorch writes a group norm as an instance norm of a reshape. What it reshapes still has its
 * channels, which Keratin keeps innermost. */
static kt_tensor *before_grouping(const node *n, kt_tensor *x) {
    const value *source = MADE_BY(n->inputs[0], "Reshape") ? value_operand(n->inputs[0], 0) : NULL;
    int rank = source ? rank_of(source->tensor) : 0;
    if (rank < 3 || rank == KT_MAX_RANK || size_of(source->tensor, 0) != size_of(x, 0)) return x;
    kt_dim channels = size_of(source->tensor, 1), groups = size_of(x, 1);
    return channels > 0 && groups > 0 && channels % groups == 0 ? cast_like(source->tensor, x) : x;
}

/* Also InstanceNormalization, which has a group for each channel. */
kt_tensor *import_group_normalization(node *n) {
    kt_tensor *given = node_input_of_rank(n, 0, 2, KT_MAX_RANK - 1), *x = stashed(n);
    kt_dim groups =
        node_is(n, "GroupNormalization") ? node_required_int(n, "num_groups") : size_of(x, 1);
    if (node_is(n, "InstanceNormalization")) x = before_grouping(n, x);
    kt_tensor *gamma = group_parameter(n, 1, x, groups), *beta = group_parameter(n, 2, x, groups);
    const kt_group_normalization_options *options =
        KT_GROUP_NORMALIZATION(.epsilon = read_epsilon(n), .data_format = KT_CHANNELS_FIRST);
    kt_tensor *y = kt_group_normalization(x, groups, gamma, beta, options);
    return cast_like(kt_prim_reshape(y, kt_tensor_shape(given)), given);
}

kt_tensor *import_mean_variance_normalization(node *n) {
    kt_tensor *x = onnx_widen(node_input(n, 0));
    kt_ints given = node_ints(n, "axes");
    given = given.items ? given : KT_AXES(0, 2, 3);
    dims axes = onnx_axes(n, given.count ? given : (kt_ints){0}, rank_of(x));
    kt_moments_result statistics = kt_moments(x, INTS(axes), KT_MOMENTS(.keep_dims = true));
    kt_tensor *spread = plus(kt_prim_sqrt(statistics.variance), node_float(n, "epsilon", 1e-9));
    return cast_like(kt_prim_div(kt_subtract(x, statistics.mean), spread), node_input(n, 0));
}

/* A line of zeros stays zeros. */
kt_tensor *import_lp_normalization(node *n) {
    kt_tensor *x = onnx_widen(node_input(n, 0));
    int64_t p = node_int(n, "p", 2);
    REQUIRE(n, p == 1 || p == 2, "p must be 1 or 2");
    kt_tensor *norm = (p == 1 ? onnx_l1 : onnx_l2)(
        x, KT_REDUCE(.axis = KT_AXES(node_int(n, "axis", -1)), .keepdims = true));
    norm = kt_where(kt_logical_not(norm), kt_scalar_like(norm, 1), norm);
    return cast_like(kt_prim_div(x, norm), node_input(n, 0));
}

kt_tensor *import_lrn(node *n) {
    kt_tensor *x = onnx_widen(node_input_of_rank(n, 0, 2, KT_MAX_RANK));
    int64_t size = node_required_int(n, "size");
    REQUIRE(n, size > 0, "the size must be positive");
    dims before = repeated(0, rank_of(x)), after = before;
    before.items[1] = (size - 1) / 2;
    after.items[1] = size / 2;
    kt_tensor *squares = kt_pad(kt_square(x), INTS(before), INTS(after), NULL);
    kt_tensor *windows = kt_prim_windows(squares, 1, KT_INTS(size), KT_EMPTY, KT_EMPTY);
    kt_tensor *sums = kt_prim_reduce(windows, KT_AXES(2), KT_COMBINE_ADD);
    double alpha = node_float(n, "alpha", 1e-4), beta = node_float(n, "beta", 0.75);
    kt_tensor *base = plus(times(sums, alpha / (double)size), node_float(n, "bias", 1));
    return cast_like(kt_multiply(x, kt_prim_pow(base, kt_scalar_like(base, -beta))),
                     node_input(n, 0));
}
