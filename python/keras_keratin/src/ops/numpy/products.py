"""Products that sum over axes."""

import itertools
from collections.abc import Callable
from typing import Any

from keras_keratin.src.dispatch import op, sizes
from keras_keratin.src.dtypes import cast, promote
from keras_keratin.src.ops.numpy.arithmetic import multiply
from keras_keratin.src.ops.numpy.common import axes_of, counting
from keras_keratin.src.ops.numpy.shapes import expand_dims, moveaxis, pad, ravel, stack
from keratin import Tensor as Node, kt


def _contract(contraction: Callable[..., Node], *operands: Node) -> Node:
    promoted = promote(*operands)
    return cast(contraction(*map(counting, promoted)), promoted[0].dtype)


def _unquantized(*operands: Node) -> list[Node]:
    """Keras sums the products of int8 in int32."""
    is_quantized = all(x.dtype == "int8" for x in operands)
    return [cast(x, "int32") if is_quantized else x for x in operands]


@op
def matmul(x1: Node, x2: Node) -> Node:
    return _contract(kt.matmul, *_unquantized(x1, x2))


@op
def tensordot(x1: Node, x2: Node, axes: Any = 2) -> Node:
    left, right = (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes
    summed = axes_of(left, x1.ndim), axes_of(right, x2.ndim)
    if len(summed[0]) != len(summed[1]):
        raise ValueError(f"tensordot needs as many axes of each operand, but got {axes}")
    rank, kept = x1.ndim + x2.ndim - 2 * len(summed[0]), itertools.count()
    labels = [
        [rank + own.index(a) if a in own else next(kept) for a in range(x.ndim)]
        for x, own in zip((x1, x2), summed, strict=True)
    ]
    return _contract(lambda a, b: kt.prim_dot(a, labels[0], b, labels[1], rank), x1, x2)


@op
def dot(x1: Node, x2: Node) -> Node:
    if x1.ndim == 0 or x2.ndim == 0:
        return multiply(x1, x2)
    return tensordot(x1, x2, (-1, max(x2.ndim - 2, 0)))


@op
def inner(x1: Node, x2: Node) -> Node:
    return tensordot(x1, x2, (-1, -1)) if x1.ndim and x2.ndim else multiply(x1, x2)


@op
def vdot(x1: Node, x2: Node) -> Node:
    return inner(ravel(x1), ravel(x2))


@op
def outer(x1: Node, x2: Node) -> Node:
    return multiply(ravel(x1)[:, None], ravel(x2))


@op
def kron(x1: Node, x2: Node) -> Node:
    rank = max(x1.ndim, x2.ndim)
    x1, x2 = (expand_dims(x, range(rank - x.ndim)) for x in promote(x1, x2))
    # An axis at a time, as interleaving them all would double the rank.
    for axis, (a, b) in enumerate(zip(sizes(x1), sizes(x2), strict=True)):
        x1 = kt.repeat_elements(x1, b, axis)
        x2 = kt.tile(x2, [a if i == axis else 1 for i in range(rank)])
    return multiply(x1, x2)


@op
def cross(
    x1: Node, x2: Node, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Node:
    if axis is not None:
        axisa = axisb = axisc = axis
    x1, x2 = promote(moveaxis(x1, axisa, 0), moveaxis(x2, axisb, 0))
    if not {x1.shape[0], x2.shape[0]} <= {2, 3}:
        raise ValueError(f"cross needs vectors of 2 or 3, not {x1.shape[0]} and {x2.shape[0]}")
    a, b = ([*x, 0][:3] for x in (x1, x2))
    if len(x1) == len(x2) == 2:
        return a[0] * b[1] - a[1] * b[0]
    return stack([a[i] * b[j] - a[j] * b[i] for i, j in ((1, 2), (2, 0), (0, 1))], axisc)


@op
def correlate(x1: Node, x2: Node, mode: str = "valid") -> Node:
    if x1.ndim != 1 or x2.ndim != 1:
        raise ValueError(f"correlate needs vectors, but got the shapes {x1.shape} and {x2.shape}")
    x1, x2 = promote(x1, x2, at_least=float)
    if len(x1) < len(x2):
        return correlate(x2, x1, mode)[::-1]
    n = len(x2)
    margins = {"valid": (0, 0), "same": (n // 2, (n - 1) // 2), "full": (n - 1, n - 1)}
    if mode not in margins:
        raise ValueError(f"correlate's mode is one of {', '.join(margins)}, not {mode!r}")
    return kt.prim_windows(pad(x1, margins[mode]), 0, [n], [], []) @ x2


@op
def einsum(subscripts: str, *operands: Node, **kwargs: Any) -> Node:
    """The keywords are other backends' hints, and have no effect."""
    return _contract(lambda *terms: kt.einsum_list(subscripts, terms), *_unquantized(*operands))
