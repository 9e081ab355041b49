#include "ir/dtype.h"

#include <math.h>
#include <string.h>

#include "runtime/for_compiler.h"

const char *dtype_short_name(kt_dtype dtype) {
    static const char *const names[] = {"?",   "bool", "i8",  "i16", "i32",  "i64", "u8",
                                        "u16", "u32",  "u64", "f16", "bf16", "f32", "f64"};
    return names[dtype_is_valid(dtype) ? dtype : 0];
}

scalar scalar_load(kt_dtype dtype, const void *data, int64_t index) {
    switch (dtype) {
    case KT_BOOL: return (scalar){.u = ((const uint8_t *)data)[index] != 0};
    case KT_I8: return (scalar){.i = ((const int8_t *)data)[index]};
    case KT_I16: return (scalar){.i = ((const int16_t *)data)[index]};
    case KT_I32: return (scalar){.i = ((const int32_t *)data)[index]};
    case KT_U8: return (scalar){.u = ((const uint8_t *)data)[index]};
    case KT_U16: return (scalar){.u = ((const uint16_t *)data)[index]};
    case KT_U32: return (scalar){.u = ((const uint32_t *)data)[index]};
    case KT_F16: return (scalar){.f = kt_rt_f16_to_f32(((const uint16_t *)data)[index])};
    case KT_BF16: return (scalar){.f = kt_rt_bf16_to_f32(((const uint16_t *)data)[index])};
    case KT_F32: return (scalar){.f = ((const float *)data)[index]};
    case KT_F64: return (scalar){.f = ((const double *)data)[index]};
    default: return (scalar){.u = ((const uint64_t *)data)[index]};
    }
}

void scalar_store(kt_dtype dtype, void *data, int64_t index, scalar value) {
    switch (dtype) {
    case KT_BOOL: ((uint8_t *)data)[index] = value.u & 1; break;
    case KT_I8:
    case KT_U8: ((uint8_t *)data)[index] = (uint8_t)value.u; break;
    case KT_I16:
    case KT_U16: ((uint16_t *)data)[index] = (uint16_t)value.u; break;
    case KT_I32:
    case KT_U32: ((uint32_t *)data)[index] = (uint32_t)value.u; break;
    case KT_F16: ((uint16_t *)data)[index] = kt_rt_f32_to_f16((float)value.f); break;
    case KT_BF16: ((uint16_t *)data)[index] = kt_rt_f32_to_bf16((float)value.f); break;
    case KT_F32: ((float *)data)[index] = (float)value.f; break;
    case KT_F64: ((double *)data)[index] = value.f; break;
    default: ((uint64_t *)data)[index] = value.u; break;
    }
}

static scalar narrowed(kt_dtype dtype, scalar value) {
    union {
        uint8_t u8;
        uint16_t u16;
        uint32_t u32;
        uint64_t u64;
        float f32;
        double f64;
    } cell;
    scalar_store(dtype, &cell, 0, value);
    return scalar_load(dtype, &cell, 0);
}

static scalar saturated(kt_dtype dtype, double value) {
    int bits = 8 * (int)kt_dtype_size(dtype) - dtype_is_signed(dtype);
    uint64_t highest = UINT64_MAX >> (64 - bits);
    if (isnan(value)) return (scalar){.u = 0};
    if (value >= ldexp(1, bits)) return (scalar){.u = highest};
    if (!dtype_is_signed(dtype)) return (scalar){.u = value > 0 ? (uint64_t)value : 0};
    return value <= -ldexp(1, bits) ? (scalar){.u = ~highest} : (scalar){.i = (int64_t)value};
}

scalar scalar_cast(kt_dtype to, kt_dtype from, scalar value) {
    if (to == KT_BOOL) return (scalar){.u = dtype_is_float(from) ? value.f != 0 : value.u != 0};
    if (dtype_is_float(from))
        return dtype_is_float(to) ? narrowed(to, value) : saturated(to, value.f);
    if (!dtype_is_float(to)) return narrowed(to, value);
    if (to == KT_F64)
        return (scalar){.f = dtype_is_signed(from) ? (double)value.i : (double)value.u};
    return narrowed(to, (scalar){.f = dtype_is_signed(from) ? (float)value.i : (float)value.u});
}
