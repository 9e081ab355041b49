/* Binomial and Poisson draws. A small mean counts up through the distribution function. A larger
 * one uses Hormann's transformed rejection (1993; BTRS and PTRS), whose time does not grow with it.
 * The unexplained numbers below are that method's fitted constants. */
#include <math.h>

#include "frontend/formula.h"
#include "frontend/ops/gamma.h"
#include "frontend/ops/rejection.h"
#include "frontend/settings.h"
#include "keratin/control.h"
#include "keratin/reduce.h"

static const double LARGE_MEAN = 10;        /* the rejection method holds from here on */
static const double LARGEST_COUNT = 0x1p53; /* up to here an f64 holds every whole number */

static kt_tensor *is_between(kt_tensor *x, double lowest, double highest) {
    return equals(x, clamp(x, lowest, highest));
}

/* Inversion */

/* The probability of k + 1 is that of k times (start - k * decline) / (k + 1). */
typedef struct {
    kt_tensor *start, *decline;
} recurrence;

enum { COUNT, PROBABILITY, SHARE_LEFT }; /* the carries */

static kt_tensor *next_probability(const recurrence *r, kt_list carries) {
    kt_tensor *k = carries.items[COUNT];
    kt_tensor *ratio = divide(subtract(r->start, multiply(k, r->decline)), plus(k, 1));
    return multiply(carries.items[PROBABILITY], ratio);
}

/* Rounding may leave a share over when the probabilities have run out. */
static kt_tensor *counts_on(const recurrence *r, kt_list carries) {
    return both(ir_binary(OP_less_equal, carries.items[PROBABILITY], carries.items[SHARE_LEFT]),
                is_positive(next_probability(r, carries)));
}

static kt_tensor *any_counts_on(void *user, kt_list carries) {
    return kt_any(counts_on(user, carries), NULL);
}

static void count_one_more(void *user, kt_list carries, kt_results *results) {
    kt_tensor *goes_on = counts_on(user, carries);
    kt_yield(results, KT_LIST(add(carries.items[COUNT], ir_cast(goes_on, KT_F64)),
                              only_where(goes_on, next_probability(user, carries)),
                              subtract(carries.items[SHARE_LEFT], carries.items[PROBABILITY])));
}

/* Gives 0 at once where the probability of 0 is given as 0. */
static kt_tensor *draw_by_inversion(random_source from, kt_tensor *of_zero, recurrence r) {
    kt_graph *g = of_zero->graph;
    kt_list first =
        KT_LIST(ir_full(g, of_zero->type, 0), of_zero, random_shares(from, ir_shape(of_zero)));
    kt_list last = kt_while_loop(any_counts_on, count_one_more, &r, first, NULL);
    return ir_failed(g) ? &g->poison : last.items[COUNT];
}

/* Rejection */

/* The hat function lies above the probabilities. A uniform u in [-0.5, 0.5) lands at
 * centre + u * (b + 2 * a / (0.5 - |u|)), where the hat is `height` over that formula's slope. */
typedef struct {
    kt_tensor *a, *b, *centre, *height;
    kt_tensor *mean;
    kt_tensor *trials; /* NULL for a Poisson draw */
} hat;

/* But for a constant factor, a binomial is a Poisson count of successes and another of failures. */
static kt_tensor *probability_of(const hat *h, kt_tensor *k) {
    kt_tensor *y = poisson_term(k, h->mean);
    if (!h->trials) return y;
    return multiply(y, poisson_term(subtract(h->trials, k), subtract(h->trials, h->mean)));
}

static proposal propose_count(random_source from, const void *parameters) {
    const hat *h = parameters;
    kt_tensor *u = plus(random_shares(random_part(from, 0), ir_shape(h->mean)), -0.5);
    kt_tensor *v = random_shares(random_part(from, 1), ir_shape(h->mean));
    kt_tensor *margin = subtract(ir_number_like(u, 0.5), ir_unary(OP_abs, u));
    kt_tensor *tail = divide(h->a, margin);
    kt_tensor *k = ir_unary(OP_floor, add(h->centre, multiply(u, add(h->b, times(tail, 2)))));

    kt_tensor *level = divide(multiply(v, h->height), add(h->b, divide(tail, margin)));
    kt_tensor *is_possible = is_between(k, 0, INFINITY);
    if (h->trials) is_possible = both(is_possible, ir_binary(OP_less_equal, k, h->trials));
    return (proposal){k, both(is_possible, ir_binary(OP_less, level, probability_of(h, k)))};
}

/* Distributions */

static kt_tensor *poisson(random_source from, kt_tensor *rate) {
    kt_tensor *b = plus(times(ir_unary(OP_sqrt, rate), 2.53), 0.931);
    hat h = {.a = plus(times(b, 0.02483), -0.059),
             .b = b,
             .centre = plus(rate, 0.43),
             .height = plus(divide(ir_number_like(b, 1.1328), plus(b, -3.4)), 1.1239),
             .mean = rate};
    kt_tensor *is_large = is_between(rate, LARGE_MEAN, LARGEST_COUNT);
    kt_tensor *is_small = except_where(is_large, is_between(rate, 0, LARGE_MEAN));
    kt_tensor *of_zero = only_where(is_small, ir_unary(OP_exp, ir_unary(OP_neg, rate)));
    kt_tensor *small = draw_by_inversion(random_part(from, 0), of_zero,
                                         (recurrence){rate, ir_number_like(rate, 0)});
    kt_tensor *large = draw_by_rejection(random_part(from, 1), is_large, propose_count, &h);
    return ir_select(is_small, small, large);
}

/* For p up to a half. */
static hat binomial_hat(kt_tensor *n, kt_tensor *p) {
    kt_tensor *mean = multiply(n, p), *deviation = ir_unary(OP_sqrt, multiply(mean, one_minus(p)));
    kt_tensor *b = plus(times(deviation, 2.53), 1.15);
    hat h = {.a = plus(add(times(b, 0.0248), times(p, 0.01)), -0.0873),
             .b = b,
             .centre = plus(mean, 0.5),
             .height = multiply(plus(divide(ir_number_like(b, 5.1), b), 2.83), deviation),
             .mean = mean,
             .trials = n};
    kt_tensor *mode = ir_unary(OP_floor, add(mean, p));
    h.height = multiply(h.height, probability_of(&h, mode));
    return h;
}

/* Counts the rarer of successes and failures. */
static kt_tensor *binomial(random_source from, kt_tensor *counts, kt_tensor *probability) {
    kt_tensor *n = ir_unary(OP_floor, counts);
    kt_tensor *p = ir_binary(OP_min, probability, one_minus(probability));
    hat h = binomial_hat(n, p);
    kt_tensor *is_valid = both(is_between(n, 0, LARGEST_COUNT), is_between(p, 0, 1));
    kt_tensor *is_large = both(is_valid, is_between(h.mean, LARGE_MEAN, INFINITY));
    kt_tensor *is_small = except_where(is_large, is_valid), *odds = divide(p, one_minus(p));
    kt_tensor *of_zero = ir_unary(OP_exp, multiply(n, ir_unary(OP_log1p, ir_unary(OP_neg, p))));
    kt_tensor *small = draw_by_inversion(random_part(from, 0), only_where(is_small, of_zero),
                                         (recurrence){multiply(n, odds), odds});
    kt_tensor *large = draw_by_rejection(random_part(from, 1), is_large, propose_count, &h);
    kt_tensor *rarer = ir_select(is_small, small, large);
    return ir_select(equals(p, probability), rarer, subtract(n, rarer));
}

/* Ops. In each of these `key` is NULL for the form with state. */

/* A draw is NaN where its parameters are out of range, which only a float can show. */
static kt_tensor *as_counts(kt_tensor *draws, kt_dtype dtype, const char *complaint) {
    draws = ir_unary(OP_stop_gradient, draws);
    if (dtype_is_float(dtype)) return ir_cast(draws, dtype);
    draws = ir_check(draws, equals(draws, draws), complaint);
    kt_tensor *counts = ir_cast(draws, dtype);
    return ir_check(counts, equals(ir_cast(counts, KT_F64), draws),
                    "a draw is too large for its dtype");
}

static kt_tensor *draw_poisson(kt_graph *g, kt_tensor *key, kt_ints shape, kt_tensor *rate,
                               const kt_draw_options *options) {
    API_OPTIONS(kt_draw_options, given, options);
    kt_dtype dtype = settings_dtype(g, given.dtype);
    random_source from = random_source_of(g, key, given.seed);
    return as_counts(poisson(from, random_parameter(rate, shape)), dtype,
                     "a rate is not from 0 to 2^53");
}

kt_tensor *kt_random_poisson(kt_ints shape, kt_tensor *rate, const kt_draw_options *options) {
    API_OP(rate);
    return draw_poisson(g, NULL, shape, rate, options);
}

kt_tensor *kt_stateless_random_poisson(kt_tensor *key, kt_ints shape, kt_tensor *rate,
                                       const kt_draw_options *options) {
    API_OP(key, rate);
    return draw_poisson(g, key, shape, rate, options);
}

static kt_tensor *draw_binomial(kt_graph *g, kt_tensor *key, kt_ints shape,
                                const kt_binomial_options *options) {
    API_OPTIONS(kt_binomial_options, given, options);
    if (!(given.p >= 0 && given.p <= 1)) return ir_fail(g, "p must be in [0, 1], not %g", given.p);
    kt_dtype dtype = settings_dtype(g, given.dtype);
    random_source from = random_source_of(g, key, given.seed);
    if (!given.counts && !given.probabilities)
        return ir_cast(random_trial(random_bits(from, shape), given.p), dtype);
    if (given.probabilities && given.p != 0)
        return ir_fail(g, "takes p or probabilities, not both");
    kt_tensor *counts = given.counts ? given.counts : ir_number(g, KT_F64, 1);
    kt_tensor *p = given.probabilities ? given.probabilities : ir_number(g, KT_F64, given.p);
    counts = random_parameter(api_optional(g, counts), shape);
    p = random_parameter(api_optional(g, p), shape);
    return as_counts(binomial(from, counts, p), dtype,
                     "a count is not from 0 to 2^53, or a probability not from 0 to 1");
}

kt_tensor *kt_random_binomial(kt_graph *graph, kt_ints shape, const kt_binomial_options *options) {
    API_SOURCE(graph);
    return draw_binomial(g, NULL, shape, options);
}

kt_tensor *kt_stateless_random_binomial(kt_tensor *key, kt_ints shape,
                                        const kt_binomial_options *options) {
    API_OP(key);
    return draw_binomial(g, key, shape, options);
}
