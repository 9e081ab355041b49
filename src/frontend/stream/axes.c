/* Following one axis through an op, and rebuilding the op for another size of that axis. */
#include <string.h>

#include "frontend/stream/stream.h"

static int unless_mixed(bool is_mixed, int axis) {
    return is_mixed ? AXIS_MIXED : axis;
}

static bool contains(kt_ints axes, int axis) {
    FOR_EACH (listed, axes)
        if (*listed == axis) return true;
    return false;
}

static int through_reshape(const kt_tensor *node, int axis) {
    dim_pool *dims = &node->graph->dims;
    const ir_type *x = &ir_input(node, 0)->type;
    kt_dim before = dim_product(dims, node->type.dims, axis);
    for (int source = 0; source < x->rank; source++)
        if (x->dims[source] == node->type.dims[axis] &&
            dim_product(dims, x->dims, source) == before)
            return source;
    return AXIS_MIXED;
}

static int through_broadcast(const kt_tensor *node, int axis) {
    const ir_type *x = &ir_input(node, 0)->type;
    int source = axis - (node->type.rank - x->rank);
    bool stretches = source < 0 || (x->dims[source] == 1 && node->type.dims[axis] != 1);
    return stretches ? AXIS_ABSENT : source;
}

/* From an axis of the windows to that of the tensor under them. */
static int through_windows(const kt_tensor *node, int axis) {
    int count = (int)node->windows.window.count, i = axis - (int)ir_single(node->windows.axis);
    if (i < 0) return axis;
    if (i >= count) return unless_mixed(i < 2 * count, axis - count);
    return unless_mixed(node->windows.window.items[i] > 1 || node->windows.stride.items[i] > 1,
                        axis);
}

static int through_fold(const kt_tensor *node, int axis) {
    int count = (int)node->fold.window.count, i = axis - (int)ir_single(node->fold.axis);
    return i >= count ? axis + count : through_windows(node, axis);
}

static int through_gather(const kt_tensor *node, size_t operand, int axis) {
    int rank = ir_input(node, 1)->type.rank, i = axis - (int)ir_single(node->gather.axis);
    if (i >= 0 && i < rank) return operand == 1 ? i : AXIS_ABSENT;
    return operand == 1 ? AXIS_ABSENT : i < 0 ? axis : axis - rank + 1;
}

static int through_scatter(const kt_tensor *node, size_t operand, int axis) {
    int i = axis - (int)ir_single(node->scatter.axis);
    if (i == 0) return AXIS_MIXED;
    if (operand == 1) return AXIS_ABSENT;
    return operand == 0 || i < 0 ? axis : axis + ir_input(node, 1)->type.rank - 1;
}

static int through_reduce(const kt_tensor *node, int axis) {
    FOR_EACH (removed, node->reduce.axes)
        axis += *removed <= axis;
    return axis;
}

int stream_source_axis(const kt_tensor *node, size_t operand, int axis) {
    if (ir_has_trait(node, IR_ELEMENTWISE)) return axis;
    switch (node->op) {
    case OP_reshape: return through_reshape(node, axis);
    case OP_broadcast: return through_broadcast(node, axis);
    case OP_transpose: return (int)node->transpose.order.items[axis];
    case OP_reverse: return unless_mixed(contains(node->reverse.axes, axis), axis);
    case OP_slice:
        return unless_mixed(node->type.dims[axis] != ir_input(node, 0)->type.dims[axis], axis);
    case OP_windows: return through_windows(node, axis);
    case OP_fold: return through_fold(node, axis);
    case OP_pad:
        if (operand) return AXIS_ABSENT;
        return unless_mixed(node->type.dims[axis] != ir_input(node, 0)->type.dims[axis], axis);
    case OP_concatenate:
        return unless_mixed(ir_single(node->concatenate.axis) == axis && node->operand_count > 1,
                            axis);
    case OP_gather: return through_gather(node, operand, axis);
    case OP_scatter: return through_scatter(node, operand, axis);
    case OP_reduce: return through_reduce(node, axis);
    case OP_cumulative: return unless_mixed(ir_single(node->cumulative.axis) == axis, axis);
    case OP_argsort: return unless_mixed(ir_single(node->argsort.axis) == axis, axis);
    case OP_dot: return ir_dot_axis(node, operand, axis);
    case OP_check:
    case OP_print: return operand ? AXIS_ABSENT : axis;
    default: return AXIS_MIXED;
    }
}

kt_tensor *stream_rebuild(const kt_tensor *node, kt_list operands, int axis, kt_dim size) {
    kt_tensor draft = *node;
    draft.inputs = operands;
    draft.type.dims[axis] = size;
    return ir_add(node->graph, draft);
}

/* A copy of an attribute, kept in `storage`, with one value changed. */
static kt_ints with_value(kt_ints list, int64_t at, int64_t value, int64_t storage[KT_MAX_RANK]) {
    memcpy(storage, list.items, list.count * sizeof *storage);
    storage[at] = value;
    return (kt_ints){list.count, storage};
}

stencil stream_stencil(const streamer *s, const kt_tensor *node, int axis) {
    if (node->op == OP_slice)
        return (stencil){.start = stream_offset(s, node, node->slice.start.items[axis]),
                         .stride = node->slice.step.items[axis],
                         .taps = 1,
                         .dilation = 1};
    int64_t i = axis - ir_single(node->windows.axis);
    return (stencil){.stride = node->windows.stride.items[i],
                     .taps = node->windows.window.items[i],
                     .dilation = node->windows.dilation.items[i]};
}

kt_tensor *stream_taps(stencil reach, kt_tensor *steps) {
    kt_graph *g = steps->graph;
    kt_tensor *first = plus(times(steps, (double)reach.stride), (double)reach.start);
    kt_tensor *tap = ir_iota(g, (ir_type){KT_I64, 1, {reach.taps}}, 0);
    kt_tensor *all = add(formula_append_axes(first, 1), times(tap, (double)reach.dilation));
    return ir_reshape(all, KT_SHAPE(ir_element_count(g, &all->type)));
}

kt_tensor *stream_rebuild_on_taps(const kt_tensor *node, kt_tensor *taps, int axis, kt_dim count) {
    kt_tensor draft = *node;
    int64_t first[KT_MAX_RANK], second[KT_MAX_RANK];
    if (node->op == OP_slice) {
        draft.slice.start = with_value(node->slice.start, axis, 0, first);
        draft.slice.step = with_value(node->slice.step, axis, 1, second);
    } else {
        int64_t i = axis - ir_single(node->windows.axis), window = node->windows.window.items[i];
        draft.windows.stride = with_value(node->windows.stride, i, window, first);
        draft.windows.dilation = with_value(node->windows.dilation, i, 1, second);
    }
    return stream_rebuild(&draft, KT_LIST(taps), axis, count);
}

kt_tensor *stream_pad_other_axes(const kt_tensor *pad, kt_tensor *x, int axis) {
    int64_t before[KT_MAX_RANK], after[KT_MAX_RANK];
    return ir_pad(x, ir_input(pad, 1), with_value(pad->pad.before, axis, 0, before),
                  with_value(pad->pad.after, axis, 0, after), pad->pad.between);
}

kt_tensor *stream_along(kt_tensor *vector, const kt_tensor *like, int axis) {
    return formula_append_axes(vector, MAX(like->type.rank - 1 - axis, 0));
}
