/* The functions of libm that are composed from the primitive ones.
 *
 * The formulas branch and reduce their arguments for accuracy, which the chain rule would trip
 * over, so each function states its derivative. */
#include <math.h>

#include "frontend/formula.h"
#include "keratin/custom.h"
#include "keratin/math.h"

#define LN2 0.6931471805599453

/* From here on x^2 swamps 1, even in f64. */
static const double huge = 0x1p28;

static bool is_f64(const kt_tensor *x) {
    return x->type.dtype == KT_F64;
}

static kt_tensor *magnitude(kt_tensor *x) {
    return ir_unary(OP_abs, x);
}

static kt_tensor *root(kt_tensor *x) {
    return ir_unary(OP_sqrt, x);
}

static kt_tensor *exponential(kt_tensor *x) {
    return ir_unary(OP_exp, x);
}

static kt_tensor *negated(kt_tensor *x) {
    return ir_unary(OP_neg, x);
}

static kt_tensor *over(double number, kt_tensor *x) {
    return divide(ir_number_like(x, number), x);
}

static kt_tensor *taken_from(double number, kt_tensor *x) {
    return subtract(ir_number_like(x, number), x);
}

/* True for -0 as well. */
static kt_tensor *has_sign_bit(kt_tensor *x) {
    kt_tensor *bits = ir_bitcast(x, is_f64(x) ? KT_I64 : KT_I32);
    return ir_binary(OP_less, bits, ir_number_like(bits, 0));
}

/* An odd function of x, from its value at |x|. */
static kt_tensor *with_sign_of(kt_tensor *x, kt_tensor *value) {
    return ir_select(has_sign_bit(x), negated(value), value);
}

/* 1 - x^2, without cancellation near 1. */
static kt_tensor *one_minus_square(kt_tensor *x) {
    return multiply(one_minus(x), plus(x, 1));
}

/* The smaller of two magnitudes over the larger. Two zeros give 0, and two infinities 1. */
static kt_tensor *ratio_below_one(kt_tensor *a, kt_tensor *b) {
    kt_tensor *ratio = divide(ir_binary(OP_min, a, b), ir_binary(OP_max, a, b));
    return ir_select(equals(a, b), ir_unary(OP_sign, a), ratio);
}

/* Trigonometry */

/* atan(t) for t in [0, 1]. Turning by 45 degrees leaves at most 1/2 to Taylor's series, in which
 * each term then gains two bits. */
static kt_tensor *octant_angle(kt_tensor *t) {
    kt_tensor *turns = is_above(t, 0.5);
    t = ir_select(turns, divide(plus(t, -1), plus(t, 1)), t);
    kt_tensor *sum = ir_number_like(t, 0);
    for (int n = is_f64(t) ? 25 : 11; n > 0; n--)
        sum = multiply(plus(sum, (n % 2 ? -1.0 : 1.0) / (2 * n + 1)), square(t));
    kt_tensor *angle = add(t, multiply(t, sum));
    return ir_select(turns, plus(angle, PI / 4), angle);
}

static kt_tensor *atan2_of(kt_tensor *y, kt_tensor *x) {
    kt_tensor *angle = octant_angle(ratio_below_one(magnitude(x), magnitude(y)));
    kt_tensor *is_steep = ir_binary(OP_less, magnitude(x), magnitude(y));
    angle = ir_select(is_steep, taken_from(PI / 2, angle), angle);
    return with_sign_of(y, ir_select(has_sign_bit(x), taken_from(PI, angle), angle));
}

/* Hyperbolic functions */

/* e^a / 2, which is finite a little further than `whole`, its double. */
static kt_tensor *half_exponential(kt_tensor *a, kt_tensor *whole) {
    kt_tensor *factor = exponential(times(a, 0.5));
    return ir_select(is_exactly(whole, INFINITY), multiply(times(factor, 0.5), factor),
                     times(whole, 0.5));
}

static kt_tensor *sinh_of(kt_tensor *x) {
    kt_tensor *a = magnitude(x), *rise = ir_unary(OP_expm1, a), *bounded = at_most(rise, huge);
    kt_tensor *fall = divide(bounded, plus(bounded, 1));
    return with_sign_of(x, add(half_exponential(a, rise), times(fall, 0.5)));
}

static kt_tensor *cosh_of(kt_tensor *x) {
    kt_tensor *a = magnitude(x), *whole = exponential(a);
    return add(half_exponential(a, whole), over(0.5, whole));
}

/* log(1 + excess), where 1 + excess tends to 2a and could overflow. */
static kt_tensor *log_near_double(kt_tensor *a, kt_tensor *excess) {
    kt_tensor *is_huge = is_above(a, huge);
    kt_tensor *logarithm = ir_unary(OP_log1p, ir_select(is_huge, plus(a, -1), excess));
    return ir_select(is_huge, plus(logarithm, LN2), logarithm);
}

static kt_tensor *asinh_of(kt_tensor *x) {
    kt_tensor *a = magnitude(x);
    kt_tensor *excess = add(a, divide(square(a), plus(root(plus(square(a), 1)), 1)));
    return with_sign_of(x, log_near_double(a, excess));
}

/* sqrt(x^2 - 1), and NaN for every x below 1. */
static kt_tensor *hyperbola(kt_tensor *x) {
    return multiply(root(plus(x, -1)), root(plus(x, 1)));
}

static kt_tensor *atanh_of(kt_tensor *x) {
    kt_tensor *a = magnitude(x), *excess = times(divide(a, one_minus(a)), 2);
    return with_sign_of(x, times(ir_unary(OP_log1p, excess), 0.5));
}

/* The error function's relatives */

/* exp(-a^2), for a up to 32. The square of the head is exact, where that of a would be rounded and
 * the error magnified. */
static kt_tensor *gaussian(kt_tensor *a) {
    kt_tensor *head = times(ir_unary(OP_floor, times(a, 64)), 1.0 / 64);
    kt_tensor *rest = multiply(subtract(head, a), add(head, a));
    return multiply(exponential(rest), exponential(negated(square(head))));
}

/* The midpoint rule on erfc(a) = (a / pi) exp(-a^2) * the integral of exp(-t^2) / (a^2 + t^2), with
 * a term for the pole at ia while that is near (Matta and Reichel, 1971). The relative error is
 * about exp(-(pi / step)^2). */
static kt_tensor *erfc_of(kt_tensor *x) {
    const double step = is_f64(x) ? 0.48 : 0.7;
    kt_tensor *a = at_most(magnitude(x), 32), *sum = ir_number_like(x, 0);
    for (int n = is_f64(x) ? 13 : 6; n > 0; n--) {
        double t = (n - 0.5) * step;
        sum = add(sum, over(2 * step / PI * exp(-t * t), plus(square(a), t * t)));
    }
    kt_tensor *pole = times(ir_unary(OP_logistic, times(a, -2 * PI / step)), 2);
    kt_tensor *tail = multiply(multiply(a, sum), gaussian(a));
    tail = add(tail, except_where(is_above(a, PI / step), pole));
    return ir_select(has_sign_bit(x), taken_from(2, tail), tail);
}

static kt_tensor *erfinv_slope(kt_tensor *z) {
    return times(exponential(square(z)), sqrt(PI) / 2);
}

/* Winitzki's estimate, good to a few parts in a thousand, and then Halley's method. */
static kt_tensor *erfinv_of(kt_tensor *x) {
    const double shape = 0.147;
    kt_tensor *a = magnitude(x), *logarithm = ir_unary(OP_log1p, negated(square(a)));
    kt_tensor *b = plus(times(logarithm, 0.5), 2 / (PI * shape)), *c = times(logarithm, -1 / shape);
    kt_tensor *z = root(divide(c, add(root(add(square(b), c)), b)));
    for (int steps = is_f64(x) ? 3 : 2; steps; steps--) {
        kt_tensor *excess = ir_select(is_above(a, 0.5), subtract(one_minus(a), erfc_of(z)),
                                      subtract(ir_unary(OP_erf, z), a));
        kt_tensor *newton = multiply(excess, erfinv_slope(z));
        z = subtract(z, divide(newton, plus(multiply(z, newton), 1)));
    }
    return with_sign_of(x, ir_select(is_exactly(a, 1), ir_number_like(z, INFINITY), z));
}

/* Roots and sums */

/* The power is off by the rounding of 1/3, which a step of Newton's method mends. */
static kt_tensor *cbrt_of(kt_tensor *x) {
    kt_tensor *a = magnitude(x), *y = ir_binary(OP_pow, a, ir_number_like(a, 1.0 / 3));
    kt_tensor *better = add(y, times(subtract(divide(a, square(y)), y), 1.0 / 3));
    return with_sign_of(x, ir_select(equals(a, y), a, better));
}

static kt_tensor *hypot_of(kt_tensor *x, kt_tensor *y) {
    kt_tensor *a = magnitude(x), *b = magnitude(y);
    kt_tensor *stretch = root(plus(square(ratio_below_one(a, b)), 1));
    kt_tensor *is_infinite = ir_binary(OP_bit_or, is_exactly(a, INFINITY), is_exactly(b, INFINITY));
    return ir_select(is_infinite, ir_number_like(a, INFINITY),
                     multiply(ir_binary(OP_max, a, b), stretch));
}

/* x - y, but 0 for equal infinities. */
static kt_tensor *lead(kt_tensor *x, kt_tensor *y) {
    return except_where(ir_binary(OP_bit_and, equals(x, y), is_exactly(magnitude(x), INFINITY)),
                        subtract(x, y));
}

static kt_tensor *logaddexp_of(kt_tensor *x, kt_tensor *y) {
    kt_tensor *lesser = exponential(negated(magnitude(lead(x, y))));
    return add(ir_binary(OP_max, x, y), ir_unary(OP_log1p, lesser));
}

/* The functions, each with its derivatives in terms of the operands and the `result` */

static kt_tensor *with_rule(kt_tensor *value, kt_list operands, kt_gradient_rule *rule,
                            kt_dtype dtype) {
    kt_list ruled = kt_custom_gradient(KT_LIST(value), operands, rule, NULL);
    return ir_failed(value->graph) ? &value->graph->poison : ir_cast(ruled.items[0], dtype);
}

#define UNARY(name, value, slope)                                                      \
    static void name##_gradient(const kt_gradient_call *call, kt_tensor **gradients) { \
        __attribute__((unused)) kt_tensor *x = call->inputs.items[0],                  \
                                          *result = call->outputs.items[0];            \
        gradients[0] = multiply(call->cotangents.items[0], slope);                     \
    }                                                                                  \
    kt_tensor *kt_##name(kt_tensor *x) {                                               \
        API_OP(x);                                                                     \
        kt_dtype dtype = x->type.dtype;                                                \
        x = formula_float(x);                                                          \
        return with_rule(value, KT_LIST(x), name##_gradient, dtype);                   \
    }

#define BINARY(name, a, b, slope_by_a, slope_by_b)                                                \
    static void name##_gradient(const kt_gradient_call *call, kt_tensor **gradients) {            \
        __attribute__((unused)) kt_tensor *a = call->inputs.items[0], *b = call->inputs.items[1], \
                                          *result = call->outputs.items[0];                       \
        gradients[0] = multiply(call->cotangents.items[0], slope_by_a);                           \
        gradients[1] = multiply(call->cotangents.items[0], slope_by_b);                           \
    }                                                                                             \
    kt_tensor *kt_##name(kt_tensor *a, kt_tensor *b) {                                            \
        API_OP(a, b);                                                                             \
        kt_dtype dtype = a->type.dtype;                                                           \
        b = formula_float_like(b, a);                                                             \
        a = formula_float(a);                                                                     \
        kt_ints shape = ir_shape(add(a, b));                                                      \
        a = ir_broadcast(a, shape);                                                               \
        b = ir_broadcast(b, shape);                                                               \
        return with_rule(name##_of(a, b), KT_LIST(a, b), name##_gradient, dtype);                 \
    }

/* side / (x^2 + y^2), without overflow, and 0 at the origin. */
static kt_tensor *turning_rate(kt_tensor *side, kt_tensor *x, kt_tensor *y) {
    kt_tensor *length = kt_hypot(x, y);
    return divide_or_zero(divide_or_zero(side, length), length);
}

/* The part of e^x in e^x + e^y. A term of -infinity has none, even beside another. */
static kt_tensor *share_of_first(kt_tensor *x, kt_tensor *y) {
    return except_where(is_exactly(x, -INFINITY), ir_unary(OP_logistic, lead(x, y)));
}

/* clang-format off */
UNARY(tan, divide(ir_unary(OP_sin, x), ir_unary(OP_cos, x)), plus(square(result), 1))
UNARY(asin, atan2_of(x, root(one_minus_square(x))), inverse_root(one_minus_square(x)))
UNARY(acos, atan2_of(root(one_minus_square(x)), x), over(-1, root(one_minus_square(x))))
UNARY(atan, atan2_of(x, ir_number_like(x, 1)), over(1, plus(square(x), 1)))
UNARY(sinh, sinh_of(x), kt_cosh(x))
UNARY(cosh, cosh_of(x), kt_sinh(x))
UNARY(asinh, asinh_of(x), over(1, kt_hypot(x, ir_number_like(x, 1))))
UNARY(acosh, log_near_double(x, add(plus(x, -1), hyperbola(x))), over(1, hyperbola(x)))
UNARY(atanh, atanh_of(x), over(1, one_minus_square(x)))
UNARY(erfc, erfc_of(x), times(exponential(negated(square(x))), -2 / sqrt(PI)))
UNARY(erfinv, erfinv_of(x), erfinv_slope(result))
UNARY(cbrt, cbrt_of(x), over(1.0 / 3, square(result)))

BINARY(atan2, y, x, turning_rate(x, x, y), turning_rate(negated(y), x, y))
BINARY(hypot, x, y, divide_or_zero(x, result), divide_or_zero(y, result))
BINARY(logaddexp, x, y, share_of_first(x, y), share_of_first(y, x))
/* clang-format on */
