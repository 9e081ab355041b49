/* exp and its kin. Each splits its argument into n ln 2 + r, with |r| <= ln 2 / 2. */
#include "codegen/maths.h"
#include "codegen/maths/approximation.h"

/* x + sign * n * ln 2. The first product is exact, with or without FMA. */
static cg_value add_ln2s(codegen *cg, cg_value x, int sign, cg_value n) {
    split_number ln2 = split_ln2(x);
    return times_plus(cg, n, sign * ln2.tail, times_plus(cg, n, sign * ln2.head, x));
}

/* A little past the point where e^x overflows. */
static double overflow_bound(cg_value x) {
    return is_f64(x) ? 710 : 89;
}

/* 2 e^r on [-0.3467, 0.3467] */
static cg_value twice_exp(codegen *cg, cg_value r) {
    if (is_f64(r))
        return polynomial(cg, r,
                          COEFFICIENTS(2, 2, 1.0000000000000024, 0.33333333333332965,
                                       0.08333333333303922, 0.01666666666690312,
                                       0.0027777777891961424, 0.00039682539193251553,
                                       4.9602981903790566e-05, 5.511501560316939e-06,
                                       5.526188111466654e-07, 5.004896431158072e-08));
    return horner(cg, r,
                  COEFFICIENTS(2, 1.9999989, 0.9999829, 0.33336347, 0.083797075, 0.016525283));
}

/* The result is 2 e^r * 2^(n - 1). For x < 0 the second factor borrows from the exponent of the
 * first, so it is normal, or zero at the lower bound: a masked logit makes no denormal and no
 * underflow. */
cg_value cg_exp(codegen *cg, cg_value x) {
    int bias = exponent_bias(x) - 1, borrowed = fraction_bits(x) + 2;
    x = clamp(cg, x, -(bias + borrowed) * LN2, overflow_bound(x));
    rounded k = round_product(cg, x, 1 / LN2, bias);
    cg_value p = twice_exp(cg, add_ln2s(cg, x, -1, k.n));

    cg_value field = cg_int_like(k.bits, (int64_t)borrowed << fraction_bits(x));
    cg_value loan = cg_select(cg, is(cg, x, LLVMRealOLT, 0), field, cg_int_like(field, 0));
    cg_value scale = cg_add(cg, bits_of(cg, power_of_two(cg, k)), loan);
    return cg_mul(cg, from_bits(cg, cg_sub(cg, bits_of(cg, p), loan)), from_bits(cg, scale));
}

/* e^r - 1 on [-0.3467, 0.3467] */
static cg_value small_expm1(codegen *cg, cg_value r) {
    if (is_f64(r))
        return nearly_identity(cg, r,
                               COEFFICIENTS(0.5, 0.16666666666666677, 0.04166666666666661,
                                            0.00833333333332146, 0.0013888888888923807,
                                            0.00019841269886493974, 2.4801587237485607e-05,
                                            2.7557243880116815e-06, 2.7557352988239743e-07,
                                            2.5109141752496816e-08, 2.0889447825885602e-09));
    return nearly_identity(
        cg, r, COEFFICIENTS(0.49999997, 0.16666546, 0.041667435, 0.008366259, 0.0013870646));
}

cg_value cg_expm1(codegen *cg, cg_value x) {
    cg_value bounded = clamp(cg, x, is_f64(x) ? -40 : -20, overflow_bound(x));
    rounded k = round_product(cg, bounded, 1 / LN2, exponent_bias(x) - 1);
    cg_value p = small_expm1(cg, add_ln2s(cg, bounded, -1, k.n));

    /* Half of 2^n p + (2^n - 1), since 2^n may overflow where the result does not. */
    cg_value scale = power_of_two(cg, k);
    cg_value half = cg_fma(cg, scale, p, plus(cg, scale, -0.5));
    cg_value is_tiny = is(cg, magnitude(cg, x), LLVMRealOLT, ldexp(0.25, -fraction_bits(x)));
    return cg_select(cg, is_tiny, x, cg_add(cg, half, half));
}

/* In f32, e^r / (e^r + 2^-n), with all terms scaled by 2^-24. That keeps 2^-n finite while the
 * result is denormal, and makes it infinite at the lower bound. */
cg_value cg_logistic(codegen *cg, cg_value x) {
    if (is_f64(x)) {
        cg_value decay = cg_exp(cg, LLVMBuildFNeg(cg->builder, magnitude(cg, x), ""));
        cg_value top = cg_select(cg, is(cg, x, LLVMRealOLT, 0), decay, cg_float_like(x, 1));
        return cg_binary(cg, LLVMFDiv, top, plus(cg, decay, 1));
    }
    x = clamp(cg, x, -152 * LN2, 20);
    rounded minus = round_product(cg, x, -1 / LN2, 127 - 24);
    /* 2^-24 e^r on [-0.3467, 0.3467] */
    cg_value p = polynomial(cg, add_ln2s(cg, x, 1, minus.n),
                            COEFFICIENTS(0x1p-24, 5.9604645e-08, 2.9802319e-08, 9.934021e-09,
                                         2.483622e-09, 4.988116e-10, 8.2379055e-11));
    return cg_binary(cg, LLVMFDiv, p, cg_add(cg, p, power_of_two(cg, minus)));
}

/* (e^2r - 1) / 2 on [-0.1733, 0.1733] */
static cg_value half_expm1_of_twice(codegen *cg, cg_value r) {
    if (is_f64(r))
        return nearly_identity(cg, r,
                               COEFFICIENTS(1.0, 0.6666666666666671, 0.33333333333333287,
                                            0.13333333333314337, 0.04444444444455618,
                                            0.012698412727356143, 0.0031746031663981576,
                                            0.0007054654433309905, 0.0001410936472997875,
                                            2.571176115455674e-05, 4.278158914741371e-06));
    return nearly_identity(
        cg, r, COEFFICIENTS(0.99999994, 0.66666186, 0.33333948, 0.13386014, 0.044386066));
}

/* With 2 |x| = n ln 2 + 2 r, this is (e^2r - 2^-n) / (e^2r + 2^-n). One part of ln 2 is enough,
 * because the slope falls faster than the error in r grows. */
cg_value cg_tanh(codegen *cg, cg_value x) {
    cg_value a = at_most(cg, magnitude(cg, x), is_f64(x) ? 20 : 10);
    rounded minus = round_product(cg, a, -2 / LN2, exponent_bias(x) - 1);
    cg_value p = half_expm1_of_twice(cg, times_plus(cg, minus.n, LN2 / 2, a));
    cg_value tail = power_of_two(cg, minus);
    cg_value top = cg_add(cg, p, cg_sub(cg, cg_float_like(x, 0.5), tail));
    /* Built from the numerator, the denominator shares its rounding, which then cancels near 1. */
    cg_value ratio = cg_binary(cg, LLVMFDiv, top, times_plus(cg, tail, 2, top));
    return flip_sign(cg, ratio, bits_of(cg, x));
}
