#include "codegen/convert.h"

#include <math.h>

cg_value cg_constant(codegen *cg, kt_dtype dtype, scalar value) {
    cg_value zero = LLVMConstNull(cg_register_type(cg, dtype));
    return dtype_is_float(dtype) ? cg_float_like(zero, value.f) : cg_int_like(zero, value.i);
}

/* Where the CPU has no instruction for it, f16 and bf16 convert by integer arithmetic, which needs
 * no library. */

enum {
    F32_INFINITY = 0x7F800000,
    F16_INFINITY = 0x7C00,
    F16_LEAST_NORMAL = 0x0400,
    F16_SHIFT = 23 - 10,
    F16_REBIAS = (127 - 15) << 23,
};

static cg_value with(codegen *cg, cg_value x, LLVMOpcode opcode, int64_t number) {
    return cg_binary(cg, opcode, x, cg_int_like(x, number));
}

static cg_value is_below(codegen *cg, cg_value x, int64_t number) {
    return cg_icmp(cg, LLVMIntSLT, x, cg_int_like(x, number));
}

static cg_value bits_of(codegen *cg, cg_value x) {
    return cg_convert(cg, LLVMBitCast, x, cg_int_type(cg, 32));
}

static cg_value float_of(codegen *cg, cg_value bits) {
    return cg_convert(cg, LLVMBitCast, bits, cg_memory_type(cg, KT_F32));
}

static cg_value shift_to_even(codegen *cg, cg_value bits, int count) {
    cg_value is_odd = with(cg, with(cg, bits, LLVMLShr, count), LLVMAnd, 1);
    cg_value raised = cg_add(cg, with(cg, bits, LLVMAdd, (1 << (count - 1)) - 1), is_odd);
    return with(cg, raised, LLVMLShr, count);
}

static cg_value widen_f16(codegen *cg, cg_value half) {
    cg_value magnitude = with(cg, half, LLVMAnd, 0x7FFF);
    cg_value shifted = with(cg, magnitude, LLVMShl, F16_SHIFT);
    cg_value count = cg_convert(cg, LLVMSIToFP, magnitude, cg_memory_type(cg, KT_F32));
    cg_value denormal = bits_of(cg, cg_mul(cg, count, cg_float_like(count, 0x1p-24)));
    cg_value bits =
        cg_select(cg, is_below(cg, magnitude, F16_INFINITY), with(cg, shifted, LLVMAdd, F16_REBIAS),
                  with(cg, shifted, LLVMOr, F32_INFINITY));
    bits = cg_select(cg, is_below(cg, magnitude, F16_LEAST_NORMAL), denormal, bits);
    return cg_binary(cg, LLVMOr, bits, with(cg, with(cg, half, LLVMAnd, 0x8000), LLVMShl, 16));
}

static cg_value narrow_to_f16(codegen *cg, cg_value x) {
    cg_value bits = bits_of(cg, x), magnitude = with(cg, bits, LLVMAnd, INT32_MAX);
    cg_value normal = shift_to_even(cg, with(cg, magnitude, LLVMSub, F16_REBIAS), F16_SHIFT);
    /* The last place of 0.5 in f32 is the least f16, so this sum does the rounding. */
    cg_value aligned = cg_add(cg, float_of(cg, magnitude), cg_float_like(x, 0.5));
    cg_value denormal = with(cg, bits_of(cg, aligned), LLVMAnd, 0xFFFF);
    cg_value half = cg_intrinsic(cg, "llvm.smin", VALUES(normal, cg_int_like(bits, F16_INFINITY)));
    half = cg_select(cg, is_below(cg, magnitude, F16_REBIAS + (1 << 23)), denormal, half);
    half = cg_select(cg, cg_fcmp(cg, LLVMRealUNO, x, x), cg_int_like(bits, 0x7E00), half);
    return cg_binary(cg, LLVMOr, half, with(cg, with(cg, bits, LLVMLShr, 16), LLVMAnd, 0x8000));
}

static cg_value narrow_to_bf16(codegen *cg, cg_value x) {
    cg_value bits = bits_of(cg, x), quiet = with(cg, with(cg, bits, LLVMLShr, 16), LLVMOr, 0x40);
    return cg_select(cg, cg_fcmp(cg, LLVMRealUNO, x, x), quiet, shift_to_even(cg, bits, 16));
}

/* These two keep a half in the low bits of an i32. */
static cg_value widen(codegen *cg, kt_dtype dtype, cg_value half) {
    return float_of(cg, dtype == KT_F16 ? widen_f16(cg, half) : with(cg, half, LLVMShl, 16));
}

static cg_value narrow(codegen *cg, kt_dtype dtype, cg_value x) {
    return dtype == KT_F16 ? narrow_to_f16(cg, x) : narrow_to_bf16(cg, x);
}

static bool is_native(const codegen *cg, kt_dtype dtype) {
    return dtype == KT_F16 && cg->target->converts_f16;
}

cg_value cg_from_memory(codegen *cg, kt_dtype dtype, cg_value stored) {
    if (dtype == KT_BOOL) return cg_icmp(cg, LLVMIntNE, stored, cg_int_like(stored, 0));
    if (!dtype_is_half(dtype)) return stored;
    if (!is_native(cg, dtype))
        return widen(cg, dtype, cg_resize_int(cg, stored, cg_int_type(cg, 32), false));
    cg_value half = cg_convert(cg, LLVMBitCast, stored, LLVMHalfTypeInContext(cg->context));
    return cg_convert(cg, LLVMFPExt, half, cg_memory_type(cg, KT_F32));
}

cg_value cg_to_memory(codegen *cg, kt_dtype dtype, cg_value value) {
    if (is_native(cg, dtype)) {
        cg_value half = cg_convert(cg, LLVMFPTrunc, value, LLVMHalfTypeInContext(cg->context));
        return cg_convert(cg, LLVMBitCast, half, cg_memory_type(cg, dtype));
    }
    if (dtype_is_half(dtype))
        value = narrow(cg, dtype, value);
    else if (dtype != KT_BOOL)
        return value;
    return cg_resize_int(cg, value, cg_memory_type(cg, dtype), false);
}

cg_value cg_round_to(codegen *cg, kt_dtype dtype, cg_value value) {
    if (is_native(cg, dtype)) return cg_from_memory(cg, dtype, cg_to_memory(cg, dtype, value));
    return dtype_is_half(dtype) ? widen(cg, dtype, narrow(cg, dtype, value)) : value;
}

/* QEMU 7.2, which is Debian 12's, aborts on RISC-V's vfcvt.rtz. So there a vector is made whole
 * first, and then converted in the present rounding mode. */
cg_value cg_truncate(codegen *cg, cg_value x, LLVMTypeRef element, bool is_signed) {
    if (cg->target->architecture != ARCHITECTURE_RISCV64 || cg_lanes(x) == 1)
        return cg_convert(cg, is_signed ? LLVMFPToSI : LLVMFPToUI, x, element);
    if (!is_signed) {
        int top_bit = (int)LLVMGetIntTypeWidth(element) - 1;
        cg_value top = cg_float_like(x, ldexp(1, top_bit));
        cg_value has_top = cg_fcmp(cg, LLVMRealOGE, x, top);
        cg_value rest =
            cg_truncate(cg, cg_select(cg, has_top, cg_sub(cg, x, top), x), element, true);
        return cg_binary(cg, LLVMOr, rest,
                         with(cg, cg_resize_int(cg, has_top, element, false), LLVMShl, top_bit));
    }
    cg_value size =
        cg_intrinsic(cg, "llvm.floor", VALUES(cg_intrinsic(cg, "llvm.fabs", VALUES(x))));
    LLVMTypeRef types[] = {cg_vector_type(element, cg_lanes(x)), LLVMTypeOf(x)};
    return cg_call(cg, cg_declare_intrinsic(cg, "llvm.lrint", types, 2),
                   VALUES(cg_intrinsic(cg, "llvm.copysign", VALUES(size, x))));
}

cg_value cg_saturate_int(codegen *cg, kt_dtype to, cg_value x) {
    bool is_signed = dtype_is_signed(to);
    int64_t end = (int64_t)1 << (8 * kt_dtype_size(to) - is_signed);
    x = cg_intrinsic(cg, "llvm.smin", VALUES(x, cg_int_like(x, end - 1)));
    x = cg_intrinsic(cg, "llvm.smax", VALUES(x, cg_int_like(x, is_signed ? -end : 0)));
    return cg_resize_int(cg, x, cg_memory_type(cg, to), is_signed);
}

/* A Cortex-M compares floats slowly. On AArch64, a clamp would let a signaling NaN through. */
static cg_value saturate_by_conversion(codegen *cg, kt_dtype to, cg_value x) {
    LLVMTypeRef types[] = {cg_vector_type(cg_int_type(cg, 32), cg_lanes(x)), LLVMTypeOf(x)};
    cg_value convert = cg_declare_intrinsic(cg, "llvm.fptosi.sat", types, 2);
    return cg_saturate_int(cg, to, cg_call(cg, convert, VALUES(cg_beside_conversion(cg, x))));
}

/* Floats hold both ends of a narrow integer's range, so they can be clamped as floats. */
static cg_value saturate_narrow(codegen *cg, kt_dtype to, cg_value x) {
    if (cg->target->saturates_casts) return saturate_by_conversion(cg, to, x);
    bool is_signed = dtype_is_signed(to);
    double end = ldexp(1, 8 * (int)kt_dtype_size(to) - is_signed);
    cg_value least = cg_float_like(x, is_signed ? -end : 0), most = cg_float_like(x, end - 1);
    if (is_signed) x = cg_select(cg, cg_fcmp(cg, LLVMRealORD, x, x), x, cg_float_like(x, 0));
    x = cg_select(cg, cg_fcmp(cg, LLVMRealOGT, x, least), x, least);
    x = cg_select(cg, cg_fcmp(cg, LLVMRealOLT, x, most), x, most);
    cg_value wide = cg_truncate(cg, x, cg_int_type(cg, 32), true);
    return cg_resize_int(cg, wide, cg_memory_type(cg, to), is_signed);
}

/* LLVM's own saturating conversions go lane by lane on x86. */
static cg_value saturate(codegen *cg, kt_dtype to, cg_value x) {
    if (kt_dtype_size(to) < sizeof(int32_t)) return saturate_narrow(cg, to, x);
    bool is_signed = dtype_is_signed(to);
    int bits = 8 * (int)kt_dtype_size(to) - is_signed;
    int64_t highest = (int64_t)(UINT64_MAX >> (64 - bits));
    cg_value result = cg_truncate(cg, x, cg_memory_type(cg, to), is_signed);
    cg_value high = cg_fcmp(cg, LLVMRealOGE, x, cg_float_like(x, ldexp(1, bits)));
    cg_value low = cg_fcmp(cg, LLVMRealOLE, x, cg_float_like(x, is_signed ? -ldexp(1, bits) : 0));
    result = cg_select(cg, high, cg_int_like(result, highest), result);
    result = cg_select(cg, low, cg_int_like(result, is_signed ? ~highest : 0), result);
    return cg_select(cg, cg_fcmp(cg, LLVMRealUNO, x, x), cg_int_like(result, 0), result);
}

cg_value cg_cast(codegen *cg, kt_dtype to, kt_dtype from, cg_value value) {
    LLVMTypeRef type = cg_register_type(cg, to);
    cg_value zero = LLVMConstNull(LLVMTypeOf(value));
    if (to == KT_BOOL)
        return dtype_is_float(from) ? cg_fcmp(cg, LLVMRealUNE, value, zero)
                                    : cg_icmp(cg, LLVMIntNE, value, zero);
    if (!dtype_is_float(to))
        return dtype_is_float(from) ? saturate(cg, to, value)
                                    : cg_resize_int(cg, value, type, dtype_is_signed(from));
    LLVMOpcode opcode = dtype_is_signed(from) ? LLVMSIToFP : LLVMUIToFP;
    if (dtype_is_float(from)) opcode = to == KT_F64 ? LLVMFPExt : LLVMFPTrunc;
    return cg_round_to(cg, to, cg_convert(cg, opcode, value, type));
}
