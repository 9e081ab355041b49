/* Finding the weights of products and gathers, and the axes that products sum over. */
#include <string.h>

#include "quantize/quantize.h"

bool is_frozen(const narrowing *n, const kt_tensor *x) {
    if (x->op == OP_variable) return !map_get_named(&n->varying, x->text);
    return x->op == OP_constant;
}

/* A cast among floats is how a model of mixed precision reads its weights. */
static bool is_passed_on(const kt_tensor *x) {
    if (x->op == OP_cast) return dtype_is_float(ir_input(x, 0)->type.dtype);
    return x->op == OP_identity || x->op == OP_stop_gradient ||
           (ir_has_trait(x, IR_VIEW) && x->op != OP_windows);
}

static bool has_plain_sizes(const kt_tensor *x) {
    FOR_EACH (size, ir_shape(x))
        if (!dim_is_constant(*size) || !*size) return false;
    return true;
}

/* An axis is summed if all the axes that it is reshaped into are. */
static axis_set before_reshape(const kt_tensor *y, axis_set summed) {
    const kt_tensor *x = ir_input(y, 0);
    if (!has_plain_sizes(x) || !has_plain_sizes(y)) return 0;
    axis_set before = all_axes(x);
    int64_t x_start = 1;
    for (int i = 0; i < x->type.rank; x_start *= x->type.dims[i++]) {
        int64_t y_start = 1;
        for (int j = 0; j < y->type.rank; y_start *= y->type.dims[j++]) {
            int64_t end = MIN(x_start * x->type.dims[i], y_start * y->type.dims[j]);
            if (MAX(x_start, y_start) < end && !(summed >> j & 1)) before &= ~(1U << i);
        }
    }
    return before;
}

static axis_set before_view(const kt_tensor *view, axis_set summed) {
    if (view->op == OP_reshape) return before_reshape(view, summed);
    if (view->op != OP_transpose) return summed >> (view->type.rank - ir_input(view, 0)->type.rank);
    axis_set before = 0;
    for (int axis = 0; axis < view->type.rank; axis++)
        before |= (summed >> axis & 1) << view->transpose.order.items[axis];
    return before;
}

/* The tensor that x is a view of, with `summed` as its axes. An axis of size 1 is no channel. */
static weight trace(kt_tensor *x, axis_set summed) {
    for (int i = 0; i < MOST_VIEWS && is_passed_on(x); i++, x = ir_input(x, 0))
        summed = before_view(x, summed);
    for (int axis = 0; axis < x->type.rank; axis++)
        summed |= (axis_set)(x->type.dims[axis] == 1) << axis;
    return (weight){x, summed};
}

static weight trace_operand(const kt_tensor *dot, size_t side) {
    kt_ints labels = ir_dot_labels(dot, side);
    axis_set summed = 0;
    for (size_t axis = 0; axis < labels.count; axis++)
        summed |= (axis_set)(labels.items[axis] >= dot->type.rank) << axis;
    weight found = trace(ir_input(dot, side), summed);
    found.is_multiplied = true;
    return found;
}

/* The first product decides the axes: it is of the forward pass. */
static void add_weight(narrowing *n, weight found) {
    const kt_tensor *x = found.original;
    if (!is_frozen(n, x) || !dtype_is_float(x->type.dtype) || !has_plain_sizes(x)) return;
    weight *known = map_get_at(&n->weights, x);
    if (known && found.is_multiplied && !known->is_multiplied) *known = found;
    if (known) return;
    known = arena_copy(n->scratch, &found, 1, sizeof found);
    map_put_at(n->scratch, &n->weights, x, known);
    PUSH(n->scratch, n->in_order, known);
}

/* A constant that is only gathered is a formula's table, and no weight. */
void find_weights(narrowing *n, const ir_region *region) {
    FOR_EACH (item, region->nodes) {
        const kt_tensor *node = *item;
        for (size_t side = 0; side < 2 && node->op == OP_dot; side++)
            add_weight(n, trace_operand(node, side));
        if (node->op == OP_gather) {
            kt_tensor *table = ir_input(node, 0);
            weight found = trace(table, all_axes(table) & ~(1U << ir_single(node->gather.axis)));
            if (found.original->op == OP_variable) add_weight(n, found);
        }
        for (int i = 0; i < 2 && node->regions[i]; i++)
            find_weights(n, node->regions[i]);
    }
}

weight *weight_of_operand(const narrowing *n, const kt_tensor *dot, size_t side) {
    weight found = trace_operand(dot, side), *w = map_get_at(&n->weights, found.original);
    return w && w->format && w->summed == found.summed ? w : NULL;
}

kt_tensor *view_again(const kt_tensor *view, kt_tensor *other) {
    if (!view->inputs.count) return other;
    kt_tensor draft = *view, *operand = view_again(ir_input(view, 0), other);
    draft.inputs = (kt_list){1, &operand};
    return ir_add(view->graph, draft);
}
