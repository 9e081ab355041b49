#include "keratin/activations.h"

#include <math.h>

#include "frontend/formula.h"
#include "frontend/state.h"
#include "keratin/index.h"
#include "keratin/variables.h"

/* A tie goes to the first operand, so the gradient at 0 is 0. */
static kt_tensor *rectified(kt_tensor *x) {
    return ir_binary(OP_max, ir_number_like(x, 0), x);
}

static kt_tensor *relu_above_threshold(kt_tensor *x, const kt_relu_options *given) {
    kt_tensor *y;
    if (given->threshold == 0) {
        y = rectified(x);
    } else {
        kt_tensor *is_cut = ir_binary(OP_less_equal, x, kt_scalar_like(x, given->threshold));
        y = except_where(is_cut, x);
    }
    if (!is_given(given->max_value)) return y;

    kt_tensor *limit = kt_scalar_like(x, fmax(given->max_value.value, 0));
    /* Keras's relu6 has no gradient on its limit; any other limit passes it. */
    if (given->threshold == 0 && given->max_value.value == 6) return ir_binary(OP_min, limit, y);
    return ir_binary(OP_min, given->threshold < 0 ? at_least(y, 0) : y, limit);
}

kt_tensor *kt_relu(kt_tensor *x, const kt_relu_options *options) {
    API_OP(x);
    API_OPTIONS(kt_relu_options, given, options);
    if (x->type.dtype == KT_BOOL) return ir_fail(g, "needs numbers, not bool");
    if (given.alpha == 0) return relu_above_threshold(x, &given);

    kt_tensor *wide = formula_float(x), *y;
    if (given.threshold == 0 && !is_given(given.max_value)) {
        y = ir_select(is_positive(wide), wide, times(wide, given.alpha));
    } else {
        kt_tensor *shortfall = rectified(subtract(ir_number_like(wide, given.threshold), wide));
        y = subtract(relu_above_threshold(wide, &given), times(shortfall, given.alpha));
    }
    return ir_cast(y, x->type.dtype);
}

kt_tensor *kt_leaky_relu(kt_tensor *x, const kt_leaky_relu_options *options) {
    API_OP(x);
    API_OPTIONS(kt_leaky_relu_options, given, options);
    kt_tensor *wide = formula_float(x), *leak = times(wide, value_or(given.negative_slope, 0.2));
    kt_tensor *is_negative = ir_binary(OP_less, wide, ir_number_like(wide, 0));
    return ir_cast(ir_select(is_negative, leak, wide), x->type.dtype);
}

/* x above 0, and otherwise alpha * (exp(rate * x) - 1). */
static kt_tensor *exponential_linear(kt_tensor *x, double alpha, double rate) {
    /* An overflow on the side that is not selected would still make the gradient NaN. */
    kt_tensor *below = times(ir_unary(OP_expm1, times(at_most(x, 0), rate)), alpha);
    return ir_select(is_positive(x), x, below);
}

kt_tensor *kt_elu(kt_tensor *x, const kt_elu_options *options) {
    API_OP(x);
    API_OPTIONS(kt_elu_options, given, options);
    kt_tensor *y = exponential_linear(formula_float(x), value_or(given.alpha, 1), 1);
    return ir_cast(y, x->type.dtype);
}

kt_tensor *kt_celu(kt_tensor *x, const kt_elu_options *options) {
    API_OP(x);
    API_OPTIONS(kt_elu_options, given, options);
    double alpha = value_or(given.alpha, 1);
    if (alpha == 0) return ir_fail(g, "alpha may not be 0");
    return ir_cast(exponential_linear(formula_float(x), alpha, 1 / alpha), x->type.dtype);
}

kt_tensor *kt_selu(kt_tensor *x) {
    API_OP(x);
    kt_tensor *y = exponential_linear(formula_float(x), 1.6732632423543772, 1);
    return ir_cast(times(y, 1.0507009873554805), x->type.dtype);
}

static axis_set softmax_axes(const kt_tensor *x, const kt_softmax_options *options) {
    kt_graph *g = x->graph;
    API_OPTIONS(kt_softmax_options, given, options);
    return formula_axes(x, given.axis.items ? given.axis : KT_AXES(-1));
}

kt_tensor *kt_softmax(kt_tensor *x, const kt_softmax_options *options) {
    API_OP(x);
    axis_set axes = softmax_axes(x, options);
    kt_tensor *y = ir_cast(formula_softmax(formula_float(x), axes), x->type.dtype);
    tensor_notes *notes = ir_failed(g) ? NULL : notes_of(y);
    if (!notes) return &g->poison;
    notes->logits = x;
    notes->logits_axes = axes;
    return y;
}

kt_tensor *kt_log_softmax(kt_tensor *x, const kt_softmax_options *options) {
    API_OP(x);
    axis_set axes = softmax_axes(x, options);
    return ir_cast(formula_log_softmax(formula_float(x), axes), x->type.dtype);
}

/* If just the k greatest stayed, each would lose (their sum - 1) / k. The right k loses the most.
 */
kt_tensor *kt_sparsemax(kt_tensor *x, const kt_axis_options *options) {
    API_OP(x);
    API_OPTIONS(kt_axis_options, given, options);
    int axis = api_optional_axis(g, given.axis, -1, x->type.rank);
    if (ir_failed(g)) return &g->poison;
    kt_tensor *logits = formula_shift_logits(formula_float(x), 1U << axis);
    kt_tensor *sorted = kt_sort(logits, KT_SORT(.axis = KT_SOME(axis), .descending = true));
    kt_tensor *counts = plus(ir_iota(g, logits->type, axis), 1);
    kt_tensor *losses = divide(plus(ir_cumulative(OP_add, sorted, axis), -1), counts);
    kt_tensor *loss =
        ir_keep_axes(ir_reduce_first_tie(OP_max, losses, KT_AXES(axis)), KT_AXES(axis));
    return ir_cast(rectified(subtract(logits, loss)), x->type.dtype);
}

kt_tensor *kt_softplus(kt_tensor *x) {
    API_OP(x);
    return ir_cast(formula_softplus(formula_float(x), NULL), x->type.dtype);
}

kt_tensor *kt_softsign(kt_tensor *x) {
    API_OP(x);
    kt_tensor *wide = formula_float(x);
    return ir_cast(divide(wide, plus(ir_unary(OP_abs, wide), 1)), x->type.dtype);
}

kt_tensor *kt_sigmoid(kt_tensor *x) {
    API_OP(x);
    return ir_unary(OP_logistic, x);
}

kt_tensor *kt_log_sigmoid(kt_tensor *x) {
    API_OP(x);
    kt_tensor *negated = formula_softplus(ir_unary(OP_neg, formula_float(x)), NULL);
    return ir_cast(ir_unary(OP_neg, negated), x->type.dtype);
}

kt_tensor *kt_hard_sigmoid(kt_tensor *x) {
    API_OP(x);
    /* In this order the ends are exactly 0 and 1, which a fused 0.2 * x + 0.5 would miss. */
    kt_tensor *y = times(plus(clamp(formula_float(x), -2.5, 2.5), 2.5), 0.2);
    return ir_cast(y, x->type.dtype);
}

kt_tensor *kt_tanh(kt_tensor *x) {
    API_OP(x);
    return ir_unary(OP_tanh, x);
}

kt_tensor *kt_silu(kt_tensor *x) {
    API_OP(x);
    kt_tensor *wide = formula_float(x);
    return ir_cast(multiply(wide, ir_unary(OP_logistic, wide)), x->type.dtype);
}

kt_tensor *kt_hard_silu(kt_tensor *x) {
    API_OP(x);
    kt_tensor *wide = formula_float(x);
    kt_tensor *gate = kt_relu(plus(wide, 3), KT_RELU(.max_value = KT_SOME(6)));
    return ir_cast(multiply(wide, times(gate, 1.0 / 6)), x->type.dtype);
}

kt_tensor *kt_mish(kt_tensor *x) {
    API_OP(x);
    kt_tensor *wide = formula_float(x);
    return ir_cast(multiply(wide, ir_unary(OP_tanh, formula_softplus(wide, NULL))), x->type.dtype);
}

kt_tensor *kt_glu(kt_tensor *x, const kt_axis_options *options) {
    API_OP(x);
    API_OPTIONS(kt_axis_options, given, options);
    int axis = api_optional_axis(g, given.axis, -1, x->type.rank);
    kt_list halves = kt_split(formula_float(x), 2, KT_AXIS(axis));
    if (ir_failed(g)) return &g->poison;
    kt_tensor *gate = ir_unary(OP_logistic, halves.items[1]);
    return ir_cast(multiply(halves.items[0], gate), x->type.dtype);
}

static kt_tensor *shrink(kt_tensor *x, bool is_soft, const kt_shrink_options *options) {
    kt_graph *g = x->graph;
    API_OPTIONS(kt_shrink_options, given, options);
    kt_tensor *wide = formula_float(x);
    kt_tensor *threshold = ir_number_like(wide, value_or(given.threshold, 0.5));
    kt_tensor *is_small = ir_binary(OP_less_equal, ir_unary(OP_abs, wide), threshold);
    if (is_soft) wide = subtract(wide, multiply(ir_unary(OP_sign, wide), threshold));
    return ir_cast(except_where(is_small, wide), x->type.dtype);
}

kt_tensor *kt_hard_shrink(kt_tensor *x, const kt_shrink_options *options) {
    API_OP(x);
    return shrink(x, false, options);
}

kt_tensor *kt_soft_shrink(kt_tensor *x, const kt_shrink_options *options) {
    API_OP(x);
    return shrink(x, true, options);
}

kt_tensor *kt_gelu(kt_tensor *x, const kt_gelu_options *options) {
    API_OP(x);
    API_OPTIONS(kt_gelu_options, given, options);
    kt_tensor *wide = formula_float(x), *share;
    if (given.approximate) {
        /* (1 + tanh(z)) / 2 is logistic(2z), which is cheaper and does not cancel. */
        const double slope = 2 * sqrt(2 / PI);
        kt_tensor *factor = plus(times(square(wide), 0.044715 * slope), slope);
        share = ir_unary(OP_logistic, multiply(wide, factor));
    } else {
        share = plus(times(ir_unary(OP_erf, times(wide, sqrt(0.5))), 0.5), 0.5);
    }
    return ir_cast(multiply(wide, share), x->type.dtype);
}
