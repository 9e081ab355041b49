"""Picking, sorting and searching."""

from typing import Any

import numpy as np

import keratin
from keras_keratin.src.data_sizes import size_from_data
from keras_keratin.src.dispatch import host_op, op, sizes
from keras_keratin.src.dtypes import cast, promote
from keras_keratin.src.ops import core
from keras_keratin.src.ops.numpy import shapes
from keras_keratin.src.ops.numpy.common import (
    as_list,
    choose,
    flat_without_axis,
    positions,
    product,
)
from keratin import Tensor as Node, kt

_MOST_COMPARED = 256  # with each element; a larger set is sorted


def _as_indices(indices: Node) -> Node:
    """An empty list arrives as floats."""
    return cast(indices, "int32") if 0 in indices.shape or indices.dtype == "bool" else indices


@op
def take(x: Node, indices: Node, axis: int | None = None) -> Node:
    return kt.take(x, _as_indices(indices), axis=axis)


@op
def take_along_axis(x: Node, indices: Node, axis: int | None = None) -> Node:
    x, axis = flat_without_axis(x, axis)
    return kt.take_along_axis(x, _as_indices(indices), axis)


def nonzero(x: Any) -> Any:
    x = core.convert_to_tensor(x)
    return _known_nonzero(x) if x.is_known else _measured_nonzero(x)


@host_op
def _known_nonzero(x: Any) -> Any:
    return tuple(index.astype("int32") for index in np.nonzero(x))


@op
def _measured_nonzero(x: Node) -> tuple[Node, ...]:
    return tuple(kt.transpose(cast(kt.nonzero(x), "int32")))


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
    return kt.sort(x, axis=axis)


@op
def argsort(x: Node, axis: int | None = -1) -> Node:
    x, axis = flat_without_axis(x, axis)
    return cast(kt.argsort(x, axis=axis), "int32")


def argpartition(x: Any, kth: int, axis: int | None = -1) -> Any:
    """A sorted line is partitioned at every place."""
    return argsort(x, axis)


@op
def searchsorted(sorted_sequence: Node, values: Node, side: str = "left") -> Node:
    if sorted_sequence.ndim != 1:
        raise ValueError(
            f"`searchsorted` only supports 1-D sorted sequences, not {sorted_sequence.shape}"
        )
    if side not in ("left", "right"):
        raise ValueError(f"searchsorted's side is 'left' or 'right', not {side!r}")
    line, values = promote(sorted_sequence, values)
    [length] = sizes(line)
    passed = kt.zeros_like(values, "int32")
    for bit in reversed(range(length.bit_length() if isinstance(length, int) else 31)):
        further = passed + (1 << bit)
        last = kt.prim_gather(line, further - 1, 0)
        if side == "left":
            is_before = (last < values) | (values != values) & (last == last)
        else:
            is_before = (last <= values) | (values != values)
        passed = choose(is_before & (further <= length), further, passed)
    return passed


@op
def digitize(x: Node, bins: Node) -> Node:
    rising = searchsorted(bins, x, "right")
    if bins.shape[0] in (0, 1):
        return rising
    falling = sizes(bins)[0] - searchsorted(bins[::-1], x, "right")
    return choose(bins[0] <= bins[-1], rising, falling)


@op
def isin(x1: Node, x2: Node, assume_unique: bool = False, invert: bool = False) -> Node:
    x1, x2 = promote(x1, x2)
    candidates = shapes.ravel(x2)
    [count] = candidates.shape
    if count is not None and count <= _MOST_COMPARED:
        found = kt.any(x1[..., None] == candidates, axis=-1)
    else:
        found = kt.isin(x1, candidates)
    return ~found if invert else found


@op
def unravel_index(indices: Node, shape: Any) -> tuple[Node, ...]:
    """As on JAX, an index may count from the end, and one that is out of range is clamped."""
    lengths = as_list(shape)
    if None in lengths:
        raise ValueError(f"`shape` argument cannot contain `None`. Received: shape={shape}")
    total = kt.dim_tensor("int64", product(lengths))
    rest, coordinates = cast(indices, "int64"), list[Node]()
    rest = kt.clip(choose(rest < 0, rest + total, rest), 0, total - 1)
    for length in reversed(lengths):
        divisor = kt.dim_tensor("int64", length)
        coordinates.insert(0, cast(rest % divisor, indices.dtype))
        rest = rest // divisor
    return tuple(coordinates)


def unique(
    x: Any,
    sorted: bool = True,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    size: int | None = None,
    fill_value: Any = None,
) -> Any:
    groups, count = _number_groups(x, axis)
    if size is None:
        size = size_from_data(count, core.shape(groups)[0])
    values, index, counts = _first_of_groups(x, groups, axis, size, fill_value)
    inverse = shapes.reshape(groups, core.shape(x)) if axis is None else groups
    extras = [index] * return_index + [inverse] * return_inverse + [counts] * return_counts
    return (values, *extras) if extras else values


@op
def _number_groups(x: Node, axis: int | None) -> tuple[Node, Node]:
    """For each slice, its place among the distinct ones in sorted order; and how many those are."""
    x = shapes.moveaxis(*flat_without_axis(x, axis), -1)
    *others, length = sizes(x)
    keys = shapes.reshape(x, [product(others), length])

    def by_one_more_key(order: Node, key: Node) -> tuple[Node, None]:
        return order[argsort(key[order])], None

    order, _ = keratin.scan(by_one_more_key, positions(length), keys, reverse=True)
    ordered = take(keys, order, 1)
    before = kt.prim_gather(ordered, positions(length) - 1, 1)
    is_new = cast(kt.any(ordered != before, axis=0) | (positions(length) == 0), "int32")
    return kt.scatter_update(order, order, kt.cumsum(is_new) - 1), kt.sum(is_new)


@op
def _first_of_groups(
    x: Node, groups: Node, axis: int | None, size: Any, fill: Node | None
) -> tuple[Node, Node, Node]:
    x, axis = flat_without_axis(x, axis)
    length = sizes(x)[axis]

    def combined(start: Any, values: Node, combiner: str) -> Node:
        """The groups beyond `size` are clamped to one more, which is dropped."""
        table = kt.broadcast_to(start, [size + 1])
        return kt.prim_scatter(table, groups, values, 0, combiner)[:size]

    counts = combined(0, kt.ones_like(groups, "int32"), "add")
    first = combined(length, positions(length), "min")
    extended = shapes.pad(x, [(0, int(a == axis)) for a in range(x.ndim)], constant_values=fill)
    return take(extended, first, axis), choose(counts > 0, first, 1), counts
