"""Reductions and running totals, and their forms that pass over NaN."""

import math
from collections.abc import Callable
from typing import Any

from keras.src.backend import config

from keras_keratin.src import dtypes, open_sizes
from keras_keratin.src.dispatch import op, sizes
from keras_keratin.src.dtypes import cast, promote
from keras_keratin.src.open_sizes import keeps_sizes
from keras_keratin.src.ops.numpy.arithmetic import maximum, minimum
from keras_keratin.src.ops.numpy.common import (
    Axes,
    axes_of,
    choose,
    counting,
    flat_without_axis,
    floating,
    in_floats,
    is_float,
)
from keratin import Tensor as Node, kt

_TOTAL_DTYPES = {
    "bool": "int32",
    "int8": "int32",
    "int16": "int32",
    "uint8": "uint32",
    "uint16": "uint32",
}


def _reduce(function: Callable[..., Node], x: Node, axis: Axes, keepdims: bool) -> Node:
    return function(x, axis=axes_of(axis, x.ndim), keepdims=keepdims)


@keeps_sizes(open_sizes.reduction(kt.dim_add))
@op
def sum(x: Node, axis: Axes = None, keepdims: bool = False) -> Node:
    return _reduce(kt.sum, cast(x, _TOTAL_DTYPES.get(x.dtype, x.dtype)), axis, keepdims)


@keeps_sizes(open_sizes.reduction(kt.dim_multiply))
@op
def prod(x: Node, axis: Axes = None, keepdims: bool = False, dtype: str | None = None) -> Node:
    dtype = dtypes.checked(dtype or _TOTAL_DTYPES.get(x.dtype, x.dtype))
    return _reduce(kt.all if dtype == "bool" else kt.prod, cast(x, dtype), axis, keepdims)


def _extreme(
    function: Callable[..., Node], x: Node, axis: Axes, keepdims: bool, initial: Node | None
) -> Node:
    if initial is None and 0 in [x.shape[a] for a in axes_of(axis, x.ndim)]:
        raise ValueError(
            f"Cannot compute the {function.__name__} of an empty tensor without `initial`"
        )
    result = _reduce(function, x, axis, keepdims)
    if initial is None:
        return result
    return (maximum if function is kt.max else minimum)(result, cast(initial, x.dtype))


@op
def max(x: Node, axis: Axes = None, keepdims: bool = False, initial: Node | None = None) -> Node:
    return _extreme(kt.max, x, axis, keepdims, initial)


@op
def min(x: Node, axis: Axes = None, keepdims: bool = False, initial: Node | None = None) -> Node:
    return _extreme(kt.min, x, axis, keepdims, initial)


def amax(x: Any, axis: Axes = None, keepdims: bool = False) -> Any:
    return max(x, axis, keepdims)


def amin(x: Any, axis: Axes = None, keepdims: bool = False) -> Any:
    return min(x, axis, keepdims)


@op
def ptp(x: Node, axis: Axes = None, keepdims: bool = False) -> Node:
    return max(x, axis, keepdims) - min(x, axis, keepdims)


@op
def any(x: Node, axis: Axes = None, keepdims: bool = False) -> Node:
    return _reduce(kt.any, x, axis, keepdims)


@op
def all(x: Node, axis: Axes = None, keepdims: bool = False) -> Node:
    return _reduce(kt.all, x, axis, keepdims)


@op
def count_nonzero(x: Node, axis: Axes = None) -> Node:
    return sum(cast(x, "bool"), axis)


@op
def mean(x: Node, axis: Axes = None, keepdims: bool = False) -> Node:
    x = x if is_float(x) else cast(x, dtypes.result_type("float32", config.floatx()))
    return _reduce(kt.mean, x, axis, keepdims)


@op
def var(x: Node, axis: Axes = None, keepdims: bool = False) -> Node:
    return _reduce(kt.var, floating(x), axis, keepdims)


@op
def std(x: Node, axis: Axes = None, keepdims: bool = False) -> Node:
    return _reduce(kt.std, floating(x), axis, keepdims)


@op
def average(x: Node, axis: Axes = None, weights: Node | None = None) -> Node:
    if weights is None:
        return mean(floating(x), axis)
    x, weights = promote(x, weights, at_least=float)
    if weights.dims != x.dims:
        axes = axes_of(axis, x.ndim)
        if axis is None or weights.dims != tuple(x.dims[a] for a in axes):
            raise ValueError(
                f"weights of shape {weights.shape} fit neither the shape {x.shape} nor its "
                f"sizes on axis {axis}"
            )
        ordered = kt.permute_dimensions(weights, [axes.index(a) for a in sorted(axes)])
        weights = kt.reshape(ordered, [n if a in axes else 1 for a, n in enumerate(sizes(x))])
    return in_floats(lambda x, w: sum(x * w, axis) / sum(w, axis), x, weights)


def _position(function: Callable[..., Node], x: Node, axis: int | None, keepdims: bool) -> Node:
    found = cast(function(*flat_without_axis(x, axis)), "int32")
    if not keepdims:
        return found
    return kt.reshape(
        found, [1 if a in axes_of(axis, x.ndim) else n for a, n in enumerate(sizes(x))]
    )


@op
def argmax(x: Node, axis: int | None = None, keepdims: bool = False) -> Node:
    return _position(kt.prim_argmax, x, axis, keepdims)


@op
def argmin(x: Node, axis: int | None = None, keepdims: bool = False) -> Node:
    return _position(kt.prim_argmin, x, axis, keepdims)


def _running(function: Callable[..., Node], x: Node, axis: int | None, dtype: str | None) -> Node:
    x, axis = flat_without_axis(x, axis)
    return function(counting(cast(x, dtypes.checked(dtype or x.dtype))), axis=axis)


@op
def cumsum(x: Node, axis: int | None = None, dtype: str | None = None) -> Node:
    return _running(kt.cumsum, x, axis, dtype)


@op
def cumprod(x: Node, axis: int | None = None, dtype: str | None = None) -> Node:
    return _running(kt.cumprod, x, axis, dtype)


# Passing over NaN


def _nan_as(value: float, x: Node) -> Node:
    return choose(x != x, value, x) if is_float(x) else x


def _unless_all_nan(result: Node, otherwise: float, x: Node, axis: Axes, keepdims: bool) -> Node:
    return choose(all(x != x, axis, keepdims), otherwise, result) if is_float(x) else result


@op
def nansum(x: Node, axis: Axes = None, keepdims: bool = False) -> Node:
    return sum(_nan_as(0, x), axis, keepdims)


@op
def nanprod(x: Node, axis: Axes = None, keepdims: bool = False) -> Node:
    return prod(_nan_as(1, x), axis, keepdims)


@op
def nancumsum(x: Node, axis: int | None = None, dtype: str | None = None) -> Node:
    return cumsum(_nan_as(0, x), axis, dtype)


@op
def nancumprod(x: Node, axis: int | None = None, dtype: str | None = None) -> Node:
    return cumprod(_nan_as(1, x), axis, dtype)


@op
def nanmax(x: Node, axis: Axes = None, keepdims: bool = False) -> Node:
    return _unless_all_nan(max(_nan_as(-math.inf, x), axis, keepdims), math.nan, x, axis, keepdims)


@op
def nanmin(x: Node, axis: Axes = None, keepdims: bool = False) -> Node:
    return _unless_all_nan(min(_nan_as(math.inf, x), axis, keepdims), math.nan, x, axis, keepdims)


@op
def nanargmax(x: Node, axis: int | None = None, keepdims: bool = False) -> Node:
    return _unless_all_nan(argmax(_nan_as(-math.inf, x), axis, keepdims), -1, x, axis, keepdims)


@op
def nanargmin(x: Node, axis: int | None = None, keepdims: bool = False) -> Node:
    return _unless_all_nan(argmin(_nan_as(math.inf, x), axis, keepdims), -1, x, axis, keepdims)


def _mean_where(counts: Node, x: Node, axis: Axes, keepdims: bool) -> Node:
    return sum(choose(counts, x, 0), axis, keepdims) / cast(sum(counts, axis, keepdims), x.dtype)


def _nan_variance(x: Node, axis: Axes, keepdims: bool) -> Node:
    deviations = choose(x == x, x - _mean_where(x == x, x, axis, True), 0)
    return _mean_where(x == x, deviations * deviations, axis, keepdims)


@op
def nanmean(x: Node, axis: Axes = None, keepdims: bool = False) -> Node:
    return in_floats(lambda x: _mean_where(x == x, x, axis, keepdims), x)


@op
def nanvar(x: Node, axis: Axes = None, keepdims: bool = False) -> Node:
    return in_floats(lambda x: _nan_variance(x, axis, keepdims), x)


@op
def nanstd(x: Node, axis: Axes = None, keepdims: bool = False) -> Node:
    return in_floats(lambda x: kt.prim_sqrt(_nan_variance(x, axis, keepdims)), x)
