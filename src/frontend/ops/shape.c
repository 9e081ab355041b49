/* Changing shapes. Apart from joining, all of these are views. */
#include "keratin/shape.h"

#include <inttypes.h>
#include <string.h>

#include "frontend/api.h"
#include "frontend/data_sizes.h"
#include "frontend/lists.h"

/* `x` with its `count` axes from `axis` on replaced by `sizes`. */
static kt_tensor *reshape_axes(kt_tensor *x, int axis, int count, kt_ints sizes) {
    if (ir_failed(x->graph)) return &x->graph->poison;
    kt_dim shape[2 * KT_MAX_RANK];
    size_t after = x->type.rank - axis - count;
    memcpy(shape, x->type.dims, axis * sizeof(kt_dim));
    memcpy(shape + axis, sizes.items, sizes.count * sizeof(kt_dim));
    memcpy(shape + axis + sizes.count, x->type.dims + axis + count, after * sizeof(kt_dim));
    return ir_reshape(x, (kt_ints){axis + sizes.count + after, shape});
}

static kt_tensor *insert_axis(kt_tensor *x, int axis) {
    return reshape_axes(x, axis, 0, KT_SHAPE(1));
}

/* `x` with a new axis, along which it stands `count` times. */
static kt_tensor *copies_along(kt_tensor *x, int axis, kt_dim count) {
    x = insert_axis(x, axis);
    if (x->is_poison) return x;
    ir_type type = x->type;
    type.dims[axis] = count;
    return ir_broadcast(x, (kt_ints){type.rank, type.dims});
}

/* Where the one -1 among `sizes` is; their count if there is none. */
static size_t find_wildcard(kt_graph *g, kt_ints sizes) {
    size_t found = sizes.count;
    for (size_t i = 0; i < sizes.count; i++) {
        if (sizes.items[i] != -1) {
            ir_require_at_least(g, sizes.items[i], 0, "a size");
            continue;
        }
        if (found < sizes.count) ir_fail(g, "only one size may be -1");
        found = i;
    }
    return found;
}

kt_tensor *kt_reshape(kt_tensor *x, kt_ints shape) {
    API_OP(x);
    if (!api_check_ints(g, shape, "the shape")) return &g->poison;
    ir_type type = ir_type_of(g, x->type.dtype, shape);
    size_t wildcard = find_wildcard(g, shape);
    if (wildcard < shape.count) {
        type.dims[wildcard] = 1;
        kt_dim known = ir_element_count(g, &type);
        if (known == 0) ir_fail(g, "a size of -1 beside a size of 0 could be anything");
        type.dims[wildcard] = dim_div(&g->dims, ir_element_count(g, &x->type), known);
    }
    return ir_reshape(x, (kt_ints){type.rank, type.dims});
}

kt_tensor *kt_flatten(kt_tensor *x) {
    API_OP(x);
    return ir_reshape(x, KT_SHAPE(ir_element_count(g, &x->type)));
}

kt_tensor *kt_batch_flatten(kt_tensor *x) {
    API_OP(x);
    if (!x->type.rank) return ir_fail(g, "a scalar has no batch axis");
    kt_dim features = dim_product(&g->dims, x->type.dims + 1, x->type.rank - 1);
    return ir_reshape(x, KT_SHAPE(x->type.dims[0], features));
}

kt_tensor *kt_expand_dims(kt_tensor *x, const kt_axis_options *options) {
    API_OP(x);
    API_OPTIONS(kt_axis_options, given, options);
    return insert_axis(x, api_optional_axis(g, given.axis, -1, x->type.rank + 1));
}

kt_tensor *kt_squeeze(kt_tensor *x, int64_t axis) {
    API_OP(x);
    int at = api_axis(g, axis, x->type.rank);
    ir_require_equal(g, x->type.dims[at], 1, "the squeezed size and 1");
    return reshape_axes(x, at, 1, KT_EMPTY);
}

kt_tensor *kt_transpose(kt_tensor *x) {
    API_OP(x);
    int64_t order[KT_MAX_RANK];
    for (int axis = 0; axis < x->type.rank; axis++)
        order[axis] = x->type.rank - 1 - axis;
    return ir_transpose(x, (kt_ints){x->type.rank, order});
}

kt_tensor *kt_permute_dimensions(kt_tensor *x, kt_ints pattern) {
    API_OP(x);
    int64_t storage[KT_MAX_RANK];
    return ir_transpose(x, api_axes(g, pattern, x->type.rank, storage));
}

kt_tensor *kt_reverse(kt_tensor *x, kt_ints axes) {
    API_OP(x);
    int64_t storage[KT_MAX_RANK];
    return ir_reverse(x, api_axes(g, axes, x->type.rank, storage));
}

kt_tensor *kt_broadcast_to(kt_tensor *x, kt_ints shape) {
    API_OP(x);
    return ir_broadcast(x, shape);
}

/* Joining */

kt_tensor *kt_concatenate(kt_list tensors, const kt_axis_options *options) {
    API_BEGIN(NULL, tensors);
    if (call.poison) return call.poison;
    API_OPTIONS(kt_axis_options, given, options);
    int axis = api_optional_axis(g, given.axis, -1, tensors.items[0]->type.rank);
    kt_list parts = api_read_list(g, tensors);
    return ir_failed(g) ? &g->poison : concatenate_parts(parts, axis);
}

kt_tensor *kt_stack(kt_list tensors, const kt_axis_options *options) {
    API_BEGIN(NULL, tensors);
    if (call.poison) return call.poison;
    API_OPTIONS(kt_axis_options, given, options);
    int rank = tensors.items[0]->type.rank, axis = api_optional_axis(g, given.axis, 0, rank + 1);
    VECTOR(kt_tensor *) parts = {0};
    FOR_EACH (x, tensors) {
        if ((*x)->type.rank != rank)
            return ir_fail(g, "the ranks differ: %d and %d", rank, (*x)->type.rank);
        PUSH(&g->memory, parts, insert_axis(api_read(*x), axis));
    }
    return ir_failed(g) ? &g->poison : ir_concatenate((kt_list){parts.count, parts.items}, axis);
}

/* Splitting */

#define API_SPLIT(x, axis_name, options)          \
    API_BEGIN(NULL, KT_LIST(x));                  \
    if (call.poison) return failed_list();        \
    API_READ(x);                                  \
    API_OPTIONS(kt_axis_options, given, options); \
    int axis_name = api_optional_axis(g, given.axis, 0, (x)->type.rank)

/* Room for the parts; NULL after an error. */
static kt_tensor **new_parts(kt_graph *g, size_t count) {
    if (count > MOST_PARTS) ir_fail(g, "%zu parts are above the limit of %d", count, MOST_PARTS);
    return ir_failed(g) ? NULL : NEW_ARRAY(&g->memory, kt_tensor *, count);
}

static kt_list finish_parts(kt_graph *g, size_t count, kt_tensor **parts) {
    return ir_failed(g) ? failed_list() : (kt_list){count, parts};
}

kt_list kt_split(kt_tensor *x, int64_t count, const kt_axis_options *options) {
    API_SPLIT(x, axis, options);
    if (count < 1) ir_fail(g, "the count must be positive, not %" PRId64, count);
    kt_tensor **parts = new_parts(g, count);
    if (!parts) return failed_list();
    kt_dim whole = x->type.dims[axis], size = dim_div(&g->dims, whole, count);
    ir_require_equal(g, whole, dim_mul(&g->dims, size, count), "the size and its equal parts' sum");
    for (int64_t i = 0; i < count; i++)
        parts[i] = ir_slice_axis(x, axis, dim_mul(&g->dims, size, i), size);
    return finish_parts(g, count, parts);
}

kt_list kt_split_sizes(kt_tensor *x, kt_ints sizes, const kt_axis_options *options) {
    API_SPLIT(x, axis, options);
    if (!sizes.items) {
        ir_fail(g, "the list of sizes is NULL");
        return failed_list();
    }
    kt_tensor **parts = new_parts(g, sizes.count);
    if (!parts || !ir_check_sizes(g, sizes)) return failed_list();
    size_t wildcard = find_wildcard(g, sizes);
    kt_dim whole = x->type.dims[axis], known = 0;
    for (size_t i = 0; i < sizes.count; i++)
        if (i != wildcard) known = dim_add(&g->dims, known, sizes.items[i]);
    if (wildcard == sizes.count) ir_require_equal(g, whole, known, "the size and its parts' sum");

    kt_dim start = 0;
    for (size_t i = 0; i < sizes.count; i++) {
        kt_dim size = i == wildcard ? dim_sub(&g->dims, whole, known) : sizes.items[i];
        parts[i] = ir_slice_axis(x, axis, start, size);
        start = dim_add(&g->dims, start, size);
    }
    return finish_parts(g, sizes.count, parts);
}

kt_list kt_unstack(kt_tensor *x, const kt_axis_options *options) {
    API_SPLIT(x, axis, options);
    kt_dim count = x->type.dims[axis];
    if (!dim_is_constant(count)) ir_fail(g, "the size %s is open", DIM_TEXT(&g->dims, count));
    kt_tensor **parts = new_parts(g, count);
    for (int64_t i = 0; parts && i < count; i++)
        parts[i] = reshape_axes(ir_slice_axis(x, axis, i, 1), axis, 1, KT_EMPTY);
    return finish_parts(g, count, parts);
}

/* Repeating */

/* Lengthens `axis` by merging it with a new axis of copies, which goes at `axis` or right after. */
static kt_tensor *repeat_axis(kt_tensor *x, int axis, int copies_at, kt_dim count) {
    if (count == 1) return ir_unless_failed(x);
    kt_tensor *copies = copies_along(x, copies_at, count);
    kt_dim merged =
        dim_product(&x->graph->dims, copies->type.dims + axis, copies->is_poison ? 0 : 2);
    return reshape_axes(copies, axis, 2, KT_SHAPE(merged));
}

kt_tensor *kt_repeat(kt_tensor *x, kt_dim n) {
    API_OP(x);
    if (x->type.rank != 2) return ir_fail(g, "the rank must be 2, not %d", x->type.rank);
    return copies_along(x, 1, n);
}

kt_tensor *kt_repeat_elements(kt_tensor *x, kt_dim rep, int64_t axis) {
    API_OP(x);
    int at = api_axis(g, axis, x->type.rank);
    return repeat_axis(x, at, at + 1, rep);
}

kt_tensor *kt_tile(kt_tensor *x, kt_ints n) {
    API_OP(x);
    if (!api_check_ints(g, n, "the list of counts")) return &g->poison;
    if (n.count != (size_t)x->type.rank)
        return ir_fail(g, "needs a count for each of the %d axes, not %zu", x->type.rank, n.count);
    for (int axis = 0; axis < x->type.rank; axis++)
        x = repeat_axis(x, axis, axis, n.items[axis]);
    return x;
}
