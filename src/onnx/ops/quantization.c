/* Going between floats and quantized numbers.
 *
 * Rounding has no gradient. So that a model can be tuned through its quantized activations, they
 * carry a smooth twin, which takes the gradient of the floats that are computed from them. */
#include "onnx/narrow.h"
#include "onnx/ops/rules.h"

static kt_tensor *with_gradient_of(kt_tensor *y, kt_tensor *smooth) {
    return smooth ? kt_straight_through(y, cast_like(smooth, y)) : y;
}

static kt_dequantize_options read_layout(node *n) {
    return *KT_DEQUANTIZE(.axis = KT_SOME((double)node_int(n, "axis", 1)),
                          .block_size = node_int(n, "block_size", 0));
}

/* Of a quantizer's input, in steps of the scale and before any rounding. */
static void set_smooth(node *n, kt_tensor *steps) {
    if (n->outputs[0]) n->outputs[0]->smooth = steps;
}

static kt_tensor *quantize_to_floats(node *n, const narrow_type *type, kt_tensor *x,
                                     kt_tensor *scale, const kt_dequantize_options *layout) {
    kt_tensor *divisors = kt_dequantize(kt_ones_like(x, KT_DEFAULT_DTYPE), scale, NULL, layout);
    kt_tensor *steps = kt_prim_div(x, divisors);
    node_set_narrow(n, type, onnx_narrow_round(type, steps, node_int(n, "saturate", 1)));
    set_smooth(n, steps);
    return NULL;
}

kt_tensor *import_quantize(node *n) {
    kt_dequantize_options layout = read_layout(n);
    kt_dtype precision = node_dtype(n, "precision", kt_tensor_dtype(node_input(n, 1)));
    if (!kt_is_float_dtype(precision)) precision = KT_F64;
    kt_tensor *x = kt_prim_cast(node_input(n, 0), precision);
    kt_tensor *scale = kt_prim_cast(node_input(n, 1), precision), *zero_point = node_optional(n, 2);
    const narrow_type *type = onnx_narrow_type(node_int(n, "output_dtype", 0));
    if (zero_point && !type) type = n->inputs[2]->narrow;
    if (narrow_is_float(type)) return quantize_to_floats(n, type, x, scale, &layout);

    node_int(n, "saturate", 1); /* integers always do */
    kt_quantize_options options =
        *KT_QUANTIZE(.axis = layout.axis, .block_size = layout.block_size);
    if (type) {
        options.dtype = type->offset ? KT_I8 : KT_U8;
        options.bits = type->bits;
    } else {
        options.dtype =
            node_dtype(n, "output_dtype", zero_point ? kt_tensor_dtype(zero_point) : KT_U8);
    }
    node_set_narrow(n, type, kt_quantize(x, scale, zero_point, &options));
    set_smooth(n, kt_dequantize(kt_fake_quantize(x, scale, zero_point, &options),
                                kt_prim_div(kt_scalar_like(scale, 1), scale), NULL, &layout));
    return NULL;
}

kt_tensor *onnx_zero_point_of_codes(const node *n, const narrow_type *type, size_t index) {
    if (narrow_is_float(type)) return NULL;
    if (!node_has(n, index)) return type->offset ? kt_scalar(n->g, KT_U8, type->offset) : NULL;
    const value *zero_point = n->inputs[index];
    REQUIRE(n, zero_point->narrow == type, "the zero point must have the type of the data");
    return zero_point->codes ? zero_point->codes : plus(zero_point->tensor, type->offset);
}

kt_tensor *import_dequantize(node *n) {
    kt_dequantize_options layout = read_layout(n);
    const value *x = node_value(n, 0);
    kt_tensor *q = x->tensor, *zero_point = node_optional(n, 2);
    kt_tensor *scale = onnx_widen(node_input(n, 1));
    if (x->codes && !narrow_is_float(x->narrow)) q = x->codes;
    if (x->codes || narrow_is_float(x->narrow))
        zero_point = onnx_zero_point_of_codes(n, x->narrow, 2);
    kt_tensor *y = kt_dequantize(q, scale, zero_point, &layout);
    if (x->smooth) y = with_gradient_of(y, kt_dequantize(x->smooth, scale, NULL, &layout));
    return kt_prim_cast(y, node_dtype(n, "output_dtype", kt_tensor_dtype(node_input(n, 1))));
}

quantized onnx_quantize_dynamically(kt_tensor *x) {
    kt_tensor *zero = kt_scalar_like(x, 0), *seen = kt_prim_stop_gradient(x);
    kt_tensor *low = kt_minimum(kt_min(seen, NULL), zero);
    kt_tensor *high = kt_maximum(kt_max(seen, NULL), zero);
    kt_tensor *scale = kt_prim_div(kt_subtract(high, low), kt_scalar_like(x, UINT8_MAX));
    scale = kt_where(kt_equal(high, low), kt_scalar_like(x, 1), scale);
    kt_tensor *zero_point = kt_quantize(kt_negative(low), scale, NULL, KT_QUANTIZE(.dtype = KT_U8));
    return (quantized){kt_quantize(x, scale, zero_point, NULL), scale, zero_point,
                       kt_prim_div(x, scale)};
}

kt_tensor *import_dynamic_quantize(node *n) {
    quantized y = onnx_quantize_dynamically(node_input(n, 0));
    node_set(n, 0, y.steps);
    node_set(n, 1, y.scale);
    node_set(n, 2, y.zero_point);
    set_smooth(n, y.smooth);
    return NULL;
}

kt_tensor *onnx_cast_value(const value *v, kt_dtype dtype) {
    return with_gradient_of(kt_prim_cast(v->tensor, dtype),
                            kt_is_float_dtype(dtype) ? v->smooth : NULL);
}
