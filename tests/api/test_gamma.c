/* lgamma against libm, and gammainc against its power series, both in long double. */
#include <float.h>

#include "tests/api/fixture.h"

GRAPH_SUITE(gamma);

enum { COUNT = 300 };

/* A variable, since a constant would be folded by the interpreter. */
static kt_tensor *operand(const double *values, int64_t count, kt_dtype dtype) {
    return kt_cast(kt_variable(g, NULL, KT_F64, KT_SHAPE(count), values, NULL), dtype);
}

static void expect_exactly(kt_tensor *got, const double *wanted, size_t count) {
    test_values values = test_eval(got);
    for (size_t i = 0; i < count; i++)
        cr_expect(values.items[i] == wanted[i] || (isnan(values.items[i]) && isnan(wanted[i])),
                  "element %zu is %g, not %g", i, values.items[i], wanted[i]);
}

Test(gamma, lgamma_agrees_with_libm) {
    double x[COUNT];
    uint64_t state = 1;
    for (size_t i = 0; i < COUNT; i++) {
        double sample = test_next_uniform(&state, -30, 30);
        x[i] = (float)(i % 3 == 0 ? sample : i % 3 == 1 ? sample / 10 : pow(10, sample));
    }
    test_values wide = test_eval(kt_lgamma(operand(x, COUNT, KT_F64)));
    test_values narrow = test_eval(kt_lgamma(operand(x, COUNT, KT_F32)));
    for (size_t i = 0; i < COUNT; i++) {
        long double exact = lgammal(x[i]);
        cr_expect(fabsl(wide.items[i] - exact) <= 2e-14 * fmaxl(fabsl(exact), 1), "at %g", x[i]);
        cr_expect(fabsl(narrow.items[i] - exact) <= FLT_EPSILON * fabsl(exact), "at %g", x[i]);
    }
}

Test(gamma, lgamma_at_its_roots_and_poles) {
    const double x[] = {1, 2, 0, -0.0, -1, -1e308, INFINITY, -INFINITY, NAN};
    const double y[] = {0, 0, INFINITY, INFINITY, INFINITY, INFINITY, INFINITY, INFINITY, NAN};
    expect_exactly(kt_lgamma(operand(x, 9, KT_F64)), y, 9);

    const double euler = 0.5772156649015329;
    kt_tensor *roots = operand(x, 2, KT_F64);
    test_values slopes = test_eval(kt_gradients(kt_lgamma(roots), KT_LIST(roots)).items[0]);
    cr_expect(fabs(slopes.items[0] + euler) < 1e-14 && fabs(slopes.items[1] - 1 + euler) < 1e-14);
}

static long double by_series(long double a, long double x) {
    long double term = 1, sum = 1;
    for (int k = 1; term > sum * LDBL_EPSILON; k++)
        sum += term *= x / (a + k);
    return sum * expl(a * logl(x) - x - lgammal(a + 1));
}

/* Half of the samples lie where P rises from 0 to 1, which is the hard part for a large a. */
Test(gamma, gammainc_agrees_with_its_series) {
    double a[COUNT], x[COUNT];
    uint64_t state = 1;
    for (size_t i = 0; i < COUNT; i++) {
        double offset = test_next_uniform(&state, -5, 5);
        a[i] = (float)pow(10, test_next_uniform(&state, -4, i % 2 ? 5 : 2));
        x[i] = (float)(i % 2 ? fabs(a[i] + offset * sqrt(a[i])) : pow(10, offset - 2));
    }
    for (kt_dtype dtype = KT_F32; dtype <= KT_F64; dtype++) {
        test_values p = test_eval(kt_gammainc(operand(a, COUNT, dtype), operand(x, COUNT, dtype)));
        for (size_t i = 0; i < COUNT; i++) {
            long double exact = by_series(a[i], x[i]);
            long double allowed =
                dtype == KT_F32 ? FLT_EPSILON * exact + FLT_MIN : 1e-12 * exact + DBL_MIN;
            cr_expect(fabsl(p.items[i] - exact) <= allowed, "P(%g, %g) in %s is %.17g, not %.17Lg",
                      a[i], x[i], kt_dtype_name(dtype), p.items[i], exact);
        }
    }
}

Test(gamma, gammainc_at_the_edges) {
    const double a[] = {2, 2, INFINITY, 1e300, 1e300, 0, INFINITY, -1, 1, NAN, 1};
    const double x[] = {0, INFINITY, 2, 1e299, 1e301, 0, INFINITY, 1, -1, 0, NAN};
    const double p[] = {0, 1, 0, 0, 1, NAN, NAN, NAN, NAN, NAN, NAN};
    expect_exactly(kt_gammainc(operand(a, 11, KT_F64), operand(x, 11, KT_F64)), p, 11);

    kt_tensor *shapes = operand((double[]){0.5, 1, 2}, 3, KT_F64);
    kt_tensor *zeros = operand((double[]){0, 0, 0}, 3, KT_F64);
    kt_list slopes = kt_gradients(kt_gammainc(shapes, zeros), KT_LIST(shapes, zeros));
    expect_exactly(slopes.items[0], (double[]){0, 0, 0}, 3);
    expect_exactly(slopes.items[1], (double[]){INFINITY, 1, 0}, 3);
}

static kt_tensor *build_lgamma(kt_list inputs, __attribute__((unused)) void *context) {
    return kt_lgamma(inputs.items[0]);
}

static kt_tensor *build_gammainc(kt_list inputs, __attribute__((unused)) void *context) {
    return kt_gammainc(inputs.items[0], inputs.items[1]);
}

Test(gamma, gradients) {
    expect_gradients(build_lgamma, NULL, KT_LIST(test_random(g, KT_F64, KT_SHAPE(9), -6, 16, 1)));
    expect_gradients(build_gammainc, NULL,
                     KT_LIST(test_random(g, KT_F64, KT_SHAPE(3, 1), 0.2, 9, 1),
                             test_random(g, KT_F64, KT_SHAPE(4), 0.2, 25, 2)));
}
