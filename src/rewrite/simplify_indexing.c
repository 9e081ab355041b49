/* Keeps the cost of a gather or a scatter to the rows that it names, however large the table is.
 *
 *     t = cast table                          r = gather table, rows
 *     y = gather t, rows              =>      y = cast r
 *
 *                                             a = scatter unspecified, rows, 0
 *     b = scatter add zeros, rows, u          b = scatter add a, rows, u
 *     y = gather b, rows              =>      y = gather b, rows
 */
#include "rewrite/simplify.h"

enum {
    TABLE_PER_PART = 4,   /* with a larger part, a sweep over the whole table is as cheap [none] */
    MOST_OPS_PASSED = 12, /* bounds the recursion, and what may be computed twice [none] */
};

static bool is_small_part(const kt_tensor *part, const kt_tensor *table) {
    return ir_most_elements(part) < ir_most_elements(table) / TABLE_PER_PART;
}

static bool writes_few(const kt_tensor *scatter) {
    return is_small_part(ir_input(scatter, 2), scatter);
}

static bool repeats_scalar(const kt_tensor *x) {
    return x->op == OP_broadcast && !ir_input(x, 0)->type.rank;
}

static kt_tensor *simplified_cast(ir_rewriter *r, kt_tensor *x, kt_dtype dtype) {
    return simplified(r, (kt_tensor){.op = OP_cast, .type.dtype = dtype, .inputs = KT_LIST(x)});
}

static kt_tensor *simplified_scatter(ir_rewriter *r, ir_op combiner, kt_list operands,
                                     int64_t axis) {
    return simplified(r, (kt_tensor){.op = OP_scatter,
                                     .inputs = operands,
                                     .attributes = {KT_INTS(combiner), KT_INTS(axis)}});
}

static kt_tensor *simplified_gather(ir_rewriter *r, kt_tensor *x, kt_tensor *indices,
                                    int64_t axis) {
    return simplified(
        r,
        (kt_tensor){.op = OP_gather, .inputs = KT_LIST(x, indices), .attributes = {KT_INTS(axis)}});
}

/* Whether `x` is a reshape of just the axes after `axis`. */
static bool reshapes_rows(const kt_tensor *x, int64_t axis) {
    if (x->op != OP_reshape || ir_input(x, 0)->type.rank <= axis) return false;
    for (int i = 0; i <= axis; i++)
        if (x->type.dims[i] != ir_input(x, 0)->type.dims[i]) return false;
    return true;
}

/* Whether `x` is a few views and elementwise ops over one table at most, and broadcasts. */
static bool is_function_of_table(const kt_tensor *x) {
    int ops = 0;
    for (; x && ops <= MOST_OPS_PASSED; ops++) {
        if (x->op != OP_transpose && x->op != OP_reshape && !ir_has_trait(x, IR_ELEMENTWISE)) break;
        const kt_tensor *table = NULL;
        FOR_EACH (operand, x->inputs) {
            if ((*operand)->op == OP_broadcast) continue;
            if (table && table != *operand) return ops > 0;
            table = *operand;
        }
        x = table;
    }
    return ops > 0 && ops <= MOST_OPS_PASSED;
}

/* `x` with the shape that gathering along `axis` gives one of `shape`. */
static kt_tensor *shaped_as_gathered(ir_rewriter *r, kt_tensor *x, const ir_type *shape,
                                     int64_t axis, const ir_type *indices) {
    ir_type type = {.rank = shape->rank - 1 + indices->rank};
    for (int i = 0; i < type.rank; i++)
        type.dims[i] = i < axis                   ? shape->dims[i]
                       : i < axis + indices->rank ? indices->dims[i - axis]
                                                  : shape->dims[i - indices->rank + 1];
    return simplified_view(r, OP_reshape, x, &type);
}

static kt_tensor *gather_before_broadcast(ir_rewriter *r, const kt_tensor *node) {
    kt_tensor *x = ir_input(node, 0), *source = ir_input(x, 0), *indices = ir_input(node, 1);
    int64_t axis = ir_single(node->gather.axis);
    ir_type full = {.rank = x->type.rank}, ones = {.rank = indices->type.rank};
    for (int i = 0, added = full.rank - source->type.rank; i < full.rank; i++)
        full.dims[i] = i < added ? 1 : source->type.dims[i - added];
    for (int i = 0; i < ones.rank; i++)
        ones.dims[i] = 1;
    if (full.dims[axis] != 1)
        source = simplified_gather(r, simplified_view(r, OP_reshape, source, &full), indices, axis);
    else if (source->type.rank)
        source = shaped_as_gathered(r, source, &full, axis, &ones);
    return simplified_view(r, OP_broadcast, source, &node->type);
}

static kt_tensor *gather_before_transpose(ir_rewriter *r, const kt_tensor *node) {
    kt_tensor *x = ir_input(node, 0), *indices = ir_input(node, 1);
    int64_t axis = x->transpose.order.items[ir_single(node->gather.axis)], order[KT_MAX_RANK];
    kt_ints axes = ir_gathered_order(x->transpose.order, axis, indices->type.rank, order);
    kt_tensor *rows = simplified_gather(r, ir_input(x, 0), indices, axis);
    if (!axes.count) return rows;
    return simplified(
        r, (kt_tensor){.op = OP_transpose, .inputs = KT_LIST(rows), .attributes = {axes}});
}

kt_tensor *gather_first(ir_rewriter *r, kt_tensor *node) {
    if (node->op != OP_gather || !is_small_part(node, ir_input(node, 0))) return NULL;
    kt_tensor *x = ir_input(node, 0), *indices = ir_input(node, 1), *operands[3];
    int64_t axis = ir_single(node->gather.axis);
    if (x->op == OP_broadcast) return gather_before_broadcast(r, node);
    if (!is_function_of_table(x)) return NULL;
    if (x->op == OP_transpose) return gather_before_transpose(r, node);
    if (x->op == OP_reshape) {
        kt_tensor *table = ir_input(x, 0);
        if (!reshapes_rows(x, axis) || !is_function_of_table(table) ||
            table->type.rank - 1 + indices->type.rank > KT_MAX_RANK)
            return NULL;
        return simplified_view(r, OP_reshape, simplified_gather(r, table, indices, axis),
                               &node->type);
    }
    for (size_t i = 0; i < x->inputs.count; i++)
        operands[i] = i && ir_input(x, i) == ir_input(x, i - 1)
                          ? operands[i - 1]
                          : simplified_gather(r, ir_input(x, i), indices, axis);
    return simplified(
        r, (kt_tensor){.op = x->op, .type = node->type, .inputs = {x->inputs.count, operands}});
}

kt_tensor *fill_only_targets(ir_rewriter *r, kt_tensor *node) {
    kt_tensor *scatter = node->op == OP_gather ? ir_input(node, 0) : NULL;
    if (!scatter || scatter->op != OP_scatter || !writes_few(scatter)) return NULL;
    kt_tensor *table = ir_input(scatter, 0), *indices = ir_input(scatter, 1);
    int64_t axis = ir_single(scatter->scatter.axis);
    if (indices != ir_input(node, 1) || axis != ir_single(node->gather.axis) ||
        !repeats_scalar(table) || ir_input(table, 0)->is_unspecified)
        return NULL;

    kt_tensor *fill = simplified_view(r, OP_broadcast, ir_input(table, 0), &node->type);
    table = ir_unspecified(r->g, table->type);
    ir_op combiner = (ir_op)ir_single(scatter->scatter.combiner);
    if (combiner != OP_identity)
        table = simplified_scatter(r, OP_identity, KT_LIST(table, indices, fill), axis);
    table = simplified_scatter(r, combiner, KT_LIST(table, indices, ir_input(scatter, 2)), axis);
    return simplified_gather(r, table, indices, axis);
}

/* Halves */

/* The scatter's updates, combined into another table in f32. */
static kt_tensor *wide_totals(ir_rewriter *r, const kt_tensor *scatter, kt_tensor *table,
                              kt_tensor *indices) {
    kt_tensor *wide = simplified_cast(r, table, KT_F32);
    kt_tensor *updates = simplified_cast(r, ir_input(scatter, 2), KT_F32);
    return simplified_scatter(r, (ir_op)ir_single(scatter->scatter.combiner),
                              KT_LIST(wide, indices, updates), ir_single(scatter->scatter.axis));
}

/* For each of the indices, the flat position of the last one that picks the same row. */
static kt_tensor *last_equals(ir_rewriter *r, kt_tensor *indices, kt_dim rows) {
    ir_type flat = {KT_I64, 1, {ir_element_count(r->g, &indices->type)}};
    kt_tensor *positions = simplified_view(r, OP_reshape, ir_iota(r->g, flat, 0), &indices->type);
    kt_tensor *by_row = ir_unspecified(r->g, (ir_type){KT_I64, 1, {rows}});
    by_row = simplified_scatter(r, OP_identity, KT_LIST(by_row, indices, positions), 0);
    return simplified_gather(r, by_row, indices, 0);
}

/* Takes the totals in a copy of just the rows that the scatter writes, and puts those back. */
static kt_tensor *widen_targets(ir_rewriter *r, const kt_tensor *scatter) {
    kt_tensor *table = ir_input(scatter, 0), *indices = ir_input(scatter, 1);
    int64_t axis = ir_single(scatter->scatter.axis);
    ir_type compact = table->type;
    compact.dims[axis] = ir_element_count(r->g, &indices->type);
    kt_tensor *rows =
        simplified_view(r, OP_reshape, simplified_gather(r, table, indices, axis), &compact);
    kt_tensor *slots = last_equals(r, indices, table->type.dims[axis]);
    kt_tensor *totals = simplified_gather(r, wide_totals(r, scatter, rows, slots), slots, axis);
    kt_tensor *rounded = simplified_cast(r, totals, table->type.dtype);
    return simplified_scatter(r, OP_identity, KT_LIST(table, indices, rounded), axis);
}

/* A scatter's kernel keeps its totals in its result, where f16 would round at every update. */
kt_tensor *widen_scatter(ir_rewriter *r, kt_tensor *node) {
    if (node->op != OP_scatter || !dtype_is_half(node->type.dtype)) return NULL;
    int64_t combiner = ir_single(node->scatter.combiner);
    kt_tensor *indices = ir_input(node, 1);
    if ((combiner != OP_add && combiner != OP_mul) || ir_element_count(r->g, &indices->type) == 1)
        return NULL;
    if (writes_few(node)) return widen_targets(r, node);
    return simplified_cast(r, wide_totals(r, node, ir_input(node, 0), indices), node->type.dtype);
}
