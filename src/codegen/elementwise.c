#include "codegen/elementwise.h"

#include <math.h>

#include "codegen/convert.h"
#include "codegen/maths.h"

typedef struct {
    cg_value a, b, c;
    kt_dtype dtype, result;
    bool is_float, is_signed;
} operands;

#define EMITTER(name) \
    static cg_value emit_##name(__attribute__((unused)) codegen *cg, const operands *x)

/* An op that is a single expression. */
#define EMIT(name, expression) \
    EMITTER(name) {            \
        return expression;     \
    }

static cg_value compare(codegen *cg, const operands *x, LLVMRealPredicate for_floats,
                        LLVMIntPredicate for_signed, LLVMIntPredicate for_unsigned) {
    if (x->is_float) return cg_fcmp(cg, for_floats, x->a, x->b);
    return cg_icmp(cg, x->is_signed ? for_signed : for_unsigned, x->a, x->b);
}

static cg_value equals(codegen *cg, cg_value x, int64_t number) {
    return cg_icmp(cg, LLVMIntEQ, x, cg_int_like(x, number));
}

static cg_value negated(codegen *cg, cg_value x) {
    return LLVMBuildNeg(cg->builder, x, "");
}

EMIT(identity, x->a)
EMIT(stop_gradient, x->a)
EMIT(cast, cg_cast(cg, x->result, x->dtype, x->a))
EMIT(neg, x->is_float ? LLVMBuildFNeg(cg->builder, x->a, "") : negated(cg, x->a))
EMIT(floor, cg_intrinsic(cg, "llvm.floor", VALUES(x->a)))
EMIT(ceil, cg_intrinsic(cg, "llvm.ceil", VALUES(x->a)))
EMIT(round, cg_intrinsic(cg, "llvm.rint", VALUES(x->a)))
EMIT(sqrt, cg_intrinsic(cg, "llvm.sqrt", VALUES(x->a)))
EMIT(exp, cg_exp(cg, x->a))
EMIT(expm1, cg_expm1(cg, x->a))
EMIT(log, cg_log(cg, x->a))
EMIT(log1p, cg_log1p(cg, x->a))
EMIT(tanh, cg_tanh(cg, x->a))
EMIT(logistic, cg_logistic(cg, x->a))
EMIT(erf, cg_erf(cg, x->a))
EMIT(sin, cg_sin(cg, x->a))
EMIT(cos, cg_cos(cg, x->a))
EMIT(add, cg_add(cg, x->a, x->b))
EMIT(sub, cg_sub(cg, x->a, x->b))
EMIT(mul, cg_mul(cg, x->a, x->b))
EMIT(bit_not, LLVMBuildNot(cg->builder, x->a, ""))
EMIT(bit_and, cg_binary(cg, LLVMAnd, x->a, x->b))
EMIT(bit_or, cg_binary(cg, LLVMOr, x->a, x->b))
EMIT(bit_xor, cg_binary(cg, LLVMXor, x->a, x->b))
EMIT(equal, compare(cg, x, LLVMRealOEQ, LLVMIntEQ, LLVMIntEQ))
EMIT(not_equal, compare(cg, x, LLVMRealUNE, LLVMIntNE, LLVMIntNE))
EMIT(less, compare(cg, x, LLVMRealOLT, LLVMIntSLT, LLVMIntULT))
EMIT(less_equal, compare(cg, x, LLVMRealOLE, LLVMIntSLE, LLVMIntULE))
EMIT(select, cg_select(cg, x->a, x->b, x->c))

EMITTER(bitcast) {
    cg_value stored = cg_to_memory(cg, x->dtype, x->a);
    return cg_from_memory(cg, x->result,
                          cg_convert(cg, LLVMBitCast, stored, cg_memory_type(cg, x->result)));
}

EMITTER(abs) {
    if (x->is_float) return cg_intrinsic(cg, "llvm.fabs", VALUES(x->a));
    return x->is_signed ? cg_intrinsic(cg, "llvm.smax", VALUES(x->a, negated(cg, x->a))) : x->a;
}

EMITTER(sign) {
    if (x->is_float) {
        cg_value unit = cg_intrinsic(cg, "llvm.copysign", VALUES(cg_float_like(x->a, 1), x->a));
        return cg_select(cg, cg_fcmp(cg, LLVMRealONE, x->a, cg_float_like(x->a, 0)), unit, x->a);
    }
    cg_value one = cg_int_like(x->a, 1);
    if (!x->is_signed) return cg_intrinsic(cg, "llvm.umin", VALUES(x->a, one));
    cg_value at_most_one = cg_intrinsic(cg, "llvm.smin", VALUES(x->a, one));
    return cg_intrinsic(cg, "llvm.smax", VALUES(at_most_one, negated(cg, one)));
}

/* The hardware traps on a divisor of 0, and on -1 with the least dividend. */
EMITTER(div) {
    if (x->is_float) return cg_binary(cg, LLVMFDiv, x->a, x->b);
    cg_value is_zero = equals(cg, x->b, 0), dividend = x->a, one = cg_int_like(x->b, 1);
    cg_value divisor = cg_select(cg, is_zero, one, x->b);
    if (x->is_signed) {
        dividend = cg_select(cg, equals(cg, x->b, -1), negated(cg, dividend), dividend);
        divisor = cg_select(cg, equals(cg, x->b, -1), one, divisor);
    }
    cg_value quotient = cg_binary(cg, x->is_signed ? LLVMSDiv : LLVMUDiv, dividend, divisor);
    return cg_select(cg, is_zero, cg_int_like(quotient, 0), quotient);
}

EMITTER(rem) {
    if (x->is_float) return cg_binary(cg, LLVMFRem, x->a, x->b);
    return cg_sub(cg, x->a, cg_mul(cg, emit_div(cg, x), x->b));
}

EMITTER(pow) {
    if (x->is_float) return cg_pow(cg, x->a, x->b);
    LLVMTypeRef element = cg_element_type(x->a);
    unsigned lanes = MAX(cg_lanes(x->a), cg_lanes(x->b));
    cg_value base = cg_broadcast(cg, x->a, lanes), one = cg_int_like(base, 1);
    cg_value square = cg_local_with(cg, base), product = cg_local_with(cg, one);
    cg_loop bit = cg_for(cg, cg_i64(cg, 0), cg_i64(cg, LLVMGetIntTypeWidth(element)));
    cg_value shifted = cg_binary(cg, LLVMLShr, x->b, cg_resize_int(cg, bit.index, element, false));
    cg_value factor = cg_read(cg, square),
             is_set = cg_resize_int(cg, shifted, cg_int_type(cg, 1), 0);
    cg_store(cg, cg_mul(cg, cg_read(cg, product), cg_select(cg, is_set, factor, one)), product);
    cg_store(cg, cg_mul(cg, factor, factor), square);
    cg_end_for(cg, bit);

    cg_value power = cg_read(cg, product);
    if (!x->is_signed) return power;
    cg_value is_unit = cg_binary(cg, LLVMOr, equals(cg, base, 1), equals(cg, base, -1));
    cg_value is_whole = cg_icmp(cg, LLVMIntSGE, x->b, cg_int_like(x->b, 0));
    return cg_select(cg, cg_binary(cg, LLVMOr, is_unit, is_whole), power, cg_int_like(power, 0));
}

/* NaN unless it is a constant. */
static double known_number(cg_value value) {
    LLVMBool inexact;
    return LLVMIsAConstantFP(value) ? LLVMConstRealGetDouble(value, &inexact) : NAN;
}

/* Each select is one max or min instruction, which passes on a NaN of its second choice. */
static cg_value extreme(codegen *cg, const operands *x, LLVMRealPredicate beats) {
    if (fabs(known_number(x->b)) > 0)
        return cg_select(cg, cg_fcmp(cg, beats, x->b, x->a), x->b, x->a);
    cg_value best = cg_select(cg, cg_fcmp(cg, beats, x->a, x->b), x->a, x->b);
    if (!isnan(known_number(x->a))) return best;
    return cg_select(cg, cg_fcmp(cg, LLVMRealUNO, x->a, x->a), x->a, best);
}

EMITTER(max) {
    if (x->is_float) return extreme(cg, x, LLVMRealOGT);
    if (x->dtype == KT_BOOL) return emit_bit_or(cg, x);
    return cg_intrinsic(cg, x->is_signed ? "llvm.smax" : "llvm.umax", VALUES(x->a, x->b));
}

EMITTER(min) {
    if (x->is_float) return extreme(cg, x, LLVMRealOLT);
    if (x->dtype == KT_BOOL) return emit_bit_and(cg, x);
    return cg_intrinsic(cg, x->is_signed ? "llvm.smin" : "llvm.umin", VALUES(x->a, x->b));
}

static cg_value shift(codegen *cg, const operands *x, LLVMOpcode opcode) {
    cg_value most = cg_int_like(x->b, LLVMGetIntTypeWidth(cg_element_type(x->b)) - 1);
    cg_value shifted =
        cg_binary(cg, opcode, x->a, cg_intrinsic(cg, "llvm.umin", VALUES(x->b, most)));
    if (opcode == LLVMAShr) return shifted;
    return cg_select(cg, cg_icmp(cg, LLVMIntULE, x->b, most), shifted, cg_int_like(shifted, 0));
}

EMIT(shift_left, shift(cg, x, LLVMShl))
EMIT(shift_right, shift(cg, x, x->is_signed ? LLVMAShr : LLVMLShr))

static cg_value low_word(codegen *cg, cg_value x) {
    return cg_binary(cg, LLVMAnd, x, cg_int_like(x, UINT32_MAX));
}

static cg_value high_word(codegen *cg, cg_value x) {
    return cg_binary(cg, LLVMLShr, x, cg_int_like(x, 32));
}

/* Each 32-bit word sits in a 64-bit lane with rubbish above it, which suits the widening multiply.
 */
EMITTER(philox) {
    static const int64_t multipliers[] = {0xD2511F53, 0xCD9E8D57},
                         bumps[] = {0x9E3779B9, 0xBB67AE85};
    cg_value words[] = {x->a, high_word(cg, x->a), x->b, high_word(cg, x->b)};
    cg_value keys[] = {x->c, high_word(cg, x->c)};
    for (int round = 0; round < 10; round++) {
        cg_value products[2];
        for (size_t i = 0; i < 2; i++)
            products[i] = cg_mul(cg, low_word(cg, words[2 * i]), cg_i64(cg, multipliers[i]));
        for (size_t i = 0; i < 2; i++) {
            cg_value keyed = cg_binary(cg, LLVMXor, words[2 * i + 1], keys[i]);
            words[2 * i] = cg_binary(cg, LLVMXor, high_word(cg, products[1 - i]), keyed);
            words[2 * i + 1] = products[1 - i];
            keys[i] = cg_add(cg, keys[i], cg_i64(cg, bumps[i]));
        }
    }
    cg_value high = cg_binary(cg, LLVMShl, words[1], cg_i64(cg, 32));
    return cg_binary(cg, LLVMOr, low_word(cg, words[0]), high);
}

cg_value cg_elementwise(codegen *cg, ir_op op, kt_dtype to, kt_dtype from, const cg_value *values) {
    static cg_value (*const emitters[])(codegen *, const operands *) = {
#define X(name, ...) emit_##name,
        IR_ELEMENTWISE_OPS(X)
#undef X
    };
    int count = ir_ops[op].operands;
    operands x = {values[0], count > 1 ? values[1] : NULL, count > 2 ? values[2] : NULL, from,
                  to,        dtype_is_float(from),         dtype_is_signed(from)};
    cg_value result = emitters[op](cg, &x);
    bool is_exact =
        op == OP_cast || op == OP_bitcast || op == OP_select || op == OP_max || op == OP_min;
    return is_exact ? result : cg_round_to(cg, to, result);
}
