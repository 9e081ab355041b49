/* Random ops: their distributions, and when they draw afresh. */
#include <stdlib.h>
#include <string.h>

#include "fixture.h"

SUITE(random);

enum { SAMPLES = 20000 };
#define MANY KT_SHAPE(SAMPLES / 8, 8)

static int by_value(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static double uniform_cdf(double z) {
    return z;
}

static double normal_cdf(double z) {
    return erfc(-z / sqrt(2)) / 2;
}

static double truncated_cdf(double z) {
    return (normal_cdf(z) - normal_cdf(-2)) / erf(sqrt(2));
}

/* The Kolmogorov-Smirnov test, and one for correlation between neighbours. Each would reject about
 * one true sample in 10,000. */
static void expect_distribution(kt_tensor *x, double (*cdf)(double), double shift, double scale) {
    test_values values = test_eval(x);
    cr_assert_eq(values.count, SAMPLES);
    double *u = calloc(SAMPLES, sizeof *u), correlation = 0, distance = 0;
    for (int i = 0; i < SAMPLES; i++) {
        u[i] = cdf((values.items[i] - shift) / scale);
        if (i) correlation += 12 * (u[i] - 0.5) * (u[i - 1] - 0.5) / SAMPLES;
    }
    qsort(u, SAMPLES, sizeof *u, by_value);
    for (int i = 0; i < SAMPLES; i++)
        distance = fmax(distance, fabs(u[i] - (i + 0.5) / SAMPLES));
    cr_expect(u[0] >= -1e-7 && u[SAMPLES - 1] <= 1 + 1e-7);
    cr_expect_lt(distance * sqrt(SAMPLES), 2.23);
    cr_expect_lt(fabs(correlation) * sqrt(SAMPLES), 3.9);
    free(u);
}

static void expect_share(kt_tensor *trials, double p) {
    expect_near(kt_mean(kt_cast(trials, KT_F64), NULL), VALUES(p),
                3.9 * sqrt(p * (1 - p) / SAMPLES));
}

static bool same(test_values a, test_values b) {
    return a.count == b.count && !memcmp(a.items, b.items, a.count * sizeof(double));
}

Test(random, continuous_distributions) {
    kt_tensor *key = VECTOR_OF(KT_U32, 1, 2);
    for (kt_dtype dtype = KT_F32; dtype <= KT_F64; dtype++) {
        const kt_uniform_options *range = KT_UNIFORM(-2, KT_SOME(3), .dtype = dtype);
        const kt_normal_options *bell = KT_NORMAL(1, KT_SOME(4), .dtype = dtype);
        const kt_random_variable_options *typed = KT_RANDOM_VARIABLE(.dtype = dtype);
        expect_distribution(kt_random_uniform(g, MANY, range), uniform_cdf, -2, 5);
        expect_distribution(kt_random_normal(g, MANY, bell), normal_cdf, 1, 4);
        expect_distribution(kt_truncated_normal(g, MANY, bell), truncated_cdf, 1, 4);
        expect_distribution(kt_stateless_random_uniform(key, MANY, range), uniform_cdf, -2, 5);
        expect_distribution(kt_stateless_random_normal(key, MANY, bell), normal_cdf, 1, 4);
        expect_distribution(kt_stateless_truncated_normal(key, MANY, bell), truncated_cdf, 1, 4);
        expect_distribution(kt_random_uniform_variable(g, NULL, MANY, 1, 3, typed), uniform_cdf, 1,
                            2);
        expect_distribution(kt_random_normal_variable(g, NULL, MANY, 1, 3, typed), normal_cdf, 1,
                            3);
        expect_distribution(kt_truncated_normal_variable(g, NULL, MANY, 1, 3, typed), truncated_cdf,
                            1, 3);
    }
    expect_distribution(kt_stateless_random_bits(key, MANY), uniform_cdf, 0, 0x1p64);
}

Test(random, truncated_normal_inverts_its_distribution_function) {
    kt_tensor *key = VECTOR_OF(KT_I64, 5);
    for (kt_dtype dtype = KT_F32; dtype <= KT_F64; dtype++) {
        test_values u =
            test_eval(kt_stateless_random_uniform(key, KT_SHAPE(999), KT_UNIFORM(.dtype = dtype)));
        test_values z =
            test_eval(kt_stateless_truncated_normal(key, KT_SHAPE(999), KT_NORMAL(.dtype = dtype)));
        for (size_t i = 0; i < u.count; i++)
            cr_assert_float_eq(truncated_cdf(z.items[i]), u.items[i],
                               dtype == KT_F32 ? 3e-7 : 1e-15);
    }
}

Test(random, discrete_distributions) {
    kt_tensor *key = VECTOR_OF(KT_I32, 3), *ones = kt_full(g, KT_F32, MANY, 1);
    expect_share(kt_random_binomial(g, MANY, KT_BINOMIAL(.p = 0.3)), 0.3);
    expect_share(kt_random_binomial(g, MANY, NULL), 0);
    expect_share(kt_random_binomial(g, MANY, KT_BINOMIAL(.p = 1)), 1);
    expect_share(kt_stateless_random_binomial(key, MANY, KT_BINOMIAL(.p = 0.9, .dtype = KT_BOOL)),
                 0.9);
    expect_share(kt_equal(kt_dropout(ones, 0.75, NULL), F32(4)), 0.25);
    expect_share(kt_equal(kt_stateless_dropout(key, ones, 0.2, NULL), F32(0)), 0.2);
    kt_tensor *dice = kt_random_uniform(g, MANY, KT_UNIFORM(-2, KT_SOME(3), .dtype = KT_I8));
    for (int face = -3; face <= 3; face++)
        expect_share(kt_equal(dice, kt_scalar_like(dice, face)), abs(face) < 3 ? 0.2 : 0);
}

Test(random, rounding_never_reaches_the_upper_bound) {
    expect_near(kt_max(kt_random_uniform(g, MANY, KT_UNIFORM(.dtype = KT_BF16)), NULL),
                VALUES(1 - 0x1p-8), 0);
    expect_near(kt_max(kt_random_uniform(g, MANY, KT_UNIFORM(0x1p23, KT_SOME(0x1p23 + 2))), NULL),
                VALUES(0x1p23 + 1), 0);
}

Test(random, dropout_shares_its_mask_with_the_gradient_alone) {
    kt_tensor *x = kt_ones(g, "x", KT_F32, KT_SHAPE(257));
    kt_tensor *y = kt_dropout(x, 0.5, NULL), *other_layer = kt_dropout(x, 0.5, NULL);
    expect_values(kt_all(kt_equal(gradient(kt_sum(y, NULL), x), y), NULL), VALUES(true));
    expect_values(kt_all(kt_equal(other_layer, y), NULL), VALUES(false));
    cr_expect_not(same(test_eval(y), test_eval(y)));
}

Test(random, noise_shape_shares_decisions) {
    kt_tensor *y =
        kt_dropout(kt_full(g, KT_F32, KT_SHAPE(3, 64, 5), 1), 0.5, KT_DROPOUT(KT_SHAPE(-1, 1)));
    expect_values(kt_max(kt_var(y, KT_REDUCE(KT_AXES(0, 2))), NULL), VALUES(0));
    cr_expect_gt(test_eval(kt_var(y, NULL)).items[0], 0.5);
}

Test(random, a_seed_fixes_the_sequence) {
    kt_tensor *a = kt_random_normal(g, KT_SHAPE(9), KT_NORMAL(.seed = KT_SOME(7)));
    kt_tensor *b = kt_random_normal(g, KT_SHAPE(9), KT_NORMAL(.seed = KT_SOME(7)));
    test_values first = test_eval(a), second = test_eval(a);
    cr_expect_not(same(first, second));
    cr_expect(same(test_eval(b), first));
    cr_expect(same(test_eval(b), second));
    cr_expect_not(
        same(test_eval(kt_random_normal(g, KT_SHAPE(9), KT_NORMAL(.seed = KT_SOME(8)))), first));
}

Test(random, the_graph_seed_restarts_ops_and_initialisers) {
    kt_tensor *x = kt_random_uniform(g, KT_SHAPE(9), NULL);
    test_values draws[3], initial[3];
    for (int i = 0; i < 3; i++) {
        cr_assert_eq(kt_set_random_seed(g, i < 2 ? 5 : 6), KT_OK);
        draws[i] = test_eval(x);
        initial[i] = test_eval(kt_random_normal_variable(g, NULL, KT_SHAPE(9), 0, 1, NULL));
    }
    cr_expect(same(draws[0], draws[1]) && !same(draws[0], draws[2]));
    cr_expect(same(initial[0], initial[1]) && !same(initial[0], initial[2]));
}

Test(random, variables_and_stateless_ops_do_not_redraw) {
    kt_tensor *v = kt_random_uniform_variable(g, "v", KT_SHAPE(9), 0, 1, NULL);
    cr_expect(kt_is_trainable(v) && same(test_eval(v), test_eval(v)));
    cr_expect_not(
        same(test_eval(v), test_eval(kt_random_uniform_variable(g, "w", KT_SHAPE(9), 0, 1, NULL))));
    kt_tensor *x = kt_stateless_random_normal(VECTOR_OF(KT_I32, 1, 2), KT_SHAPE(9), NULL);
    cr_expect(same(test_eval(x), test_eval(x)));
    cr_expect_not(same(test_eval(x), test_eval(kt_stateless_random_normal(VECTOR_OF(KT_I32, 1, 3),
                                                                          KT_SHAPE(9), NULL))));
}

Test(random, each_call_that_succeeds_counts_once) {
    kt_tensor *a = kt_random_uniform(g, KT_SCALAR, NULL), *b = kt_random_normal(g, KT_SCALAR, NULL);
    test_eval(kt_add(a, b));
    cr_expect_null(kt_eval(kt_assert(a, kt_less(a, a), "refused")));
    expect_error(g, "refused");
    test_eval(kt_in_train_phase(a, kt_scalar_like(a, 0), NULL));
    cr_expect_eq(test_element(kt_store_find(kt_graph_store(g), "keratin/random_calls"), 0), 1);
}

/* Scans down to each row, and drops from it. `user` is the options. */
static void drop_in_loops(void *user, kt_tensor *index, kt_list carries, kt_list elements,
                          kt_results *results) {
    (void)index, (void)carries;
    if (kt_ndim(elements.items[0]) > 1)
        kt_yield(results, kt_scan(g, drop_in_loops, user, KT_NO_TENSORS, elements, NULL));
    else
        kt_yield(results, KT_LIST(kt_dropout(elements.items[0], 0.5, user)));
}

Test(random, each_iteration_draws_afresh) {
    enum { ROWS = 9, WIDTH = 64 };
    kt_tensor *x = kt_ones(g, "x", KT_F32, KT_SHAPE(3, 3, WIDTH));
    kt_dropout_options seeded = *KT_DROPOUT(.seed = KT_SOME(1)), *choices[] = {NULL, &seeded};
    for (int choice = 0; choice < 2; choice++) {
        kt_list outputs =
            kt_scan(g, drop_in_loops, choices[choice], KT_NO_TENSORS, KT_LIST(x), NULL);
        cr_assert_eq(outputs.count, 1, "%s", kt_graph_error(g));
        kt_tensor *y = outputs.items[0];
        test_values masks = test_eval(y);
        for (size_t i = 0; i < ROWS; i++)
            for (size_t j = 0; j < i; j++)
                cr_expect_not(same((test_values){WIDTH, masks.items + i * WIDTH},
                                   (test_values){WIDTH, masks.items + j * WIDTH}));
        cr_expect_not(same(masks, test_eval(y)));
        expect_values(kt_all(kt_equal(gradient(y, x), y), NULL), VALUES(true));
    }
}

Test(random, errors) {
    kt_dropout(F32(1), 1, NULL);
    expect_error(g, "dropout: the level must be in [0, 1)");
    kt_dropout(F32(1), 0.5, KT_DROPOUT(KT_SHAPE(3)));
    expect_error(g, "do not broadcast");
    kt_random_uniform(g, KT_SHAPE(-2, -2), NULL);
    expect_error(g, "a size must be at least 0");
    kt_random_uniform(g, KT_SCALAR, KT_UNIFORM(0, KT_SOME(257), .dtype = KT_U8));
    expect_error(g, "[0, 257) is no range of u8");
    kt_random_uniform(g, KT_SCALAR, KT_UNIFORM(NAN));
    expect_error(g, "is no range of f32");
    kt_random_normal(g, KT_SCALAR, KT_NORMAL(.dtype = KT_I32));
    expect_error(g, "needs floats");
    kt_random_binomial(g, KT_SCALAR, KT_BINOMIAL(.seed = KT_SOME(0.5)));
    expect_error(g, "the seed must be a whole number");
    kt_stateless_random_bits(F32(1), KT_SCALAR);
    expect_error(g, "the key must be one or two integers");
    cr_expect_eq(test_eval(kt_random_uniform(g, KT_SHAPE(0, 3), NULL)).count, 0);
}
