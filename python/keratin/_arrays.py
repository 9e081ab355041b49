"""NumPy arrays as C buffers, and back."""

import importlib
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from keratin._graph import Error
from keratin._library import CData, ffi, lib, owned, text_of

Array: TypeAlias = NDArray[Any]


def dtype_name(dtype: DTypeLike) -> str:
    return dtype if isinstance(dtype, str) else np.dtype(dtype).name


def numpy_dtype(name: str) -> np.dtype[Any]:
    if name != "bfloat16":
        return np.dtype(name)
    try:
        return np.dtype(importlib.import_module("ml_dtypes").bfloat16)
    except ImportError:
        raise Error("NumPy has no bfloat16: cast to float32, or install ml_dtypes") from None


def dense(value: Any, dtype: str) -> Array:
    """`value` as libkeratin reads data. An array that is like that already is not copied."""
    return np.require(value, numpy_dtype(dtype), ["C_CONTIGUOUS", "ALIGNED", "ENSUREARRAY"])


def view(buffer: CData, data: CData) -> Array:
    """The elements of a kt_buffer. The result keeps `data`, their address, alive."""
    dtype = numpy_dtype(str(text_of(lib.kt_dtype_name(buffer.dtype))))
    memory = ffi.buffer(data, lib.kt_buffer_bytes(buffer))
    return np.frombuffer(memory, dtype).reshape([buffer.shape[i] for i in range(buffer.rank)])


def adopt_array(array: CData) -> Array:
    """Takes over a kt_array, which is released with its last view."""
    # A first look-up in `lib` takes a lock, which the code that a finalizer interrupts may hold.
    buffer, release = lib.kt_array_buffer(array), lib.kt_array_release
    return view(buffer, owned(buffer.data, lambda _: release(array)))


def adopt(arrays: list[CData]) -> list[Any]:
    """`adopt_array` of each, with a NumPy scalar for rank 0."""
    return [adopt_array(array)[()] for array in arrays]
