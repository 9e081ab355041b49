/* Quantizing and its reverse. The compiler keeps weights narrow, and multiplies integers, by
 * knowing these forms: scales are plain broadcasts, and packed bits are shifts by an iota. */
#include "keratin/quantize.h"

#include <inttypes.h>
#include <math.h>

#include "frontend/formula.h"
#include "keratin/custom.h"

/* Blocks */

/* Lengthens an axis with zeros, and splits it into `count` blocks. */
static kt_tensor *split_blocks(kt_tensor *x, int axis, kt_dim count, kt_dim block) {
    kt_graph *g = x->graph;
    kt_dim before[KT_MAX_RANK] = {0}, after[KT_MAX_RANK] = {0}, shape[KT_MAX_RANK + 1];
    size_t rank = x->type.rank, at = 0;
    after[axis] = dim_sub(&g->dims, dim_mul(&g->dims, count, block), x->type.dims[axis]);
    for (int i = 0; i < x->type.rank; i++) {
        shape[at++] = i == axis ? count : x->type.dims[i];
        if (i == axis) shape[at++] = block;
    }
    x = ir_pad(x, ir_number_like(x, 0), (kt_ints){rank, before}, (kt_ints){rank, after}, KT_EMPTY);
    return ir_reshape(x, (kt_ints){at, shape});
}

/* The reverse, back to the shape of `whole`. */
static kt_tensor *join_blocks(kt_tensor *x, int axis, ir_type whole) {
    if (ir_failed(x->graph)) return &x->graph->poison;
    kt_dim size = whole.dims[axis];
    whole.dims[axis] = dim_product(&x->graph->dims, x->type.dims + axis, 2);
    return ir_slice_axis(ir_reshape(x, (kt_ints){whole.rank, whole.dims}), axis, 0, size);
}

/* A tensor in a shape that its scale and its zero point broadcast to. */
typedef struct {
    kt_tensor *x, *scale, *zero_point;
    ir_type whole;
    int axis;
    kt_tensor *blocks; /* the whole as blocks along the axis, or NULL */
    bool is_split;     /* x is those */
} lined_up;

static kt_tensor *line_up_parameter(const lined_up *l, kt_tensor *parameter, kt_optional axis) {
    kt_graph *g = parameter->graph;
    int rank = l->whole.rank;
    if (ir_element_count(g, &parameter->type) == 1) return ir_reshape(parameter, KT_SCALAR);
    if (parameter->type.rank == 1 && !l->blocks)
        return formula_append_axes(parameter, rank - 1 - api_optional_axis(g, axis, -1, rank));
    if (!formula_require_rank(parameter, rank, "a scale or a zero point")) return &g->poison;
    if (!l->blocks) return parameter;
    parameter = ir_keep_axes(parameter, KT_AXES(l->axis + 1));
    if (l->is_split) return parameter;
    return join_blocks(ir_broadcast(parameter, ir_shape(l->blocks)), l->axis, l->whole);
}

/* Padding x to whole blocks would copy it. So if the last one is short, x keeps its shape and the
 * parameters are viewed in that. */
static lined_up line_up(kt_tensor *x, kt_tensor *scale, kt_tensor *zero_point, kt_optional axis,
                        int64_t block) {
    kt_graph *g = x->graph;
    lined_up l = {x, .whole = x->type};
    if (block < 0 || block > INT32_MAX) ir_fail(g, "%" PRId64 " is no block size", block);
    if (block) l.axis = api_optional_axis(g, axis, -1, x->type.rank);
    if (block && !ir_failed(g)) {
        kt_dim size = x->type.dims[l.axis];
        if (dim_is_constant(size)) block = MIN(block, MAX(size, 1));
        l.blocks = split_blocks(x, l.axis, dim_ceil_div(&g->dims, size, block), block);
        l.is_split = dim_is_multiple(&g->dims, size, block);
        if (l.is_split) l.x = l.blocks;
    }
    l.scale = line_up_parameter(&l, scale, axis);
    if (zero_point) l.zero_point = line_up_parameter(&l, api_optional(g, zero_point), axis);
    return l;
}

/* The parameters may not stretch x. */
static kt_tensor *spread(const lined_up *l, kt_tensor *parameter, kt_dtype dtype) {
    return ir_broadcast(ir_cast(parameter, dtype), ir_shape(l->x));
}

static kt_tensor *restore_shape(const lined_up *l, kt_tensor *y) {
    return l->is_split ? join_blocks(y, l->axis, l->whole) : y;
}

/* Quantizing */

typedef struct {
    kt_dtype dtype;
    double lowest, highest;
    bool is_whole_dtype;
} integer_range;

static integer_range range_of(kt_graph *g, const lined_up *l, const kt_quantize_options *given) {
    bool has_narrow_zero = l->zero_point && kt_dtype_size(l->zero_point->type.dtype) <= 2;
    kt_dtype dtype = has_narrow_zero ? l->zero_point->type.dtype : KT_I8;
    if (given->dtype) dtype = given->dtype;
    if (!dtype_is_integer(dtype) || (kt_dtype_size(dtype) > 2 && dtype != KT_I32)) {
        ir_fail(g, "quantized numbers are integers of 8 or 16 bits, or i32");
        dtype = KT_I8;
    }
    int64_t width = 8 * (int64_t)kt_dtype_size(dtype), bits = given->bits ? given->bits : width;
    if (bits < 1 || bits > width) {
        ir_fail(g, "%s cannot have %" PRId64 " bits", dtype_short_name(dtype), bits);
        bits = width;
    }
    double count = ldexp(1, (int)bits), lowest = dtype_is_signed(dtype) ? -count / 2 : 0;
    return (integer_range){dtype, lowest, lowest + count - 1, bits == width};
}

/* A cast from floats saturates. */
static kt_tensor *to_integers(const lined_up *l, integer_range range) {
    kt_tensor *steps = formula_float(divide(l->x, spread(l, l->scale, l->x->type.dtype)));
    steps = ir_unary(OP_round, steps);
    if (l->zero_point) steps = add(steps, spread(l, l->zero_point, steps->type.dtype));
    if (!range.is_whole_dtype) steps = clamp(steps, range.lowest, range.highest);
    return ir_cast(steps, range.dtype);
}

static kt_tensor *centered(const lined_up *l, kt_tensor *q, kt_dtype dtype) {
    q = ir_cast(q, dtype);
    return l->zero_point ? subtract(q, spread(l, l->zero_point, dtype)) : q;
}

static bool are_integers(const kt_tensor *q, const kt_tensor *zero_point) {
    return !dtype_is_float(q->type.dtype) &&
           !(zero_point && dtype_is_float(zero_point->type.dtype));
}

static kt_tensor *to_floats(const lined_up *l, kt_tensor *q) {
    kt_tensor *scale = formula_float(l->scale);
    kt_dtype dtype = scale->type.dtype;
    kt_tensor *steps =
        ir_cast(centered(l, q, are_integers(q, l->zero_point) ? KT_I32 : dtype), dtype);
    return ir_cast(multiply(steps, spread(l, scale, dtype)), l->scale->type.dtype);
}

kt_tensor *kt_quantize(kt_tensor *x, kt_tensor *scale, kt_tensor *zero_point,
                       const kt_quantize_options *options) {
    API_OP(x, scale);
    API_OPTIONS(kt_quantize_options, given, options);
    lined_up l = line_up(x, scale, zero_point, given.axis, given.block_size);
    return restore_shape(&l, to_integers(&l, range_of(g, &l, &given)));
}

kt_tensor *kt_dequantize(kt_tensor *q, kt_tensor *scale, kt_tensor *zero_point,
                         const kt_dequantize_options *options) {
    API_OP(q, scale);
    API_OPTIONS(kt_dequantize_options, given, options);
    lined_up l = line_up(q, scale, zero_point, given.axis, given.block_size);
    return restore_shape(&l, to_floats(&l, l.x));
}

/* Gradients through rounding */

static void pass_gradient_on(const kt_gradient_call *call, kt_tensor **gradients) {
    gradients[0] = call->cotangents.items[0];
}

kt_tensor *kt_straight_through(kt_tensor *value, kt_tensor *smooth) {
    API_OP(value, smooth);
    if (!ir_type_equal(&value->type, &smooth->type)) return ir_fail(g, "the types differ");
    kt_list results = kt_custom_gradient(KT_LIST(value), KT_LIST(smooth), pass_gradient_on, NULL);
    return results.count ? results.items[0] : &g->poison;
}

/* As in PyTorch, x is in range if it rounds into it. */
static kt_tensor *is_in_range(const lined_up *l, integer_range range) {
    kt_tensor *unbounded = to_integers(l, (integer_range){KT_I64, .is_whole_dtype = true});
    return equals(unbounded, clamp(unbounded, range.lowest, range.highest));
}

kt_tensor *kt_fake_quantize(kt_tensor *x, kt_tensor *scale, kt_tensor *zero_point,
                            const kt_quantize_options *options) {
    API_OP(x, scale);
    API_OPTIONS(kt_quantize_options, given, options);
    lined_up l = line_up(x, scale, zero_point, given.axis, given.block_size);
    integer_range range = range_of(g, &l, &given);
    kt_tensor *rounded = ir_cast(to_floats(&l, to_integers(&l, range)), x->type.dtype);
    return restore_shape(&l, kt_straight_through(rounded, only_where(is_in_range(&l, range), l.x)));
}

/* Packing */

static bool check_packing(const kt_tensor *x, int64_t bits) {
    if (bits < 1 || bits > 8 || 8 % bits)
        ir_fail(x->graph, "a byte holds numbers of 1, 2, 4 or 8 bits, not %" PRId64, bits);
    if (!x->type.rank) ir_fail(x->graph, "a scalar has no last axis");
    return !ir_failed(x->graph);
}

/* For bytes whose last axis counts the numbers within one. */
static kt_tensor *shifts_for(const kt_tensor *bytes, int64_t bits) {
    return times(ir_iota(bytes->graph, bytes->type, bytes->type.rank - 1), (double)bits);
}

static kt_tensor *low_bits(kt_tensor *bytes, int64_t bits) {
    return ir_binary(OP_bit_and, bytes, ir_number_like(bytes, (1 << bits) - 1));
}

kt_tensor *kt_pack_bits(kt_tensor *x, int64_t bits) {
    API_OP(x);
    if (dtype_is_float(x->type.dtype)) return ir_fail(g, "only integers can be packed");
    if (!check_packing(x, bits)) return &g->poison;
    int last = x->type.rank - 1;
    kt_dim count = dim_ceil_div(&g->dims, x->type.dims[last], 8 / bits);
    kt_tensor *parts = split_blocks(low_bits(ir_cast(x, KT_U8), bits), last, count, 8 / bits);
    if (ir_failed(g)) return &g->poison;
    parts = ir_binary(OP_shift_left, parts, shifts_for(parts, bits));
    return ir_reduce(OP_add, parts, KT_AXES(last + 1));
}

kt_tensor *kt_unpack_bits(kt_tensor *bytes, int64_t bits) {
    API_OP(bytes);
    ir_type whole = bytes->type;
    if (whole.dtype != KT_U8 && whole.dtype != KT_I8) return ir_fail(g, "bytes are u8 or i8");
    if (!check_packing(bytes, bits)) return &g->poison;
    if (bits == 8) return bytes;
    int last = whole.rank - 1;
    kt_tensor *parts = formula_append_axes(ir_cast(bytes, KT_U8), 1);
    if (ir_failed(g)) return &g->poison;
    ir_type spread_out = parts->type;
    spread_out.dims[last + 1] = 8 / bits;
    parts = ir_broadcast(parts, (kt_ints){spread_out.rank, spread_out.dims});
    parts = low_bits(ir_binary(OP_shift_right, parts, shifts_for(parts, bits)), bits);
    if (whole.dtype == KT_I8) {
        kt_tensor *sign = ir_number_like(parts, 1 << (bits - 1));
        parts = subtract(ir_cast(ir_binary(OP_bit_xor, parts, sign), KT_I8), ir_cast(sign, KT_I8));
    }
    whole.dims[last] = dim_mul(&g->dims, whole.dims[last], 8 / bits);
    return ir_reshape(parts, (kt_ints){whole.rank, whole.dims});
}

/* Products */

/* From [rows, inner] to [rows, columns]. */
static kt_tensor *multiply_floats(kt_tensor *x, const lined_up *weights) {
    const kt_dim *sizes = weights->x->type.dims;
    ir_type matrix = {.rank = 2, .dims = {sizes[0], x->type.dims[1]}};
    kt_tensor *decoded = join_blocks(to_floats(weights, weights->x), 1, matrix);
    return ir_dot(x, KT_INTS(0, 2), ir_cast(decoded, x->type.dtype), KT_INTS(1, 2), 2);
}

/* A group of zeros has a scale of 0. Its steps are NaN, which the cast makes 0. */
static kt_tensor *multiply_integers(kt_tensor *x, const lined_up *weights) {
    enum { ROW, COLUMN, GROUP, WITHIN };
    const kt_dim *sizes = weights->x->type.dims;
    lined_up rows = {split_blocks(formula_float(x), 1, sizes[1], sizes[2])};
    kt_tensor *largest = formula_reduce(OP_max, ir_unary(OP_abs, rows.x), 1U << 2);
    rows.scale = divide(largest, ir_number_like(largest, INT8_MAX));
    kt_tensor *steps = to_integers(&rows, (integer_range){KT_I8, .is_whole_dtype = true});
    kt_tensor *sums =
        ir_dot(ir_cast(steps, KT_I32), KT_INTS(ROW, GROUP, WITHIN),
               centered(weights, weights->x, KT_I32), KT_INTS(COLUMN, GROUP, WITHIN), 3);

    kt_dtype dtype = rows.scale->type.dtype;
    kt_tensor *by_row = ir_reshape(rows.scale, KT_SHAPE(x->type.dims[0], 1, sizes[1]));
    kt_tensor *by_column = ir_cast(formula_squeeze(weights->scale, 1U << 2), dtype);
    kt_tensor *terms = multiply(multiply(ir_cast(sums, dtype), by_row), by_column);
    return ir_cast(ir_reduce(OP_add, terms, KT_AXES(GROUP)), x->type.dtype);
}

static kt_tensor *by_group(kt_tensor *parameter, const kt_tensor *weights) {
    return formula_append_axes(ir_broadcast(parameter, (kt_ints){2, weights->type.dims}), 1);
}

kt_tensor *kt_quantized_matmul(kt_tensor *x, kt_tensor *codes, kt_tensor *scales,
                               kt_tensor *zero_points, const kt_quantized_matmul_options *options) {
    API_OP(x, codes, scales);
    API_OPTIONS(kt_quantized_matmul_options, given, options);
    zero_points = api_optional(g, zero_points);
    if (!x->type.rank || !dtype_is_float(x->type.dtype))
        return ir_fail(g, "the input must hold floats, and have an axis");
    if (!formula_require_rank(codes, 3, "the weights")) return &g->poison;
    if (given.quantize_input && !are_integers(codes, zero_points))
        return ir_fail(g, "a quantized input needs weights and zero points of integers");
    lined_up l = {codes, by_group(scales, codes), zero_points};
    if (zero_points && zero_points->type.rank) l.zero_point = by_group(zero_points, codes);

    ir_type result = x->type;
    int last = result.rank - 1;
    ir_require_at_least(g, dim_product(&g->dims, codes->type.dims + 1, 2), result.dims[last],
                        "the weights in a column");
    x = ir_reshape(x, KT_SHAPE(dim_product(&g->dims, result.dims, last), result.dims[last]));
    if (ir_failed(g)) return &g->poison;
    kt_tensor *y = multiply_floats(x, &l);
    if (given.quantize_input && !ir_failed(g)) y = kt_straight_through(multiply_integers(x, &l), y);
    result.dims[last] = codes->type.dims[0];
    return ir_reshape(y, (kt_ints){result.rank, result.dims});
}
