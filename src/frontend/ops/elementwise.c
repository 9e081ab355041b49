/* Elementwise ops, with Keras's conventions over the primitives. */
#include "keratin/math.h"

#include <math.h>

#include "frontend/formula.h"
#include "frontend/settings.h"
#include "frontend/state.h"

/* The largest power that is multiplied out. Beyond it the roundings add up to more than pow's. */
enum { LARGEST_EXPANDED_POWER = 4 };

#define UNARY(name, result)              \
    kt_tensor *kt_##name(kt_tensor *x) { \
        API_OP(x);                       \
        return result;                   \
    }
#define BINARY(name, result)                           \
    kt_tensor *kt_##name(kt_tensor *x, kt_tensor *y) { \
        API_OP(x, y);                                  \
        return result;                                 \
    }

static kt_tensor *with_number(ir_op op, kt_tensor *x, double number) {
    return ir_binary(op, x, ir_number_like(x, number));
}

static kt_tensor *is_negative(kt_tensor *x) {
    return with_number(OP_less, x, 0);
}

/* Integers are whole already. */
static kt_tensor *rounded(ir_op op, kt_tensor *x) {
    return dtype_is_integer(x->type.dtype) ? x : ir_unary(op, x);
}

static kt_tensor *compare_magnitude_to_infinity(ir_op comparison, kt_tensor *x) {
    if (!dtype_is_float(x->type.dtype)) x = ir_cast(x, KT_F32);
    return with_number(comparison, ir_unary(OP_abs, x), INFINITY);
}

/* Whether a division that left this remainder was truncated upward. */
static kt_tensor *rounded_up(kt_tensor *remainder, kt_tensor *divisor) {
    kt_tensor *inexact = with_number(OP_not_equal, remainder, 0);
    kt_tensor *below_zero = is_negative(remainder);
    return ir_binary(OP_bit_and, inexact,
                     ir_binary(OP_not_equal, below_zero, is_negative(divisor)));
}

/* clang-format off */
UNARY(negative, ir_unary(OP_neg, x))
UNARY(square, ir_binary(OP_mul, x, x))
UNARY(abs, ir_unary(OP_abs, x))
UNARY(sign, ir_unary(OP_sign, x))
UNARY(exp, ir_unary(OP_exp, x))
UNARY(expm1, ir_unary(OP_expm1, x))
UNARY(log, ir_unary(OP_log, x))
UNARY(log1p, ir_unary(OP_log1p, x))
UNARY(sin, ir_unary(OP_sin, x))
UNARY(cos, ir_unary(OP_cos, x))
UNARY(erf, ir_unary(OP_erf, x))
UNARY(round, rounded(OP_round, x))
UNARY(floor, rounded(OP_floor, x))
UNARY(ceil, rounded(OP_ceil, x))
UNARY(isnan, ir_binary(OP_not_equal, x, x))
UNARY(isinf, compare_magnitude_to_infinity(OP_equal, x))
UNARY(isfinite, compare_magnitude_to_infinity(OP_less, x))
UNARY(logical_not, ir_unary(OP_bit_not, truth(x)))
UNARY(bitwise_not, ir_unary(OP_bit_not, x))

BINARY(add, ir_binary(OP_add, x, y))
BINARY(subtract, ir_binary(OP_sub, x, y))
BINARY(multiply, ir_binary(OP_mul, x, y))
BINARY(maximum, ir_binary(OP_max, x, y))
BINARY(minimum, ir_binary(OP_min, x, y))
BINARY(equal, ir_binary(OP_equal, x, y))
BINARY(not_equal, ir_binary(OP_not_equal, x, y))
BINARY(less, ir_binary(OP_less, x, y))
BINARY(less_equal, ir_binary(OP_less_equal, x, y))
BINARY(greater, ir_binary(OP_less, y, x))
BINARY(greater_equal, ir_binary(OP_less_equal, y, x))
BINARY(logical_and, ir_binary(OP_bit_and, truth(x), truth(y)))
BINARY(logical_or, ir_binary(OP_bit_or, truth(x), truth(y)))
BINARY(logical_xor, ir_binary(OP_bit_xor, truth(x), truth(y)))
BINARY(bitwise_and, ir_binary(OP_bit_and, x, y))
BINARY(bitwise_or, ir_binary(OP_bit_or, x, y))
BINARY(bitwise_xor, ir_binary(OP_bit_xor, x, y))
BINARY(left_shift, ir_binary(OP_shift_left, x, y))
BINARY(right_shift, ir_binary(OP_shift_right, x, y))
/* clang-format on */

kt_tensor *kt_cast(kt_tensor *x, kt_dtype dtype) {
    API_OP(x);
    return ir_cast(x, settings_dtype(g, dtype));
}

kt_tensor *kt_where(kt_tensor *condition, kt_tensor *x, kt_tensor *y) {
    API_OP(condition, x, y);
    return ir_select(condition, x, y);
}

kt_tensor *kt_divide(kt_tensor *x, kt_tensor *y) {
    API_OP(x, y);
    if (dtype_is_integer(x->type.dtype) && x->type.dtype == y->type.dtype) {
        x = ir_cast(x, kt_floatx(g));
        y = ir_cast(y, kt_floatx(g));
    }
    return ir_binary(OP_div, x, y);
}

kt_tensor *kt_floor_divide(kt_tensor *x, kt_tensor *y) {
    API_OP(x, y);
    kt_tensor *quotient = ir_binary(OP_div, x, y);
    if (dtype_is_float(x->type.dtype)) return ir_unary(OP_floor, quotient);
    kt_tensor *too_high = rounded_up(ir_binary(OP_rem, x, y), y);
    too_high = ir_binary(OP_bit_and, too_high, truth(y));
    return ir_binary(OP_sub, quotient, ir_cast(too_high, x->type.dtype));
}

kt_tensor *kt_mod(kt_tensor *x, kt_tensor *y) {
    API_OP(x, y);
    kt_tensor *remainder = ir_binary(OP_rem, x, y), *wraps = rounded_up(remainder, y);
    return ir_select(wraps, ir_binary(OP_add, remainder, y), remainder);
}

kt_tensor *kt_sqrt(kt_tensor *x) {
    API_OP(x);
    return ir_unary(OP_sqrt, at_least(x, 0));
}

kt_tensor *kt_rsqrt(kt_tensor *x) {
    API_OP(x);
    return inverse_root(x);
}

/* The exponent if it is a number worth multiplying out, and otherwise 0. A constant made in any
 * other way is left alone, since it may be differentiated by. */
static int expanded_power(const kt_tensor *a) {
    scalar value;
    if (!a->notes || !a->notes->is_number || !ir_is_uniform(a, &value)) return 0;
    double power = scalar_to_double(a->type.dtype, value);
    return power >= 1 && power <= LARGEST_EXPANDED_POWER && power == floor(power) ? (int)power : 0;
}

static kt_tensor *multiplied_out(kt_tensor *x, int power) {
    if (power == 1) return x;
    kt_tensor *half = multiplied_out(x, power / 2), *even = ir_binary(OP_mul, half, half);
    return power % 2 ? ir_binary(OP_mul, even, x) : even;
}

kt_tensor *kt_pow(kt_tensor *x, kt_tensor *a) {
    API_OP(x, a);
    kt_dtype dtype = x->type.dtype;
    int power = a->type.dtype == dtype && dtype != KT_BOOL ? expanded_power(a) : 0;
    if (power) return ir_cast(multiplied_out(ir_cast(x, working_dtype(dtype)), power), dtype);
    if (dtype_is_signed(a->type.dtype))
        a = ir_check(a, ir_unary(OP_bit_not, is_negative(a)), "an integer has a negative power");
    return ir_binary(OP_pow, x, a);
}

kt_tensor *kt_clip(kt_tensor *x, kt_tensor *min_value, kt_tensor *max_value) {
    API_OP(x);
    kt_tensor *low = api_optional(g, min_value), *high = api_optional(g, max_value);
    /* Raising a crossed upper bound first leaves x its gradient where it equals the lower one. */
    if (low && high) high = ir_binary(OP_max, high, low);
    if (high) x = ir_binary(OP_min, x, ir_broadcast(high, ir_shape(x)));
    if (low) x = ir_binary(OP_max, x, ir_broadcast(low, ir_shape(x)));
    return x;
}
