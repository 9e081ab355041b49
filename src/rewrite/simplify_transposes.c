/* Transposes sink toward the results, where those around a layer meet those of the next and cancel.
 * A channels-first model then computes channels-last, with a transpose left at each edge.
 *
 *     a = transpose y [0,3,1,2]
 *     b = tanh a                      =>      c = tanh y
 *     c = transpose b [0,2,3,1]
 */
#include <string.h>

#include "rewrite/simplify.h"

static kt_tensor *transposed(ir_rewriter *r, kt_tensor *x, const int64_t *order) {
    return simplified(r, (kt_tensor){.op = OP_transpose,
                                     .inputs = KT_LIST(x),
                                     .attributes = {{x->type.rank, order}}});
}

static bool moves_data(const kt_tensor *transpose) {
    int64_t last = -1;
    FOR_EACH (axis, transpose->transpose.order) {
        if (ir_input(transpose, 0)->type.dims[*axis] == 1) continue;
        if (*axis < last) return true;
        last = *axis;
    }
    return false;
}

/* Transposes the source of a broadcast, which is smaller, and often needs only a reshape. */
static kt_tensor *transpose_source(ir_rewriter *r, const kt_tensor *node) {
    kt_tensor *source = ir_input(ir_input(node, 0), 0);
    ir_type full = {.rank = node->type.rank};
    for (int axis = 0, added = full.rank - source->type.rank; axis < full.rank; axis++)
        full.dims[axis] = axis < added ? 1 : source->type.dims[axis - added];
    source =
        transposed(r, simplified_view(r, OP_reshape, source, &full), node->transpose.order.items);
    return simplified_view(r, OP_broadcast, source, &node->type);
}

kt_tensor *merge_transposes(ir_rewriter *r, kt_tensor *node) {
    if (node->op != OP_transpose) return NULL;
    kt_tensor *x = ir_input(node, 0);
    if (x->op == OP_broadcast) return transpose_source(r, node);
    if (x->op != OP_transpose)
        return moves_data(node) ? NULL : simplified_view(r, OP_reshape, x, &node->type);
    int64_t order[KT_MAX_RANK];
    for (int axis = 0; axis < node->type.rank; axis++)
        order[axis] = x->transpose.order.items[node->transpose.order.items[axis]];
    return transposed(r, ir_input(x, 0), order);
}

/* The order of the operands' transposes, if all but the broadcasts have one that moves the last
 * axis. Any other costs nothing to read through. */
static const int64_t *common_order(const kt_tensor *node) {
    const kt_ints *order = NULL;
    FOR_EACH (x, node->inputs) {
        if ((*x)->op == OP_broadcast || !(*x)->type.rank) continue;
        if ((*x)->op != OP_transpose || (order && memcmp(order->items, (*x)->transpose.order.items,
                                                         order->count * sizeof(int64_t)) != 0))
            return NULL;
        order = &(*x)->transpose.order;
    }
    return order && order->items[order->count - 1] != (int64_t)order->count - 1 ? order->items
                                                                                : NULL;
}

static kt_ints permuted(ir_rewriter *r, kt_ints by_axis, const int64_t *inverse) {
    int64_t *items = NEW_ARRAY(r->scratch, int64_t, by_axis.count);
    for (size_t axis = 0; axis < by_axis.count; axis++)
        items[axis] = by_axis.items[inverse[axis]];
    return (kt_ints){by_axis.count, items};
}

static kt_tensor *reduce_first(ir_rewriter *r, kt_tensor draft, const int64_t *order, int rank) {
    bool is_reduced[KT_MAX_RANK] = {0};
    FOR_EACH (axis, draft.reduce.axes)
        is_reduced[order[*axis]] = true;
    int64_t axes[KT_MAX_RANK], renumbered[KT_MAX_RANK] = {0}, rest[KT_MAX_RANK] = {0};
    size_t count = 0, kept = 0;
    for (int axis = 0; axis < rank; axis++) {
        renumbered[axis] = axis - (int64_t)count;
        if (is_reduced[axis]) axes[count++] = axis;
    }
    for (int axis = 0; axis < rank; axis++)
        if (!is_reduced[order[axis]]) rest[kept++] = renumbered[order[axis]];
    draft.reduce.axes = (kt_ints){count, axes};
    return transposed(r, simplified(r, draft), rest);
}

kt_tensor *sink_transposes(ir_rewriter *r, kt_tensor *node) {
    bool goes_by_axis = node->op == OP_pad || node->op == OP_slice;
    if (!goes_by_axis && !ir_has_trait(node, IR_ELEMENTWISE) && node->op != OP_reduce &&
        node->op != OP_concatenate)
        return NULL;
    const int64_t *order = common_order(node);
    if (!order) return NULL;
    int rank = ir_input(node, 0)->type.rank;
    int64_t inverse[KT_MAX_RANK] = {0};
    for (int axis = 0; axis < rank; axis++)
        inverse[order[axis]] = axis;

    kt_tensor draft = *node, **operands = NEW_ARRAY(r->scratch, kt_tensor *, node->inputs.count);
    for (size_t i = 0; i < node->inputs.count; i++)
        operands[i] = ir_input(node, i)->type.rank ? transposed(r, ir_input(node, i), inverse)
                                                   : ir_input(node, i);
    draft.inputs.items = operands;
    if (node->op == OP_reduce) return reduce_first(r, draft, order, rank);
    draft.type = ir_type_of(r->g, node->type.dtype, permuted(r, ir_shape(node), inverse));
    for (int i = 0; i < IR_MAX_ATTRIBUTES && goes_by_axis && node->attributes[i].items; i++)
        draft.attributes[i] = permuted(r, node->attributes[i], inverse);
    if (node->op == OP_concatenate)
        draft.concatenate.axis.items = &order[ir_single(node->concatenate.axis)];
    return transposed(r, simplified(r, draft), order);
}
