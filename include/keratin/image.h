/* Resizing images, and reading them between their pixels. */
#ifndef KERATIN_IMAGE_H
#define KERATIN_IMAGE_H

#include "keratin/shape.h"

KT_BEGIN_DECLS

typedef enum kt_interpolation {
    KT_DEFAULT_INTERPOLATION, /* KT_NEAREST */
    KT_NEAREST,               /* repeats pixels */
    KT_BILINEAR,              /* samples at half-pixel centres, and clamps at the edges */
    KT_BICUBIC,               /* Keys's, with a = -0.5. From here on, for kt_resize_axis alone */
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

typedef struct kt_map_coordinates_options {
    size_t size;
    kt_interpolation interpolation; /* KT_NEAREST, with halves away from 0, or KT_BILINEAR */
    kt_pad_mode mode;               /* what lies outside x, as for kt_pad */
    kt_tensor *value;               /* a scalar, for KT_PAD_CONSTANT; default: 0 */
} kt_map_coordinates_options;
#define KT_MAP_COORDINATES(...) KT_OPTIONS(kt_map_coordinates_options, __VA_ARGS__)

/* Reads x between its elements. `coordinates` has a tensor for each of the first axes, and those
 * axes are replaced by the shape that the tensors broadcast to. Integer coordinates, such as of a
 * batch, cost no interpolation. An integer x gets rounded results. Gradient: yes. */
KT_API kt_tensor *kt_map_coordinates(kt_tensor *x, kt_list coordinates,
                                     const kt_map_coordinates_options *options);

KT_END_DECLS
#endif
