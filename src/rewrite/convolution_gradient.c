/* Chooses the cheaper form of a convolution's input gradient.
 *
 *     t = dot dy, filter              =>      t = windows (pad dy)
 *     dx = fold t                             dx = dot t, (reverse filter)
 *
 * The left one is what differentiation gives: a product for every tap, then a sum of shifted copies
 * (col2im). With few channels to sum over, that sum costs more than the product. The right one is a
 * plain convolution, which needs a stride of 1 and wastes work on the padding. */
#include "ir/build.h"
#include "ir/rewrite.h"
#include "rewrite/passes.h"

typedef struct {
    const kt_tensor *fold, *dot;
    int first, count; /* the axes that have windows */
    int data_side;    /* the operand that has the positions; the other has the taps */
    int data_axis;
    const ir_type *result;
    kt_dim before[KT_MAX_RANK], after[KT_MAX_RANK];
} transposed;

static bool find_operands(transposed *t) {
    t->data_side = ir_dot_axis(t->dot, 0, t->first) < 0;
    t->data_axis = ir_dot_axis(t->dot, t->data_side, t->first);
    for (int i = 0; i < t->count; i++)
        if (t->fold->fold.stride.items[i] != 1 ||
            ir_dot_axis(t->dot, t->data_side, t->first + i) != t->data_axis + i ||
            ir_dot_axis(t->dot, !t->data_side, t->first + i) >= 0 ||
            ir_dot_axis(t->dot, t->data_side, t->first + t->count + i) >= 0)
            return false;
    return ir_input(t->dot, t->data_side)->type.rank + t->count <= KT_MAX_RANK;
}

/* `slice` is NULL if all of the fold is wanted. */
static bool find_padding(transposed *t, const kt_tensor *slice) {
    dim_pool *dims = &t->fold->graph->dims;
    for (int axis = 0; axis < t->result->rank; axis++) {
        int i = axis - t->first;
        kt_dim start = slice ? slice->slice.start.items[axis] : 0;
        kt_dim left_out = dim_sub(dims, t->fold->type.dims[axis], t->result->dims[axis]);
        if (slice && slice->slice.step.items[axis] != 1) return false;
        if (i < 0 || i >= t->count) {
            if (left_out != 0) return false;
            continue;
        }
        int64_t reach = (t->fold->fold.window.items[i] - 1) * t->fold->fold.dilation.items[i];
        kt_dim *before = &t->before[t->data_axis + i], *after = &t->after[t->data_axis + i];
        *before = dim_sub(dims, reach, start);
        *after = dim_sub(dims, reach, dim_sub(dims, left_out, start));
        if (dim_lowest(dims, *before) < 0 || dim_lowest(dims, *after) < 0) return false;
    }
    return true;
}

static bool is_cheaper_direct(const transposed *t) {
    const dim_pool *dims = &t->fold->graph->dims;
    double channels = 1, growth = 1;
    for (int axis = 0; axis < ir_input(t->dot, 0)->type.rank; axis++)
        if (t->dot->dot.left.items[axis] >= t->dot->type.rank)
            channels *= (double)dim_highest(dims, ir_input(t->dot, 0)->type.dims[axis]);
    for (int axis = t->first; axis < t->first + t->count; axis++)
        growth *= (double)dim_highest(dims, t->result->dims[axis]) /
                  (double)MAX(dim_highest(dims, t->dot->type.dims[axis]), 1);
    return channels * growth < channels + COST_OF_FOLDING;
}

/* The taps leave the result's axes, and become the first of those that are summed over. */
static int64_t relabel(const transposed *t, int64_t label) {
    int64_t tap = label - t->first - t->count;
    if (tap < 0 || label >= t->dot->type.rank) return label;
    return tap < t->count ? t->result->rank + tap : label - t->count;
}

static kt_tensor *build_direct(const transposed *t) {
    kt_tensor *data = ir_input(t->dot, t->data_side), *filter = ir_input(t->dot, !t->data_side);
    int64_t data_labels[KT_MAX_RANK], filter_labels[KT_MAX_RANK], taps[KT_MAX_RANK];
    size_t rank = data->type.rank, placed = 0;
    for (int axis = 0; axis < (int)rank; axis++) {
        data_labels[placed++] = relabel(t, ir_dot_labels(t->dot, t->data_side).items[axis]);
        for (int i = 0; i < t->count && axis == t->data_axis + t->count - 1; i++)
            data_labels[placed++] = t->result->rank + i;
    }
    for (int axis = 0; axis < filter->type.rank; axis++)
        filter_labels[axis] = relabel(t, ir_dot_labels(t->dot, !t->data_side).items[axis]);
    for (int i = 0; i < t->count; i++)
        taps[i] = ir_dot_axis(t->dot, !t->data_side, t->first + t->count + i);

    data = ir_pad(data, ir_number_like(data, 0), (kt_ints){rank, t->before},
                  (kt_ints){rank, t->after}, KT_EMPTY);
    data = ir_windows(data, t->data_axis, t->fold->fold.window, t->fold->fold.stride,
                      t->fold->fold.dilation);
    return ir_dot(data, (kt_ints){placed, data_labels},
                  ir_reverse(filter, (kt_ints){t->count, taps}),
                  (kt_ints){filter->type.rank, filter_labels}, t->result->rank);
}

static kt_tensor *as_direct(const kt_tensor *fold, const kt_tensor *slice) {
    if (fold->op != OP_fold || ir_input(fold, 0)->op != OP_dot ||
        ir_element_count(fold->graph, &ir_input(fold, 0)->type) == 0)
        return NULL;
    transposed t = {fold, ir_input(fold, 0), (int)ir_single(fold->fold.axis),
                    (int)fold->fold.window.count, .result = slice ? &slice->type : &fold->type};
    return find_operands(&t) && find_padding(&t, slice) && is_cheaper_direct(&t) ? build_direct(&t)
                                                                                 : NULL;
}

/* A slice looks at the fold as it was, since it may do better by leaving the padding's share out.
 */
static kt_tensor *rewrite_node(ir_rewriter *r, const kt_tensor *old, kt_tensor draft) {
    map *folds = r->context;
    const kt_tensor *fold = old->op == OP_slice ? map_get_at(folds, ir_input(old, 0)) : NULL;
    kt_tensor *direct = fold ? as_direct(fold, old) : NULL;
    if (direct) return direct;
    kt_tensor *kept = ir_rewrite_keep(r, old, draft);
    if (kept->op != OP_fold) return kept;
    map_put_at(r->scratch, folds, old, kept);
    direct = as_direct(kept, NULL);
    return direct ? direct : kept;
}

const ir_region *choose_convolutions(arena *scratch, const ir_function *function) {
    ir_rewriter r = {scratch, function->graph, rewrite_node, .context = &(map){0}};
    return ir_rewrite_body(&r, function->body);
}
