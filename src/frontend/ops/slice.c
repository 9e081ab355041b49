/* Slices whose bounds are sizes. All of them are views. */
#include <inttypes.h>

#include "frontend/api.h"
#include "keratin/index.h"

kt_tensor *kt_slice(kt_tensor *x, kt_ints start, kt_ints size) {
    API_OP(x);
    int rank = x->type.rank;
    if (start.count != (size_t)rank || size.count != (size_t)rank)
        ir_fail(g, "needs a start and a size for each of the %d axes", rank);
    if (!api_check_ints(g, start, "the start") || !api_check_ints(g, size, "the size"))
        return &g->poison;
    kt_dim shape[KT_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        kt_dim rest = dim_sub(&g->dims, x->type.dims[axis], start.items[axis]);
        shape[axis] = size.items[axis] == -1 ? rest : size.items[axis];
    }
    return ir_slice(x, start, (kt_ints){rank, shape}, KT_EMPTY);
}

/* Python's subscripts, as a reverse, then a slice, then a reshape that adds and removes axes. */
typedef struct {
    const kt_tensor *x;
    int axis; /* the next one to be subscripted */
    kt_dim start[KT_MAX_RANK], size[KT_MAX_RANK], step[KT_MAX_RANK];
    int64_t reversed[KT_MAX_RANK];
    size_t reversed_count;
    ir_type result;
} slicing;

static void add_result_axis(slicing *s, kt_dim size) {
    if (s->result.rank == KT_MAX_RANK)
        ir_fail(s->x->graph, "the rank would be above the limit of %d", KT_MAX_RANK);
    else
        s->result.dims[s->result.rank++] = size;
}

static void take_from_axis(slicing *s, kt_dim start, kt_dim size, int64_t step) {
    s->start[s->axis] = start;
    s->size[s->axis] = size;
    s->step[s->axis++] = step;
}

/* Counts a negative bound from the end. */
static kt_dim position(kt_graph *g, kt_dim bound, kt_dim length) {
    if (!ir_check_sizes(g, KT_INTS(bound))) return 0;
    bound = MIN(bound, DIM_LIMIT / 2); /* callers write the largest integer for "the end" */
    if (dim_highest(&g->dims, bound) < 0) return dim_add(&g->dims, bound, length);
    if (dim_lowest(&g->dims, bound) >= 0) return bound;
    /* The sign is open: add the length where it turns out negative. */
    kt_dim is_negative = dim_min(&g->dims, dim_max(&g->dims, dim_sub(&g->dims, 0, bound), 0), 1);
    return dim_mul_add(&g->dims, is_negative, length, bound);
}

static void apply_index(slicing *s, kt_dim index) {
    kt_graph *g = s->x->graph;
    kt_dim length = s->x->type.dims[s->axis], at = position(g, index, length);
    if (dim_highest(&g->dims, at) < 0 || dim_proves_at_most(&g->dims, length, at))
        ir_fail(g, "index %s is outside axis %d, of size %s", DIM_TEXT(&g->dims, index), s->axis,
                DIM_TEXT(&g->dims, length));
    take_from_axis(s, at, 1, 1);
}

static void apply_range(slicing *s, kt_subscript range) {
    kt_graph *g = s->x->graph;
    dim_pool *dims = &g->dims;
    if (range.step < -INT32_MAX || range.step > INT32_MAX) {
        ir_fail(g, "the step %" PRId64 " is too large", range.step);
        range.step = 1;
    }
    bool backward = range.step < 0;
    int64_t step = backward ? -range.step : MAX(range.step, 1);
    kt_dim length = s->x->type.dims[s->axis], last = dim_sub(dims, length, 1);

    /* A backward range is a forward one over the reversed axis. */
    kt_dim begin = 0, end = length;
    if (range.has_start) {
        begin = position(g, range.start, length);
        begin = dim_max(dims, backward ? dim_sub(dims, last, begin) : begin, 0);
    }
    if (range.has_stop) {
        end = position(g, range.stop, length);
        end = dim_min(dims, backward ? dim_sub(dims, last, end) : end, length);
    }
    if (backward) s->reversed[s->reversed_count++] = s->axis;

    kt_dim size = dim_ceil_div(dims, dim_max(dims, dim_sub(dims, end, begin), 0), step);
    take_from_axis(s, dim_min(dims, begin, length), size, step);
    add_result_axis(s, size);
}

static void keep_whole(slicing *s, size_t axes) {
    while (axes--)
        apply_range(s, (kt_subscript){0});
}

/* How many axes of `x` no subscript is for. */
static size_t count_spare_axes(const kt_tensor *x, kt_subscripts subscripts) {
    kt_graph *g = x->graph;
    size_t used = 0, ellipses = 0;
    if (subscripts.count && !subscripts.items) ir_fail(g, "the list of subscripts is NULL");
    FOR_EACH (item, subscripts) {
        if ((unsigned)item->kind > KT_SUBSCRIPT_ELLIPSIS)
            ir_fail(g, "%d is not a kind of subscript", item->kind);
        used += item->kind == KT_SUBSCRIPT_RANGE || item->kind == KT_SUBSCRIPT_INDEX;
        ellipses += item->kind == KT_SUBSCRIPT_ELLIPSIS;
    }
    if (ellipses > 1) ir_fail(g, "there may be only one ellipsis");
    if (used > (size_t)x->type.rank)
        ir_fail(g, "%zu subscripts are too many for rank %d", used, x->type.rank);
    return x->type.rank - used;
}

kt_tensor *kt_strided_slice(kt_tensor *x, kt_subscripts subscripts) {
    API_OP(x);
    size_t rank = x->type.rank, spare = count_spare_axes(x, subscripts);
    if (ir_failed(g)) return &g->poison;
    slicing s = {x};
    FOR_EACH (item, subscripts) {
        switch (item->kind) {
        case KT_SUBSCRIPT_RANGE: apply_range(&s, *item); break;
        case KT_SUBSCRIPT_INDEX: apply_index(&s, item->start); break;
        case KT_SUBSCRIPT_NEW_AXIS: add_result_axis(&s, 1); break;
        case KT_SUBSCRIPT_ELLIPSIS: keep_whole(&s, spare); break;
        }
    }
    keep_whole(&s, rank - s.axis);

    x = ir_reverse(x, (kt_ints){s.reversed_count, s.reversed});
    x = ir_slice(x, (kt_ints){rank, s.start}, (kt_ints){rank, s.size}, (kt_ints){rank, s.step});
    return ir_reshape(x, (kt_ints){s.result.rank, s.result.dims});
}
