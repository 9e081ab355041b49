"""Numbers, lists and NumPy arrays where a tensor is expected.

They take the dtype of the tensors beside them, as in Keras 2, and otherwise keep their own.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from keratin import _arrays, _call, _tensor
from keratin._graph import Graph

# The parameters whose dtype has nothing to do with that of the others.
_INDEPENDENT = frozenset(
    [
        "alpha",
        "carries",
        "codes",
        "condition",
        "coordinates",
        "count",
        "counts",
        "grid",
        "indices",
        "input_length",
        "k",
        "key",
        "key_lengths",
        "label_length",
        "mask",
        "max_output",
        "ok",
        "output_length",
        "positions",
        "query_offset",
        "scale",
        "scales",
        "sequences",
        "starts",
        "target_length",
        "targets",
        "translation",
        "y_true",
        "zero_point",
        "zero_points",
    ]
)
_EXACT_IN_A_DOUBLE = 2**53


def convert(graph: Graph, operands: dict[str, Any], lists: set[str]) -> dict[str, Any]:
    """Makes tensors of the operands of one call. Those that `lists` names are lists of operands."""
    groups = {key: value if key in lists else [value] for key, value in operands.items()}
    peers = [x for key in groups if key not in _INDEPENDENT for x in groups[key] if x is not None]
    leader = min(peers, key=_precedence, default=None)
    like = None if leader is None else as_tensor(graph, leader)

    def tensor(key: str, x: Any) -> _tensor.Tensor | None:
        if x is None:
            return None
        if key in _INDEPENDENT:
            return as_tensor(graph, x)
        return like if x is leader else as_tensor(graph, x, like)

    converted = {key: [tensor(key, x) for x in group] for key, group in groups.items()}
    return {key: group if key in lists else group[0] for key, group in converted.items()}


def _precedence(value: Any) -> int:
    kinds: tuple[Any, ...] = (_tensor.Tensor, np.ndarray, list | tuple, np.generic, float, object)
    return next(rank for rank, kind in enumerate(kinds) if isinstance(value, kind))


def as_tensor(graph: Graph, value: Any, like: _tensor.Tensor | None = None) -> _tensor.Tensor:
    if isinstance(value, _tensor.Tensor):
        return value
    if isinstance(value, list | tuple) and any(isinstance(x, _tensor.Tensor) for x in value):
        return _call.call("stack", value)
    array = np.asarray(value)
    if array.dtype.kind not in "biuf" and array.dtype.name != "bfloat16":
        raise TypeError(f"{value!r} cannot become a tensor")
    if like is None:
        return constant(graph, array, _own_dtype(graph, value, array))
    is_integer = array.dtype.kind in "biu"
    if array.ndim == 0 and (not is_integer or abs(array.item()) <= _EXACT_IN_A_DOUBLE):
        return _call.call("scalar_like", like, array.item())

    # Autocast may read `like` as another type than its own. What would not survive the conversion
    # stays as it is, for the op to refuse.
    dtype = _call.call("scalar_like", like, 0).dtype
    fits = "float" in dtype or (is_integer and np.array_equal(array.astype(dtype), array))
    return constant(graph, array, dtype if fits else _own_dtype(graph, value, array))


def _own_dtype(graph: Graph, value: Any, array: _arrays.Array) -> str:
    """A NumPy value's own; for Python's, floatx, or int32 if that holds them."""
    if not isinstance(value, np.ndarray | np.generic):
        if array.dtype.kind == "f":
            return _call.call("floatx", graph=graph)
        if array.dtype.kind == "i" and np.array_equal(array.astype(np.int32), array):
            return "int32"
    return array.dtype.name


def constant(graph: Graph, value: Any, dtype: str) -> _tensor.Tensor:
    """A constant of `graph`, with the shape of `value`."""
    if dtype == "bfloat16":  # which NumPy lacks
        return _call.call("cast", constant(graph, value, "float32"), dtype)
    array = _arrays.dense(value, dtype)
    return _call.call("constant", dtype, array.shape, array, graph=graph)
