"""A function that is compiled once, for calling many times."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from keratin import _nest
from keratin._arrays import Array, numpy_dtype
from keratin._call import call
from keratin._function import Function
from keratin._graph import Error
from keratin._library import CData, ffi, lib, owned, text_of
from keratin._locks import new_lock


def empty_output(
    module: CData, function: bytes, index: int, shape: Sequence[Any], dtype: np.dtype[Any]
) -> Array:
    """Room for an output. That of one which depends on data is flat, and as long as its bound."""
    if not lib.kt_output_shape(module, function, index).items:
        return np.empty(shape, dtype)
    return np.empty(lib.kt_output_bytes(module, function, index) // dtype.itemsize, dtype)


def filled_output(module: CData, function: bytes, index: int, room: Array) -> Array:
    """What the latest call has left in the room from `empty_output`."""
    real = lib.kt_output_shape(module, function, index)
    if not real.items:
        return room
    shape = ffi.unpack(real.items, real.count)
    return room[: math.prod(shape)].reshape(shape).copy()


class Module:
    """The code of a function without named sizes."""

    def __init__(self, function: Function, *, flush_denormals: bool = False) -> None:
        self._graph, self._name = function.graph, function.name.encode()
        options = [{"flush_denormals": flush_denormals}]
        module = call(
            "jit",
            function=function.name,
            open=options,
            fast_math=function.fast_math,
            data_max=function.data_max,
            graph=function.graph,
        )
        self._module = owned(module, lib.kt_module_free)
        self._inputs, self._outputs = (
            [(x.shape, numpy_dtype(x.dtype)) for x in _nest.flatten(tensors)]
            for tensors in (function.inputs, function.outputs)
        )
        self._measured = [i for i, (shape, _) in enumerate(self._outputs) if None in shape]
        self._lock = new_lock()
        self._is_running = False

    def trim(self) -> bool:
        """Frees the workspace until the next call, and says whether it could."""
        if not self._lock.acquire(blocking=False):
            return False
        try:
            return not self._is_running and lib.kt_module_trim(self._module) == lib.KT_OK
        finally:
            self._lock.release()

    def __call__(self, arrays: Sequence[Array]) -> list[Array]:
        """Converts nothing: each array is dense, and has the shape and the dtype of its input."""
        if (given := [(array.shape, array.dtype) for array in arrays]) != self._inputs:
            raise Error(f"the function takes arrays of {self._inputs}, not of {given}")
        results = [
            empty_output(self._module, self._name, i, shape, dtype)
            if None in shape
            else np.empty(shape, dtype)
            for i, (shape, dtype) in enumerate(self._outputs)
        ]
        inputs, outputs = [*map(ffi.from_buffer, arrays)], [*map(ffi.from_buffer, results)]
        with self._lock:
            if self._is_running:  # from its own host function, or in a parent before a fork
                raise Error("the function is in the middle of another call")
            try:
                self._is_running = True
                status = lib.kt_call(self._module, self._name, ffi.NULL, inputs, outputs)
            finally:
                self._is_running = False
            if status:
                self._graph.raise_failure()  # that of a host function
                raise Error(text_of(lib.kt_module_error(self._module)))
            for i in self._measured:
                results[i] = filled_output(self._module, self._name, i, results[i])
        return results
