"""The memory of variables, which several graphs may share."""

import functools
import os
import zipfile
from collections.abc import Mapping

from keratin import _arrays
from keratin._arrays import Array
from keratin._call import call
from keratin._files import import_checkpoint
from keratin._graph import Error, Graph
from keratin._library import ffi, lib, text_of
from keratin._tensor import Tensor

DTYPE_CODES = {
    text_of(lib.kt_dtype_name(code)): code
    for code in ffi.typeof("kt_dtype").elements
    if lib.kt_dtype_size(code)
}
_dtype_name = functools.cache(_arrays.dtype_name)  # NumPy works a name out each time


class SharedArray:
    """A copy of a value, which functions read and update in place. `array` is for reading."""

    def __init__(self, value: Array) -> None:
        self._dtype = _dtype_name(value.dtype)
        if self._dtype not in DTYPE_CODES:
            raise Error(f"there are no variables of {self._dtype}")
        shape, data = ffi.new("int64_t[]", value.shape), _arrays.dense(value, self._dtype)
        code = DTYPE_CODES[self._dtype]
        self._handle = lib.kt_array_new(code, value.ndim, shape, ffi.from_buffer(data))
        if not self._handle:
            raise MemoryError(f"there is no memory for a variable of shape {value.shape}")
        self.array = _arrays.adopt_array(self._handle)

    def assign(self, value: Array) -> None:
        """Overwrites the value, and tells the functions that have packed or folded it."""
        self.array[...] = value
        store = lib.kt_store_new()
        try:
            if lib.kt_store_add(store, b"value", self._handle):
                raise MemoryError("there is no memory to write a variable")
            data = lib.kt_array_buffer(self._handle).data
            lib.kt_store_set(store, b"value", data, self.array.nbytes)
        finally:
            lib.kt_store_release(store)

    def as_variable(self, graph: Graph, name: str, **options: bool) -> Tensor:
        """A variable of `graph` that lives in this memory. The name has to be a new one, and the
        options are fields of kt_variable_options."""
        with graph.use():
            scope = call("name_scope", graph=graph)
            path = f"{scope}/{name}" if scope else name
            status = lib.kt_store_add(lib.kt_graph_store(graph.handle), path.encode(), self._handle)
            if status == lib.KT_ERROR_MEMORY:
                raise MemoryError(f"there is no memory to add the variable {path}")
            if status:
                raise Error(f"cannot add the variable {path}: its name is taken")
            return call(
                "variable", name, self._dtype, self.array.shape, None, **options, graph=graph
            )


def variable(graph: Graph, value: Array) -> Tensor:
    """A variable of `graph` alone, which starts as a copy of `value`."""
    dtype = _dtype_name(value.dtype)
    return call("variable", None, dtype, value.shape, _arrays.dense(value, dtype), graph=graph)


def load_arrays(
    path: str | os.PathLike[str], arrays: Mapping[str, SharedArray], *, allow_missing: bool = False
) -> None:
    """Reads the named tensors of a checkpoint, or those tied to them, straight into `arrays`."""
    graph = Graph()
    for name, array in arrays.items():
        if lib.kt_store_add(lib.kt_graph_store(graph.handle), name.encode(), array._handle):
            raise MemoryError(f"there is no memory to add the variable {name}")
    import_checkpoint(graph, path, ignore_extra=True, allow_missing=allow_missing)


def read_checkpoint(path: str | os.PathLike[str], *, map: bool = False) -> dict[str, Array]:
    """Every tensor of a safetensors file, of its shards, or of a .npz archive.

    With `map`, those of a safetensors file take no memory until they are read.
    """
    graph = Graph()
    import_checkpoint(graph, path, add_extra=True, map=map and not zipfile.is_zipfile(path))
    store = lib.kt_graph_store(graph.handle)
    names = [lib.kt_store_name(store, i) for i in range(lib.kt_store_count(store))]
    return {
        str(text_of(name)): _arrays.adopt_array(lib.kt_array_retain(lib.kt_store_find(store, name)))
        for name in names
    }
