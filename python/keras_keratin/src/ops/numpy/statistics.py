"""Quantiles, histograms, correlations and differences."""

import math
from typing import Any

from keras_keratin.src.data_sizes import size_from_data
from keras_keratin.src.dispatch import op, sizes
from keras_keratin.src.dtypes import cast
from keras_keratin.src.ops import core
from keras_keratin.src.ops.numpy import arithmetic, reductions, shapes
from keras_keratin.src.ops.numpy.common import (
    Axes,
    Unary,
    along,
    axes_of,
    choose,
    counting,
    floating,
    in_floats,
    larger,
    positions,
    product,
    widened,
)
from keras_keratin.src.ops.numpy.creation import linspace
from keras_keratin.src.ops.numpy.diagonals import diagonal
from keras_keratin.src.ops.numpy.indexing import searchsorted, sort
from keratin import Tensor as Node, kt

_METHODS = "linear", "lower", "higher", "midpoint", "nearest"


@op
def _quantile(
    x: Node, q: Node, whole: int, axis: Axes, method: str, keepdims: bool, skip_nan: bool
) -> Node:
    """`q` runs from 0 to `whole`."""
    if method not in _METHODS:
        raise ValueError(f"a quantile's method is one of {', '.join(_METHODS)}, not {method!r}")
    axes, shape = axes_of(axis, x.ndim), sizes(x)
    kept = [a for a in range(x.ndim) if a not in axes]
    rows, length = (product(shape[a] for a in group) for group in (kept, axes))
    lines = sort(shapes.reshape(shapes.transpose(widened(x), kept + axes), [rows, length]))
    numbers = kt.sum(cast(lines == lines, "int32"), axis=-1, keepdims=True)

    # In q's own precision, so that 0.1 of 10 steps is 1 step exactly.
    shares = shapes.ravel(cast(q, "float64") if lines.dtype == "float64" else widened(q))
    place = shares * cast(numbers - 1, shares.dtype) / whole
    padded = shapes.pad(lines, [(0, 0), (0, 1)])

    def at(rounding: Unary) -> Node:
        index = kt.clip(cast(rounding(place), "int32"), 0, numbers - 1)
        return kt.take_along_axis(padded, index, 1)

    low, high = at(kt.floor), at(kt.ceil)
    if method in ("linear", "midpoint"):
        weight = cast(place - kt.floor(place), low.dtype) if method == "linear" else 0.5
        result = low * (1 - weight) + high * weight
        result = choose(kt.floor(place) == place, low, result)
    else:
        result = {"lower": low, "higher": high, "nearest": at(kt.round)}[method]
    is_defined = (numbers > 0) & ((numbers == length) | skip_nan)
    result = cast(choose(is_defined, result, math.nan), floating(x).dtype)
    left = [1 if a in axes else n for a, n in enumerate(shape) if keepdims or a in kept]
    return shapes.reshape(shapes.transpose(result), [*sizes(q), *left])


def quantile(
    x: Any, q: Any, axis: Axes = None, method: str = "linear", keepdims: bool = False
) -> Any:
    return _quantile(x, q, 1, axis, method, keepdims, skip_nan=False)


def nanquantile(
    x: Any, q: Any, axis: Axes = None, method: str = "linear", keepdims: bool = False
) -> Any:
    return _quantile(x, q, 1, axis, method, keepdims, skip_nan=True)


def percentile(
    x: Any, q: Any, axis: Axes = None, method: str = "linear", keepdims: bool = False
) -> Any:
    return _quantile(x, q, 100, axis, method, keepdims, skip_nan=False)


def nanpercentile(
    x: Any, q: Any, axis: Axes = None, method: str = "linear", keepdims: bool = False
) -> Any:
    return _quantile(x, q, 100, axis, method, keepdims, skip_nan=True)


def median(x: Any, axis: Axes = None, keepdims: bool = False) -> Any:
    return quantile(x, 0.5, axis, "midpoint", keepdims)


def nanmedian(x: Any, axis: Axes = None, keepdims: bool = False) -> Any:
    return nanquantile(x, 0.5, axis, "midpoint", keepdims)


# Counting


def bincount(x: Any, weights: Any = None, minlength: int = 0, sparse: bool = False) -> Any:
    """When compiled with a `minlength` there are just so many bins, and a value beyond them fails
    the call.
    """
    x = core.convert_to_tensor(x, sparse=sparse)
    if x.is_known or not minlength:
        highest = reductions.max(core.cast(x, "int64"), initial=minlength - 1)
        minlength = size_from_data(highest + 1)
    return _bincount(x, weights, minlength)


@op
def _bincount(x: Node, weights: Node | None, bins: Any) -> Node:
    if x.ndim not in (1, 2) or "float" in x.dtype:
        raise ValueError(f"bincount needs a vector or a matrix of integers, but got {x}")
    amounts = kt.ones_like(x, "int32") if weights is None else counting(weights)
    index = kt.maximum(cast(x, "int64"), 0)[..., None]
    if x.ndim == 2:
        rows = shapes.broadcast_to(positions(sizes(x)[0], "int64")[:, None, None], sizes(index))
        index = shapes.concatenate([rows, index], -1)
    return kt.scatter_nd_add(kt.full(amounts.dtype, [*sizes(x)[:-1], bins], 0), index, amounts)


@op
def histogram(x: Node, bins: Any = 10, range: Node | None = None) -> tuple[Node, Node]:
    x = shapes.ravel(floating(x))
    if range is None:
        range = (
            positions(2)
            if x.shape[0] == 0
            else shapes.stack([reductions.min(x), reductions.max(x)])
        )
    low, high = floating(range)
    spread = cast(low == high, low.dtype) * 0.5
    edges = linspace(low - spread, high + spread, bins + 1, dtype=x.dtype)
    # The first and the last place are for what lies outside. The last bin includes its end.
    places = choose(x == edges[-1], bins, searchsorted(edges, x, "right"))
    return cast(_bincount(places, None, bins + 2)[1:-1], x.dtype), edges


# Neighbours and pairs


@op
def diff(a: Node, n: int = 1, axis: int = -1) -> Node:
    if n < 0:
        raise ValueError(f"diff needs an order of 0 or more, but got {n}")
    for _ in range(n):
        a = arithmetic.subtract(along(a, axis, slice(1, None)), along(a, axis, slice(-1)))
    return a


@op
def trapezoid(y: Node, x: Node | None = None, dx: Node = 1.0, axis: int = -1) -> Node:  # type: ignore[assignment]
    def area(y: Node, spacing: Node) -> Node:
        y = shapes.moveaxis(y, axis, -1)
        if x is not None:
            spacing = diff(spacing if spacing.ndim == 1 else shapes.moveaxis(spacing, axis, -1))
        return kt.sum((y[..., 1:] + y[..., :-1]) * spacing, axis=-1) * 0.5

    return in_floats(area, y, dx if x is None else x)


def _from_scatter(name: str, finish: Unary, x: Node) -> Node:
    """`finish` of the sums of products of the centred rows. One row gives a scalar."""

    def formula(x: Node) -> Node:
        rows = shapes.vstack([x])
        centred = rows - reductions.mean(rows, -1, keepdims=True)
        result = finish(centred @ shapes.transpose(centred))
        return result[0, 0] if rows.shape[0] == 1 else result

    if x.ndim > 2:
        raise ValueError(f"{name} needs a vector or a matrix, but got the shape {x.shape}")
    return in_floats(formula, x)


@op
def cov(x: Node) -> Node:
    freedom = larger(sizes(x)[-1] - 1, 0) if x.ndim else 0
    return _from_scatter("cov", lambda sums: sums / kt.dim_tensor(sums.dtype, freedom), x)


@op
def corrcoef(x: Node) -> Node:
    def normalized(sums: Node) -> Node:
        spread = kt.prim_sqrt(diagonal(sums))
        return kt.clip(sums / spread / spread[:, None], -1, 1)

    return _from_scatter("corrcoef", normalized, x)
