"""What the families of ops share."""

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from keras.src.backend.common.backend_utils import canonicalize_axis

from keras_keratin.src.dispatch import op
from keras_keratin.src.dtypes import FLOATS, cast, promote
from keratin import Size, Tensor as Node, kt

Axes = int | Sequence[int] | None
Unary = Callable[[Node], Node]
Binary = Callable[[Node, Node], Node]


def named_op(name: str, body: Callable[..., Any]) -> Callable[..., Any]:
    """`op`, for a body that a factory makes."""
    body.__name__ = body.__qualname__ = name
    return op(body)


def floating(x: Node) -> Node:
    return promote(x, at_least=float)[0]


def widened(x: Node) -> Node:
    """As floats of at least 32 bits, in which a formula of several steps is worked out."""
    x = floating(x)
    return x if x.dtype == "float64" else cast(x, "float32")


def in_floats(formula: Callable[..., Node], *operands: Node) -> Node:
    """Applies a formula to the promoted operands, with one rounding if they have 16 bits."""
    promoted = promote(*operands, at_least=float)
    return cast(formula(*map(widened, promoted)), promoted[0].dtype)


def of_floats(function: Unary, name: str | None = None) -> Callable[..., Any]:
    """The op of one operand that a C function is, once the operand holds floats."""

    def body(x: Node) -> Node:
        return function(floating(x))

    return named_op(name or function.__name__, body)


def is_float(x: Node) -> bool:
    return x.dtype in FLOATS


def counting(x: Node) -> Node:
    """Bools as int32, for arithmetic."""
    return cast(x, "int32") if x.dtype == "bool" else x


def choose(condition: Node, x: Any, y: Any) -> Node:
    return kt.where(condition, x, y)


def as_list(value: Any) -> list[Any]:
    return [*value] if isinstance(value, list | tuple | range) else [value]


def axes_of(axis: Axes, rank: int) -> list[int]:
    """Counted from the front, in the order given. None is all of them."""
    axes = [canonicalize_axis(a, rank) for a in as_list(range(rank) if axis is None else axis)]
    if len(set(axes)) < len(axes):
        raise ValueError(f"an axis is repeated in {axis}")
    return axes


def flat_without_axis(x: Node, axis: int | None) -> tuple[Node, int]:
    """NumPy's rule that no axis means the only axis of the flattened tensor."""
    if axis is None or x.ndim == 0:
        return kt.flatten(x), canonicalize_axis(axis or 0, 1)
    return x, canonicalize_axis(axis, x.ndim)


def along(x: Node, axis: int, item: Any) -> Node:
    """x[..., item, ...], with the item at `axis`."""
    return x[(*[slice(None)] * canonicalize_axis(axis, x.ndim), item)]


def positions(size: Any, dtype: str = "int32") -> Node:
    """0, 1, ..., size - 1."""
    return kt.prim_iota(dtype, [size], 0)


def product(shape: Iterable[Any]) -> Any:
    return functools.reduce(operator.mul, shape, 1)


def smaller(a: Any, b: Any) -> Any:
    """Of two sizes."""
    return _size_or_number(kt.dim_minimum, min, a, b)


def larger(a: Any, b: Any) -> Any:
    """Of two sizes."""
    return _size_or_number(kt.dim_maximum, max, a, b)


def _size_or_number(
    on_dims: Callable[..., int], on_numbers: Callable[[int, int], int], a: Any, b: Any
) -> Any:
    graph = next((n.graph for n in (a, b) if isinstance(n, Size)), None)
    return Size(graph, on_dims(a, b)) if graph else on_numbers(a, b)


def fixed_size(x: Node, axis: int, purpose: str) -> int:
    size = x.shape[axis]
    if size is None:
        raise ValueError(f"{purpose} needs a fixed size on axis {axis}, but the shape is {x.shape}")
    return size
