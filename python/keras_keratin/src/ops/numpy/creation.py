"""Tensors made from numbers: fills, ranges and windows."""

import math
from collections.abc import Callable
from typing import Any

from keras_keratin.src import dtypes
from keras_keratin.src.data_sizes import data_max, is_computed
from keras_keratin.src.dispatch import op, sizes
from keras_keratin.src.dtypes import cast, result_type
from keras_keratin.src.ops import core
from keras_keratin.src.ops.numpy.common import choose, counting, larger, positions
from keras_keratin.src.ops.numpy.shapes import moveaxis
from keras_keratin.src.ops.numpy.transcendental import cos, i0, log, sqrt
from keratin import Size, Tensor as Node, kt


def array(x: Any, dtype: Any = None) -> Any:
    return core.convert_to_tensor(x, dtype)


@op
def full(shape: Any, fill_value: Node, dtype: Any = None) -> Node:
    return kt.broadcast_to(cast(fill_value, dtypes.checked(dtype)), shape)


def zeros(shape: Any, dtype: Any = None) -> Any:
    return full(shape, 0, dtype)


def ones(shape: Any, dtype: Any = None) -> Any:
    return full(shape, 1, dtype)


@op
def full_like(x: Node, fill_value: Node, dtype: Any = None) -> Node:
    return full(sizes(x), fill_value, dtype or x.dtype)


def zeros_like(x: Any, dtype: Any = None) -> Any:
    return full_like(x, 0, dtype)


def ones_like(x: Any, dtype: Any = None) -> Any:
    return full_like(x, 1, dtype)


empty, empty_like = zeros, zeros_like


def arange(start: Any, stop: Any = None, step: Any = None, dtype: Any = None) -> Any:
    given = [n for n in (start, stop, step) if n is not None]
    kinds = [dtypes.checked(n.dtype) if hasattr(n, "dtype") else type(n) for n in given]
    start, stop = (0, start) if stop is None else (start, stop)
    dtype = dtypes.checked(dtype or dtypes.result_type(*kinds))
    make = _arange_by_data if any(map(is_computed, given)) else _arange
    return make(start, stop, 1 if step is None else step, dtype)


@op
def _arange_by_data(start: Node, stop: Node, step: Node, dtype: str) -> Node:
    return cast(kt.range(*dtypes.promote(start, stop, step), maximum=data_max()), dtype)


@op
def _arange(start: Any, stop: Any, step: Any, dtype: str) -> Node:
    if isinstance(step, Size) or step == 0:
        raise ValueError("arange needs a step that is a fixed number other than 0")
    if all(isinstance(n, int | Size) for n in (start, stop, step)):
        span = stop - start if step > 0 else start - stop
        count, exact = (span + (abs(step) - 1)) // abs(step), "int64"
    elif isinstance(start, Size) or isinstance(stop, Size):
        raise ValueError("arange over an open size needs whole numbers")
    else:
        count, exact = math.ceil((stop - start) / step), "float64"
    if isinstance(start, int) and (start, step) == (0, 1) and dtype != "bool":
        return positions(larger(count, 0), dtype)
    first = cast(start, exact) if isinstance(start, Size) else start
    return cast(positions(larger(count, 0), exact) * step + first, dtype)


def _spaced(start: Node, stop: Node, num: Any, endpoint: bool) -> tuple[Node, Node]:
    """The points, along a new last axis, and their distance. Both are float64."""
    if isinstance(num, int) and num < 0:
        raise ValueError(f"`num` must be a non-negative integer, but is {num}")
    first, last = cast(start, "float64"), cast(stop, "float64")
    gaps = kt.dim_tensor("float64", num - 1 if endpoint else num)
    index, span = positions(num, "float64"), last - first
    points = first[..., None] + index * span[..., None] / kt.maximum(gaps, 1)
    points = choose((index == gaps) & (gaps > 0), last[..., None], points)
    return points, choose(gaps > 0, span / kt.maximum(gaps, 1), math.nan)


def _placed(points: Node, axis: int, dtype: Any, *bounds: Node) -> Node:
    return cast(moveaxis(points, -1, axis), dtypes.checked(dtype or result_type(*bounds, float)))


@op
def linspace(
    start: Node,
    stop: Node,
    num: Any = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    points, step = _spaced(start, stop, num, endpoint)
    if "int" in dtypes.checked(dtype):
        points = kt.floor(points)
    points = _placed(points, axis, dtype, start, stop)
    return (points, cast(step, result_type(start, stop, float))) if retstep else points


@op
def logspace(
    start: Node,
    stop: Node,
    num: Any = 50,
    endpoint: bool = True,
    base: Node = 10,  # type: ignore[assignment]
    dtype: Any = None,
    axis: int = 0,
) -> Node:
    powers = cast(base, "float64")[..., None] ** _spaced(start, stop, num, endpoint)[0]
    return _placed(powers, axis, dtype, start, stop)


@op
def geomspace(
    start: Node, stop: Node, num: Any = 50, endpoint: bool = True, dtype: Any = None, axis: int = 0
) -> Node:
    first, last = cast(start, "float64"), cast(stop, "float64")
    decades = log(last / first) / math.log(10)
    growth = 10 ** _spaced(zeros_like(decades), decades, num, endpoint)[0]
    points = first[..., None] * growth
    if endpoint:
        index = positions(num)
        points = choose((index == num - 1) & (index > 0), last[..., None], points)
    return _placed(points, axis, dtype, start, stop)


@op
def vander(x: Node, N: Any = None, increasing: bool = False) -> Node:
    if x.ndim != 1:
        raise ValueError(f"vander needs a vector, but got the shape {x.shape}")
    x = counting(x)
    powers = cast(positions(sizes(x)[0] if N is None else N), x.dtype)
    return kt.prim_pow(x[:, None], powers if increasing else powers[::-1])


# Windows


def _window(length: Any, shape: Callable[[Node], Node]) -> Node:
    """`shape` is given the positions, from -1 to 1."""
    count = larger(length if isinstance(length, Size) else int(length), 0)
    gaps = kt.dim_tensor("float64", count - 1)
    places = (2 * positions(count, "float64") - gaps) / kt.maximum(gaps, 1)
    return cast(shape(places), dtypes.checked(None))


@op
def bartlett(x: Any) -> Node:
    return _window(x, lambda t: 1 - abs(t))


@op
def hanning(x: Any) -> Node:
    return _window(x, lambda t: 0.5 + 0.5 * cos(math.pi * t))


@op
def hamming(x: Any) -> Node:
    return _window(x, lambda t: 0.54 + 0.46 * cos(math.pi * t))


@op
def blackman(x: Any) -> Node:
    return _window(x, lambda t: 0.42 + 0.5 * cos(math.pi * t) + 0.08 * cos(2 * math.pi * t))


@op
def kaiser(x: Any, beta: Node) -> Node:
    sharpness = cast(beta, "float64")
    return _window(x, lambda t: i0(sharpness * sqrt(1 - t * t)) / i0(sharpness))
