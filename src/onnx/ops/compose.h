/* Shorthands for the rules. Like the API below them, they fail the graph and go on, and each is
 * safe on the result of a failed op. */
#ifndef ONNX_OPS_COMPOSE_H
#define ONNX_OPS_COMPOSE_H

#include <math.h>

#include "onnx/table.h"

#define PI 3.14159265358979323846

/* A number for each axis, with room for one more, which the API then refuses. */
typedef struct {
    size_t count;
    kt_dim items[KT_MAX_RANK + 1];
} dims;
#define INTS(list) ((kt_ints){(list).count, (list).items})

static inline void append(dims *list, kt_dim item) {
    if (list->count < COUNT_OF(list->items)) list->items[list->count++] = item;
}

static inline void append_range(dims *list, kt_ints from, size_t begin, size_t end) {
    for (size_t i = begin; i < end && i < from.count; i++)
        append(list, from.items[i]);
}

/* begin, begin + 1, ... short of end. */
static inline dims counting(size_t begin, size_t end) {
    dims list = {0};
    while (begin < end)
        append(&list, (kt_dim)begin++);
    return list;
}

static inline dims repeated(kt_dim item, size_t count) {
    dims list = {0};
    while (count--)
        append(&list, item);
    return list;
}

static inline size_t rank_of(const kt_tensor *x) {
    return kt_tensor_shape(x).count;
}

static inline kt_dim size_of(const kt_tensor *x, size_t axis) {
    return axis < rank_of(x) ? kt_tensor_shape(x).items[axis] : 0;
}

static inline dims shape_of(const kt_tensor *x) {
    dims shape = {0};
    append_range(&shape, kt_tensor_shape(x), 0, rank_of(x));
    return shape;
}

static inline kt_tensor *plus(kt_tensor *x, double number) {
    return kt_add(x, kt_scalar_like(x, number));
}

static inline kt_tensor *times(kt_tensor *x, double number) {
    return kt_multiply(x, kt_scalar_like(x, number));
}

static inline kt_tensor *at_least(kt_tensor *x, double least) {
    return kt_maximum(x, kt_scalar_like(x, least));
}

static inline kt_tensor *cast_like(kt_tensor *x, const kt_tensor *like) {
    return kt_prim_cast(x, kt_tensor_dtype(like));
}

/* A size as a scalar of the dtype of `like`. */
static inline kt_tensor *size_like(const kt_tensor *like, kt_dim size) {
    return kt_prim_size(kt_tensor_graph(like), kt_tensor_dtype(like), size);
}

static inline kt_tensor *as_scalar(kt_tensor *x) {
    return x ? kt_prim_reshape(x, KT_SCALAR) : NULL;
}

/* In the float type that a formula is computed in: f32 for halves, and f64 for integers. */
kt_tensor *onnx_widen(kt_tensor *x);

/* Of the sizes from `begin` and short of `end`. */
kt_dim onnx_product(const kt_tensor *x, size_t begin, size_t end);

/* a / b, rounded up. */
kt_dim onnx_ceil_divide(kt_graph *g, kt_dim a, kt_dim b);

/* Shapes a vector or a scalar to broadcast along `axis` of a tensor of `rank`. */
kt_tensor *onnx_along(kt_tensor *vector, size_t axis, size_t rank);

/* 0, 1, ... short of `size`, shaped in the same way. */
kt_tensor *onnx_positions(kt_graph *g, kt_dtype dtype, kt_dim size, size_t axis, size_t rank);

kt_tensor *onnx_slice(kt_tensor *x, size_t axis, kt_dim start, kt_dim size);

/* The slice at `index`, without the axis. */
kt_tensor *onnx_at(kt_tensor *x, size_t axis, kt_dim index);

kt_tensor *onnx_move_axis(kt_tensor *x, size_t from, size_t to);

/* Puts axes of `sizes` in the place of those from `begin` and short of `end`. */
kt_tensor *onnx_regroup(kt_tensor *x, size_t begin, size_t end, kt_ints sizes);

/* kt_pad, but a negative count crops. */
kt_tensor *onnx_pad(kt_tensor *x, const kt_dim *before, const kt_dim *after,
                    const kt_pad_options *options);

/* Distinct axes that may count from the end; all of them if the list is not given. */
dims onnx_axes(const node *n, kt_ints given, size_t rank);

#endif
