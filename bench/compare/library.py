"""libkeratin-workloads, through ctypes: its headers and a little of the runtime."""

import ctypes
import math
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_int32, c_int64, c_size_t, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from compare.contest import Array, Problem
from compare.models import ALL_MODELS, Builder

KT_I32, KT_I64, KT_F32, KT_F64 = 4, 5, 12, 13
ELEMENTS = {KT_I32: c_int32, KT_I64: c_int64, KT_F32: ctypes.c_float}


class Buffer(ctypes.Structure):
    """A kt_buffer."""

    _fields_ = (
        ("dtype", c_int),
        ("rank", c_int32),
        ("shape", POINTER(c_int64)),
        ("data", c_void_p),
    )


class Size(ctypes.Structure):
    """A trial_size."""

    _fields_ = (("name", c_char_p), ("value", c_int64), ("maximum", c_int64))


# The result, and then the arguments.
SIGNATURES: dict[str, list[Any]] = {
    "kt_array_buffer": [POINTER(Buffer), c_void_p],
    "kt_array_new": [c_void_p, c_int, c_int32, c_void_p, c_void_p],
    "kt_array_release": [None, c_void_p],
    "kt_module_memory": [c_size_t, c_void_p],
    "kt_store_add": [c_int, c_void_p, c_char_p, c_void_p],
    "kt_store_count": [c_size_t, c_void_p],
    "kt_store_find": [c_void_p, c_void_p, c_char_p],
    "kt_store_name": [c_char_p, c_void_p, c_size_t],
    "kt_store_new": [c_void_p],
    "kt_store_release": [None, c_void_p],
    "measure_bandwidth": [c_double, c_int32],
    "measure_peak": [c_double],
    "peak_instruction_set": [c_char_p],
    "simulation_new": [c_void_p, c_void_p, c_int32],
    "simulation_seconds": [c_double, c_void_p, c_int32],
    "simulation_serial_share": [c_double, c_void_p],
    "trial_choose_code": [None, c_void_p, c_char_p, c_bool],
    "trial_compile": [c_void_p, c_void_p, c_int32, c_bool, c_void_p],
    "trial_free": [None, c_void_p],
    "trial_import": [c_void_p, c_char_p, POINTER(Size), c_size_t, c_bool],
    "trial_input": [c_void_p, c_void_p, c_size_t],
    "trial_new": [c_void_p, c_void_p, c_void_p, c_bool],
    "trial_output": [c_void_p, c_void_p],
    "trial_time": [c_double, c_void_p, c_void_p, c_int64],
    "trial_compile_seconds": [c_double, c_void_p],
    "workload_megaflops": [c_double, c_void_p],
    "workload_named": [c_void_p, c_char_p],
}


@cache
def load(path: Path) -> ctypes.CDLL:
    library = ctypes.CDLL(str(path))
    for name, (result, *arguments) in SIGNATURES.items():
        if function := getattr(library, name, None):  # an older build lacks some
            function.restype, function.argtypes = result, arguments
    return library


def view_array(library: ctypes.CDLL, array: int) -> Array:
    """The memory of a kt_array."""
    buffer = library.kt_array_buffer(array).contents
    shape = buffer.shape[: buffer.rank]
    elements = (ELEMENTS[buffer.dtype] * math.prod(shape)).from_address(buffer.data)
    return np.ctypeslib.as_array(elements).reshape(shape)


def read_array(library: ctypes.CDLL, array: int) -> Array:
    return view_array(library, array).copy()


def new_store(library: ctypes.CDLL, weights: dict[str, Array]) -> int:
    store: int = library.kt_store_new()
    for name, value in weights.items():
        dtype = KT_F64 if value.dtype == np.float64 else KT_F32
        array = library.kt_array_new(dtype, value.ndim, value.ctypes.shape, value.ctypes.data)
        if library.kt_store_add(store, name.encode(), array):
            raise MemoryError(name)
        library.kt_array_release(array)
    return store


def roughen(weights: dict[str, Array]) -> None:
    """Biases and statistics start as zeros and ones, which would hide a mistake in their use."""
    generator = np.random.default_rng(0)
    for name, value in weights.items():
        if value.ndim == 1:
            # A scale over one makes up for the ReLUs, so the input still matters at the output.
            low, high = (0.1, 0.4) if name.endswith("/gamma") else (-0.1, 0.1)
            value += generator.uniform(low, high, value.shape).astype(value.dtype)


def read_workload(path: Path, workload: str) -> tuple[dict[str, Array], list[Array]]:
    """Builds the C model, for its weights and its inputs."""
    library = load(path)
    handle, store = library.workload_named(workload.encode()), library.kt_store_new()
    trial = library.trial_new(handle, store, True)
    names = [library.kt_store_name(store, i) for i in range(library.kt_store_count(store))]
    weights = {
        name.decode(): read_array(library, library.kt_store_find(store, name))
        for name in names
        if not name.startswith((b"adam/", b"keratin/"))
    }
    inputs = [read_array(library, it) for i in range(2) if (it := library.trial_input(trial, i))]
    library.trial_free(trial)
    library.kt_store_release(store)
    return weights, inputs


def pose_problem(path: Path, workload: str, threads: int) -> Problem:
    weights, inputs = read_workload(path, workload)
    roughen(weights)
    layers = ALL_MODELS[workload](Builder({name: value.shape for name, value in weights.items()}))
    megaflops = load(path).workload_megaflops(load(path).workload_named(workload.encode()))
    return Problem(workload, path, threads, megaflops, layers, weights, inputs)
