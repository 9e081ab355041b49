"""Tensors made from numbers: fills, ranges and windows."""

import math
from typing import Any

from keras_keratin.src import dtypes
from keras_keratin.src.dispatch import op, sizes
from keras_keratin.src.dtypes import cast
from keras_keratin.src.ops import core
from keras_keratin.src.ops.numpy.common import larger, positions
from keratin._call import call
from keratin._tensor import Size, Tensor as Node


def array(x: Any, dtype: Any = None) -> Any:
    return core.convert_to_tensor(x, dtype)


@op
def full(shape: Any, fill_value: Node, dtype: Any = None) -> Node:
    return call("broadcast_to", cast(fill_value, dtypes.checked(dtype)), shape)


def zeros(shape: Any, dtype: Any = None) -> Any:
    return full(shape, 0, dtype)


def ones(shape: Any, dtype: Any = None) -> Any:
    return full(shape, 1, dtype)


@op
def full_like(x: Node, fill_value: Node, dtype: Any = None) -> Node:
    return full(sizes(x), fill_value, dtype or x.dtype)


def zeros_like(x: Any, dtype: Any = None) -> Any:
    return full_like(x, 0, dtype)


def ones_like(x: Any, dtype: Any = None) -> Any:
    return full_like(x, 1, dtype)


empty, empty_like = zeros, zeros_like


def arange(start: Any, stop: Any = None, step: Any = None, dtype: Any = None) -> Any:
    given = [n for n in (start, stop, step) if n is not None]
    kinds = [dtypes.checked(n.dtype) if hasattr(n, "dtype") else type(n) for n in given]
    start, stop = (0, start) if stop is None else (start, stop)
    dtype = dtypes.checked(dtype or dtypes.result_type(*kinds))
    return _arange(start, stop, 1 if step is None else step, dtype)


@op
def _arange(start: Any, stop: Any, step: Any, dtype: str) -> Node:
    if isinstance(step, Size) or step == 0:
        raise ValueError("arange needs a step that is a fixed number other than 0")
    if all(isinstance(n, int | Size) for n in (start, stop, step)):
        span = stop - start if step > 0 else start - stop
        count, exact = (span + (abs(step) - 1)) // abs(step), "int64"
    elif isinstance(start, Size) or isinstance(stop, Size):
        raise ValueError("arange over an open size needs whole numbers")
    else:
        count, exact = math.ceil((stop - start) / step), "float64"
    if isinstance(start, int) and (start, step) == (0, 1) and dtype != "bool":
        return positions(larger(count, 0), dtype)
    first = cast(start, exact) if isinstance(start, Size) else start
    return cast(positions(larger(count, 0), exact) * step + first, dtype)
