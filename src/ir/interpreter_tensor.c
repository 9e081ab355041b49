/* The ops that move and combine elements. No result here is empty, though an operand may be. */
#include <math.h>
#include <stdlib.h>

#include "ir/interpreter_rules.h"

static const ir_type *operand_type(const ir_step *s, size_t index) {
    return &ir_input(s->node, index)->type;
}

/* Layouts and walks */

/* The element at `coordinates` lies at start + sum(coordinates * strides). */
typedef struct {
    int64_t start;
    int64_t strides[IR_MAX_LABELS];
} layout;

static layout dense(const ir_type *type) {
    layout result = {0};
    int64_t stride = elements_of(type) != 0;
    for (int axis = type->rank - 1; axis >= 0; axis--) {
        result.strides[axis] = stride;
        stride *= type->dims[axis];
    }
    return result;
}

enum { WALKED_LAYOUTS = 3 };

/* Visits each coordinate of a shape in row-major order, keeping its place in some layouts. */
typedef struct {
    int rank;
    const int64_t *sizes;
    layout layouts[WALKED_LAYOUTS];
    int64_t coordinates[IR_MAX_LABELS];
    int64_t at[WALKED_LAYOUTS];
} walk;

static bool walk_begin(walk *w) {
    for (int k = 0; k < WALKED_LAYOUTS; k++)
        w->at[k] = w->layouts[k].start;
    for (int axis = 0; axis < w->rank; axis++)
        if (w->sizes[axis] == 0) return false;
    return true;
}

static inline bool walk_next(walk *w) {
    for (int axis = w->rank - 1; axis >= 0; axis--) {
        bool wraps = w->coordinates[axis] + 1 == w->sizes[axis];
        int64_t move = wraps ? -w->coordinates[axis] : 1;
        w->coordinates[axis] += move;
        for (int k = 0; k < WALKED_LAYOUTS; k++)
            w->at[k] += move * w->layouts[k].strides[axis];
        if (!wraps) return true;
    }
    return false;
}

static void copy_elements(const ir_type *shape, char *to, layout to_layout, const char *from,
                          layout from_layout) {
    size_t size = kt_dtype_size(shape->dtype);
    walk w = {shape->rank, shape->dims, {to_layout, from_layout}};
    for (bool more = walk_begin(&w); more; more = walk_next(&w))
        memcpy(to + w.at[0] * size, from + w.at[1] * size, size);
}

/* A tensor seen as [outer, size, inner], around one of its axes. */
typedef struct {
    int64_t outer, size, inner;
} lines;

static lines lines_along(const ir_type *type, int64_t axis) {
    return (lines){elements_between(type, 0, (int)axis), type->dims[axis],
                   elements_between(type, (int)axis + 1, type->rank)};
}

static int64_t place(lines x, int64_t outer, int64_t position, int64_t inner) {
    return (outer * x.size + position) * x.inner + inner;
}

/* Sources */

static void store_integer(const ir_step *s, int64_t index, int64_t value) {
    kt_dtype dtype = s->node->type.dtype;
    scalar_store(dtype, s->result, index, scalar_cast(dtype, KT_I64, (scalar){.i = value}));
}

kt_status interpret_iota(const ir_step *s) {
    lines x = lines_along(&s->node->type, ir_single(s->node->iota.axis));
    for (int64_t i = 0; i < x.outer * x.size * x.inner; i++)
        store_integer(s, i, i / x.inner % x.size);
    return KT_OK;
}

kt_status interpret_size(const ir_step *s) {
    store_integer(s, 0, ir_single(s->node->size.value));
    return KT_OK;
}

/* Moving data */

static kt_status read_view(const ir_step *s, layout view) {
    copy_elements(&s->node->type, s->result, dense(&s->node->type), s->operands[0], view);
    return KT_OK;
}

kt_status interpret_reshape(const ir_step *s) {
    copy_tensor(s->result, s->operands[0], &s->node->type);
    return KT_OK;
}

kt_status interpret_broadcast(const ir_step *s) {
    const ir_type *x = operand_type(s, 0);
    layout source = dense(x), view = {0};
    for (int axis = 0; axis < x->rank; axis++)
        if (x->dims[axis] != 1)
            view.strides[s->node->type.rank - x->rank + axis] = source.strides[axis];
    return read_view(s, view);
}

kt_status interpret_transpose(const ir_step *s) {
    layout source = dense(operand_type(s, 0)), view = {0};
    for (int axis = 0; axis < s->node->type.rank; axis++)
        view.strides[axis] = source.strides[s->node->transpose.order.items[axis]];
    return read_view(s, view);
}

kt_status interpret_reverse(const ir_step *s) {
    layout view = dense(&s->node->type);
    FOR_EACH (axis, s->node->reverse.axes) {
        view.start += (s->node->type.dims[*axis] - 1) * view.strides[*axis];
        view.strides[*axis] *= -1;
    }
    return read_view(s, view);
}

kt_status interpret_slice(const ir_step *s) {
    layout view = dense(operand_type(s, 0));
    for (int axis = 0; axis < s->node->type.rank; axis++) {
        view.start += s->node->slice.start.items[axis] * view.strides[axis];
        view.strides[axis] *= s->node->slice.step.items[axis];
    }
    return read_view(s, view);
}

/* Where the windows of a `windows` or a `fold` lie in a tensor of type `whole`. */
static layout window_layout(const kt_tensor *node, const ir_type *whole) {
    int first = (int)ir_single(node->windows.axis), count = (int)node->windows.window.count;
    layout source = dense(whole), view = source;
    for (int i = 0; i < count; i++) {
        view.strides[first + i] = source.strides[first + i] * node->windows.stride.items[i];
        view.strides[first + count + i] =
            source.strides[first + i] * node->windows.dilation.items[i];
    }
    for (int axis = first + count; axis < whole->rank; axis++)
        view.strides[axis + count] = source.strides[axis];
    return view;
}

kt_status interpret_windows(const ir_step *s) {
    return read_view(s, window_layout(s->node, operand_type(s, 0)));
}

kt_status interpret_pad(const ir_step *s) {
    const ir_type *x = operand_type(s, 0);
    layout inside = dense(&s->node->type);
    copy_elements(&s->node->type, s->result, inside, s->operands[1], (layout){0});
    for (int axis = 0; axis < x->rank; axis++) {
        inside.start += s->node->pad.before.items[axis] * inside.strides[axis];
        inside.strides[axis] *= s->node->pad.between.items[axis] + 1;
    }
    copy_elements(x, s->result, inside, s->operands[0], dense(x));
    return KT_OK;
}

kt_status interpret_concatenate(const ir_step *s) {
    int64_t axis = ir_single(s->node->concatenate.axis);
    layout rest = dense(&s->node->type);
    for (size_t k = 0; k < s->node->operand_count; k++) {
        const ir_type *part = operand_type(s, k);
        copy_elements(part, s->result, rest, s->operands[k], dense(part));
        rest.start += part->dims[axis] * rest.strides[axis];
    }
    return KT_OK;
}

/* Element `i` of the second operand, clamped below `size`. */
static int64_t clamped_index(const ir_step *s, int64_t i, int64_t size) {
    kt_dtype dtype = operand_type(s, 1)->dtype;
    scalar index = scalar_load(dtype, s->operands[1], i);
    if (dtype_is_signed(dtype) && index.i < 0) return 0;
    return index.u < (uint64_t)size ? index.i : size - 1;
}

kt_status interpret_gather(const ir_step *s) {
    lines x = lines_along(operand_type(s, 0), ir_single(s->node->gather.axis));
    int64_t count = elements_of(operand_type(s, 1));
    size_t size = kt_dtype_size(s->node->type.dtype);
    char *out = s->result;
    for (int64_t outer = 0; outer < x.outer; outer++) {
        for (int64_t i = 0; i < count; i++, out += x.inner * size) {
            int64_t from = place(x, outer, clamped_index(s, i, x.size), 0);
            memcpy(out, (const char *)s->operands[0] + from * size, x.inner * size);
        }
    }
    return KT_OK;
}

/* Combining. The totals are scalars, so floats accumulate in f64 and are rounded once. */

/* NULL if memory ran out. */
static scalar *widened(const ir_type *type, const void *data) {
    int64_t count = elements_of(type);
    scalar *values = calloc(MAX(count, 1), sizeof *values);
    for (int64_t i = 0; values && i < count; i++)
        values[i] = scalar_load(type->dtype, data, i);
    return values;
}

/* NULL if memory ran out. */
static scalar *new_totals(const ir_step *s, ir_op combiner) {
    int64_t count = elements_of(&s->node->type);
    scalar *totals = calloc(count, sizeof *totals);
    scalar neutral = ir_neutral(combiner, s->node->type.dtype);
    for (int64_t i = 0; totals && i < count; i++)
        totals[i] = neutral;
    return totals;
}

/* Rounds the totals into the result, and frees them. */
static kt_status store_totals(const ir_step *s, scalar *totals) {
    for (int64_t i = 0, count = elements_of(&s->node->type); i < count; i++)
        scalar_store(s->node->type.dtype, s->result, i, totals[i]);
    free(totals);
    return KT_OK;
}

/* Combines each element of the operand into its place in the result. */
static kt_status accumulate(const ir_step *s, ir_op combiner, layout places) {
    const ir_type *x = operand_type(s, 0);
    scalar *totals = new_totals(s, combiner);
    if (!totals) return KT_ERROR_MEMORY;
    walk w = {x->rank, x->dims, {places, dense(x)}};
    for (bool more = walk_begin(&w); more; more = walk_next(&w)) {
        scalar value = scalar_load(x->dtype, s->operands[0], w.at[1]);
        totals[w.at[0]] = interpreter_combine(combiner, x->dtype, totals[w.at[0]], value);
    }
    return store_totals(s, totals);
}

kt_status interpret_fold(const ir_step *s) {
    return accumulate(s, OP_add, window_layout(s->node, &s->node->type));
}

kt_status interpret_reduce(const ir_step *s) {
    kt_ints axes = s->node->reduce.axes;
    layout result = dense(&s->node->type), places = {0};
    size_t removed = 0;
    for (int axis = 0; axis < operand_type(s, 0)->rank; axis++) {
        if (removed < axes.count && axes.items[removed] == axis)
            removed++;
        else
            places.strides[axis] = result.strides[axis - removed];
    }
    return accumulate(s, ir_single(s->node->reduce.combiner), places);
}

kt_status interpret_cumulative(const ir_step *s) {
    const ir_type *type = &s->node->type;
    ir_op combiner = ir_single(s->node->cumulative.combiner);
    lines x = lines_along(type, ir_single(s->node->cumulative.axis));
    scalar *totals = widened(type, s->operands[0]);
    if (!totals) return KT_ERROR_MEMORY;
    for (int64_t outer = 0; outer < x.outer; outer++)
        for (int64_t i = place(x, outer, 1, 0); i < place(x, outer + 1, 0, 0); i++)
            totals[i] = interpreter_combine(combiner, type->dtype, totals[i - x.inner], totals[i]);
    return store_totals(s, totals);
}

kt_status interpret_scatter(const ir_step *s) {
    const ir_type *type = &s->node->type;
    ir_op combiner = ir_single(s->node->scatter.combiner);
    lines x = lines_along(type, ir_single(s->node->scatter.axis));
    int64_t count = elements_of(operand_type(s, 1)), next = 0;
    scalar *totals = widened(type, s->operands[0]);
    if (!totals) return KT_ERROR_MEMORY;
    for (int64_t outer = 0; outer < x.outer; outer++) {
        for (int64_t i = 0; i < count; i++) {
            scalar *row = totals + place(x, outer, clamped_index(s, i, x.size), 0);
            for (int64_t inner = 0; inner < x.inner; inner++) {
                scalar update = scalar_load(type->dtype, s->operands[2], next++);
                row[inner] = combiner == OP_identity
                                 ? update
                                 : interpreter_combine(combiner, type->dtype, row[inner], update);
            }
        }
    }
    return store_totals(s, totals);
}

/* Walks over every label at once: the result's axes, then the summed ones. */
static void add_products(const ir_step *s, scalar *totals, const scalar *a, const scalar *b) {
    int64_t sizes[IR_MAX_LABELS];
    for (int label = 0; label < IR_MAX_LABELS; label++)
        sizes[label] = 1;
    walk w = {0, sizes, {dense(&s->node->type)}};
    for (int side = 0; side < 2; side++) {
        const ir_type *x = operand_type(s, side);
        layout source = dense(x);
        for (int axis = 0; axis < x->rank; axis++) {
            int label = (int)ir_dot_labels(s->node, side).items[axis];
            sizes[label] = x->dims[axis];
            w.layouts[1 + side].strides[label] = source.strides[axis];
            w.rank = MAX(w.rank, label + 1);
        }
    }
    bool is_float = dtype_is_float(s->node->type.dtype);
    int last = w.rank ? --w.rank : 0; /* a plain loop is several times as fast as a walk */
    int64_t to = w.layouts[0].strides[last], left = w.layouts[1].strides[last],
            right = w.layouts[2].strides[last];
    for (bool more = walk_begin(&w); more; more = walk_next(&w)) {
        for (int64_t i = 0; i < sizes[last]; i++) {
            scalar *total = &totals[w.at[0] + i * to];
            if (is_float)
                total->f += a[w.at[1] + i * left].f * b[w.at[2] + i * right].f;
            else
                total->u += a[w.at[1] + i * left].u * b[w.at[2] + i * right].u;
        }
    }
}

kt_status interpret_dot(const ir_step *s) {
    scalar *a = widened(operand_type(s, 0), s->operands[0]);
    scalar *b = widened(operand_type(s, 1), s->operands[1]);
    scalar *totals = a && b ? new_totals(s, OP_add) : NULL;
    if (totals) add_products(s, totals, a, b);
    free(a);
    free(b);
    return totals ? store_totals(s, totals) : KT_ERROR_MEMORY;
}

/* Sorting */

typedef struct {
    uint64_t key;
    int64_t position;
} ranked;

static int by_key_then_position(const void *left, const void *right) {
    const ranked *a = left, *b = right;
    if (a->key != b->key) return a->key < b->key ? -1 : 1;
    return (a->position > b->position) - (a->position < b->position);
}

/* An unsigned number that orders as the value does, with both zeros equal and NaN highest. */
static uint64_t sort_key(kt_dtype dtype, scalar value) {
    const uint64_t sign = (uint64_t)1 << 63;
    if (!dtype_is_float(dtype)) return dtype_is_signed(dtype) ? value.u ^ sign : value.u;
    if (isnan(value.f)) return UINT64_MAX;
    return value.f < 0 ? ~value.u : value.u | sign;
}

kt_status interpret_argsort(const ir_step *s) {
    kt_dtype dtype = operand_type(s, 0)->dtype;
    lines x = lines_along(&s->node->type, ir_single(s->node->argsort.axis));
    bool descending = ir_single(s->node->argsort.descending);
    ranked *line = calloc(x.size, sizeof *line);
    if (!line) return KT_ERROR_MEMORY;
    for (int64_t outer = 0; outer < x.outer; outer++) {
        for (int64_t inner = 0; inner < x.inner; inner++) {
            for (int64_t i = 0; i < x.size; i++) {
                scalar value = scalar_load(dtype, s->operands[0], place(x, outer, i, inner));
                uint64_t key = sort_key(dtype, value);
                line[i] = (ranked){descending ? ~key : key, i};
            }
            qsort(line, x.size, sizeof *line, by_key_then_position);
            for (int64_t i = 0; i < x.size; i++)
                store_integer(s, place(x, outer, i, inner), line[i].position);
        }
    }
    free(line);
    return KT_OK;
}
