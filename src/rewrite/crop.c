/* Windows that do not fit an axis evenly leave its end unread, as a pooling of 2 does on 11 pixels.
 * Nothing there is worth computing, and in the gradient it is zeros, which are not worth summing.
 *
 *     y: f32[11,8] = dot x, w                 y: f32[10,8] = dot (slice x), w
 *     z: f32[5,2,8] = windows y       =>      z: f32[5,2,8] = windows y
 *
 * Each tensor gets two boxes that start at its origin: its support, outside which it is zero, and
 * its demand, outside which nothing reads it. It is then rebuilt in the shape of its demand. */
#include <string.h>

#include "ir/build.h"
#include "ir/rewrite.h"
#include "rewrite/passes.h"

/* An open size is never cut. */
typedef struct {
    kt_dim ends[KT_MAX_RANK];
} box;

static const box origin;

typedef struct {
    box support, demand;
    bool may_change;    /* it is outside all regions, and its op can read less than all */
    kt_tensor *cropped; /* the new value, if its demand is not all of it */
} extents;

static box whole(const kt_tensor *x) {
    box all = {0};
    memcpy(all.ends, x->type.dims, x->type.rank * sizeof(kt_dim));
    return all;
}

static bool is_whole(const kt_tensor *x, box b) {
    return memcmp(b.ends, x->type.dims, x->type.rank * sizeof(kt_dim)) == 0;
}

static kt_dim shorter(kt_dim a, kt_dim b) {
    return dim_is_constant(a) && dim_is_constant(b) ? MIN(a, b) : a;
}

/* Windows and folds. The windowed tensor has its positions, and then its taps, from `first` on. */

static int first_axis(const kt_tensor *node) {
    return (int)ir_single(node->windows.axis);
}

/* The part of `plain` under a box of its windows. */
static box under_windows(const kt_tensor *node, const kt_tensor *plain, box windows) {
    box b = whole(plain);
    for (size_t i = 0; i < node->windows.window.count; i++) {
        kt_dim positions = windows.ends[first_axis(node) + i], *end = &b.ends[first_axis(node) + i];
        int64_t reach = (node->windows.window.items[i] - 1) * node->windows.dilation.items[i];
        if (dim_is_constant(positions) && positions > 0)
            *end = shorter(*end, (positions - 1) * node->windows.stride.items[i] + reach + 1);
    }
    return b;
}

static box positions_of(const kt_tensor *node, const kt_tensor *windowed, box b) {
    box positions = whole(windowed);
    for (size_t i = 0; i < node->windows.window.count; i++)
        positions.ends[first_axis(node) + i] = b.ends[first_axis(node) + i];
    return positions;
}

/* The two boxes */

static bool is_zeros(const kt_tensor *x) {
    scalar element;
    return ir_is_uniform(x, &element) && element.i == 0;
}

static kt_dim support_at_label(const extents *all, const kt_tensor *dot, int64_t label,
                               kt_dim size) {
    kt_dim end = size;
    for (size_t side = 0; side < 2; side++) {
        int axis = ir_dot_axis(dot, side, label);
        if (axis < 0) continue;
        if (ir_input(dot, side)->type.dims[axis] != size) return size; /* one of them is open */
        end = shorter(end, all[ir_input(dot, side)->id].support.ends[axis]);
    }
    return end;
}

static box support_of(const extents *all, const kt_tensor *node) {
    if (node->op == OP_fold) return under_windows(node, node, all[ir_input(node, 0)->id].support);
    if (node->op == OP_select && is_zeros(ir_input(node, 2)))
        return all[ir_input(node, 1)->id].support;
    if (node->op == OP_select && is_zeros(ir_input(node, 1)))
        return all[ir_input(node, 2)->id].support;
    box b = whole(node);
    for (int axis = 0; node->op == OP_dot && axis < node->type.rank; axis++)
        b.ends[axis] = support_at_label(all, node, axis, b.ends[axis]);
    return b;
}

static bool can_crop(const kt_tensor *node) {
    return ir_has_trait(node, IR_ELEMENTWISE) || node->op == OP_dot || node->op == OP_windows;
}

/* What `node` reads of an operand. */
static box demand_on(const extents *all, const kt_tensor *node, size_t operand) {
    const kt_tensor *x = ir_input(node, operand);
    box demand = all[node->id].demand, b = whole(x);
    if (ir_has_trait(node, IR_ELEMENTWISE)) return demand;
    if (node->op == OP_windows) return under_windows(node, x, demand);
    if (node->op == OP_fold) return positions_of(node, x, all[x->id].support);
    for (int axis = 0; node->op == OP_dot && axis < x->type.rank; axis++) {
        int64_t label = ir_dot_labels(node, operand).items[axis];
        b.ends[axis] = label < node->type.rank ? demand.ends[label]
                                               : support_at_label(all, node, label, b.ends[axis]);
    }
    if (node->op == OP_reduce && ir_single(node->reduce.combiner) == OP_add)
        FOR_EACH (axis, node->reduce.axes)
            b.ends[*axis] = all[x->id].support.ends[*axis];
    return b;
}

static void add_demand(extents *all, const kt_tensor *x, box b) {
    for (int axis = 0; axis < x->type.rank; axis++) {
        kt_dim *end = &all[x->id].demand.ends[axis];
        bool is_open = !dim_is_constant(x->type.dims[axis]) || !dim_is_constant(b.ends[axis]);
        *end = is_open ? x->type.dims[axis] : MAX(*end, b.ends[axis]);
    }
}

/* Returns whether any product shrinks, without which the views would only be in the way. */
static bool find_extents(extents *all, const ir_region *body) {
    FOR_EACH (parameter, body->parameters)
        all[(*parameter)->id].support = whole(*parameter);
    FOR_EACH (node, body->nodes)
        all[(*node)->id].support = support_of(all, *node);
    FOR_EACH (result, body->results)
        add_demand(all, *result, whole(*result));
    bool pays = false;
    for (size_t at = body->nodes.count; at--;) {
        const kt_tensor *node = body->nodes.items[at];
        box *demand = &all[node->id].demand;
        all[node->id].may_change = can_crop(node) || node->op == OP_fold || node->op == OP_reduce;
        if (!can_crop(node)) *demand = whole(node);
        if (node->op == OP_windows) *demand = positions_of(node, node, *demand);
        for (size_t i = 0; i < node->inputs.count; i++)
            add_demand(all, ir_input(node, i), demand_on(all, node, i));
        pays |= node->op == OP_dot && !is_whole(node, *demand);
    }
    return pays;
}

/* Rebuilding */

/* A broadcast stays one, since later passes tell a scale or a bias by that. */
static kt_tensor *cut_to(kt_tensor *x, box b) {
    size_t rank = x->type.rank;
    if (x->op == OP_broadcast && !is_whole(x, b)) {
        kt_tensor *source = ir_input(x, 0);
        box kept = whole(source);
        for (int axis = 0; axis < source->type.rank; axis++)
            if (kept.ends[axis] != 1) kept.ends[axis] = b.ends[axis + rank - source->type.rank];
        return ir_broadcast(cut_to(source, kept), (kt_ints){rank, b.ends});
    }
    return ir_slice(x, (kt_ints){rank, origin.ends}, (kt_ints){rank, b.ends}, KT_EMPTY);
}

static kt_tensor *pad_to(kt_tensor *x, const kt_tensor *like) {
    size_t rank = x->type.rank;
    box after = {0};
    for (size_t axis = 0; axis < rank; axis++)
        after.ends[axis] = dim_sub(&x->graph->dims, like->type.dims[axis], x->type.dims[axis]);
    return ir_pad(x, ir_number_like(x, 0), (kt_ints){rank, origin.ends},
                  (kt_ints){rank, after.ends}, KT_EMPTY);
}

static kt_tensor *rewrite_node(ir_rewriter *r, const kt_tensor *old, kt_tensor draft) {
    extents *all = r->context;
    if (!all[old->id].may_change) return ir_rewrite_keep(r, old, draft);
    kt_tensor *operands[3] = {0};
    bool changes = !is_whole(old, all[old->id].demand);
    for (size_t i = 0; i < old->inputs.count; i++) {
        const kt_tensor *x = ir_input(old, i);
        kt_tensor *cropped = all[x->id].cropped;
        box read = demand_on(all, old, i);
        changes |= cropped || (old->op != OP_windows && !is_whole(x, read));
        operands[i] = cut_to(cropped ? cropped : ir_input(&draft, i), read);
    }
    if (!changes) return ir_rewrite_keep(r, old, draft);
    draft.inputs.items = operands;
    box shape = all[old->id].demand;
    if (old->op == OP_fold) shape = under_windows(old, old, demand_on(all, old, 0));
    memcpy(draft.type.dims, shape.ends, sizeof shape.ends);
    kt_tensor *rebuilt = ir_rewrite_keep(r, old, draft);
    if (!is_whole(old, all[old->id].demand)) all[old->id].cropped = rebuilt;
    return pad_to(rebuilt, old);
}

const ir_region *crop_unread(arena *scratch, const ir_function *function) {
    extents *all = NEW_ARRAY(scratch, extents, function->graph->node_count);
    if (!find_extents(all, function->body)) return function->body;
    return ir_rewrite_body(&(ir_rewriter){scratch, function->graph, rewrite_node, .context = all},
                           function->body);
}
