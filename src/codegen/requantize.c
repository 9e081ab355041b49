/* cast (add (round (div (max 0, x), scale)), zero_point), with the same bits in fewer instructions.
 * The cast saturates, so it can do the work of the max, and the rounding may be wrong far outside
 * the range of a byte. */
#include "codegen/requantize.h"

#include <math.h>

#include "codegen/convert.h"

static bool is_op(const value *v, ir_op op) {
    return v->kind == VALUE_OP && v->op == op && v->dtype == KT_F32;
}

/* NaN unless that operand is a constant. */
static double constant_operand(const kernel *k, const value *v, int side) {
    const value *operand = kernel_value(k, v->operands[side]);
    return operand->kind == VALUE_CONSTANT ? operand->constant.f : NAN;
}

/* The operand of `round`, less a ReLU if whatever is negative saturates anyway. */
static cg_value steps_of(tile *t, const value *round, bool saturates, const tile_place *place) {
    const value *quotient = kernel_value(t->k, round->operands[0]);
    if (saturates && is_op(quotient, OP_div) && isnormal(constant_operand(t->k, quotient, 1)) &&
        constant_operand(t->k, quotient, 1) > 0) {
        const value *relu = kernel_value(t->k, quotient->operands[0]);
        for (int side = 0; side < 2 && is_op(relu, OP_max); side++) {
            if (constant_operand(t->k, relu, side) != 0) continue;
            cg_value x = tile_value(t, relu->operands[!side], place);
            return cg_binary(t->cg, LLVMFDiv, x, tile_value(t, quotient->operands[1], place));
        }
    }
    return tile_value(t, round->operands[0], place);
}

cg_value emit_requantize(tile *t, const value *cast, const tile_place *place) {
    codegen *cg = t->cg;
    if (cast->op != OP_cast || (cast->dtype != KT_U8 && cast->dtype != KT_I8)) return NULL;
    const value *sum = kernel_value(t->k, cast->operands[0]);
    bool is_shifted = is_op(sum, OP_add);
    double zero_point = is_shifted ? constant_operand(t->k, sum, 1) : 0;
    const value *round = is_shifted ? kernel_value(t->k, sum->operands[0]) : sum;
    if (!is_op(round, OP_round) || zero_point != floor(zero_point) || fabs(zero_point) > UINT8_MAX)
        return NULL;

    cg_value steps = steps_of(t, round, zero_point == (cast->dtype == KT_I8 ? INT8_MIN : 0), place);
    if (zero_point == 0 && cg_lanes(steps) == 1) {
        LLVMTypeRef f32 = LLVMTypeOf(steps);
        cg_value whole =
            cg_call(cg, cg_declare_intrinsic(cg, "llvm.arm.vcvtr", &f32, 1), VALUES(steps));
        return cg_saturate_int(cg, cast->dtype,
                               cg_convert(cg, LLVMBitCast, whole, cg_int_type(cg, 32)));
    }
    /* The Cortex-M4 has no instruction that rounds. A sum this large has no room for a fraction. */
    const double shifter = 0x1.8p23;
    cg_value shifted = cg_add(cg, steps, cg_float_like(steps, shifter));
    return cg_cast(cg, cast->dtype, KT_F32,
                   cg_add(cg, shifted, cg_float_like(steps, zero_point - shifter)));
}
