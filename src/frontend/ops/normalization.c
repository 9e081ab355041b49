/* Shifting and scaling: biases, and batch, layer and group normalisation. */
#include "frontend/formula.h"
#include "frontend/ops/sliding.h"
#include "frontend/settings.h"

#define DEFAULT_EPSILON 1e-3

/* Lays `parameter`, which has the sizes of `axes` with or without 1s between, along them in x. */
static kt_tensor *lay_along(kt_tensor *parameter, const kt_tensor *x, axis_set axes) {
    if (!parameter) return NULL;
    ir_type type = x->type;
    for (int axis = 0; axis < type.rank; axis++)
        if (!(axes >> axis & 1)) type.dims[axis] = 1;
    kt_graph *g = x->graph;
    kt_dim count = ir_element_count(g, &parameter->type);
    if (count == 1) return ir_reshape(parameter, KT_SCALAR);
    ir_require_equal(g, count, ir_element_count(g, &type), "the sizes of a parameter and its axes");
    return ir_reshape(parameter, (kt_ints){type.rank, type.dims});
}

kt_tensor *kt_bias_add(kt_tensor *x, kt_tensor *bias, const kt_format_options *options) {
    API_OP(x, bias);
    API_OPTIONS(kt_format_options, given, options);
    int rank = x->type.rank, bias_rank = bias->type.rank;
    if (rank < 2 || (bias_rank != 1 && bias_rank != rank - 1))
        return ir_fail(g, "needs an input of rank 2 or more, and a bias of rank 1 or of one less");

    bool channels_first = settings_data_format(g, given.data_format) == KT_CHANNELS_FIRST;
    ir_require_equal(g, x->type.dims[channels_first ? 1 : rank - 1], bias->type.dims[bias_rank - 1],
                     "the channels of the input and of the bias");
    if (channels_first) {
        ir_type type = x->type;
        for (int axis = 0, added = rank - bias_rank; axis < rank; axis++)
            type.dims[axis] = axis < added ? 1 : bias->type.dims[axis - added];
        bias = from_channels_last(ir_reshape(bias, (kt_ints){rank, type.dims}), KT_CHANNELS_FIRST);
    }
    return add(x, ir_broadcast(bias, ir_shape(x)));
}

/* Any of mean, gamma and beta may be NULL. The mean goes first, and is not folded into beta, since
 * that would cancel badly when it is large. */
static kt_tensor *normalize(kt_tensor *x, kt_tensor *mean, kt_tensor *variance, kt_tensor *gamma,
                            kt_tensor *beta, kt_optional epsilon) {
    kt_tensor *scale = inverse_root(plus(variance, value_or(epsilon, DEFAULT_EPSILON)));
    if (gamma && ir_type_equal(&gamma->type, &scale->type)) {
        scale = multiply(scale, gamma);
        gamma = NULL;
    }
    kt_tensor *y = multiply(mean ? subtract(x, mean) : x, scale);
    if (gamma) y = multiply(y, gamma);
    return beta ? add(y, beta) : y;
}

/* Parameters of a half input may also be f32, as they are under mixed precision. */
static kt_tensor *parameter_for(const kt_tensor *x, kt_tensor *parameter) {
    if (!parameter || parameter->type.dtype == working_dtype(x->type.dtype)) return parameter;
    return formula_float_like(parameter, x);
}

kt_tensor *kt_batch_normalization(kt_tensor *x, kt_tensor *mean, kt_tensor *var, kt_tensor *beta,
                                  kt_tensor *gamma, const kt_batch_normalization_options *options) {
    API_OP(x, mean, var);
    API_OPTIONS(kt_batch_normalization_options, given, options);
    bool along_axis_1 = is_given(given.axis) &&
                        api_optional_axis(g, given.axis, -1, x->type.rank) == 1 &&
                        x->type.rank == 4;
    beta = api_optional(g, beta);
    gamma = api_optional(g, gamma);
    kt_tensor **parameters[] = {&mean, &var, &beta, &gamma};
    for (size_t i = 0; i < COUNT_OF(parameters); i++) {
        kt_tensor *p = parameter_for(x, *parameters[i]);
        *parameters[i] = along_axis_1 && p && p->type.rank == 1 ? lay_along(p, x, 1U << 1) : p;
    }
    return ir_cast(normalize(formula_float(x), mean, var, gamma, beta, given.epsilon),
                   x->type.dtype);
}

kt_normalize_batch_result
kt_normalize_batch_in_training(kt_tensor *x, kt_tensor *gamma, kt_tensor *beta,
                               kt_ints reduction_axes, const kt_normalize_batch_options *options) {
    API_BEGIN(NULL, KT_LIST(x));
    if (call.poison) return (kt_normalize_batch_result){call.poison, call.poison, call.poison};
    API_READ(x);
    API_OPTIONS(kt_normalize_batch_options, given, options);
    axis_set axes = formula_axes(x, reduction_axes);
    gamma = lay_along(parameter_for(x, api_optional(g, gamma)), x, ~axes);
    beta = lay_along(parameter_for(x, api_optional(g, beta)), x, ~axes);

    kt_tensor *wide = formula_float(x), *mean = formula_first_moment(wide, axes);
    kt_tensor *variance = formula_variance(wide, mean, axes);
    kt_normalize_batch_result result;
    result.output =
        ir_cast(normalize(wide, mean, variance, gamma, beta, given.epsilon), x->type.dtype);
    result.mean = ir_cast(formula_squeeze(mean, axes), x->type.dtype);
    result.variance = ir_cast(formula_squeeze(variance, axes), x->type.dtype);
    return result;
}

kt_tensor *kt_layer_normalization(kt_tensor *x, kt_tensor *gamma, kt_tensor *beta,
                                  const kt_layer_normalization_options *options) {
    API_OP(x);
    API_OPTIONS(kt_layer_normalization_options, given, options);
    axis_set axes = formula_axes(x, given.axis.items ? given.axis : KT_AXES(-1));
    gamma = lay_along(parameter_for(x, api_optional(g, gamma)), x, axes);
    beta = lay_along(parameter_for(x, api_optional(g, beta)), x, axes);

    kt_tensor *wide = formula_float(x), *mean = given.rms_scaling ? NULL : formula_mean(wide, axes);
    kt_tensor *spread =
        mean ? formula_variance(wide, mean, axes) : formula_mean(square(wide), axes);
    return ir_cast(normalize(wide, mean, spread, gamma, beta, given.epsilon), x->type.dtype);
}

/* Gives each channel the mean of its group. Statistics by channel keep the channels one long axis.
 */
static kt_tensor *pooled(kt_tensor *by_channel, kt_dim groups, kt_dim members) {
    if (members == 1) return by_channel;
    kt_ints split = KT_SHAPE(by_channel->type.dims[0], groups, members);
    kt_tensor *sums = formula_reduce(OP_add, ir_reshape(by_channel, split), 1U << 2);
    sums = ir_reshape(ir_broadcast(sums, split), ir_shape(by_channel));
    return divide(sums, ir_size(sums->graph, sums->type.dtype, members));
}

kt_tensor *kt_group_normalization(kt_tensor *x, kt_dim groups, kt_tensor *gamma, kt_tensor *beta,
                                  const kt_group_normalization_options *options) {
    API_OP(x);
    API_OPTIONS(kt_group_normalization_options, given, options);
    int rank = x->type.rank, last = rank - 1;
    if (rank < 2 || rank == KT_MAX_RANK)
        return ir_fail(g, "the input must have a rank from 2 to %d, not %d", KT_MAX_RANK - 1, rank);
    kt_data_format format = settings_data_format(g, given.data_format);
    kt_tensor *wide = to_channels_last(formula_float(x), format);
    if (!ir_check_sizes(g, KT_INTS(groups))) return &g->poison;
    kt_dim channels = wide->type.dims[last], members = 1;
    if (groups != channels && ir_require_at_least(g, groups, 1, "the number of groups")) {
        ir_require_equal(g, dim_mod(&g->dims, channels, groups), 0,
                         "the channels modulo the groups, and zero,");
        members = dim_div(&g->dims, channels, groups);
    }
    if (ir_failed(g)) return &g->poison;

    axis_set channel = 1U << last, space = all_axes(wide) & ~(1U | channel);
    gamma = lay_along(parameter_for(x, api_optional(g, gamma)), wide, channel);
    beta = lay_along(parameter_for(x, api_optional(g, beta)), wide, channel);
    kt_tensor *mean = pooled(formula_mean(wide, space), groups, members);
    kt_tensor *variance = pooled(formula_variance(wide, mean, space), groups, members);
    kt_tensor *y = normalize(wide, mean, variance, gamma, beta, given.epsilon);
    return ir_cast(from_channels_last(y, format), x->type.dtype);
}
