/* No softmax hands a denormal to the next product, forward or backward. */
#include <float.h>

#include "fixture.h"

SUITE(denormals);

/* Ties for the greatest logit make a sum that can push a normal term out of the range. */
enum { KEYS = 509, TIES = 40 };

static const kt_dtype dtypes[] = {KT_F32, KT_F64, KT_BF16};
#define FOR_EACH_DTYPE(name) \
    for (const kt_dtype *name = dtypes; name < dtypes + sizeof dtypes / sizeof *dtypes; name++)

static double least_normal(kt_dtype dtype) {
    return dtype == KT_F64 ? DBL_MIN : FLT_MIN;
}

/* A row that falls evenly from 0 to past the least denormal. */
static kt_tensor *falling_logits(kt_dtype dtype) {
    double logits[KEYS] = {0};
    for (int i = TIES; i < KEYS; i++)
        logits[i] = 1.25 * log(least_normal(dtype)) * (i - TIES) / (KEYS - TIES);
    return test_constant(g, dtype, KT_SHAPE(1, KEYS), (test_values){KEYS, logits});
}

static int count_denormals(kt_tensor *x) {
    test_values values = test_eval(x);
    int count = 0;
    for (size_t i = 0; i < values.count; i++)
        count += values.items[i] != 0 && fabs(values.items[i]) < least_normal(kt_tensor_dtype(x));
    return count;
}

static kt_tensor *times(kt_tensor *x, double factor) {
    return kt_multiply(x, kt_scalar_like(x, factor));
}

/* With cotangents as small as those of a mean over a large batch. */
static kt_tensor *small_gradient(kt_tensor *y, kt_tensor *x) {
    kt_tensor *cotangent = test_random(g, kt_tensor_dtype(y), kt_tensor_shape(y), -1e-6, 1e-6, 7);
    return gradient(kt_multiply(y, cotangent), x);
}

Test(denormals, a_softmax_and_its_gradient_have_none) {
    FOR_EACH_DTYPE(dtype) {
        kt_tensor *x = falling_logits(*dtype), *y = kt_softmax(x, NULL);
        cr_expect_gt(count_denormals(kt_exp(x)), 10, "the logits miss the denormal range");
        cr_expect_eq(count_denormals(y), 0);
        cr_expect_eq(count_denormals(small_gradient(y, x)), 0);
    }
}

Test(denormals, a_softmax_keeps_every_normal_weight) {
    for (int is_wide = 0; is_wide < 2; is_wide++) {
        kt_dtype dtype = is_wide ? KT_F64 : KT_F32;
        kt_tensor *x = falling_logits(dtype);
        test_values logits = test_eval(x), weights = test_eval(kt_softmax(x, NULL));
        double total = 0;
        for (int i = 0; i < KEYS; i++)
            total += exp(logits.items[i]);
        for (int i = 0; i < KEYS; i++) {
            double exact = exp(logits.items[i]) / total;
            if (exact < least_normal(dtype)) exact = 0;
            cr_expect_leq(fabs(weights.items[i] - exact), exact * (is_wide ? 1e-14 : 2e-6),
                          "weight %d is %g, not %g", i, weights.items[i], exact);
        }
    }
}

Test(denormals, the_logarithm_of_a_tiny_weight_keeps_its_gradient) {
    kt_tensor *x = F32(0, -80);
    expect_values(gradient(kt_multiply(kt_log(kt_softmax(x, NULL)), F32(0, 1)), x), VALUES(-1, 1));
}

/* The Hessian of (y0 - 1/2)^2 at its minimum is 2 (1/4, -1/4) (1/4, -1/4)^T. */
Test(denormals, a_gradient_of_zero_keeps_its_derivative) {
    kt_tensor *x = F32(0, 0), *first = F32(1, 0);
    kt_tensor *miss = kt_multiply(kt_subtract(kt_softmax(x, NULL), F32(0.5, 0.5)), first);
    kt_tensor *slope = gradient(kt_square(miss), x);
    expect_values(gradient(kt_multiply(slope, first), x), VALUES(0.125, -0.125));
}

Test(denormals, a_nan_still_spoils_its_row) {
    expect_values(kt_softmax(F32(0, -100, NAN), NULL), VALUES(NAN, NAN, NAN));
    expect_values(kt_log_softmax(F32(0, -100, NAN), NULL), VALUES(NAN, NAN, NAN));
}

Test(denormals, attention_leaves_room_for_the_next_product) {
    FOR_EACH_DTYPE(dtype) {
        kt_tensor *query = test_random(g, *dtype, KT_SHAPE(1, 3, 1, 4), -1, 1, 1);
        kt_tensor *key = test_random(g, *dtype, KT_SHAPE(1, KEYS, 1, 4), -1, 1, 2);
        kt_tensor *value = test_random(g, *dtype, KT_SHAPE(1, KEYS, 1, 4), -1, 1, 3);
        kt_tensor *bias = falling_logits(*dtype);
        for (int allows_none = 0; allows_none < 2; allows_none++) {
            const kt_attention_options *options =
                KT_ATTENTION(.bias = bias, .zero_if_no_key = allows_none);
            cr_expect_eq(count_denormals(times(kt_attention_weights(query, key, options), 1e-12)),
                         0);
            kt_tensor *y = kt_dot_product_attention(query, key, value, options);
            cr_expect_eq(count_denormals(times(small_gradient(y, bias), 1e-3)), 0);
            cr_expect_eq(count_denormals(small_gradient(y, key)), 0);
            cr_expect_eq(count_denormals(small_gradient(y, value)), 0);
        }
    }
}

Test(denormals, the_gradient_of_a_cross_entropy_has_none) {
    FOR_EACH_DTYPE(dtype) {
        kt_tensor *x = falling_logits(*dtype), *label = VECTOR_OF(KT_I32, 0);
        kt_tensor *one_hot = kt_cast(kt_equal(x, kt_scalar_like(x, 0)), *dtype);
        const kt_crossentropy_options *options = KT_CROSSENTROPY(.from_logits = 1);
        kt_tensor *losses[] = {kt_sparse_categorical_crossentropy(label, x, options),
                               kt_categorical_crossentropy(one_hot, x, options),
                               kt_multiply(kt_log_softmax(x, NULL), one_hot),
                               kt_logsumexp(x, NULL)};
        for (size_t i = 0; i < sizeof losses / sizeof *losses; i++)
            cr_expect_eq(count_denormals(times(small_gradient(losses[i], x), 1e-3)), 0, "loss %zu",
                         i);
    }
}
