/* The backend functions of keras-contrib. */
#ifndef KERATIN_CONTRIB_H
#define KERATIN_CONTRIB_H

#include "keratin/layers.h"

KT_BEGIN_DECLS

typedef struct kt_patches_options {
    size_t size;
    kt_padding padding;         /* default: KT_SAME, with zeros */
    kt_data_format data_format; /* default: KT_CHANNELS_LAST, whatever the graph's format */
} kt_patches_options;
#define KT_PATCHES(...) KT_OPTIONS(kt_patches_options, __VA_ARGS__)

/* Windows of `ksizes`, `ssizes` apart, as [batch, rows, columns, window rows, window columns,
 * channels]. With channels first, the channels come before the window. Gradient: yes. */
KT_API kt_tensor *kt_extract_image_patches(kt_tensor *x, kt_ints ksizes, kt_ints ssizes,
                                           const kt_patches_options *options);

/* Moves input channel (i * scale + j) * C + c to offset (i, j) of output channel c. Unlike
 * keras-contrib, it keeps the dtype. Gradient: yes. */
KT_API kt_tensor *kt_depth_to_space(kt_tensor *x, int64_t scale, const kt_format_options *options);

/* The inverse of kt_depth_to_space, which keras-contrib lacks. Gradient: yes. */
KT_API kt_tensor *kt_space_to_depth(kt_tensor *x, int64_t scale, const kt_format_options *options);

typedef struct kt_moments_options {
    size_t size;
    kt_optional shift; /* has no effect: the result is accurate without one */
    int64_t keep_dims; /* non-zero: leave a size of 1 for each reduced axis */
} kt_moments_options;
#define KT_MOMENTS(...) KT_OPTIONS(kt_moments_options, __VA_ARGS__)

typedef struct kt_moments_result {
    kt_tensor *mean;
    kt_tensor *variance;
} kt_moments_result;

/* The mean, and the variance divided by n. Gradient: yes. */
KT_API kt_moments_result kt_moments(kt_tensor *x, kt_ints axes, const kt_moments_options *options);

/* Limits x to bounds that may be NULL, after raising max_value to min_value. Gradient: yes. */
KT_API kt_tensor *kt_contrib_clip(kt_tensor *x, kt_tensor *min_value, kt_tensor *max_value);

/* As kt_conv2d, but the default format is KT_CHANNELS_FIRST, in which the kernel is [out, in, rows,
 * columns]. Gradient: yes. */
KT_API kt_tensor *kt_contrib_conv2d(kt_tensor *x, kt_tensor *kernel,
                                    const kt_conv_options *options);

KT_END_DECLS
#endif
