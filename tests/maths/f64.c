/* The f64 functions against libm in long double, on each target that this machine runs.
 *
 * KERATIN_MATHS_SAMPLES=n draws n inputs from each source, and prints the errors. */
#include <criterion/criterion.h>
#include <fenv.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernel.h"

/* A block is a multiple of every lane count in use. */
enum { BLOCK = 24 * 64, DEFAULT_SAMPLES = 16 * BLOCK, MAX_TARGETS = 3 };

#define HALF_PI 1.57079632679489661923132169163975144L
#define LN2 0.693147180559945309417232121458176568L

static long double logisticl(long double x) {
    return x < 0 ? expl(x) / (1 + expl(x)) : 1 / (1 + expl(-x));
}

/* X(name, most ulp, low, high, period): the function varies between low and high, and its reduction
 * cancels or changes course at the multiples of the period. */
#define FUNCTIONS(X)                      \
    X(exp, 1.5, -746, 710, LN2 / 2)       \
    X(expm1, 2, -40, 710, LN2 / 2)        \
    X(log, 1.5, 0, 4, 1)                  \
    X(log1p, 2, -1, 3, 1)                 \
    X(tanh, 3, -20, 20, LN2 / 4)          \
    X(logistic, 3, -746, 40, LN2 / 2)     \
    X(erf, 3, -6, 6, 1)                   \
    X(sin, 1.5, -0x1p24, 0x1p24, HALF_PI) \
    X(cos, 1.5, -0x1p24, 0x1p24, HALF_PI)

typedef struct {
    const char *name;
    emitter *emit;
    long double (*reference)(long double x);
    double most_ulp, low, high;
    long double period;
} function;

#define X(name, ...)                                                                           \
    static cg_value emit_##name(codegen *cg, cg_value x, __attribute__((unused)) cg_value y) { \
        return cg_##name(cg, x);                                                               \
    }                                                                                          \
    static const function f64_##name = {#name, emit_##name, name##l, __VA_ARGS__};
FUNCTIONS(X)
#undef X

#define X(name, ...) &f64_##name,
static const function *const functions[] = {FUNCTIONS(X)};
#undef X

/* A huge angle gets libm's own f64 result, whatever its error. */
static long double expected_result(const function *f, double x) {
    if (f == &f64_sin && fabs(x) > f->high) return sin(x);
    if (f == &f64_cos && fabs(x) > f->high) return cos(x);
    return f->reference(x);
}

static bool same(double a, double b) {
    return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}

/* In units of the spacing of f64 at `exact`. A wrong sign or class is infinitely far. */
static double ulp_error(double got, long double exact) {
    if (!isfinite(got) || !isfinite((double)exact) || exact == 0 ||
        !signbit(got) != !signbit(exact))
        return same(got, (double)exact) ? 0 : INFINITY;
    int exponent = MAX(ilogbl(exact), DBL_MIN_EXP - 1);
    return (double)ldexpl(fabsl(got - exact), DBL_MANT_DIG - 1 - exponent);
}

/* Inputs. Each source makes one from its index. */

/* The edges of the format, the places where an algorithm changes its course, and the numbers below
 * 64 and of all that lie closest to a multiple of pi / 2. */
static const double landmarks[] = {0,
                                   DBL_TRUE_MIN,
                                   DBL_MIN,
                                   0x1p-537,
                                   0x1p-54,
                                   0x1p-53,
                                   0x1p-27,
                                   0.2928932188134525,
                                   0.41421356237309503,
                                   0.5,
                                   0.7071067811865476,
                                   0.7853981633974483,
                                   1,
                                   1.4142135623730951,
                                   2,
                                   6,
                                   20,
                                   40,
                                   708.3964185322641,
                                   709.782712893384,
                                   710,
                                   744.4400719213812,
                                   745.1332191019411,
                                   745.8263662825011,
                                   0x1p24,
                                   0x1p52,
                                   0x1p53,
                                   0x1p54,
                                   0x1p1022,
                                   0x1p1023,
                                   DBL_MAX,
                                   INFINITY,
                                   NAN,
                                   0x1.6c6cbc45dc8dep5,
                                   0x1.6ac5b262ca1ffp849};

/* x or one of its two neighbours. */
static double beside(double x, uint64_t index) {
    return index % 3 ? nextafter(x, index % 3 == 1 ? 0 : copysign(INFINITY, x)) : x;
}

static uint64_t scrambled(uint64_t index) {
    for (int round = 0; round < 3; round++)
        index = (index ^ index >> 31) * 0x9e3779b97f4a7c15 + 1;
    return index;
}

/* In [-1, 1), with all the bits of a small number too. */
static double signed_fraction(uint64_t index) {
    return (double)(int64_t)scrambled(index) * 0x1p-63;
}

typedef double source(const function *f, uint64_t index);

static double at_a_landmark(__attribute__((unused)) const function *f, uint64_t index) {
    return beside(landmarks[index / 6 % COUNT_OF(landmarks)], index) * (index % 2 ? -1 : 1);
}

static double near_a_landmark(const function *f, uint64_t index) {
    double x = at_a_landmark(f, index);
    return x + x * ldexp(signed_fraction(index), -(int)(scrambled(~index) % 50));
}

static double any_bits(__attribute__((unused)) const function *f, uint64_t index) {
    uint64_t bits = scrambled(index);
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

static double in_range(const function *f, uint64_t index) {
    return f->low + fabs(signed_fraction(index)) * (f->high - f->low);
}

static double of_usual_size(__attribute__((unused)) const function *f, uint64_t index) {
    return ldexp(signed_fraction(index), 4 - (int)(index % 8));
}

/* Every multiple in turn. */
static double at_a_period(const function *f, uint64_t index) {
    uint64_t count = (uint64_t)(fmax(-f->low, f->high) / f->period) + 1;
    double x = (double)((index % count + 1) * f->period);
    return beside(scrambled(index) >> 63 ? -x : x, index / count);
}

static source *const sources[] = {at_a_landmark, near_a_landmark, any_bits,
                                  in_range,      of_usual_size,   at_a_period};

static void fill(double *x, const function *f, source *draw, uint64_t first) {
    for (size_t i = 0; i < BLOCK; i++)
        x[i] = draw(f, first + i);
}

/* Accuracy */

typedef struct {
    const target *cpu;
    kernel compiled;
    double worst, x;
} trial;

static void measure(const function *f, trial *trials, const double *x) {
    long double exact[BLOCK];
    for (size_t i = 0; i < BLOCK; i++)
        exact[i] = expected_result(f, x[i]);
    for (trial *t = trials; t->cpu; t++) {
        double got[BLOCK];
        t->compiled.run(got, x, x, BLOCK);
        for (size_t i = 0; i < BLOCK; i++) {
            double error = ulp_error(got[i], exact[i]);
            if (error > t->worst) *t = (trial){t->cpu, t->compiled, error, x[i]};
        }
    }
}

static void check_accuracy(const function *f) {
    const char *chosen = getenv("KERATIN_MATHS_SAMPLES");
    uint64_t samples = chosen ? strtoull(chosen, NULL, 10) : DEFAULT_SAMPLES;
    cr_assert(samples > 0, "KERATIN_MATHS_SAMPLES is no count");

    trial trials[MAX_TARGETS + 1] = {0};
    const target *cpu;
    for (size_t i = 0; (cpu = host_target(i)); i++)
        trials[i] = (trial){cpu, kernel_compile(cpu, f->emit, KT_F64, cpu->vector_bytes / 8)};
    for (size_t s = 0; s < COUNT_OF(sources); s++) {
        uint64_t count = sources[s] == at_a_landmark ? 6 * COUNT_OF(landmarks) : samples;
        for (uint64_t first = 0; first < count; first += BLOCK) {
            double x[BLOCK];
            fill(x, f, sources[s], first);
            measure(f, trials, x);
        }
    }
    for (trial *t = trials; t->cpu; t++) {
        if (chosen) printf("%-8s %-6s %.4f ulp at %.17g\n", f->name, t->cpu->name, t->worst, t->x);
        cr_expect(t->worst <= f->most_ulp, "%s on %s: %g ulp at %a", f->name, t->cpu->name,
                  t->worst, t->x);
        code_free(t->compiled.code);
    }
    fflush(stdout);
}

#define X(name, ...)                 \
    Test(f64_accuracy, name) {       \
        check_accuracy(&f64_##name); \
    }
FUNCTIONS(X)
#undef X

static void check_lanes(const function *f, const target *cpu, unsigned lanes, kernel scalar) {
    kernel vector = kernel_compile(cpu, f->emit, KT_F64, lanes);
    for (size_t s = 0; s < COUNT_OF(sources); s++) {
        double x[BLOCK], expected[BLOCK], got[BLOCK];
        fill(x, f, sources[s], 0);
        scalar.run(expected, x, x, BLOCK);
        vector.run(got, x, x, BLOCK);
        for (size_t i = 0; i < BLOCK; i++)
            if (!same(got[i], expected[i]))
                cr_assert_fail("%s(%a) on %s: %a alone, %a in %u lanes", f->name, x[i], cpu->name,
                               expected[i], got[i], lanes);
    }
    code_free(vector.code);
}

Test(f64, lanes_give_the_bits_of_a_scalar) {
    const target *cpu;
    for (size_t t = 0; (cpu = host_target(t)); t++)
        for (size_t i = 0; i < COUNT_OF(functions); i++) {
            kernel scalar = kernel_compile(cpu, functions[i]->emit, KT_F64, 1);
            check_lanes(functions[i], cpu, 3, scalar);
            check_lanes(functions[i], cpu, 8, scalar);
            code_free(scalar.code);
        }
}

static const struct {
    emitter *emit;
    double x, result;
} exact_cases[] = {
    {emit_exp, 0, 1},
    {emit_exp, -745, DBL_TRUE_MIN},
    {emit_exp, -1e9, 0},
    {emit_expm1, -1e9, -1},
    {emit_expm1, DBL_TRUE_MIN, DBL_TRUE_MIN},
    {emit_log1p, -DBL_TRUE_MIN, -DBL_TRUE_MIN},
    {emit_tanh, DBL_TRUE_MIN, DBL_TRUE_MIN},
    {emit_tanh, INFINITY, 1},
    {emit_tanh, -1e9, -1},
    {emit_logistic, 0, 0.5},
    {emit_logistic, INFINITY, 1},
    {emit_logistic, -1e9, 0},
    {emit_erf, INFINITY, 1},
    {emit_erf, -1e9, -1},
    {emit_cos, 0, 1},
    {emit_cos, (double)(2 * HALF_PI), -1},
    {emit_sin, (double)HALF_PI, 1},
    {emit_sin, DBL_TRUE_MIN, DBL_TRUE_MIN},
};

Test(f64, limits_are_exact_and_do_not_underflow) {
    const target *cpu;
    for (size_t t = 0; (cpu = host_target(t)); t++)
        for (size_t i = 0; i < COUNT_OF(exact_cases); i++) {
            double x[2] = {exact_cases[i].x}, got[2];
            kernel k = kernel_compile(cpu, exact_cases[i].emit, KT_F64, 2);
            feclearexcept(FE_UNDERFLOW);
            k.run(got, x, x, 2);
            cr_expect(x[0] > -1e9 || !fetestexcept(FE_UNDERFLOW), "case %zu on %s underflows", i,
                      cpu->name);
            cr_expect(same(got[0], exact_cases[i].result), "case %zu on %s: %a", i, cpu->name,
                      got[0]);
            code_free(k.code);
        }
}

Test(f64, only_huge_angles_call_libm) {
    const target *cpu;
    for (size_t t = 0; (cpu = host_target(t)); t++)
        for (size_t i = 0; i < COUNT_OF(functions); i++) {
            const function *f = functions[i];
            kernel k = kernel_compile(cpu, f->emit, KT_F64, 4);
            double x[BLOCK], got[BLOCK];
            fill(x, f, in_range, 0);
            x[5] = 1e300;
            libm_calls = 0;
            k.run(got, x, x, BLOCK);
            cr_expect_eq(libm_calls, f == &f64_sin || f == &f64_cos ? 4 : 0,
                         "%s on %s makes %zu calls", f->name, cpu->name, libm_calls);
            code_free(k.code);
        }
}

Test(f64, pow_is_that_of_libm) {
    double x[BLOCK], y[BLOCK], got[BLOCK];
    fill(x, NULL, at_a_landmark, 0);
    for (size_t i = 0; i < BLOCK; i++)
        y[i] = at_a_landmark(NULL, scrambled(i) >> 32);
    for (unsigned lanes = 1; lanes <= 3; lanes++) {
        kernel k = kernel_compile(target_find(NULL), cg_pow, KT_F64, lanes);
        k.run(got, x, y, BLOCK);
        for (size_t i = 0; i < BLOCK; i++)
            cr_expect(same(got[i], pow(x[i], y[i])), "pow(%a, %a) is %a", x[i], y[i], got[i]);
        code_free(k.code);
    }
}
