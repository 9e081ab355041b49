"""Transforms that work out where each output pixel lies in the input, and read it there."""

import math
from collections.abc import Callable
from typing import Any

import keratin
from keras_keratin.src import dtypes, random
from keras_keratin.src.dispatch import op, sizes
from keras_keratin.src.ops.image.layout import as_batch, check_choice
from keratin import Tensor as Node, kt

_INTERPOLATIONS = "nearest", "bilinear"  # by their order
_PAD_MODES = {
    "constant": "constant",
    "nearest": "edge",
    "wrap": "wrap",
    "mirror": "reflect",
    "reflect": "symmetric",
}


def _read(x: Node, points: list[Node], interpolation: str, fill_mode: str, fill: Node) -> Node:
    check_choice("interpolation", interpolation, _INTERPOLATIONS)
    check_choice("fill_mode", fill_mode, _PAD_MODES)
    value = dtypes.cast(fill, x.dtype) if fill_mode == "constant" else None
    return keratin.map_coordinates(x, points, interpolation, _PAD_MODES[fill_mode], value)


@op
def map_coordinates(
    inputs: Node,
    coordinates: Node,
    order: int,
    fill_mode: str = "constant",
    fill_value: Node = 0.0,  # type: ignore[assignment]
) -> Node:
    if coordinates.shape[:1] != (inputs.ndim,):
        raise ValueError(
            "First dim of `coordinates` must be the same as the rank of `inputs`. "
            f"Received: inputs.shape={inputs.shape}, coordinates.shape={coordinates.shape}"
        )
    if coordinates.ndim < 2:
        raise ValueError(
            f"Invalid coordinates rank: expected at least rank 2. Received: {coordinates.shape}"
        )
    check_choice("order", order, range(len(_INTERPOLATIONS)))
    return _read(inputs, kt.unstack(coordinates), _INTERPOLATIONS[order], fill_mode, fill_value)


def _warp(
    images: Node,
    data_format: str | None,
    source: Callable[[Node, Node], tuple[Node, Node]],
    *sampling: Any,
) -> Node:
    """`source` maps columns and rows of the output, as [batch, rows, columns], to the input."""
    batch, restore = as_batch(images, data_format)
    image, row, column = (kt.prim_iota("int32", sizes(batch)[:3], axis) for axis in range(3))
    dtype = dtypes.result_type(images, "float32")
    x, y = source(dtypes.cast(column, dtype), dtypes.cast(row, dtype))
    return restore(_read(batch, [image, y, x], *sampling))


def _coefficients(transform: Node, like: Node) -> list[Node]:
    """Each of the last axis, shaped to broadcast over the pixels."""
    return kt.unstack(dtypes.cast(transform, like.dtype)[..., None, None, :], axis=-1)


@op
def affine_transform(
    images: Node,
    transform: Node,
    interpolation: str = "bilinear",
    fill_mode: str = "constant",
    fill_value: Node = 0,  # type: ignore[assignment]
    data_format: str | None = None,
) -> Node:
    if transform.ndim not in (1, 2):
        raise ValueError(
            "Invalid transform rank: expected rank 1 (single transform) or rank 2 (batch of "
            f"transforms). Received input with shape: transform.shape={transform.shape}"
        )

    def source(x: Node, y: Node) -> tuple[Node, Node]:
        a0, a1, a2, b0, b1, b2 = _coefficients(transform[..., :6], x)
        return a0 * x + a1 * y + a2, b0 * x + b1 * y + b2

    return _warp(images, data_format, source, interpolation, fill_mode, fill_value)


@op
def perspective_transform(
    images: Node,
    start_points: Node,
    end_points: Node,
    interpolation: str = "bilinear",
    fill_value: Node = 0,  # type: ignore[assignment]
    data_format: str | None = None,
) -> Node:
    def source(x: Node, y: Node) -> tuple[Node, Node]:
        transform = compute_homography_matrix(start_points, end_points)
        a0, a1, a2, b0, b1, b2, c0, c1 = _coefficients(transform, x)
        depth = c0 * x + c1 * y + 1
        return (a0 * x + a1 * y + a2) / depth, (b0 * x + b1 * y + b2) / depth

    return _warp(images, data_format, source, interpolation, "constant", fill_value)


@op
def compute_homography_matrix(start_points: Node, end_points: Node) -> Node:
    """The eight coefficients that take the end points to the start points, with no solver."""
    for name, points in ("start_points", start_points), ("end_points", end_points):
        if points.shape[-2:] != (4, 2) or points.ndim > 3:
            raise ValueError(
                f"Invalid {name} shape: expected (4,2) for a single image or (N,4,2) for a batch. "
                f"Received shape: {points.shape}"
            )
    if start_points.shape != end_points.shape:
        raise ValueError(
            "start_points and end_points must have the same shape. Received "
            f"start_points.shape={start_points.shape}, end_points.shape={end_points.shape}"
        )
    matrix = kt.einsum("...ki,...kj->...ij", _basis(start_points), _dual(_basis(end_points)))
    flat = kt.reshape(matrix, (*sizes(matrix)[:-2], 9))
    dtype = dtypes.result_type(start_points, end_points, "float32")
    return dtypes.cast(flat[..., :8] / flat[..., 8:], dtype)


def _basis(points: Node) -> Node:
    """The first three points as homogeneous rows, scaled so that their sum is the fourth."""
    after = [0] * (points.ndim - 1) + [1]
    rows = kt.pad(dtypes.cast(points, "float64"), [0] * points.ndim, after, value=1)
    three, fourth = rows[..., :3, :], rows[..., 3:, :]
    return three * kt.sum(_dual(three) * fourth, axis=-1, keepdims=True)


def _dual(rows: Node) -> Node:
    """The cofactors of 3 by 3 matrices: the transposed inverse, but for a factor."""

    def rolled(down: int, right: int) -> Node:
        x = kt.concatenate([rows[..., down:, :], rows[..., :down, :]], axis=-2)
        return kt.concatenate([x[..., right:], x[..., :right]])

    return rolled(1, 1) * rolled(2, 2) - rolled(1, 2) * rolled(2, 1)


def elastic_transform(
    images: Any,
    alpha: Any = 20.0,
    sigma: Any = 5.0,
    interpolation: str = "bilinear",
    fill_mode: str = "reflect",
    fill_value: Any = 0.0,
    seed: Any = None,
    data_format: str | None = None,
) -> Node:
    sampling = interpolation, fill_mode, fill_value
    return _elastic(random.key_of(seed), images, alpha, sigma, *sampling, data_format)


@op
def _elastic(
    key: Node,
    images: Node,
    alpha: Node,
    sigma: Node,
    interpolation: str,
    fill_mode: str,
    fill_value: Node,
    data_format: str | None,
) -> Node:
    def source(x: Node, y: Node) -> tuple[Node, Node]:
        spread = dtypes.cast(sigma, x.dtype)
        shift = kt.stateless_random_normal(key, (*sizes(x), 2), dtype=x.dtype)
        shift = _blur(_blur(shift, 1, spread), 2, spread)
        shift = shift * (spread * dtypes.cast(alpha, x.dtype))
        return x + shift[..., 0], y + shift[..., 1]

    return _warp(images, data_format, source, interpolation, fill_mode, fill_value)


def _blur(x: Node, axis: int, sigma: Node) -> Node:
    """A Gaussian blur, with zeros outside. Unlike a kernel, a spectrum does not grow with sigma."""
    size = sizes(x)[axis]
    # Twice the size keeps the ends from wrapping around, and a power of two is the quickest.
    length = 2 << (size - 1).bit_length() if isinstance(size, int) else 2 * size
    index = kt.prim_iota(sigma.dtype, (length,), 0)
    offset = kt.minimum(index, dtypes.cast(kt.dim_tensor(None, length), sigma.dtype) - index)
    bell = kt.exp(kt.square(offset / kt.maximum(sigma, 1e-3)) / -2)
    # The sum over all offsets: a narrow bell fits in the axis, and a wide one is its integral.
    total = kt.maximum(2 * kt.sum(bell[:size]) - 1, sigma * math.sqrt(2 * math.pi))
    gains, _ = kt.rfft(bell / total)  # of an even function, and so real
    gains = kt.reshape(gains, (-1, *[1] * (x.ndim - 1 - axis)))
    real, imag = kt.rfft(x, axis=axis, length=length)
    blurred = kt.irfft(real * gains, imag * gains, axis=axis, length=length)
    return kt.slice(blurred, [0] * x.ndim, sizes(x))
