"""Resizing."""

from collections.abc import Sequence
from typing import Any

from keras_keratin.src import dtypes
from keras_keratin.src.dispatch import op, sizes
from keras_keratin.src.ops.image.layout import as_batch, check_choice
from keratin import Tensor as Node, kt

_FILTERS = {
    **dict.fromkeys(["linear", "bilinear", "trilinear"], "bilinear"),
    **dict.fromkeys(["cubic", "bicubic", "tricubic"], "bicubic"),
    "lanczos3": "lanczos3",
    "lanczos5": "lanczos5",
}


@op
def resize(
    images: Node,
    size: Sequence[Any],
    interpolation: str = "bilinear",
    antialias: bool = False,
    crop_to_aspect_ratio: bool = False,
    pad_to_aspect_ratio: bool = False,
    fill_mode: str = "constant",
    fill_value: float = 0.0,
    data_format: str | None = None,
) -> Node:
    check_choice("interpolation", interpolation, ["nearest", *dict.fromkeys(_FILTERS.values())])
    check_choice("fill_mode", fill_mode, ["constant"])
    if crop_to_aspect_ratio and pad_to_aspect_ratio:
        raise ValueError(
            "Only one of `pad_to_aspect_ratio` & `crop_to_aspect_ratio` can be `True`."
        )
    if len(size) != 2:
        raise ValueError(f"Argument `size` must be a tuple of two elements. Received: size={size}")
    x, restore = as_batch(images, data_format)
    if crop_to_aspect_ratio or pad_to_aspect_ratio:
        _, rows, columns, _ = sizes(x)
        excess = (
            rows - max(columns * size[0] // size[1], 1),
            columns - max(rows * size[1] // size[0], 1),
        )
        if crop_to_aspect_ratio:
            tall, wide = (max(n, 0) for n in excess)
            x = kt.slice(x, (0, tall // 2, wide // 2, 0), (-1, rows - tall, columns - wide, -1))
        else:
            margins = [0, *(max(-n, 0) // 2 for n in excess), 0]
            x = kt.pad(x, margins, margins, value=dtypes.constant(fill_value, x.dtype))
    for axis, count in enumerate(size, 1):
        x = kt.resize_axis(x, axis, count, interpolation=interpolation, antialias=antialias)
    return restore(x)


@op
def scale_and_translate(
    images: Node,
    output_shape: Sequence[Any],
    scale: Node,
    translation: Node,
    spatial_dims: Sequence[int],
    method: str,
    antialias: bool = True,
) -> Node:
    check_choice("method", method, _FILTERS)
    if len(output_shape) != images.ndim:
        raise ValueError(f"`output_shape` {output_shape} does not suit the shape {images.shape}")
    [x] = dtypes.promote(images, at_least=float)
    moves = kt.unstack(scale), kt.unstack(translation)
    for axis, factor, shift in zip(spatial_dims, *moves, strict=True):
        x = kt.resize_axis(
            x,
            axis,
            output_shape[axis],
            interpolation=_FILTERS[method],
            antialias=antialias,
            scale=factor,
            translation=shift,
        )
    return x
