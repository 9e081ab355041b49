/* Indexing by tensors, and sorting. The primitives clamp, so a separate check reports bad indices.
 */
#include "keratin/index.h"

#include <inttypes.h>

#include "frontend/api.h"
#include "frontend/ops/prim.h"

static kt_tensor *as_i64(kt_tensor *indices) {
    if (dtype_is_integer(indices->type.dtype)) return ir_cast(indices, KT_I64);
    return ir_fail(indices->graph, "the indices must be integers");
}

/* Whether 0 <= index < size. Read as unsigned, a negative index is huge. */
static kt_tensor *is_inside(kt_tensor *indices, kt_dim size) {
    kt_tensor *wide = ir_bitcast(as_i64(indices), KT_U64);
    return ir_binary(OP_less, wide, ir_size(indices->graph, KT_U64, size));
}

/* Passes on `positions`, which come from the caller's `indices`, if they lie within the axis. */
static kt_tensor *checked(kt_tensor *positions, kt_tensor *indices, const kt_tensor *x, int axis) {
    kt_dim size = x->type.dims[axis];
    text *message = SHORT_TEXT(320);
    text_printf(message, "an index is out of range for an axis of size %s, axis %d of %s",
                DIM_TEXT(&x->graph->dims, size), axis, ir_describe(SHORT_TEXT(160), x));
    return ir_check_elements(positions, indices, is_inside(positions, size), message->chars);
}

/* Checked i64 indices, with the negative ones counted from the end. */
static kt_tensor *from_either_end(kt_tensor *indices, const kt_tensor *x, int axis) {
    kt_tensor *wide = as_i64(indices);
    if (dtype_is_signed(indices->type.dtype)) {
        kt_tensor *is_negative = ir_binary(OP_less, wide, ir_number_like(wide, 0));
        kt_tensor *wrapped = ir_binary(OP_add, wide, ir_size(x->graph, KT_I64, x->type.dims[axis]));
        wide = ir_select(is_negative, wrapped, wide);
    }
    return checked(wide, indices, x, axis);
}

/* 0, 1, ... along `axis`, with sizes of 1 on the other axes. */
static kt_tensor *coordinates(kt_graph *g, int rank, int axis, kt_dim size) {
    ir_type type = {KT_I64, rank};
    for (int i = 0; i < rank; i++)
        type.dims[i] = i == axis ? size : 1;
    return ir_iota(g, type, axis);
}

/* One step of turning coordinates into a row-major offset. */
static kt_tensor *descend(kt_tensor *offset, kt_dim size, kt_tensor *coordinate) {
    kt_tensor *scaled = ir_binary(OP_mul, offset, ir_size(offset->graph, KT_I64, size));
    return ir_binary(OP_add, scaled, coordinate);
}

/* `x` with its first `count` axes merged into one. */
static kt_tensor *merge_leading(kt_tensor *x, int count) {
    kt_dim shape[KT_MAX_RANK + 1] = {dim_product(&x->graph->dims, x->type.dims, count)};
    for (int axis = count; axis < x->type.rank; axis++)
        shape[1 + axis - count] = x->type.dims[axis];
    return ir_reshape(x, (kt_ints){1 + x->type.rank - count, shape});
}

/* Gathering */

kt_tensor *kt_gather(kt_tensor *reference, kt_tensor *indices) {
    API_OP(reference, indices);
    int axis = api_axis(g, 0, reference->type.rank);
    return ir_gather(reference, checked(indices, indices, reference, axis), axis);
}

kt_tensor *kt_take(kt_tensor *x, kt_tensor *indices, const kt_axis_options *options) {
    API_OP(x, indices);
    API_OPTIONS(kt_axis_options, given, options);
    if (!is_given(given.axis)) x = merge_leading(x, x->type.rank);
    int axis = api_optional_axis(g, given.axis, 0, x->type.rank);
    return ir_gather(x, from_either_end(indices, x, axis), axis);
}

/* take_along_axis for i64 indices that are known to be in range. */
static kt_tensor *pick_along(kt_tensor *x, kt_tensor *indices, int along) {
    kt_graph *g = x->graph;
    kt_tensor *offset = ir_number(g, KT_I64, 0);
    for (int axis = 0; axis < x->type.rank; axis++) {
        kt_dim size = x->type.dims[axis];
        offset = descend(offset, size,
                         axis == along ? indices : coordinates(g, x->type.rank, axis, size));
    }
    return ir_gather(merge_leading(x, x->type.rank), offset, 0);
}

kt_tensor *kt_take_along_axis(kt_tensor *x, kt_tensor *indices, int64_t axis) {
    API_OP(x, indices);
    if (indices->type.rank != x->type.rank)
        return ir_fail(g, "the ranks differ: %d and %d", x->type.rank, indices->type.rank);
    int along = api_axis(g, axis, x->type.rank);
    return pick_along(x, from_either_end(indices, x, along), along);
}

/* Points in the leading axes of a tensor, as offsets along those axes merged. */
typedef struct {
    kt_tensor *merged, *offsets;
} points;

static points read_points(kt_tensor *x, kt_tensor *indices) {
    kt_graph *g = x->graph;
    int last = indices->type.rank - 1;
    kt_dim count = last < 0 ? -1 : indices->type.dims[last];
    if (count < 0 || count > x->type.rank) {
        ir_fail(g, "the last size of the indices must be a plain number up to %d", x->type.rank);
        return (points){&g->poison, &g->poison};
    }
    kt_ints shape = {last, indices->type.dims};
    kt_tensor *offsets = ir_full(g, ir_type_of(g, KT_I64, shape), 0);
    for (int axis = 0; axis < count; axis++) {
        kt_dim size = x->type.dims[axis];
        kt_tensor *column = ir_reshape(ir_slice_axis(indices, last, axis, 1), shape);
        offsets = descend(offsets, size, from_either_end(column, x, axis));
    }
    return (points){merge_leading(x, (int)count), offsets};
}

kt_tensor *kt_gather_nd(kt_tensor *x, kt_tensor *indices) {
    API_OP(x, indices);
    points at = read_points(x, indices);
    return ir_gather(at.merged, at.offsets, 0);
}

/* Scattering */

static kt_tensor *scatter(ir_op combiner, kt_tensor *x, kt_tensor *indices, kt_tensor *updates,
                          int axis) {
    const kt_tensor *read = ir_gather(x, indices, axis); /* for its shape alone */
    return ir_scatter(combiner, x, indices, ir_broadcast(updates, ir_shape(read)), axis);
}

static kt_tensor *scatter_along(ir_op combiner, kt_tensor *x, kt_tensor *indices,
                                kt_tensor *updates, const kt_axis_options *options) {
    kt_graph *g = x->graph;
    API_OPTIONS(kt_axis_options, given, options);
    int axis = api_optional_axis(g, given.axis, 0, x->type.rank);
    return scatter(combiner, x, from_either_end(indices, x, axis), updates, axis);
}

static kt_tensor *scatter_points(ir_op combiner, kt_tensor *x, kt_tensor *indices,
                                 kt_tensor *updates) {
    points at = read_points(x, indices);
    return ir_reshape(scatter(combiner, at.merged, at.offsets, updates, 0), ir_shape(x));
}

kt_tensor *kt_scatter_add(kt_tensor *x, kt_tensor *indices, kt_tensor *updates,
                          const kt_axis_options *options) {
    API_OP(x, indices, updates);
    return scatter_along(OP_add, x, indices, updates, options);
}

kt_tensor *kt_scatter_update(kt_tensor *x, kt_tensor *indices, kt_tensor *updates,
                             const kt_axis_options *options) {
    API_OP(x, indices, updates);
    return scatter_along(OP_identity, x, indices, updates, options);
}

kt_tensor *kt_scatter_nd(kt_tensor *x, kt_tensor *indices, kt_tensor *updates,
                         kt_combiner combiner) {
    API_OP(x, indices, updates);
    return scatter_points(prim_combiner(g, combiner, true), x, indices, updates);
}

kt_tensor *kt_scatter_nd_add(kt_tensor *x, kt_tensor *indices, kt_tensor *updates) {
    API_OP(x, indices, updates);
    return scatter_points(OP_add, x, indices, updates);
}

kt_tensor *kt_scatter_nd_update(kt_tensor *x, kt_tensor *indices, kt_tensor *updates) {
    API_OP(x, indices, updates);
    return scatter_points(OP_identity, x, indices, updates);
}

/* Blocks at run-time starts */

/* The positions that a block covers on each axis; NULL where it covers the whole. */
typedef struct {
    kt_tensor *positions[KT_MAX_RANK];
} block;

static block locate_block(const kt_tensor *x, kt_list starts, kt_ints size) {
    kt_graph *g = x->graph;
    block at = {0};
    if (starts.count != (size_t)x->type.rank || size.count != starts.count)
        ir_fail(g, "needs a start and a size for each of the %d axes", x->type.rank);
    if (!api_check_ints(g, size, "the size") || !api_check(g, starts)) return at;

    for (int axis = 0; axis < x->type.rank; axis++) {
        kt_tensor *given = api_read(starts.items[axis]);
        if (given->type.rank || !dtype_is_integer(given->type.dtype))
            ir_fail(g, "start %d is %s, not an integer scalar", axis, TYPE_TEXT(given));
        kt_dim length = x->type.dims[axis], taken = size.items[axis];
        if (taken == length) continue;
        ir_require_at_least(g, length, taken, "the size being sliced");
        kt_tensor *latest = ir_size(g, KT_I64, dim_sub(&g->dims, length, taken));
        kt_tensor *start = ir_binary(OP_min, ir_cast(given, KT_I64), latest);
        start = ir_binary(OP_max, start, ir_number(g, KT_I64, 0));
        at.positions[axis] = ir_binary(OP_add, coordinates(g, 1, 0, taken), start);
    }
    return at;
}

kt_tensor *kt_dynamic_slice(kt_tensor *x, kt_list starts, kt_ints size) {
    API_OP(x);
    block at = locate_block(x, starts, size);
    for (int axis = 0; axis < x->type.rank; axis++)
        if (at.positions[axis]) x = ir_gather(x, at.positions[axis], axis);
    return ir_unless_failed(x);
}

/* Cuts out the block's extent on `axis`, updates the later axes in that, and writes it back. */
static kt_tensor *write_block(kt_tensor *x, const block *at, kt_tensor *update, int axis) {
    while (axis < x->type.rank && !at->positions[axis])
        axis++;
    if (axis >= x->type.rank) return update;
    kt_tensor *slab = write_block(ir_gather(x, at->positions[axis], axis), at, update, axis + 1);
    return ir_scatter(OP_identity, x, at->positions[axis], slab, axis);
}

kt_tensor *kt_dynamic_update_slice(kt_tensor *x, kt_list starts, kt_tensor *update) {
    API_OP(x, update);
    if (update->type.dtype != x->type.dtype || update->type.rank != x->type.rank)
        return ir_fail(g, "the update must have the dtype and the rank of the tensor");
    block at = locate_block(x, starts, ir_shape(update));
    return ir_unless_failed(write_block(x, &at, update, 0));
}

/* Triangles */

static kt_tensor *triangle(kt_tensor *x, kt_tensor *k, bool is_upper) {
    kt_graph *g = x->graph;
    int rank = x->type.rank;
    if (rank < 2) return ir_fail(g, "the rank must be at least 2, not %d", rank);
    k = k ? api_optional(g, k) : ir_number(g, KT_I64, 0);
    if (k->type.rank || !dtype_is_integer(k->type.dtype))
        return ir_fail(g, "k is %s, not an integer scalar", TYPE_TEXT(k));
    kt_tensor *rows = coordinates(g, 2, 0, x->type.dims[rank - 2]);
    kt_tensor *diagonal = ir_binary(OP_sub, coordinates(g, 2, 1, x->type.dims[rank - 1]), rows);
    kt_tensor *is_kept = is_upper ? ir_binary(OP_less_equal, as_i64(k), diagonal)
                                  : ir_binary(OP_less_equal, diagonal, as_i64(k));
    return ir_select(is_kept, x, ir_number_like(x, 0));
}

kt_tensor *kt_tril(kt_tensor *x, kt_tensor *k) {
    API_OP(x);
    return triangle(x, k, false);
}

kt_tensor *kt_triu(kt_tensor *x, kt_tensor *k) {
    API_OP(x);
    return triangle(x, k, true);
}

/* Classes and order */

static kt_tensor *with_last_axis(kt_tensor *x) {
    return ir_keep_axes(x, KT_AXES(x->type.rank));
}

kt_tensor *kt_one_hot(kt_tensor *indices, kt_dim num_classes) {
    API_OP(indices);
    kt_tensor *wanted = with_last_axis(as_i64(indices));
    return ir_cast(ir_binary(OP_equal, wanted, coordinates(g, 1, 0, num_classes)), kt_floatx(g));
}

kt_tensor *kt_argsort(kt_tensor *x, const kt_sort_options *options) {
    API_OP(x);
    API_OPTIONS(kt_sort_options, given, options);
    return ir_argsort(x, api_optional_axis(g, given.axis, -1, x->type.rank), given.descending);
}

kt_tensor *kt_sort(kt_tensor *x, const kt_sort_options *options) {
    API_OP(x);
    API_OPTIONS(kt_sort_options, given, options);
    int axis = api_optional_axis(g, given.axis, -1, x->type.rank);
    return pick_along(x, ir_argsort(x, axis, given.descending), axis);
}

kt_top_k_result kt_top_k(kt_tensor *x, kt_dim k) {
    API_BEGIN(NULL, KT_LIST(x));
    if (call.poison) return (kt_top_k_result){call.poison, call.poison};
    API_READ(x);
    int axis = api_axis(g, -1, x->type.rank);
    if (ir_check_sizes(g, KT_INTS(k)))
        ir_require_at_least(g, x->type.dims[axis], k, "the last size");
    kt_tensor *indices = ir_slice_axis(ir_argsort(x, axis, true), axis, 0, k);
    kt_tensor *values = pick_along(x, indices, axis);
    return (kt_top_k_result){values, indices};
}

kt_tensor *kt_in_top_k(kt_tensor *predictions, kt_tensor *targets, int64_t k) {
    API_OP(predictions, targets);
    int axis = api_axis(g, -1, predictions->type.rank);
    if (targets->type.rank != axis)
        return ir_fail(g, "needs one target for each row of predictions");
    if (k < 0) return ir_fail(g, "k must not be negative, but is %" PRId64, k);
    for (int i = 0; i < axis; i++)
        ir_require_equal(g, predictions->type.dims[i], targets->type.dims[i], "the batch sizes");

    kt_tensor *own = pick_along(predictions, with_last_axis(as_i64(targets)), axis);
    kt_tensor *is_above = ir_unary(OP_bit_not, ir_binary(OP_less_equal, predictions, own));
    kt_tensor *above = ir_reduce(OP_add, ir_cast(is_above, KT_I64), KT_AXES(axis));
    kt_tensor *is_high = ir_binary(OP_less, above, ir_scalar(g, KT_I64, (scalar){.i = k}));
    kt_tensor *is_number = ir_reshape(ir_binary(OP_equal, own, own), ir_shape(targets));
    kt_tensor *is_valid =
        ir_binary(OP_bit_and, is_number, is_inside(targets, predictions->type.dims[axis]));
    return ir_binary(OP_bit_and, is_high, is_valid);
}
