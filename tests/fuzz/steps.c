/* Random primitives. A step need not check that it applies: one that fails is forgotten. */
#include "tests/fuzz/generator.h"

enum { MOST_RANK = 7, MOST_PRODUCTS_PER_ELEMENT = 32 };

static int any_axis(generator *gen, const kt_tensor *x) {
    return below(gen->r, x->type.rank);
}

static kt_ints some_axes(generator *gen, const kt_tensor *x, int64_t *axes) {
    int sure = any_axis(gen, x);
    size_t count = 0;
    for (int axis = 0; axis < x->type.rank; axis++)
        if (axis == sure || chance(gen->r, 30)) axes[count++] = axis;
    return (kt_ints){count, axes};
}

static void shuffle(generator *gen, int64_t *items, int count) {
    for (int i = 1; i < count; i++) {
        int other = below(gen->r, i + 1);
        int64_t moved = items[i];
        items[i] = items[other];
        items[other] = moved;
    }
}

static ir_op any_combiner(generator *gen) {
    return ONE_OF(gen->r, OP_add, OP_add, OP_add, OP_add, OP_max, OP_max, OP_min, OP_mul);
}

static kt_tensor *tensor_like(generator *gen, const kt_tensor *x, kt_dtype dtype) {
    ir_type type = x->type;
    type.dtype = dtype;
    return tensor_of_type(gen, type);
}

/* Elementwise */

static kt_dtype of_same_width(generator *gen, kt_dtype dtype) {
    kt_dtype other;
    do
        other = between(gen->r, KT_I8, KT_F64);
    while (kt_dtype_size(other) != kt_dtype_size(dtype));
    return other;
}

static kt_tensor *apply(generator *gen, ir_op op, kt_tensor *x) {
    if (op == OP_cast) return ir_cast(x, any_dtype(gen));
    if (op == OP_bitcast) return ir_bitcast(x, of_same_width(gen, x->type.dtype));
    if (op == OP_philox) x = ir_cast(x, KT_U64);
    kt_tensor *operands[3] = {x};
    for (int i = 1; i < ir_ops[op].operands; i++)
        operands[i] = chance(gen->r, 20) ? ir_number_like(x, between(gen->r, -2, 6) / 2.0)
                                         : tensor_like(gen, x, x->type.dtype);
    if (op == OP_select) {
        operands[0] = tensor_like(gen, x, KT_BOOL);
        operands[below(gen->r, 2) + 1] = x;
    } else if (ir_ops[op].operands == 2 && chance(gen->r, 40)) {
        operands[0] = operands[1];
        operands[1] = x;
    }
    return ir_elementwise(op, (kt_list){ir_ops[op].operands, operands});
}

static kt_tensor *step_arithmetic(generator *gen, kt_tensor *x) {
    return apply(gen,
                 ONE_OF(gen->r, OP_add, OP_add, OP_sub, OP_mul, OP_mul, OP_max, OP_min, OP_neg,
                        OP_select, OP_cast),
                 x);
}

static kt_tensor *step_elementwise(generator *gen, kt_tensor *x) {
    ir_op op;
    do
        op = below(gen->r, OP_COUNT);
    while (!(ir_ops[op].traits & IR_ELEMENTWISE));
    return apply(gen, op, x);
}

/* Moving data */

static kt_tensor *step_reshape(generator *gen, kt_tensor *x) {
    dim_pool *dims = &gen->g->dims;
    ir_type type = {0};
    kt_dim pending = 1;
    for (int axis = 0; axis < x->type.rank && type.rank < MOST_RANK; axis++) {
        pending = dim_mul(dims, pending, x->type.dims[axis]);
        if (axis + 1 < x->type.rank && chance(gen->r, 45)) continue;
        int factor = ONE_OF(gen->r, 1, 2, 2, 3, 4, 5, 8);
        if (chance(gen->r, 50) && dim_mod(dims, pending, factor) == 0) {
            kt_dim pair[] = {factor, dim_div(dims, pending, factor)};
            int first = below(gen->r, 2);
            type.dims[type.rank++] = pair[first];
            pending = pair[!first];
        }
        type.dims[type.rank++] = pending;
        pending = 1;
    }
    if (chance(gen->r, 25)) shuffle(gen, type.dims, type.rank);
    return ir_reshape(x, shape_of(&type));
}

static kt_tensor *step_broadcast(generator *gen, kt_tensor *x) {
    int axis = below(gen->r, x->type.rank + 1);
    x = ir_keep_axes(x, KT_AXES(axis));
    ir_type type = x->type;
    type.dims[axis] = any_size(gen);
    return ir_broadcast(x, shape_of(&type));
}

static kt_tensor *step_transpose(generator *gen, kt_tensor *x) {
    int64_t order[KT_MAX_RANK];
    for (int axis = 0; axis < x->type.rank; axis++)
        order[axis] = axis;
    shuffle(gen, order, x->type.rank);
    return ir_transpose(x, (kt_ints){x->type.rank, order});
}

static kt_tensor *step_reverse(generator *gen, kt_tensor *x) {
    return ir_reverse(x, some_axes(gen, x, (int64_t[KT_MAX_RANK]){0}));
}

static kt_tensor *step_slice(generator *gen, kt_tensor *x) {
    dim_pool *dims = &gen->g->dims;
    size_t rank = x->type.rank;
    kt_dim start[KT_MAX_RANK] = {0}, shape[KT_MAX_RANK], step[KT_MAX_RANK];
    for (size_t axis = 0; axis < rank; axis++) {
        kt_dim size = shape[axis] = x->type.dims[axis];
        step[axis] = 1;
        if (chance(gen->r, 45)) continue;
        int64_t most = dim_highest(dims, size);
        start[axis] = dim_min(dims, size, below(gen->r, chance(gen->r, 70) ? MIN(most, 3) : most));
        step[axis] = ONE_OF(gen->r, 1, 1, 1, 2, 3);
        shape[axis] = dim_ceil_div(dims, dim_sub(dims, size, start[axis]), step[axis]);
        if (chance(gen->r, 40)) shape[axis] = dim_min(dims, shape[axis], 1 + below(gen->r, most));
    }
    return ir_slice(x, (kt_ints){rank, start}, (kt_ints){rank, shape}, (kt_ints){rank, step});
}

/* Some fill half a vector, or a whole one. */
static int any_margin(generator *gen) {
    return ONE_OF(gen->r, 0, 0, 0, 1, 1, 1, 2, 2, 3, 4, 5, 8);
}

static kt_tensor *step_pad(generator *gen, kt_tensor *x) {
    size_t rank = x->type.rank;
    kt_dim before[KT_MAX_RANK] = {0}, after[KT_MAX_RANK] = {0}, gaps[KT_MAX_RANK] = {0};
    kt_ints axes = some_axes(gen, x, (int64_t[KT_MAX_RANK]){0});
    FOR_EACH (axis, axes) {
        before[*axis] = chance(gen->r, 10) ? any_size(gen) : any_margin(gen);
        after[*axis] = any_margin(gen);
        gaps[*axis] = ONE_OF(gen->r, 0, 0, 0, 0, 1, 2);
    }
    kt_tensor *fill =
        chance(gen->r, 60) ? ir_number_like(x, 0) : tensor_of_type(gen, (ir_type){x->type.dtype});
    return ir_pad(x, fill, (kt_ints){rank, before}, (kt_ints){rank, after}, (kt_ints){rank, gaps});
}

static kt_tensor *step_concatenate(generator *gen, kt_tensor *x) {
    kt_tensor *parts[5];
    int axis = any_axis(gen, x), count = ONE_OF(gen->r, 1, 2, 2, 2, 3, 4, 5);
    bool are_equal = chance(gen->r, 50);
    for (int i = 0, own = below(gen->r, count); i < count; i++) {
        ir_type type = x->type;
        if (!are_equal) type.dims[axis] = any_size(gen);
        parts[i] = i == own ? x : tensor_of_type(gen, type);
    }
    return ir_concatenate((kt_list){count, parts}, axis);
}

typedef struct {
    int axis;
    size_t count;
    int64_t window[2], stride[2], dilation[2];
} sliding;
#define SLIDING(s)                                                                            \
    (s).axis, (kt_ints){(s).count, (s).window}, (kt_ints){(s).count, (s).stride}, (kt_ints) { \
        (s).count, (s).dilation                                                               \
    }

static sliding any_sliding(generator *gen, int rank) {
    sliding s = {.count = rank > 1 ? between(gen->r, 1, 2) : 1};
    s.axis = below(gen->r, rank - (int)s.count + 1);
    for (size_t i = 0; i < s.count; i++) {
        s.window[i] = ONE_OF(gen->r, 1, 2, 2, 3, 3, 4, 5);
        s.stride[i] = ONE_OF(gen->r, 1, 1, 1, 2, 2, 3);
        s.dilation[i] = ONE_OF(gen->r, 1, 1, 1, 1, 2, 3);
    }
    return s;
}

static kt_tensor *step_windows(generator *gen, kt_tensor *x) {
    if (chance(gen->r, 50)) x = step_pad(gen, x);
    sliding s = any_sliding(gen, x->type.rank);
    return ir_windows(x, SLIDING(s));
}

static kt_tensor *step_fold(generator *gen, kt_tensor *x) {
    sliding s = any_sliding(gen, x->type.rank);
    kt_tensor *windows = ir_windows(x, SLIDING(s));
    return ir_fold(step_arithmetic(gen, windows), ir_shape(x), SLIDING(s));
}

static kt_tensor *any_indices(generator *gen) {
    ir_type type = {chance(gen->r, 60) ? KT_I32 : between(gen->r, KT_I8, KT_U64),
                    ONE_OF(gen->r, 0, 1, 1, 1, 2)};
    for (int axis = 0; axis < type.rank; axis++)
        type.dims[axis] = any_size(gen);
    return tensor_of_type(gen, type);
}

static kt_tensor *step_gather(generator *gen, kt_tensor *x) {
    kt_tensor *indices = any_indices(gen);
    return ir_gather(x, indices, any_axis(gen, x));
}

static kt_tensor *step_scatter(generator *gen, kt_tensor *x) {
    int axis = any_axis(gen, x);
    ir_op combiner = chance(gen->r, 30) ? OP_identity : any_combiner(gen);
    kt_tensor *indices = any_indices(gen), *updates = ir_gather(x, indices, axis);
    if (most_elements_of(updates) > gen->most_elements) return NULL;
    updates = chance(gen->r, 30) ? ir_binary(OP_add, updates, updates)
                                 : tensor_of_type(gen, updates->type);
    return ir_scatter(combiner, x, indices, updates, axis);
}

/* Reducing */

kt_tensor *step_reduce(generator *gen, kt_tensor *x) {
    kt_ints axes = some_axes(gen, x, (int64_t[KT_MAX_RANK]){0});
    bool takes_first_tie = chance(gen->r, 30);
    kt_tensor *y = (takes_first_tie ? ir_reduce_first_tie : ir_reduce)(any_combiner(gen), x, axes);
    if (chance(gen->r, 65) || y->is_poison) return y;
    PUSH(&gen->g->memory, gen->pool, y);
    return ir_binary(ONE_OF(gen->r, OP_sub, OP_mul, OP_max), x, ir_keep_axes(y, axes));
}

static kt_tensor *step_cumulative(generator *gen, kt_tensor *x) {
    ir_op combiner = any_combiner(gen);
    return ir_cumulative(combiner, x, any_axis(gen, x));
}

static kt_tensor *step_argsort(generator *gen, kt_tensor *x) {
    bool descending = chance(gen->r, 50);
    return ir_argsort(x, any_axis(gen, x), descending);
}

kt_tensor *step_dot(generator *gen, kt_tensor *x) {
    enum { SUMMED = KT_MAX_RANK };
    kt_dim sizes[IR_MAX_LABELS];
    int64_t left[KT_MAX_RANK], right[KT_MAX_RANK], order[KT_MAX_RANK];
    int rank = 0, right_rank = 0, sure = chance(gen->r, 90) ? any_axis(gen, x) : -1;
    for (int axis = 0; axis < x->type.rank; axis++) {
        bool is_summed = axis == sure || chance(gen->r, 20);
        left[axis] = is_summed ? SUMMED + axis : rank++;
        sizes[left[axis]] = x->type.dims[axis];
        if (is_summed || chance(gen->r, 20)) right[right_rank++] = left[axis];
    }
    int64_t products = most_elements_of(x);
    for (int added = ONE_OF(gen->r, 0, 1, 1, 1, 1, 2); added; added--) {
        sizes[rank] = any_size(gen);
        products *= dim_highest(&gen->g->dims, sizes[rank]);
        right[right_rank++] = rank++;
    }
    if (products > MOST_PRODUCTS_PER_ELEMENT * gen->most_elements) return NULL;
    if (chance(gen->r, 50)) shuffle(gen, right, right_rank);
    ir_type type = {x->type.dtype, right_rank};
    for (int axis = 0; axis < right_rank; axis++)
        type.dims[axis] = sizes[right[axis]];

    for (int label = 0; label < rank; label++)
        order[label] = label;
    if (chance(gen->r, 30)) shuffle(gen, order, rank);
    for (int axis = 0; axis < x->type.rank; axis++)
        if (left[axis] < rank) left[axis] = order[left[axis]];
    for (int axis = 0; axis < right_rank; axis++)
        if (right[axis] < rank) right[axis] = order[right[axis]];
    kt_tensor *other = tensor_of_type(gen, type);
    kt_ints own = {x->type.rank, left}, others = {right_rank, right};
    return chance(gen->r, 70) ? ir_dot(x, own, other, others, rank)
                              : ir_dot(other, others, x, own, rank);
}

/* A transposed convolution, with its operands' axes in any order. */
static kt_tensor *step_fold_products(generator *gen, kt_tensor *x) {
    sliding s = any_sliding(gen, x->type.rank);
    if (chance(gen->r, 60)) s.stride[0] = s.stride[1] = 1;
    kt_tensor *windows = ir_windows(x, SLIDING(s));
    if (windows->is_poison || most_elements_of(windows) > 4 * gen->most_elements) return NULL;
    int rank = windows->type.rank, first_tap = s.axis + (int)s.count,
        summed = between(gen->r, 1, 5);
    int64_t labels[2][KT_MAX_RANK];
    kt_tensor *operands[2];
    size_t counts[2] = {0};
    for (int axis = 0; axis <= rank; axis++) {
        bool is_shared = axis == rank || chance(gen->r, 10);
        int side = (axis >= first_tap) ^ chance(gen->r, 5);
        labels[side][counts[side]++] = axis;
        if (is_shared) labels[!side][counts[!side]++] = axis;
    }
    for (int side = 0; side < 2; side++) {
        if (chance(gen->r, 25)) shuffle(gen, labels[side], (int)counts[side]);
        ir_type type = {x->type.dtype, (int)counts[side]};
        for (int axis = 0; axis < type.rank; axis++)
            type.dims[axis] =
                labels[side][axis] == rank ? summed : windows->type.dims[labels[side][axis]];
        operands[side] = tensor_of_type(gen, type);
    }
    int a = below(gen->r, 2), b = !a;
    kt_tensor *products = ir_dot(operands[a], (kt_ints){counts[a], labels[a]}, operands[b],
                                 (kt_ints){counts[b], labels[b]}, rank);
    kt_tensor *y = ir_fold(products, ir_shape(x), SLIDING(s));
    if (chance(gen->r, 40)) return y;
    int start = below(gen->r, 3), cut = start + below(gen->r, 3);
    return ir_slice_axis(y, s.axis, start, dim_sub(&gen->g->dims, y->type.dims[s.axis], cut));
}

/* Keeping the type */

static kt_tensor *step_shift(generator *gen, kt_tensor *x) {
    int axis = any_axis(gen, x);
    kt_dim edge[KT_MAX_RANK] = {0};
    edge[axis] = between(gen->r, 1, 2);
    kt_ints edges = {x->type.rank, edge};
    kt_tensor *padded = ir_pad(x, ir_number_like(x, 0), edges, edges, KT_EMPTY);
    return ir_slice_axis(padded, axis, below(gen->r, 2 * edge[axis] + 1), x->type.dims[axis]);
}

/* As the gradients of two slices are added up. */
static kt_tensor *step_add_paddings(generator *gen, kt_tensor *x) {
    int axis = any_axis(gen, x);
    kt_dim size = x->type.dims[axis], before[KT_MAX_RANK] = {0}, after[KT_MAX_RANK] = {0};
    kt_tensor *total = NULL;
    for (int count = between(gen->r, 2, 4); count && dim_is_constant(size); count--) {
        ir_type part = x->type;
        part.dims[axis] = below(gen->r, size / 2 + 1);
        before[axis] = below(gen->r, size - part.dims[axis] + 1);
        after[axis] = size - part.dims[axis] - before[axis];
        kt_tensor *padded =
            ir_pad(tensor_of_type(gen, part), ir_number_like(x, 0), (kt_ints){part.rank, before},
                   (kt_ints){part.rank, after}, KT_EMPTY);
        total = total ? ir_binary(OP_add, total, padded) : padded;
    }
    return total;
}

static kt_tensor *step_scramble(generator *gen, kt_tensor *x) {
    return ir_reshape(step_transpose(gen, x), ir_shape(x));
}

static kt_tensor *step_mix(generator *gen, kt_tensor *x) {
    int axis = any_axis(gen, x), rank = x->type.rank;
    kt_dim size = x->type.dims[axis];
    int64_t labels[KT_MAX_RANK];
    for (int i = 0; i < rank; i++)
        labels[i] = i == axis ? rank : i;
    if (most_elements_of(x) * dim_highest(&gen->g->dims, size) >
        MOST_PRODUCTS_PER_ELEMENT * gen->most_elements)
        return NULL;
    kt_tensor *square = tensor_of_type(gen, (ir_type){x->type.dtype, 2, {size, size}});
    return ir_dot(x, (kt_ints){rank, labels}, square, KT_INTS(rank, axis), rank);
}

kt_tensor *successor(generator *gen, kt_tensor *x) {
    static kt_tensor *(*const keepers[])(generator *, kt_tensor *) = {
        step_scatter,    step_scatter,    step_scatter, step_arithmetic,
        step_arithmetic, step_cumulative, step_reverse, step_shift,
        step_scramble,   step_mix,        step_fold,    step_reduce,
    };
    for (int count = ONE_OF(gen->r, 1, 1, 2, 3); count && !ir_failed(gen->g); count--) {
        size_t pool = gen->pool.count;
        kt_tensor *y = keepers[below(gen->r, COUNT_OF(keepers))](gen, x);
        gen->pool.count = pool;
        if (y && !ir_failed(gen->g) && ir_type_equal(&y->type, &x->type))
            PUSH(&gen->g->memory, gen->pool, x = y);
        kt_graph_clear_error(gen->g);
    }
    return x;
}

/* Choosing */

static const struct {
    int weight;
    kt_tensor *(*run)(generator *, kt_tensor *);
} steps[] = {
    {22, step_arithmetic}, {14, step_elementwise},  {6, step_reshape},    {2, step_broadcast},
    {5, step_transpose},   {2, step_reverse},       {5, step_slice},      {3, step_pad},
    {4, step_concatenate}, {3, step_windows},       {2, step_fold},       {3, step_gather},
    {4, step_scatter},     {8, step_reduce},        {2, step_cumulative}, {1, step_argsort},
    {10, step_dot},        {5, step_unusual},       {2, step_cond},       {4, step_scan},
    {1, step_loop},        {2, step_fold_products}, {3, successor},       {2, step_add_paddings},
    {2, step_measure},
};

static bool try_step(generator *gen) {
    size_t kind, pool = gen->pool.count, requirements = gen->g->requirements.count;
    do
        kind = below(gen->r, COUNT_OF(steps));
    while (below(gen->r, steps[0].weight) >= steps[kind].weight);

    kt_tensor *x = any_tensor(gen), *y = x->is_poison ? NULL : steps[kind].run(gen, x);
    bool is_good = y && y != x && !ir_failed(gen->g) && y->type.rank <= MOST_RANK &&
                   most_elements_of(y) <= gen->most_elements &&
                   (gen->g->requirements.count == requirements || chance(gen->r, 30));
    if (is_good) {
        PUSH(&gen->g->memory, gen->pool, y);
    } else {
        kt_graph_clear_error(gen->g);
        gen->pool.count = pool;
    }
    return is_good;
}

void add_steps(generator *gen, int count) {
    for (int tries = 8 * count; count && tries && !ir_failed(gen->g); tries--)
        count -= try_step(gen);
}
