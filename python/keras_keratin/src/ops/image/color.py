"""Colour spaces."""

from keras_keratin.src import dtypes
from keras_keratin.src.dispatch import op
from keras_keratin.src.ops.image.layout import as_batch
from keratin import Tensor as Node, kt


@op
def rgb_to_grayscale(images: Node, data_format: str | None = None) -> Node:
    x, restore = as_batch(images, data_format)
    if x.shape[-1] not in (1, 3):
        raise ValueError(
            "Invalid channel size: expected 3 (RGB) or 1 (Grayscale). "
            f"Received input with shape: images.shape={images.shape}"
        )
    if x.shape[-1] == 1:
        return images
    [x] = dtypes.promote(x, at_least="float32")
    gray = kt.sum(x * [0.2989, 0.587, 0.114], axis=-1, keepdims=True)
    return restore(dtypes.cast(gray, images.dtype))


def _checked(x: Node) -> Node:
    if x.dtype not in dtypes.FLOATS:
        raise ValueError(f"Invalid images dtype: expected float dtype. Received: {x.dtype}")
    if x.shape[-1] != 3:
        raise ValueError(f"Invalid channel size: expected 3. Received: {x.shape[-1]}")
    return x


@op
def rgb_to_hsv(images: Node, data_format: str | None = None) -> Node:
    x, restore = as_batch(images, data_format)
    return restore(kt.rgb_to_hsv(_checked(x)))


@op
def hsv_to_rgb(images: Node, data_format: str | None = None) -> Node:
    x, restore = as_batch(images, data_format)
    return restore(kt.hsv_to_rgb(_checked(x)))
