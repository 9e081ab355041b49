/* Ops that work element by element. */
#include "onnx/narrow.h"
#include "onnx/ops/rules.h"
#include "onnx/tuning/tuning.h"

kt_tensor *import_unary(node *n) {
    kt_tensor *x = node_input(n, 0);
    return n->op->unary(x);
}

kt_tensor *import_binary(node *n) {
    kt_tensor *a = node_input(n, 0);
    return n->op->binary(a, node_input(n, 1));
}

kt_tensor *import_variadic(node *n) {
    kt_tensor *result = node_input(n, 0);
    for (size_t i = 1; i < n->input_count; i++)
        result = n->op->binary(result, node_input(n, i));
    return result;
}

kt_tensor *import_mean(node *n) {
    kt_tensor *sum = import_variadic(n);
    return kt_prim_div(sum, kt_scalar_like(sum, (double)n->input_count));
}

kt_tensor *import_identity(node *n) {
    REQUIRE(n, node_has(n, 0), "input 1 is missing");
    n->outputs[0] = n->inputs[0];
    return NULL;
}

kt_tensor *import_reciprocal(node *n) {
    kt_tensor *x = node_input(n, 0);
    return kt_prim_div(kt_scalar_like(x, 1), x);
}

kt_tensor *import_mod(node *n) {
    return (node_int(n, "fmod", 0) ? kt_prim_rem : kt_mod)(node_input(n, 0), node_input(n, 1));
}

kt_tensor *import_pow(node *n) {
    kt_tensor *base = node_input(n, 0), *exponent = node_input(n, 1);
    bool is_float = kt_is_float_dtype(kt_tensor_dtype(base));
    if (!is_float && kt_is_float_dtype(kt_tensor_dtype(exponent)))
        return cast_like(kt_prim_pow(onnx_widen(base), kt_prim_cast(exponent, KT_F64)), base);
    if (!is_float) return kt_prim_pow(base, cast_like(exponent, base));

    /* Given a plain number, kt_pow multiplies a small power out. */
    kt_tensor *wide = onnx_widen(base);
    const double *number = rank_of(exponent) ? NULL : value_numbers(n->im, n->inputs[1], CONSTANT);
    exponent = number ? kt_scalar_like(wide, *number) : cast_like(exponent, wide);
    return cast_like(kt_pow(wide, exponent), base);
}

kt_tensor *import_bit_shift(node *n) {
    REQUIRE(n, node_find_attribute(n, "direction"), "attribute 'direction' is missing");
    bool goes_right = node_choice(n, "direction", CHOICES("LEFT", "RIGHT"));
    return (goes_right ? kt_right_shift : kt_left_shift)(node_input(n, 0), node_input(n, 1));
}

kt_tensor *import_is_inf(node *n) {
    kt_tensor *x = node_input(n, 0);
    bool above = node_int(n, "detect_positive", 1), below = node_int(n, "detect_negative", 1);
    if (above == below) return above ? kt_isinf(x) : kt_zeros_like(x, KT_BOOL);
    return kt_equal(x, kt_scalar_like(x, above ? INFINITY : -INFINITY));
}

kt_tensor *import_where(node *n) {
    return kt_prim_select(node_input(n, 0), node_input(n, 1), node_input(n, 2));
}

static kt_tensor *bound_of_clip(node *n, size_t index, const char *old_name) {
    if (!node_find_attribute(n, old_name)) return as_scalar(node_optional(n, index));
    return kt_scalar_like(node_input(n, 0), node_float(n, old_name, 0));
}

/* Where the bounds cross, the upper one wins. */
kt_tensor *import_clip(node *n) {
    kt_tensor *x = node_input(n, 0);
    kt_tensor *low = bound_of_clip(n, 1, "min"), *high = bound_of_clip(n, 2, "max");
    if (low) x = kt_maximum(x, low);
    return high ? kt_minimum(x, high) : x;
}

/* Conversions */

static kt_tensor *convert(node *n, const narrow_type *narrow, kt_dtype dtype) {
    bool saturates = node_int(n, "saturate", 1);
    node_string(n, "round_mode", ""); /* bears only on float8e8m0, which is refused */
    if (narrow) return onnx_narrow_cast(n, narrow, node_input(n, 0), saturates);
    return onnx_cast_value(node_value(n, 0), dtype);
}

kt_tensor *import_cast(node *n) {
    const narrow_type *narrow = onnx_narrow_type(node_int(n, "to", 0));
    return convert(n, narrow, narrow ? KT_DEFAULT_DTYPE : node_dtype(n, "to", KT_DEFAULT_DTYPE));
}

kt_tensor *import_cast_like(node *n) {
    const value *like = node_value(n, 1);
    n->inputs[1] = NULL; /* the result does not depend on its elements */
    return convert(n, like->narrow, kt_tensor_dtype(like->tensor));
}

kt_tensor *import_bit_cast(node *n) {
    kt_tensor *x = node_input(n, 0);
    if (kt_tensor_dtype(x) == KT_BOOL) x = kt_prim_cast(x, KT_U8);
    return kt_prim_bitcast(x, node_dtype(n, "to", KT_DEFAULT_DTYPE));
}

/* Unless the model is tuned, it says whether it drops, whatever the learning phase is. */
kt_tensor *import_dropout(node *n) {
    kt_tensor *x = node_input(n, 0), *wide = onnx_widen(x);
    const attribute_proto *seed = node_attribute(n, "seed", ATTRIBUTE_TYPE(INT));
    kt_tensor *ratio = kt_scalar_like(wide, node_float(n, "ratio", 0.5));
    const kt_dim *mode = node_has(n, 2) && value_count(n->inputs[2]) == 1
                             ? value_contents(n->im, n->inputs[2], CONSTANT)
                             : NULL;
    if (!node_has(n, 2) || (mode && *mode == 0)) {
        node_set(n, 1, kt_ones_like(x, n->opset < 10 ? KT_DEFAULT_DTYPE : KT_BOOL));
        return x;
    }
    if (node_has(n, 1)) ratio = cast_like(as_scalar(node_input(n, 1)), wide);
    ratio = kt_where(as_scalar(node_input(n, 2)), ratio, kt_scalar_like(wide, 0));
    kt_tensor *draw =
        kt_random_uniform(n->g, kt_tensor_shape(x),
                          KT_UNIFORM(.dtype = kt_tensor_dtype(wide),
                                     .seed = seed ? KT_SOME((uint32_t)seed->i) : (kt_optional){0}));
    kt_tensor *is_kept = kt_greater_equal(draw, ratio);
    kt_tensor *scaled = kt_prim_div(wide, kt_subtract(kt_scalar_like(wide, 1), ratio));
    kt_tensor *y = cast_like(kt_where(is_kept, scaled, kt_scalar_like(wide, 0)), x);
    if (node_is_phased(n)) {
        is_kept = kt_in_train_phase(is_kept, kt_ones_like(x, KT_BOOL), NULL);
        y = kt_in_train_phase(y, x, NULL);
    }
    node_set(n, 1, is_kept);
    return y;
}
