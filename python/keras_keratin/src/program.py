"""Running a finished trace."""

import os
from collections.abc import Sequence

import numpy as np

import keratin
from keras_keratin.src import storage
from keras_keratin.src.tensor import Tensor
from keratin.extend import Array, Module


class Program:
    """Is interpreted if its work is small, and otherwise compiled."""

    def __init__(self, function: keratin.Function, writes: bool) -> None:
        self.function, self._writes = function, writes

    def __call__(self, inputs: Sequence[Array | Tensor]) -> list[Tensor]:
        if self._writes:
            storage.before_writing()
        # Not sooner, when a tensor could still be the memory of a variable that the call writes.
        return self._run([x.view() if isinstance(x, Tensor) else x for x in inputs])

    def _run(self, arrays: list[Array]) -> list[Tensor]:
        return [Tensor(np.asarray(array)) for array in self.function.run(arrays)]

    def trim(self) -> bool:
        """Frees what the next call can quickly get back, and says whether it could."""
        return True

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
        self._module = Module(function, flush_denormals=True)

    def _run(self, arrays: list[Array]) -> list[Tensor]:
        return [*map(Tensor, self._module(arrays))]

    def trim(self) -> bool:
        return self._module.trim()
