/* Changing shapes: reshaping, permuting, joining, splitting, repeating and padding.
 *
 * A negative axis counts from the end. */
#ifndef KERATIN_SHAPE_H
#define KERATIN_SHAPE_H

#include "keratin/settings.h"

KT_BEGIN_DECLS

/* For the functions whose one option is an axis. Each gives its own default. */
typedef struct kt_axis_options {
    size_t size;
    kt_optional axis;
} kt_axis_options;
#define KT_AXIS(number) KT_OPTIONS(kt_axis_options, .axis = KT_SOME(number))

/* The same elements in row-major order. One size may be -1, and is worked out. Gradient: yes. */
KT_API kt_tensor *kt_reshape(kt_tensor *x, kt_ints shape);

/* Reshapes to rank 1. Gradient: yes. */
KT_API kt_tensor *kt_flatten(kt_tensor *x);

/* Keeps the first axis and merges the rest. Gradient: yes. */
KT_API kt_tensor *kt_batch_flatten(kt_tensor *x);

/* Adds a size of 1 at an axis of the result, by default the last. Gradient: yes. */
KT_API kt_tensor *kt_expand_dims(kt_tensor *x, const kt_axis_options *options);

/* Removes an axis of size 1. Gradient: yes. */
KT_API kt_tensor *kt_squeeze(kt_tensor *x, int64_t axis);

/* Reverses the order of all the axes. Gradient: yes. */
KT_API kt_tensor *kt_transpose(kt_tensor *x);

/* Axis i of the result is axis pattern[i] of x. Gradient: yes. */
KT_API kt_tensor *kt_permute_dimensions(kt_tensor *x, kt_ints pattern);

/* Reverses the elements along each of `axes`. Gradient: yes. */
KT_API kt_tensor *kt_reverse(kt_tensor *x, kt_ints axes);

/* Stretches x to `shape`, with the last axes lined up. Gradient: yes. */
KT_API kt_tensor *kt_broadcast_to(kt_tensor *x, kt_ints shape);

/* Joins tensors along an axis, by default the last. Gradient: yes. */
KT_API kt_tensor *kt_concatenate(kt_list tensors, const kt_axis_options *options);

/* Joins tensors of one shape along a new axis, by default the first. Gradient: yes. */
KT_API kt_tensor *kt_stack(kt_list tensors, const kt_axis_options *options);

/* Cuts an axis, by default the first, into `count` equal parts. Gradient: yes. */
KT_API kt_list kt_split(kt_tensor *x, int64_t count, const kt_axis_options *options);

/* Cuts an axis, by default the first, into parts of `sizes`; one may be -1. Gradient: yes. */
KT_API kt_list kt_split_sizes(kt_tensor *x, kt_ints sizes, const kt_axis_options *options);

/* The slices along an axis, by default the first, each without that axis. Gradient: yes. */
KT_API kt_list kt_unstack(kt_tensor *x, const kt_axis_options *options);

/* Turns (batch, d) into (batch, n, d). Gradient: yes. */
KT_API kt_tensor *kt_repeat(kt_tensor *x, kt_dim n);

/* Repeats each element along `axis` in place: [1, 2] to [1, 1, 2, 2]. Gradient: yes. */
KT_API kt_tensor *kt_repeat_elements(kt_tensor *x, kt_dim rep, int64_t axis);

/* Repeats the whole, n[i] times along axis i: [1, 2] to [1, 2, 1, 2]. Gradient: yes. */
KT_API kt_tensor *kt_tile(kt_tensor *x, kt_ints n);

/* What goes after [1, 2, 3]. */
typedef enum kt_pad_mode {
    KT_PAD_DEFAULT,   /* constant */
    KT_PAD_CONSTANT,  /* value, value */
    KT_PAD_EDGE,      /* 3, 3 */
    KT_PAD_REFLECT,   /* 2, 1 */
    KT_PAD_SYMMETRIC, /* 3, 2 */
    KT_PAD_WRAP       /* 1, 2 */
} kt_pad_mode;

typedef struct kt_pad_options {
    size_t size;
    kt_tensor *value; /* a scalar, for KT_PAD_CONSTANT; default: 0 */
    kt_pad_mode mode;
    int32_t reserved;
} kt_pad_options;
#define KT_PAD(...) KT_OPTIONS(kt_pad_options, __VA_ARGS__)

/* Adds before[i] and after[i] elements at the ends of each axis i. Gradient: yes. */
KT_API kt_tensor *kt_pad(kt_tensor *x, kt_ints before, kt_ints after,
                         const kt_pad_options *options);

typedef struct kt_zero_padding_options {
    size_t size;
    kt_ints padding;            /* before, after, for each padded axis in turn; default: ones */
    kt_data_format data_format; /* for the spatial ones */
    int32_t reserved;
} kt_zero_padding_options;
#define KT_ZERO_PADDING(...) KT_OPTIONS(kt_zero_padding_options, __VA_ARGS__)

/* Pads axis 1 of a rank-3 tensor with zeros. Gradient: yes. */
KT_API kt_tensor *kt_temporal_padding(kt_tensor *x, const kt_zero_padding_options *options);

/* Pads the rows and columns of a rank-4 tensor with zeros. Gradient: yes. */
KT_API kt_tensor *kt_spatial_2d_padding(kt_tensor *x, const kt_zero_padding_options *options);

/* Pads the three spatial axes of a rank-5 tensor with zeros. Gradient: yes. */
KT_API kt_tensor *kt_spatial_3d_padding(kt_tensor *x, const kt_zero_padding_options *options);

KT_END_DECLS
#endif
