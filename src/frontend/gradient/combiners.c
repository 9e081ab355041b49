/* The gradients of the ops that take a combiner: reduce, cumulative and scatter. */
#include <math.h>

#include "frontend/gradient/rules.h"
#include "frontend/scan.h"

static kt_tensor *share_of(kt_tensor *dy, kt_tensor *count) {
    return ir_cast(divide(ir_cast(dy, count->type.dtype), count), dy->type.dtype);
}

/* The row-major position of each element in a tensor of `shape`. */
static kt_tensor *flat_iota(kt_graph *g, kt_dtype dtype, kt_ints shape) {
    kt_dim count = dim_product(&g->dims, shape.items, shape.count);
    return ir_reshape(ir_iota(g, (ir_type){dtype, 1, {count}}, 0), shape);
}

/* Each element moves one place along `axis`, and `first` enters. */
static kt_tensor *shifted(kt_tensor *x, int axis, double first) {
    int64_t before[KT_MAX_RANK] = {0}, after[KT_MAX_RANK] = {0};
    before[axis] = 1;
    kt_tensor *padded = ir_pad(x, ir_number_like(x, first), (kt_ints){x->type.rank, before},
                               (kt_ints){x->type.rank, after}, KT_EMPTY);
    return ir_slice_axis(padded, axis, 0, x->type.dims[axis]);
}

static kt_tensor *product_before(kt_tensor *x, int axis) {
    return ir_cumulative(OP_mul, shifted(x, axis, 1), axis);
}

/* A transpose that brings some axes, in rising order, to the front, and its inverse. */
typedef struct {
    int64_t there[KT_MAX_RANK], back[KT_MAX_RANK];
} reordering;

static reordering axes_first(int rank, kt_ints axes) {
    reordering order = {0};
    size_t moved = 0, rest = axes.count;
    for (int axis = 0; axis < rank; axis++) {
        size_t place = moved < axes.count && axes.items[moved] == axis ? moved++ : rest++;
        order.there[place] = axis;
        order.back[axis] = (int64_t)place;
    }
    return order;
}

/* Reduce */

/* For each element, the product of the others that it is reduced with. It does not divide, so it is
 * exact at zeros. */
static kt_tensor *product_of_others(kt_tensor *x, kt_ints axes) {
    int rank = x->type.rank;
    reordering order = axes_first(rank, axes);
    kt_tensor *moved = ir_transpose(x, (kt_ints){rank, order.there});
    dim_pool *dims = &x->graph->dims;
    kt_dim reduced = dim_product(dims, moved->type.dims, axes.count);
    kt_dim kept = dim_product(dims, moved->type.dims + axes.count, rank - axes.count);

    kt_tensor *lines = ir_reshape(moved, KT_SHAPE(reduced, kept));
    kt_tensor *after = ir_reverse(product_before(ir_reverse(lines, KT_AXES(0)), 0), KT_AXES(0));
    kt_tensor *others = ir_reshape(multiply(product_before(lines, 0), after), ir_shape(moved));
    return ir_transpose(others, (kt_ints){rank, order.back});
}

static kt_tensor *to_all_ties(kt_tensor *loses, kt_tensor *dy, kt_ints axes) {
    kt_tensor *wins = ir_cast(ir_unary(OP_bit_not, loses), working_dtype(dy->type.dtype));
    kt_tensor *ties = ir_reduce(OP_add, wins, axes);
    /* Forward mode would divide the sum of no tangents by no ties. */
    bool may_be_empty = false;
    FOR_EACH (axis, axes)
        may_be_empty |= dim_lowest(&dy->graph->dims, loses->type.dims[*axis]) <= 0;
    kt_tensor *share = share_of(dy, may_be_empty ? at_least(ties, 1) : ties);
    return except_where(loses, ir_keep_axes(share, axes));
}

/* The winner's position is all that the backward pass keeps, so it is as narrow as it can be. */
static kt_tensor *to_first_tie(kt_tensor *loses, kt_tensor *dy, kt_ints axes) {
    kt_graph *g = dy->graph;
    kt_dim sizes[KT_MAX_RANK];
    for (int axis = 0; axis < loses->type.rank; axis++)
        sizes[axis] = 1;
    FOR_EACH (axis, axes)
        sizes[*axis] = loses->type.dims[*axis];
    kt_ints window = {loses->type.rank, sizes};
    kt_dim count = dim_product(&g->dims, sizes, window.count);
    int64_t most = dim_highest(&g->dims, count);
    kt_dtype wide = most <= INT32_MAX ? KT_I32 : KT_I64, narrow = most <= UINT8_MAX ? KT_U8 : wide;

    kt_tensor *candidates = ir_select(loses, ir_size(g, wide, count), flat_iota(g, wide, window));
    kt_tensor *winner = ir_cast(ir_reduce(OP_min, candidates, axes), narrow);
    kt_tensor *wins = equals(ir_keep_axes(winner, axes), flat_iota(g, narrow, window));
    return only_where(wins, ir_keep_axes(dy, axes));
}

void gradient_reduce(sweep *s, kt_tensor *y, kt_tensor *dy) {
    kt_tensor *x = ir_input(y, 0);
    int64_t combiner = ir_single(y->reduce.combiner);
    kt_ints axes = y->reduce.axes;
    if (combiner == OP_add) {
        GIVE(s, x, ir_keep_axes(dy, axes));
    } else if (combiner == OP_mul) {
        GIVE(s, x, multiply(ir_keep_axes(dy, axes), product_of_others(x, axes)));
    } else {
        kt_tensor *extreme = ir_keep_axes(y, axes);
        kt_tensor *loses =
            combiner == OP_max ? ir_binary(OP_less, x, extreme) : ir_binary(OP_less, extreme, x);
        GIVE(s, x, (ir_single(y->reduce.first_tie) ? to_first_tie : to_all_ties)(loses, dy, axes));
    }
}

/* Cumulative */

/* Solves sum[i] = dy[i] + follow(link[i + 1], sum[i + 1]) along `axis`. */
static kt_tensor *sum_from_end(kt_tensor *dy, kt_tensor *link, int axis,
                               kt_tensor *follow(kt_tensor *, kt_tensor *)) {
    kt_graph *g = dy->graph;
    reordering order = axes_first(dy->type.rank, KT_AXES(axis));
    kt_ints there = {dy->type.rank, order.there}, back = {dy->type.rank, order.back};
    kt_tensor *terms = ir_transpose(dy, there), *links = ir_transpose(link, there);

    scan_builder scan = scan_begin(g);
    kt_tensor *term = scan_add_sequence(&scan, terms);
    kt_tensor *sum = add(term, scan_add_carry(&scan, ir_full(g, term->type, 0)));
    scan_add_next(&scan, follow(scan_add_sequence(&scan, links), sum));
    scan_add_output(&scan, sum);
    return ir_transpose(ir_result(scan_end(&scan, dy->type.dims[axis], true), 1), back);
}

void gradient_cumulative(sweep *s, kt_tensor *y, kt_tensor *dy) {
    kt_tensor *x = ir_input(y, 0);
    int64_t combiner = ir_single(y->cumulative.combiner);
    int axis = (int)ir_single(y->cumulative.axis);
    kt_ints along = y->cumulative.axis;
    if (combiner == OP_add) {
        GIVE(s, x, ir_reverse(ir_cumulative(OP_add, ir_reverse(dy, along), axis), along));
    } else if (combiner == OP_mul) {
        GIVE(s, x, multiply(shifted(y, axis, 1), sum_from_end(dy, x, axis, multiply)));
    } else {
        kt_tensor *sets_record = ir_binary(OP_not_equal, y, shifted(y, axis, NAN));
        GIVE(s, x, only_where(sets_record, sum_from_end(dy, sets_record, axis, except_where)));
    }
}

/* Scatter */

static kt_tensor *scatter_as(const kt_tensor *y, ir_op combiner, kt_tensor *x, kt_tensor *updates) {
    return ir_scatter(combiner, x, ir_input(y, 1), updates, (int)ir_single(y->scatter.axis));
}

/* For each update of the scatter `y`, the element of `x` at the place that it goes to. */
static kt_tensor *at_targets(const kt_tensor *y, kt_tensor *x) {
    return ir_gather(x, ir_input(y, 1), (int)ir_single(y->scatter.axis));
}

/* True for the updates that no later one overwrites; it broadcasts to them. */
static kt_tensor *is_last_write(const kt_tensor *y) {
    kt_graph *g = y->graph;
    kt_tensor *indices = ir_input(y, 1), *turn = flat_iota(g, KT_I64, ir_shape(indices));
    int axis = (int)ir_single(y->scatter.axis);
    kt_tensor *none = ir_full(g, (ir_type){KT_I64, 1, {y->type.dims[axis]}}, 0);
    kt_tensor *last = ir_gather(ir_scatter(OP_max, none, indices, turn, 0), indices, 0);

    ir_type aligned = indices->type;
    for (int later = axis + 1; later < y->type.rank; later++)
        aligned.dims[aligned.rank++] = 1;
    return ir_reshape(equals(last, turn), (kt_ints){aligned.rank, aligned.dims});
}

/* For each update, the product of all else that meets at its target. Zeros are counted apart. */
static kt_tensor *other_factors(const kt_tensor *y) {
    kt_tensor *x = ir_input(y, 0), *updates = ir_input(y, 2);
    kt_tensor *is_zero = equals(updates, ir_number_like(x, 0));
    kt_tensor *nonzero = ir_select(is_zero, ir_number_like(x, 1), updates);
    kt_tensor *own_zeros = ir_cast(is_zero, KT_I32);
    kt_tensor *none = ir_broadcast(ir_number_like(own_zeros, 0), ir_shape(x));
    kt_tensor *all_zeros = at_targets(y, scatter_as(y, OP_add, none, own_zeros));
    kt_tensor *product = at_targets(y, scatter_as(y, OP_mul, x, nonzero));
    return only_where(equals(all_zeros, own_zeros), divide(product, nonzero));
}

static void share_among_extremes(sweep *s, kt_tensor *y, kt_tensor *dy) {
    kt_tensor *x = ir_input(y, 0), *updates = ir_input(y, 2);
    kt_tensor *x_wins = equals(x, y), *update_wins = equals(updates, at_targets(y, y));
    kt_dtype dtype = working_dtype(y->type.dtype);
    kt_tensor *count = scatter_as(y, OP_add, ir_cast(x_wins, dtype), ir_cast(update_wins, dtype));
    kt_tensor *share = share_of(dy, count);
    GIVE(s, x, only_where(x_wins, share));
    GIVE(s, updates, only_where(update_wins, at_targets(y, share)));
}

void gradient_scatter(sweep *s, kt_tensor *y, kt_tensor *dy) {
    kt_tensor *x = ir_input(y, 0), *updates = ir_input(y, 2);
    switch (ir_single(y->scatter.combiner)) {
    case OP_add:
        GIVE(s, x, dy);
        GIVE(s, updates, at_targets(y, dy));
        break;
    case OP_identity:
        GIVE(s, x, scatter_as(y, OP_identity, dy, ir_full(s->g, updates->type, 0)));
        GIVE(s, updates, only_where(is_last_write(y), at_targets(y, dy)));
        break;
    case OP_mul:
        GIVE(s, x, scatter_as(y, OP_mul, dy, updates));
        GIVE(s, updates, multiply(at_targets(y, dy), other_factors(y)));
        break;
    default: share_among_extremes(s, y, dy);
    }
}
