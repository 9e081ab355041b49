"""Elementwise comparisons, tests, and operations on bits."""

import math
from collections.abc import Callable
from typing import Any

import ml_dtypes

from keras_keratin.src.dispatch import op
from keras_keratin.src.dtypes import Weak, cast, promote
from keras_keratin.src.ops.numpy.common import (
    Binary,
    Unary,
    choose,
    counting,
    floating,
    is_float,
    named_op,
)
from keratin import Tensor as Node, kt


def _unary(function: Unary, name: str | None = None) -> Callable[..., Any]:
    def body(x: Node) -> Node:
        return function(x)

    return named_op(name or function.__name__, body)


def _logical(function: Binary) -> Callable[..., Any]:
    def body(x1: Node, x2: Node) -> Node:
        return function(x1, x2)

    return named_op(function.__name__, body)


def _comparison(function: Binary) -> Callable[..., Any]:
    def body(x1: Node, x2: Node) -> Node:
        is_mixed = x1.dtype != x2.dtype and "int" in x1.dtype and "int" in x2.dtype
        if is_mixed and not (_fits(x1, x2.dtype) or _fits(x2, x1.dtype)):
            # Promotion could wrap, as it does for a uint32 beside an int32.
            if "uint64" not in (x1.dtype, x2.dtype):
                return function(cast(x1, "int64"), cast(x2, "int64"))
            # No dtype holds both, but a negative operand decides by its sign alone.
            by_size = function(cast(x1, "uint64"), cast(x2, "uint64"))
            by_sign = function(cast(x1 >= 0, "int32"), cast(x2 >= 0, "int32"))
            return choose((x1 >= 0) & (x2 >= 0), by_size, by_sign)
        return function(*promote(x1, x2))

    return named_op(function.__name__, body)


def _fits(x: Node, dtype: str) -> bool:
    limits = ml_dtypes.iinfo(dtype)
    return isinstance(x, Weak) and limits.min <= x.exact <= limits.max


def _bitwise(function: Binary, convert: Unary = lambda x: x) -> Callable[..., Any]:
    def body(x: Node, y: Node) -> Node:
        return function(*map(convert, promote(x, y)))

    return named_op(function.__name__, body)


equal, not_equal = _comparison(kt.equal), _comparison(kt.not_equal)
less, less_equal = _comparison(kt.less), _comparison(kt.less_equal)
greater, greater_equal = _comparison(kt.greater), _comparison(kt.greater_equal)
isnan, isinf, isfinite = _unary(kt.isnan), _unary(kt.isinf), _unary(kt.isfinite)

logical_not = _unary(kt.logical_not)
logical_and, logical_or = _logical(kt.logical_and), _logical(kt.logical_or)
logical_xor = _logical(kt.logical_xor)

bitwise_not = bitwise_invert = _unary(kt.bitwise_not, "bitwise_invert")
bitwise_and, bitwise_or = _bitwise(kt.bitwise_and), _bitwise(kt.bitwise_or)
bitwise_xor = _bitwise(kt.bitwise_xor)
left_shift = bitwise_left_shift = _bitwise(kt.left_shift, counting)
right_shift = bitwise_right_shift = _bitwise(kt.right_shift, counting)


@op
def isposinf(x: Node) -> Node:
    return floating(x) == math.inf


@op
def isneginf(x: Node) -> Node:
    return floating(x) == -math.inf


@op
def isreal(x: Node) -> Node:
    return kt.ones_like(x, "bool")


@op
def isclose(
    x1: Node, x2: Node, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Node:
    x1, x2 = promote(x1, x2, at_least=float)
    is_near = (abs(x1 - x2) <= atol + rtol * abs(x2)) & isfinite(x2) | (x1 == x2)
    return is_near | isnan(x1) & isnan(x2) if equal_nan else is_near


@op
def allclose(
    x1: Node, x2: Node, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Node:
    return kt.all(isclose(x1, x2, rtol, atol, equal_nan))


def _bits(x: Node) -> Node:
    """Of a float, as a signed integer."""
    return kt.prim_bitcast(x, f"int{ml_dtypes.finfo(x.dtype).bits}")


@op
def signbit(x: Node) -> Node:
    return (_bits(x) if is_float(x) else counting(x)) < 0


@op
def copysign(x1: Node, x2: Node) -> Node:
    x1, x2 = promote(x1, x2, at_least=float)
    return choose(signbit(x1) == signbit(x2), x1, -x1)


@op
def nextafter(x1: Node, x2: Node) -> Node:
    x1, x2 = promote(x1, x2, at_least=float)
    here, there = _bits(x1), _bits(x2)
    # Floats of one sign are in the order of their bits, counted away from zero.
    stepped = choose((x1 < x2) == (x1 > 0), here + 1, here - 1)
    smallest = there & ml_dtypes.iinfo(there.dtype).min | 1
    moved = kt.prim_bitcast(choose(x1 == 0, smallest, stepped), x1.dtype)
    result = choose(isnan(x1) | isnan(x2), math.nan, choose(x1 == x2, x2, moved))
    return kt.stop_gradient(result)
