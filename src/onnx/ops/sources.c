/* Ops that make tensors from attributes and shapes. */
#include "onnx/ops/computed.h"
#include "onnx/ops/rules.h"

static kt_tensor *constant_from_numbers(node *n) {
    const attribute_proto *a = node_attribute(n, "value_float", ATTRIBUTE_TYPE(FLOAT));
    if (a) return kt_prim_constant(n->g, KT_F32, KT_SCALAR, &a->f);
    a = node_attribute(n, "value_int", ATTRIBUTE_TYPE(INT));
    if (a) return kt_prim_constant(n->g, KT_I64, KT_SCALAR, &a->i);
    a = node_attribute(n, "value_floats", ATTRIBUTE_TYPE(FLOATS));
    if (a) return kt_prim_constant(n->g, KT_F32, KT_SHAPE((kt_dim)a->n_floats), a->floats);
    a = node_attribute(n, "value_ints", ATTRIBUTE_TYPE(INTS));
    REQUIRE(n, a, "only a constant of dense numbers is supported");
    return kt_prim_constant(n->g, KT_I64, KT_SHAPE((kt_dim)a->n_ints), a->ints);
}

kt_tensor *import_constant(node *n) {
    const attribute_proto *tensor = node_attribute(n, "value", ATTRIBUTE_TYPE(TENSOR));
    if (!tensor) return constant_from_numbers(n);
    n->outputs[0] = onnx_constant(n->im, tensor->t);
    return NULL;
}

kt_tensor *import_constant_of_shape(node *n) {
    const attribute_proto *given = node_attribute(n, "value", ATTRIBUTE_TYPE(TENSOR));
    kt_tensor *fill = given ? onnx_constant(n->im, given->t)->tensor : kt_scalar(n->g, KT_F32, 0);
    return kt_prim_broadcast(as_scalar(fill), node_measured_sizes(n, 0, 0));
}

static size_t clamped_axis(int64_t axis, size_t rank) {
    return (size_t)MIN(MAX(axis < 0 ? axis + (int64_t)rank : axis, 0), (int64_t)rank);
}

kt_tensor *import_shape(node *n) {
    kt_ints shape = kt_tensor_shape(node_input(n, 0));
    const attribute_proto *last = node_attribute(n, "end", ATTRIBUTE_TYPE(INT));
    size_t start = clamped_axis(node_int(n, "start", 0), shape.count);
    size_t end = last ? MAX(clamped_axis(last->i, shape.count), start) : shape.count;
    n->outputs[0] = value_of_sizes(n->im, KT_SHAPE((kt_dim)(end - start)), shape.items + start);
    return NULL;
}

kt_tensor *import_size(node *n) {
    kt_tensor *x = node_input(n, 0);
    n->outputs[0] = value_of_sizes(n->im, KT_SCALAR, &(kt_dim){onnx_product(x, 0, rank_of(x))});
    return NULL;
}

static kt_dim length_of_range(node *n) {
    kt_graph *g = n->g;
    if (node_is_computed(n, 0) || node_is_computed(n, 1) || node_is_computed(n, 2)) {
        kt_tensor *start = as_scalar(node_input(n, 0)), *limit = as_scalar(node_input(n, 1));
        return size_of(kt_range(start, limit, as_scalar(node_input(n, 2)), NULL), 0);
    }
    bool has_open_sizes = false;
    for (size_t i = 0; i < 3; i++)
        has_open_sizes |= node_value(n, i)->constancy == VARYING;
    if (kt_is_float_dtype(kt_tensor_dtype(node_input(n, 0))) && !has_open_sizes) {
        double start = *node_numbers(n, 0, 1), limit = *node_numbers(n, 1, 1);
        double length = ceil((limit - start) / *node_numbers(n, 2, 1));
        REQUIRE(n, length < (double)FAR, "the range has no end");
        return (kt_dim)fmax(length, 0);
    }
    kt_dim start = node_size(n, 0), limit = node_size(n, 1), step = node_size(n, 2);
    bool falls = kt_dim_is_constant(step) && step < 0;
    kt_dim span = falls ? kt_dim_subtract(g, start, limit) : kt_dim_subtract(g, limit, start);
    return kt_dim_maximum(g, onnx_ceil_divide(g, span, falls ? -step : step), 0);
}

/* 16-bit floats cannot count far, so they count in a wider type. */
kt_tensor *import_range(node *n) {
    kt_tensor *given = node_input(n, 0);
    kt_dtype dtype = kt_tensor_dtype(given), stash = node_dtype(n, "stash_type", KT_F32);
    if (dtype == KT_F16 || dtype == KT_BF16) dtype = stash;
    kt_tensor *index = kt_prim_iota(n->g, dtype, KT_SHAPE(length_of_range(n)), 0);
    kt_tensor *start = cast_like(as_scalar(given), index);
    kt_tensor *step = cast_like(as_scalar(node_input(n, 2)), index);
    return cast_like(kt_add(start, kt_multiply(index, step)), given);
}

kt_tensor *import_eye_like(node *n) {
    kt_tensor *x = node_input_of_rank(n, 0, 2, 2);
    kt_tensor *rows = kt_prim_iota(n->g, KT_I64, kt_tensor_shape(x), 0);
    kt_tensor *columns = kt_prim_iota(n->g, KT_I64, kt_tensor_shape(x), 1);
    kt_tensor *is_on = kt_equal(plus(rows, (double)node_int(n, "k", 0)), columns);
    return kt_prim_cast(is_on, node_dtype(n, "dtype", kt_tensor_dtype(x)));
}

/* Random numbers. ONNX leaves the generator open, so a seed repeats only Keratin's own draws. */

typedef struct {
    kt_ints shape;
    kt_dtype dtype;
    kt_optional seed;
} draw;

static kt_optional read_seed(node *n) {
    const attribute_proto *seed = node_attribute(n, "seed", ATTRIBUTE_TYPE(FLOAT));
    if (!seed) return (kt_optional){0};
    uint32_t bits;
    memcpy(&bits, &seed->f, sizeof bits);
    return KT_SOME(bits);
}

static draw read_draw(node *n) {
    kt_tensor *like = n->op->most_inputs ? node_input(n, 0) : NULL;
    kt_ints shape = like ? kt_tensor_shape(like) : node_ints(n, "shape");
    REQUIRE(n, shape.items, "attribute 'shape' is missing");
    kt_dtype dtype = node_dtype(n, "dtype", like ? kt_tensor_dtype(like) : KT_F32);
    return (draw){shape, dtype, read_seed(n)};
}

kt_tensor *import_random_uniform(node *n) {
    draw d = read_draw(n);
    double low = node_float(n, "low", 0), high = node_float(n, "high", 1);
    return kt_random_uniform(
        n->g, d.shape,
        KT_UNIFORM(.minval = low, .maxval = KT_SOME(high), .seed = d.seed, .dtype = d.dtype));
}

kt_tensor *import_random_normal(node *n) {
    draw d = read_draw(n);
    double mean = node_float(n, "mean", 0), scale = node_float(n, "scale", 1);
    return kt_random_normal(
        n->g, d.shape,
        KT_NORMAL(.mean = mean, .stddev = KT_SOME(scale), .seed = d.seed, .dtype = d.dtype));
}

kt_tensor *import_bernoulli(node *n) {
    draw d = read_draw(n);
    kt_tensor *chance = onnx_widen(node_input(n, 0));
    kt_tensor *uniform = kt_random_uniform(
        n->g, d.shape, KT_UNIFORM(.seed = d.seed, .dtype = kt_tensor_dtype(chance)));
    return kt_prim_cast(kt_less(uniform, chance), d.dtype);
}

kt_tensor *import_multinomial(node *n) {
    return kt_random_categorical(
        node_input_of_rank(n, 0, 2, 2), node_int(n, "sample_size", 1),
        KT_DRAW(.seed = read_seed(n), .dtype = node_dtype(n, "dtype", KT_I32)));
}
