"""keras.ops: conversions, shapes and indexing."""

import builtins
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from keras.src import tree
from keras.src.backend.common.keras_tensor import KerasTensor
from keras.src.backend.common.stateless_scope import StatelessScope
from keras.src.backend.common.symbolic_scope import SymbolicScope

from keras_keratin.src import dtypes, open_sizes
from keras_keratin.src.dispatch import holds_tensors, op, sizes
from keras_keratin.src.gradients import (
    custom_gradient as custom_gradient,
    grad as grad,
    remat as remat,
)
from keras_keratin.src.open_sizes import keeps_sizes
from keras_keratin.src.ops.control import (
    associative_scan as associative_scan,
    cond as cond,
    fori_loop as fori_loop,
    map as map,
    scan as scan,
    switch as switch,
    vectorized_map as vectorized_map,
    while_loop as while_loop,
)
from keras_keratin.src.tensor import Origin, Tensor
from keras_keratin.src.trace import ShapeTrace, tracing
from keras_keratin.src.variable import Variable
from keratin import Size, Tensor as Node, kt
from keratin.extend import Array


def convert_to_tensor(
    x: Any, dtype: Any = None, sparse: bool | None = None, ragged: bool | None = None
) -> Tensor:
    if sparse or ragged:
        kind = "sparse" if sparse else "ragged"
        raise ValueError(f"`{kind}=True` is not supported with keratin backend")
    dtype = None if dtype is None else dtypes.checked(dtype)
    if isinstance(x, Variable):
        x = x.value
    if isinstance(x, Tensor):
        return x if dtype in (None, x.dtype) else _cast(x, dtype)  # type: ignore[return-value]
    if isinstance(x, KerasTensor):
        raise ValueError(f"{x} is symbolic, and has no value: use keras.ops on it, or a layer")
    if holds_tensors(x):
        return _stack(x, dtype)
    array = dtypes.as_array(x, dtype)
    return Tensor(array if array.flags.owndata and array is not x else array.copy())


@op
def _cast(x: Node, dtype: str) -> Node:
    return dtypes.cast(x, dtype)


@keeps_sizes(open_sizes.as_dtype)
@op
def _stack(items: list[Node], dtype: str | None) -> Node:
    dtype = dtype or dtypes.result_type(*items)
    return kt.stack([dtypes.cast(x, dtype) for x in items])


def cast(x: Any, dtype: Any) -> Tensor:
    return convert_to_tensor(x, dtype)


def convert_to_numpy(x: Any) -> Array:
    return np.array(x)


def is_tensor(x: Any) -> bool:
    return isinstance(x, Tensor)


def shape(x: Any) -> tuple[Any, ...]:
    """Numbers, and a scalar tensor for each open size."""
    given = x.shape if hasattr(x, "shape") else convert_to_tensor(x).shape
    if None not in given or not isinstance(x, Tensor) or not isinstance(x.contents, Node):
        return tuple(given)
    return tuple(
        Tensor(n, Origin.RUN_TIME) if isinstance(n, Size) else n for n in sizes(x.contents)
    )


def compute_output_spec(fn: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Traces `fn` with two values for the unknown sizes. A size that differs is unknown too."""

    def outputs_for(unknown: int) -> Any:
        trace = ShapeTrace()

        def placeholder(x: Any) -> Any:
            if not isinstance(x, KerasTensor):
                return x
            return trace.placeholder([unknown if n is None else n for n in x.shape], x.dtype)

        with tracing(trace), StatelessScope():
            given, named = tree.map_structure(placeholder, (args, kwargs))
            return fn(*given, **named)

    def spec(x: Any, other: Any) -> Any:
        if not isinstance(x, Tensor | Variable | np.ndarray):
            return x
        pairs = zip(x.shape, other.shape, strict=True)
        return KerasTensor([a if a == b else None for a, b in pairs], x.dtype)

    leaves = tree.flatten((args, kwargs))
    has_unknown = any(isinstance(x, KerasTensor) and None in x.shape for x in leaves)
    with StatelessScope(), SymbolicScope():
        first = outputs_for(83)
        second = outputs_for(89) if has_unknown else first
    return tree.map_structure(spec, first, second)


@op
def stop_gradient(variable: Node) -> Node:
    return kt.stop_gradient(variable)


@op
def unstack(x: Node, num: int | None = None, axis: int = 0) -> list[Node]:
    return kt.unstack(x, axis=axis)


@keeps_sizes(operator.getitem)
def subscript(x: Any, key: Any) -> Any:
    """x[key]. Index arrays are operands, but for a known mask, which fixes the shape."""
    items, indices = [*key] if isinstance(key, tuple) else [key], []
    for i, item in enumerate(items):
        if (window := _moving_window(item)) is not None:
            x, items[i] = _take(x, window, _axis_of(items, i, x.ndim)), builtins.slice(None)
        elif isinstance(item, Tensor | Variable | np.ndarray | list):
            index = convert_to_tensor(item)
            is_known_mask = index.dtype == "bool" and index.is_known
            if not is_known_mask and not isinstance(index.contents, Size):
                items[i] = "index"
                is_empty_list = 0 in index.shape and index.dtype != "bool"
                indices.append(cast(index, "int32") if is_empty_list else index)
    return _subscript(x, items, indices)


def _moving_window(item: Any) -> Tensor | None:
    """The positions in `i : i + n`, where only a call knows `i`."""
    start = item.start if isinstance(item, builtins.slice) else None
    if not isinstance(start, Tensor) or start.is_known or isinstance(start.contents, Size):
        return None
    length = start.distance_to(item.stop)
    if length is None or (item.step or 1) < 0:
        return None
    return start + np.arange(0, length, item.step, dtype="int32")


def _axis_of(items: list[Any], place: int, rank: int) -> int:
    def axes_in(part: list[Any]) -> int:
        masks = [x for x in part if getattr(x, "dtype", None) == "bool"]
        return sum(x is not None for x in part) + sum(x.ndim - 1 for x in masks)

    follows_ellipsis = any(item is Ellipsis for item in items[:place])
    return rank - axes_in(items[place:]) if follows_ellipsis else axes_in(items[:place])


@op
def _take(x: Node, positions: Node, axis: int) -> Node:
    return kt.take(x, positions, axis=axis)


@op
def _subscript(x: Node, items: list[Any], indices: list[Node]) -> Node:
    remaining = iter(indices)
    return x[tuple(next(remaining) if isinstance(item, str) else item for item in items)]


@op
def scatter(indices: Node, values: Node, shape: Sequence[Any]) -> Node:
    return kt.scatter_nd_add(kt.full(values.dtype, shape, 0), indices, values)


@op
def scatter_update(
    inputs: Node, indices: Node, updates: Node, reduction: str | None = None
) -> Node:
    if reduction not in (None, "add", "max", "min", "mul"):
        raise ValueError(f"Unsupported reduction: {reduction}")
    updates = dtypes.cast(updates, inputs.dtype)
    return kt.scatter_nd(inputs, indices, updates, reduction or "replace")


def slice(inputs: Any, start_indices: Any, shape: Sequence[Any]) -> Any:
    """A start that is a tensor moves as far as it takes for the block to fit."""
    if len(start_indices) != len(shape):
        raise ValueError(f"slice needs a start for each size, but got {start_indices} and {shape}")
    whole = builtins.slice(None)
    to_the_end = [isinstance(n, int | np.integer) and n == -1 for n in shape]
    if any(to_the_end):
        pairs = [*zip(start_indices, to_the_end, strict=True)]
        inputs = subscript(inputs, tuple(builtins.slice(i, None) if e else whole for i, e in pairs))
        start_indices = [0 if ends else start for start, ends in pairs]
    return _slice(inputs, start_indices, shape)


@op
def _slice(inputs: Node, starts: list[Node], shape: Sequence[Any]) -> Node:
    pairs = zip(shape, sizes(inputs), strict=True)
    block = [whole if isinstance(n, int) and n == -1 else n for n, whole in pairs]
    if all(isinstance(i, dtypes.Weak) for i in starts):
        return kt.slice(inputs, [i.exact for i in starts], block)  # type: ignore[attr-defined]
    return kt.dynamic_slice(inputs, starts, block)


@op
def slice_update(inputs: Node, start_indices: list[Node], updates: Node) -> Node:
    return kt.dynamic_update_slice(inputs, start_indices, dtypes.cast(updates, inputs.dtype))
