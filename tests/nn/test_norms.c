/* Group normalisation, and the gradients of norms where they are 0. */
#include "fixture.h"

SUITE(norms);

static kt_tensor *in_two_groups(kt_list in, void *options) {
    return kt_group_normalization(in.items[0], 2, in.items[1], in.items[2], options);
}

Test(norms, each_group_has_its_own_statistics) {
    kt_tensor *x = kt_reshape(F64(0, 2, 10, 10, 0, 2, 30, 30), KT_SHAPE(1, 2, 4));
    kt_tensor *gamma = F64(1, 2, 3, 4), *beta = F64(0, 0, 0, 100);
    kt_group_normalization_options options = *KT_GROUP_NORMALIZATION(.epsilon = KT_SOME(0));
    expect_values(in_two_groups(KT_LIST(x, gamma, beta), &options),
                  VALUES(-1, 2, -3, 96, -1, 2, 3, 104));
    options.data_format = KT_CHANNELS_FIRST;
    expect_values(
        in_two_groups(KT_LIST(kt_prim_transpose(x, KT_AXES(0, 2, 1)), gamma, beta), &options),
        VALUES(-1, -1, 2, 2, -3, 3, 96, 104));
    expect_gradients(in_two_groups, NULL, KT_LIST(noise(KT_SHAPE(2, 2, 4)), gamma, beta));
    kt_group_normalization(x, 3, NULL, NULL, NULL);
    expect_error(g, "the channels modulo the groups");
    kt_group_normalization(x, 0, NULL, NULL, NULL);
    expect_error(g, "the number of groups");
}

static kt_tensor *row_sums(kt_tensor *x) {
    return kt_sum(x, KT_REDUCE(.axis = KT_AXES(1)));
}

static kt_tensor *power(kt_tensor *x, double exponent) {
    return kt_pow(x, kt_scalar_like(x, exponent));
}

Test(norms, a_row_of_zeros_has_gradients_of_zero) {
    kt_tensor *x = kt_reshape(F64(0, 0, 3, 4), KT_SHAPE(2, 2)), *ones = F64(1, 1);
    kt_tensor *euclidean[] = {
        kt_sqrt(row_sums(kt_square(x))),
        kt_prim_sqrt(kt_einsum("ij,ij->i", x, x)),
        kt_prim_sqrt(kt_matmul(kt_square(x), ones)),
        kt_sqrt(row_sums(kt_multiply(ones, kt_prim_pow(x, kt_scalar_like(x, 2))))),
        power(row_sums(kt_multiply(kt_multiply(x, ones), kt_multiply(x, ones))), 0.5),
        kt_hypot(kt_matmul(x, F64(1, 0)), kt_matmul(x, F64(0, 1))),
    };
    for (size_t i = 0; i < sizeof euclidean / sizeof *euclidean; i++) {
        kt_tensor *slope = gradient(euclidean[i], x);
        expect_values(slope, VALUES(0, 0, 0.6, 0.8));
        expect_values(gradient(slope, x), VALUES(0, 0, 4.0 / 125, -3.0 / 125));
    }
    const double exponents[] = {0.5, 1.5, 3, -1};
    for (size_t i = 0; i < sizeof exponents / sizeof *exponents; i++) {
        double p = exponents[i], norm = pow(pow(3, p) + pow(4, p), 1 / p);
        expect_values(gradient(power(row_sums(power(kt_abs(x), p)), 1 / p), x),
                      VALUES(0, 0, pow(3 / norm, p - 1), pow(4 / norm, p - 1)));
    }
}

Test(norms, squares_that_underflow_count_as_zero) {
    kt_tensor *x = F64(1e-200, 0);
    expect_values(gradient(kt_sqrt(kt_sum(kt_square(x), NULL)), x), VALUES(0, 0));
}

Test(norms, equal_values_have_a_flat_deviation) {
    kt_tensor *x = kt_reshape(F32(5, 5, 1, 3), KT_SHAPE(2, 2));
    kt_tensor *slope = gradient(kt_std(x, KT_REDUCE(.axis = KT_AXES(1))), x);
    expect_values(slope, VALUES(0, 0, -0.5, 0.5));
    expect_values(gradient(kt_square(slope), x), VALUES(0, 0, 0, 0));
    expect_values(gradient(kt_sqrt(kt_moments(x, KT_AXES(1), NULL).variance), x),
                  VALUES(0, 0, -0.5, 0.5));
}

Test(norms, a_discarded_quotient_by_a_norm_does_no_harm) {
    kt_tensor *x = kt_reshape(F64(0, 0, 3, 4), KT_SHAPE(2, 2));
    kt_tensor *squares = kt_sum(kt_square(x), KT_REDUCE(.axis = KT_AXES(1), .keepdims = true));
    kt_tensor *bounded = kt_minimum(kt_rsqrt(squares), kt_scalar_like(x, 10));
    expect_values(gradient(kt_multiply(x, bounded), x), VALUES(10, 10, 4.0 / 125, -3.0 / 125));
    kt_tensor *zero = kt_scalar_like(x, 0);
    kt_tensor *unit = kt_where(kt_greater(squares, zero), kt_divide(x, kt_sqrt(squares)), zero);
    expect_values(gradient(unit, x), VALUES(0, 0, 4.0 / 125, -3.0 / 125));
}

Test(norms, a_slope_that_is_really_infinite_stays_so) {
    kt_tensor *x = F64(0), *one = F64(1);
    expect_values(gradient(power(x, 0.5), x), VALUES(INFINITY));
    expect_values(gradient(kt_log(x), x), VALUES(INFINITY));
    expect_values(gradient(kt_sqrt(kt_add(kt_square(F64(0)), x)), x), VALUES(INFINITY));
    kt_tensor *difference = kt_add(F64(1), kt_multiply(kt_square(one), kt_scalar_like(x, -1)));
    expect_values(gradient(kt_sqrt(difference), one), VALUES(-INFINITY));
}

Test(norms, a_sum_of_no_exponentials_has_gradients_of_zero) {
    kt_tensor *x = kt_reshape(F64(-INFINITY, -INFINITY, 0, log(3)), KT_SHAPE(2, 2));
    kt_tensor *logarithms[] = {kt_logsumexp(x, KT_REDUCE(.axis = KT_AXES(1))),
                               kt_log(row_sums(kt_exp(x)))};
    for (size_t i = 0; i < 2; i++) {
        expect_values(logarithms[i], VALUES(-INFINITY, log(4)));
        kt_tensor *slope = gradient(kt_logsumexp(logarithms[i], NULL), x);
        expect_values(slope, VALUES(0, 0, 0.25, 0.75));
        expect_values(gradient(kt_multiply(slope, F64(1, 0)), x), VALUES(0, 0, 0.1875, -0.1875));
    }
}

Test(norms, an_angle_is_flat_at_the_origin) {
    kt_tensor *y = F64(0, 3), *x = F64(0, 4);
    expect_values(gradient(kt_atan2(y, x), y), VALUES(0, 4.0 / 25));
}
