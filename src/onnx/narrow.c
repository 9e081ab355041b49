#include "onnx/narrow.h"

#include "onnx/ops/compose.h"

static const narrow_type types[] = {
    {17, 8, 0, 3, 7, 448, .has_negative_zero = true},                          /* float8e4m3fn */
    {18, 8, 0, 3, 8, 240},                                                     /* float8e4m3fnuz */
    {19, 8, 0, 2, 15, 57344, .has_infinity = true, .has_negative_zero = true}, /* float8e5m2 */
    {20, 8, 0, 2, 16, 57344},                                                  /* float8e5m2fnuz */
    {21, 4},                                                                   /* uint4 */
    {22, 4, 8},                                                                /* int4 */
    {23, 4, 0, 1, 1, 6, .has_negative_zero = true},                            /* float4e2m1 */
    {25, 2},                                                                   /* uint2 */
    {26, 2, 2},                                                                /* int2 */
};

const narrow_type *onnx_narrow_type(int64_t code) {
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i].code == code) return &types[i];
    return NULL;
}

/* Decoding */

static double float_of(const narrow_type *type, int code) {
    int sign = 1 << (type->bits - 1), one = 1 << type->fraction_bits;
    int exponent = code % sign / one, digits = code % one;
    if (code == sign && !type->has_negative_zero) return NAN;
    double size = ldexp(exponent ? one + digits : digits,
                        MAX(exponent, 1) - type->bias - type->fraction_bits);
    if (size > type->largest) size = type->has_infinity && !digits ? INFINITY : NAN;
    return code & sign ? -size : size;
}

kt_tensor *onnx_narrow_decode(const narrow_type *type, kt_tensor *codes) {
    if (!narrow_is_float(type))
        return type->offset ? plus(kt_prim_cast(codes, KT_I8), -type->offset) : codes;
    float table[UINT8_MAX + 1];
    int count = 1 << type->bits;
    for (int code = 0; code < count; code++)
        table[code] = (float)float_of(type, code);
    return kt_prim_gather(kt_prim_constant(kt_tensor_graph(codes), KT_F32, KT_SHAPE(count), table),
                          kt_prim_cast(codes, KT_I32), 0);
}

/* Flipping the sign bit of two's complement adds the offset. */
static const uint8_t *with_offset(importer *im, const narrow_type *type, const uint8_t *data,
                                  size_t bytes) {
    if (!type->offset) return data;
    uint8_t signs = (uint8_t)(type->offset * UINT8_MAX / ((1 << type->bits) - 1));
    uint8_t *codes = NEW_ARRAY(&im->passing, uint8_t, bytes);
    if (!codes) onnx_refuse(im, "out of memory");
    for (size_t i = 0; i < bytes; i++)
        codes[i] = data[i] ^ signs;
    return codes;
}

value *onnx_narrow_constant(importer *im, const narrow_type *type, kt_ints shape, size_t count,
                            const uint8_t *data) {
    int64_t per_byte = 8 / type->bits, length = ceil_div((int64_t)count, per_byte);
    bool has_whole_rows = shape.count && LAST(shape) % per_byte == 0;
    dims packed = {0};
    if (has_whole_rows) append_range(&packed, shape, 0, shape.count - 1);
    append(&packed, has_whole_rows ? LAST(shape) / per_byte : length);
    kt_tensor *bytes =
        kt_prim_constant(im->g, KT_U8, INTS(packed), with_offset(im, type, data, (size_t)length));
    kt_tensor *codes = kt_unpack_bits(bytes, type->bits);
    if (!has_whole_rows) codes = kt_prim_reshape(onnx_slice(codes, 0, 0, (kt_dim)count), shape);

    value *v = value_new(im, onnx_narrow_decode(type, codes), CONSTANT);
    v->narrow = type;
    v->codes = codes;
    v->bytes = has_whole_rows ? bytes : NULL;
    return v;
}

/* Rounding */

/* The power of two at or below |x|. */
static kt_tensor *binade_of(kt_tensor *x) {
    kt_tensor *bits = kt_prim_bitcast(x, KT_I32);
    return kt_prim_bitcast(kt_prim_bit_and(bits, kt_scalar_like(bits, 0x7F800000)), KT_F32);
}

static kt_tensor *within(kt_tensor *x, double lowest, double highest) {
    return kt_prim_min(kt_prim_max(x, kt_scalar_like(x, lowest)), kt_scalar_like(x, highest));
}

kt_tensor *onnx_narrow_round(const narrow_type *type, kt_tensor *x, bool saturates) {
    double limit = saturates || type->bits < 8 ? type->largest : 2 * type->largest;
    x = within(kt_prim_cast(x, KT_F32), -limit, limit);
    kt_tensor *binade = kt_prim_max(binade_of(x), kt_scalar_like(x, ldexp(1, 1 - type->bias)));
    kt_tensor *step = times(binade, ldexp(1, -type->fraction_bits));
    kt_tensor *y = kt_prim_mul(kt_prim_round(kt_prim_div(x, step)), step);
    if (!type->has_negative_zero) y = plus(y, 0);
    if (limit == type->largest) return y;
    kt_tensor *overflows = kt_prim_less(kt_scalar_like(y, type->largest), kt_prim_abs(y));
    return kt_prim_select(overflows, times(y, type->has_infinity ? INFINITY : NAN), y);
}

kt_tensor *node_set_narrow(node *n, const narrow_type *type, kt_tensor *numbers) {
    node_set(n, 0, numbers);
    if (n->outputs[0]) n->outputs[0]->narrow = type;
    return NULL;
}

/* An integer keeps its low bits. */
kt_tensor *onnx_narrow_cast(node *n, const narrow_type *type, kt_tensor *x, bool saturates) {
    if (narrow_is_float(type))
        return node_set_narrow(n, type, onnx_narrow_round(type, x, saturates));
    x = plus(kt_prim_cast(x, KT_I64), type->offset);
    kt_tensor *codes = kt_prim_bit_and(x, kt_scalar_like(x, (1 << type->bits) - 1));
    return node_set_narrow(n, type, onnx_narrow_decode(type, kt_prim_cast(codes, KT_U8)));
}
