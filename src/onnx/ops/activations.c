/* Activations. The recurrent ops name theirs from the same list. */
#include <float.h>
#include <strings.h>

#include "onnx/ops/rules.h"

static kt_tensor *above(kt_tensor *x, double threshold, kt_tensor *then, kt_tensor *otherwise) {
    return kt_where(kt_greater(x, kt_scalar_like(x, threshold)), then, otherwise);
}

#define ACTIVATION(name, formula)                                     \
    static kt_tensor *name(kt_tensor *x, double alpha, double beta) { \
        (void)alpha, (void)beta;                                      \
        return formula;                                               \
    }

ACTIVATION(affine, plus(times(x, alpha), beta))
ACTIVATION(elu, kt_elu(x, KT_ELU(.alpha = KT_SOME(alpha))))
ACTIVATION(celu, kt_celu(x, KT_ELU(.alpha = KT_SOME(alpha))))
ACTIVATION(hard_sigmoid,
           kt_clip(affine(x, alpha, beta), kt_scalar_like(x, 0), kt_scalar_like(x, 1)))
ACTIVATION(hard_swish, kt_hard_silu(x))
ACTIVATION(leaky_relu, kt_leaky_relu(x, KT_LEAKY_RELU(.negative_slope = KT_SOME(alpha))))
ACTIVATION(mish, kt_mish(x))
ACTIVATION(relu, kt_relu(x, NULL))
ACTIVATION(scaled_tanh, times(kt_tanh(times(x, beta)), alpha))
ACTIVATION(selu, times(elu(x, alpha, 0), beta))
ACTIVATION(shrink, above(x, alpha, plus(x, -beta),
                         above(kt_negative(x), alpha, plus(x, beta), kt_scalar_like(x, 0))))
ACTIVATION(sigmoid, kt_sigmoid(x))
ACTIVATION(softplus, kt_softplus(x))
ACTIVATION(softsign, kt_softsign(x))
ACTIVATION(swish, kt_multiply(x, kt_sigmoid(times(x, alpha))))
ACTIVATION(hyperbolic_tangent, kt_tanh(x))
ACTIVATION(thresholded_relu, above(x, alpha, x, kt_scalar_like(x, 0)))

static const activation activations[] = {
    {"Affine", affine, {{"alpha", 1}, {"beta", 0}}},
    {"Celu", celu, {{"alpha", 1}}},
    {"Elu", elu, {{"alpha", 1}}},
    {"HardSigmoid", hard_sigmoid, {{"alpha", 0.2}, {"beta", 0.5}}},
    {"HardSwish", hard_swish},
    {"LeakyRelu", leaky_relu, {{"alpha", 0.01}}},
    {"Mish", mish},
    {"Relu", relu},
    {"ScaledTanh", scaled_tanh, {{"alpha", 1}, {"beta", 1}}},
    {"Selu", selu, {{"alpha", 1.6732632423543772}, {"gamma", 1.0507009873554805}}},
    {"Shrink", shrink, {{"lambd", 0.5}, {"bias", 0}}},
    {"Sigmoid", sigmoid},
    {"Softplus", softplus},
    {"Softsign", softsign},
    {"Swish", swish, {{"alpha", 1}}},
    {"Tanh", hyperbolic_tangent},
    {"ThresholdedRelu", thresholded_relu, {{"alpha", 1}}},
};

const activation *onnx_activation(const node *n, const char *name) {
    for (size_t i = 0; i < COUNT_OF(activations); i++)
        if (strcasecmp(activations[i].name, name) == 0) return &activations[i];
    onnx_refuse(n->im, "activation '%s' is not supported", name);
}

kt_tensor *import_activation(node *n) {
    const activation *f = onnx_activation(n, n->op->name);
    double given[2] = {0};
    for (size_t i = 0; i < 2 && f->parameters[i].name; i++)
        given[i] = node_float(n, f->parameters[i].name, f->parameters[i].usual);
    kt_tensor *x = node_input(n, 0);
    if (f->apply == relu) return kt_relu(x, NULL); /* exact on 64-bit integers too */
    return cast_like(f->apply(onnx_widen(x), given[0], given[1]), x);
}

kt_tensor *import_prelu(node *n) {
    kt_tensor *x = node_input(n, 0);
    return above(x, 0, x, kt_multiply(x, node_input(n, 1)));
}

static kt_tensor *gelu_of(node *n, kt_tensor *x) {
    int approximate = node_choice(n, "approximate", CHOICES("none", "tanh"));
    return kt_gelu(x, KT_GELU(.approximate = approximate));
}

kt_tensor *import_gelu(node *n) {
    return gelu_of(n, node_input(n, 0));
}

/* GeGLU and SwiGLU. */
kt_tensor *import_gated_unit(node *n) {
    kt_tensor *given = node_input(n, 0), *x = onnx_widen(given);
    kt_tensor *gate = node_is(n, "GeGLU") ? gelu_of(n, x) : swish(x, node_float(n, "alpha", 1), 0);
    return cast_like(kt_multiply(gate, onnx_widen(node_input(n, 1))), given);
}

/* Before opset 13, the axis is the first of all those that are normalized together. */
static dims normalized_axes(node *n) {
    size_t rank = rank_of(node_input(n, 0));
    size_t axis = node_axis(n, node_int(n, "axis", n->opset < 13 ? 1 : -1), rank);
    return counting(axis, n->opset < 13 ? rank : axis + 1);
}

/* As in kt_log_softmax, a negligible term is 0, which keeps denormals out of the gradient. */
static kt_tensor *significant_exp(kt_tensor *shifted) {
    double least = log(kt_tensor_dtype(shifted) == KT_F64 ? DBL_MIN : FLT_MIN) / 2;
    kt_tensor *is_negligible = kt_less(shifted, kt_scalar_like(shifted, least));
    return kt_exp(kt_where(is_negligible, kt_scalar_like(shifted, -INFINITY), shifted));
}

/* The greatest element's share of the sum is exactly 1, and is kept out of it. The logarithm of a
 * probability near 1 then has all its digits, where log(1 + 1e-8) would give 0. */
kt_tensor *onnx_log_softmax(kt_tensor *x, kt_ints axes) {
    const kt_reduce_options *along = KT_REDUCE(.axis = axes, .keepdims = true);
    kt_tensor *shifted = kt_subtract(x, kt_stop_gradient(kt_max(x, along)));
    kt_tensor *is_greatest = cast_like(kt_equal(shifted, kt_scalar_like(x, 0)), x);
    kt_tensor *lesser = kt_sum(kt_subtract(significant_exp(shifted), is_greatest), along);
    kt_tensor *ties = plus(kt_sum(is_greatest, along), -1);
    return kt_subtract(shifted, kt_log1p(kt_add(lesser, ties)));
}

kt_tensor *import_softmax(node *n) {
    kt_tensor *x = node_input(n, 0);
    dims axes = normalized_axes(n);
    if (node_is(n, "Softmax")) return kt_softmax(x, KT_SOFTMAX(.axis = INTS(axes)));
    return cast_like(onnx_log_softmax(onnx_widen(x), INTS(axes)), x);
}

kt_tensor *import_hardmax(node *n) {
    kt_tensor *x = node_input(n, 0);
    dims axes = normalized_axes(n);
    size_t axis = axes.items[0], end = axis + axes.count;
    kt_dim count = onnx_product(x, axis, end);
    kt_tensor *lines = onnx_regroup(x, axis, end, KT_SHAPE(count));
    kt_tensor *best = kt_expand_dims(kt_prim_argmax(lines, (int64_t)axis), KT_AXIS(axis));
    kt_tensor *is_best = kt_equal(best, onnx_positions(n->g, KT_I64, count, axis, rank_of(lines)));
    return kt_prim_reshape(cast_like(is_best, x), kt_tensor_shape(x));
}
