/* The 16-bit floats. No result depends on the thread's rounding or denormal mode. */
#include "runtime/for_compiler.h"

typedef union {
    float value;
    uint32_t bits;
} f32_view;

enum {
    F32_MAGNITUDE = 0x7fffffff,
    F32_INFINITY = 0x7f800000,
    F32_QUIET = 0x00400000,
    F16_INFINITY = 0x7c00,
    F16_QUIET = 0x0200,
    F16_BIAS_GAP = 127 - 15,
    F16_DROPPED_BITS = 23 - 10
};

static uint32_t shift_to_nearest_even(uint32_t bits, uint32_t shift) {
    uint32_t is_odd = (bits >> shift) & 1;
    return (bits + (1U << (shift - 1)) - 1 + is_odd) >> shift;
}

float kt_rt_f16_to_f32(uint16_t bits) {
    uint32_t magnitude = bits & 0x7fffU;
    f32_view wide = {.bits = magnitude << F16_DROPPED_BITS};
    if (magnitude >= F16_INFINITY)
        wide.bits |= F32_INFINITY | (magnitude > F16_INFINITY ? F32_QUIET : 0);
    else if (magnitude >= 0x0400)
        wide.bits += F16_BIAS_GAP << 23;
    else
        wide.value = (float)(int32_t)magnitude * 0x1p-24F; /* exact, and normal in f32 */
    wide.bits |= (bits & 0x8000U) << 16;
    return wide.value;
}

float kt_rt_bf16_to_f32(uint16_t bits) {
    return (f32_view){.bits = (uint32_t)bits << 16}.value;
}

static uint32_t f16_magnitude(uint32_t magnitude) {
    uint32_t exponent = magnitude >> 23;
    uint32_t fraction = magnitude & 0x7fffff;
    if (magnitude > F32_INFINITY) return F16_INFINITY | F16_QUIET | fraction >> F16_DROPPED_BITS;
    if (exponent > F16_BIAS_GAP + 30) return F16_INFINITY;
    /* A carry out of the fraction raises the exponent, up to infinity, as it should. */
    if (exponent > F16_BIAS_GAP)
        return shift_to_nearest_even(magnitude - (F16_BIAS_GAP << 23), F16_DROPPED_BITS);
    uint32_t shift = F16_DROPPED_BITS + 1 + F16_BIAS_GAP - exponent;
    return shift > 24 ? 0 : shift_to_nearest_even(fraction | 1U << 23, shift);
}

uint16_t kt_rt_f32_to_f16(float value) {
    uint32_t bits = (f32_view){.value = value}.bits;
    return (uint16_t)((bits >> 16 & 0x8000) | f16_magnitude(bits & F32_MAGNITUDE));
}

uint16_t kt_rt_f32_to_bf16(float value) {
    uint32_t bits = (f32_view){.value = value}.bits;
    if ((bits & F32_MAGNITUDE) > F32_INFINITY) return (uint16_t)((bits | F32_QUIET) >> 16);
    return (uint16_t)shift_to_nearest_even(bits, 16);
}
