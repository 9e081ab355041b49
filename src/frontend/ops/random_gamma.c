/* Gamma and beta draws. They are made as logarithms, so that a small alpha does not underflow. */
#include <float.h>

#include "frontend/formula.h"
#include "frontend/ops/rejection.h"
#include "frontend/settings.h"
#include "keratin/control.h"
#include "keratin/custom.h"
#include "keratin/gradients.h"
#include "keratin/math.h"
#include "keratin/reduce.h"

/* Drawing */

/* Finite, and below 0. */
static kt_tensor *log_uniform(random_source from, kt_ints shape) {
    return ir_unary(OP_log, at_least(random_shares(from, shape), 0x1p-54));
}

/* Marsaglia and Tsang's method (2000) for a shape of d + 1/3, which is at least 1. The draw is d *
 * v, and this proposes log(v). That is NaN, and so is refused, where v would be negative. */
static proposal propose_log_cube(random_source from, const void *parameters) {
    kt_tensor *d = *(kt_tensor *const *)parameters;
    kt_tensor *z = random_standard_normal(random_part(from, 0), ir_shape(d), KT_F64);
    kt_tensor *log_v = times(ir_unary(OP_log1p, multiply(z, inverse_root(times(d, 9)))), 3);
    kt_tensor *log_chance =
        add(times(square(z), 0.5), multiply(d, subtract(log_v, ir_unary(OP_expm1, log_v))));
    kt_tensor *test = log_uniform(random_part(from, 1), ir_shape(d));
    return (proposal){log_v, ir_binary(OP_less, test, log_chance)};
}

/* Draws for alpha + 1. A uniform factor to the power of 1 / alpha then brings that down. */
static kt_tensor *draw_log_gamma(random_source from, kt_tensor *alpha) {
    kt_tensor *d = plus(alpha, 2.0 / 3), *is_valid = equals(alpha, clamp(alpha, 0, DBL_MAX));
    kt_tensor *log_v = draw_by_rejection(random_part(from, 0), is_valid, propose_log_cube, &d);
    kt_tensor *log_factor =
        divide(log_uniform(random_part(from, 1), ir_shape(alpha)), ir_unary(OP_abs, alpha));
    return add(add(ir_unary(OP_log, d), log_v), log_factor);
}

/* The gradient: how log(x) moves with alpha while P(alpha, x), its quantile, stays the same */

/* Below this a series serves, which takes about 12 * sqrt(alpha) terms. */
static const double LARGE_ALPHA = 1000;

static kt_tensor *digamma(kt_tensor *x) {
    kt_list slopes = kt_gradients(kt_sum(kt_lgamma(x), NULL), KT_LIST(x));
    return ir_failed(x->graph) ? &x->graph->poison : slopes.items[0];
}

enum { DIVISOR, DIGAMMA, TERM, TOTAL }; /* the carries */

static kt_tensor *matters(kt_tensor *term) {
    return is_positive(plus(term, -DBL_EPSILON));
}

static kt_tensor *any_term_matters(void *user, kt_list carries) {
    (void)user;
    return kt_any(matters(carries.items[TERM]), NULL);
}

static void add_term(void *user, kt_list carries, kt_results *results) {
    kt_tensor *log_x = user, *a = carries.items[DIVISOR], *psi = carries.items[DIGAMMA];
    kt_tensor *term = only_where(matters(carries.items[TERM]), carries.items[TERM]);
    kt_yield(results, KT_LIST(plus(a, 1), add(psi, divide(ir_number_like(a, 1), a)),
                              multiply(term, divide(ir_unary(OP_exp, log_x), a)),
                              add(carries.items[TOTAL], multiply(term, subtract(psi, log_x)))));
}

/* Differentiates each term of P, the sum over n of x^(alpha + n) / (e^x Gamma(alpha + n + 1)). */
static kt_tensor *slope_by_series(kt_tensor *log_x, kt_tensor *alpha, kt_tensor *is_wanted) {
    kt_graph *g = alpha->graph;
    kt_tensor *a = plus(alpha, 1);
    kt_list first = KT_LIST(a, digamma(a), ir_cast(is_wanted, KT_F64), ir_full(g, a->type, 0));
    kt_list last = kt_while_loop(any_term_matters, add_term, log_x, first, NULL);
    return ir_failed(g) ? &g->poison : divide(last.items[TOTAL], alpha);
}

/* With x = alpha * (1 + u), the quantile's expansion in 1 / alpha gives
 * dx / dalpha = (1 + u) log(1 + u) / u + (2 + u) / (12 alpha) + O(1 / alpha^2). */
static kt_tensor *slope_by_expansion(kt_tensor *log_x, kt_tensor *alpha) {
    kt_tensor *log_ratio = subtract(log_x, ir_unary(OP_log, alpha));
    kt_tensor *u = ir_unary(OP_expm1, log_ratio);
    kt_tensor *leading = where_else(truth(u), divide(log_ratio, u), 1);
    return divide(add(leading, divide(plus(u, 2), multiply(times(alpha, 12), plus(u, 1)))), alpha);
}

static void log_gamma_gradient(const kt_gradient_call *call, kt_tensor **gradients) {
    kt_tensor *alpha = call->inputs.items[0], *log_x = call->outputs.items[0];
    kt_tensor *is_small = is_positive(subtract(ir_number_like(alpha, LARGE_ALPHA), alpha));
    kt_tensor *slope = ir_select(is_small, slope_by_series(log_x, alpha, is_small),
                                 slope_by_expansion(log_x, alpha));
    /* A draw that underflows has no cotangent here, and may have an infinite slope. */
    kt_tensor *cotangent = call->cotangents.items[0];
    gradients[0] = only_where(truth(cotangent), multiply(cotangent, slope));
}

static kt_tensor *log_gamma(random_source from, kt_ints shape, kt_tensor *alpha) {
    alpha = random_parameter(alpha, shape);
    kt_list ruled = kt_custom_gradient(KT_LIST(draw_log_gamma(from, alpha)), KT_LIST(alpha),
                                       log_gamma_gradient, NULL);
    return ruled.count ? ruled.items[0] : &alpha->graph->poison;
}

/* Ops. `key` is NULL for the form with state, and `beta` is NULL for a gamma draw. */

static kt_tensor *draw(kt_graph *g, kt_tensor *key, kt_ints shape, kt_tensor *alpha,
                       kt_tensor *beta, const kt_draw_options *options) {
    API_OPTIONS(kt_draw_options, given, options);
    kt_dtype dtype = settings_dtype(g, given.dtype);
    if (!dtype_is_float(dtype)) return ir_fail(g, "needs floats, not %s", dtype_short_name(dtype));
    random_source from = random_source_of(g, key, given.seed);
    kt_tensor *log_x = log_gamma(random_part(from, 0), shape, alpha);
    if (!beta) return ir_cast(ir_unary(OP_exp, log_x), dtype);
    kt_tensor *log_y = log_gamma(random_part(from, 1), shape, beta);
    return ir_cast(ir_unary(OP_logistic, subtract(log_x, log_y)), dtype);
}

kt_tensor *kt_random_gamma(kt_ints shape, kt_tensor *alpha, const kt_draw_options *options) {
    API_OP(alpha);
    return draw(g, NULL, shape, alpha, NULL, options);
}

kt_tensor *kt_random_beta(kt_ints shape, kt_tensor *alpha, kt_tensor *beta,
                          const kt_draw_options *options) {
    API_OP(alpha, beta);
    return draw(g, NULL, shape, alpha, beta, options);
}

kt_tensor *kt_stateless_random_gamma(kt_tensor *key, kt_ints shape, kt_tensor *alpha,
                                     const kt_draw_options *options) {
    API_OP(key, alpha);
    return draw(g, key, shape, alpha, NULL, options);
}

kt_tensor *kt_stateless_random_beta(kt_tensor *key, kt_ints shape, kt_tensor *alpha,
                                    kt_tensor *beta, const kt_draw_options *options) {
    API_OP(key, alpha, beta);
    return draw(g, key, shape, alpha, beta, options);
}
