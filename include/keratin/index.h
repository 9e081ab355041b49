/* Slicing, gathering, scattering and sorting.
 *
 * Indices are tensors of any integer type. One that is out of range fails the call with
 * KT_ERROR_CHECK, unless the function says otherwise. */
#ifndef KERATIN_INDEX_H
#define KERATIN_INDEX_H

#include "keratin/prim.h"
#include "keratin/shape.h"

KT_BEGIN_DECLS

/* The block of `size` from `start` on; a size of -1 reaches the end. Gradient: yes. */
KT_API kt_tensor *kt_slice(kt_tensor *x, kt_ints start, kt_ints size);

typedef enum kt_subscript_kind {
    KT_SUBSCRIPT_RANGE,    /* start:stop:step */
    KT_SUBSCRIPT_INDEX,    /* start, which removes the axis */
    KT_SUBSCRIPT_NEW_AXIS, /* None */
    KT_SUBSCRIPT_ELLIPSIS  /* ... */
} kt_subscript_kind;

/* One item between Python's brackets. All zeros is `:`. */
typedef struct kt_subscript {
    kt_subscript_kind kind;
    int16_t has_start, has_stop;
    kt_dim start, stop; /* a negative number counts from the end */
    int64_t step;       /* default: 1 */
} kt_subscript;

typedef struct kt_subscripts {
    size_t count;
    const kt_subscript *items;
} kt_subscripts;

/* x[1:, ..., 0] is kt_strided_slice(x, KT_SUBSCRIPTS(KT_FROM(1), KT_ELLIPSIS, KT_AT(0))). */
#ifdef __cplusplus
#define KT_SUBSCRIPTS(...) \
    (kt_subscripts{KT_COUNT_OF(kt_subscript, __VA_ARGS__), KT_ITEMS_OF(kt_subscript, __VA_ARGS__)})
#else
#define KT_SUBSCRIPTS(...) ((kt_subscripts){KT_ARRAY_OF(const kt_subscript, __VA_ARGS__)})
#endif
/* clang-format off */
#define KT_WHOLE {KT_SUBSCRIPT_RANGE, 0, 0, 0, 0, 1}
#define KT_EVERY(step) {KT_SUBSCRIPT_RANGE, 0, 0, 0, 0, (int64_t)(step)}
#define KT_FROM(start) {KT_SUBSCRIPT_RANGE, 1, 0, (int64_t)(start), 0, 1}
#define KT_UNTIL(stop) {KT_SUBSCRIPT_RANGE, 0, 1, 0, (int64_t)(stop), 1}
#define KT_RANGE(start, stop, step) \
    {KT_SUBSCRIPT_RANGE, 1, 1, (int64_t)(start), (int64_t)(stop), (int64_t)(step)}
#define KT_AT(index) {KT_SUBSCRIPT_INDEX, 1, 0, (int64_t)(index), 0, 1}
#define KT_NEW_AXIS {KT_SUBSCRIPT_NEW_AXIS, 0, 0, 0, 0, 1}
#define KT_ELLIPSIS {KT_SUBSCRIPT_ELLIPSIS, 0, 0, 0, 0, 1}
/* clang-format on */

/* Python's x[...] without index arrays: ranges are cut to fit, and axes left over are kept whole.
 * Gradient: yes. */
KT_API kt_tensor *kt_strided_slice(kt_tensor *x, kt_subscripts subscripts);

/* The block of `size` from `starts`, an integer scalar for each axis. A start is moved as far as it
 * takes for the block to fit. Gradient: by x. */
KT_API kt_tensor *kt_dynamic_slice(kt_tensor *x, kt_list starts, kt_ints size);

/* x with `update` written over the block that kt_dynamic_slice would read. Gradient: by x and
 * update. */
KT_API kt_tensor *kt_dynamic_update_slice(kt_tensor *x, kt_list starts, kt_tensor *update);

/* Replaces the first axis by the axes of `indices`, none of which may be negative. Gradient: by
 * reference. */
KT_API kt_tensor *kt_gather(kt_tensor *reference, kt_tensor *indices);

/* Replaces an axis by the axes of `indices`; without an axis, x is flattened first. A negative
 * index counts from the end, here and in the functions below. Gradient: by x. */
KT_API kt_tensor *kt_take(kt_tensor *x, kt_tensor *indices, const kt_axis_options *options);

/* Picks from each line along `axis` by the same line of `indices`, which has the rank of x. The
 * other axes broadcast. Gradient: by x. */
KT_API kt_tensor *kt_take_along_axis(kt_tensor *x, kt_tensor *indices, int64_t axis);

/* Picks by points: the last axis of `indices` holds coordinates on the first axes of x. Gradient:
 * by x. */
KT_API kt_tensor *kt_gather_nd(kt_tensor *x, kt_tensor *indices);

/* x with `updates` added where kt_take would read along an axis, by default the first. They
 * broadcast to the shape of what it would read. Gradient: by x and updates. */
KT_API kt_tensor *kt_scatter_add(kt_tensor *x, kt_tensor *indices, kt_tensor *updates,
                                 const kt_axis_options *options);

/* As kt_scatter_add, but overwrites; the last of equal indices wins. Gradient: by x and updates. */
KT_API kt_tensor *kt_scatter_update(kt_tensor *x, kt_tensor *indices, kt_tensor *updates,
                                    const kt_axis_options *options);

/* x with `updates` combined into it where kt_gather_nd would read. Gradient: by x and updates. */
KT_API kt_tensor *kt_scatter_nd(kt_tensor *x, kt_tensor *indices, kt_tensor *updates,
                                kt_combiner combiner);

/* x with `updates` added where kt_gather_nd would read. Gradient: by x and updates. */
KT_API kt_tensor *kt_scatter_nd_add(kt_tensor *x, kt_tensor *indices, kt_tensor *updates);

/* x with `updates` written where kt_gather_nd would read. Gradient: by x and updates. */
KT_API kt_tensor *kt_scatter_nd_update(kt_tensor *x, kt_tensor *indices, kt_tensor *updates);

/* A new last axis of floatx, with 1 at the index. One that is negative or too large gives only
 * zeros. Gradient: none. */
KT_API kt_tensor *kt_one_hot(kt_tensor *indices, kt_dim num_classes);

/* Zeros the elements above a diagonal of the last two axes. `k` is an integer scalar that counts
 * diagonals upward from the main one, or NULL for 0. Gradient: by x. */
KT_API kt_tensor *kt_tril(kt_tensor *x, kt_tensor *k);

/* As kt_tril, but zeros the elements below the diagonal. Gradient: by x. */
KT_API kt_tensor *kt_triu(kt_tensor *x, kt_tensor *k);

typedef struct kt_sort_options {
    size_t size;
    kt_optional axis; /* default: the last */
    int64_t descending;
} kt_sort_options;
#define KT_SORT(...) KT_OPTIONS(kt_sort_options, __VA_ARGS__)

/* Sorts each line along an axis, with NaN above every number. Gradient: yes. */
KT_API kt_tensor *kt_sort(kt_tensor *x, const kt_sort_options *options);

/* The int64 positions that sort each line. Equal elements keep their order. Gradient: none. */
KT_API kt_tensor *kt_argsort(kt_tensor *x, const kt_sort_options *options);

typedef struct kt_top_k_result {
    kt_tensor *values;
    kt_tensor *indices; /* int64 */
} kt_top_k_result;

/* The k greatest elements along the last axis, greatest first, and their positions. Gradient: yes.
 */
KT_API kt_top_k_result kt_top_k(kt_tensor *x, kt_dim k);

/* For each row, whether fewer than k predictions are above the target's. NaN is above every number.
 * A target that is out of range, or whose prediction is NaN, gives false. Gradient: none. */
KT_API kt_tensor *kt_in_top_k(kt_tensor *predictions, kt_tensor *targets, int64_t k);

KT_END_DECLS
#endif
