"""Reshaping, permuting, joining, splitting, repeating and padding."""

import itertools
from typing import Any

import ml_dtypes
import numpy as np

from keras_keratin.src import dtypes
from keras_keratin.src.data_sizes import data_max, is_computed
from keras_keratin.src.dispatch import op, sizes
from keras_keratin.src.dtypes import cast, promote
from keras_keratin.src.open_sizes import keeps_sizes
from keras_keratin.src.ops import core
from keras_keratin.src.ops.numpy.common import (
    Axes,
    along,
    as_list,
    axes_of,
    fixed_size,
    flat_without_axis,
    positions,
    product,
)
from keratin import Tensor as Node, kt


def ndim(x: Any) -> int:
    return len(core.shape(x))


def size(x: Any) -> Any:
    return product(core.shape(x))


@keeps_sizes(np.reshape)
@op
def reshape(x: Node, newshape: Any) -> Node:
    return kt.reshape(x, newshape)


@op
def ravel(x: Node) -> Node:
    return kt.flatten(x)


@op
def broadcast_to(x: Node, shape: Any) -> Node:
    return kt.broadcast_to(x, shape)


@keeps_sizes(np.expand_dims)
@op
def expand_dims(x: Node, axis: Axes) -> Node:
    rank = x.ndim + len(as_list(axis))
    new, old = axes_of(axis, rank), iter(sizes(x))
    return reshape(x, [1 if a in new else next(old) for a in range(rank)])


@keeps_sizes(np.squeeze)
@op
def squeeze(x: Node, axis: Axes = None) -> Node:
    gone = [a for a in axes_of(axis, x.ndim) if axis is not None or x.shape[a] == 1]
    if any(x.shape[a] != 1 for a in gone):
        raise ValueError(f"Cannot squeeze axis {axis} of the shape {x.shape}: its size is not 1")
    return reshape(x, [n for a, n in enumerate(sizes(x)) if a not in gone])


@op
def view(x: Node, dtype: Any = None) -> Node:
    dtype = dtypes.checked(dtype or x.dtype)
    if dtype == x.dtype:
        return kt.identity(x)
    old, new = (8 * np.dtype(getattr(ml_dtypes, d, d)).itemsize for d in (x.dtype, dtype))
    bits = cast(x, "uint8") if x.dtype == "bool" else kt.prim_bitcast(x, f"uint{old}")
    if old != new:
        if x.ndim == 0 or fixed_size(x, -1, "view") * old % new:
            raise ValueError(f"the last axis of {x} does not hold a whole number of {dtype}")
        *outer, length = sizes(x)
        wide, narrow = max(old, new), min(old, new)
        shifts = positions(wide // narrow, f"uint{wide}") * narrow  # little-endian
        if new < old:
            bits = cast(bits[..., None] >> shifts, f"uint{new}")
        else:
            pieces = reshape(cast(bits, f"uint{new}"), [*outer, length * old // new, new // old])
            bits = kt.sum(pieces << shifts, axis=-1)
        bits = reshape(bits, [*outer, length * old // new])
    return cast(bits, dtype) if dtype == "bool" else kt.prim_bitcast(bits, dtype)


# Permuting


@op
def transpose(x: Node, axes: Axes = None) -> Node:
    return kt.transpose(x) if axes is None else kt.permute_dimensions(x, axes)


@op
def moveaxis(x: Node, source: Axes, destination: Axes) -> Node:
    sources, destinations = axes_of(source, x.ndim), axes_of(destination, x.ndim)
    if len(sources) != len(destinations):
        raise ValueError(f"moveaxis needs a destination for each source: {source}, {destination}")
    moved = dict(zip(destinations, sources, strict=True))
    others = (a for a in range(x.ndim) if a not in sources)
    return transpose(x, [moved[a] if a in moved else next(others) for a in range(x.ndim)])


@op
def swapaxes(x: Node, axis1: int, axis2: int) -> Node:
    [a], [b] = axes_of(axis1, x.ndim), axes_of(axis2, x.ndim)
    return transpose(x, [{a: b, b: a}.get(axis, axis) for axis in range(x.ndim)])


@op
def flip(x: Node, axis: Axes = None) -> Node:
    return kt.reverse(x, axes_of(axis, x.ndim))


def flipud(x: Any) -> Any:
    return flip(x, 0)


def fliplr(x: Any) -> Any:
    return flip(x, 1)


@op
def rot90(array: Node, k: int = 1, axes: Any = (0, 1)) -> Node:
    if array.ndim < 2:
        raise ValueError(f"Input array must have at least 2 dimensions, but has {array.ndim}")
    if len(axes) != 2 or axes[0] == axes[1]:
        raise ValueError(f"Invalid axes: {axes}. A rotation needs two different ones")
    a, b = axes_of(axes, array.ndim)
    flipped = flip(array, [[], [b], [a, b], [a]][k % 4])
    return swapaxes(flipped, a, b) if k % 2 else flipped


@op
def roll(x: Node, shift: Node, axis: Axes = None) -> Node:
    if axis is None:
        return reshape(roll(ravel(x), shift, 0), sizes(x))
    axes = as_list(axis)
    steps = [*shift] if shift.ndim else [shift]
    count = max(len(axes), len(steps))
    for a, step in zip(axes * (count // len(axes)), steps * (count // len(steps)), strict=True):
        [a] = axes_of(a, x.ndim)
        length = sizes(x)[a]
        if isinstance(step, dtypes.Weak) and isinstance(length, int):
            cut = -step.exact % max(length, 1)
            x = concatenate([along(x, a, slice(cut, None)), along(x, a, slice(cut))], a)
        else:
            x = kt.prim_gather(x, (positions(length) - cast(step, "int32")) % length, a)
    return x


# Joining and splitting


@keeps_sizes(np.concatenate)
@op
def concatenate(xs: list[Node], axis: int | None = 0) -> Node:
    if axis is None:
        return concatenate([ravel(x) for x in xs])
    return kt.concatenate(promote(*xs), axis=axis)


@keeps_sizes(np.stack)
@op
def stack(x: list[Node], axis: int = 0) -> Node:
    return kt.stack(promote(*x), axis=axis)


@op
def append(x1: Node, x2: Node, axis: int | None = None) -> Node:
    return concatenate([x1, x2], axis)


def _with_rank(x: Node, rank: int) -> Node:
    return expand_dims(x, range(rank - x.ndim))


@op
def hstack(xs: list[Node]) -> Node:
    return concatenate([_with_rank(x, 1) for x in xs], 0 if xs[0].ndim < 2 else 1)


@op
def vstack(xs: list[Node]) -> Node:
    return concatenate([_with_rank(x, 2) for x in xs], 0)


@op
def dstack(xs: list[Node]) -> Node:
    return concatenate([x if x.ndim > 2 else _with_rank(x, 2)[..., None] for x in xs], 2)


@op
def column_stack(xs: list[Node]) -> Node:
    return concatenate([x if x.ndim > 1 else _with_rank(x, 1)[:, None] for x in xs], 1)


@op
def split(x: Node, indices_or_sections: Any, axis: int = 0) -> list[Node]:
    if isinstance(indices_or_sections, int):
        return kt.split(x, indices_or_sections, axis=axis)
    cuts = itertools.pairwise([None, *indices_or_sections, None])
    return [along(x, axis, slice(*pair)) for pair in cuts]


@op
def array_split(x: Node, indices_or_sections: Any, axis: int = 0) -> list[Node]:
    if isinstance(count := indices_or_sections, int):
        if count <= 0:
            raise ValueError(f"array_split needs a positive number of sections, but got {count}")
        length = sizes(x)[axes_of(axis, x.ndim)[0]]
        lengths = [(length + (count - 1 - i)) // count for i in range(count)]
        return kt.split_sizes(x, lengths, axis=axis)
    return split(x, indices_or_sections, axis)


def vsplit(x: Any, indices_or_sections: Any) -> Any:
    return split(x, indices_or_sections, 0)


def hsplit(x: Any, indices_or_sections: Any) -> Any:
    return split(x, indices_or_sections, 0 if ndim(x) == 1 else 1)


def dsplit(x: Any, indices_or_sections: Any) -> Any:
    return split(x, indices_or_sections, 2)


# Repeating and padding


@op
def tile(x: Node, repeats: Any) -> Node:
    counts = as_list(repeats)
    return kt.tile(_with_rank(x, len(counts)), [1] * (x.ndim - len(counts)) + counts)


def repeat(x: Any, repeats: Any, axis: int | None = None) -> Any:
    return (_repeat_by_data if is_computed(repeats) else _repeat)(x, repeats, axis)


@op
def _repeat_by_data(x: Node, repeats: Node, axis: int | None) -> Node:
    x, axis = flat_without_axis(x, axis)
    return kt.repeat_by(x, repeats, axis, maximum=data_max())


@op
def _repeat(x: Node, repeats: Any, axis: int | None) -> Node:
    x, axis = flat_without_axis(x, axis)
    counts = as_list(repeats)
    if len(counts) == 1:
        return kt.repeat_elements(x, counts[0], axis)
    sources = np.repeat(np.arange(fixed_size(x, axis, "repeat")), counts)
    return kt.prim_gather(x, dtypes.constant(sources), axis)


@op
def meshgrid(*x: Node, indexing: str = "xy") -> list[Node]:
    if indexing not in ("xy", "ij"):
        raise ValueError(f"meshgrid's indexing is 'xy' or 'ij', not {indexing!r}")
    axes = [*range(len(x))]
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    lines = [ravel(line) for line in x]
    shape = [sizes(lines[axis])[0] for axis in axes]
    return [
        broadcast_to(expand_dims(line, [a for a in axes if a != axis]), shape)
        for line, axis in zip(lines, axes, strict=True)
    ]


def _pairs(value: Any, rank: int) -> list[list[Any]]:
    """Broadcasts one number, one pair, or a list of either, to a pair for each axis."""
    rows = as_list(value)
    if not any(isinstance(row, list | tuple) for row in rows):
        rows = [rows] if rows else []
    pairs = [as_list(row) * 2 if len(as_list(row)) == 1 else as_list(row) for row in rows]
    if len(pairs) not in (1, rank) or any(len(pair) != 2 for pair in pairs):
        raise ValueError(f"pad needs a pair for each of {rank} axes, but got {value}")
    return pairs * rank if len(pairs) == 1 else pairs


@op
def pad(
    x: Node, pad_width: Any, mode: str = "constant", constant_values: Node | None = None
) -> Node:
    if constant_values is not None and mode != "constant":
        raise ValueError(
            "Argument `constant_values` can only be provided when `mode == 'constant'`, "
            f"but the mode is {mode!r}"
        )
    widths = _pairs(pad_width, x.ndim)
    fill = None if constant_values is None else cast(constant_values, x.dtype)
    if fill is None or fill.ndim == 0:
        return kt.pad(x, [w[0] for w in widths], [w[1] for w in widths], value=fill, mode=mode)
    fills = broadcast_to(fill, [x.ndim, 2])
    for axis, side in itertools.product(range(x.ndim), range(2)):
        one = [[0, 0] for _ in widths]
        one[axis][side] = widths[axis][side]
        x = pad(x, one, mode, fills[axis, side])
    return x
