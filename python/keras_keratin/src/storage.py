"""The memory of a variable, which compiled functions share and update in place."""

import os
from typing import Any
from weakref import WeakValueDictionary

from keras_keratin.src.tensor import Tensor, dtype_name
from keratin import _arrays
from keratin._arrays import Array
from keratin._graph import Error, Graph
from keratin._library import ffi, lib, text_of

_readers: WeakValueDictionary[int, Tensor] = WeakValueDictionary()
_writes = 0


def before_writing() -> None:
    """Gives the tensors that still look at variables copies of their own."""
    global _writes
    _writes += 1
    while _readers:
        try:
            _, tensor = _readers.popitem()
        except KeyError:  # the last one has just died
            break
        tensor.contents = tensor.numpy()


def write_count() -> int:
    """Changes whenever any variable may have."""
    return _writes


class Storage:
    def __init__(self, value: Array) -> None:
        dtype = _DTYPE_CODES[dtype_name(value.dtype)]
        shape = ffi.new("int64_t[]", value.shape)
        self._handle = lib.kt_array_new(dtype, value.ndim, shape, ffi.from_buffer(value))
        if not self._handle:
            raise MemoryError(f"there is no memory for a variable of shape {value.shape}")
        self.array = _arrays.adopt_array(self._handle)

    def __reduce__(self) -> tuple[Any, ...]:
        return Storage, (self.array.copy(),)

    def read(self) -> Tensor:
        """The present value. It is copied only if it lives to see a write."""
        tensor = Tensor(self.array)
        _readers[id(tensor)] = tensor
        return tensor

    def write(self, value: Array) -> None:
        before_writing()
        self.array[...] = value

    def share(self, graph: Graph, name: str) -> None:
        """Makes this the value of the variable that `graph` will have under `name`."""
        if lib.kt_store_add(lib.kt_graph_store(graph.handle), name.encode(), self._handle):
            raise MemoryError(f"there is no memory to add the variable {name}")


def announce_writes(graph: Graph) -> None:
    """Tells a graph's functions that others have written its variables, so they pack them anew."""
    store = lib.kt_graph_store(graph.handle)
    if name := lib.kt_store_name(store, 0):
        buffer = lib.kt_array_buffer(lib.kt_store_find(store, name))
        lib.kt_store_set(store, name, buffer.data, lib.kt_buffer_bytes(buffer))


def read_checkpoint(path: str | os.PathLike[str]) -> dict[str, Array]:
    """Every tensor of a safetensors file."""
    graph = Graph()
    store, message = lib.kt_graph_store(graph.handle), ffi.new("kt_message *")
    options = ffi.new("kt_load_options *", {"size": ffi.sizeof("kt_load_options"), "add_extra": 1})
    if lib.kt_store_load(store, os.fsencode(path), options, message):
        raise Error(text_of(message.text))
    names = [lib.kt_store_name(store, i) for i in range(lib.kt_store_count(store))]
    return {
        str(text_of(name)): _arrays.adopt_array(lib.kt_array_retain(lib.kt_store_find(store, name)))
        for name in names
    }


_DTYPE_CODES = {
    ffi.string(lib.kt_dtype_name(code)).decode(): code
    for code in ffi.typeof("kt_dtype").elements
    if lib.kt_dtype_size(code)
}
