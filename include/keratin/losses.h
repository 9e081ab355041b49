/* Losses. The target comes first, and nothing is averaged over the batch.
 *
 * In a cross-entropy, an `output` that comes straight from kt_sigmoid, or from kt_softmax along the
 * same axis, is replaced by its logits. Other probabilities are limited to [epsilon, 1 - epsilon].
 */
#ifndef KERATIN_LOSSES_H
#define KERATIN_LOSSES_H

#include "keratin/graph.h"

KT_BEGIN_DECLS

typedef struct kt_crossentropy_options {
    size_t size;
    int64_t from_logits;      /* non-zero: `output` holds logits, not probabilities */
    kt_optional axis;         /* of the classes, in the categorical forms; default: the last */
    kt_optional ignore_class; /* in the sparse form, a target whose loss is 0 */
} kt_crossentropy_options;
#define KT_CROSSENTROPY(...) KT_OPTIONS(kt_crossentropy_options, __VA_ARGS__)
#define KT_FROM_LOGITS KT_CROSSENTROPY(.from_logits = 1)

/* The cross-entropy of each element. Gradient: yes. */
KT_API kt_tensor *kt_binary_crossentropy(kt_tensor *target, kt_tensor *output,
                                         const kt_crossentropy_options *options);

/* -sum(target * log(output)) over the classes, with probabilities rescaled to sum to 1. Unlike
 * Keras 2, the gradient from logits is right for targets that do not sum to 1. Gradient: yes. */
KT_API kt_tensor *kt_categorical_crossentropy(kt_tensor *target, kt_tensor *output,
                                              const kt_crossentropy_options *options);

/* The same for class numbers, which may be floats and may have a last axis of size 1. One that is
 * out of range fails the call. Gradient: by output. */
KT_API kt_tensor *kt_sparse_categorical_crossentropy(kt_tensor *target, kt_tensor *output,
                                                     const kt_crossentropy_options *options);

/* The mean of (output - target)^2 over the last axis. Here and in the five below, the target has
 * the output's shape and any dtype. Gradient: yes. */
KT_API kt_tensor *kt_mean_squared_error(kt_tensor *target, kt_tensor *output);

/* The mean of |output - target| over the last axis. Gradient: yes. */
KT_API kt_tensor *kt_mean_absolute_error(kt_tensor *target, kt_tensor *output);

/* The mean over the last axis of half the squared error, which goes on as a line beyond an error
 * of `delta`. Gradient: yes. */
KT_API kt_tensor *kt_huber(kt_tensor *target, kt_tensor *output, double delta);

/* The mean of max(1 - target * output, 0) over the last axis. A target of 0 counts as -1.
 * Gradient: yes. */
KT_API kt_tensor *kt_hinge(kt_tensor *target, kt_tensor *output);

/* The sum of target * log(target / output) over the last axis, with both limited to [epsilon, 1].
 * Gradient: yes. */
KT_API kt_tensor *kt_kl_divergence(kt_tensor *target, kt_tensor *output);

/* Minus the cosine of the angle between the two along the last axis, as Keras's loss is.
 * Gradient: yes. */
KT_API kt_tensor *kt_cosine_similarity(kt_tensor *target, kt_tensor *output);

typedef struct kt_l2_normalize_options {
    size_t size;
    kt_ints axis;        /* default: every axis */
    kt_optional epsilon; /* the least sum of squares; default: 1e-12 */
} kt_l2_normalize_options;
#define KT_L2_NORMALIZE(...) KT_OPTIONS(kt_l2_normalize_options, __VA_ARGS__)

/* x / sqrt(max(sum(x * x), epsilon)). Gradient: yes. */
KT_API kt_tensor *kt_l2_normalize(kt_tensor *x, const kt_l2_normalize_options *options);

KT_END_DECLS
#endif
