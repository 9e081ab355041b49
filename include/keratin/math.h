/* Elementwise ops.
 *
 * Operands broadcast as in NumPy, except that an open size never stretches. They must have one
 * dtype: nothing is promoted. Floats follow IEEE 754, and integers wrap. */
#ifndef KERATIN_MATH_H
#define KERATIN_MATH_H

#include "keratin/graph.h"

KT_BEGIN_DECLS

/* x + y. Gradient: yes. */
KT_API kt_tensor *kt_add(kt_tensor *x, kt_tensor *y);

/* x - y. Gradient: yes. */
KT_API kt_tensor *kt_subtract(kt_tensor *x, kt_tensor *y);

/* x * y. Gradient: yes. */
KT_API kt_tensor *kt_multiply(kt_tensor *x, kt_tensor *y);

/* x / y. Integers are divided as floatx. Gradient: yes. */
KT_API kt_tensor *kt_divide(kt_tensor *x, kt_tensor *y);

/* x / y, rounded down. An integer divided by 0 gives 0. Gradient: none. */
KT_API kt_tensor *kt_floor_divide(kt_tensor *x, kt_tensor *y);

/* The remainder of kt_floor_divide, which has the sign of y. Gradient: yes. */
KT_API kt_tensor *kt_mod(kt_tensor *x, kt_tensor *y);

/* -x. Gradient: yes. */
KT_API kt_tensor *kt_negative(kt_tensor *x);

/* Converts the elements. Floats truncate and saturate to integers, and all that is not zero is
 * true. Gradients pass between float types only. Gradient: yes. */
KT_API kt_tensor *kt_cast(kt_tensor *x, kt_dtype dtype);

/* x * x. Gradient: yes. */
KT_API kt_tensor *kt_square(kt_tensor *x);

/* The magnitude; its gradient at 0 is 0. Gradient: yes. */
KT_API kt_tensor *kt_abs(kt_tensor *x);

/* The square root, and 0 for a negative x. Gradient: yes. */
KT_API kt_tensor *kt_sqrt(kt_tensor *x);

/* 1 / sqrt(x), and NaN for a negative x. Gradient: yes. */
KT_API kt_tensor *kt_rsqrt(kt_tensor *x);

/* The cube root, with the sign of x. Gradient: yes. */
KT_API kt_tensor *kt_cbrt(kt_tensor *x);

/* sqrt(x^2 + y^2), without overflow. Its gradient at the origin is 0. Gradient: yes. */
KT_API kt_tensor *kt_hypot(kt_tensor *x, kt_tensor *y);

/* e to the power x. Gradient: yes. */
KT_API kt_tensor *kt_exp(kt_tensor *x);

/* exp(x) - 1, accurate near 0. Gradient: yes. */
KT_API kt_tensor *kt_expm1(kt_tensor *x);

/* The natural logarithm. Gradient: yes. */
KT_API kt_tensor *kt_log(kt_tensor *x);

/* log(1 + x), accurate near 0. Gradient: yes. */
KT_API kt_tensor *kt_log1p(kt_tensor *x);

/* log(exp(x) + exp(y)), without overflow. Gradient: yes. */
KT_API kt_tensor *kt_logaddexp(kt_tensor *x, kt_tensor *y);

/* The sine. Gradient: yes. */
KT_API kt_tensor *kt_sin(kt_tensor *x);

/* The cosine. Gradient: yes. */
KT_API kt_tensor *kt_cos(kt_tensor *x);

/* The tangent. Gradient: yes. */
KT_API kt_tensor *kt_tan(kt_tensor *x);

/* The inverse sine, from -pi/2 to pi/2. Gradient: yes. */
KT_API kt_tensor *kt_asin(kt_tensor *x);

/* The inverse cosine, from 0 to pi. Gradient: yes. */
KT_API kt_tensor *kt_acos(kt_tensor *x);

/* The inverse tangent, from -pi/2 to pi/2. Gradient: yes. */
KT_API kt_tensor *kt_atan(kt_tensor *x);

/* The angle of the point (x, y), from -pi to pi. Gradient: yes. */
KT_API kt_tensor *kt_atan2(kt_tensor *y, kt_tensor *x);

/* The hyperbolic sine. Gradient: yes. */
KT_API kt_tensor *kt_sinh(kt_tensor *x);

/* The hyperbolic cosine. Gradient: yes. */
KT_API kt_tensor *kt_cosh(kt_tensor *x);

/* The inverse of sinh. Gradient: yes. */
KT_API kt_tensor *kt_asinh(kt_tensor *x);

/* The inverse of cosh, and NaN below 1. Gradient: yes. */
KT_API kt_tensor *kt_acosh(kt_tensor *x);

/* The inverse of tanh, which is infinite at -1 and 1. Gradient: yes. */
KT_API kt_tensor *kt_atanh(kt_tensor *x);

/* The error function. Gradient: yes. */
KT_API kt_tensor *kt_erf(kt_tensor *x);

/* 1 - erf(x), accurate for a large x. Gradient: yes. */
KT_API kt_tensor *kt_erfc(kt_tensor *x);

/* The inverse of erf, which is infinite at -1 and 1. Gradient: yes. */
KT_API kt_tensor *kt_erfinv(kt_tensor *x);

/* log |Gamma(x)|, which is infinite at 0 and the negative whole numbers. Gradient: yes. */
KT_API kt_tensor *kt_lgamma(kt_tensor *x);

/* The regularized lower incomplete gamma function P(a, x): the integral of t^(a - 1) e^-t from 0 to
 * x, over Gamma(a). It is NaN if an operand is negative. Gradient: yes. */
KT_API kt_tensor *kt_gammainc(kt_tensor *a, kt_tensor *x);

/* The nearest whole number; halves go to the even one. Gradient: none. */
KT_API kt_tensor *kt_round(kt_tensor *x);

/* Rounds down. Gradient: none. */
KT_API kt_tensor *kt_floor(kt_tensor *x);

/* Rounds up. Gradient: none. */
KT_API kt_tensor *kt_ceil(kt_tensor *x);

/* -1, 0 or 1; NaN stays NaN. Its gradient is zeros. Gradient: yes. */
KT_API kt_tensor *kt_sign(kt_tensor *x);

/* x to the power a. A negative integer power of an integer fails the call. A small whole number
 * from kt_scalar or kt_scalar_like is multiplied out, and has no gradient itself. Gradient: yes. */
KT_API kt_tensor *kt_pow(kt_tensor *x, kt_tensor *a);

/* Limits x to the bounds, each of which broadcasts to x or is NULL. Where they cross, the result is
 * min_value. On a bound the gradient goes to x. Gradient: yes. */
KT_API kt_tensor *kt_clip(kt_tensor *x, kt_tensor *min_value, kt_tensor *max_value);

/* The larger one, or NaN if either is. A tie gives x the gradient. Gradient: yes. */
KT_API kt_tensor *kt_maximum(kt_tensor *x, kt_tensor *y);

/* The smaller one, or NaN if either is. A tie gives x the gradient. Gradient: yes. */
KT_API kt_tensor *kt_minimum(kt_tensor *x, kt_tensor *y);

/* x == y, as bool. Gradient: none. */
KT_API kt_tensor *kt_equal(kt_tensor *x, kt_tensor *y);

/* x != y, as bool. Gradient: none. */
KT_API kt_tensor *kt_not_equal(kt_tensor *x, kt_tensor *y);

/* x > y, as bool. Gradient: none. */
KT_API kt_tensor *kt_greater(kt_tensor *x, kt_tensor *y);

/* x >= y, as bool. Gradient: none. */
KT_API kt_tensor *kt_greater_equal(kt_tensor *x, kt_tensor *y);

/* x < y, as bool. Gradient: none. */
KT_API kt_tensor *kt_less(kt_tensor *x, kt_tensor *y);

/* x <= y, as bool. Gradient: none. */
KT_API kt_tensor *kt_less_equal(kt_tensor *x, kt_tensor *y);

/* Whether x is NaN. Gradient: none. */
KT_API kt_tensor *kt_isnan(kt_tensor *x);

/* Whether x is infinite. Gradient: none. */
KT_API kt_tensor *kt_isinf(kt_tensor *x);

/* Whether x is neither NaN nor infinite. Gradient: none. */
KT_API kt_tensor *kt_isfinite(kt_tensor *x);

/* Whether x is zero. The logical ops take any dtypes, and give bool. Gradient: none. */
KT_API kt_tensor *kt_logical_not(kt_tensor *x);

/* Whether both are non-zero. Gradient: none. */
KT_API kt_tensor *kt_logical_and(kt_tensor *x, kt_tensor *y);

/* Whether either is non-zero. Gradient: none. */
KT_API kt_tensor *kt_logical_or(kt_tensor *x, kt_tensor *y);

/* Whether exactly one is non-zero. Gradient: none. */
KT_API kt_tensor *kt_logical_xor(kt_tensor *x, kt_tensor *y);

/* ~x, for integers and bool. Gradient: none. */
KT_API kt_tensor *kt_bitwise_not(kt_tensor *x);

/* x & y, for integers and bool. Gradient: none. */
KT_API kt_tensor *kt_bitwise_and(kt_tensor *x, kt_tensor *y);

/* x | y, for integers and bool. Gradient: none. */
KT_API kt_tensor *kt_bitwise_or(kt_tensor *x, kt_tensor *y);

/* x ^ y, for integers and bool. Gradient: none. */
KT_API kt_tensor *kt_bitwise_xor(kt_tensor *x, kt_tensor *y);

/* x << y. A large y shifts every bit out. Gradient: none. */
KT_API kt_tensor *kt_left_shift(kt_tensor *x, kt_tensor *y);

/* x >> y, keeping the sign of a signed type. Gradient: none. */
KT_API kt_tensor *kt_right_shift(kt_tensor *x, kt_tensor *y);

/* x where the bool `condition` is true, and y elsewhere. Gradient: by x and y. */
KT_API kt_tensor *kt_where(kt_tensor *condition, kt_tensor *x, kt_tensor *y);

KT_END_DECLS
#endif
