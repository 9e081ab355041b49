/* Ops whose results have sizes that depend on data.
 *
 * Such a size is measured during a call, and has a bound for which memory is planned. Most ops know
 * their bound. The others take a `maximum`, and without one the option `data_max` of compiling
 * gives it. A size past its bound fails the call with KT_ERROR_CHECK. Positions and counts are
 * int64. */
#ifndef KERATIN_MEASURED_H
#define KERATIN_MEASURED_H

#include "keratin/shape.h"

KT_BEGIN_DECLS

/* The size that `count`, an integer scalar, holds. It can stand in any shape but a placeholder's or
 * a variable's. A `maximum` of 0 leaves the bound to `data_max`. */
KT_API kt_dim kt_dim_measure(kt_tensor *count, kt_dim maximum);

typedef struct kt_bound_options {
    size_t size;
    kt_dim maximum; /* of the size that depends on data */
} kt_bound_options;
#define KT_BOUND(...) KT_OPTIONS(kt_bound_options, __VA_ARGS__)

/* start, start + step, ... short of stop, for three scalars of one dtype. Gradient: by start and
 * step. */
KT_API kt_tensor *kt_range(kt_tensor *start, kt_tensor *stop, kt_tensor *step,
                           const kt_bound_options *options);

/* Repeats each slice along `axis` as often as `counts` says, which has one integer for each slice
 * or one for all. Gradient: by x. */
KT_API kt_tensor *kt_repeat_by(kt_tensor *x, kt_tensor *counts, int64_t axis,
                               const kt_bound_options *options);

/* The coordinates of the elements that are not zero, as (count, rank) in row-major order. Gradient:
 * none. */
KT_API kt_tensor *kt_nonzero(kt_tensor *x);

/* The slices where `mask` is true. The mask covers the axes from `axis` on, by default the first,
 * and those become one. Gradient: by x. */
KT_API kt_tensor *kt_boolean_mask(kt_tensor *x, kt_tensor *mask, const kt_axis_options *options);

/* Deals the slices of x into `count` tensors. `indices` covers the first axes, and names the tensor
 * of each slice. Gradient: by x. */
KT_API kt_list kt_dynamic_partition(kt_tensor *x, kt_tensor *indices, int64_t count);

/* Puts each slice of each of `values` at the place that its index names; the last of equal indices
 * wins, and a gap is zeros. The default maximum is the number of indices. Gradient: by values. */
KT_API kt_tensor *kt_dynamic_stitch(kt_list indices, kt_list values,
                                    const kt_bound_options *options);

typedef struct kt_unique_options {
    size_t size;
    kt_optional axis; /* compare whole slices along it; default: the elements of x, flattened */
    int64_t unsorted; /* non-zero: in the order in which they first appear */
} kt_unique_options;
#define KT_UNIQUE(...) KT_OPTIONS(kt_unique_options, __VA_ARGS__)

typedef struct kt_unique_result {
    kt_tensor *values;
    kt_tensor *indices; /* where each value first appears */
    kt_tensor *inverse; /* a vector: which value each element or slice is */
    kt_tensor *counts;
} kt_unique_result;

/* The distinct elements, in rising order. All NaNs count as one. Gradient: by the first of equal
 * elements. */
KT_API kt_unique_result kt_unique(kt_tensor *x, const kt_unique_options *options);

/* Whether each element of x equals any of `set`. Gradient: none. */
KT_API kt_tensor *kt_isin(kt_tensor *x, kt_tensor *set);

/* The distinct elements that are in a or in b, in rising order. Gradient: yes. */
KT_API kt_tensor *kt_set_union(kt_tensor *a, kt_tensor *b);

/* The same for those in both. Gradient: by a. */
KT_API kt_tensor *kt_set_intersection(kt_tensor *a, kt_tensor *b);

/* The same for those in a but not in b. Gradient: by a. */
KT_API kt_tensor *kt_set_difference(kt_tensor *a, kt_tensor *b);

/* The same for those in just one of the two. Gradient: yes. */
KT_API kt_tensor *kt_set_symmetric_difference(kt_tensor *a, kt_tensor *b);

/* Each is a scalar. */
typedef struct kt_suppression_options {
    size_t size;
    kt_tensor *iou_threshold;   /* default: 0.5 */
    kt_tensor *score_threshold; /* only boxes with a higher score take part; default: all */
    kt_tensor *max_output;      /* for each image and class; default: no limit */
} kt_suppression_options;
#define KT_SUPPRESSION(...) KT_OPTIONS(kt_suppression_options, __VA_ARGS__)

/* Takes boxes by falling score, but none whose intersection over union with one already taken is
 * above the threshold. A box is two opposite corners. Boxes (n, 4) and scores (n) give a vector of
 * indices. Boxes (images, n, 4) and scores (images, classes, n) give a row of image, class and
 * index for each box, with each class on its own. Gradient: none. */
KT_API kt_tensor *kt_non_max_suppression(kt_tensor *boxes, kt_tensor *scores,
                                         const kt_suppression_options *options);

KT_END_DECLS
#endif
