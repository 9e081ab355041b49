#include "lower/element.h"

#include <string.h>

#include "ir/build.h"

#define RULE(name) \
    static value_id lower_##name(kernel_builder *d, const kt_tensor *node, const position *where)

kt_dim flat_index(dim_pool *dims, const ir_type *type, const position *where) {
    kt_dim index = 0;
    for (int axis = 0; axis < type->rank; axis++)
        index = dim_mul_add(dims, index, type->dims[axis], where->at[axis]);
    return index;
}

static value_id operand_at(kernel_builder *d, const kt_tensor *node, size_t operand,
                           const position *where) {
    return element_at(d, ir_input(node, operand), where);
}

static value_id cast(kernel_builder *d, kt_dtype dtype, value_id x) {
    return kernel_op(d->k, OP_cast, dtype, x, NO_VALUE, NO_VALUE);
}

static value_id binary(kernel_builder *d, ir_op op, value_id a, value_id b) {
    return kernel_op(d->k, op, kernel_value(d->k, a)->dtype, a, b, NO_VALUE);
}

static value_id index_value(kernel_builder *d, kt_dtype dtype, kt_dim index) {
    bool is_narrow = dim_highest(d->k->dims, index) <= INT32_MAX && kt_dtype_size(dtype) < 8;
    return cast(
        d, dtype,
        kernel_add(d->k, (value){VALUE_INDEX, is_narrow ? KT_I32 : KT_I64, .index = index}));
}

static value_id both(kernel_builder *d, value_id a, value_id b) {
    return a && b ? binary(d, OP_bit_and, a, b) : a | b;
}

/* Adds 0 <= index < limit to a guard. */
static value_id within(kernel_builder *d, value_id guard, kt_dim index, kt_dim limit) {
    value range = {VALUE_IN_RANGE, KT_BOOL, .index = index, .limit = limit};
    return both(d, guard, kernel_add(d->k, range));
}

/* The element of `node` where `inside` holds, and `otherwise` elsewhere. */
static value_id guarded(kernel_builder *d, const kt_tensor *node, position where, value_id inside,
                        value_id otherwise) {
    if (ir_element_count(node->graph, &node->type) == 0) return otherwise;
    where.guard = both(d, (value_id)where.guard, inside);
    value_id element = element_at(d, node, &where);
    return inside ? kernel_op(d->k, OP_select, node->type.dtype, inside, element, otherwise)
                  : element;
}

/* Sources */

/* These ops are in a buffer by the time that they are read, or else gone since specializing. */
RULE(stored) {
    buffer *from = d->l->lowered[node->id].buffer;
    const ir_type *held = d->l->lowered[node->id].held;
    return kernel_add(d->k,
                      (value){VALUE_LOAD, from->dtype, .operands = {(value_id)where->guard},
                              .index = flat_index(d->k->dims, held ? held : &node->type, where),
                              .buffer = from});
}
#define lower_variable lower_stored
#define lower_scatter lower_stored
#define lower_argsort lower_stored
#define lower_result lower_stored
#define lower_cond lower_stored
#define lower_scan lower_stored
#define lower_loop lower_stored
#define lower_collective lower_stored
#define lower_custom_call lower_stored
#define lower_custom_gradient lower_stored
#define lower_by_phase lower_stored

RULE(parameter) {
    const lowered_node *from = &d->l->lowered[node->id];
    if (!from->sequence) return index_value(d, KT_I64, from->time);
    position outer = {{from->time}, where->guard};
    memcpy(outer.at + 1, where->at, node->type.rank * sizeof(kt_dim));
    return element_at(d, from->sequence, &outer);
}

/* Only a constant of one element has no buffer. */
RULE(constant) {
    (void)where;
    return kernel_constant(d->k, node->type.dtype, scalar_load(node->type.dtype, node->data, 0));
}

RULE(iota) {
    return index_value(d, node->type.dtype, where->at[ir_single(node->iota.axis)]);
}

RULE(size) {
    (void)where;
    return index_value(d, node->type.dtype, ir_single(node->size.value));
}

RULE(elementwise) {
    value_id operands[3] = {NO_VALUE};
    for (size_t i = 0; i < node->operand_count; i++)
        operands[i] = operand_at(d, node, i, where);
    return kernel_op(d->k, node->op, node->type.dtype, operands[0], operands[1], operands[2]);
}

RULE(effect) {
    return operand_at(d, node, 0, where);
}
#define lower_assign lower_effect
#define lower_check lower_effect
#define lower_print lower_effect
#define lower_measure lower_effect

/* Moving data */

/* Goes by the smallest groups of axes that hold the same elements, which keeps divisions few. */
RULE(reshape) {
    dim_pool *dims = d->k->dims;
    const ir_type *from = &ir_input(node, 0)->type, *to = &node->type;
    position inner = {.guard = where->guard};
    for (int i = 0, j = 0; i < from->rank;) {
        int first = i;
        kt_dim have = from->dims[i++], want = 1, index = 0;
        while (have != want && (i < from->rank || j < to->rank)) {
            bool is_behind = dim_highest(dims, want) < dim_highest(dims, have);
            if (j < to->rank && (is_behind || i == from->rank)) {
                index = dim_mul_add(dims, index, to->dims[j], where->at[j]);
                want = dim_mul(dims, want, to->dims[j++]);
            } else {
                have = dim_mul(dims, have, from->dims[i++]);
            }
        }
        for (int axis = i - 1; axis > first; axis--) {
            inner.at[axis] = dim_mod(dims, index, from->dims[axis]);
            index = dim_div(dims, index, from->dims[axis]);
        }
        inner.at[first] = index;
    }
    return operand_at(d, node, 0, &inner);
}

RULE(broadcast) {
    const ir_type *x = &ir_input(node, 0)->type;
    position inner = {0};
    for (int axis = 0; axis < x->rank; axis++) {
        if (x->dims[axis] == 1) continue;
        inner.at[axis] = where->at[node->type.rank - x->rank + axis];
        inner.guard = where->guard;
    }
    return operand_at(d, node, 0, &inner);
}

RULE(transpose) {
    position inner = {.guard = where->guard};
    for (int axis = 0; axis < node->type.rank; axis++)
        inner.at[node->transpose.order.items[axis]] = where->at[axis];
    return operand_at(d, node, 0, &inner);
}

RULE(reverse) {
    position inner = *where;
    FOR_EACH (axis, node->reverse.axes) {
        kt_dim last = dim_sub(d->k->dims, node->type.dims[*axis], 1);
        inner.at[*axis] = dim_sub(d->k->dims, last, where->at[*axis]);
    }
    return operand_at(d, node, 0, &inner);
}

RULE(slice) {
    position inner = *where;
    for (int axis = 0; axis < node->type.rank; axis++)
        inner.at[axis] = dim_mul_add(d->k->dims, where->at[axis], node->slice.step.items[axis],
                                     node->slice.start.items[axis]);
    return operand_at(d, node, 0, &inner);
}

RULE(windows) {
    dim_pool *dims = d->k->dims;
    int first = (int)ir_single(node->windows.axis), count = (int)node->windows.window.count;
    position inner = {.guard = where->guard};
    for (int axis = 0; axis < node->type.rank - count; axis++)
        inner.at[axis] = where->at[axis < first + count ? axis : axis + count];
    for (int i = 0; i < count; i++) {
        kt_dim tap = dim_mul(dims, where->at[first + count + i], node->windows.dilation.items[i]);
        inner.at[first + i] =
            dim_mul_add(dims, where->at[first + i], node->windows.stride.items[i], tap);
    }
    return operand_at(d, node, 0, &inner);
}

RULE(pad) {
    dim_pool *dims = d->k->dims;
    const kt_tensor *x = ir_input(node, 0);
    position inner = *where;
    value_id inside = NO_VALUE;
    for (int axis = 0; axis < x->type.rank; axis++) {
        if (x->type.dims[axis] == node->type.dims[axis]) continue;
        int64_t pitch = node->pad.between.items[axis] + 1;
        kt_dim shifted = dim_sub(dims, where->at[axis], node->pad.before.items[axis]);
        inner.at[axis] = dim_div(dims, shifted, pitch);
        inside = within(d, inside, dim_mod(dims, shifted, pitch), 1);
        inside = within(d, inside, inner.at[axis], x->type.dims[axis]);
    }
    return guarded(d, x, inner, inside, operand_at(d, node, 1, &(position){0}));
}

RULE(concatenate) {
    int64_t axis = ir_single(node->concatenate.axis);
    position inner = *where;
    value_id element = kernel_constant(d->k, node->type.dtype, (scalar){0});
    FOR_EACH (part, node->inputs) {
        kt_dim size = (*part)->type.dims[axis];
        element = guarded(d, *part, inner, within(d, NO_VALUE, inner.at[axis], size), element);
        inner.at[axis] = dim_sub(d->k->dims, inner.at[axis], size);
    }
    return element;
}

value_id indexed_shift(kernel_builder *d, const kt_tensor *node, int axis, const position *where,
                       kt_dim *base) {
    dim_pool *dims = d->k->dims;
    const ir_type *x = &ir_input(node, 0)->type, *indices = &ir_input(node, 1)->type;
    position in_indices = {.guard = where->guard}, in_x = {0};
    memcpy(in_indices.at, where->at + axis, indices->rank * sizeof(kt_dim));
    for (int i = 0; i < x->rank; i++)
        if (i != axis) in_x.at[i] = where->at[i < axis ? i : i - 1 + indices->rank];
    *base = flat_index(dims, x, &in_x);

    /* Most targets have a minimum and a maximum for lanes of 32 bits, and none for those of 64. */
    bool is_narrow =
        kt_dtype_size(indices->dtype) <= 4 && dim_highest(dims, x->dims[axis]) <= INT32_MAX;
    kt_dtype with_sign = is_narrow ? KT_I32 : KT_I64, without_sign = is_narrow ? KT_U32 : KT_U64;
    kt_dtype own = dtype_is_signed(indices->dtype) ? with_sign : without_sign;
    value_id index = cast(d, own, operand_at(d, node, 1, &in_indices));
    index = binary(d, OP_min, index, index_value(d, own, dim_sub(dims, x->dims[axis], 1)));
    index = binary(d, OP_max, cast(d, with_sign, index), index_value(d, with_sign, 0));
    kt_dim stride = dim_product(dims, x->dims + axis + 1, x->rank - axis - 1);
    return binary(d, OP_mul, cast(d, KT_I64, index), index_value(d, KT_I64, stride));
}

RULE(gather) {
    kt_dim base;
    value_id shift = indexed_shift(d, node, (int)ir_single(node->gather.axis), where, &base);
    buffer *from = buffer_with(d->l, ir_input(node, 0));
    return kernel_add(d->k,
                      (value){VALUE_LOAD, from->dtype, .operands = {(value_id)where->guard, shift},
                              .index = base, .buffer = from});
}

/* Reducing */

static kt_dtype accumulator_for(const kt_tensor *node) {
    return dtype_is_half(node->type.dtype) ? KT_F32 : node->type.dtype;
}

static value_id widened_operand(kernel_builder *d, const kt_tensor *node, size_t operand,
                                const position *where) {
    return cast(d, accumulator_for(node), operand_at(d, node, operand, where));
}

typedef struct {
    ir_op combiner;
    size_t rank;
    kt_dim extents[IR_MAX_LABELS];
    value_id (*term)(kernel_builder *, const kt_tensor *, const position *, const kt_dim *point);
} reduction;

static value_id unrolled(kernel_builder *d, const kt_tensor *node, const position *where,
                         const reduction *r, int64_t count) {
    value_id total = NO_VALUE;
    for (int64_t flat = 0; flat < count; flat++) {
        kt_dim point[IR_MAX_LABELS] = {0};
        for (int64_t i = (int64_t)r->rank - 1, rest = flat; i >= 0; rest /= r->extents[i--])
            point[i] = rest % r->extents[i];
        value_id term = r->term(d, node, where, point);
        total = total ? binary(d, r->combiner, total, term) : term;
    }
    return total;
}

/* A reduction that needs loops is always stored, so no other one adds loops to this kernel. */
static value_id combine_terms(kernel_builder *d, const kt_tensor *node, const position *where,
                              const reduction *r) {
    kt_dtype dtype = node->type.dtype;
    kt_dim count = dim_product(d->k->dims, r->extents, r->rank);
    if (count == 0) return kernel_constant(d->k, dtype, ir_neutral(r->combiner, dtype));
    if (count == 1 || d->l->placements[node->id] >= UNROLLED)
        return cast(d, dtype, unrolled(d, node, where, r, count));
    kt_dim point[IR_MAX_LABELS] = {0};
    for (size_t i = 0; i < r->rank; i++)
        point[i] = kernel_add_loop(d->k, r->extents[i], true);
    d->k->is_contraction = node->op == OP_dot;
    return cast(d, dtype, kernel_reduce(d->k, r->combiner, r->term(d, node, where, point)));
}

static value_id reduce_term(kernel_builder *d, const kt_tensor *node, const position *where,
                            const kt_dim *point) {
    kt_ints axes = node->reduce.axes;
    position inner = {0};
    for (size_t axis = 0, removed = 0; axis < node->type.rank + axes.count; axis++) {
        bool is_removed = removed < axes.count && axes.items[removed] == (int64_t)axis;
        inner.at[axis] = is_removed ? point[removed] : where->at[axis - removed];
        removed += is_removed;
    }
    return widened_operand(d, node, 0, &inner);
}

RULE(reduce) {
    reduction r = {ir_single(node->reduce.combiner), .term = reduce_term};
    FOR_EACH (axis, node->reduce.axes)
        r.extents[r.rank++] = ir_input(node, 0)->type.dims[*axis];
    return combine_terms(d, node, where, &r);
}

static value_id dot_term(kernel_builder *d, const kt_tensor *node, const position *where,
                         const kt_dim *point) {
    kt_dim by_label[IR_MAX_LABELS] = {0};
    memcpy(by_label, where->at, node->type.rank * sizeof(kt_dim));
    FOR_EACH (label, node->dot.left)
        if (*label >= node->type.rank) by_label[*label] = *point++;
    value_id factors[2];
    for (size_t side = 0; side < 2; side++) {
        position inner = {.guard = where->guard};
        kt_ints labels = ir_dot_labels(node, side);
        FOR_EACH (label, labels)
            inner.at[label - labels.items] = by_label[*label];
        factors[side] = widened_operand(d, node, side, &inner);
    }
    return binary(d, OP_mul, factors[0], factors[1]);
}

RULE(dot) {
    reduction r = {OP_add, .term = dot_term};
    const ir_type *left = &ir_input(node, 0)->type;
    for (int axis = 0; axis < left->rank; axis++)
        if (node->dot.left.items[axis] >= node->type.rank) r.extents[r.rank++] = left->dims[axis];
    return combine_terms(d, node, where, &r);
}

/* Solves at = place * stride + tap * dilation, for the choice that `point` makes on each axis. */
static value_id fold_term(kernel_builder *d, const kt_tensor *node, const position *where,
                          const kt_dim *point) {
    dim_pool *dims = d->k->dims;
    const kt_tensor *x = ir_input(node, 0);
    int first = (int)ir_single(node->fold.axis), count = (int)node->fold.window.count;
    position inner = {.guard = where->guard};
    for (int axis = 0; axis < node->type.rank; axis++)
        inner.at[axis < first + count ? axis : axis + count] = where->at[axis];
    value_id inside = NO_VALUE;
    for (int i = 0; i < count; i++) {
        int64_t stride = node->fold.stride.items[i], dilation = node->fold.dilation.items[i];
        kt_dim at = where->at[first + i], tap = point[i];
        if (dilation == 1) tap = dim_mul_add(dims, tap, stride, dim_mod(dims, at, stride));
        kt_dim rest = dim_mul_add(dims, tap, -dilation, at);
        kt_dim place = dim_sub(dims, dim_div(dims, at, stride), point[i]);
        if (dilation != 1) {
            place = dim_div(dims, rest, stride);
            inside = within(d, inside, dim_mod(dims, rest, stride), 1);
        }
        inside = within(d, inside, tap, node->fold.window.items[i]);
        inside = within(d, inside, place, x->type.dims[first + i]);
        inner.at[first + i] = place;
        inner.at[first + count + i] = tap;
    }
    value_id zero = kernel_constant(d->k, node->type.dtype, (scalar){0});
    return cast(d, accumulator_for(node), guarded(d, x, inner, inside, zero));
}

RULE(fold) {
    reduction r = {OP_add, node->fold.window.count, .term = fold_term};
    for (size_t axis = 0; axis < r.rank; axis++)
        r.extents[axis] = fold_taps(node, axis);
    return combine_terms(d, node, where, &r);
}

/* Its kernel is serial, so the store sees the running total. */
RULE(cumulative) {
    value_id term = widened_operand(d, node, 0, where);
    return cast(d, node->type.dtype,
                kernel_reduce(d->k, ir_single(node->cumulative.combiner), term));
}

value_id element_at(kernel_builder *d, const kt_tensor *node, const position *where) {
    static value_id (*const rules[])(kernel_builder *, const kt_tensor *, const position *) = {
#define X(name, ...) lower_elementwise,
        IR_ELEMENTWISE_OPS(X)
#undef X
#define X(name, ...) lower_##name,
            IR_TENSOR_OPS(X)
#undef X
    };
    if (d->l->lowered[node->id].buffer) return lower_stored(d, node, where);
    struct {
        const kt_tensor *node;
        position where;
    } key = {node, *where};
    const value_id *known = map_get(&d->elements, &key, sizeof key);
    if (known) return *known;
    value_id element = rules[node->op](d, node, where);
    arena *memory = d->k->memory;
    map_put(memory, &d->elements, &key, sizeof key,
            arena_copy(memory, &element, 1, sizeof element));
    return element;
}
