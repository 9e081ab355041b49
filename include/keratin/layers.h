/* Convolution, pooling and normalisation.
 *
 * An input is [batch, spatial..., channels], or [batch, channels, spatial...] with channels first.
 * The batch and spatial sizes may be open. A kernel is never flipped, and has one layout in both
 * formats. A list with a value for each spatial axis may instead have one value for them all. */
#ifndef KERATIN_LAYERS_H
#define KERATIN_LAYERS_H

#include "keratin/attention.h"
#include "keratin/image.h"
#include "keratin/shape.h"

KT_BEGIN_DECLS

typedef enum kt_padding {
    KT_DEFAULT_PADDING, /* KT_VALID, unless a function says otherwise */
    KT_VALID,           /* none */
    KT_SAME,            /* enough for ceil(size / stride) outputs; an odd element goes at the end */
    KT_CAUSAL           /* one spatial axis only: no output sees a later input */
} kt_padding;

typedef struct kt_conv_options {
    size_t size;
    kt_ints strides;       /* default: 1 */
    kt_ints dilation_rate; /* default: 1; with a stride too, it needs explicit_padding */
    kt_padding padding;
    kt_data_format data_format;
    kt_ints explicit_padding; /* in place of `padding`: before and after, for each spatial axis */
} kt_conv_options;
#define KT_CONV(...) KT_OPTIONS(kt_conv_options, __VA_ARGS__)

/* Convolves with a [width, in, out] kernel. An input with g times `in` channels is convolved in g
 * groups. Unlike Keras 2, causal padding is of time in both formats. Gradient: yes. */
KT_API kt_tensor *kt_conv1d(kt_tensor *x, kt_tensor *kernel, const kt_conv_options *options);

/* As kt_conv1d, with a [rows, columns, in, out] kernel. Gradient: yes. */
KT_API kt_tensor *kt_conv2d(kt_tensor *x, kt_tensor *kernel, const kt_conv_options *options);

/* As kt_conv1d, with a [depth, rows, columns, in, out] kernel. Gradient: yes. */
KT_API kt_tensor *kt_conv3d(kt_tensor *x, kt_tensor *kernel, const kt_conv_options *options);

/* Convolves each channel c by itself with a [width, channels, m] kernel, into the output channels
 * from c * m on. Gradient: yes. */
KT_API kt_tensor *kt_depthwise_conv1d(kt_tensor *x, kt_tensor *depthwise_kernel,
                                      const kt_conv_options *options);

/* As kt_depthwise_conv1d, on two axes. Unlike Keras 2, the strides may differ. Gradient: yes. */
KT_API kt_tensor *kt_depthwise_conv2d(kt_tensor *x, kt_tensor *depthwise_kernel,
                                      const kt_conv_options *options);

/* As kt_depthwise_conv1d, on three axes. Gradient: yes. */
KT_API kt_tensor *kt_depthwise_conv3d(kt_tensor *x, kt_tensor *depthwise_kernel,
                                      const kt_conv_options *options);

/* A depthwise convolution, then one with a [1, channels * m, out] kernel. Gradient: yes. */
KT_API kt_tensor *kt_separable_conv1d(kt_tensor *x, kt_tensor *depthwise_kernel,
                                      kt_tensor *pointwise_kernel, const kt_conv_options *options);

/* As kt_separable_conv1d, on two axes. Gradient: yes. */
KT_API kt_tensor *kt_separable_conv2d(kt_tensor *x, kt_tensor *depthwise_kernel,
                                      kt_tensor *pointwise_kernel, const kt_conv_options *options);

/* As kt_separable_conv1d, on three axes. Gradient: yes. */
KT_API kt_tensor *kt_separable_conv3d(kt_tensor *x, kt_tensor *depthwise_kernel,
                                      kt_tensor *pointwise_kernel, const kt_conv_options *options);

/* The input gradient of a kt_conv1d whose input has `output_shape`, so the kernel is [width, out,
 * in]. The shape is in the order of the data format, and its batch may be -1. Gradient: yes. */
KT_API kt_tensor *kt_conv1d_transpose(kt_tensor *x, kt_tensor *kernel, kt_ints output_shape,
                                      const kt_conv_options *options);

/* As kt_conv1d_transpose, with a [rows, columns, out, in] kernel. Gradient: yes. */
KT_API kt_tensor *kt_conv2d_transpose(kt_tensor *x, kt_tensor *kernel, kt_ints output_shape,
                                      const kt_conv_options *options);

/* As kt_conv1d_transpose, with a [depth, rows, columns, out, in] kernel. Gradient: yes. */
KT_API kt_tensor *kt_conv3d_transpose(kt_tensor *x, kt_tensor *kernel, kt_ints output_shape,
                                      const kt_conv_options *options);

typedef enum kt_pool_mode {
    KT_DEFAULT_POOL, /* KT_POOL_MAX */
    KT_POOL_MAX,
    KT_POOL_AVG
} kt_pool_mode;

typedef struct kt_pool_options {
    size_t size;
    kt_ints strides; /* default: 1, not the window */
    kt_padding padding;
    kt_data_format data_format;
    kt_pool_mode pool_mode;
    int32_t count_padding;    /* non-zero: an average counts the padding as zeros */
    kt_ints dilation_rate;    /* as for a convolution */
    kt_ints explicit_padding; /* as for a convolution */
} kt_pool_options;
#define KT_POOL(...) KT_OPTIONS(kt_pool_options, __VA_ARGS__)

/* The maximum or the average of each window, in which padding takes no part without count_padding.
 * The first of tied maxima takes the gradient. Gradient: yes. */
KT_API kt_tensor *kt_pool1d(kt_tensor *x, kt_ints pool_size, const kt_pool_options *options);

/* As kt_pool1d, on two axes. Gradient: yes. */
KT_API kt_tensor *kt_pool2d(kt_tensor *x, kt_ints pool_size, const kt_pool_options *options);

/* As kt_pool1d, on three axes. Unlike Keras 2, just the first of tied maxima takes the gradient.
 * Gradient: yes. */
KT_API kt_tensor *kt_pool3d(kt_tensor *x, kt_ints pool_size, const kt_pool_options *options);

typedef struct kt_adaptive_pool_options {
    size_t size;
    kt_data_format data_format;
    kt_pool_mode pool_mode;
} kt_adaptive_pool_options;
#define KT_ADAPTIVE_POOL(...) KT_OPTIONS(kt_adaptive_pool_options, __VA_ARGS__)

/* Pools any number of spatial axes to `output_size`. Output i of m covers the inputs of n from
 * floor(i * n / m) up to ceil((i + 1) * n / m). Gradient: yes. */
KT_API kt_tensor *kt_adaptive_pool(kt_tensor *x, kt_ints output_size,
                                   const kt_adaptive_pool_options *options);

typedef struct kt_format_options {
    size_t size;
    kt_data_format data_format;
    int32_t reserved;
} kt_format_options;
#define KT_FORMAT(...) KT_OPTIONS(kt_format_options, __VA_ARGS__)

/* Adds a bias of shape [channels] or [spatial..., channels]. With channels first the second kind is
 * transposed, where Keras 2 reshapes it. Gradient: yes. */
KT_API kt_tensor *kt_bias_add(kt_tensor *x, kt_tensor *bias, const kt_format_options *options);

typedef struct kt_batch_normalization_options {
    size_t size;
    kt_optional axis;    /* of the channels; default: the last */
    kt_optional epsilon; /* default: 0.001 */
} kt_batch_normalization_options;
#define KT_BATCH_NORMALIZATION(...) KT_OPTIONS(kt_batch_normalization_options, __VA_ARGS__)

/* (x - mean) / sqrt(var + epsilon) * gamma + beta, where beta and gamma may be NULL. The four
 * broadcast to x, except that at rank 4 vectors lie along axis 1 if `axis` names it. Unlike
 * Keras 2, mean and var have gradients at every rank. Gradient: yes. */
KT_API kt_tensor *kt_batch_normalization(kt_tensor *x, kt_tensor *mean, kt_tensor *var,
                                         kt_tensor *beta, kt_tensor *gamma,
                                         const kt_batch_normalization_options *options);

typedef struct kt_normalize_batch_options {
    size_t size;
    kt_optional epsilon; /* default: 0.001 */
} kt_normalize_batch_options;
#define KT_NORMALIZE_BATCH(...) KT_OPTIONS(kt_normalize_batch_options, __VA_ARGS__)

/* The statistics lack the reduced axes. */
typedef struct kt_normalize_batch_result {
    kt_tensor *output;
    kt_tensor *mean;
    kt_tensor *variance;
} kt_normalize_batch_result;

/* Normalises x by its own statistics. gamma and beta have the sizes that are not reduced, or are
 * NULL. Unlike Keras 2, the variance divides by n at every rank. Gradient: yes. */
KT_API kt_normalize_batch_result
kt_normalize_batch_in_training(kt_tensor *x, kt_tensor *gamma, kt_tensor *beta,
                               kt_ints reduction_axes, const kt_normalize_batch_options *options);

typedef struct kt_layer_normalization_options {
    size_t size;
    kt_ints axis;        /* default: the last */
    kt_optional epsilon; /* default: 0.001 */
    int64_t rms_scaling; /* non-zero: divide by the root mean square, and subtract no mean */
} kt_layer_normalization_options;
#define KT_LAYER_NORMALIZATION(...) KT_OPTIONS(kt_layer_normalization_options, __VA_ARGS__)

/* Normalises x along the axes. gamma and beta have those axes' sizes, or are NULL. Gradient: yes.
 */
KT_API kt_tensor *kt_layer_normalization(kt_tensor *x, kt_tensor *gamma, kt_tensor *beta,
                                         const kt_layer_normalization_options *options);

typedef struct kt_group_normalization_options {
    size_t size;
    kt_optional epsilon; /* default: 0.001 */
    kt_data_format data_format;
    int32_t reserved;
} kt_group_normalization_options;
#define KT_GROUP_NORMALIZATION(...) KT_OPTIONS(kt_group_normalization_options, __VA_ARGS__)

/* Splits the channels into `groups` of neighbours, and normalises each group of each example. A
 * group for each channel is instance normalisation. gamma and beta are [channels], or NULL.
 * Gradient: yes. */
KT_API kt_tensor *kt_group_normalization(kt_tensor *x, kt_dim groups, kt_tensor *gamma,
                                         kt_tensor *beta,
                                         const kt_group_normalization_options *options);

KT_END_DECLS
#endif
