/* The logarithm of the gamma function, and the incomplete gamma function.
 *
 * Both work in f64, because their terms cancel. Neither has a loop whose length depends on data. A
 * branch that is not taken is given a harmless operand, so that the chain rule meets no NaN. */
#include "frontend/ops/gamma.h"

#include <float.h>
#include <math.h>

#include "frontend/formula.h"
#include "keratin/custom.h"
#include "keratin/gradients.h"
#include "keratin/math.h"
#include "keratin/prim.h"
#include "keratin/variables.h"

/* Stirling's series is exact in f64 from about here on. Gamma(x + 1) = x Gamma(x) leads there. */
enum { SHIFT = 10 };

static kt_tensor *logarithm(kt_tensor *x) {
    return ir_unary(OP_log, x);
}

static kt_tensor *replaced(kt_tensor *x, kt_tensor *condition, double number) {
    return ir_select(condition, ir_number_like(x, number), x);
}

/* log Gamma(y) - (y - 1/2) log y + y, by Stirling's series. */
static kt_tensor *stirling_rest(kt_tensor *y) {
    static const double bernoulli[] = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                       5.0 / 66, -691.0 / 2730, 7.0 / 6,  -3617.0 / 510};
    kt_tensor *inverse = divide(ir_number_like(y, 1), y), *sum = ir_number_like(y, 0);
    for (int n = COUNT_OF(bernoulli); n > 0; n--)
        sum = plus(multiply(sum, square(inverse)), bernoulli[n - 1] / (2 * n * (2 * n - 1)));
    return plus(multiply(sum, inverse), log(2 * PI) / 2);
}

/* log |Gamma(x)|, for x above -1. */
static kt_tensor *log_gamma(kt_tensor *x) {
    kt_tensor *is_small = is_below(x, SHIFT), *small = where_else(is_small, x, 1);
    kt_tensor *y = ir_select(is_small, plus(x, SHIFT), x), *product = ir_unary(OP_abs, small);
    for (int k = 1; k < SHIFT; k++)
        product = multiply(product, plus(small, k));
    kt_tensor *leading = plus(multiply(plus(y, -0.5), plus(logarithm(y), -1)), -0.5);
    return add(subtract(leading, only_where(is_small, logarithm(product))), stirling_rest(y));
}

kt_tensor *kt_lgamma(kt_tensor *x) {
    API_OP(x);
    kt_dtype dtype = x->type.dtype;
    x = ir_cast(formula_float(x), KT_F64);

    /* Gamma(x) Gamma(1 - x) = pi / sin(pi x) */
    kt_tensor *reflects = is_below(x, -0.5), *fraction = subtract(x, ir_unary(OP_round, x));
    kt_tensor *sine = ir_unary(OP_sin, times(where_else(reflects, fraction, 0.5), PI));
    kt_tensor *y = log_gamma(ir_select(reflects, one_minus(x), x));
    kt_tensor *mirrored = add(y, logarithm(times(ir_unary(OP_abs, sine), 1 / PI)));
    y = ir_select(reflects, ir_unary(OP_neg, mirrored), y);

    /* The roots are made exact in a way that keeps their slopes. */
    kt_tensor *is_root = either(is_exactly(x, 1), is_exactly(x, 2));
    y = subtract(y, only_where(is_root, kt_stop_gradient(y)));
    kt_tensor *is_infinite = either(is_exactly(sine, 0), is_exactly(ir_unary(OP_abs, x), INFINITY));
    return ir_cast(replaced(y, is_infinite, INFINITY), dtype);
}

/* The incomplete function P(a, x), with b = a + SHIFT */

/* e^v - 1 - v, without cancellation near 0. */
static kt_tensor *exp_less_tangent(kt_tensor *v) {
    kt_tensor *is_small = is_below(ir_unary(OP_abs, v), 0.125), *series = ir_number_like(v, 0);
    for (int n = 11; n > 1; n--)
        series = times(multiply(plus(series, 1), v), 1.0 / n);
    return ir_select(is_small, multiply(series, v), subtract(ir_unary(OP_expm1, v), v));
}

/* x - b, which the rounding of b would spoil for a large a. */
static kt_tensor *lead_over_b(kt_tensor *a, kt_tensor *x) {
    return plus(subtract(x, a), -SHIFT);
}

/* The large terms of its logarithm are cancelled by hand. */
kt_tensor *poisson_term(kt_tensor *a, kt_tensor *x) {
    kt_tensor *b = plus(a, SHIFT), *lead = lead_over_b(a, x);
    kt_tensor *is_far = is_below(divide(x, b), 0.5);
    kt_tensor *far = subtract(multiply(a, subtract(logarithm(x), logarithm(b))), lead);
    kt_tensor *v = ir_unary(OP_log1p, except_where(is_far, divide(lead, b)));
    kt_tensor *near = subtract(times(v, -SHIFT), multiply(b, exp_less_tangent(v)));

    kt_tensor *factor = inverse_root(b);
    for (int k = 1; k < SHIFT; k++)
        factor = multiply(factor, divide(plus(a, k), b));
    kt_tensor *exponent = subtract(ir_select(is_far, far, near), stirling_rest(b));
    return multiply(factor, ir_unary(OP_exp, exponent));
}

/* The tail of the gamma density of shape b that lies beyond x as seen from b, over x times the
 * density at x. With t = x e^v it is the integral of exp((b - x) v - x (e^v - 1 - v)) from 0
 * towards `direction` times infinity. The rule is the trapezoidal one in s, for v = width exp(s -
 * e^-s), which converges as fast for every b and x (Takahasi and Mori, 1974). */
static kt_tensor *tail_integral(kt_tensor *lead, kt_tensor *x, kt_tensor *direction,
                                kt_dtype accuracy) {
    const int count = accuracy == KT_F64 ? 72 : 36;
    const double reach = accuracy == KT_F64 ? 3.7 : 3.2, step = 2 * reach / (count - 1);
    kt_tensor *s = plus(times(kt_prim_iota(x->graph, KT_F64, KT_SHAPE(count), 0), step), -reach);
    kt_tensor *fall = ir_unary(OP_exp, ir_unary(OP_neg, s));
    kt_tensor *nodes = ir_unary(OP_exp, subtract(s, fall));
    kt_tensor *weights = times(multiply(nodes, plus(fall, 1)), step);

    kt_tensor *width = divide(direction, add(ir_unary(OP_abs, lead), ir_unary(OP_sqrt, x)));
    width = kt_stop_gradient(width); /* any width gives the same integral */
    kt_tensor *v = multiply(formula_append_axes(width, 1), nodes);
    kt_tensor *decay = add(multiply(formula_append_axes(lead, 1), v),
                           multiply(formula_append_axes(x, 1), exp_less_tangent(v)));
    kt_tensor *terms = multiply(weights, ir_unary(OP_exp, ir_unary(OP_neg, decay)));
    axis_set last = 1U << x->type.rank;
    return multiply(width, formula_squeeze(formula_reduce(OP_add, terms, last), last));
}

/* Where P is 0. */
static kt_tensor *has_no_mass(kt_tensor *a, kt_tensor *x) {
    return either(is_exactly(x, 0), is_exactly(a, INFINITY));
}

/* x, but no further than where P is 1 and its slope 0, so that nothing overflows. */
static kt_tensor *within_reach(kt_tensor *a, kt_tensor *x) {
    return ir_binary(OP_min, x, at_most(plus(times(a, 2), 1000), DBL_MAX));
}

/* P(a, x) = poisson_term(a, x) + P(a + 1, x) leads to P(b, x), which is a tail or 1 less a tail. */
static kt_tensor *lower_gamma(kt_tensor *a, kt_tensor *x, kt_dtype accuracy) {
    kt_tensor *is_zero = has_no_mass(a, x);
    a = replaced(a, is_zero, 1);
    x = within_reach(a, replaced(x, is_zero, 1));
    kt_tensor *lead = lead_over_b(a, x), *is_upper = is_positive(lead);
    kt_tensor *one = ir_number_like(x, 1), *direction = where_else(is_upper, one, -1);
    kt_tensor *sum = one_minus(multiply(x, tail_integral(lead, x, direction, accuracy)));
    for (int k = SHIFT - 1; k > 0; k--)
        sum = plus(multiply(sum, divide(x, plus(a, k))), 1);
    return except_where(is_zero, add(only_where(is_upper, one), multiply(poisson_term(a, x), sum)));
}

static kt_tensor *gamma_density(kt_tensor *a, kt_tensor *x) {
    kt_tensor *is_zero = has_no_mass(a, x);
    kt_tensor *at_zero = ir_binary(OP_pow, ir_number_like(a, 0), plus(kt_stop_gradient(a), -1));
    a = replaced(a, is_zero, 1);
    x = within_reach(a, replaced(x, is_zero, 1));
    return ir_select(is_zero, at_zero, multiply(a, divide(poisson_term(a, x), x)));
}

/* The slope by x has a closed form. That by a has none, so it is the formula's. */
static void gammainc_gradient(const kt_gradient_call *call, kt_tensor **gradients) {
    kt_dtype dtype = call->outputs.items[0]->type.dtype;
    kt_tensor *a = kt_identity(ir_cast(call->inputs.items[0], KT_F64));
    kt_tensor *x = ir_cast(call->inputs.items[1], KT_F64);
    kt_tensor *dy = ir_cast(call->cotangents.items[0], KT_F64);
    kt_list by_a = kt_vjp(KT_LIST(lower_gamma(a, x, dtype)), KT_LIST(dy), KT_LIST(a));
    if (ir_failed(a->graph)) return;
    gradients[0] = ir_cast(by_a.items[0], dtype);
    gradients[1] = ir_cast(multiply(dy, gamma_density(a, x)), dtype);
}

/* As in SciPy: a negative operand, a NaN, two zeros or two infinities. */
static kt_tensor *is_outside_domain(kt_tensor *a, kt_tensor *x) {
    kt_tensor *lower = ir_binary(OP_min, a, x), *higher = ir_binary(OP_max, a, x);
    kt_tensor *is_corner = either(is_exactly(higher, 0), is_exactly(lower, INFINITY));
    return either(either(is_below(lower, 0), ir_binary(OP_not_equal, lower, lower)), is_corner);
}

kt_tensor *kt_gammainc(kt_tensor *a, kt_tensor *x) {
    API_OP(a, x);
    kt_dtype dtype = a->type.dtype;
    x = formula_float_like(x, a);
    a = formula_float(a);
    kt_ints shape = ir_shape(add(a, x));
    a = ir_broadcast(a, shape);
    x = ir_broadcast(x, shape);

    kt_dtype working = working_dtype(dtype);
    kt_tensor *p = ir_cast(lower_gamma(ir_cast(a, KT_F64), ir_cast(x, KT_F64), working), working);
    p = replaced(at_most(p, 1), is_outside_domain(a, x), NAN);
    kt_list ruled = kt_custom_gradient(KT_LIST(p), KT_LIST(a, x), gammainc_gradient, NULL);
    return ir_failed(g) ? &g->poison : ir_cast(ruled.items[0], dtype);
}
