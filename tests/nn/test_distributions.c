/* Draws with tensors for parameters, against their distribution functions and moments. The keys are
 * fixed, and each bound would reject about one true sample in 10,000. */
#include <stdlib.h>

#include "fixture.h"

SUITE(distributions);

enum { SAMPLES = 10000 };
#define KEY VECTOR_OF(KT_U32, 5, 8)
#define IN_F64 KT_DRAW(.dtype = KT_F64)

/* One draw holds every case, with a row each, so the cases also share their loops. */
#define ROWS(cases) KT_SHAPE((int64_t)(cases).count, SAMPLES)

static kt_tensor *column(test_values values) {
    return test_constant(g, KT_F64, KT_SHAPE((int64_t)values.count, 1), values);
}

typedef struct {
    double (*below)(double x, double a, double b); /* the share of the draws that are at most x */
    double a, b, mean, variance;
    bool is_whole;
} law;

static int by_value(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

/* The Kolmogorov-Smirnov test, the mean, the variance, and correlation between neighbours. */
static void expect_law(const double *draws, law l) {
    double *sorted = calloc(SAMPLES, sizeof *sorted);
    double first = 0, second = 0, fourth = 0, lagged = 0, lagged_square = 0, distance = 0;
    for (int i = 0; i < SAMPLES; i++) {
        double z = (draws[i] - l.mean) / sqrt(l.variance);
        double pair = i ? z * (draws[i - 1] - l.mean) / sqrt(l.variance) : 0;
        first += z, second += z * z - 1, fourth += pow(z * z - 1, 2);
        lagged += pair, lagged_square += pair * pair;
        sorted[i] = draws[i];
        if (l.is_whole) cr_assert_eq(draws[i], floor(draws[i]));
    }
    qsort(sorted, SAMPLES, sizeof *sorted, by_value);
    for (int i = 0; i < SAMPLES; i += 10) {
        int end = i;
        while (end < SAMPLES && sorted[end] == sorted[i])
            end++;
        distance = fmax(distance, fabs(l.below(sorted[i], l.a, l.b) - (double)end / SAMPLES));
    }
    cr_expect_lt(distance * sqrt(SAMPLES), 2.23, "the fit at %g, %g", l.a, l.b);
    cr_expect_lt(fabs(first), 3.9 * sqrt(SAMPLES), "the mean at %g, %g", l.a, l.b);
    cr_expect_lt(fabs(second), 3.9 * sqrt(fourth), "the variance at %g, %g", l.a, l.b);
    cr_expect_lt(fabs(lagged), 3.9 * sqrt(fmax(lagged_square, SAMPLES)), "at %g, %g", l.a, l.b);
    free(sorted);
}

/* From here on a mean's distribution is normal, as far as these samples can tell. */
static const double HUGE_MEAN = 1e6;

static double normal_below(double x, double mean, double variance) {
    return erfc((mean - x) / sqrt(2 * variance)) / 2;
}

static double gamma_below(double x, double alpha, double unused) {
    (void)unused;
    if (alpha >= HUGE_MEAN) return normal_below(x, alpha, alpha);
    double term = exp(alpha * log(x) - x - lgamma(alpha + 1)), sum = 0;
    for (int n = 1; term > 1e-18 * sum; n++) {
        sum += term;
        term *= x / (alpha + n);
    }
    return sum;
}

static double beta_variance(double a, double b) {
    return a * b / ((a + b) * (a + b) * (a + b + 1));
}

static double beta_below(double x, double a, double b) {
    if (a >= HUGE_MEAN) return normal_below(x, a / (a + b), beta_variance(a, b));
    bool is_mirrored = x > 0.5;
    double y = is_mirrored ? 1 - x : x, p = is_mirrored ? b : a, sum = 0;
    double term = exp(a * log(x) + b * log1p(-x) + lgamma(a + b) - lgamma(a) - lgamma(b)) / p;
    for (int n = 0; term > 1e-18 * sum; n++) {
        sum += term;
        term *= y * (a + b + n) / (p + 1 + n);
    }
    return is_mirrored ? 1 - sum : sum;
}

static double poisson_below(double k, double rate, double unused) {
    return 1 - gamma_below(rate, k + 1, unused);
}

static double binomial_below(double k, double n, double p) {
    if (n * p >= HUGE_MEAN) return normal_below(k, n * p, n * p * (1 - p));
    double log_term = n * log1p(-p), sum = 0;
    for (int i = 0; i <= k; i++) {
        sum += exp(log_term);
        log_term += log((n - i) / (i + 1) * p / (1 - p));
    }
    return sum;
}

Test(distributions, gamma) {
    test_values alphas = VALUES(0.02, 0.3, 1, 2.5, 40, 3000, 1e9, 1e20);
    test_values x = test_eval(kt_stateless_random_gamma(KEY, ROWS(alphas), column(alphas), IN_F64));
    for (size_t i = 0; i < alphas.count; i++) {
        double alpha = alphas.items[i];
        expect_law(x.items + i * SAMPLES, (law){gamma_below, alpha, 0, alpha, alpha});
    }
}

Test(distributions, beta) {
    test_values as = VALUES(0.02, 0.5, 1, 2, 300, 0.4, 1e9),
                bs = VALUES(1, 0.5, 1, 7, 90, 800, 3e9);
    test_values x =
        test_eval(kt_stateless_random_beta(KEY, ROWS(as), column(as), column(bs), IN_F64));
    for (size_t i = 0; i < as.count; i++) {
        double a = as.items[i], b = bs.items[i];
        expect_law(x.items + i * SAMPLES,
                   (law){beta_below, a, b, a / (a + b), beta_variance(a, b)});
    }
}

Test(distributions, poisson) {
    test_values rates = VALUES(0.01, 1, 9.99, 10, 14.5, 200, 5000, 1e9, 4e15);
    test_values x = test_eval(kt_stateless_random_poisson(KEY, ROWS(rates), column(rates), IN_F64));
    for (size_t i = 0; i < rates.count; i++) {
        double rate = rates.items[i];
        expect_law(x.items + i * SAMPLES, (law){poisson_below, rate, 0, rate, rate, true});
    }
}

Test(distributions, binomial) {
    test_values ns = VALUES(1, 3, 19, 20, 50, 1000, 1000, 1e12, 1e12, 1e15);
    test_values ps = VALUES(0.3, 0.9, 0.5, 0.5, 0.7, 0.2, 0.995, 4e-12, 3e-11, 0.4);
    test_values x = test_eval(kt_stateless_random_binomial(
        KEY, ROWS(ns),
        KT_BINOMIAL(.dtype = KT_I64, .counts = column(ns), .probabilities = column(ps))));
    for (size_t i = 0; i < ns.count; i++) {
        double n = ns.items[i], p = ps.items[i];
        expect_law(x.items + i * SAMPLES,
                   (law){binomial_below, n, p, n * p, n * p * (1 - p), true});
    }
}

Test(distributions, the_ends_of_the_ranges) {
    kt_tensor *ends = F64(0, -0.0, -1, NAN, INFINITY);
    expect_values(kt_random_gamma(KT_SHAPE(5), ends, NULL), VALUES(0, 0, NAN, NAN, NAN));
    expect_values(kt_random_gamma(KT_SHAPE(2), F64(1e-300, 1e308), IN_F64), VALUES(0, 1e308));
    expect_values(kt_random_beta(KT_SHAPE(3), F32(0, 2, 0), F32(2, 0, 0), NULL), VALUES(0, 1, NAN));
    expect_values(kt_random_poisson(KT_SHAPE(5), ends, NULL), VALUES(0, 0, NAN, NAN, NAN));
    expect_values(kt_random_binomial(g, KT_SHAPE(7),
                                     KT_BINOMIAL(.counts = F32(0, 90, 90, -1, 1e30, 9, 9),
                                                 .probabilities = F32(0.5, 0, 1, 0, 0.5, 2, NAN))),
                  VALUES(0, 0, 90, NAN, NAN, NAN, NAN));
    expect_values(kt_random_binomial(g, KT_SHAPE(1), KT_BINOMIAL(1, .counts = F32(7))), VALUES(7));
    expect_values(kt_random_poisson(KT_SHAPE(0), F32(30), NULL), NO_VALUES);
}

static kt_tensor *gamma_by(kt_tensor *alpha) {
    return kt_stateless_random_gamma(KEY, KT_SHAPE(kt_tensor_shape(alpha).items[0], 8), alpha,
                                     IN_F64);
}

Test(distributions, the_gradient_of_a_gamma_keeps_its_quantile) {
    test_values alphas = VALUES(0.05, 1, 7, 999, 1000, 20000);
    kt_tensor *alpha = kt_tile(column(alphas), KT_INTS(1, 8)), *x = gamma_by(alpha);
    test_values draws = test_eval(x), slopes = test_eval(gradient(kt_sum(x, NULL), alpha));
    for (size_t i = 0; i < draws.count; i++) {
        double a = alphas.items[i / 8], at = draws.items[i], h = 1e-3 * fmin(a, sqrt(a));
        double by_alpha = (gamma_below(at, a + h, 0) - gamma_below(at, a - h, 0)) / (2 * h);
        double density = exp((a - 1) * log(at) - at - lgamma(a));
        cr_expect(test_is_close(slopes.items[i] * density / -by_alpha, 1, 1e-5), "at %g", a);
    }
    alpha = column(VALUES(0, 1e-200, 1e18));
    expect_values(gradient(kt_sum(gamma_by(alpha), NULL), alpha), VALUES(0, 0, 8));
}

Test(distributions, the_gradient_of_a_beta_averages_to_that_of_its_mean) {
    kt_tensor *a = F64(2), *b = F64(3);
    kt_tensor *mean = kt_mean(kt_stateless_random_beta(KEY, KT_SHAPE(SAMPLES), a, b, IN_F64), NULL);
    expect_near(gradient(mean, a), VALUES(3.0 / 25), 2e-3);
    expect_near(gradient(mean, b), VALUES(-2.0 / 25), 2e-3);
}

/* The share of each value from 0 up along the last axis. */
static void expect_shares(kt_tensor *draws, test_values shares) {
    kt_dim classes = (kt_dim)shares.count / kt_tensor_shape(draws).items[0];
    test_values found =
        test_eval(kt_mean(kt_one_hot(draws, classes), KT_REDUCE(.axis = KT_AXES(1))));
    for (size_t i = 0; i < shares.count; i++) {
        double p = shares.items[i];
        cr_expect_leq(fabs(found.items[i] - p), 3.9 * sqrt(p * (1 - p) / SAMPLES), "at %zu", i);
    }
}

Test(distributions, categorical) {
    const double no = -INFINITY;
    kt_tensor *logits = kt_stack(KT_LIST(F64(no, 0, no, log(3), no), F64(1e4, 1e4, 0, -1e4, 1e4),
                                         F64(no, no, no, no, no), F64(0, 0, 9, 0, INFINITY)),
                                 NULL);
    kt_tensor *draws = kt_stateless_random_categorical(KEY, logits, SAMPLES, NULL);
    expect_type(draws, KT_I32, KT_SHAPE(4, SAMPLES));
    expect_shares(draws, VALUES(0, 0.25, 0, 0.75, 0, 1.0 / 3, 1.0 / 3, 0, 0, 1.0 / 3, 0.2, 0.2, 0.2,
                                0.2, 0.2, 0, 0, 0, 0, 1));
    expect_values(kt_random_categorical(F32(3), 2, NULL), VALUES(0, 0));
}

Test(distributions, every_order_is_as_likely) {
    kt_tensor *rows = kt_broadcast_to(F32(0, 1, 2), KT_SHAPE(SAMPLES, 3));
    kt_tensor *shuffled = kt_stateless_random_shuffle(KEY, rows, KT_SHUFFLE(-1, true));
    kt_tensor *codes = kt_sum(kt_multiply(shuffled, F32(3, 1, 0)), KT_REDUCE(.axis = KT_AXES(1)));
    const double p = 1.0 / 6;
    expect_shares(kt_reshape(kt_cast(codes, KT_I32), KT_SHAPE(1, SAMPLES)),
                  VALUES(0, p, p, p, 0, p, p, p));
}

Test(distributions, a_shuffle_keeps_rows_whole_and_its_gradient_undoes_it) {
    kt_tensor *x = kt_prim_iota(g, KT_F32, KT_SHAPE(50, 2), 0), *y = kt_random_shuffle(x, NULL);
    expect_same(kt_sort(y, KT_SORT(.axis = KT_SOME(0))), x, 0);
    expect_values(kt_max(kt_subtract(y, kt_reverse(y, KT_AXES(1))), NULL), VALUES(0));
    expect_values(kt_any(kt_not_equal(x, y), NULL), VALUES(1));
    expect_same(gradient(kt_sum(kt_square(y), NULL), x), kt_add(x, x), 0);
}

Test(distributions, an_element_depends_on_the_key_and_its_index_alone) {
    kt_tensor *few = kt_stateless_random_poisson(KEY, KT_SHAPE(3), F32(30), NULL);
    kt_tensor *many = kt_stateless_random_poisson(KEY, KT_SHAPE(300), F32(30), NULL);
    expect_same(kt_slice(many, KT_INTS(0), KT_INTS(3)), few, 0);
}

Test(distributions, an_op_with_state_draws_afresh) {
    kt_tensor *draws[] = {kt_random_gamma(KT_SHAPE(9), F32(2), NULL),
                          kt_random_beta(KT_SHAPE(9), F32(2), F32(2), KT_DRAW(KT_SOME(1))),
                          kt_random_poisson(KT_SHAPE(9), F32(50), NULL),
                          kt_random_binomial(g, KT_SHAPE(9), KT_BINOMIAL(0.1, .counts = F32(50))),
                          kt_random_categorical(noise(KT_SHAPE(30)), 9, NULL),
                          kt_random_shuffle(noise(KT_SHAPE(9)), NULL)};
    for (size_t i = 0; i < sizeof draws / sizeof draws[0]; i++)
        cr_expect_arr_neq(test_eval(draws[i]).items, test_eval(draws[i]).items, 9 * sizeof(double));
}

static void expect_failure(kt_tensor *x, const char *part) {
    cr_expect_null(kt_eval(x));
    expect_error(g, part);
}

Test(distributions, errors) {
    expect_failure(kt_random_poisson(KT_SHAPE(1), F32(-1), KT_DRAW(.dtype = KT_I32)), "a rate");
    expect_failure(kt_random_poisson(KT_SHAPE(1), F32(900), KT_DRAW(.dtype = KT_U8)), "too large");
    expect_failure(kt_random_categorical(F32(0, NAN), 1, NULL), "a logit is NaN");
    expect_failure(kt_random_categorical(noise(KT_SHAPE(300)), 1, KT_DRAW(.dtype = KT_U8)), "299");
    expect_failure(kt_random_gamma(KT_SHAPE(1), F32(1), KT_DRAW(.dtype = KT_I32)), "needs floats");
    expect_failure(kt_random_gamma(KT_SHAPE(3), F32(1, 2), NULL), "do not broadcast");
    expect_failure(kt_random_binomial(g, KT_SHAPE(1), KT_BINOMIAL(0.5, .probabilities = F32(1))),
                   "not both");
    expect_failure(kt_stateless_random_shuffle(KEY, F32(1), KT_SHUFFLE(.seed = KT_SOME(1))),
                   "no seed");
}
