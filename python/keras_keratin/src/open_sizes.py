"""Arithmetic on open sizes, whose results must be sizes again if they are to stand in a shape.

libkeratin's sizes are int64 handles, so NumPy can index and join arrays of them.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from keras_keratin.src.dispatch import holds_tensors
from keras_keratin.src.tensor import Origin, Tensor
from keras_keratin.src.trace import current_trace
from keratin import Shape, Size, kt
from keratin.extend import Array, current_graph


class NotASize(Exception):
    """The result has to be an ordinary tensor."""


def keeps_sizes(
    on_dims: Callable[..., Any], operands: int = 1
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Lets an op on open sizes and known integers give a size, or a vector of them.

    `on_dims` takes the op's arguments, of which the first `operands` have become arrays of handles.
    """

    def decorate(general: Callable[..., Any]) -> Callable[..., Any]:
        signature = inspect.signature(general)

        @functools.wraps(general)
        def dispatch(*args: Any, **kwargs: Any) -> Any:
            if current_trace() and _holds_size([*args, *kwargs.values()]):
                bound = signature.bind(*args, **kwargs)
                bound.apply_defaults()
                data, settings = bound.args[:operands], bound.args[operands:]
                try:
                    if _holds_size(data) and not holds_tensors(settings):
                        return _tensor(on_dims(*map(_dims, data), *settings))
                except NotASize:
                    pass
            return general(*args, **kwargs)

        return dispatch

    return decorate


def _holds_size(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_holds_size, value))
    return isinstance(value, Tensor) and isinstance(value.contents, Size | Shape)


def _dims(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_dims(item) for item in value]
    if isinstance(value, Tensor):
        if isinstance(value.contents, Size):
            return np.int64(value.contents.dim_in(current_graph()))
        if isinstance(value.contents, Shape):
            return np.array(_dims([Tensor(size) for size in value.contents]))
        if value.origin == Origin.CONSTANT and value.dtype == "int32" and value.ndim <= 1:
            return value.view().astype(np.int64)
    elif isinstance(value, int | np.integer | np.ndarray):
        array = np.asarray(value)
        if array.dtype.kind == "i" and np.array_equal(array.astype(np.int32), array):
            return array.astype(np.int64)
    raise NotASize


def _tensor(handles: Any) -> Tensor:
    array = np.asarray(handles)
    dims = array.ravel().tolist()
    if all(map(kt.dim_is_constant, dims)):
        return Tensor(array.astype(np.int32))
    if array.ndim > 1:
        raise NotASize
    sizes = [Size(current_graph(), dim) for dim in dims]
    return Tensor(Shape(kt.stack(sizes), (*dims,)) if array.ndim else sizes[0], Origin.RUN_TIME)


def elementwise(on_dims: Callable[[int, int], int]) -> Callable[..., Array]:
    """A function of two sizes, such as kt.dim_add, on arrays."""
    return np.vectorize(on_dims, [np.int64])


def quotient(a: Any, b: Any) -> Array:
    if any(kt.dim_is_constant(dim) and dim <= 0 for dim in np.ravel(b).tolist()):
        raise NotASize
    return elementwise(kt.dim_divide)(a, b)


def remainder(a: Any, b: Any) -> Array:
    return elementwise(kt.dim_subtract)(a, elementwise(kt.dim_multiply)(quotient(a, b), b))


def reduction(on_dims: Callable[[int, int], int]) -> Callable[..., Any]:
    def reduce(dims: Any, axis: Any, keepdims: bool, dtype: Any = None) -> Any:
        if np.ndim(dims) != 1 or axis not in (None, 0, -1):
            raise NotASize
        total = as_dtype(functools.reduce(elementwise(on_dims), dims), dtype)
        return [total] if keepdims else total

    return reduce


def as_dtype(dims: Any, dtype: Any) -> Any:
    if dtype not in (None, "int32"):
        raise NotASize
    return dims
