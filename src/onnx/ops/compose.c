#include "onnx/ops/compose.h"

kt_tensor *onnx_widen(kt_tensor *x) {
    kt_dtype dtype = kt_tensor_dtype(x);
    return kt_prim_cast(x, kt_is_float_dtype(dtype) && dtype != KT_F64 ? KT_F32 : KT_F64);
}

kt_dim onnx_product(const kt_tensor *x, size_t begin, size_t end) {
    kt_dim product = 1;
    for (size_t axis = begin; axis < end; axis++)
        product = kt_dim_multiply(kt_tensor_graph(x), product, size_of(x, axis));
    return product;
}

kt_dim onnx_ceil_divide(kt_graph *g, kt_dim a, kt_dim b) {
    return kt_dim_divide(g, kt_dim_add(g, a, kt_dim_subtract(g, b, 1)), b);
}

kt_tensor *onnx_along(kt_tensor *vector, size_t axis, size_t rank) {
    dims shape = repeated(1, rank);
    shape.items[MIN(axis, KT_MAX_RANK)] = onnx_product(vector, 0, rank_of(vector));
    return kt_prim_reshape(vector, INTS(shape));
}

kt_tensor *onnx_positions(kt_graph *g, kt_dtype dtype, kt_dim size, size_t axis, size_t rank) {
    return onnx_along(kt_prim_iota(g, dtype, KT_SHAPE(size), 0), axis, rank);
}

kt_tensor *onnx_slice(kt_tensor *x, size_t axis, kt_dim start, kt_dim size) {
    dims starts = repeated(0, rank_of(x)), shape = shape_of(x);
    starts.items[axis] = start;
    shape.items[axis] = size;
    return kt_prim_slice(x, INTS(starts), INTS(shape), KT_EMPTY);
}

kt_tensor *onnx_at(kt_tensor *x, size_t axis, kt_dim index) {
    return onnx_regroup(onnx_slice(x, axis, index, 1), axis, axis + 1, KT_EMPTY);
}

kt_tensor *onnx_move_axis(kt_tensor *x, size_t from, size_t to) {
    dims order = {0};
    for (size_t axis = 0, next = 0; axis < rank_of(x); axis++) {
        next += next == from;
        append(&order, (kt_dim)(axis == to ? from : next++));
    }
    return kt_prim_transpose(x, INTS(order));
}

kt_tensor *onnx_regroup(kt_tensor *x, size_t begin, size_t end, kt_ints sizes) {
    dims shape = {0};
    append_range(&shape, kt_tensor_shape(x), 0, begin);
    append_range(&shape, sizes, 0, sizes.count);
    append_range(&shape, kt_tensor_shape(x), end, rank_of(x));
    return kt_prim_reshape(x, INTS(shape));
}

static kt_tensor *crop(kt_tensor *x, const kt_dim *before, const kt_dim *after) {
    kt_graph *g = kt_tensor_graph(x);
    dims start = {0}, kept = {0};
    for (size_t axis = 0; axis < rank_of(x); axis++) {
        kt_dim front = kt_dim_minimum(g, before[axis], 0), back = kt_dim_minimum(g, after[axis], 0);
        append(&start, kt_dim_subtract(g, 0, front));
        append(&kept, kt_dim_add(g, size_of(x, axis), kt_dim_add(g, front, back)));
    }
    return kt_prim_slice(x, INTS(start), INTS(kept), KT_EMPTY);
}

/* A crop may reach into the constant that the other side adds. The other modes repeat only what the
 * crop has left. */
kt_tensor *onnx_pad(kt_tensor *x, const kt_dim *before, const kt_dim *after,
                    const kt_pad_options *options) {
    kt_graph *g = kt_tensor_graph(x);
    dims added_before = {0}, added_after = {0};
    for (size_t axis = 0; axis < rank_of(x); axis++) {
        append(&added_before, kt_dim_maximum(g, before[axis], 0));
        append(&added_after, kt_dim_maximum(g, after[axis], 0));
    }
    bool repeats = options && options->mode != KT_PAD_CONSTANT;
    if (repeats) x = crop(x, before, after);
    x = kt_pad(x, INTS(added_before), INTS(added_after), options);
    return repeats ? x : crop(x, before, after);
}

dims onnx_axes(const node *n, kt_ints given, size_t rank) {
    if (!given.items) return counting(0, rank);
    REQUIRE(n, rank <= KT_MAX_RANK, "rank %zu is above the limit of %d", rank, KT_MAX_RANK);
    dims axes = {0};
    unsigned seen = 0;
    FOR_EACH (item, given) {
        size_t axis = node_axis(n, *item, rank);
        REQUIRE(n, !(seen >> axis & 1), "axis %zu is named twice", axis);
        seen |= 1U << axis;
        append(&axes, (kt_dim)axis);
    }
    return axes;
}
