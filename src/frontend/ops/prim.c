/* The primitives as public functions. The shape rules do most of the checking. */
#include "frontend/ops/prim.h"

#include <inttypes.h>

#include "frontend/data_sizes.h"
#include "frontend/formula.h"
#include "keratin/prim.h"

ir_op prim_combiner(kt_graph *g, kt_combiner combiner, bool may_replace) {
    switch (combiner) {
    case KT_COMBINE_DEFAULT:
    case KT_COMBINE_ADD: return OP_add;
    case KT_COMBINE_MUL: return OP_mul;
    case KT_COMBINE_MAX: return OP_max;
    case KT_COMBINE_MIN: return OP_min;
    case KT_COMBINE_REPLACE:
        if (!may_replace) ir_fail(g, "only a scatter can replace");
        return OP_identity;
    }
    ir_fail(g, "%d is not a combiner", combiner);
    return OP_add;
}

/* Sources */

kt_tensor *kt_prim_constant(kt_graph *graph, kt_dtype dtype, kt_ints shape, const void *data) {
    API_SOURCE(graph);
    return ir_constant(g, ir_type_of(g, dtype, shape), data);
}

kt_tensor *kt_prim_iota(kt_graph *graph, kt_dtype dtype, kt_ints shape, int64_t axis) {
    API_SOURCE(graph);
    ir_type type = ir_type_of(g, dtype, shape);
    return ir_iota(g, type, api_axis(g, axis, type.rank));
}

kt_tensor *kt_prim_size(kt_graph *graph, kt_dtype dtype, kt_dim value) {
    API_SOURCE(graph);
    return ir_size(g, dtype, value);
}

/* Elementwise ops. The table gives a function for each one whose dtype follows from its operands.
 */

#define DEFINE_1(name)                        \
    kt_tensor *kt_prim_##name(kt_tensor *x) { \
        API_OP(x);                            \
        return ir_unary(OP_##name, x);        \
    }
#define DEFINE_2(name)                                      \
    kt_tensor *kt_prim_##name(kt_tensor *a, kt_tensor *b) { \
        API_OP(a, b);                                       \
        return ir_binary(OP_##name, a, b);                  \
    }
#define DEFINE_3(name) /* written out below, to name their operands */
#define DEFINE_SAME(name, operands) DEFINE_##operands(name)
#define DEFINE_BOOL DEFINE_SAME
#define DEFINE_GIVEN(name, operands)                          \
    kt_tensor *kt_prim_##name(kt_tensor *x, kt_dtype dtype) { \
        API_OP(x);                                            \
        return ir_##name(x, dtype);                           \
    }
#define X(name, operands, takes, gives) DEFINE_##gives(name, operands)
IR_ELEMENTWISE_OPS(X)
#undef X

kt_tensor *kt_prim_select(kt_tensor *condition, kt_tensor *if_true, kt_tensor *if_false) {
    API_OP(condition, if_true, if_false);
    return ir_select(condition, if_true, if_false);
}

kt_tensor *kt_prim_philox(kt_tensor *index, kt_tensor *stream, kt_tensor *key) {
    API_OP(index, stream, key);
    return ir_elementwise(OP_philox, KT_LIST(index, stream, key));
}

/* Moving data */

kt_tensor *kt_prim_reshape(kt_tensor *x, kt_ints shape) {
    API_OP(x);
    return ir_reshape(x, shape);
}

kt_tensor *kt_prim_broadcast(kt_tensor *x, kt_ints shape) {
    API_OP(x);
    return ir_broadcast(x, shape);
}

kt_tensor *kt_prim_transpose(kt_tensor *x, kt_ints order) {
    API_OP(x);
    int64_t storage[KT_MAX_RANK];
    return ir_transpose(x, api_axes(g, order, x->type.rank, storage));
}

kt_tensor *kt_prim_reverse(kt_tensor *x, kt_ints axes) {
    API_OP(x);
    int64_t storage[KT_MAX_RANK];
    return ir_reverse(x, api_axes(g, axes, x->type.rank, storage));
}

kt_tensor *kt_prim_slice(kt_tensor *x, kt_ints start, kt_ints shape, kt_ints step) {
    API_OP(x);
    if (!api_check_ints(g, start, "the start") || !api_check_ints(g, shape, "the shape") ||
        !api_check_ints(g, step, "the step"))
        return &g->poison;
    return ir_slice(x, start, shape, step);
}

kt_tensor *kt_prim_pad(kt_tensor *x, kt_tensor *fill, kt_ints before, kt_ints after,
                       kt_ints between) {
    API_OP(x, fill);
    if (fill->type.rank || fill->type.dtype != x->type.dtype)
        return ir_fail(g, "the fill must be a scalar of the operand's dtype");
    if (!api_check_ints(g, before, "the padding before") ||
        !api_check_ints(g, after, "the padding after") ||
        !api_check_ints(g, between, "the padding between"))
        return &g->poison;
    return ir_pad(x, fill, before, after, between);
}

kt_tensor *kt_prim_concatenate(kt_list parts, int64_t axis) {
    API_BEGIN(NULL, parts);
    if (call.poison) return call.poison;
    int at = api_axis(g, axis, parts.items[0]->type.rank);
    parts = api_read_list(g, parts);
    return ir_failed(g) ? &g->poison : concatenate_parts(parts, at);
}

/* Checks the lists of a sliding window, and puts ones for those left empty. */
static bool read_window(kt_graph *g, kt_ints window, kt_ints *stride, kt_ints *dilation) {
    static const int64_t ones[KT_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    if (!window.count) ir_fail(g, "the window has no axes");
    if (!stride->count) *stride = (kt_ints){window.count, ones};
    if (!dilation->count) *dilation = (kt_ints){window.count, ones};
    return api_check_ints(g, window, "the window") && api_check_ints(g, *stride, "the stride") &&
           api_check_ints(g, *dilation, "the dilation");
}

kt_tensor *kt_prim_windows(kt_tensor *x, int64_t axis, kt_ints window, kt_ints stride,
                           kt_ints dilation) {
    API_OP(x);
    if (!read_window(g, window, &stride, &dilation)) return &g->poison;
    return ir_windows(x, api_axis(g, axis, x->type.rank), window, stride, dilation);
}

kt_tensor *kt_prim_fold(kt_tensor *x, kt_ints shape, int64_t axis, kt_ints window, kt_ints stride,
                        kt_ints dilation) {
    API_OP(x);
    if (!api_check_ints(g, shape, "the shape") || !read_window(g, window, &stride, &dilation))
        return &g->poison;
    return ir_fold(x, shape, api_axis(g, axis, (int)shape.count), window, stride, dilation);
}

kt_tensor *kt_prim_gather(kt_tensor *x, kt_tensor *indices, int64_t axis) {
    API_OP(x, indices);
    return ir_gather(x, indices, api_axis(g, axis, x->type.rank));
}

kt_tensor *kt_prim_scatter(kt_tensor *x, kt_tensor *indices, kt_tensor *updates, int64_t axis,
                           kt_combiner combiner) {
    API_OP(x, indices, updates);
    ir_op op = prim_combiner(g, combiner, true);
    return ir_scatter(op, x, indices, updates, api_axis(g, axis, x->type.rank));
}

/* Reducing */

kt_tensor *kt_prim_reduce(kt_tensor *x, kt_ints axes, kt_combiner combiner) {
    API_OP(x);
    int64_t storage[KT_MAX_RANK];
    ir_op op = prim_combiner(g, combiner, false);
    return ir_reduce(op, x, formula_list_axes(formula_axes(x, axes), storage));
}

kt_tensor *kt_prim_reduce_first_tie(kt_tensor *x, kt_ints axes, kt_combiner combiner) {
    API_OP(x);
    int64_t storage[KT_MAX_RANK];
    ir_op op = prim_combiner(g, combiner, false);
    if (op != OP_max && op != OP_min) return ir_fail(g, "only a maximum or a minimum has ties");
    return ir_reduce_first_tie(op, x, formula_list_axes(formula_axes(x, axes), storage));
}

kt_tensor *kt_prim_cumulative(kt_tensor *x, int64_t axis, kt_combiner combiner) {
    API_OP(x);
    ir_op op = prim_combiner(g, combiner, false);
    return ir_cumulative(op, x, api_axis(g, axis, x->type.rank));
}

kt_tensor *kt_prim_dot(kt_tensor *a, kt_ints a_labels, kt_tensor *b, kt_ints b_labels,
                       int64_t rank) {
    API_OP(a, b);
    if (rank < 0 || rank > KT_MAX_RANK)
        return ir_fail(g, "the rank must be from 0 to %d, not %" PRId64, KT_MAX_RANK, rank);
    if (!api_check_ints(g, a_labels, "the first list of labels") ||
        !api_check_ints(g, b_labels, "the second list of labels"))
        return &g->poison;
    return ir_dot(a, a_labels, b, b_labels, (int)rank);
}

kt_tensor *prim_arg_extreme(ir_op combiner, kt_tensor *x, int axis) {
    kt_graph *g = x->graph;
    kt_ints axes = KT_INTS(axis);
    ir_type positions = x->type;
    if (ir_failed(g) || !ir_require_at_least(g, positions.dims[axis], 1, "the size searched"))
        return &g->poison;

    kt_tensor *extreme = ir_keep_axes(ir_reduce(combiner, x, axes), axes);
    kt_tensor *wins = ir_binary(OP_equal, x, extreme);
    if (dtype_is_float(x->type.dtype))
        wins = ir_binary(OP_bit_or, wins, ir_binary(OP_not_equal, x, x));

    positions.dtype = position_dtype(g, positions.dims[axis]);
    kt_tensor *none = ir_scalar(g, positions.dtype, ir_neutral(OP_min, positions.dtype));
    kt_tensor *candidates = ir_select(wins, ir_iota(g, positions, axis), none);
    return ir_cast(ir_reduce(OP_min, candidates, axes), KT_I64);
}

kt_tensor *kt_prim_argmax(kt_tensor *x, int64_t axis) {
    API_OP(x);
    return prim_arg_extreme(OP_max, x, api_axis(g, axis, x->type.rank));
}

kt_tensor *kt_prim_argmin(kt_tensor *x, int64_t axis) {
    API_OP(x);
    return prim_arg_extreme(OP_min, x, api_axis(g, axis, x->type.rank));
}

kt_tensor *kt_prim_argsort(kt_tensor *x, int64_t axis, bool descending) {
    API_OP(x);
    return ir_argsort(x, api_axis(g, axis, x->type.rank), descending);
}

/* Phases and effects */

kt_tensor *kt_prim_by_phase(kt_tensor *training, kt_tensor *inference) {
    API_OP(training, inference);
    return ir_by_phase(training, inference);
}

kt_tensor *kt_prim_assign(kt_tensor *variable, kt_tensor *value) {
    API_BEGIN(NULL, KT_LIST(variable, value));
    if (call.poison) return call.poison;
    API_READ(value);
    if (variable->op != OP_variable) return ir_fail(g, "the first tensor is not a variable");
    return ir_assign(value, variable->text);
}

kt_tensor *kt_prim_check(kt_tensor *x, kt_tensor *ok, const char *message) {
    API_OP(x, ok);
    if (!message) return ir_fail(g, "the message is NULL");
    if (ok->type.dtype != KT_BOOL) return ir_fail(g, "the condition must be bool");
    return ir_check(x, ok, message);
}

kt_tensor *kt_prim_print(kt_tensor *x, const char *message, int64_t summarize) {
    API_OP(x);
    return ir_print(x, message, MAX(summarize, -1));
}
