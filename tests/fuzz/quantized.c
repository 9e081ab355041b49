/* Products of narrow operands, in each form that the compiler has a kernel for, and near misses. */
#include "tests/fuzz/generator.h"

static ir_type type_of(kt_dtype dtype, kt_ints shape) {
    ir_type type = {dtype};
    FOR_EACH (size, shape)
        type.dims[type.rank++] = *size;
    return type;
}

/* A constant's magnitude decides whether two of its products may be added in 16 bits. */
static kt_tensor *constant_bytes(generator *gen, kt_dtype dtype, kt_ints shape) {
    int most = dtype == KT_U8 ? ONE_OF(gen->r, 15, 128, 255) : ONE_OF(gen->r, 7, 64, 65, 127, 128);
    int least = dtype == KT_U8 ? 0 : -most, ends = chance(gen->r, 30) ? 90 : 5;
    most = MIN(most, dtype == KT_U8 ? UINT8_MAX : INT8_MAX);
    ir_type type = type_of(dtype, shape);
    int64_t count = ir_element_count(gen->g, &type);
    uint8_t *bytes = NEW_ARRAY(&gen->g->memory, uint8_t, count);
    for (int64_t i = 0; i < count; i++)
        bytes[i] = (uint8_t)(chance(gen->r, ends) ? ONE_OF(gen->r, least, most, most)
                                                  : between(gen->r, least, most));
    return ir_constant(gen->g, type, bytes);
}

static kt_dtype any_byte(generator *gen) {
    return ONE_OF(gen->r, KT_I8, KT_U8);
}

/* Inputs are small numbers, which this spreads over the whole range. */
static kt_tensor *input_bytes(generator *gen, kt_ints shape) {
    kt_tensor *x = new_input(gen, type_of(any_byte(gen), shape));
    return ir_binary(OP_mul, x, ir_number_like(x, ONE_OF(gen->r, 1, 37, 127)));
}

static kt_tensor *weight_bytes(generator *gen, kt_dtype dtype, kt_ints shape) {
    if (chance(gen->r, 25)) return new_variable(gen, type_of(dtype, shape));
    return constant_bytes(gen, dtype, shape);
}

/* `shape` is that of the zero point. */
static kt_tensor *centered(generator *gen, kt_tensor *codes, kt_ints shape) {
    kt_dtype dtype = codes->type.dtype;
    kt_tensor *wide = ir_cast(codes, KT_I32), *zero_point;
    switch (below(gen->r, 5)) {
    case 0: zero_point = constant_bytes(gen, dtype, shape); break;
    case 1: zero_point = new_input(gen, type_of(dtype, shape)); break;
    case 2: zero_point = ir_number(gen->g, KT_I32, ONE_OF(gen->r, -128, 8, 128, 300)); break;
    default: return wide;
    }
    return ir_binary(OP_sub, wide, ir_cast(zero_point, KT_I32));
}

/* Powers of two, so that moving a scale rounds nothing. */
static kt_tensor *scales(generator *gen, kt_ints shape) {
    kt_tensor *bits =
        ir_binary(OP_bit_and, constant_bytes(gen, KT_U8, shape), ir_number(gen->g, KT_U8, 3));
    kt_tensor *powers = ir_binary(OP_shift_left, ir_number(gen->g, KT_U8, 1), bits);
    return ir_binary(OP_mul, ir_cast(powers, KT_F32), ir_number(gen->g, KT_F32, 0x1p-7));
}

static kt_tensor *in_dtype(generator *gen, kt_tensor *steps, kt_dtype dtype, kt_ints shape) {
    if (dtype == KT_I32) return steps;
    return ir_cast(ir_binary(OP_mul, ir_cast(steps, KT_F32), scales(gen, shape)), dtype);
}

static kt_tensor *activations(generator *gen, kt_dtype dtype, kt_ints shape) {
    if (dtype != KT_I32 && chance(gen->r, 45)) return new_input(gen, type_of(dtype, shape));
    return in_dtype(gen, centered(gen, input_bytes(gen, shape), KT_SCALAR), dtype, KT_SCALAR);
}

/* With one zero point and one scale, or one for each of the columns along `axis`. */
static kt_tensor *narrow_weights(generator *gen, kt_dtype dtype, kt_ints shape, size_t axis) {
    if (dtype != KT_I32 && chance(gen->r, 25)) {
        kt_dtype stored =
            dtype == KT_F32 ? ONE_OF(gen->r, KT_F16, KT_BF16) : ONE_OF(gen->r, KT_F32, (int)dtype);
        return ir_cast(new_variable(gen, type_of(stored, shape)), dtype);
    }
    kt_dim sizes[KT_MAX_RANK];
    if (chance(gen->r, 8)) axis = below(gen->r, (int)shape.count);
    for (size_t i = 0; i < shape.count; i++)
        sizes[i] = i == axis ? shape.items[i] : 1;
    kt_ints each = chance(gen->r, 70) ? (kt_ints){shape.count, sizes} : KT_SCALAR;
    return in_dtype(gen, centered(gen, weight_bytes(gen, any_byte(gen), shape), each), dtype, each);
}

static kt_dim any_rows(generator *gen) {
    kt_dim rows = ONE_OF(gen->r, 1, 1, 2, 5, 13, 16, 37);
    return chance(gen->r, 25) ? kt_dim_named(gen->g, "rows", rows) : rows;
}

static kt_dim any_columns(generator *gen) {
    return ONE_OF(gen->r, 1, 3, 8, 16, 21, 48, 100, 256, 330);
}

static kt_tensor *dense(generator *gen, kt_dtype dtype) {
    kt_dim terms = ONE_OF(gen->r, 4, 7, 12, 64, 130, 256, 420), columns = any_columns(gen);
    kt_tensor *x = activations(gen, dtype, KT_SHAPE(any_rows(gen), terms));
    if (chance(gen->r, 20)) return kt_matmul(x, activations(gen, dtype, KT_SHAPE(terms, columns)));
    if (chance(gen->r, 50))
        return kt_matmul(x, narrow_weights(gen, dtype, KT_SHAPE(terms, columns), 1));
    return kt_matmul(x, kt_transpose(narrow_weights(gen, dtype, KT_SHAPE(columns, terms), 0)));
}

static kt_tensor *convolution(generator *gen, kt_dtype dtype) {
    kt_dim channels = ONE_OF(gen->r, 1, 3, 4, 8, 20, 32, 64), side = between(gen->r, 3, 11);
    int64_t taps = ONE_OF(gen->r, 1, 2, 3, 3), stride = between(gen->r, 1, 2),
            edge = below(gen->r, 2);
    kt_tensor *x = activations(gen, dtype, KT_SHAPE(between(gen->r, 1, 2), side, side, channels));
    x = ir_pad(x, ir_number_like(x, chance(gen->r, 10)), KT_INTS(0, edge, edge, 0),
               KT_INTS(0, edge, edge, 0), KT_EMPTY);
    x = ir_windows(x, 1, KT_INTS(taps, taps), KT_INTS(stride, stride), KT_INTS(1, 1));
    if (chance(gen->r, 30))
        return ir_dot(x, KT_INTS(0, 1, 2, 4, 5, 3),
                      narrow_weights(gen, dtype, KT_SHAPE(taps, taps, channels), 2),
                      KT_INTS(4, 5, 3), 4);
    kt_tensor *filters = narrow_weights(
        gen, dtype, KT_SHAPE(ONE_OF(gen->r, 5, 16, 40, 64), channels, taps, taps), 0);
    return ir_dot(x, KT_INTS(0, 1, 2, 4, 5, 6), filters, KT_INTS(3, 6, 4, 5), 4);
}

/* Weights of 8 or 4 bits with a scale for each group of terms. */
static kt_tensor *grouped(generator *gen, kt_dtype dtype) {
    kt_dim rows = any_rows(gen), columns = any_columns(gen), groups = ONE_OF(gen->r, 1, 2, 5, 9);
    kt_dim size = ONE_OF(gen->r, 4, 8, 16, 32, 32, 128);
    kt_ints shape = KT_SHAPE(columns, groups, size), each = KT_SHAPE(columns, groups, 1);
    kt_tensor *codes = weight_bytes(gen, KT_U8, shape);
    if (chance(gen->r, 75)) {
        kt_tensor *half = ir_iota(gen->g, (ir_type){KT_U8, 1, {2}}, 0);
        codes = ir_binary(OP_shift_right,
                          weight_bytes(gen, KT_U8, KT_SHAPE(columns, groups, size / 2, 1)),
                          ir_binary(OP_mul, half, ir_number_like(half, 4)));
        codes = ir_reshape(ir_binary(OP_bit_and, codes, ir_number_like(codes, 15)), shape);
    }
    kt_tensor *steps = centered(gen, codes, each);
    if (dtype != KT_I32) {
        kt_tensor *w =
            ir_reshape(in_dtype(gen, steps, dtype, each), KT_SHAPE(columns, groups * size));
        kt_tensor *x = new_input(gen, type_of(dtype, KT_SHAPE(rows, groups * size)));
        return ir_dot(x, KT_INTS(0, 2), w, KT_INTS(1, 2), 2);
    }
    kt_tensor *x = ir_cast(input_bytes(gen, KT_SHAPE(rows, groups, size)), KT_I32);
    kt_tensor *sums = ir_cast(ir_dot(x, KT_INTS(0, 2, 3), steps, KT_INTS(1, 2, 3), 3), KT_F32);
    sums = ir_binary(OP_mul, sums, scales(gen, KT_SHAPE(columns, groups)));
    sums = ir_binary(OP_mul, sums, new_input(gen, type_of(KT_F32, KT_SHAPE(rows, 1, groups))));
    return ir_reduce(OP_add, sums, KT_INTS(2));
}

void add_narrow_product(generator *gen) {
    kt_tensor *(*const products[])(generator *, kt_dtype) = {dense, convolution, grouped};
    kt_dtype dtype =
        ONE_OF(gen->r, KT_I32, KT_I32, KT_I32, KT_F32, KT_F32, KT_F32, KT_F16, KT_BF16);
    kt_tensor *y = products[below(gen->r, COUNT_OF(products))](gen, dtype);
    if (chance(gen->r, 25)) {
        kt_tensor *steps = ir_binary(OP_mul, ir_cast(y, KT_F32), ir_number(gen->g, KT_F32, 0x1p-4));
        y = ir_cast(ir_unary(OP_round, steps), any_byte(gen));
    }
    PUSH(&gen->g->memory, gen->outputs, y);
}
