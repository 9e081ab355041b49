"""Times sorts and selections against NumPy, after checking that they agree."""

from collections.abc import Callable
from timeit import repeat
from typing import Any

import numpy as np

import keratin as K
from compare.tables import Table, number

LEGEND = """\
A time is the best of {rounds} calls from Python, on random data. Keratin has its default threads,
and NumPy {version} has one. NumPy's sorts are its stable ones, and its top_k is a partition and
then a sort of the best."""

# The op, the dtype, the shape and k.
WORKLOADS = [
    *(
        (op, dtype, (1_000_000,), 0)
        for dtype in ("float32", "float64", "int32", "int16", "int8")
        for op in ("sort", "argsort")
    ),
    *(("sort", "float32", (1_000_000 // length, length), 0) for length in (8, 100, 10_000)),
    ("top_k", "float32", (128_000,), 5),
    ("top_k", "float32", (32, 128_000), 50),
    ("top_k", "float32", (1_000_000,), 1000),
    ("top_k", "float32", (16_384, 64), 2),
]


def with_numpy(op: str, x: Any, k: int) -> Any:
    if op == "top_k":
        return np.sort(np.partition(x, -k)[..., -k:])[..., ::-1]
    return getattr(np, op)(x, kind="stable")


def best_seconds(call: Callable[[], Any], rounds: int) -> float:
    return min(repeat(call, number=1, repeat=rounds))


def row(op: str, dtype: str, shape: tuple[int, ...], k: int, rounds: int) -> list[str]:
    random = np.random.default_rng(0)
    if dtype.startswith("float"):
        data = random.normal(size=shape).astype(dtype)
    else:
        data = np.frombuffer(random.bytes(int(np.prod(shape)) * np.dtype(dtype).itemsize), dtype)
    data = data.reshape(shape)
    x = K.placeholder(shape, dtype=dtype)
    function = K.function([x], [K.top_k(x, k)[0] if k else getattr(K, op)(x)])
    name = f"{op}{f' {k} of' if k else ''} {dtype}{list(shape)}"
    np.testing.assert_array_equal(function([data])[0], with_numpy(op, data, k), name)
    ours = best_seconds(lambda: function([data]), rounds)
    theirs = best_seconds(lambda: with_numpy(op, data, k), rounds)
    return [name, number(ours, 1e-6), number(theirs, 1e-6), f"{theirs / ours:.2f}x"]


def table(rounds: int) -> Table:
    heading = ["Workload", "Keratin us", "NumPy us", "Speed-up"]
    return [heading, *(row(*workload, rounds) for workload in WORKLOADS)]
