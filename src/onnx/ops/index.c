/* Ops that find elements by indices or by their order. */
#include "onnx/ops/computed.h"
#include "onnx/ops/rules.h"

kt_tensor *import_gather(node *n) {
    kt_tensor *x = node_input(n, 0), *indices = node_input(n, 1);
    size_t axis = node_axis(n, node_int(n, "axis", 0), rank_of(x));
    /* One known index is a view, and needs no check in each call. */
    bool is_one = !rank_of(indices) && kt_is_int_dtype(kt_tensor_dtype(indices));
    const kt_dim *index = is_one ? value_contents(n->im, n->inputs[1], CONSTANT) : NULL;
    if (!index) return kt_take(x, indices, KT_AXIS(axis));
    kt_subscript subscripts[KT_MAX_RANK] = {0};
    subscripts[axis] = (kt_subscript)KT_AT(*index);
    return kt_strided_slice(x, (kt_subscripts){axis + 1, subscripts});
}

/* On the other axes, the indices may cover less than x does. */
static kt_tensor *gather_elements(node *n, kt_tensor *x) {
    kt_tensor *indices = node_input_of_rank(n, 1, rank_of(x), rank_of(x));
    size_t along = node_axis(n, node_int(n, "axis", 0), rank_of(x));
    for (size_t axis = 0; axis < rank_of(indices); axis++)
        if (axis != along) x = onnx_slice(x, axis, 0, size_of(indices, axis));
    return kt_take_along_axis(x, indices, (int64_t)along);
}

kt_tensor *import_gather_elements(node *n) {
    return gather_elements(n, node_input(n, 0));
}

kt_tensor *import_gather_nd(node *n) {
    kt_tensor *x = node_input(n, 0), *indices = node_input_of_rank(n, 1, 1, KT_MAX_RANK);
    int64_t shared = node_int(n, "batch_dims", 0);
    REQUIRE(n, shared >= 0 && shared < (int64_t)rank_of(indices), "batch_dims is out of range");
    dims column = shape_of(indices);
    column.items[column.count - 1] = 1;
    kt_tensor *coordinates[KT_MAX_RANK];
    for (int64_t axis = 0; axis < shared; axis++)
        coordinates[axis] = kt_prim_iota(n->g, kt_tensor_dtype(indices), INTS(column), axis);
    coordinates[shared] = indices;
    return kt_gather_nd(x, kt_prim_concatenate((kt_list){shared + 1, coordinates}, -1));
}

/* Scattering. The matching gather, applied to row-major offsets, says where the updates go. */

static kt_tensor *offsets_of(kt_tensor *x, size_t axes) {
    kt_tensor *flat =
        kt_prim_iota(kt_tensor_graph(x), KT_I64, KT_SHAPE(onnx_product(x, 0, axes)), 0);
    return kt_prim_reshape(flat, (kt_ints){MIN(axes, rank_of(x)), kt_tensor_shape(x).items});
}

static kt_tensor *scatter(kt_tensor *x, size_t axes, kt_tensor *offsets, kt_tensor *updates,
                          kt_combiner combiner) {
    kt_tensor *flat = onnx_regroup(x, 0, axes, KT_SHAPE(onnx_product(x, 0, axes)));
    return kt_prim_reshape(kt_prim_scatter(flat, offsets, updates, 0, combiner),
                           kt_tensor_shape(x));
}

typedef kt_tensor *scatter_rule(node *n, kt_tensor *x, kt_tensor *updates, kt_combiner combiner);

/* The mean counts the old element once, and rounds integers down. */
static kt_tensor *scatter_mean(node *n, scatter_rule *rule) {
    kt_tensor *given = node_input(n, 0), *x = onnx_widen(given);
    kt_tensor *updates = onnx_widen(node_input(n, 2));
    kt_tensor *counts = rule(n, kt_ones_like(x, KT_DEFAULT_DTYPE),
                             kt_ones_like(updates, KT_DEFAULT_DTYPE), KT_COMBINE_ADD);
    if (kt_is_float_dtype(kt_tensor_dtype(given)))
        return cast_like(kt_prim_div(rule(n, x, updates, KT_COMBINE_ADD), counts), given);
    kt_dtype exact = kt_tensor_dtype(given) == KT_U64 ? KT_U64 : KT_I64;
    kt_tensor *sums =
        rule(n, kt_prim_cast(given, exact), kt_prim_cast(node_input(n, 2), exact), KT_COMBINE_ADD);
    return cast_like(kt_floor_divide(sums, cast_like(counts, sums)), given);
}

static kt_tensor *scatter_by(node *n, scatter_rule *rule) {
    static const kt_combiner combiners[] = {KT_COMBINE_REPLACE, KT_COMBINE_ADD, KT_COMBINE_MUL,
                                            KT_COMBINE_MAX, KT_COMBINE_MIN};
    size_t way = node_choice(n, "reduction", CHOICES("none", "add", "mul", "max", "min", "mean"));
    if (way == COUNT_OF(combiners)) return scatter_mean(n, rule);
    kt_tensor *x = node_input(n, 0);
    return rule(n, x, node_input(n, 2), combiners[way]);
}

static kt_tensor *scatter_elements(node *n, kt_tensor *x, kt_tensor *updates,
                                   kt_combiner combiner) {
    return scatter(x, rank_of(x), gather_elements(n, offsets_of(x, rank_of(x))), updates, combiner);
}

static kt_tensor *scatter_slices(node *n, kt_tensor *x, kt_tensor *updates, kt_combiner combiner) {
    return kt_scatter_nd(x, node_input(n, 1), updates, combiner);
}

kt_tensor *import_scatter_elements(node *n) {
    return scatter_by(n, scatter_elements);
}

kt_tensor *import_scatter_nd(node *n) {
    return scatter_by(n, scatter_slices);
}

kt_tensor *import_tensor_scatter(node *n) {
    kt_tensor *cache = node_input(n, 0);
    kt_tensor *update = node_input_of_rank(n, 1, rank_of(cache), rank_of(cache));
    size_t axis = node_axis(n, node_int(n, "axis", -2), rank_of(cache));
    REQUIRE(n, axis, "the axis cannot be that of the batch");
    kt_tensor *places = onnx_positions(n->g, KT_I64, size_of(update, axis), axis, axis + 1);
    if (node_has(n, 2)) places = kt_add(places, onnx_along(node_input(n, 2), 0, axis + 1));
    if (node_choice(n, "mode", CHOICES("linear", "circular")))
        places = kt_mod(places, size_like(places, size_of(cache, axis)));
    kt_tensor *offsets = kt_take_along_axis(offsets_of(cache, axis + 1), places, (int64_t)axis);
    return scatter(cache, axis + 1, offsets, update, KT_COMBINE_REPLACE);
}

/* The rest */

kt_tensor *import_one_hot(node *n) {
    kt_tensor *indices = kt_prim_cast(node_input(n, 0), KT_I64);
    kt_tensor *values = kt_prim_reshape(node_input(n, 2), KT_SHAPE(2));
    size_t rank = rank_of(node_input(n, 0)) + 1, axis = node_axis(n, node_int(n, "axis", -1), rank);
    kt_dim depth = node_measured_size(n, 1, 0);
    kt_tensor *is_negative = kt_less(indices, kt_scalar_like(indices, 0));
    indices = kt_where(is_negative, kt_add(indices, size_like(indices, depth)), indices);
    kt_tensor *is_hot = kt_equal(kt_expand_dims(indices, KT_AXIS(axis)),
                                 onnx_positions(n->g, KT_I64, depth, axis, rank));
    return kt_where(is_hot, onnx_at(values, 0, 1), onnx_at(values, 0, 0));
}

kt_tensor *import_top_k(node *n) {
    kt_tensor *x = node_input(n, 0);
    size_t axis = node_axis(n, node_int(n, "axis", -1), rank_of(x));
    kt_dim k = n->opset < 10 ? node_required_int(n, "k")
                             : node_measured_size(n, 1, as_maximum(size_of(x, axis)));
    node_int(n, "sorted", 1); /* a sorted result serves either way */
    kt_tensor *order = kt_prim_argsort(x, (int64_t)axis, node_int(n, "largest", 1));
    kt_tensor *indices = onnx_slice(order, axis, 0, k);
    node_set(n, 1, indices);
    return kt_take_along_axis(x, indices, (int64_t)axis);
}

kt_tensor *import_trilu(node *n) {
    kt_tensor *x = node_input(n, 0), *k = as_scalar(node_optional(n, 1));
    return node_int(n, "upper", 1) ? kt_triu(x, k) : kt_tril(x, k);
}

kt_tensor *import_reverse_sequence(node *n) {
    kt_tensor *x = node_input_of_rank(n, 0, 2, KT_MAX_RANK);
    size_t batch = node_axis(n, node_int(n, "batch_axis", 1), 2);
    size_t time = node_axis(n, node_int(n, "time_axis", 0), 2);
    REQUIRE(n, batch != time, "the batch and time need an axis each");
    kt_tensor *lengths = onnx_along(node_input(n, 1), batch, rank_of(x));
    kt_tensor *steps = onnx_positions(n->g, KT_I64, size_of(x, time), time, rank_of(x));
    kt_tensor *mirrored = kt_subtract(plus(lengths, -1), steps);
    return kt_take_along_axis(x, kt_where(kt_less(steps, lengths), mirrored, steps), (int64_t)time);
}
