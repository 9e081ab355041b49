"""x[...], by NumPy's rules."""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np

from keratin import _call, _operands, _tensor

_WHOLE = slice(None)
_FAR = 2**59  # beyond any size, and yet a plain number to libkeratin


def subscript(x: _tensor.Tensor, key: tuple[Any, ...]) -> _tensor.Tensor:
    groups = [_normalize(given) for given in key]
    items = [item for group in groups for item in group]
    if all(_is_basic(item) for item in items):
        return _call.call("strided_slice", x, [_subscript(item) for item in items])

    # Beside an index array an integer counts as one too. Slice first, then pick on their axes.
    places = [i for i, item in enumerate(items) if not _is_range(item)]
    sliced = subscript(x, tuple(item if _is_range(item) else _WHOLE for item in items))
    ellipsis = next((i for i, item in enumerate(items) if item is Ellipsis), len(items))
    axes = [i if i < ellipsis else sliced.ndim - (len(items) - i) for i in places]
    _check_masks(key, groups, dict(zip(places, (sliced.shape[a] for a in axes), strict=True)))
    indices = [_operands.as_tensor(x.graph, items[i]) for i in places]
    if len(indices) == 1:
        return _call.call("take", sliced, indices[0], axis=axes[0])
    are_adjacent = places[-1] - places[0] == len(places) - 1
    return _pick(sliced, axes, indices, axes[0] if are_adjacent else 0)


def _pick(
    x: _tensor.Tensor, axes: list[int], indices: list[_tensor.Tensor], position: int
) -> _tensor.Tensor:
    """Replaces `axes` by those of the broadcast indices, which start at `position`."""
    wide = [_call.call("cast", index, "int64") for index in indices]
    shape = functools.reduce(operator.add, wide).dims
    points = _call.call("stack", [_call.call("broadcast_to", i, shape) for i in wide], axis=-1)
    others = [axis for axis in range(x.ndim) if axis not in axes]
    picked = _call.call("gather_nd", _call.call("permute_dimensions", x, axes + others), points)
    new, kept = range(len(shape)), range(len(shape), picked.ndim)
    return _call.call("permute_dimensions", picked, [*kept[:position], *new, *kept[position:]])


def _normalize(item: Any) -> list[Any]:
    """A mask becomes an index array for each of its axes."""
    if isinstance(item, _tensor.Tensor):
        if item.dtype == "bool" and item.ndim:
            return [*_call.call("transpose", _call.call("nonzero", item))]
        if "int" not in item.dtype:
            raise IndexError(f"a tensor of {item.dtype} and the shape {item.shape} is no index")
        return [item]
    if _is_range(item):
        return [item]
    array = np.asarray(item)
    if array.dtype.kind == "b" and array.ndim:
        return [*array.nonzero()]
    if array.size and array.dtype.kind not in "iu":
        raise IndexError(f"{item!r} is no index")
    return [array.astype(np.int64) if array.ndim else _bound(array.item())]


def _check_masks(
    key: tuple[Any, ...], groups: list[list[Any]], sizes: dict[int, int | None]
) -> None:
    place = 0
    for given, group in zip(key, groups, strict=True):
        is_tensor = isinstance(given, _tensor.Tensor)
        mask = np.asarray(given) if isinstance(group[0], np.ndarray) else given
        if (is_tensor or isinstance(mask, np.ndarray)) and mask.dtype == "bool":
            masked = tuple(sizes[place + i] for i in range(len(group)))
            if mask.shape != masked and not (is_tensor and None in mask.shape + masked):
                raise IndexError(f"a mask of shape {mask.shape} cannot index sizes {masked}")
        place += len(group)


def _is_range(item: Any) -> bool:
    return item is None or item is Ellipsis or isinstance(item, slice)


def _is_basic(item: Any) -> bool:
    return _is_range(item) or isinstance(item, int | _tensor.Size)


def _bound(value: Any) -> Any:
    return max(-_FAR, min(value, _FAR)) if isinstance(value, int) else value


def _subscript(item: Any) -> dict[str, Any]:
    if item is None:
        return {"kind": "new_axis"}
    if item is Ellipsis:
        return {"kind": "ellipsis"}
    if not isinstance(item, slice):
        return {"kind": "index", "has_start": 1, "start": item}
    if isinstance(item.step, int | np.integer) and item.step == 0:
        raise ValueError("slice step cannot be zero")
    fields = {"kind": "range", "step": 1 if item.step is None else _bound(item.step)}
    for name, value in (("start", item.start), ("stop", item.stop)):
        if value is not None:
            fields |= {f"has_{name}": 1, name: _bound(value)}
    return fields
