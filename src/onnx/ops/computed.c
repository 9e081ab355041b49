#include "onnx/ops/computed.h"

#include "onnx/ops/rules.h"

enum { MOST_MEASURED = 64, MOST_FOLLOWED = 256 };

/* One element of an input. */
typedef struct {
    bool is_known;
    kt_dim size;       /* if it is known */
    kt_tensor *scalar; /* an i64 */
} element;

static element element_of(const node *n, size_t index, size_t at) {
    element e = {
        .scalar = kt_prim_cast(onnx_at(kt_flatten(node_input(n, index)), 0, (kt_dim)at), KT_I64)};
    e.is_known = onnx_known_element(n->im, n->inputs[index], (int64_t)at, &e.size);
    return e;
}

static size_t count_of(const node *n, size_t index) {
    int64_t count = value_count(node_value(n, index));
    REQUIRE(n, count >= 0 && count <= MOST_MEASURED, "'%s' must be a short list of whole numbers",
            n->proto->input[index]);
    return (size_t)count;
}

static kt_tensor *is_number(kt_tensor *x, double number) {
    return kt_equal(x, kt_scalar_like(x, number));
}

static kt_tensor *is_negative(kt_tensor *x) {
    return kt_less(x, kt_scalar_like(x, 0));
}

/* Whether it would be a constant if the model's inputs were. */
static bool follows_from_inputs(importer *im, const value *v, map *seen, int depth) {
    if (!v || v->constancy != VARYING || v->contents || map_get_at(seen, v)) return true;
    map_put_at(&im->memory, seen, v, (void *)v);
    if (!value_is_small(v) || depth == MOST_FOLLOWED) return false;
    if (!v->maker) return v->source != NULL;
    for (size_t i = 0; i < v->maker->input_count; i++)
        if (!follows_from_inputs(im, v->maker->inputs[i], seen, depth + 1)) return false;
    return v->maker->op->fold != FOLD_NEVER;
}

bool node_is_computed(const node *n, size_t index) {
    if (!node_has(n, index)) return false;
    const value *v = n->inputs[index];
    if (v->constancy != VARYING || v->contents || value_count(v) <= 0) return false;
    return !n->im->options.needs_constant || !follows_from_inputs(n->im, v, &(map){0}, 0);
}

kt_ints node_measured_sizes(const node *n, size_t index, kt_dim maximum) {
    if (!node_is_computed(n, index)) return node_sizes(n, index);
    size_t count = count_of(n, index);
    kt_dim *sizes = NEW_ARRAY(&n->im->memory, kt_dim, count);
    for (size_t i = 0; i < count; i++) {
        element e = element_of(n, index, i);
        sizes[i] = e.is_known ? e.size : kt_dim_measure(e.scalar, maximum);
    }
    onnx_check(n->im);
    return (kt_ints){count, sizes};
}

kt_dim node_measured_size(const node *n, size_t index, kt_dim maximum) {
    bool is_one = value_count(node_value(n, index)) == 1;
    return is_one ? node_measured_sizes(n, index, maximum).items[0] : node_size(n, index);
}

static size_t rank_in(const node *n, size_t index) {
    size_t rank = count_of(n, index);
    REQUIRE(n, rank <= KT_MAX_RANK, "rank %zu is above the limit of %d", rank, KT_MAX_RANK);
    return rank;
}

/* Reshape */

/* Memory is planned for the product of the bounds, so the element count serves only while small. */
static kt_dim bound_of_each(kt_dim total, size_t unknowns) {
    const double most_planned = 0x1p24;
    bool is_small =
        kt_dim_is_constant(total) && pow((double)total, (double)unknowns) < most_planned;
    return is_small ? as_maximum(total) : 0;
}

kt_tensor *onnx_computed_reshape(node *n, bool keeps_zeros) {
    kt_tensor *x = node_input(n, 0), *product = kt_scalar(n->g, KT_I64, 1);
    size_t rank = rank_in(n, 1), unknowns = 0;
    kt_dim total = onnx_product(x, 0, rank_of(x));
    element wanted[KT_MAX_RANK];
    for (size_t axis = 0; axis < rank; axis++) {
        element *e = &wanted[axis];
        *e = element_of(n, 1, axis);
        if (!keeps_zeros && axis < rank_of(x)) {
            e->scalar =
                kt_where(is_number(e->scalar, 0), size_like(product, size_of(x, axis)), e->scalar);
            if (e->is_known && !e->size) e->size = size_of(x, axis);
        }
        unknowns += !e->is_known || e->size == -1;
        product = kt_multiply(product, kt_abs(e->scalar));
    }

    /* A lone unknown is what the others leave, and so needs a check but no measuring. */
    kt_tensor *rest = kt_prim_div(size_like(product, total), product);
    dims shape = {0};
    for (const element *e = wanted; e < wanted + rank; e++) {
        kt_tensor *size = kt_where(is_number(e->scalar, -1), rest, e->scalar);
        if (e->is_known || unknowns == 1)
            append(&shape, e->is_known ? e->size : -1);
        else
            append(&shape, kt_dim_measure(size, bound_of_each(total, unknowns)));
        if (e->is_known || unknowns > 1) continue;
        kt_tensor *others = kt_scalar(n->g, KT_I64, 1);
        for (const element *other = wanted; other < wanted + rank; other++)
            if (other != e) others = kt_multiply(others, other->scalar);
        x = kt_prim_check(x, kt_equal(kt_multiply(size, others), size_like(size, total)),
                          "the shape has another number of elements than the tensor");
    }
    return kt_reshape(x, INTS(shape));
}

/* Expand. An axis that is longer than 1 stays as it is. */

kt_tensor *onnx_computed_expand(node *n) {
    kt_tensor *x = node_input(n, 0);
    size_t given = rank_in(n, 1), rank = MAX(rank_of(x), given);
    dims shape = repeated(1, rank - rank_of(x));
    append_range(&shape, kt_tensor_shape(x), 0, rank_of(x));
    for (size_t i = 0; i < given; i++) {
        kt_dim *size = &shape.items[rank - given + i];
        element e = element_of(n, 1, i);
        if (e.is_known) {
            if (e.size != 1) *size = e.size;
        } else if (*size == 1) {
            *size = kt_dim_measure(e.scalar, 0);
        } else {
            kt_tensor *is_same = kt_equal(e.scalar, size_like(e.scalar, *size));
            x = kt_prim_check(x, kt_logical_or(is_same, is_number(e.scalar, 1)),
                              "the shape does not broadcast with the tensor");
        }
    }
    return kt_prim_broadcast(x, INTS(shape));
}

/* Slice */

static kt_tensor *clamped(kt_tensor *bound, kt_tensor *size, kt_tensor *least, kt_tensor *most) {
    bound = kt_where(is_negative(bound), kt_add(bound, size), bound);
    return kt_minimum(kt_maximum(bound, least), most);
}

static kt_tensor *slice_axis(kt_tensor *x, size_t axis, element start, element end, element step) {
    kt_tensor *zero = kt_scalar_like(step.scalar, 0), *size = size_like(zero, size_of(x, axis));
    kt_tensor *back = cast_like(is_negative(step.scalar), zero), *last = kt_subtract(size, back);
    kt_tensor *first = clamped(start.scalar, size, zero, last);
    kt_tensor *stop = clamped(end.scalar, size, kt_negative(back), last);
    kt_tensor *reach = plus(size, 1);
    kt_tensor *stride = kt_minimum(kt_maximum(step.scalar, kt_negative(reach)), reach);
    const kt_bound_options *bound = KT_BOUND(.maximum = as_maximum(size_of(x, axis)));
    kt_tensor *places = kt_range(first, stop, stride, bound);
    bool is_prefix = start.is_known && !start.size && step.is_known && step.size == 1;
    return is_prefix ? onnx_slice(x, axis, 0, size_of(places, 0))
                     : kt_prim_gather(x, places, (int64_t)axis);
}

static bool is_plain(element e) {
    return e.is_known && kt_dim_is_constant(e.size);
}

kt_tensor *onnx_computed_slice(node *n, dims axes) {
    kt_tensor *x = node_input(n, 0);
    REQUIRE(n,
            count_of(n, 1) == axes.count && count_of(n, 2) == axes.count &&
                (!node_has(n, 4) || count_of(n, 4) == axes.count),
            "it needs a start, an end and a step for each of its axes");
    kt_subscript ranges[KT_MAX_RANK] = {0};
    for (size_t i = 0; i < axes.count; i++) {
        size_t axis = axes.items[i];
        element start = element_of(n, 1, i), end = element_of(n, 2, i);
        element step =
            node_has(n, 4) ? element_of(n, 4, i) : (element){true, 1, kt_scalar(n->g, KT_I64, 1)};
        if (start.is_known && end.is_known && is_plain(step))
            ranges[axis] = onnx_range_of(n, size_of(x, axis), start.size, end.size, step.size);
        else
            x = slice_axis(x, axis, start, end, step);
    }
    return kt_strided_slice(x, (kt_subscripts){rank_of(x), ranges});
}

/* Pad */

kt_ints onnx_computed_pads(node *n, dims axes) {
    size_t count = count_of(n, 1);
    kt_dim *counts = NEW_ARRAY(&n->im->memory, kt_dim, count);
    for (size_t i = 0; i < count && axes.count; i++) {
        element e = element_of(n, 1, i);
        counts[i] = e.size;
        if (e.is_known) continue;
        kt_dim size = size_of(node_input(n, 0), axes.items[i % axes.count]);
        kt_dim added = kt_dim_measure(at_least(e.scalar, 0), 0);
        kt_dim cropped = kt_dim_measure(at_least(kt_negative(e.scalar), 0), as_maximum(size));
        counts[i] = kt_dim_subtract(n->g, added, cropped);
    }
    return (kt_ints){count, counts};
}
