#include "frontend/data_sizes.h"

#include "frontend/formula.h"
#include "ir/data_sizes.h"

/* Each position goes to the slot after the true ones before it. A false one is overwritten there by
 * the next true one, or else lands in a spare slot. */
kt_tensor *true_positions(kt_tensor *flags, kt_dim limit) {
    kt_graph *g = flags->graph;
    kt_dim length = flags->type.dims[0];
    kt_tensor *ones = ir_cast(flags, position_dtype(g, length));
    kt_dim count = ir_measure(ir_cast(ir_reduce(OP_add, ones, KT_AXES(0)), KT_I64), limit);
    kt_tensor *slots = subtract(ir_cumulative(OP_add, ones, 0), ones);
    kt_tensor *positions = ir_iota(g, (ir_type){KT_I64, 1, {length}}, 0);
    kt_tensor *room = ir_full(g, (ir_type){KT_I64, 1, {dim_add(&g->dims, count, 1)}}, 0);
    return ir_slice_axis(ir_scatter(OP_identity, room, slots, positions, 0), 0, 0, count);
}

/* Concatenating. A size has few terms, so a long sum is measured again and goes on as one symbol.
 */

enum { MOST_SUMMED_TERMS = DIM_MAX_TERMS / 4 };

static size_t data_terms(const kt_tensor *part, int axis) {
    const dim_expr *size = dim_expr_of(&part->graph->dims, part->type.dims[axis]);
    return size && size->last_data ? MAX(size->terms.count, 1) : 0;
}

static kt_tensor *measured_again(kt_tensor *x, int axis) {
    kt_dim size = x->type.dims[axis];
    return ir_slice_axis(x, axis, 0, ir_measure(ir_size(x->graph, KT_I64, size), size));
}

kt_tensor *concatenate_parts(kt_list parts, int axis) {
    kt_graph *g = parts.items[0]->graph;
    tensor_vector groups = {0};
    size_t first = 0, terms = 0;
    for (size_t i = 0; i < parts.count; i++) {
        terms += data_terms(parts.items[i], axis);
        if (terms <= MOST_SUMMED_TERMS || i + 1 == parts.count) continue;
        kt_tensor *group = ir_concatenate((kt_list){i + 1 - first, parts.items + first}, axis);
        PUSH(&g->memory, groups, measured_again(group, axis));
        first = i + 1;
        terms = 0;
    }
    if (!first) return ir_concatenate(parts, axis);
    kt_list all = joined(g, AS_LIST(groups), (kt_list){parts.count - first, parts.items + first});
    return ir_failed(g) ? &g->poison : concatenate_parts(all, axis);
}

/* Branches. Each pads its result to a size that both can name, and yields the real size too. */

typedef struct {
    kt_graph *g;
    uint32_t first_id;
    bool is_at_limit; /* otherwise each size is 0 */
} extreme;

static kt_dim at_extreme(void *context, const dim_expr *symbol) {
    const extreme *e = context;
    const ir_data_size *size = ir_last_data_size(e->g, symbol->self);
    if (!size || size->measure->id < e->first_id) return symbol->self;
    if (!e->is_at_limit) return 0;
    if (symbol->extent != DIM_LIMIT)
        return dim_map(&e->g->dims, &e->g->dims, symbol->extent, at_extreme, context);
    ir_fail(e->g, "size '%s' leaves the branch that measures it, and so needs a maximum there",
            symbol->name);
    return 0;
}

/* A bound on `size` that mentions nothing which the branch measures. */
static kt_dim outer_bound(kt_graph *g, const traced_branch *branch, kt_dim size) {
    dim_pool *dims = &g->dims;
    kt_dim full = dim_map(dims, dims, size, at_extreme, &(extreme){g, branch->first_id, true});
    return dim_max(dims, full,
                   dim_map(dims, dims, size, at_extreme, &(extreme){g, branch->first_id, false}));
}

/* A size in which the branches differ. */
typedef struct {
    kt_dim sizes[2], room, measured;
} difference;

typedef struct {
    kt_graph *g;
    const traced_branch *branches;
    VECTOR(difference) differences;
} joining;

/* NULL where the cond's own shape rule is to decide. */
static const difference *difference_at(joining *j, size_t result, int axis) {
    const kt_tensor *a = j->branches[0].results.items[result];
    const kt_tensor *b = j->branches[1].results.items[result];
    difference own = {{a->type.dims[axis], b->type.dims[axis]}};
    if (a->type.rank != b->type.rank || own.sizes[0] == own.sizes[1] ||
        !(ir_last_data_size(j->g, own.sizes[0]) || ir_last_data_size(j->g, own.sizes[1])))
        return NULL;
    FOR_EACH (known, j->differences)
        if (known->sizes[0] == own.sizes[0] && known->sizes[1] == own.sizes[1]) return known;
    kt_dim first = outer_bound(j->g, &j->branches[0], own.sizes[0]);
    own.room = dim_max(&j->g->dims, first, outer_bound(j->g, &j->branches[1], own.sizes[1]));
    return PUSH(&j->g->memory, j->differences, own) ? &LAST(j->differences) : NULL;
}

static const ir_region *close_padded(joining *j, int side) {
    kt_graph *g = j->g;
    kt_list given = j->branches[side].results;
    bool are_paired = given.count == j->branches[!side].results.count;
    tensor_vector results = {0};
    for (size_t i = 0; i < given.count; i++) {
        kt_tensor *x = given.items[i];
        kt_dim before[KT_MAX_RANK] = {0}, after[KT_MAX_RANK] = {0};
        for (int axis = 0; are_paired && axis < x->type.rank; axis++) {
            const difference *d = difference_at(j, i, axis);
            if (d) after[axis] = dim_sub(&g->dims, d->room, d->sizes[side]);
        }
        if (j->differences.count)
            x = ir_pad(x, ir_number_like(x, 0), (kt_ints){x->type.rank, before},
                       (kt_ints){x->type.rank, after}, KT_EMPTY);
        PUSH(&g->memory, results, x);
    }
    FOR_EACH (d, j->differences)
        PUSH(&g->memory, results, ir_size(g, KT_I64, d->sizes[side]));
    return ir_close_region(g, j->branches[side].first_id, KT_NO_TENSORS, AS_LIST(results),
                           KT_NO_TENSORS);
}

kt_list join_branches(kt_tensor *condition, const traced_branch branches[2]) {
    joining j = {condition->graph, branches};
    const ir_region *first = close_padded(&j, 0);
    kt_list padded = tuple_results(ir_cond(condition, first, close_padded(&j, 1)));
    if (!j.differences.count || ir_failed(j.g)) return padded;

    size_t count = branches[0].results.count;
    FOR_EACH (d, j.differences)
        d->measured = ir_measure(padded.items[count + (d - j.differences.items)], d->room);
    tensor_vector results = {0};
    for (size_t i = 0; i < count; i++) {
        kt_tensor *x = padded.items[i];
        for (int axis = 0; axis < x->type.rank; axis++) {
            const difference *d = difference_at(&j, i, axis);
            if (d) x = ir_slice_axis(x, axis, 0, d->measured);
        }
        PUSH(&j.g->memory, results, x);
    }
    return ir_failed(j.g) ? failed_list() : AS_LIST(results);
}
