"""Running a finished trace."""

import os
import threading
from collections.abc import Sequence

import numpy as np

import keratin
from keras_keratin.src import storage
from keras_keratin.src.tensor import Tensor
from keratin._arrays import Array, numpy_dtype
from keratin._call import call
from keratin._library import ffi, lib, text_of


class Program:
    """Is interpreted until it has done enough work to be worth compiling."""

    def __init__(self, function: keratin.Function, writes: bool) -> None:
        self.function, self._writes = function, writes
        self._seen_writes = storage.write_count()

    def __call__(self, inputs: Sequence[Array | Tensor]) -> list[Tensor]:
        if self._seen_writes != storage.write_count():
            storage.announce_writes(self.function.graph)
        if self._writes:
            storage.before_writing()
        self._seen_writes = storage.write_count()
        # Not sooner, when a tensor could still be the memory of a variable that the call writes.
        return self._run([x.view() if isinstance(x, Tensor) else x for x in inputs])

    def _run(self, arrays: list[Array]) -> list[Tensor]:
        return [Tensor(np.asarray(array)) for array in self.function.run(arrays)]

    def compiled(self) -> "Program":
        """The same program, for calling many times."""
        if os.environ.get("KERATIN_EVAL") == "interpreter":
            return self
        return _CompiledProgram(self.function, self._writes)


class _CompiledProgram(Program):
    """Leaves out the checks of kt_run, so the inputs must have just the types that were traced."""

    def __init__(self, function: keratin.Function, writes: bool) -> None:
        super().__init__(function, writes)
        # As on the other backends: an optimizer's averages decay into denormals, which are slow.
        options = [{"flush_denormals": True}]
        module = call("jit", function=function.name, open=options, graph=function.graph)
        self._module, self._name = ffi.gc(module, lib.kt_module_free), function.name.encode()
        self._outputs = [(x.shape, numpy_dtype(x.dtype)) for x in function.outputs]
        self._lock = threading.Lock()

    def _run(self, arrays: list[Array]) -> list[Tensor]:
        results = [np.empty(shape, dtype) for shape, dtype in self._outputs]
        inputs, outputs = [*map(ffi.from_buffer, arrays)], [*map(ffi.from_buffer, results)]
        with self._lock:
            if lib.kt_call(self._module, self._name, ffi.NULL, inputs, outputs):
                self.function.graph.raise_failure()  # that of a host function
                raise keratin.Error(text_of(lib.kt_module_error(self._module)))
        return [*map(Tensor, results)]
