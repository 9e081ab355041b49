/* The composed functions against libm in long double, and their gradients against differences.
 *
 * KERATIN_MATHS_SAMPLES=n takes n samples of each kind, and prints the errors. */
#include <float.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/api/fixture.h"

GRAPH_SUITE(transcendental);

#define MAX_ULP 8.0

typedef long double reference(long double x, long double y);
typedef kt_tensor *composition(kt_tensor *x, kt_tensor *y);

/* By bisection on the logarithm of the result, which keeps small ones accurate. */
static long double erfinvl(long double x) {
    long double a = fabsl(x), low = a / 2, high = 8;
    if (!(a > 0 && a < 1)) return a == 0 ? x : a == 1 ? x * INFINITY : NAN;
    for (int step = 0; step < 76; step++) {
        long double middle = sqrtl(low * high);
        *((a < 0.5 ? erfl(middle) < a : erfcl(middle) > 1 - a) ? &low : &high) = middle;
    }
    return copysignl(low, x);
}

/* Only of positive numbers, since the result cancels where it is near zero. */
static long double logaddexpl(long double x, long double y) {
    x = fabsl(x), y = fabsl(y);
    return x == y ? x + logl(2) : fmaxl(x, y) + log1pl(expl(-fabsl(x - y)));
}

static const double edges[] = {0,           DBL_TRUE_MIN, DBL_MIN, FLT_TRUE_MIN, FLT_MIN,
                               1e-20,       0.5,          1,       1 - 0x1p-24,  1 - 0x1p-53,
                               1 + 0x1p-23, 1 + 0x1p-52,  2,       89.4,         710.4,
                               0x1p28,      FLT_MAX,      DBL_MAX, INFINITY,     NAN};
enum { EDGES = 2 * sizeof edges / sizeof *edges, KINDS = 4 };

static double edge(size_t i) {
    return i % 2 ? -edges[i % EDGES / 2] : edges[i % EDGES / 2];
}

/* Of any magnitude, within 1, near 1, or as far as erfc is more than zero. */
static double sample(size_t kind, kt_dtype dtype, uint64_t *state) {
    double unit = test_next_uniform(state, -1, 1), other = test_next_uniform(state, -1, 1);
    if (kind == 0) return ldexp(unit, (int)(other * (dtype == KT_F32 ? 128 : 1024)));
    if (kind == 1) return unit;
    return kind == 2 ? 1 + ldexp(unit, (int)(-50 * fabs(other))) : 28 * unit * other;
}

/* In units of the dtype's spacing at `exact`. A wrong sign or class is infinitely far. */
static double ulp_error(double got, long double exact, kt_dtype dtype) {
    double rounded = dtype == KT_F32 ? (float)exact : (double)exact;
    if (isnan(got) || isnan(rounded)) return isnan(got) && isnan(rounded) ? 0 : INFINITY;
    if (!signbit(got) != !signbit(rounded)) return INFINITY;
    if (isinf(rounded) || exact == 0) return got == rounded ? 0 : INFINITY;
    int spacing = dtype == KT_F32 ? (int)fmax(ilogbl(exact), -126) - 23
                                  : (int)fmax(ilogbl(exact), -1022) - 52;
    return (double)ldexpl(fabsl(got - exact), -spacing);
}

static void check_accuracy(const char *name, composition *compose, reference *exact,
                           kt_dtype dtype) {
    const char *chosen = getenv("KERATIN_MATHS_SAMPLES");
    size_t pairs = (size_t)EDGES * EDGES;
    size_t count = pairs + KINDS * (chosen ? strtoul(chosen, NULL, 10) : 500);
    double *x = calloc(2 * count, sizeof *x), *y = x + count;
    cr_assert(x);
    uint64_t state = 1;
    for (size_t i = 0; i < count; i++) {
        x[i] = i < pairs ? edge(i) : sample(i % KINDS, dtype, &state);
        y[i] = i < pairs ? edge(i / EDGES) : sample(i / KINDS % KINDS, dtype, &state);
        if (dtype == KT_F32) x[i] = (float)x[i], y[i] = (float)y[i];
    }
    /* Variables, since constants would be folded by the interpreter. */
    kt_ints shape = KT_SHAPE((kt_dim)count);
    test_values got =
        test_eval(compose(kt_cast(kt_variable(g, NULL, KT_F64, shape, x, NULL), dtype),
                          kt_cast(kt_variable(g, NULL, KT_F64, shape, y, NULL), dtype)));
    double worst = 0;
    size_t at = 0;
    for (size_t i = 0; i < count; i++) {
        double error = ulp_error(got.items[i], exact(x[i], y[i]), dtype);
        if (error > worst) worst = error, at = i;
    }
    if (chosen) printf("%-9s %s %.2f ulp at %g\n", name, kt_dtype_name(dtype), worst, x[at]);
    cr_expect(worst <= MAX_ULP, "%s(%.17g, %.17g) in %s is %.17g: %g ulp", name, x[at], y[at],
              kt_dtype_name(dtype), got.items[at], worst);
    fflush(stdout);
    free(x);
}

/* `low` and `high` bound the inputs at which the gradients are checked. */
#define FUNCTION_TEST(name, composed, exact, low, high)                                        \
    static kt_tensor *compose_##name(kt_tensor *x, __attribute__((unused)) kt_tensor *y) {     \
        return composed;                                                                       \
    }                                                                                          \
    static long double exact_##name(long double x, __attribute__((unused)) long double y) {    \
        return exact;                                                                          \
    }                                                                                          \
    static kt_tensor *build_##name(kt_list inputs, __attribute__((unused)) void *context) {    \
        return kt_multiply(compose_##name(inputs.items[0], inputs.items[1]), inputs.items[1]); \
    }                                                                                          \
    Test(transcendental, name) {                                                               \
        check_accuracy(#name, compose_##name, exact_##name, KT_F32);                           \
        check_accuracy(#name, compose_##name, exact_##name, KT_F64);                           \
        expect_gradients(build_##name, NULL,                                                   \
                         KT_LIST(test_random(g, KT_F64, KT_SHAPE(3, 1), low, high, 1),         \
                                 test_random(g, KT_F64, KT_SHAPE(2), low, high, 2)));          \
    }
#define UNARY_TEST(name, low, high) FUNCTION_TEST(name, kt_##name(x), name##l(x), low, high)

/* clang-format off */
UNARY_TEST(tan, -1, 1)
UNARY_TEST(asin, -0.9, 0.9)
UNARY_TEST(acos, -0.9, 0.9)
UNARY_TEST(atan, -3, 3)
UNARY_TEST(sinh, -3, 3)
UNARY_TEST(cosh, -3, 3)
UNARY_TEST(asinh, -3, 3)
UNARY_TEST(acosh, 1.2, 4)
UNARY_TEST(atanh, -0.9, 0.9)
UNARY_TEST(erfc, -2, 2)
UNARY_TEST(erfinv, -0.9, 0.9)
UNARY_TEST(cbrt, -4, -0.5)
FUNCTION_TEST(atan2, kt_atan2(x, y), atan2l(x, y), -3, 3)
FUNCTION_TEST(hypot, kt_hypot(x, y), hypotl(x, y), -3, 3)
FUNCTION_TEST(logaddexp, kt_logaddexp(kt_abs(x), kt_abs(y)), logaddexpl(x, y), 0.5, 3)
/* clang-format on */

static kt_tensor *slope(kt_tensor *y, kt_tensor *x) {
    return kt_gradients(y, KT_LIST(x)).items[0];
}

Test(transcendental, slopes_where_a_formula_branches) {
    kt_tensor *x = floats(0, 1, -1e30), *far = floats(-INFINITY, 1, -1000);
    expect_values(slope(kt_atan(x), x), VALUES(1, 0.5, 0));
    expect_values(slope(kt_asin(x), x), VALUES(1, INFINITY, NAN));
    expect_values(slope(kt_asinh(x), x), VALUES(1, sqrt(0.5), 0));
    expect_values(slope(kt_hypot(x, number(0)), x), VALUES(0, 1, -1));
    expect_values(kt_logaddexp(far, floats(-INFINITY, -INFINITY, -1000)),
                  VALUES(-INFINITY, 1, log(2) - 1000));
    expect_values(slope(kt_logaddexp(far, floats(-INFINITY, 1, 0)), far), VALUES(0, 0.5, 0));
}

Test(transcendental, halves_round_once_and_integers_are_refused) {
    kt_tensor *angle = kt_atan(vector_of(KT_F16, VALUES(1)));
    expect_type(angle, KT_F16, KT_SHAPE(1));
    expect_same(angle, vector_of(KT_F16, VALUES(atan(1))), 0);
    expect_failure(kt_sinh(ints(1)), "needs floats");
    expect_failure(kt_atan2(floats(1), ints(1)), "the dtypes differ");
}
