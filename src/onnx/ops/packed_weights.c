/* ONNX Runtime's ops on weights of a few bits, with a scale for each block. */
#include "onnx/narrow.h"
#include "onnx/ops/rules.h"

static int64_t read_positive(node *n, const char *name) {
    int64_t number = node_required_int(n, name);
    REQUIRE(n, number > 0, "attribute '%s' must be positive, not %" PRId64, name, number);
    return number;
}

static int64_t read_bits(node *n) {
    int64_t bits = node_int(n, "bits", 4);
    REQUIRE(n, bits == 2 || bits == 4 || bits == 8, "bits must be 2, 4 or 8, not %" PRId64, bits);
    return bits;
}

static kt_tensor *input_as(const node *n, size_t index, kt_ints shape) {
    double count = 1;
    FOR_EACH (size, shape)
        count *= (double)*size;
    kt_tensor *x = node_input(n, index);
    REQUIRE(n, (double)value_count(n->inputs[index]) == count,
            "input %zu is %s, but the attributes ask for %.0f elements", index + 1,
            kt_tensor_type_text(x), count);
    return kt_prim_reshape(x, shape);
}

/* The first `count` numbers of each row. */
static kt_tensor *unpacked(kt_tensor *bytes, int64_t bits, kt_dim count) {
    return onnx_slice(kt_unpack_bits(bytes, bits), MAX(rank_of(bytes), 1) - 1, 0, count);
}

static kt_tensor *middle_code(const node *n, int64_t bits) {
    return kt_scalar(n->g, KT_U8, 1 << (bits - 1));
}

static kt_tensor *input_with_rows_of(const node *n, int64_t inner) {
    kt_tensor *x = node_input_of_rank(n, 0, 1, KT_MAX_RANK);
    size_t last = rank_of(x) - 1;
    kt_require_equal_sizes(n->g, size_of(x, last), inner, "the inner sizes");
    return onnx_regroup(x, last, last + 1, KT_SHAPE(inner));
}

/* MatMulNBits */

enum { PACKED = 1, SCALES, ZERO_POINTS, GROUP_INDICES, BIAS };

static kt_tensor *read_zero_points(const node *n, int64_t bits, int64_t columns, int64_t groups) {
    if (!node_has(n, ZERO_POINTS)) return middle_code(n, bits);
    if (kt_tensor_dtype(node_input(n, ZERO_POINTS)) != KT_U8)
        return input_as(n, ZERO_POINTS, KT_SHAPE(columns, groups));
    return unpacked(input_as(n, ZERO_POINTS, KT_SHAPE(columns, ceil_div(groups * bits, 8))), bits,
                    groups);
}

/* Each weight of a column names its own group. */
static kt_tensor *multiply_scattered_groups(const node *n, kt_tensor *x, kt_tensor *codes,
                                            kt_tensor *scales, kt_tensor *zero_points) {
    kt_dim inner = size_of(x, rank_of(x) - 1);
    kt_tensor *groups = onnx_slice(kt_flatten(node_input(n, GROUP_INDICES)), 0, 0, inner);
    codes = onnx_slice(onnx_regroup(codes, 1, 3, KT_SHAPE(onnx_product(codes, 1, 3))), 1, 0, inner);
    if (rank_of(zero_points)) zero_points = kt_prim_gather(zero_points, groups, 1);
    kt_tensor *weights = kt_dequantize(codes, kt_prim_gather(scales, groups, 1), zero_points, NULL);
    return kt_matmul(x, kt_prim_transpose(weights, KT_INTS(1, 0)));
}

kt_tensor *import_mat_mul_n_bits(node *n) {
    enum { INT8_ACCURACY = 4 };
    int64_t inner = read_positive(n, "K"), columns = read_positive(n, "N"), bits = read_bits(n);
    int64_t block = read_positive(n, "block_size"), groups = ceil_div(inner, block);
    REQUIRE(n, block * bits % 8 == 0, "a block of %" PRId64 " weights fills no whole bytes", block);
    REQUIRE(n, !node_int(n, "weight_prepacked", 0), "weights packed for a GPU are not supported");
    kt_tensor *x = input_with_rows_of(n, inner);
    kt_tensor *codes =
        kt_unpack_bits(input_as(n, PACKED, KT_SHAPE(columns, groups, block * bits / 8)), bits);
    kt_tensor *scales = input_as(n, SCALES, KT_SHAPE(columns, groups));
    kt_tensor *zero_points = read_zero_points(n, bits, columns, groups);

    bool may_round = node_int(n, "accuracy_level", 0) == INT8_ACCURACY || n->im->options.fast_math;
    bool quantizes = may_round && kt_tensor_dtype(zero_points) == KT_U8;
    kt_tensor *y = node_has(n, GROUP_INDICES)
                       ? multiply_scattered_groups(n, x, codes, scales, zero_points)
                       : kt_quantized_matmul(x, codes, scales, zero_points,
                                             KT_QUANTIZED_MATMUL(.quantize_input = quantizes));
    return node_has(n, BIAS) ? kt_add(y, input_as(n, BIAS, KT_SHAPE(columns))) : y;
}

/* MatMulBnb4 */

/* Those of bitsandbytes: a float of 4 bits, and the quantiles of a normal distribution. */
static const float codebooks[][16] = {
    {0, 1 / 192.F, 2 / 3.F, 1, 1 / 3.F, 1 / 2.F, 1 / 6.F, 1 / 4.F, -0.F, -1 / 192.F, -2 / 3.F, -1,
     -1 / 3.F, -1 / 2.F, -1 / 6.F, -1 / 4.F},
    {-1, -0.69619280F, -0.52507305F, -0.39491749F, -0.28444138F, -0.18477343F, -0.091050036F, 0,
     0.079580300F, 0.16093020F, 0.24611230F, 0.33791524F, 0.44070983F, 0.56261700F, 0.72295684F, 1},
};

/* The blocks run on from one column into the next, and the first code of a byte is its high half.
 */
kt_tensor *import_mat_mul_bnb4(node *n) {
    int64_t inner = read_positive(n, "K"), columns = read_positive(n, "N"), count = inner * columns;
    int64_t block = read_positive(n, "block_size"), kind = node_required_int(n, "quant_type");
    REQUIRE(n, kind == 0 || kind == 1, "quant_type must be 0 or 1, not %" PRId64, kind);
    node_int(n, "training_mode", 0); /* only tells a runtime what to keep */
    kt_tensor *pairs = kt_unpack_bits(input_as(n, PACKED, KT_SHAPE(ceil_div(count, 2), 1)), 4);
    kt_tensor *codes = onnx_slice(kt_flatten(kt_prim_reverse(pairs, KT_AXES(1))), 0, 0, count);
    kt_tensor *codebook = kt_prim_constant(n->g, KT_F32, KT_SHAPE(16), codebooks[kind]);
    kt_tensor *weights = kt_dequantize(kt_prim_gather(codebook, kt_prim_cast(codes, KT_I32), 0),
                                       input_as(n, SCALES, KT_SHAPE(ceil_div(count, block))), NULL,
                                       KT_DEQUANTIZE(.block_size = block));
    weights = kt_prim_reshape(weights, KT_SHAPE(columns, inner));
    if (node_int(n, "transB", 1)) weights = kt_prim_transpose(weights, KT_INTS(1, 0));
    return kt_matmul(node_input(n, 0), weights);
}

/* GatherBlockQuantized */

/* Numbers, or codes that are packed along their last axis. */
typedef struct {
    kt_tensor *stored;
    int64_t bits;
    kt_dim row_length; /* once unpacked */
} table;

static kt_tensor *all_of(table t) {
    return t.bits < 8 ? unpacked(t.stored, t.bits, t.row_length) : t.stored;
}

/* Gathers before it unpacks, so that only those rows are read. */
static kt_tensor *rows_of(table t, kt_tensor *indices, size_t axis) {
    if (!t.stored || !rank_of(t.stored)) return t.stored;
    if (axis + 1 == rank_of(t.stored)) return kt_prim_gather(all_of(t), indices, (int64_t)axis);
    t.stored = kt_prim_gather(t.stored, indices, (int64_t)axis);
    return all_of(t);
}

static table table_of(const node *n, const value *v, int64_t bits, kt_dim row_length) {
    if (!v->narrow) return (table){v->tensor, bits, row_length};
    REQUIRE(n, v->codes, "its tables must be stored in the model");
    return v->bytes ? (table){v->bytes, v->narrow->bits, row_length} : (table){v->codes, 8};
}

/* An index past either end gives zeros. */
kt_tensor *import_gather_block_quantized(node *n) {
    enum { DATA, INDICES };
    const value *data = node_value(n, DATA);
    size_t rank = rank_of(node_input_of_rank(n, DATA, 1, KT_MAX_RANK));
    size_t axis = node_axis(n, node_int(n, "gather_axis", 0), rank);
    size_t blocked = node_axis(n, node_int(n, "quantize_axis", 1), rank);
    int64_t bits = narrow_is_float(data->narrow) ? node_int(n, "bits", 4) : read_bits(n);
    kt_dim row_length = size_of(data->tensor, rank - 1);
    if (!data->narrow) row_length = kt_dim_multiply(n->g, row_length, 8 / bits);
    table codes = table_of(n, data, bits, row_length), zero_points = {NULL, 8};
    table scales = {node_input_of_rank(n, SCALES, rank, rank), 8};
    if (node_has(n, ZERO_POINTS))
        zero_points = table_of(n, n->inputs[ZERO_POINTS], bits, size_of(scales.stored, rank - 1));
    else if (data->narrow)
        zero_points.stored = onnx_zero_point_of_codes(n, data->narrow, ZERO_POINTS);
    else
        zero_points.stored = middle_code(n, bits);

    kt_tensor *given = kt_prim_cast(node_input(n, INDICES), KT_I64);
    kt_tensor *count =
        size_like(given, axis + 1 == rank ? row_length : size_of(data->tensor, axis));
    kt_tensor *zero = kt_scalar_like(given, 0);
    kt_tensor *indices = kt_where(kt_less(given, zero), kt_add(given, count), given);

    /* Along the blocks, each index has its own scale. */
    int64_t block = node_int(n, "block_size", 128);
    REQUIRE(n, block >= 0, "attribute 'block_size' is negative");
    kt_tensor *places = indices;
    if (blocked == axis && block)
        places = kt_prim_div(indices, kt_scalar_like(indices, (double)block));
    kt_tensor *steps = rows_of(codes, indices, axis);
    if (narrow_is_float(data->narrow)) steps = onnx_narrow_decode(data->narrow, steps);
    size_t moved = blocked > axis ? blocked + rank_of(indices) - 1 : blocked;
    kt_tensor *y = kt_dequantize(
        steps, rows_of(scales, places, axis), rows_of(zero_points, places, axis),
        KT_DEQUANTIZE(.axis = KT_SOME((double)moved), .block_size = blocked == axis ? 0 : block));

    dims shape = shape_of(indices);
    for (size_t i = axis + 1; i < rank; i++)
        append(&shape, 1);
    kt_tensor *is_inside = kt_logical_and(kt_less_equal(zero, indices), kt_less(indices, count));
    return kt_where(kt_prim_reshape(is_inside, INTS(shape)), y, kt_scalar_like(y, 0));
}
