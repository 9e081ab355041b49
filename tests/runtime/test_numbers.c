#include "runtime/for_compiler.h"

#include <criterion/criterion.h>
#include <math.h>

/* The known-answer vectors of Random123. */
Test(philox, known_answers) {
    cr_expect_eq(kt_rt_philox(0, 0, 0), 0xe169c58d6627e8d5);
    cr_expect_eq(kt_rt_philox(UINT64_MAX, UINT64_MAX, UINT64_MAX), 0x41c83b0e408f276d);
    cr_expect_eq(kt_rt_philox(0x85a308d3243f6a88, 0x0370734413198a2e, 0x299f31d0a4093822),
                 0x94fdccebd16cfe09);
}

typedef struct {
    int fraction_bits, bias;
    float (*widen)(uint16_t);
    uint16_t (*narrow)(float);
} half_format;

static double defined_value(half_format format, int bits) {
    int exponent = bits >> format.fraction_bits;
    double fraction = ldexp(bits & ((1 << format.fraction_bits) - 1), -format.fraction_bits);
    return exponent ? ldexp(1 + fraction, exponent - format.bias)
                    : ldexp(fraction, 1 - format.bias);
}

static bool narrows_to(half_format format, float value, int bits) {
    return format.narrow(value) == bits && format.narrow(-value) == (bits | 0x8000);
}

/* Every finite value, the tie above it, and the floats on both sides of that tie. */
static void check_format(half_format format) {
    int infinity = (2 * format.bias + 1) << format.fraction_bits;
    for (int bits = 0; bits < infinity; bits++) {
        float value = (float)defined_value(format, bits);
        float tie = (float)((value + defined_value(format, bits + 1)) / 2);
        bool right = format.widen(bits) == value && format.widen(bits | 0x8000) == -value &&
                     narrows_to(format, value, bits) && narrows_to(format, tie, bits + bits % 2) &&
                     narrows_to(format, nextafterf(tie, 0), bits) &&
                     narrows_to(format, nextafterf(tie, INFINITY), bits + 1);
        if (!right) cr_assert_fail("wrong at %#x", bits);
    }
    cr_expect_eq(format.widen(infinity), INFINITY);
    cr_expect(narrows_to(format, INFINITY, infinity));
    cr_expect(signbit(format.widen(0x8000)));
    cr_expect(isnan(format.widen(infinity + 1)));

    union {
        uint32_t bits;
        float value;
    } low_payload = {0x7f800001}, full_payload = {0x7fffffff};
    cr_expect(isnan(format.widen(format.narrow(low_payload.value))));
    cr_expect(isnan(format.widen(format.narrow(full_payload.value))));
}

Test(half, f16_rounds_to_nearest_even) {
    check_format((half_format){10, 15, kt_rt_f16_to_f32, kt_rt_f32_to_f16});
    cr_expect_eq(kt_rt_f32_to_f16(1e10F), 0x7c00);
    cr_expect_eq(kt_rt_f32_to_f16(1e-30F), 0);
}

Test(half, bf16_rounds_to_nearest_even) {
    check_format((half_format){7, 127, kt_rt_bf16_to_f32, kt_rt_f32_to_bf16});
}

Test(dtype, sizes_and_names) {
    cr_expect_eq(kt_dtype_size(KT_BF16), 2);
    cr_expect_str_eq(kt_dtype_name(KT_U64), "uint64");
    for (kt_dtype dtype = KT_BOOL; dtype <= KT_F64; dtype++)
        cr_expect(kt_dtype_size(dtype) && kt_dtype_name(dtype));
    kt_dtype unreal[] = {KT_DEFAULT_DTYPE, (kt_dtype)-1, (kt_dtype)(KT_F64 + 1)};
    for (int i = 0; i < 3; i++)
        cr_expect(!kt_dtype_size(unreal[i]) && !kt_dtype_name(unreal[i]));
}

#if defined(__x86_64__) && __GNUC__ >= 12
Test(cpu, agrees_with_the_c_compiler) {
    kt_rt_features expected = 0;
    if (__builtin_cpu_supports("x86-64-v3"))
        expected |= KT_RT_AVX2 | (__builtin_cpu_supports("avxvnni") ? KT_RT_AVX_VNNI : 0);
    if (__builtin_cpu_supports("x86-64-v4"))
        expected |= KT_RT_AVX512 | (__builtin_cpu_supports("avx512vnni") ? KT_RT_AVX512_VNNI : 0);
    cr_expect_eq(kt_rt_host_features(), expected);
}
#endif
