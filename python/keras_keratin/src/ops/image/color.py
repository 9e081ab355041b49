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


def _three_channels(x: Node) -> list[Node]:
    if x.dtype not in dtypes.FLOATS:
        raise ValueError(f"Invalid images dtype: expected float dtype. Received: {x.dtype}")
    if x.shape[-1] != 3:
        raise ValueError(f"Invalid channel size: expected 3. Received: {x.shape[-1]}")
    return kt.unstack(*dtypes.promote(x, at_least="float32"), axis=-1)


def _ratio(part: Node, whole: Node) -> Node:
    """0 unless `whole` is positive, with a finite gradient."""
    return kt.where(whole > 0, part / kt.where(whole > 0, whole, 1), 0)


@op
def rgb_to_hsv(images: Node, data_format: str | None = None) -> Node:
    x, restore = as_batch(images, data_format)
    red, green, blue = _three_channels(x)
    value = kt.maximum(kt.maximum(red, green), blue)
    chroma = value - kt.minimum(kt.minimum(red, green), blue)
    sixths = kt.where(value == green, 2 * chroma + blue - red, 4 * chroma + red - green)
    turn = _ratio(kt.where(value == red, green - blue, sixths), 6 * chroma)
    hsv = [kt.where(turn < 0, turn + 1, turn), _ratio(chroma, value), value]
    return restore(dtypes.cast(kt.stack(hsv, axis=-1), images.dtype))


@op
def hsv_to_rgb(images: Node, data_format: str | None = None) -> Node:
    x, restore = as_batch(images, data_format)
    hue, saturation, value = (channel[..., None] for channel in _three_channels(x))
    # A primary fades out between one and two sixths of a turn away from its own hue.
    distance = abs((6 * hue + [3, 1, -1]) % 6 - 3)
    rgb = value * (1 - saturation * kt.clip(distance - 1, 0, 1))
    return restore(dtypes.cast(rgb, images.dtype))
