/* f32 is inline code, in which each lane depends on its own input alone; f64 calls libm.
 * tests/maths/fit.py derives the polynomials, and docs/numerics.md gives the errors. */
#include "codegen/maths.h"

#include <math.h>
#include <string.h>

#define LN2 0.6931471805599453

/* Arithmetic with constants */

static cg_value plus(codegen *cg, cg_value x, double number) {
    return cg_add(cg, x, cg_float_like(x, number));
}

static cg_value times_plus(codegen *cg, cg_value x, double factor, cg_value addend) {
    return cg_fma(cg, x, cg_float_like(x, factor), addend);
}

static cg_value is(codegen *cg, cg_value x, LLVMRealPredicate predicate, double number) {
    return cg_fcmp(cg, predicate, x, cg_float_like(x, number));
}

static cg_value with_int(codegen *cg, LLVMOpcode opcode, cg_value x, int64_t number) {
    return cg_binary(cg, opcode, x, cg_int_like(x, number));
}

/* Both bounds let a NaN through, and are one instruction on x86. */
static cg_value at_most(codegen *cg, cg_value x, double bound) {
    return cg_select(cg, is(cg, x, LLVMRealOGT, bound), cg_float_like(x, bound), x);
}

static cg_value clamp(codegen *cg, cg_value x, double low, double high) {
    x = at_most(cg, x, high);
    return cg_select(cg, is(cg, x, LLVMRealOLT, low), cg_float_like(x, low), x);
}

static cg_value magnitude(codegen *cg, cg_value x) {
    return cg_intrinsic(cg, "llvm.fabs", VALUES(x));
}

/* Representation */

static bool is_f64(cg_value x) {
    return LLVMGetTypeKind(cg_element_type(x)) == LLVMDoubleTypeKind;
}

static cg_value to_f64(codegen *cg, cg_value x) {
    return cg_convert(cg, LLVMFPExt, x, cg_memory_type(cg, KT_F64));
}

static cg_value to_f32(codegen *cg, cg_value x) {
    return cg_convert(cg, LLVMFPTrunc, x, cg_memory_type(cg, KT_F32));
}

static cg_value bits_of(codegen *cg, cg_value x) {
    return cg_convert(cg, LLVMBitCast, x, cg_int_type(cg, is_f64(x) ? 64 : 32));
}

static cg_value from_bits(codegen *cg, cg_value bits) {
    bool is_wide = LLVMGetIntTypeWidth(cg_element_type(bits)) == 64;
    return cg_convert(cg, LLVMBitCast, bits, cg_memory_type(cg, is_wide ? KT_F64 : KT_F32));
}

/* Negates x where the top bit of `bits` is set. */
static cg_value flip_sign(codegen *cg, cg_value x, cg_value bits) {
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

static cg_value horner(codegen *cg, cg_value x, coefficients c) {
    cg_value sum = cg_float_like(x, c.items[c.count - 1]);
    for (size_t i = c.count - 1; i-- > 0;)
        sum = cg_fma(cg, sum, x, cg_float_like(x, c.items[i]));
    return sum;
}

/* Horner's rule in x^2 over pairs of terms: one more product, for a chain about half as long. The
 * constant term comes last, so that only one rounding has the size of the result. */
static cg_value polynomial(codegen *cg, cg_value x, coefficients c) {
    cg_value square = cg_mul(cg, x, x), sum = NULL;
    for (size_t pairs = c.count / 2; pairs > 0; pairs--) {
        size_t first = 2 * pairs - 1;
        cg_value pair = horner(cg, x, (coefficients){MIN(2, c.count - first), c.items + first});
        sum = sum ? cg_fma(cg, sum, square, pair) : pair;
    }
    return cg_fma(cg, sum, x, cg_float_like(x, c.items[0]));
}

/* Argument reduction */

typedef struct {
    cg_value n;    /* a whole number, as a float */
    cg_value bits; /* an integer whose low bits are n + bias */
} rounded;

/* Rounds x * factor by adding a number so large that the sum has no fraction. */
static rounded round_product(codegen *cg, cg_value x, double factor, int bias) {
    cg_value shifter = cg_float_like(x, (is_f64(x) ? 0x1.8p52 : 0x1.8p23) + bias);
    cg_value sum = factor == 1 ? cg_add(cg, x, shifter) : times_plus(cg, x, factor, shifter);
    return (rounded){cg_sub(cg, sum, shifter), bits_of(cg, sum)};
}

/* The f32 whose exponent field is n + bias: 0 makes zero, and 255 infinity. */
static cg_value power_of_two(codegen *cg, rounded k) {
    return from_bits(cg, with_int(cg, LLVMShl, k.bits, 23));
}

/* x + sign * n * ln 2. The first product is exact, with or without FMA. */
static cg_value add_ln2s(codegen *cg, cg_value x, int sign, cg_value n) {
    const double head = 0x1.62e4p-1;
    return times_plus(cg, n, sign * (LN2 - head), times_plus(cg, n, sign * head, x));
}

/* libm */

/* Calls the f64 function on each lane. `y` is NULL for a function of one argument. */
static cg_value call_libm(codegen *cg, const char *name, cg_value x, cg_value y) {
    LLVMTypeRef f64 = cg_memory_type(cg, KT_F64);
    unsigned lanes = MAX(cg_lanes(x), y ? cg_lanes(y) : 1);
    cg_value arguments[] = {to_f64(cg, x), y ? to_f64(cg, y) : NULL};
    cg_values list = {y ? 2 : 1, arguments};
    cg_value result;
    if (lanes == 1) {
        result = cg_call_extern(cg, name, f64, list);
    } else {
        cg_value arrays[2];
        for (size_t i = 0; i < list.count; i++)
            arrays[i] = cg_local_with(cg, cg_broadcast(cg, arguments[i], lanes));
        cg_loop lane = cg_for(cg, cg_i64(cg, 0), cg_i64(cg, lanes));
        for (size_t i = 0; i < list.count; i++)
            arguments[i] = cg_load(cg, f64, cg_address(cg, f64, arrays[i], lane.index));
        cg_store(cg, cg_call_extern(cg, name, f64, list),
                 cg_address(cg, f64, arrays[0], lane.index));
        cg_end_for(cg, lane);
        result = cg_read(cg, arrays[0]);
    }
    return is_f64(x) ? result : to_f32(cg, result);
}

/* Branches if any lane holds. The weights keep the spills around a call off the usual path. */
static cg_branch if_rarely_any(codegen *cg, cg_value condition) {
    cg_value mask =
        LLVMBuildBitCast(cg->builder, condition, cg_int_type(cg, cg_lanes(condition)), "");
    LLVMBasicBlockRef before = LLVMGetInsertBlock(cg->builder);
    cg_branch branch = cg_if(cg, cg_icmp(cg, LLVMIntNE, mask, cg_int_like(mask, 0)));
    LLVMMetadataRef weights[] = {
        LLVMMDStringInContext2(cg->context, "branch_weights", strlen("branch_weights")),
        LLVMValueAsMetadata(cg_i32(cg, 1)), LLVMValueAsMetadata(cg_i32(cg, 1 << 20))};
    LLVMMetadataRef node = LLVMMDNodeInContext2(cg->context, weights, COUNT_OF(weights));
    LLVMSetMetadata(LLVMGetBasicBlockTerminator(before),
                    LLVMGetMDKindIDInContext(cg->context, "prof", strlen("prof")),
                    LLVMMetadataAsValue(cg->context, node));
    return branch;
}

/* Exponentials. Each splits its argument into n ln 2 + r, with |r| <= ln 2 / 2. */

cg_value cg_exp(codegen *cg, cg_value x) {
    if (is_f64(x)) return call_libm(cg, "exp", x, NULL);
    x = clamp(cg, x, -151 * LN2, 89);
    rounded k = round_product(cg, x, 1 / LN2, 126);
    /* 2 e^r on [-0.3467, 0.3467] */
    cg_value p =
        horner(cg, add_ln2s(cg, x, -1, k.n),
               COEFFICIENTS(2, 1.9999989, 0.9999829, 0.33336347, 0.083797075, 0.016525283));

    /* The result is p * 2^(n - 1). For x < 0 the second factor borrows 2^25 from the first, so it
     * is normal, or zero at the lower bound: a masked logit makes no denormal and no underflow. */
    cg_value loan = cg_select(cg, is(cg, x, LLVMRealOLT, 0), cg_i32(cg, 25 << 23), cg_i32(cg, 0));
    cg_value scale = cg_add(cg, bits_of(cg, power_of_two(cg, k)), loan);
    return cg_mul(cg, from_bits(cg, cg_sub(cg, bits_of(cg, p), loan)), from_bits(cg, scale));
}

/* x + x^2 q(x) */
static cg_value nearly_identity(codegen *cg, cg_value x, coefficients q) {
    return cg_fma(cg, polynomial(cg, x, q), cg_mul(cg, x, x), x);
}

cg_value cg_expm1(codegen *cg, cg_value x) {
    if (is_f64(x)) return call_libm(cg, "expm1", x, NULL);
    cg_value bounded = clamp(cg, x, -20, 89);
    rounded k = round_product(cg, bounded, 1 / LN2, 126);
    /* e^r - 1 on [-0.3467, 0.3467] */
    cg_value p = nearly_identity(
        cg, add_ln2s(cg, bounded, -1, k.n),
        COEFFICIENTS(0.49999997, 0.16666546, 0.041667435, 0.008366259, 0.0013870646));

    /* Half of 2^n p + (2^n - 1), since 2^n may overflow where the result does not. */
    cg_value scale = power_of_two(cg, k);
    cg_value half = cg_fma(cg, scale, p, plus(cg, scale, -0.5));
    cg_value is_tiny = is(cg, magnitude(cg, x), LLVMRealOLT, 0x1p-25);
    return cg_select(cg, is_tiny, x, cg_add(cg, half, half));
}

/* e^r / (e^r + 2^-n), with all terms scaled by 2^-24. That keeps 2^-n finite while the result is
 * denormal, and makes it infinite at the lower bound. */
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

/* With 2 |x| = n ln 2 + 2 r, this is (e^2r - 2^-n) / (e^2r + 2^-n). One part of ln 2 is enough,
 * because the slope falls faster than the error in r grows. */
cg_value cg_tanh(codegen *cg, cg_value x) {
    if (is_f64(x)) return call_libm(cg, "tanh", x, NULL);
    cg_value a = at_most(cg, magnitude(cg, x), 10);
    rounded minus = round_product(cg, a, -2 / LN2, 126);
    /* (e^2r - 1) / 2 on [-0.1733, 0.1733] */
    cg_value p =
        nearly_identity(cg, times_plus(cg, minus.n, LN2 / 2, a),
                        COEFFICIENTS(0.99999994, 0.66666186, 0.33333948, 0.13386014, 0.044386066));
    cg_value tail = power_of_two(cg, minus);
    cg_value top = cg_add(cg, p, cg_sub(cg, cg_float_like(x, 0.5), tail));
    /* Built from the numerator, the denominator shares its rounding, which then cancels near 1. */
    cg_value ratio = cg_binary(cg, LLVMFDiv, top, times_plus(cg, tail, 2, top));
    return flip_sign(cg, ratio, bits_of(cg, x));
}

cg_value cg_erf(codegen *cg, cg_value x) {
    if (is_f64(x)) return call_libm(cg, "erf", x, NULL);
    cg_value a = at_most(cg, magnitude(cg, x), 4);
    /* erf(a) / a - 1 for a in [0, 1] */
    cg_value excess = horner(cg, cg_mul(cg, a, a),
                             COEFFICIENTS(0.12837914, -0.3761237, 0.11280483, -0.02671877,
                                          0.0049251406, -0.00056588236));
    cg_value near = cg_fma(cg, a, excess, a);

    /* erfc(a)^(1/4) for a in [1, 4]. The root is smooth enough to do without an exponential. */
    cg_value root =
        polynomial(cg, plus(cg, a, -1),
                   COEFFICIENTS(0.62976956, -0.4154904, 0.0043949005, 0.05044623, -0.0028631273,
                                -0.006544472, 0.0019955945, -0.00018631837));
    cg_value square = cg_mul(cg, root, root);
    cg_value far = cg_fma(cg, LLVMBuildFNeg(cg->builder, square, ""), square, cg_float_like(x, 1));
    return flip_sign(cg, cg_select(cg, is(cg, a, LLVMRealOLT, 1), near, far), bits_of(cg, x));
}

/* Logarithms. Each splits its argument into 2^e m, with m between sqrt(1/2) and sqrt(2). */

/* e << 23, for a positive normal x. */
static cg_value exponent_field(codegen *cg, cg_value x) {
    const int32_t root_half = 0x3f3504f3;
    return with_int(cg, LLVMAnd, with_int(cg, LLVMSub, bits_of(cg, x), root_half), -(1 << 23));
}

/* x / 2^e, where both that and x are normal or e is 0. */
static cg_value scale_down(codegen *cg, cg_value x, cg_value field) {
    return from_bits(cg, cg_sub(cg, bits_of(cg, x), field));
}

/* e as a float if x is positive and finite. Otherwise log(x), which then swamps the other terms. */
static cg_value exponent_or_limit(codegen *cg, cg_value x, cg_value field) {
    cg_value e = cg_convert(cg, LLVMSIToFP, with_int(cg, LLVMAShr, field, 23), cg_element_type(x));
    e = cg_select(cg, is(cg, x, LLVMRealOEQ, INFINITY), x, e);
    e = cg_select(cg, is(cg, x, LLVMRealOEQ, 0), cg_float_like(x, -INFINITY), e);
    return cg_select(cg, is(cg, x, LLVMRealOGE, 0), e, cg_float_like(x, NAN));
}

typedef struct {
    cg_value e, m;
} factored;

/* Takes any x, and m is always in its range. */
static factored factor(codegen *cg, cg_value x) {
    /* The bits of a denormal, read as an integer, are the number times 2^149. */
    cg_value is_denormal = is(cg, x, LLVMRealOLT, 0x1p-126);
    cg_value lifted = cg_convert(cg, LLVMSIToFP, bits_of(cg, x), cg_element_type(x));
    cg_value normal = cg_select(cg, is_denormal, lifted, x);
    cg_value field = exponent_field(cg, normal);
    cg_value lift = cg_select(cg, is_denormal, cg_float_like(x, 149), cg_float_like(x, 0));
    return (factored){cg_sub(cg, exponent_or_limit(cg, x, field), lift),
                      scale_down(cg, normal, field)};
}

/* e ln 2 + log(1 + f) */
static cg_value log_of_parts(codegen *cg, cg_value e, cg_value f) {
    /* log(1 + f) on [-0.2929, 0.4142] */
    cg_value p = nearly_identity(cg, f,
                                 COEFFICIENTS(-0.4999999, 0.33333945, -0.25001773, 0.19962235,
                                              -0.16570395, 0.149165, -0.14307174, 0.08737681));
    return times_plus(cg, e, LN2, p);
}

cg_value cg_log(codegen *cg, cg_value x) {
    if (is_f64(x)) return call_libm(cg, "log", x, NULL);
    factored parts = factor(cg, x);
    return log_of_parts(cg, parts.e, plus(cg, parts.m, -1));
}

/* The rounded 1 + x only picks e. Then m - 1 = x / 2^e + (1 / 2^e - 1) keeps all the bits of x. */
cg_value cg_log1p(codegen *cg, cg_value x) {
    if (is_f64(x)) return call_libm(cg, "log1p", x, NULL);
    cg_value sum = plus(cg, x, 1), field = exponent_field(cg, sum);
    cg_value unit = scale_down(cg, cg_float_like(x, 1), field);
    cg_value f = cg_add(cg, scale_down(cg, x, field), plus(cg, unit, -1));
    /* Where 1 + x is zero or huge these quotients leave the range, but the rounded m is as good. */
    cg_value is_extreme =
        cg_binary(cg, LLVMOr, is(cg, x, LLVMRealOLE, -1), is(cg, x, LLVMRealOGT, 0x1p24));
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
    return to_f32(cg, cg_mul(cg, p, from_bits(cg, with_int(cg, LLVMShl, k.bits, 52))));
}

cg_value cg_pow(codegen *cg, cg_value x, cg_value y) {
    if (is_f64(x)) return call_libm(cg, "pow", x, y);
    cg_value base = magnitude(cg, x);
    cg_value power = narrow_exp2(cg, cg_mul(cg, to_f64(cg, y), precise_log2(cg, base)));
    cg_value is_one =
        cg_binary(cg, LLVMOr, is(cg, base, LLVMRealOEQ, 1), is(cg, y, LLVMRealOEQ, 0));
    power = cg_select(cg, is_one, cg_float_like(x, 1), power);

    /* From 2^24 on, infinity included, every y is even. A NaN turns into 0.5, a fraction. */
    cg_value count = at_most(cg, magnitude(cg, y), 0x1p24);
    count = cg_select(cg, cg_fcmp(cg, LLVMRealUNO, y, y), cg_float_like(y, 0.5), count);
    cg_value whole = cg_convert(cg, LLVMFPToSI, count, cg_int_type(cg, 32));
    cg_value is_whole =
        cg_fcmp(cg, LLVMRealOEQ, count, cg_convert(cg, LLVMSIToFP, whole, cg_element_type(y)));
    cg_value sign = cg_binary(cg, LLVMAnd, bits_of(cg, x), with_int(cg, LLVMShl, whole, 31));
    cg_value has_no_roots =
        cg_binary(cg, LLVMAnd, is(cg, x, LLVMRealOLT, 0), is(cg, x, LLVMRealOGT, -INFINITY));
    return cg_select(cg, is_whole, flip_sign(cg, power, sign),
                     cg_select(cg, has_no_roots, cg_float_like(x, NAN), power));
}

/* Sine and cosine */

/* sin(x + phase * pi), which libm knows as `name`. An f32 can lie very close to a multiple of pi,
 * so the work is in f64, where two parts of pi serve up to 2^24. */
static cg_value sinusoid(codegen *cg, const char *name, cg_value x, double phase) {
    if (is_f64(x)) return call_libm(cg, name, x, NULL);
    const double pi_head = 0x1.921fb54p1, pi_tail = 0x1.10b4611a62633p-29, pi = pi_head + pi_tail;
    cg_value wide = to_f64(cg, x);
    rounded k = round_product(cg, phase ? plus(cg, wide, phase * pi) : wide, 1 / pi, 0);
    cg_value n = phase ? plus(cg, k.n, -phase) : k.n;
    cg_value r = times_plus(cg, n, -pi_tail, times_plus(cg, n, -pi_head, wide));
    /* sin(r) / r on [-pi / 2, pi / 2] */
    cg_value p = horner(cg, cg_mul(cg, r, r),
                        COEFFICIENTS(0.999999994686387, -0.1666665668064464, 0.008333025043436523,
                                     -0.0001980741121453177, 2.60188547442916e-06));
    cg_value usual = to_f32(cg, flip_sign(cg, cg_mul(cg, r, p), with_int(cg, LLVMShl, k.bits, 63)));

    cg_value result = cg_local_with(cg, usual);
    cg_value is_huge = is(cg, magnitude(cg, x), LLVMRealOGT, 0x1p24);
    cg_branch branch = if_rarely_any(cg, is_huge);
    cg_store(cg, cg_select(cg, is_huge, call_libm(cg, name, x, NULL), usual), result);
    cg_end_if(cg, branch);
    return cg_read(cg, result);
}

cg_value cg_sin(codegen *cg, cg_value x) {
    return sinusoid(cg, "sin", x, 0);
}

cg_value cg_cos(codegen *cg, cg_value x) {
    return sinusoid(cg, "cos", x, 0.5);
}
