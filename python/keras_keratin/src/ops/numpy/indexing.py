"""Picking, sorting and searching."""

from typing import Any

import numpy as np

from keras_keratin.src.dispatch import host_op, op
from keras_keratin.src.dtypes import cast, promote
from keras_keratin.src.ops.numpy.common import choose, flat_without_axis
from keratin._call import call
from keratin._tensor import Tensor as Node


def _as_indices(indices: Node) -> Node:
    """An empty list arrives as floats."""
    return cast(indices, "int32") if 0 in indices.shape or indices.dtype == "bool" else indices


@op
def take(x: Node, indices: Node, axis: int | None = None) -> Node:
    return call("take", x, _as_indices(indices), axis=axis)


@op
def take_along_axis(x: Node, indices: Node, axis: int | None = None) -> Node:
    x, axis = flat_without_axis(x, axis)
    return call("take_along_axis", x, _as_indices(indices), axis)


@host_op
def nonzero(x: Any) -> Any:
    return tuple(index.astype("int32") for index in np.nonzero(x))


def where(condition: Any, x1: Any = None, x2: Any = None) -> Any:
    if (x1 is None) != (x2 is None):
        raise ValueError("where needs both `x1` and `x2`, or neither")
    return nonzero(condition) if x1 is None else _where(condition, x1, x2)


@op
def _where(condition: Node, x1: Node, x2: Node) -> Node:
    return choose(cast(condition, "bool"), *promote(x1, x2))


@op
def sort(x: Node, axis: int | None = -1) -> Node:
    x, axis = flat_without_axis(x, axis)
    return call("sort", x, axis=axis)


@op
def argsort(x: Node, axis: int | None = -1) -> Node:
    x, axis = flat_without_axis(x, axis)
    return cast(call("argsort", x, axis=axis), "int32")


def argpartition(x: Any, kth: int, axis: int | None = -1) -> Any:
    """A sorted line is partitioned at every place."""
    return argsort(x, axis)
