"""keras.ops: image."""

from keras_keratin.src.ops.image.color import hsv_to_rgb, rgb_to_grayscale, rgb_to_hsv
from keras_keratin.src.ops.image.filters import gaussian_blur, sobel_edges
from keras_keratin.src.ops.image.resizing import resize, scale_and_translate
from keras_keratin.src.ops.image.warping import (
    affine_transform,
    compute_homography_matrix,
    elastic_transform,
    map_coordinates,
    perspective_transform,
)

__all__ = [
    "affine_transform",
    "compute_homography_matrix",
    "elastic_transform",
    "gaussian_blur",
    "hsv_to_rgb",
    "map_coordinates",
    "perspective_transform",
    "resize",
    "rgb_to_grayscale",
    "rgb_to_hsv",
    "scale_and_translate",
    "sobel_edges",
]
