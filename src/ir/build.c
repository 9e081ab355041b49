#include "ir/build.h"

#include <math.h>
#include <string.h>

static const int64_t zeros[KT_MAX_RANK] = {0};
static const int64_t ones[KT_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};

static bool same_ints(kt_ints a, kt_ints b) {
    return a.count == b.count && (!a.count || !memcmp(a.items, b.items, a.count * sizeof(int64_t)));
}

kt_tensor *ir_parameter(kt_graph *g, ir_type type, const char *name) {
    return ir_add(g,
                  (kt_tensor){.op = OP_parameter, .type = type, .text = name, .is_global = name});
}

kt_tensor *ir_variable(kt_graph *g, ir_type type, const char *name) {
    return ir_add(g, (kt_tensor){.op = OP_variable, .type = type, .text = name, .is_global = true});
}

kt_tensor *ir_constant(kt_graph *g, ir_type type, const void *data) {
    kt_tensor *node = ir_add(g, (kt_tensor){.op = OP_constant, .type = type});
    if (node->is_poison) return node;
    kt_dim count = ir_element_count(g, &type);
    if (count && !data) return ir_fail(g, "the data is NULL");
    node->data = arena_copy(&g->memory, data, count, kt_dtype_size(type.dtype));
    return node->data ? node : &g->poison;
}

kt_tensor *ir_scalar(kt_graph *g, kt_dtype dtype, scalar value) {
    kt_tensor *node = ir_constant(g, (ir_type){.dtype = dtype}, zeros);
    if (!node->is_poison) scalar_store(dtype, (void *)node->data, 0, value);
    return node;
}

kt_tensor *ir_number(kt_graph *g, kt_dtype dtype, double value) {
    if (!dtype_is_valid(dtype)) return ir_fail(g, "%d is not a dtype", dtype);
    return ir_scalar(g, dtype, scalar_from_double(dtype, value));
}

kt_tensor *ir_number_like(const kt_tensor *like, double value) {
    return ir_number(like->graph, like->type.dtype, value);
}

kt_tensor *ir_full(kt_graph *g, ir_type type, double value) {
    return ir_broadcast(ir_number(g, type.dtype, value), (kt_ints){type.rank, type.dims});
}

kt_tensor *ir_unspecified(kt_graph *g, ir_type type) {
    kt_tensor *zero = ir_number(g, type.dtype, 0);
    zero->is_unspecified = !zero->is_poison;
    return ir_broadcast(zero, (kt_ints){type.rank, type.dims});
}

kt_tensor *ir_iota(kt_graph *g, ir_type type, int axis) {
    return ir_add(g, (kt_tensor){.op = OP_iota, .type = type, .attributes = {KT_INTS(axis)}});
}

kt_tensor *ir_size(kt_graph *g, kt_dtype dtype, kt_dim value) {
    return ir_add(g,
                  (kt_tensor){.op = OP_size, .type.dtype = dtype, .attributes = {KT_INTS(value)}});
}

/* The shape that all of `operands` stretch to. A plain number is preferred to an open size. */
static ir_type common_shape(kt_graph *g, kt_list operands) {
    ir_type common = {0};
    FOR_EACH (x, operands)
        common.rank = MAX(common.rank, (*x)->type.rank);
    memcpy(common.dims, ones, sizeof ones);
    FOR_EACH (x, operands) {
        kt_dim *size = common.dims + common.rank - (*x)->type.rank;
        for (int axis = 0; axis < (*x)->type.rank; axis++, size++) {
            kt_dim own = (*x)->type.dims[axis];
            if (own == 1) continue;
            if (*size != 1) ir_require_equal(g, *size, own, "sizes that do not broadcast");
            if (*size == 1 || dim_is_constant(own)) *size = own;
        }
    }
    return common;
}

kt_tensor *ir_elementwise(ir_op op, kt_list operands) {
    kt_graph *g = operands.items[0]->graph;
    ir_type common = common_shape(g, operands);
    kt_tensor *stretched[3];
    for (size_t i = 0; i < operands.count; i++)
        stretched[i] = ir_broadcast(operands.items[i], (kt_ints){common.rank, common.dims});
    return ir_add(g, (kt_tensor){.op = op, .inputs = {operands.count, stretched}});
}

kt_tensor *ir_unary(ir_op op, kt_tensor *x) {
    return ir_elementwise(op, KT_LIST(x));
}

kt_tensor *ir_binary(ir_op op, kt_tensor *a, kt_tensor *b) {
    return ir_elementwise(op, KT_LIST(a, b));
}

kt_tensor *ir_select(kt_tensor *condition, kt_tensor *if_true, kt_tensor *if_false) {
    return ir_elementwise(OP_select, KT_LIST(condition, if_true, if_false));
}

static kt_tensor *convert(ir_op op, kt_tensor *x, kt_dtype dtype) {
    if (x->type.dtype == dtype) return ir_unless_failed(x);
    return ir_add(x->graph, (kt_tensor){.op = op, .type.dtype = dtype, .inputs = KT_LIST(x)});
}

kt_tensor *ir_cast(kt_tensor *x, kt_dtype dtype) {
    return convert(OP_cast, x, dtype);
}

kt_tensor *ir_bitcast(kt_tensor *x, kt_dtype dtype) {
    return convert(OP_bitcast, x, dtype);
}

static kt_tensor *with_shape(ir_op op, kt_tensor *x, kt_ints shape) {
    ir_type type = ir_type_of(x->graph, x->type.dtype, shape);
    if (ir_type_equal(&type, &x->type)) return ir_unless_failed(x);
    return ir_add(x->graph, (kt_tensor){.op = op, .type = type, .inputs = KT_LIST(x)});
}

kt_tensor *ir_reshape(kt_tensor *x, kt_ints shape) {
    return with_shape(OP_reshape, x, shape);
}

kt_tensor *ir_broadcast(kt_tensor *x, kt_ints shape) {
    return with_shape(OP_broadcast, x, shape);
}

/* An op of one operand whose shape rule gives its type. */
#define APPLY(name, x, ...) \
    ir_add((x)->graph,      \
           (kt_tensor){.op = OP_##name, .inputs = KT_LIST(x), .attributes = {__VA_ARGS__}})

kt_tensor *ir_transpose(kt_tensor *x, kt_ints order) {
    bool moves = order.count != (size_t)x->type.rank;
    for (size_t i = 0; i < order.count; i++)
        moves |= order.items[i] != (int64_t)i;
    return moves ? APPLY(transpose, x, order) : ir_unless_failed(x);
}

kt_tensor *ir_reverse(kt_tensor *x, kt_ints axes) {
    return axes.count ? APPLY(reverse, x, axes) : ir_unless_failed(x);
}

kt_tensor *ir_slice(kt_tensor *x, kt_ints start, kt_ints shape, kt_ints step) {
    kt_ints none = {x->type.rank, zeros}, unit = {x->type.rank, ones};
    if (!step.count) step = unit;
    if (same_ints(start, none) && same_ints(step, unit) && same_ints(shape, ir_shape(x)))
        return ir_unless_failed(x);
    return ir_add(x->graph, (kt_tensor){.op = OP_slice,
                                        .type = ir_type_of(x->graph, x->type.dtype, shape),
                                        .inputs = KT_LIST(x),
                                        .attributes = {start, step}});
}

kt_tensor *ir_slice_axis(kt_tensor *x, int axis, kt_dim start, kt_dim size) {
    if (axis < 0 || axis >= x->type.rank) return ir_fail(x->graph, "there is no axis %d", axis);
    kt_dim starts[KT_MAX_RANK] = {0};
    ir_type type = x->type;
    starts[axis] = start;
    type.dims[axis] = size;
    return ir_slice(x, (kt_ints){type.rank, starts}, (kt_ints){type.rank, type.dims}, KT_EMPTY);
}

kt_tensor *ir_pad(kt_tensor *x, kt_tensor *fill, kt_ints before, kt_ints after, kt_ints between) {
    kt_ints none = {x->type.rank, zeros};
    if (!between.count) between = none;
    if (same_ints(before, none) && same_ints(after, none) && same_ints(between, none))
        return ir_unless_failed(x);
    return ir_add(x->graph, (kt_tensor){.op = OP_pad,
                                        .inputs = KT_LIST(x, fill),
                                        .attributes = {before, after, between}});
}

kt_tensor *ir_concatenate(kt_list parts, int axis) {
    return ir_add(
        parts.items[0]->graph,
        (kt_tensor){.op = OP_concatenate, .inputs = parts, .attributes = {KT_INTS(axis)}});
}

kt_tensor *ir_windows(kt_tensor *x, int axis, kt_ints window, kt_ints stride, kt_ints dilation) {
    return APPLY(windows, x, KT_INTS(axis), window, stride, dilation);
}

kt_tensor *ir_fold(kt_tensor *x, kt_ints shape, int axis, kt_ints window, kt_ints stride,
                   kt_ints dilation) {
    return ir_add(x->graph, (kt_tensor){.op = OP_fold,
                                        .type = ir_type_of(x->graph, x->type.dtype, shape),
                                        .inputs = KT_LIST(x),
                                        .attributes = {KT_INTS(axis), window, stride, dilation}});
}

kt_tensor *ir_gather(kt_tensor *x, kt_tensor *indices, int axis) {
    return ir_add(
        x->graph,
        (kt_tensor){.op = OP_gather, .inputs = KT_LIST(x, indices), .attributes = {KT_INTS(axis)}});
}

kt_ints ir_gathered_order(kt_ints order, int64_t axis, int index_rank, int64_t room[KT_MAX_RANK]) {
    size_t count = 0;
    FOR_EACH (from, order) {
        int64_t first = *from > axis ? *from + index_rank - 1 : *from;
        for (int i = 0; i < (*from == axis ? index_rank : 1); i++)
            room[count++] = first + i;
    }
    return (kt_ints){count, room};
}

kt_tensor *ir_scatter(ir_op combiner, kt_tensor *x, kt_tensor *indices, kt_tensor *updates,
                      int axis) {
    return ir_add(x->graph, (kt_tensor){.op = OP_scatter,
                                        .inputs = KT_LIST(x, indices, updates),
                                        .attributes = {KT_INTS(combiner), KT_INTS(axis)}});
}

scalar ir_neutral(ir_op combiner, kt_dtype dtype) {
    if (combiner == OP_add || combiner == OP_mul)
        return scalar_from_double(dtype, combiner == OP_mul);
    if (dtype == KT_BOOL) return (scalar){.u = combiner == OP_min};
    return scalar_from_double(dtype, combiner == OP_min ? INFINITY : -INFINITY);
}

kt_tensor *ir_reduce(ir_op combiner, kt_tensor *x, kt_ints axes) {
    return axes.count ? APPLY(reduce, x, KT_INTS(combiner), axes, KT_INTS(false))
                      : ir_unless_failed(x);
}

kt_tensor *ir_reduce_first_tie(ir_op combiner, kt_tensor *x, kt_ints axes) {
    return axes.count ? APPLY(reduce, x, KT_INTS(combiner), axes, KT_INTS(true))
                      : ir_unless_failed(x);
}

kt_tensor *ir_keep_axes(kt_tensor *reduced, kt_ints axes) {
    kt_dim shape[2 * KT_MAX_RANK];
    size_t rank = reduced->type.rank + MIN(axes.count, KT_MAX_RANK), kept = 0, removed = 0;
    for (size_t axis = 0; axis < rank; axis++) {
        bool was_removed = removed < axes.count && axes.items[removed] == (int64_t)axis;
        shape[axis] = was_removed ? 1 : reduced->type.dims[kept++ % KT_MAX_RANK];
        removed += was_removed;
    }
    return ir_reshape(reduced, (kt_ints){rank, shape});
}

kt_tensor *ir_cumulative(ir_op combiner, kt_tensor *x, int axis) {
    return APPLY(cumulative, x, KT_INTS(combiner), KT_INTS(axis));
}

kt_tensor *ir_dot(kt_tensor *a, kt_ints a_labels, kt_tensor *b, kt_ints b_labels, int rank) {
    return ir_add(a->graph, (kt_tensor){.op = OP_dot,
                                        .inputs = KT_LIST(a, b),
                                        .attributes = {a_labels, b_labels, KT_INTS(rank)}});
}

int ir_dot_axis(const kt_tensor *dot, size_t side, int64_t label) {
    FOR_EACH (found, ir_dot_labels(dot, side))
        if (*found == label) return (int)(found - ir_dot_labels(dot, side).items);
    return -1;
}

kt_tensor *ir_argsort(kt_tensor *x, int axis, bool descending) {
    return APPLY(argsort, x, KT_INTS(axis), KT_INTS(descending));
}

kt_tensor *ir_by_phase(kt_tensor *training, kt_tensor *inference) {
    return ir_add(training->graph,
                  (kt_tensor){.op = OP_by_phase, .inputs = KT_LIST(training, inference)});
}

kt_tensor *ir_assign(kt_tensor *value, const char *name) {
    return ir_add(value->graph,
                  (kt_tensor){.op = OP_assign, .inputs = KT_LIST(value), .text = name});
}

static kt_tensor *reduce_all(ir_op combiner, kt_tensor *x) {
    int64_t axes[KT_MAX_RANK];
    for (int axis = 0; axis < x->type.rank; axis++)
        axes[axis] = axis;
    return ir_reduce(combiner, x, (kt_ints){x->type.rank, axes});
}

static kt_tensor *add_check(kt_list operands, const char *message) {
    kt_graph *g = operands.items[0]->graph;
    text *full = SHORT_TEXT(512);
    text_printf(full, "%s", g->caller.name ? g->caller.name : "check");
    if (*g->scope) text_printf(full, " in '%s'", g->scope);
    text_printf(full, ": %s", message);
    return ir_add(g, (kt_tensor){.op = OP_check, .inputs = operands, .text = full->chars});
}

kt_tensor *ir_check(kt_tensor *x, kt_tensor *ok, const char *message) {
    return add_check(KT_LIST(x, reduce_all(OP_min, ok)), message);
}

/* A placeholder or a variable goes by its name, through any views and casts of it. */
const char *ir_describe(text *out, const kt_tensor *x) {
    const kt_tensor *source = x;
    while (ir_has_trait(source, IR_VIEW | IR_EFFECT) || source->op == OP_cast ||
           source->op == OP_identity)
        source = ir_input(source, 0);
    if (source->text && (source->op == OP_parameter || source->op == OP_variable))
        text_printf(out, "'%s'", source->text);
    else
        text_printf(out, "the %s%s%s%s", TYPE_TEXT(x), *x->scope ? " of '" : "", x->scope,
                    *x->scope ? "'" : "");
    return text_string(out);
}

kt_tensor *ir_check_elements(kt_tensor *x, kt_tensor *elements, kt_tensor *ok,
                             const char *message) {
    kt_dtype dtype = elements->type.dtype;
    kt_tensor *least = ir_scalar(x->graph, dtype, ir_neutral(OP_max, dtype));
    kt_tensor *culprit = reduce_all(OP_max, ir_select(ok, least, elements));
    text *full = SHORT_TEXT(448);
    text_printf(full, "%s: %s holds", message, ir_describe(SHORT_TEXT(160), elements));
    return add_check(KT_LIST(x, reduce_all(OP_min, ok), culprit), full->chars);
}

kt_tensor *ir_print(kt_tensor *x, const char *message, int64_t summarize) {
    return ir_add(x->graph, (kt_tensor){.op = OP_print,
                                        .inputs = KT_LIST(x),
                                        .attributes = {KT_INTS(summarize)},
                                        .text = message ? message : ""});
}

kt_tensor *ir_result(kt_tensor *tuple, size_t index) {
    return APPLY(result, tuple, KT_INTS(index));
}

kt_tensor *ir_cond(kt_tensor *condition, const ir_region *if_true, const ir_region *if_false) {
    return ir_add(
        condition->graph,
        (kt_tensor){.op = OP_cond, .inputs = KT_LIST(condition), .regions = {if_true, if_false}});
}

kt_tensor *ir_scan(kt_graph *g, kt_dim length, size_t carry_count, kt_list operands,
                   const ir_region *body, bool reverse) {
    return ir_add(
        g, (kt_tensor){.op = OP_scan,
                       .inputs = operands,
                       .attributes = {KT_INTS(length), KT_INTS(carry_count), KT_INTS(reverse)},
                       .regions = {body}});
}

kt_tensor *ir_loop(kt_list carries, const ir_region *condition, const ir_region *body) {
    return ir_add(carries.items[0]->graph,
                  (kt_tensor){.op = OP_loop, .inputs = carries, .regions = {condition, body}});
}

kt_tensor *ir_custom_call(kt_graph *g, const char *name, const ir_callee *callee, kt_list operands,
                          kt_ints attributes, const ir_type *results, size_t result_count) {
    return ir_add(g, (kt_tensor){.op = OP_custom_call,
                                 .inputs = operands,
                                 .attributes = {attributes},
                                 .text = name,
                                 .results = {results, result_count},
                                 .callee = callee});
}

kt_tensor *ir_custom_gradient(kt_list operands, size_t output_count) {
    return ir_add(operands.items[0]->graph, (kt_tensor){.op = OP_custom_gradient,
                                                        .inputs = operands,
                                                        .attributes = {KT_INTS(output_count)}});
}

kt_tensor *ir_tuple(kt_graph *g, kt_list values) {
    return ir_add(g, (kt_tensor){.op = OP_custom_gradient,
                                 .inputs = values,
                                 .attributes = {KT_INTS(values.count)}});
}
