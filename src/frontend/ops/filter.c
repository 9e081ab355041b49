#include "frontend/ops/filter.h"

#include <math.h>

#include "frontend/formula.h"

filter filter_of(kt_graph *g, kt_interpolation kind, kt_optional cubic_coefficient) {
    static const int radii[] = {
        [KT_BILINEAR] = 1, [KT_BICUBIC] = 2, [KT_LANCZOS3] = 3, [KT_LANCZOS5] = 5};
    if ((unsigned)kind > KT_LANCZOS5) ir_fail(g, "%d is not an interpolation", kind);
    if (is_given(cubic_coefficient) && kind != KT_BICUBIC)
        ir_fail(g, "only bicubic interpolation takes a cubic coefficient");
    if (!isfinite(cubic_coefficient.value))
        ir_fail(g, "the cubic coefficient must be finite, not %g", cubic_coefficient.value);
    if (ir_failed(g) || kind == KT_DEFAULT_INTERPOLATION) kind = KT_NEAREST;
    return (filter){kind, radii[kind], value_or(cubic_coefficient, -0.5)};
}

/* Keys's cubic, factored so that it is exactly 0 at the distances 1 and 2. */
static kt_tensor *cubic(kt_tensor *d, double a) {
    kt_tensor *inner = plus(multiply(plus(times(d, a + 2), -1), d), -1);
    kt_tensor *outer = times(square(plus(d, -2)), a);
    return multiply(plus(d, -1), ir_select(is_positive(one_minus(d)), inner, outer));
}

static kt_tensor *sinc(kt_tensor *d) {
    kt_tensor *angle = at_least(times(d, PI), 1e-9); /* where the quotient is already 1 */
    return divide(ir_unary(OP_sin, angle), angle);
}

static kt_tensor *weight_within_radius(filter f, kt_tensor *distance) {
    if (f.kind == KT_BILINEAR) return one_minus(distance);
    if (f.kind == KT_BICUBIC) return cubic(distance, f.cubic_coefficient);
    return multiply(sinc(distance), sinc(times(distance, 1.0 / f.radius)));
}

kt_tensor *filter_weight(filter f, kt_tensor *offset) {
    kt_tensor *is_above = is_positive(offset), *radius = ir_number_like(offset, f.radius);
    kt_tensor *distance = ir_select(is_above, offset, ir_unary(OP_neg, offset));
    kt_tensor *is_beyond = ir_select(is_above, ir_binary(OP_less, radius, distance),
                                     ir_binary(OP_less_equal, radius, distance));
    return except_where(is_beyond, weight_within_radius(f, distance));
}

kt_tensor *filter_tap_weight(filter f, int tap, kt_tensor *fraction) {
    if (f.kind == KT_BILINEAR && tap == 1) return fraction; /* 1 - (1 - fraction) would round */
    kt_tensor *place = ir_number_like(fraction, tap);
    return weight_within_radius(f, tap > 0 ? subtract(place, fraction) : subtract(fraction, place));
}
