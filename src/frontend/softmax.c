/* The softmax and its logarithm, which formula.h declares.
 *
 * A logit far below the greatest, as under a mask of -100, has a denormal weight. Some CPUs take 50
 * times as long over a product with such an operand, so these formulas give 0 in its place. */
#include <float.h>
#include <math.h>

#include "frontend/formula.h"
#include "keratin/custom.h"

/* With a margin for the rounding of what is compared with it. */
static double least_normal(const kt_tensor *x) {
    return (x->type.dtype == KT_F64 ? DBL_MIN : FLT_MIN) * (1 + 0x1p-16);
}

/* exp(x), or 0 if that is below `least`. The choice comes first, so that no denormal is computed.
 */
static kt_tensor *exp_or_zero(kt_tensor *x, double least) {
    return ir_unary(OP_exp, ir_select(is_below(x, log(least)), ir_number_like(x, -INFINITY), x));
}

kt_tensor *formula_shift_logits(kt_tensor *x, axis_set axes) {
    return subtract(x, ir_unary(OP_stop_gradient, formula_reduce(OP_max, x, axes)));
}

/* The root leaves half of the exponent's range to whatever a term is later multiplied by. */
kt_tensor *formula_significant_exp(kt_tensor *shifted) {
    return exp_or_zero(shifted, sqrt(least_normal(shifted)));
}

/* Gradients */

/* Needs the result alone, where the chain rule would also keep the exponentials and their sum. */
static void softmax_gradient(const kt_gradient_call *call, kt_tensor **gradients) {
    const axis_set *axes = call->user;
    kt_tensor *y = call->outputs.items[0], *cotangent = call->cotangents.items[0];
    kt_tensor *expected = formula_reduce(OP_add, multiply(cotangent, y), *axes);
    gradients[0] = multiply(y, subtract(cotangent, expected));
}

/* A tiny weight cannot be left out beforehand, since under a logarithm its cotangent is huge. An
 * exact 0 passes as it is, so that it keeps its own derivative. */
static void flushed_softmax_gradient(const kt_gradient_call *call, kt_tensor **gradients) {
    softmax_gradient(call, gradients);
    kt_tensor *size = ir_unary(OP_abs, gradients[0]);
    kt_tensor *is_denormal =
        ir_binary(OP_bit_and, is_positive(size), is_below(size, least_normal(size)));
    gradients[0] = except_where(is_denormal, gradients[0]);
}

static kt_tensor *with_gradient(kt_gradient_rule *rule, kt_tensor *y, kt_tensor *x, axis_set axes) {
    kt_graph *g = x->graph;
    kt_list ruled = kt_custom_gradient(KT_LIST(y), KT_LIST(x), rule,
                                       arena_copy(&g->memory, &axes, 1, sizeof axes));
    return ir_failed(g) ? &g->poison : ruled.items[0];
}

/* The formulas */

/* The caller may take the logarithm, so every normal weight is kept. */
kt_tensor *formula_softmax(kt_tensor *x, axis_set axes) {
    kt_tensor *terms = exp_or_zero(formula_shift_logits(x, axes), least_normal(x));
    kt_tensor *total = formula_reduce(OP_add, terms, axes);
    kt_tensor *would_underflow = ir_binary(OP_less, terms, times(total, least_normal(x)));
    kt_tensor *y = divide(except_where(would_underflow, terms), total);
    return with_gradient(flushed_softmax_gradient, y, x, axes);
}

/* Neither bound touches a row with a finite maximum, which adds 1 to its sum. */
kt_tensor *formula_mixing_weights(kt_tensor *x, axis_set axes, bool allows_none) {
    kt_tensor *shift = formula_reduce(OP_max, x, axes);
    if (allows_none) shift = at_least(shift, x->type.dtype == KT_F64 ? -DBL_MAX : -FLT_MAX);
    kt_tensor *terms = formula_significant_exp(subtract(x, ir_unary(OP_stop_gradient, shift)));
    kt_tensor *total = formula_reduce(OP_add, terms, axes);
    if (allows_none) total = at_least(total, 1);
    return with_gradient(softmax_gradient, divide(terms, total), x, axes);
}

kt_tensor *formula_log_softmax(kt_tensor *x, axis_set axes) {
    kt_tensor *shifted = formula_shift_logits(x, axes);
    kt_tensor *total = formula_reduce(OP_add, formula_significant_exp(shifted), axes);
    return subtract(shifted, ir_unary(OP_log, total));
}
