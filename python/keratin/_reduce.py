"""Reductions and products."""

import math
import operator
from collections.abc import Sequence

from keratin._call import call, op
from keratin._tensor import Ints, Shape, Size, Tensor, TensorLike


@op
def sum(x: TensorLike, axis: Ints | None = None, keepdims: bool = False) -> Tensor: ...
@op
def min(x: TensorLike, axis: Ints | None = None, keepdims: bool = False) -> Tensor: ...
@op
def max(x: TensorLike, axis: Ints | None = None, keepdims: bool = False) -> Tensor: ...
@op
def mean(x: TensorLike, axis: Ints | None = None, keepdims: bool = False) -> Tensor: ...
@op
def var(x: TensorLike, axis: Ints | None = None, keepdims: bool = False) -> Tensor: ...
@op
def std(x: TensorLike, axis: Ints | None = None, keepdims: bool = False) -> Tensor: ...
@op
def any(x: TensorLike, axis: Ints | None = None, keepdims: bool = False) -> Tensor: ...
@op
def all(x: TensorLike, axis: Ints | None = None, keepdims: bool = False) -> Tensor: ...
@op
def logsumexp(x: TensorLike, axis: Ints | None = None, keepdims: bool = False) -> Tensor: ...
@op
def dot(x: TensorLike, y: TensorLike) -> Tensor: ...
@op
def matmul(x: TensorLike, y: TensorLike) -> Tensor: ...
@op
def batch_dot(x: TensorLike, y: TensorLike, axes: Ints | None = None) -> Tensor: ...
@op
def einsum_list(equation: str, operands: Sequence[TensorLike]) -> Tensor: ...


def einsum(equation: str, x: TensorLike, y: TensorLike, *others: TensorLike) -> Tensor:
    """NumPy's einsum, for two operands or more. `einsum_list` also takes just one."""
    return einsum_list(equation, [x, y, *others])


def prod(x: TensorLike, axis: Ints | None = None, keepdims: bool = False) -> Tensor:
    """The product of the elements. That of a `Shape` is a `Size`, and so may stand in a shape."""
    if isinstance(x, Shape) and axis in (None, 0, -1) and not keepdims:
        return math.prod(x, start=Size(x.graph, 1))
    return call("prod", x, axis=axis, keepdims=keepdims)


def cumsum(x: TensorLike, axis: int = 0) -> Tensor:
    """The inclusive running sum along one axis, which may not be None."""
    return call("cumsum", x, axis=operator.index(axis))


def cumprod(x: TensorLike, axis: int = 0) -> Tensor:
    """The inclusive running product along one axis, which may not be None."""
    return call("cumprod", x, axis=operator.index(axis))


def argmax(x: TensorLike, axis: int | None = -1) -> Tensor:
    """The int64 position of the first greatest element. As in Keras 2, an axis of None is 0."""
    return call("argmax", x, axis=axis or 0)


def argmin(x: TensorLike, axis: int | None = -1) -> Tensor:
    """The int64 position of the first least element. As in Keras 2, an axis of None is 0."""
    return call("argmin", x, axis=axis or 0)
