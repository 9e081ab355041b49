/* What the maths functions are made of. Each reduces its argument to a short interval, evaluates a
 * polynomial there, and undoes the reduction. A lane depends on its own input alone.
 *
 * tests/maths/fit.py derives the polynomials, and docs/numerics.md gives the errors. */
#ifndef CODEGEN_MATHS_APPROXIMATION_H
#define CODEGEN_MATHS_APPROXIMATION_H

#include <math.h>

#include "codegen/builder.h"

#define LN2 0.6931471805599453

/* Arithmetic with constants */

static inline cg_value plus(codegen *cg, cg_value x, double number) {
    return cg_add(cg, x, cg_float_like(x, number));
}

static inline cg_value times_plus(codegen *cg, cg_value x, double factor, cg_value addend) {
    return cg_fma(cg, x, cg_float_like(x, factor), addend);
}

static inline cg_value is(codegen *cg, cg_value x, LLVMRealPredicate predicate, double number) {
    return cg_fcmp(cg, predicate, x, cg_float_like(x, number));
}

static inline cg_value with_int(codegen *cg, LLVMOpcode opcode, cg_value x, int64_t number) {
    return cg_binary(cg, opcode, x, cg_int_like(x, number));
}

/* Both bounds let a NaN through, and are one instruction on x86. */
static inline cg_value at_most(codegen *cg, cg_value x, double bound) {
    return cg_select(cg, is(cg, x, LLVMRealOGT, bound), cg_float_like(x, bound), x);
}

static inline cg_value clamp(codegen *cg, cg_value x, double low, double high) {
    x = at_most(cg, x, high);
    return cg_select(cg, is(cg, x, LLVMRealOLT, low), cg_float_like(x, low), x);
}

static inline cg_value magnitude(codegen *cg, cg_value x) {
    return cg_intrinsic(cg, "llvm.fabs", VALUES(x));
}

/* Representation */

static inline bool is_f64(cg_value x) {
    return LLVMGetTypeKind(cg_element_type(x)) == LLVMDoubleTypeKind;
}

/* Of the significand, without its leading 1. */
static inline int fraction_bits(cg_value x) {
    return is_f64(x) ? 52 : 23;
}

static inline int exponent_bias(cg_value x) {
    return is_f64(x) ? 1023 : 127;
}

static inline cg_value to_f64(codegen *cg, cg_value x) {
    return cg_convert(cg, LLVMFPExt, x, cg_memory_type(cg, KT_F64));
}

static inline cg_value to_f32(codegen *cg, cg_value x) {
    return cg_convert(cg, LLVMFPTrunc, x, cg_memory_type(cg, KT_F32));
}

static inline cg_value bits_of(codegen *cg, cg_value x) {
    return cg_convert(cg, LLVMBitCast, x, cg_int_type(cg, is_f64(x) ? 64 : 32));
}

static inline cg_value from_bits(codegen *cg, cg_value bits) {
    bool is_wide = LLVMGetIntTypeWidth(cg_element_type(bits)) == 64;
    return cg_convert(cg, LLVMBitCast, bits, cg_memory_type(cg, is_wide ? KT_F64 : KT_F32));
}

/* Negates x where the top bit of `bits` is set. */
static inline cg_value flip_sign(codegen *cg, cg_value x, cg_value bits) {
    cg_value sign = with_int(cg, LLVMAnd, bits, is_f64(x) ? INT64_MIN : INT32_MIN);
    return from_bits(cg, cg_binary(cg, LLVMXor, bits_of(cg, x), sign));
}

/* Polynomials */

/* From the constant term up. */
typedef struct {
    size_t count;
    const double *items;
} coefficients;
#define COEFFICIENTS(...) \
    ((coefficients){sizeof((double[]){__VA_ARGS__}) / sizeof(double), (double[]){__VA_ARGS__}})

static inline cg_value horner(codegen *cg, cg_value x, coefficients c) {
    cg_value sum = cg_float_like(x, c.items[c.count - 1]);
    for (size_t i = c.count - 1; i-- > 0;)
        sum = cg_fma(cg, sum, x, cg_float_like(x, c.items[i]));
    return sum;
}

/* Horner's rule in x^2 over pairs of terms: one more product, for a chain about half as long. The
 * constant term comes last, so that only one rounding has the size of the result. */
static inline cg_value polynomial(codegen *cg, cg_value x, coefficients c) {
    cg_value square = cg_mul(cg, x, x), sum = NULL;
    for (size_t pairs = c.count / 2; pairs > 0; pairs--) {
        size_t first = 2 * pairs - 1;
        cg_value pair = horner(cg, x, (coefficients){MIN(2, c.count - first), c.items + first});
        sum = sum ? cg_fma(cg, sum, square, pair) : pair;
    }
    return cg_fma(cg, sum, x, cg_float_like(x, c.items[0]));
}

/* x + x^2 q(x) */
static inline cg_value nearly_identity(codegen *cg, cg_value x, coefficients q) {
    return cg_fma(cg, polynomial(cg, x, q), cg_mul(cg, x, x), x);
}

/* Argument reduction */

typedef struct {
    cg_value n;    /* a whole number, as a float */
    cg_value bits; /* an integer whose low bits are n + bias */
} rounded;

/* Rounds x * factor by adding a number so large that the sum has no fraction. */
static inline rounded round_product(codegen *cg, cg_value x, double factor, int bias) {
    cg_value shifter = cg_float_like(x, (is_f64(x) ? 0x1.8p52 : 0x1.8p23) + bias);
    cg_value sum = factor == 1 ? cg_add(cg, x, shifter) : times_plus(cg, x, factor, shifter);
    return (rounded){cg_sub(cg, sum, shifter), bits_of(cg, sum)};
}

/* The float whose exponent field is n + bias: 0 makes zero, and all ones infinity. */
static inline cg_value power_of_two(codegen *cg, rounded k) {
    return from_bits(cg, with_int(cg, LLVMShl, k.bits, fraction_bits(k.n)));
}

typedef struct {
    double head, tail;
} split_number;

/* The head is so short that its product with any exponent of x's type is exact. */
static inline split_number split_ln2(cg_value x) {
    if (is_f64(x)) return (split_number){0x1.62e42fefa38p-1, 0x1.ef35793c7673p-45};
    return (split_number){0x1.62e4p-1, LN2 - 0x1.62e4p-1};
}

#endif
