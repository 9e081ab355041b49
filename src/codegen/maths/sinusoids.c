/* sin and cos. Each computes sin(x + quarters * pi / 2), for 0 or 1 quarters. */
#include "codegen/maths.h"
#include "codegen/maths/approximation.h"
#include "codegen/maths/libm.h"

/* Up to here, a few parts of pi reduce an argument. A larger one needs up to 1,200 bits of it. */
#define LARGEST_INLINE 0x1p24

/* An f32 can lie very close to a multiple of pi, so the work is in f64. */
static cg_value f32_sinusoid(codegen *cg, cg_value x, int quarters) {
    const double pi_head = 0x1.921fb54p1, pi_tail = 0x1.10b4611a62633p-29, pi = pi_head + pi_tail;
    double phase = quarters / 2.0;
    cg_value wide = to_f64(cg, x);
    rounded k = round_product(cg, phase ? plus(cg, wide, phase * pi) : wide, 1 / pi, 0);
    cg_value n = phase ? plus(cg, k.n, -phase) : k.n;
    cg_value r = times_plus(cg, n, -pi_tail, times_plus(cg, n, -pi_head, wide));
    /* sin(r) / r on [-pi / 2, pi / 2] */
    cg_value p = horner(cg, cg_mul(cg, r, r),
                        COEFFICIENTS(0.999999994686387, -0.1666665668064464, 0.008333025043436523,
                                     -0.0001980741121453177, 2.60188547442916e-06));
    return to_f32(cg, flip_sign(cg, cg_mul(cg, r, p), with_int(cg, LLVMShl, k.bits, 63)));
}

typedef struct {
    cg_value high, low;
} unrounded_sum;

/* x - n pi / 2. An f64 can come within 2^-61 of such a multiple, so pi has 140 bits. Its first
 * three parts give exact products, with or without FMA, and the first two exact differences. */
static unrounded_sum less_quarters(codegen *cg, cg_value x, cg_value n) {
    static const double half_pi[] = {0x1.921fb54p0, 0x1.10b462p-30, -0x1.cb3b39ap-55,
                                     0x1.45c06e0e68948p-86};
    cg_value exact = times_plus(cg, n, -half_pi[1], times_plus(cg, n, -half_pi[0], x));
    cg_value high = times_plus(cg, n, -half_pi[2], exact);
    cg_value rounded_off = times_plus(cg, n, -half_pi[2], cg_sub(cg, exact, high));
    return (unrounded_sum){high, times_plus(cg, n, -half_pi[3], rounded_off)};
}

/* With x = n pi / 2 + r, the result is sin r, cos r, -sin r or -cos r, by n + quarters. */
static cg_value f64_sinusoid(codegen *cg, cg_value x, int quarters) {
    cg_value a = magnitude(cg, x);
    rounded k = round_product(cg, a, 2 / 3.141592653589793, 0);
    unrounded_sum r = less_quarters(cg, a, k.n);
    cg_value z = cg_mul(cg, r.high, r.high);

    /* (sin r - r) / r^3 and (cos r - 1) / r^2 on [-pi / 4, pi / 4] */
    cg_value s = polynomial(cg, z,
                            COEFFICIENTS(-0.16666666666666632, 0.008333333333322493,
                                         -0.00019841269829861487, 2.755731370838557e-06,
                                         -2.505076046101943e-08, 1.5896921790058982e-10));
    cg_value c = polynomial(cg, z,
                            COEFFICIENTS(-0.5, 0.041666666666666595, -0.0013888888888873461,
                                         2.480158728911982e-05, -2.755731425868504e-07,
                                         2.0875711707745265e-09, -1.1359097344282381e-11));
    cg_value sine = cg_add(cg, r.high, cg_fma(cg, cg_mul(cg, r.high, z), s, r.low));
    cg_value drop = LLVMBuildFNeg(cg->builder, cg_mul(cg, r.high, r.low), "");
    cg_value cosine = plus(cg, cg_fma(cg, z, c, drop), 1);

    cg_value quadrant = with_int(cg, LLVMAdd, k.bits, quarters);
    cg_value odd_bit = with_int(cg, LLVMShl, quadrant, 63);
    cg_value is_odd = cg_icmp(cg, LLVMIntSLT, odd_bit, cg_int_like(odd_bit, 0));
    cg_value result =
        flip_sign(cg, cg_select(cg, is_odd, cosine, sine), with_int(cg, LLVMShl, quadrant, 62));
    return quarters ? result : flip_sign(cg, result, bits_of(cg, x));
}

static cg_value sinusoid(codegen *cg, const char *libm_name, cg_value x, int quarters) {
    if (cg->target->lacks_f64) return cg_call_libm(cg, libm_name, x, NULL);
    cg_value usual = (is_f64(x) ? f64_sinusoid : f32_sinusoid)(cg, x, quarters);
    cg_value is_huge = is(cg, magnitude(cg, x), LLVMRealOGT, LARGEST_INLINE);
    return cg_call_libm_where(cg, is_huge, libm_name, x, usual);
}

cg_value cg_sin(codegen *cg, cg_value x) {
    return sinusoid(cg, "sin", x, 0);
}

cg_value cg_cos(codegen *cg, cg_value x) {
    return sinusoid(cg, "cos", x, 1);
}
