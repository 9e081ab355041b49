/* The inline f32 functions against libm in f64, on each target that this machine runs.
 *
 * KERATIN_MATHS_STRIDE=n sweeps every nth bit pattern, so 1 is exhaustive, and prints the errors.
 */
#include <criterion/criterion.h>
#include <fenv.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernel.h"
#include "sinusoids.h"

#define MAX_ULP 3.0

/* A block is a multiple of every lane count in use. */
enum { BLOCK = 48 * 64, DEFAULT_STRIDE = 4099, MAX_TARGETS = 3 };

static double logistic(double x) {
    return x < 0 ? exp(x) / (1 + exp(x)) : 1 / (1 + exp(-x));
}

/* X(name, reference) */
#define UNARY_FUNCTIONS(X) \
    X(exp, exp)            \
    X(expm1, expm1)        \
    X(log, log)            \
    X(log1p, log1p)        \
    X(tanh, tanh)          \
    X(logistic, logistic)  \
    X(erf, erf)            \
    X(sin, remembered_sin) \
    X(cos, remembered_cos)

typedef struct {
    const char *name;
    emitter *emit;
    double (*reference)(double x, double y);
} function;

#define X(name, reference)                                                                     \
    static cg_value emit_##name(codegen *cg, cg_value x, __attribute__((unused)) cg_value y) { \
        return cg_##name(cg, x);                                                               \
    }                                                                                          \
    static double reference_##name(double x, __attribute__((unused)) double y) {               \
        return reference(x);                                                                   \
    }
UNARY_FUNCTIONS(X)
#undef X

#define X(name, reference) {#name, emit_##name, reference_##name},
static const function functions[] = {UNARY_FUNCTIONS(X){"pow", cg_pow, pow}};
#undef X

/* Comparing */

static float from_bits(uint32_t bits) {
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

static uint64_t bits_of(double x) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

/* Equal bits, but any NaN is as good as another. */
static bool same(double a, double b) {
    return isnan(a) ? isnan(b) : bits_of(a) == bits_of(b);
}

/* In units of the spacing of f32 at `exact`. A wrong sign or class is infinitely far. It has no
 * calls, so that loops over it vectorize. */
static inline double ulp_error(double got, double exact) {
    const uint64_t binade = MAX(bits_of(exact) & bits_of(INFINITY), bits_of(FLT_MIN));
    const uint64_t reciprocal = bits_of(0x1p23) - binade + bits_of(1);
    double ulps_per_unit, rounded = (float)exact;
    memcpy(&ulps_per_unit, &reciprocal, sizeof ulps_per_unit);
    bool is_ordinary = (fabs(got) <= FLT_MAX) & (fabs(rounded) <= FLT_MAX) & (exact != 0) &
                       ((int64_t)(bits_of(got) ^ bits_of(exact)) >= 0);
    bool is_same = (bits_of(got) == bits_of(rounded)) | ((got != got) & (exact != exact));
    double error = fabs(got - exact) * ulps_per_unit, mismatch = is_same ? 0 : INFINITY;
    return is_ordinary ? error : mismatch;
}

/* Inputs */

typedef struct {
    float x[BLOCK], y[BLOCK];
} block;

/* The edges of the format, and the places where an algorithm changes its course. */
static const float landmarks[] = {
    0,         FLT_TRUE_MIN, FLT_MIN,   0x1p-25, 0.1732868, 0.2928932, 0.3465736,
    0.4142136, 0.5,          0.7071068, 1,       1.4142135, 1.5707964, 2,
    3,         3.1415927,    4,         10,      20,        87.33655,  88.72284,
    89,        103.97208,    104.66522, 105.358, 252.89821, 505.79642, 0x1p23,
    0x1p24,    0x1p31,       0x1p126,   0x1p127, FLT_MAX,   INFINITY,  NAN};
enum { SPECIALS = 6 * COUNT_OF(landmarks) };

/* Each landmark and its two neighbours, with both signs. */
static float special(uint64_t index) {
    float x = landmarks[index / 6 % COUNT_OF(landmarks)];
    if (index % 3) x = nextafterf(x, index % 3 == 1 ? 0 : INFINITY);
    return index % 2 ? -x : x;
}

static void fill_specials(block *in, uint64_t first) {
    for (size_t i = 0; i < BLOCK; i++) {
        in->x[i] = special(first + i);
        in->y[i] = special((first + i) / SPECIALS);
    }
}

static void fill_sweep(block *in, uint64_t first, uint64_t stride, uint32_t sign) {
    for (uint32_t i = 0; i < BLOCK; i++)
        in->x[i] = from_bits((((uint32_t)first + i) * (uint32_t)stride) ^ sign);
}

/* y puts x^y anywhere from underflow to overflow. Every other one is whole, as a negative x needs.
 */
static void fill_exponents(block *in, uint64_t first) {
    for (size_t i = 0; i < BLOCK; i++) {
        uint32_t scattered = (uint32_t)((first + i) * 0x9e3779b97f4a7c15 >> 32);
        float y = (float)(scattered * 0x1p-32 * 285 - 155) / log2f(fabsf(in->x[i]));
        in->y[i] = i % 2 ? rintf(y) : y;
    }
}

/* Accuracy */

typedef struct {
    const target *cpu;
    kernel compiled;
    double worst;
    float x, y;
} trial;

static void measure(const function *f, trial *trials, const block *in) {
    double exact[BLOCK];
    for (size_t i = 0; i < BLOCK; i++)
        exact[i] = f->reference(in->x[i], in->y[i]);
    for (trial *t = trials; t->cpu; t++) {
        float got[BLOCK];
        t->compiled.run(got, in->x, in->y, BLOCK);
        int64_t worse = 0;
        for (size_t i = 0; i < BLOCK; i++)
            worse += ulp_error(got[i], exact[i]) > t->worst;
        for (size_t i = 0; worse && i < BLOCK; i++) {
            double error = ulp_error(got[i], exact[i]);
            if (error > t->worst) *t = (trial){t->cpu, t->compiled, error, in->x[i], in->y[i]};
        }
    }
}

static void check_accuracy(const char *name) {
    const function *f = functions;
    while (strcmp(f->name, name) != 0)
        f++;
    const char *chosen = getenv("KERATIN_MATHS_STRIDE");
    uint64_t stride = chosen ? strtoull(chosen, NULL, 10) : DEFAULT_STRIDE;
    cr_assert(stride > 0 && stride <= UINT32_MAX, "KERATIN_MATHS_STRIDE is out of range");

    trial trials[MAX_TARGETS + 1] = {0};
    const target *cpu;
    for (size_t i = 0; (cpu = host_target(i)); i++)
        trials[i] = (trial){cpu, kernel_compile(cpu, f->emit, KT_F32, cpu->vector_bytes / 4)};
    block in;
    for (uint64_t first = 0; first < SPECIALS * SPECIALS; first += BLOCK) {
        fill_specials(&in, first);
        measure(f, trials, &in);
    }
    for (uint64_t first = 0; first * stride <= INT32_MAX; first += BLOCK)
        for (uint32_t is_negative = 0; is_negative < 2; is_negative++) {
            fill_sweep(&in, first, stride, is_negative << 31);
            if (f->emit == cg_pow) fill_exponents(&in, first);
            measure(f, trials, &in);
        }
    for (trial *t = trials; t->cpu; t++) {
        if (chosen) printf("%-8s %-6s %.4f ulp at %.9g\n", name, t->cpu->name, t->worst, t->x);
        cr_expect(t->worst <= MAX_ULP, "%s on %s: %g ulp at x = %.9g, y = %.9g", name, t->cpu->name,
                  t->worst, t->x, t->y);
        code_free(t->compiled.code);
    }
    fflush(stdout);
}

#define X(name, reference)     \
    Test(accuracy, name) {     \
        check_accuracy(#name); \
    }
UNARY_FUNCTIONS(X)
X(pow, pow)
#undef X

/* Lanes */

static void check_lanes(const function *f, const target *cpu, unsigned lanes, kernel scalar) {
    kernel vector = kernel_compile(cpu, f->emit, KT_F32, lanes);
    block in;
    float expected[BLOCK], got[BLOCK];
    for (uint64_t round = 0; round < 32; round++) {
        /* This stride makes neighbours of large and small numbers. */
        fill_sweep(&in, round * BLOCK, 0x3779b97f, 0);
        fill_exponents(&in, round * BLOCK);
        if (round % 2 == 0) fill_specials(&in, round / 2 * BLOCK);
        scalar.run(expected, in.x, in.y, BLOCK);
        vector.run(got, in.x, in.y, BLOCK);
        for (size_t i = 0; i < BLOCK; i++)
            if (!same(got[i], expected[i]))
                cr_assert_fail("%s(%a, %a) on %s: %a alone, %a in %u lanes", f->name, in.x[i],
                               in.y[i], cpu->name, expected[i], got[i], lanes);
    }
    code_free(vector.code);
}

Test(lanes, give_the_bits_of_a_scalar) {
    static const unsigned widths[] = {3, 4, 8, 16};
    const target *cpu;
    for (size_t t = 0; (cpu = host_target(t)); t++)
        for (const function *f = functions; f < functions + COUNT_OF(functions); f++) {
            kernel scalar = kernel_compile(cpu, f->emit, KT_F32, 1);
            for (size_t i = 0; i < COUNT_OF(widths); i++)
                check_lanes(f, cpu, widths[i], scalar);
            code_free(scalar.code);
        }
}

/* Exact results */

static cg_value emit_cube(codegen *cg, cg_value x, __attribute__((unused)) cg_value y) {
    return cg_pow(cg, x, LLVMConstReal(cg_element_type(x), 3));
}

static cg_value emit_power_of_minus_two(codegen *cg, __attribute__((unused)) cg_value x,
                                        cg_value y) {
    return cg_pow(cg, LLVMConstReal(cg_element_type(y), -2), y);
}

static const struct {
    emitter *emit;
    float x, y, result;
} exact_cases[] = {
    {emit_exp, 0, 0, 1},
    {emit_exp, -1e9f, 0, 0},
    {emit_exp, -INFINITY, 0, 0},
    {emit_expm1, -INFINITY, 0, -1},
    {emit_expm1, FLT_TRUE_MIN, 0, FLT_TRUE_MIN},
    {emit_log1p, -FLT_TRUE_MIN, 0, -FLT_TRUE_MIN},
    {emit_tanh, FLT_TRUE_MIN, 0, FLT_TRUE_MIN},
    {emit_tanh, INFINITY, 0, 1},
    {emit_tanh, -INFINITY, 0, -1},
    {emit_logistic, 0, 0, 0.5},
    {emit_logistic, INFINITY, 0, 1},
    {emit_logistic, -1e9f, 0, 0},
    {emit_erf, INFINITY, 0, 1},
    {emit_erf, -INFINITY, 0, -1},
    {emit_cos, 0, 0, 1},
    {emit_cos, 3.1415927, 0, -1},
    {emit_sin, 1.5707964, 0, 1},
    {cg_pow, NAN, 0, 1},
    {cg_pow, 1, NAN, 1},
    {cg_pow, -1, INFINITY, 1},
    {cg_pow, 10, 10, 1e10},
    {cg_pow, 49, 0.5, 7},
    {cg_pow, 2, -149, FLT_TRUE_MIN},
    {cg_pow, FLT_MAX, 1, FLT_MAX},
    {emit_cube, -255, 0, -16581375},
    {emit_power_of_minus_two, 0, -3, -0.125},
};

/* A very negative input must not underflow on the way either, since that is slow on some CPUs. */
Test(exact, limits_and_representable_results) {
    const target *cpu;
    for (size_t t = 0; (cpu = host_target(t)); t++)
        for (size_t i = 0; i < COUNT_OF(exact_cases); i++) {
            float x[4] = {exact_cases[i].x}, y[4] = {exact_cases[i].y}, got[4];
            kernel k = kernel_compile(cpu, exact_cases[i].emit, KT_F32, 4);
            feclearexcept(FE_UNDERFLOW);
            k.run(got, x, y, 4);
            cr_expect(same(got[0], exact_cases[i].result), "case %zu on %s: %a", i, cpu->name,
                      got[0]);
            if (exact_cases[i].x <= -1e9f)
                cr_expect(!fetestexcept(FE_UNDERFLOW), "case %zu on %s underflows", i, cpu->name);
            code_free(k.code);
        }
}
