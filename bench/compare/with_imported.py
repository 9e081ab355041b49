"""Keratin on an ONNX file."""

import ctypes

from compare.contest import Problem
from compare.library import Size, load
from compare.with_keratin import Keratin


class Imported(Keratin):
    def __init__(self, problem: Problem) -> None:
        assert problem.onnx
        self.library = library = load(problem.library)
        sizes = problem.onnx.sizes
        pins = (Size * len(sizes))(*(Size(name.encode(), size) for name, size in sizes.items()))
        self.trial = library.trial_import(bytes(problem.onnx.path), pins, len(pins), False)
        for index, x in enumerate(problem.onnx.inputs.values()):
            buffer = library.kt_array_buffer(library.trial_input(self.trial, index))
            ctypes.memmove(buffer.contents.data, x.tobytes(), x.nbytes)
        self.module = library.trial_compile(self.trial, problem.threads, False, None)
