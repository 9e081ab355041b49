"""Elementwise arithmetic, rounding and choosing."""

import builtins
import operator
from collections.abc import Callable
from typing import Any

import ml_dtypes

import keratin
from keras_keratin.src import open_sizes
from keras_keratin.src.dispatch import op
from keras_keratin.src.dtypes import cast, promote, result_type
from keras_keratin.src.open_sizes import keeps_sizes
from keras_keratin.src.ops.numpy.common import (
    Binary,
    choose,
    counting,
    floating,
    in_floats,
    is_float,
    named_op,
)
from keratin import Tensor as Node, kt


def _binary(name: str, on_numbers: Binary, on_bools: Binary | None = None) -> Callable[..., Any]:
    """Bools that have no meaning of their own are counted as int32."""

    def body(x1: Node, x2: Node) -> Node:
        x1, x2 = promote(x1, x2)
        if on_bools and x1.dtype == "bool":
            return on_bools(x1, x2)
        return on_numbers(counting(x1), counting(x2))

    return named_op(name, body)


def _on_sizes(on_dims: Callable[[int, int], int]) -> Callable[..., Any]:
    return keeps_sizes(open_sizes.elementwise(on_dims), operands=2)


add = _on_sizes(kt.dim_add)(_binary("add", kt.add, kt.logical_or))
subtract = _on_sizes(kt.dim_subtract)(_binary("subtract", kt.subtract, kt.logical_xor))
multiply = _on_sizes(kt.dim_multiply)(_binary("multiply", kt.multiply, kt.logical_and))
power = _binary("power", kt.pow)


def _extreme(function: Binary, wins: Binary, x1: Node, x2: Node) -> Node:
    """As on JAX, the operands of a tie share the gradient."""

    def share(x: Node, other: Node, upstream: Node) -> Node:
        return choose(wins(x, other), upstream, choose(x == other, upstream * 0.5, 0))

    x1, x2 = promote(x1, x2)
    result = function(x1, x2)
    if not is_float(result):
        return result
    a, b = (kt.broadcast_to(x, result.dims) for x in (x1, x2))
    return _with_gradient(result, lambda dy: (share(a, b, dy), share(b, a, dy)), a, b)


def _with_gradient(result: Node, rule: Callable[[Node], Any], *operands: Node) -> Node:
    return keratin.custom_gradient(lambda *_: (result, rule))(*operands)


@_on_sizes(kt.dim_maximum)
@op
def maximum(x1: Node, x2: Node) -> Node:
    return _extreme(kt.maximum, operator.gt, x1, x2)


@_on_sizes(kt.dim_minimum)
@op
def minimum(x1: Node, x2: Node) -> Node:
    return _extreme(kt.minimum, operator.lt, x1, x2)


def _remainder(function: Binary, x1: Node, x2: Node) -> Node:
    """An integer divided by 0 leaves 0."""
    x1, x2 = map(counting, promote(x1, x2))
    return function(x1, x2 if is_float(x2) else choose(x2 == 0, 1, x2))


@keeps_sizes(open_sizes.remainder, operands=2)
@op
def mod(x1: Node, x2: Node) -> Node:
    return _remainder(kt.mod, x1, x2)


@op
def fmod(x1: Node, x2: Node) -> Node:
    return _remainder(kt.prim_rem, x1, x2)


@keeps_sizes(open_sizes.quotient, operands=2)
@op
def floor_divide(x1: Node, x2: Node) -> Node:
    def agreeing_with_mod(a: Node, b: Node) -> Node:
        """The rounded quotient of 1 and 0.1 is 10, though only 9 of the latter fit."""
        rest = kt.prim_rem(a, b)
        whole = kt.round((a - rest) / b) - cast((rest != 0) & ((rest < 0) != (b < 0)), a.dtype)
        return choose(b == 0, kt.floor(a / b), whole)

    x1, x2 = map(counting, promote(x1, x2))
    return in_floats(agreeing_with_mod, x1, x2) if is_float(x1) else x1 // x2


@op
def divide(x1: Node, x2: Node) -> Node:
    return kt.divide(*promote(x1, x2, at_least=float))


true_divide = divide


@op
def divide_no_nan(x1: Node, x2: Node) -> Node:
    x1, x2 = promote(x1, x2, at_least=float)
    is_zero = x2 == 0
    return choose(is_zero, 0, x1 / choose(is_zero, 1, x2))


@op
def float_power(x1: Node, x2: Node) -> Node:
    return kt.pow(*promote(x1, x2, at_least=float))


@op
def reciprocal(x: Node) -> Node:
    return 1 / floating(x)


@keeps_sizes(lambda dims: open_sizes.elementwise(kt.dim_subtract)(0, dims))
@op
def negative(x: Node) -> Node:
    return -x


@op
def square(x: Node) -> Node:
    return kt.square(counting(x))


@op
def absolute(x: Node) -> Node:
    """As on JAX, the slope at 0 is 1."""
    if is_float(x):
        return _with_gradient(kt.abs(x), lambda dy: choose(x >= 0, dy, -dy), x)
    return kt.abs(x) if x.dtype.startswith("int") else x


abs = absolute


@op
def fabs(x: Node) -> Node:
    return absolute(floating(x))


@op
def sign(x: Node) -> Node:
    return x if x.dtype == "bool" else kt.sign(x)


@op
def heaviside(x1: Node, x2: Node) -> Node:
    x1, x2 = promote(x1, x2, at_least=float)
    return choose(x1 == 0, x2, choose(x1 < 0, 0, kt.sign(x1)))


@op
def fmax(x1: Node, x2: Node) -> Node:
    x1, x2 = promote(x1, x2)
    return choose((x1 > x2) | (x2 != x2), x1, x2)


@op
def fmin(x1: Node, x2: Node) -> Node:
    x1, x2 = promote(x1, x2)
    return choose((x1 < x2) | (x2 != x2), x1, x2)


@op
def clip(x: Node, x_min: Node | None, x_max: Node | None) -> Node:
    x = counting(x)
    if x_min is not None:
        x = maximum(x, x_min)
    return x if x_max is None else minimum(x, x_max)


@op
def nan_to_num(
    x: Node, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Node:
    if not is_float(x):
        return x
    largest = float(ml_dtypes.finfo(x.dtype).max)
    high = choose(x > largest, largest if posinf is None else posinf, x)
    return choose(x != x, nan, choose(x < -largest, -largest if neginf is None else neginf, high))


@op
def select(condlist: list[Node], choicelist: list[Node], default: Node = 0) -> Node:  # type: ignore[assignment]
    if len(condlist) != len(choicelist) or not condlist:
        raise ValueError(
            "select needs a choice for each of one or more conditions, but got "
            f"{len(condlist)} conditions and {len(choicelist)} choices"
        )
    result, *choices = promote(default, *choicelist)
    for condition, choice in zip(condlist[::-1], choices[::-1], strict=True):
        result = choose(cast(condition, "bool"), choice, result)
    return result


# Rounding


@op
def floor(x: Node) -> Node:
    return kt.floor(floating(x))


@op
def ceil(x: Node) -> Node:
    return kt.ceil(floating(x))


@op
def trunc(x: Node) -> Node:
    return choose(x < 0, kt.ceil(x), kt.floor(x)) if is_float(x) else x


@op
def round(x: Node, decimals: int = 0) -> Node:
    if not is_float(x) and decimals >= 0:
        return x
    scale = 10.0 ** builtins.abs(decimals)
    if not is_float(x):
        return cast(kt.round(cast(x, "float64") / scale) * scale, x.dtype)
    if decimals < 0:
        return in_floats(lambda x: kt.round(x / scale) * scale, x)
    return in_floats(lambda x: kt.round(x * scale) / scale, x) if decimals else kt.round(x)


# Whole numbers


@op
def gcd(x1: Node, x2: Node) -> Node:
    dtype = result_type(x1, x2)
    if "int" not in dtype:
        raise ValueError(f"gcd and lcm need integers, but got {x1.dtype} and {x2.dtype}")
    a, b = (absolute(cast(x, dtype)) for x in (x1, x2))
    a, b = maximum(a, b), minimum(a, b)
    # Euclid's steps. By taking the nearer multiple, each one at least halves b.
    for _ in range(ml_dtypes.iinfo(dtype).bits):
        rest = kt.prim_rem(a, b)
        a, b = choose(b == 0, a, b), choose(b == 0, b, minimum(rest, b - rest))
    return a


@op
def lcm(x1: Node, x2: Node) -> Node:
    x1, x2 = map(absolute, promote(x1, x2))
    return kt.prim_div(x1, gcd(x1, x2)) * x2


# With no complex tensors, these have little to do.


@op
def real(x: Node) -> Node:
    return kt.identity(x)


conj = conjugate = copy = real


@op
def imag(x: Node) -> Node:
    return kt.zeros_like(x, x.dtype)
