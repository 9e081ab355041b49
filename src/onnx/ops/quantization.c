/* Quantized ops. Scales apply in floats, and products are summed exactly in i32. */
#include "onnx/ops/rules.h"

/* Shapes a scale or a zero point for x: it is one number, one along an axis, or one for a block. */
static kt_tensor *parameter_for(node *n, kt_tensor *x, kt_tensor *parameter) {
    int64_t given = node_int(n, "axis", 1), block = node_int(n, "block_size", 0);
    if (onnx_product(parameter, 0, rank_of(parameter)) == 1) return as_scalar(parameter);
    size_t axis = node_axis(n, given, rank_of(x));
    if (!block) return onnx_along(parameter, axis, rank_of(x));
    return onnx_slice(kt_repeat_elements(parameter, block, (int64_t)axis), axis, 0,
                      size_of(x, axis));
}

/* A cast from floats saturates. */
static kt_tensor *to_integers(kt_tensor *steps, kt_tensor *zero_point, kt_dtype dtype) {
    steps = kt_round(steps);
    return kt_prim_cast(zero_point ? kt_add(steps, cast_like(zero_point, steps)) : steps, dtype);
}

static kt_tensor *centered(kt_tensor *x, kt_tensor *zero_point) {
    x = kt_prim_cast(x, KT_I32);
    return zero_point ? kt_subtract(x, kt_prim_cast(zero_point, KT_I32)) : x;
}

kt_tensor *import_quantize(node *n) {
    kt_tensor *x = node_input(n, 0), *scale = parameter_for(n, x, node_input(n, 1));
    kt_tensor *zero_point = node_has(n, 2) ? parameter_for(n, x, node_input(n, 2)) : NULL;
    kt_dtype dtype =
        node_dtype(n, "output_dtype", zero_point ? kt_tensor_dtype(zero_point) : KT_U8);
    kt_dtype precision = node_dtype(n, "precision", kt_tensor_dtype(scale));
    node_int(n, "saturate", 1); /* bears only on the 8-bit floats, which are refused */
    kt_tensor *steps = kt_divide(kt_prim_cast(x, precision), kt_prim_cast(scale, precision));
    return to_integers(onnx_widen(steps), zero_point, dtype);
}

kt_tensor *import_dequantize(node *n) {
    kt_tensor *x = node_input(n, 0), *scale = parameter_for(n, x, node_input(n, 1));
    kt_tensor *zero_point = node_has(n, 2) ? parameter_for(n, x, node_input(n, 2)) : NULL;
    kt_tensor *wide = onnx_widen(scale);
    kt_tensor *y = kt_multiply(cast_like(centered(x, zero_point), wide), wide);
    return kt_prim_cast(y, node_dtype(n, "output_dtype", kt_tensor_dtype(scale)));
}

kt_tensor *import_dynamic_quantize(node *n) {
    kt_tensor *x = node_input(n, 0), *zero = kt_scalar_like(x, 0);
    kt_tensor *low = kt_minimum(kt_min(x, NULL), zero), *high = kt_maximum(kt_max(x, NULL), zero);
    kt_tensor *scale = kt_prim_div(kt_subtract(high, low), kt_scalar_like(x, UINT8_MAX));
    scale = kt_where(kt_equal(high, low), kt_scalar_like(x, 1), scale);
    kt_tensor *zero_point = to_integers(kt_negative(kt_prim_div(low, scale)), NULL, KT_U8);
    node_set(n, 1, scale);
    node_set(n, 2, zero_point);
    return to_integers(kt_prim_div(x, scale), zero_point, KT_U8);
}

/* Products */

/* A vector has a number for each row of the left operand. */
static kt_tensor *by_rows(kt_tensor *parameter) {
    if (!parameter || rank_of(parameter) != 1) return parameter;
    return size_of(parameter, 0) == 1 ? as_scalar(parameter) : onnx_along(parameter, 0, 2);
}

static kt_tensor *by_filters(kt_tensor *parameter, const kt_tensor *weights) {
    return parameter ? onnx_along(parameter, 0, rank_of(weights)) : NULL;
}

kt_tensor *import_mat_mul_integer(node *n) {
    kt_tensor *a = centered(node_input(n, 0), by_rows(node_optional(n, 2)));
    return kt_matmul(a, centered(node_input(n, 1), node_optional(n, 3)));
}

kt_tensor *import_conv_integer(node *n) {
    kt_tensor *x = centered(node_input(n, 0), as_scalar(node_optional(n, 2)));
    kt_tensor *weights = node_input(n, 1);
    return onnx_convolve(n, x, centered(weights, by_filters(node_optional(n, 3), weights)), NULL);
}

static kt_tensor *requantize(const node *n, kt_tensor *sums, kt_tensor *scale, kt_tensor *other) {
    kt_tensor *zero_point = node_input(n, 7);
    kt_tensor *factor = kt_prim_div(kt_multiply(onnx_widen(scale), onnx_widen(other)),
                                    onnx_widen(node_input(n, 6)));
    return to_integers(kt_multiply(cast_like(sums, factor), factor), zero_point,
                       kt_tensor_dtype(zero_point));
}

kt_tensor *import_qlinear_mat_mul(node *n) {
    kt_tensor *a = centered(node_input(n, 0), by_rows(node_input(n, 2)));
    kt_tensor *sums = kt_matmul(a, centered(node_input(n, 3), node_input(n, 5)));
    return requantize(n, sums, by_rows(node_input(n, 1)), node_input(n, 4));
}

kt_tensor *import_qlinear_conv(node *n) {
    kt_tensor *x = centered(node_input(n, 0), as_scalar(node_input(n, 2)));
    kt_tensor *weights = node_input(n, 3);
    weights = centered(weights, by_filters(node_input(n, 5), weights));
    kt_tensor *sums = onnx_convolve(n, x, weights, node_optional(n, 8));
    return requantize(n, sums, as_scalar(node_input(n, 1)),
                      onnx_along(node_input(n, 4), 1, rank_of(sums)));
}
