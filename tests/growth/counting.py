"""Compiles a function, calls it once, and counts what its kernels did."""

from dataclasses import dataclass

import numpy as np

import keratin as K
from keratin._library import ffi, lib


@dataclass
class Counts:
    work: float  # bytes and flops, over every run of every kernel
    memory: int
    outputs: list


def random_inputs(placeholders):
    """Floats near 1, so that no long product overflows, and integers with many repeats."""
    random = np.random.default_rng(0)
    return [
        np.asarray(
            random.integers(0, 8, K.int_shape(x))
            if "int" in x.dtype
            else random.uniform(0.9, 1.1, K.int_shape(x)),
            x.dtype,
        )
        for x in placeholders
    ]


def count(f, inputs=None):
    name = ffi.new("char[]", f.name.encode())
    opening = ffi.new("kt_open_options *", {"size": ffi.sizeof("kt_open_options"), "threads": 1})
    options = {"size": ffi.sizeof("kt_compile_options"), "function": name, "open": opening}
    module = lib.kt_jit(f.graph.handle, ffi.new("kt_compile_options *", options | {"profile": 1}))
    f.graph.raise_failure()
    module = ffi.gc(module, lib.kt_module_free)

    inputs = random_inputs(f.inputs) if inputs is None else inputs
    outputs = [np.full(K.int_shape(y), 77, y.dtype) for y in f.outputs]
    pointers = [[ffi.cast("void *", a.ctypes.data) for a in side] for side in (inputs, outputs)]
    status = lib.kt_call(module, name, ffi.NULL, *(side or ffi.NULL for side in pointers))
    assert status == 0, ffi.string(lib.kt_module_error(module))

    line, work, index = ffi.new("kt_kernel_profile *"), 0.0, 0
    while lib.kt_module_profile(module, index, line):
        work += line.runs * (line.bytes + line.flops)
        index += 1
    return Counts(work, lib.kt_module_memory(module), outputs)


def count_and_check(f, tolerance=1e-4):
    """The same, with the outputs held to the interpreter's."""
    inputs = random_inputs(f.inputs)
    counts = count(f, inputs)
    for actual, expected in zip(counts.outputs, f(inputs), strict=True):
        scale = np.abs(expected.astype("float64")).max(initial=0)
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * scale)
    return counts
