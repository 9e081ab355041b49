/* Ops that rearrange elements by their shapes alone. */
#include "onnx/ops/computed.h"
#include "onnx/ops/rules.h"
#include "onnx/states.h"

static kt_ints read_shape(const node *n, size_t index) {
    kt_ints shape = node_sizes(n, index);
    REQUIRE(n, shape.count <= KT_MAX_RANK, "rank %zu is above the limit of %d", shape.count,
            KT_MAX_RANK);
    return shape;
}

kt_tensor *import_reshape(node *n) {
    kt_tensor *x = node_input(n, 0);
    bool keeps_zeros = node_int(n, "allowzero", 0);
    if (node_is_computed(n, 1)) return onnx_computed_reshape(n, keeps_zeros);
    kt_ints wanted = read_shape(n, 1);
    dims shape = {0};
    for (size_t axis = 0; axis < wanted.count; axis++) {
        bool copies = wanted.items[axis] == 0 && !keeps_zeros;
        append(&shape,
               copies ? size_of(x, node_axis(n, (int64_t)axis, rank_of(x))) : wanted.items[axis]);
    }
    return kt_reshape(x, INTS(shape));
}

kt_tensor *import_flatten(node *n) {
    kt_tensor *x = node_input(n, 0);
    size_t rank = rank_of(x);
    int64_t given = node_int(n, "axis", 1);
    size_t axis = given == (int64_t)rank ? rank : node_axis(n, given, rank);
    return kt_prim_reshape(x, KT_SHAPE(onnx_product(x, 0, axis), onnx_product(x, axis, rank)));
}

static bool contains(const dims *axes, size_t axis) {
    FOR_EACH (item, *axes)
        if (*item == (kt_dim)axis) return true;
    return false;
}

kt_tensor *import_squeeze(node *n) {
    kt_tensor *x = node_input(n, 0);
    kt_ints given = node_sizes_or_ints(n, 1, "axes");
    dims axes = onnx_axes(n, given, rank_of(x)), shape = {0};
    for (size_t axis = 0; axis < rank_of(x); axis++) {
        kt_dim size = size_of(x, axis);
        REQUIRE(n, given.items || kt_dim_is_constant(size),
                "without axes, the rank depends on an open size of %s; pin that",
                kt_tensor_type_text(x));
        if (given.items ? !contains(&axes, axis) : size != 1) append(&shape, size);
    }
    return kt_prim_reshape(x, INTS(shape));
}

kt_tensor *import_unsqueeze(node *n) {
    kt_tensor *x = node_input(n, 0);
    kt_ints given = node_sizes_or_ints(n, 1, "axes");
    REQUIRE(n, given.items, "the axes are missing");
    size_t rank = rank_of(x) + given.count;
    dims axes = onnx_axes(n, given, rank), shape = {0};
    for (size_t axis = 0, old = 0; axis < rank; axis++)
        append(&shape, contains(&axes, axis) ? 1 : size_of(x, old++));
    return kt_prim_reshape(x, INTS(shape));
}

kt_tensor *import_transpose(node *n) {
    kt_ints order = node_ints(n, "perm");
    return order.items ? kt_prim_transpose(node_input(n, 0), order)
                       : kt_transpose(node_input(n, 0));
}

/* The operand and the shape broadcast against each other. */
kt_tensor *import_expand(node *n) {
    if (node_is_computed(n, 1)) return onnx_computed_expand(n);
    kt_tensor *x = node_input(n, 0);
    kt_ints wanted = read_shape(n, 1);
    size_t rank = MAX(rank_of(x), wanted.count);
    dims shape = repeated(1, rank - wanted.count);
    append_range(&shape, wanted, 0, wanted.count);
    for (size_t axis = 0, added = rank - rank_of(x); axis < rank_of(x); axis++)
        if (shape.items[added + axis] == 1) shape.items[added + axis] = size_of(x, axis);
    return kt_prim_broadcast(x, INTS(shape));
}

kt_tensor *import_tile(node *n) {
    kt_tensor *x = node_input(n, 0);
    kt_ints counts = node_measured_sizes(n, 1, 0);
    REQUIRE(n, counts.count == rank_of(x), "it needs a count for each of the %zu axes", rank_of(x));
    return kt_tile(x, counts);
}

kt_tensor *import_concat(node *n) {
    kt_tensor **parts = NEW_ARRAY(&n->im->memory, kt_tensor *, n->input_count);
    for (size_t i = 0; i < MAX(n->input_count, 1); i++)
        parts[i] = node_input(n, i);
    return onnx_concatenate(n, 0, (kt_list){n->input_count, parts}, node_required_int(n, "axis"));
}

kt_tensor *import_split(node *n) {
    kt_tensor *x = node_input(n, 0);
    size_t axis = node_axis(n, node_int(n, "axis", 0), rank_of(x)), count = n->output_count;
    kt_ints sizes = node_is_computed(n, 1) ? node_measured_sizes(n, 1, as_maximum(size_of(x, axis)))
                                           : node_sizes_or_ints(n, 1, "split");
    REQUIRE(n,
            node_int(n, "num_outputs", (int64_t)count) == (int64_t)count &&
                (!sizes.items || sizes.count == count),
            "the number of parts differs from that of the outputs, %zu", count);
    if (!sizes.items) {
        kt_dim *equal = NEW_ARRAY(&n->im->memory, kt_dim, count);
        for (size_t i = 0; i < count; i++) /* the last takes what is left */
            equal[i] = i + 1 < count ? onnx_ceil_divide(n->g, size_of(x, axis), (kt_dim)count) : -1;
        sizes = (kt_ints){count, equal};
    }
    kt_list parts = kt_split_sizes(x, sizes, KT_AXIS(axis));
    for (size_t i = 0; i < parts.count; i++)
        node_set(n, i, parts.items[i]);
    return NULL;
}

/* Python's subscript, except that a start before the first element selects it going backward. */
kt_subscript onnx_range_of(const node *n, kt_dim length, kt_dim start, kt_dim stop, kt_dim step) {
    REQUIRE(n, kt_dim_is_constant(step) && step, "a step must be a plain number other than 0");
    if (step < 0 && kt_dim_is_constant(start) && start < 0)
        start = kt_dim_maximum(n->g, kt_dim_add(n->g, start, length), 0);
    /* Far bounds would leave a minimum in an open size that has no maximum. */
    bool has_start = !kt_dim_is_constant(start) || step > 0 || start < INT32_MAX;
    bool has_stop = !kt_dim_is_constant(stop) || (step > 0 ? stop : -stop) < INT32_MAX ||
                    (kt_dim_is_constant(length) && length > INT32_MAX);
    return (kt_subscript){KT_SUBSCRIPT_RANGE,
                          has_start,
                          has_stop,
                          start,
                          stop,
                          MAX(MIN(step, INT32_MAX), -INT32_MAX)};
}

/* `length` elements from a start that only a call knows. ONNX would shorten a window that leaves
 * the axis, which would change the shape, so that fails the call. */
static kt_tensor *window_at(kt_tensor *x, size_t axis, kt_tensor *start, kt_dim length) {
    kt_tensor *zero = kt_scalar_like(start, 0), *size = size_like(start, size_of(x, axis));
    kt_tensor *is_from_end = kt_less(start, zero);
    start = kt_where(is_from_end, kt_add(start, size), start);
    kt_tensor *room = kt_subtract(kt_subtract(size, start), size_like(start, length));
    kt_tensor *fits = kt_logical_and(kt_greater_equal(start, zero),
                                     kt_greater_equal(room, cast_like(is_from_end, room)));
    start = kt_prim_check(start, fits, "a Slice of fixed length reaches outside its input");
    kt_tensor *places =
        kt_add(kt_prim_iota(kt_tensor_graph(x), KT_I64, KT_SHAPE(length), 0), start);
    return kt_prim_gather(x, places, (int64_t)axis);
}

/* NULL unless a start varies, and every length is known all the same. */
static kt_tensor *slice_of_fixed_lengths(node *n) {
    if (!node_has(n, 1) || !node_has(n, 2)) return NULL;
    kt_tensor *x = node_input(n, 0);
    int64_t count = value_count(n->inputs[1]);
    if (count > (int64_t)rank_of(x) || count != value_count(n->inputs[2])) return NULL;
    span_of_slice spans[KT_MAX_RANK];
    bool is_shifted = false;
    for (int64_t i = 0; i < count; i++) {
        if (!onnx_find_span(n->im, n->inputs[1], n->inputs[2], i, &spans[i])) return NULL;
        is_shifted |= spans[i].is_shifted;
    }
    if (!is_shifted) return NULL;
    dims axes = node_has(n, 3) ? onnx_axes(n, node_sizes(n, 3), rank_of(x)) : counting(0, count);
    dims ones = repeated(1, count);
    kt_ints steps = node_has(n, 4) ? node_sizes(n, 4) : INTS(ones);
    if (axes.count != (size_t)count || steps.count != (size_t)count) return NULL;
    kt_subscript ranges[KT_MAX_RANK] = {0};
    for (int64_t i = 0; i < count; i++) {
        size_t axis = axes.items[i];
        span_of_slice span = spans[i];
        if (span.is_shifted) {
            kt_dim length = kt_dim_subtract(n->g, span.end, span.start);
            if (steps.items[i] < 1 || (kt_dim_is_constant(length) && length < 1)) return NULL;
            kt_tensor *start = onnx_at(kt_flatten(node_input(n, 1)), 0, i);
            x = window_at(x, axis, kt_prim_cast(start, KT_I64), length);
            span = (span_of_slice){0, FAR};
        }
        ranges[axis] = onnx_range_of(n, size_of(x, axis), span.start, span.end, steps.items[i]);
    }
    return kt_strided_slice(x, (kt_subscripts){rank_of(x), ranges});
}

kt_tensor *import_slice(node *n) {
    kt_tensor *x = node_input(n, 0), *window = slice_of_fixed_lengths(n);
    if (window) return window;
    if (node_is_computed(n, 1) || node_is_computed(n, 2) || node_is_computed(n, 4)) {
        dims axes = onnx_axes(n, node_sizes_or_ints(n, 3, "axes"), rank_of(x));
        if (!node_has(n, 3)) axes.count = MIN(axes.count, (size_t)value_count(node_value(n, 1)));
        return onnx_computed_slice(n, axes);
    }
    kt_ints starts = node_sizes_or_ints(n, 1, "starts"), ends = node_sizes_or_ints(n, 2, "ends");
    kt_ints given = node_sizes_or_ints(n, 3, "axes");
    kt_ints steps = node_has(n, 4) ? node_sizes(n, 4) : (kt_ints){0};
    dims axes = onnx_axes(n, given, rank_of(x));
    if (!given.items) axes.count = MIN(axes.count, starts.count);
    REQUIRE(n,
            starts.items && starts.count == axes.count && ends.count == axes.count &&
                (!steps.items || steps.count == axes.count),
            "it needs a start, an end and a step for each of its axes");
    kt_subscript ranges[KT_MAX_RANK] = {0};
    for (size_t i = 0; i < axes.count; i++)
        ranges[axes.items[i]] = onnx_range_of(n, size_of(x, axes.items[i]), starts.items[i],
                                              ends.items[i], steps.items ? steps.items[i] : 1);
    return kt_strided_slice(x, (kt_subscripts){rank_of(x), ranges});
}

kt_tensor *import_pad(node *n) {
    static const kt_pad_mode modes[] = {KT_PAD_CONSTANT, KT_PAD_REFLECT, KT_PAD_EDGE, KT_PAD_WRAP};
    kt_tensor *x = node_input(n, 0), *fill = as_scalar(node_optional(n, 2));
    if (node_find_attribute(n, "value")) fill = kt_scalar_like(x, node_float(n, "value", 0));
    kt_pad_mode mode =
        modes[node_choice(n, "mode", CHOICES("constant", "reflect", "edge", "wrap"))];
    dims axes = onnx_axes(n, node_has(n, 3) ? node_sizes(n, 3) : (kt_ints){0}, rank_of(x));
    kt_ints counts =
        node_is_computed(n, 1) ? onnx_computed_pads(n, axes) : node_sizes_or_ints(n, 1, "pads");
    REQUIRE(n, counts.count == 2 * axes.count, "it needs two counts for each of %zu axes",
            axes.count);
    kt_dim before[KT_MAX_RANK] = {0}, after[KT_MAX_RANK] = {0};
    for (size_t i = 0; i < axes.count; i++) {
        before[axes.items[i]] = counts.items[i];
        after[axes.items[i]] = counts.items[axes.count + i];
    }
    return onnx_pad(x, before, after,
                    KT_PAD(.mode = mode, .value = mode == KT_PAD_CONSTANT ? fill : NULL));
}

kt_tensor *import_center_crop_pad(node *n) {
    kt_graph *g = n->g;
    kt_tensor *x = node_input(n, 0);
    kt_ints sizes = node_sizes(n, 1);
    dims axes = onnx_axes(n, node_ints(n, "axes"), rank_of(x));
    REQUIRE(n, sizes.count == axes.count, "it needs a size for each of %zu axes", axes.count);
    kt_dim before[KT_MAX_RANK] = {0}, after[KT_MAX_RANK] = {0};
    for (size_t i = 0; i < axes.count; i++) {
        size_t axis = axes.items[i];
        kt_dim growth = kt_dim_subtract(g, sizes.items[i], size_of(x, axis));
        kt_dim added = kt_dim_maximum(g, growth, 0), removed = kt_dim_subtract(g, added, growth);
        before[axis] = kt_dim_subtract(g, kt_dim_divide(g, added, 2), kt_dim_divide(g, removed, 2));
        after[axis] = kt_dim_subtract(g, growth, before[axis]);
    }
    return onnx_pad(x, before, after, NULL);
}

kt_tensor *import_depth_to_space(node *n) {
    kt_graph *g = n->g;
    kt_tensor *x = node_input_of_rank(n, 0, 4, 4);
    kt_dim block = node_required_int(n, "blocksize");
    kt_dim channels = kt_dim_divide(g, size_of(x, 1), kt_dim_multiply(g, block, block));
    kt_ints shape = KT_SHAPE(size_of(x, 0), channels, kt_dim_multiply(g, size_of(x, 2), block),
                             kt_dim_multiply(g, size_of(x, 3), block));
    if (node_choice(n, "mode", CHOICES("DCR", "CRD")))
        x = onnx_regroup(x, 1, 2, KT_SHAPE(channels, block, block));
    else
        x = onnx_move_axis(onnx_regroup(x, 1, 2, KT_SHAPE(block, block, channels)), 3, 1);
    return kt_prim_reshape(kt_prim_transpose(x, KT_AXES(0, 1, 4, 2, 5, 3)), shape);
}

kt_tensor *import_space_to_depth(node *n) {
    kt_tensor *x = node_input_of_rank(n, 0, 4, 4);
    kt_dim block = node_required_int(n, "blocksize");
    kt_tensor *y = kt_space_to_depth(x, block, KT_FORMAT(.data_format = KT_CHANNELS_FIRST));
    if (!node_choice(n, "mode", CHOICES("DCR", "CRD"))) return y;
    kt_tensor *blocks = onnx_regroup(y, 1, 2, KT_SHAPE(block * block, size_of(x, 1)));
    return kt_prim_reshape(onnx_move_axis(blocks, 2, 1), kt_tensor_shape(y));
}
