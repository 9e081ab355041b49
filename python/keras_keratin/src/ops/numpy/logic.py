"""Elementwise comparisons, tests, and operations on bits."""

import math
from collections.abc import Callable
from typing import Any

import ml_dtypes

from keras_keratin.src.dispatch import op
from keras_keratin.src.dtypes import Weak, cast, promote
from keras_keratin.src.ops.numpy.common import choose, counting, floating, is_float, named_op
from keratin._call import call
from keratin._tensor import Tensor as Node


def _unary(name: str, c_name: str | None = None) -> Callable[..., Any]:
    def body(x: Node) -> Node:
        return call(c_name or name, x)

    return named_op(name, body)


def _logical(name: str) -> Callable[..., Any]:
    def body(x1: Node, x2: Node) -> Node:
        return call(name, x1, x2)

    return named_op(name, body)


def _comparison(name: str) -> Callable[..., Any]:
    def body(x1: Node, x2: Node) -> Node:
        is_mixed = x1.dtype != x2.dtype and "int" in x1.dtype and "int" in x2.dtype
        if is_mixed and not (_fits(x1, x2.dtype) or _fits(x2, x1.dtype)):
            # Promotion could wrap, as it does for a uint32 beside an int32.
            if "uint64" not in (x1.dtype, x2.dtype):
                return call(name, cast(x1, "int64"), cast(x2, "int64"))
            # No dtype holds both, but a negative operand decides by its sign alone.
            by_size = call(name, cast(x1, "uint64"), cast(x2, "uint64"))
            by_sign = call(name, cast(x1 >= 0, "int32"), cast(x2 >= 0, "int32"))
            return choose((x1 >= 0) & (x2 >= 0), by_size, by_sign)
        return call(name, *promote(x1, x2))

    return named_op(name, body)


def _fits(x: Node, dtype: str) -> bool:
    limits = ml_dtypes.iinfo(dtype)
    return isinstance(x, Weak) and limits.min <= x.exact <= limits.max


def _bitwise(name: str, convert: Callable[[Node], Node] = lambda x: x) -> Callable[..., Any]:
    def body(x: Node, y: Node) -> Node:
        return call(name, *map(convert, promote(x, y)))

    return named_op(name, body)


equal, not_equal = _comparison("equal"), _comparison("not_equal")
less, less_equal = _comparison("less"), _comparison("less_equal")
greater, greater_equal = _comparison("greater"), _comparison("greater_equal")
isnan, isinf, isfinite = _unary("isnan"), _unary("isinf"), _unary("isfinite")

logical_not = _unary("logical_not")
logical_and, logical_or = _logical("logical_and"), _logical("logical_or")
logical_xor = _logical("logical_xor")

bitwise_not = bitwise_invert = _unary("bitwise_invert", "bitwise_not")
bitwise_and, bitwise_or = _bitwise("bitwise_and"), _bitwise("bitwise_or")
bitwise_xor = _bitwise("bitwise_xor")
left_shift = bitwise_left_shift = _bitwise("left_shift", counting)
right_shift = bitwise_right_shift = _bitwise("right_shift", counting)


@op
def isposinf(x: Node) -> Node:
    return floating(x) == math.inf


@op
def isneginf(x: Node) -> Node:
    return floating(x) == -math.inf


@op
def isreal(x: Node) -> Node:
    return call("ones_like", x, "bool")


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
    return call("all", isclose(x1, x2, rtol, atol, equal_nan))


def _bits(x: Node) -> Node:
    """Of a float, as a signed integer."""
    return call("prim_bitcast", x, f"int{ml_dtypes.finfo(x.dtype).bits}")


@op
def signbit(x: Node) -> Node:
    return (_bits(x) if is_float(x) else counting(x)) < 0


@op
def nextafter(x1: Node, x2: Node) -> Node:
    x1, x2 = promote(x1, x2, at_least=float)
    here, there = _bits(x1), _bits(x2)
    # Floats of one sign are in the order of their bits, counted away from zero.
    stepped = choose((x1 < x2) == (x1 > 0), here + 1, here - 1)
    smallest = there & ml_dtypes.iinfo(there.dtype).min | 1
    moved = call("prim_bitcast", choose(x1 == 0, smallest, stepped), x1.dtype)
    result = choose(isnan(x1) | isnan(x2), math.nan, choose(x1 == x2, x2, moved))
    return call("stop_gradient", result)
