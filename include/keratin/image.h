/* Resizing images, reading them between their pixels, and converting their colours. */
#ifndef KERATIN_IMAGE_H
#define KERATIN_IMAGE_H

#include "keratin/shape.h"

KT_BEGIN_DECLS

typedef enum kt_interpolation {
    KT_DEFAULT_INTERPOLATION, /* KT_NEAREST */
    KT_NEAREST,               /* repeats pixels */
    KT_BILINEAR,              /* samples at half-pixel centres, and clamps at the edges */
    KT_BICUBIC,               /* Keys's cubic, with a coefficient of -0.5 unless one is given */
    KT_LANCZOS3,
    KT_LANCZOS5
} kt_interpolation;

typedef struct kt_resize_options {
    size_t size;
    kt_interpolation interpolation;
    int32_t reserved;
} kt_resize_options;
#define KT_RESIZE(...) KT_OPTIONS(kt_resize_options, __VA_ARGS__)

/* Enlarges images by whole factors. Bilinear turns integers into f32 and, unlike Keras 2, keeps any
 * float type. Gradient: yes. */
KT_API kt_tensor *kt_resize_images(kt_tensor *x, int64_t height_factor, int64_t width_factor,
                                   kt_data_format data_format, const kt_resize_options *options);

/* Enlarges volumes by repeating voxels. Gradient: yes. */
KT_API kt_tensor *kt_resize_volumes(kt_tensor *x, int64_t depth_factor, int64_t height_factor,
                                    int64_t width_factor, kt_data_format data_format);

typedef struct kt_resize_axis_options {
    size_t size;
    kt_interpolation interpolation;
    int32_t antialias;      /* non-zero: in shrinking, widen the filter to cover every input */
    kt_tensor *scale;       /* a scalar; default: the new size over the old one */
    kt_tensor *translation; /* a scalar; default: 0 */
} kt_resize_axis_options;
#define KT_RESIZE_AXIS(...) KT_OPTIONS(kt_resize_axis_options, __VA_ARGS__)

/* Gives an axis any size. The centre of element i, at i + 0.5, moves to scale * (i + 0.5) +
 * translation. A filter uses just the elements that exist, and an output outside the input is 0.
 * KT_NEAREST keeps the dtype, and takes no scale or translation; the others turn integers into f32.
 * Gradient: yes. */
KT_API kt_tensor *kt_resize_axis(kt_tensor *x, int64_t axis, kt_dim new_size,
                                 const kt_resize_axis_options *options);

typedef struct kt_sample_axis_options {
    size_t size;
    kt_interpolation interpolation; /* with KT_NEAREST, halves go up */
    int32_t exclude_outside;        /* non-zero: a filter uses just the elements that exist */
    kt_ints antialias;              /* an old and a new size: widen the filter by their ratio */
    kt_optional cubic_coefficient;
} kt_sample_axis_options;
#define KT_SAMPLE_AXIS(...) KT_OPTIONS(kt_sample_axis_options, __VA_ARGS__)

/* Reads an axis at a vector of positions, where element i is at i and the edges repeat. This
 * resizes by any convention: evenly spaced positions from 0 to the last element align the corners.
 * KT_NEAREST keeps the dtype; the others turn integers into f32. Gradient: yes. */
KT_API kt_tensor *kt_sample_axis(kt_tensor *x, int64_t axis, kt_tensor *positions,
                                 const kt_sample_axis_options *options);

typedef struct kt_map_coordinates_options {
    size_t size;
    kt_interpolation interpolation; /* up to KT_BICUBIC; with KT_NEAREST, halves go away from 0 */
    kt_pad_mode mode;               /* what lies outside x, as for kt_pad */
    kt_tensor *value;               /* a scalar, for KT_PAD_CONSTANT; default: 0 */
    kt_optional cubic_coefficient;
} kt_map_coordinates_options;
#define KT_MAP_COORDINATES(...) KT_OPTIONS(kt_map_coordinates_options, __VA_ARGS__)

/* Reads x between its elements. `coordinates` has a tensor for each of the first axes, and those
 * axes are replaced by the shape that the tensors broadcast to. Integer coordinates, such as of a
 * batch, cost no interpolation. An integer x gets rounded results. Gradient: yes. */
KT_API kt_tensor *kt_map_coordinates(kt_tensor *x, kt_list coordinates,
                                     const kt_map_coordinates_options *options);

typedef struct kt_grid_sample_options {
    size_t size;
    kt_interpolation interpolation; /* up to KT_BICUBIC; with KT_NEAREST, halves go to even */
    kt_pad_mode mode;               /* what lies outside x, as for kt_pad; default: zeros */
    kt_data_format data_format;
    int32_t align_corners; /* non-zero: -1 and 1 are the outer pixels' centres, not their edges */
    kt_optional cubic_coefficient;
} kt_grid_sample_options;
#define KT_GRID_SAMPLE(...) KT_OPTIONS(kt_grid_sample_options, __VA_ARGS__)

/* Reads each image of a batch at the points of its own grid. With n spatial axes, the grid is
 * [batch, n new sizes..., n]. A point's coordinates run from -1 to 1, and name the last axis first.
 * PyTorch's reflection is KT_PAD_REFLECT with align_corners and KT_PAD_SYMMETRIC without, and its
 * cubic coefficient is -0.75. Gradient: yes. */
KT_API kt_tensor *kt_grid_sample(kt_tensor *x, kt_tensor *grid,
                                 const kt_grid_sample_options *options);

/* Turns red, green and blue along an axis, by default the last, into hue, saturation and value. The
 * hue is a share of a turn, from 0 to 1, and is 0 for a grey. Gradient: yes. */
KT_API kt_tensor *kt_rgb_to_hsv(kt_tensor *x, const kt_axis_options *options);

/* The inverse of kt_rgb_to_hsv. A hue outside [0, 1] wraps around. Gradient: yes. */
KT_API kt_tensor *kt_hsv_to_rgb(kt_tensor *x, const kt_axis_options *options);

KT_END_DECLS
#endif
