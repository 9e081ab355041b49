/* Products of quantized operands. They are summed exactly in i32, and scaled in floats. */
#include "onnx/ops/rules.h"

static kt_tensor *centered(kt_tensor *x, kt_tensor *zero_point) {
    x = kt_prim_cast(x, KT_I32);
    return zero_point ? kt_subtract(x, kt_prim_cast(zero_point, KT_I32)) : x;
}

/* A vector has a number for each row of the left operand. */
static kt_tensor *by_rows(kt_tensor *parameter) {
    if (!parameter || rank_of(parameter) != 1) return parameter;
    return size_of(parameter, 0) == 1 ? as_scalar(parameter) : onnx_along(parameter, 0, 2);
}

static kt_tensor *by_filters(kt_tensor *parameter, const kt_tensor *weights) {
    return parameter ? onnx_along(parameter, 0, rank_of(weights)) : NULL;
}

static kt_tensor *scaled_by(kt_tensor *sums, kt_tensor *factor) {
    return kt_multiply(cast_like(sums, factor), factor);
}

static kt_tensor *both_scales(kt_tensor *scale, kt_tensor *other) {
    return kt_multiply(onnx_widen(scale), onnx_widen(other));
}

/* Sums of integers */

static kt_tensor *set_sums(node *n, kt_tensor *sums, kt_tensor *smooth) {
    node_set(n, 0, sums);
    if (n->outputs[0]) n->outputs[0]->smooth = smooth;
    return NULL;
}

static kt_tensor *smooth_product(kt_tensor *smooth, kt_tensor *weights) {
    return smooth ? kt_matmul(smooth, cast_like(weights, smooth)) : NULL;
}

kt_tensor *import_mat_mul_integer(node *n) {
    kt_tensor *a = centered(node_input(n, 0), by_rows(node_optional(n, 2)));
    kt_tensor *b = centered(node_input(n, 1), node_optional(n, 3));
    return set_sums(n, kt_matmul(a, b), smooth_product(n->inputs[0]->smooth, b));
}

kt_tensor *import_conv_integer(node *n) {
    kt_tensor *x = centered(node_input(n, 0), as_scalar(node_optional(n, 2)));
    kt_tensor *weights = node_input(n, 1), *smooth = n->inputs[0]->smooth;
    weights = centered(weights, by_filters(node_optional(n, 3), weights));
    return set_sums(n, onnx_convolve(n, x, weights, NULL),
                    smooth ? onnx_convolve(n, smooth, cast_like(weights, smooth), NULL) : NULL);
}

/* To floats */

static kt_tensor *multiply_to_floats(quantized a, quantized b, kt_tensor *bias) {
    kt_tensor *weights = centered(b.steps, b.zero_point);
    kt_tensor *sums = kt_matmul(centered(a.steps, by_rows(a.zero_point)), weights);
    sums = kt_prim_cast(sums, KT_F32);
    if (a.smooth)
        sums = kt_straight_through(sums, cast_like(smooth_product(a.smooth, weights), sums));
    kt_tensor *y = scaled_by(sums, both_scales(by_rows(a.scale), b.scale));
    return cast_like(bias ? kt_add(y, cast_like(bias, y)) : y, b.scale);
}

kt_tensor *import_mat_mul_integer_to_float(node *n) {
    quantized a = {node_input(n, 0), node_input(n, 2), node_optional(n, 4),
                   node_value(n, 0)->smooth};
    quantized b = {node_input(n, 1), node_input(n, 3), node_optional(n, 5)};
    return multiply_to_floats(a, b, node_optional(n, 6));
}

kt_tensor *import_dynamic_quantize_mat_mul(node *n) {
    quantized b = {node_input(n, 1), node_input(n, 2), node_optional(n, 3)};
    return multiply_to_floats(onnx_quantize_dynamically(node_input(n, 0)), b, node_optional(n, 4));
}

/* To integers again */

/* The output's scale is input `at`, and its zero point the next. */
static kt_tensor *requantize(const node *n, kt_tensor *sums, kt_tensor *scale, size_t at) {
    kt_tensor *steps = scaled_by(sums, kt_prim_div(scale, onnx_widen(node_input(n, at))));
    return kt_quantize(steps, kt_scalar_like(steps, 1), node_input(n, at + 1), NULL);
}

kt_tensor *import_qlinear_mat_mul(node *n) {
    kt_tensor *a = centered(node_input(n, 0), by_rows(node_input(n, 2)));
    kt_tensor *sums = kt_matmul(a, centered(node_input(n, 3), node_input(n, 5)));
    return requantize(n, sums, both_scales(by_rows(node_input(n, 1)), node_input(n, 4)), 6);
}

kt_tensor *import_qlinear_conv(node *n) {
    kt_tensor *x = centered(onnx_channels_first(n, node_input(n, 0)), as_scalar(node_input(n, 2)));
    kt_tensor *weights = node_input(n, 3);
    weights = centered(weights, by_filters(node_input(n, 5), weights));
    kt_tensor *sums = onnx_convolve(n, x, weights, node_optional(n, 8));
    kt_tensor *scale =
        both_scales(as_scalar(node_input(n, 1)), onnx_along(node_input(n, 4), 1, rank_of(sums)));
    return onnx_channels_back(n, requantize(n, sums, scale, 6));
}

static kt_tensor *matrix_input(node *n, size_t index, const char *flag) {
    kt_tensor *x = node_input_of_rank(n, index, 2, 2);
    return node_int(n, flag, 0) ? kt_prim_transpose(x, KT_INTS(1, 0)) : x;
}

/* Without a scale for the output, that is of floats. */
kt_tensor *import_qgemm(node *n) {
    kt_tensor *sums = kt_matmul(centered(matrix_input(n, 0, "transA"), node_optional(n, 2)),
                                centered(matrix_input(n, 3, "transB"), node_optional(n, 5)));
    if (node_has(n, 6))
        sums = kt_add(sums, kt_prim_broadcast(node_input(n, 6), kt_tensor_shape(sums)));
    kt_tensor *scale =
        both_scales(times(node_input(n, 1), node_float(n, "alpha", 1)), node_input(n, 4));
    return node_has(n, 7) ? requantize(n, sums, scale, 7) : scaled_by(sums, scale);
}
