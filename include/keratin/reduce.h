/* Reductions, and running sums and products. */
#ifndef KERATIN_REDUCE_H
#define KERATIN_REDUCE_H

#include "keratin/shape.h"

KT_BEGIN_DECLS

typedef struct kt_reduce_options {
    size_t size;
    kt_ints axis;     /* default: every axis; KT_EMPTY reduces none */
    int64_t keepdims; /* non-zero: leave a size of 1 for each reduced axis */
} kt_reduce_options;
#define KT_REDUCE(...) KT_OPTIONS(kt_reduce_options, __VA_ARGS__)

/* The sum, in the dtype of x; 0 of nothing. Gradient: yes. */
KT_API kt_tensor *kt_sum(kt_tensor *x, const kt_reduce_options *options);

/* The product; 1 of nothing. Gradient: yes. */
KT_API kt_tensor *kt_prod(kt_tensor *x, const kt_reduce_options *options);

/* The least element, or NaN if any is. Ties share the gradient. Gradient: yes. */
KT_API kt_tensor *kt_min(kt_tensor *x, const kt_reduce_options *options);

/* The greatest element, or NaN if any is. Ties share the gradient. Gradient: yes. */
KT_API kt_tensor *kt_max(kt_tensor *x, const kt_reduce_options *options);

/* The mean. Bool gives floatx, and integers truncate toward zero. Gradient: yes. */
KT_API kt_tensor *kt_mean(kt_tensor *x, const kt_reduce_options *options);

/* The variance, divided by n, of floats or bool. Gradient: yes. */
KT_API kt_tensor *kt_var(kt_tensor *x, const kt_reduce_options *options);

/* The square root of kt_var. Gradient: yes. */
KT_API kt_tensor *kt_std(kt_tensor *x, const kt_reduce_options *options);

/* Whether any element is non-zero. Gradient: none. */
KT_API kt_tensor *kt_any(kt_tensor *x, const kt_reduce_options *options);

/* Whether every element is non-zero. Gradient: none. */
KT_API kt_tensor *kt_all(kt_tensor *x, const kt_reduce_options *options);

/* log(sum(exp(x))), without overflow. Gradient: yes. */
KT_API kt_tensor *kt_logsumexp(kt_tensor *x, const kt_reduce_options *options);

/* The int64 position of the first greatest element along an axis, by default the last. NaN counts
 * as -infinity. Gradient: none. */
KT_API kt_tensor *kt_argmax(kt_tensor *x, const kt_axis_options *options);

/* The int64 position of the first least element along an axis, by default the last. NaN counts as
 * infinity. Gradient: none. */
KT_API kt_tensor *kt_argmin(kt_tensor *x, const kt_axis_options *options);

/* Inclusive running sums along an axis, by default the first. Gradient: yes. */
KT_API kt_tensor *kt_cumsum(kt_tensor *x, const kt_axis_options *options);

/* Inclusive running products along an axis, by default the first. Gradient: yes. */
KT_API kt_tensor *kt_cumprod(kt_tensor *x, const kt_axis_options *options);

KT_END_DECLS
#endif
