"""Diagonals and triangles of matrices."""

from typing import Any

from keras_keratin.src import dtypes
from keras_keratin.src.dispatch import op, sizes
from keras_keratin.src.dtypes import cast
from keras_keratin.src.ops.numpy import reductions
from keras_keratin.src.ops.numpy.common import choose, larger, positions, smaller
from keras_keratin.src.ops.numpy.shapes import moveaxis, pad, ravel, reshape
from keratin import Tensor as Node, kt


def _offsets(rows: Any, columns: Any) -> Node:
    """The number of the diagonal that each element lies on."""
    return positions(rows if columns is None else columns) - positions(rows)[:, None]


@op
def eye(N: Any, M: Any = None, k: Node = 0, dtype: Any = None) -> Node:  # type: ignore[assignment]
    if "int" not in k.dtype:
        raise TypeError(f"eye needs an integer k, but got {k.dtype}")
    return cast(_offsets(N, M) == cast(k, "int32"), dtypes.checked(dtype))


def identity(n: Any, dtype: Any = None) -> Any:
    return eye(n, dtype=dtype)


@op
def tri(N: Any, M: Any = None, k: Node = 0, dtype: Any = None) -> Node:  # type: ignore[assignment]
    return cast(_offsets(N, M) <= cast(k, "int32"), dtypes.checked(dtype))


@op
def tril(x: Node, k: Node = 0) -> Node:  # type: ignore[assignment]
    return kt.tril(x, k)


@op
def triu(x: Node, k: Node = 0) -> Node:  # type: ignore[assignment]
    return kt.triu(x, k)


@op
def diagonal(x: Node, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Node:
    x = moveaxis(x, [axis1, axis2], [-2, -1])
    *batch, rows, columns = sizes(x)
    row, column = max(-offset, 0), max(offset, 0)
    steps = positions(larger(smaller(rows - row, columns - column), 0), "int64")
    width = kt.dim_tensor("int64", columns)
    places = (steps + row) * width + steps + column
    return kt.prim_gather(reshape(x, [*batch, rows * columns]), places, -1)


@op
def diagflat(x: Node, k: int = 0) -> Node:
    line = pad(ravel(x), [max(k, 0), max(-k, 0)])
    return choose(_offsets(sizes(line)[0], None) == k, line, 0)


@op
def diag(x: Node, k: int = 0) -> Node:
    if x.ndim not in (1, 2):
        raise ValueError(f"diag needs a vector or a matrix, but got the shape {x.shape}")
    return diagflat(x, k) if x.ndim == 1 else diagonal(x, k)


@op
def trace(x: Node, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Node:
    return reductions.sum(diagonal(x, offset, axis1, axis2), -1)
