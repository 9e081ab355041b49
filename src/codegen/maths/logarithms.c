/* log, log1p and pow. Each splits its argument into 2^e m, with m between sqrt(1/2) and sqrt(2). */
#include "codegen/convert.h"
#include "codegen/maths.h"
#include "codegen/maths/approximation.h"
#include "codegen/maths/libm.h"

/* e, in the place of a float's exponent, for a positive normal x. */
static cg_value exponent_field(codegen *cg, cg_value x) {
    cg_value root_half = bits_of(cg, cg_float_like(x, sqrt(0.5)));
    cg_value excess = cg_sub(cg, bits_of(cg, x), root_half);
    return with_int(cg, LLVMAnd, excess, -((int64_t)1 << fraction_bits(x)));
}

/* The float with the value of an integer as wide, from 0 to 2^fraction_bits. Before AVX-512, x86
 * has no such conversion for vectors of i64, so that one becomes the fraction of 2^52. */
static cg_value count_as_float(codegen *cg, cg_value count) {
    cg_value raw = from_bits(cg, count);
    if (!is_f64(raw)) return cg_convert(cg, LLVMSIToFP, count, cg_element_type(raw));
    cg_value shifter = cg_float_like(raw, 0x1p52);
    return cg_sub(cg, from_bits(cg, cg_binary(cg, LLVMOr, count, bits_of(cg, shifter))), shifter);
}

/* e as a float. Nor has x86 a signed shift of i64, so there e is first made positive. */
static cg_value exponent_of(codegen *cg, cg_value field) {
    cg_value raw = from_bits(cg, field);
    if (!is_f64(raw))
        return cg_convert(cg, LLVMSIToFP, with_int(cg, LLVMAShr, field, 23), cg_element_type(raw));
    cg_value raised = with_int(cg, LLVMLShr, with_int(cg, LLVMXor, field, INT64_MIN), 52);
    return plus(cg, count_as_float(cg, raised), -2048);
}

/* x / 2^e, where both that and x are normal or e is 0. */
static cg_value scale_down(codegen *cg, cg_value x, cg_value field) {
    return from_bits(cg, cg_sub(cg, bits_of(cg, x), field));
}

/* e as a float if x is positive and finite. Otherwise log(x), which then swamps the other terms. */
static cg_value exponent_or_limit(codegen *cg, cg_value x, cg_value field) {
    cg_value e = cg_select(cg, is(cg, x, LLVMRealOEQ, INFINITY), x, exponent_of(cg, field));
    e = cg_select(cg, is(cg, x, LLVMRealOEQ, 0), cg_float_like(x, -INFINITY), e);
    return cg_select(cg, is(cg, x, LLVMRealOGE, 0), e, cg_float_like(x, NAN));
}

typedef struct {
    cg_value e, m;
} factored;

/* Takes any x, and m is always in its range. */
static factored factor(codegen *cg, cg_value x) {
    /* The bits of a denormal, read as an integer, are the number times 2^gain. */
    int least_exponent = 1 - exponent_bias(x), gain = fraction_bits(x) - least_exponent;
    cg_value is_denormal = is(cg, x, LLVMRealOLT, ldexp(1, least_exponent));
    cg_value normal = cg_select(cg, is_denormal, count_as_float(cg, bits_of(cg, x)), x);
    cg_value field = exponent_field(cg, normal);
    cg_value lift = cg_select(cg, is_denormal, cg_float_like(x, gain), cg_float_like(x, 0));
    return (factored){cg_sub(cg, exponent_or_limit(cg, x, field), lift),
                      scale_down(cg, normal, field)};
}

/* With s = f / (2 + f), log(1 + f) = 2 atanh(s) = 2 s + s^3 q(s^2), in a third of the terms that a
 * polynomial in f would need. Since 2 s = f - s f, the rounding of s touches only a correction. */
static cg_value f64_log_of_parts(codegen *cg, cg_value e, cg_value f) {
    cg_value s = cg_binary(cg, LLVMFDiv, f, plus(cg, f, 2)), z = cg_mul(cg, s, s);
    /* For s in [-0.1716, 0.1716] */
    cg_value q =
        polynomial(cg, z,
                   COEFFICIENTS(0.6666666666666734, 0.39999999999416397, 0.28571428742126476,
                                0.22222198591134296, 0.1818356374975757, 0.15314057825793578,
                                0.14795940565100488));
    split_number ln2 = split_ln2(f);
    cg_value slope = cg_fma(cg, z, q, LLVMBuildFNeg(cg->builder, f, ""));
    cg_value correction = cg_fma(cg, s, slope, cg_mul(cg, e, cg_float_like(e, ln2.tail)));
    return times_plus(cg, e, ln2.head, cg_add(cg, f, correction));
}

/* e ln 2 + log(1 + f) */
static cg_value log_of_parts(codegen *cg, cg_value e, cg_value f) {
    if (is_f64(f)) return f64_log_of_parts(cg, e, f);
    /* log(1 + f) on [-0.2929, 0.4142] */
    cg_value p = nearly_identity(cg, f,
                                 COEFFICIENTS(-0.4999999, 0.33333945, -0.25001773, 0.19962235,
                                              -0.16570395, 0.149165, -0.14307174, 0.08737681));
    return times_plus(cg, e, LN2, p);
}

cg_value cg_log(codegen *cg, cg_value x) {
    factored parts = factor(cg, x);
    return log_of_parts(cg, parts.e, plus(cg, parts.m, -1));
}

/* The rounded 1 + x only picks e. Then m - 1 = x / 2^e + (1 / 2^e - 1) keeps all the bits of x. */
cg_value cg_log1p(codegen *cg, cg_value x) {
    cg_value sum = plus(cg, x, 1), field = exponent_field(cg, sum);
    cg_value unit = scale_down(cg, cg_float_like(x, 1), field);
    cg_value f = cg_add(cg, scale_down(cg, x, field), plus(cg, unit, -1));
    /* Where 1 + x is zero or huge these quotients leave the range, but the rounded m is as good. */
    cg_value is_huge = is(cg, x, LLVMRealOGT, ldexp(2, fraction_bits(x)));
    cg_value is_extreme = cg_binary(cg, LLVMOr, is(cg, x, LLVMRealOLE, -1), is_huge);
    f = cg_select(cg, is_extreme, plus(cg, scale_down(cg, sum, field), -1), f);
    cg_value result = log_of_parts(cg, exponent_or_limit(cg, sum, field), f);
    return cg_intrinsic(cg, "llvm.copysign", VALUES(result, x));
}

/* log2(x) in f64, for an f32. The exponent of pow magnifies its error up to 150 times. */
static cg_value precise_log2(codegen *cg, cg_value x) {
    factored parts = factor(cg, x);
    cg_value m = to_f64(cg, parts.m);
    cg_value s = cg_binary(cg, LLVMFDiv, plus(cg, m, -1), plus(cg, m, 1));
    /* log2((1 + s) / (1 - s)) / s on [-0.1716, 0.1716] */
    cg_value p = horner(cg, cg_mul(cg, s, s),
                        COEFFICIENTS(2.8853900817900913, 0.9617966733275076, 0.577083588177906,
                                     0.41167250713162407, 0.34073430759279905));
    return cg_fma(cg, s, p, to_f64(cg, parts.e));
}

/* 2^z as an f32, for an f64. The conversion overflows and underflows as it should. */
static cg_value narrow_exp2(codegen *cg, cg_value z) {
    z = clamp(cg, z, -160, 130);
    rounded k = round_product(cg, z, 1, 1023);
    /* 2^r on [-0.5, 0.5] */
    cg_value p =
        polynomial(cg, cg_sub(cg, z, k.n),
                   COEFFICIENTS(1.0000000005541658, 0.6931472057372647, 0.24022646890632482,
                                0.05550328776969823, 0.009618488957422417, 0.0013399931217728627,
                                0.0001534581190495949));
    return to_f32(cg, cg_mul(cg, p, power_of_two(cg, k)));
}

/* An f64 would need its logarithm to some 70 bits, which is left to libm. */
cg_value cg_pow(codegen *cg, cg_value x, cg_value y) {
    if (is_f64(x) || cg->target->lacks_f64) return cg_call_libm(cg, "pow", x, y);
    cg_value base = magnitude(cg, x);
    cg_value power = narrow_exp2(cg, cg_mul(cg, to_f64(cg, y), precise_log2(cg, base)));
    cg_value is_one =
        cg_binary(cg, LLVMOr, is(cg, base, LLVMRealOEQ, 1), is(cg, y, LLVMRealOEQ, 0));
    power = cg_select(cg, is_one, cg_float_like(x, 1), power);

    /* From 2^24 on, infinity included, every y is even. A NaN turns into 0.5, a fraction. */
    cg_value count = at_most(cg, magnitude(cg, y), 0x1p24);
    count = cg_select(cg, cg_fcmp(cg, LLVMRealUNO, y, y), cg_float_like(y, 0.5), count);
    cg_value whole = cg_truncate(cg, count, cg_int_type(cg, 32), true);
    cg_value is_whole =
        cg_fcmp(cg, LLVMRealOEQ, count, cg_convert(cg, LLVMSIToFP, whole, cg_element_type(y)));
    cg_value sign = cg_binary(cg, LLVMAnd, bits_of(cg, x), with_int(cg, LLVMShl, whole, 31));
    cg_value has_no_roots =
        cg_binary(cg, LLVMAnd, is(cg, x, LLVMRealOLT, 0), is(cg, x, LLVMRealOGT, -INFINITY));
    return cg_select(cg, is_whole, flip_sign(cg, power, sign),
                     cg_select(cg, has_no_roots, cg_float_like(x, NAN), power));
}
