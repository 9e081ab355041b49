"""Each contestant has a process of its own, which is stopped whenever it is not its turn."""

import importlib
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any, TypeVar

import numpy as np

from compare.contest import Array, Contestant, Problem

TRIAL_REFUSED = 3  # of trial.h

Result = TypeVar("Result")


@dataclass(frozen=True)
class Entry:
    title: str
    module: str
    class_name: str
    trains: bool = True
    keras_backend: str | None = None


KERATIN, JAX, ONNX_RUNTIME = "keratin", "jax", "onnxruntime"
TORCH, COMPILED_TORCH = "torch", "torch-compile"
ENTRIES = {
    KERATIN: Entry("Keratin", "with_keratin", "Keratin"),
    JAX: Entry("JAX", "with_jax", "Jax"),
    TORCH: Entry("PyTorch", "with_torch", "Torch"),
    COMPILED_TORCH: Entry("torch.compile", "with_torch", "CompiledTorch"),
    ONNX_RUNTIME: Entry("ONNX Runtime", "with_onnxruntime", "OnnxRuntime", trains=False),
}

# These two run only ONNX files.
IMPORTED, OPENVINO = "imported", "openvino"
ENTRIES[OPENVINO] = Entry("OpenVINO", "with_openvino", "OpenVino", trains=False)
ENTRIES[IMPORTED] = Entry("Imported", "with_imported", "Imported", trains=False)

KERAS_WAYS, EXPORTED = {"fit": "Fit", "train_on_batch": "TrainOnBatch"}, "exported"


def on_keras(backend: str, way: str) -> str:
    return f"{way} on {backend}"


ENTRIES[EXPORTED] = Entry("Exported", "with_keras", "Exported", keras_backend=KERATIN)
ENTRIES |= {
    on_keras(backend, way): Entry(on_keras(backend, way), "with_keras", name, keras_backend=backend)
    for backend in (KERATIN, JAX)
    for way, name in KERAS_WAYS.items()
}

# A worker inherits these, and glibc reads its own before any Python runs.
ENVIRONMENT = {
    # Otherwise every large tensor of an eager step is mapped and faulted in afresh.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(4 << 30),
    "OPENBLAS_NUM_THREADS": "1",  # numpy's pool has no work here
    "JAX_PLATFORMS": "cpu",
    "TORCHINDUCTOR_FREEZING": "1",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",  # a pool of compilers would outlive its worker
}

# What holds the peers to an instruction set. ONNX Runtime has no such setting.
CPU_LIMITS = {
    "avx2": {
        "ATEN_CPU_CAPABILITY": "avx2",
        "MKL_ENABLE_INSTRUCTIONS": "AVX2",
        "ONEDNN_MAX_CPU_ISA": "AVX2",  # in PyTorch and in OpenVINO
        "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
    }
}


class WorkerError(Exception):
    pass


class Refusal(WorkerError):
    pass


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def in_new_process(function: Callable[..., Result], *arguments: Any) -> Result:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


@dataclass(frozen=True)
class Debut:
    """What a contestant's first steps showed."""

    results: Array  # the losses of some steps, or the output of one
    seconds: float  # from having the weights to the end of the first step
    memory_bytes: int | None


def serve(connection: Connection, entry: Entry) -> None:
    """Answers a problem with a debut, and then each number of steps with the time of one."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    problem: Problem = connection.recv()
    os.environ.pop("OMP_NUM_THREADS", None)
    if problem.threads:
        # XLA has no other control of its pool, and this gives every contestant the same cores.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: problem.threads])
        os.environ["OMP_NUM_THREADS"] = str(problem.threads)
    if problem.cpu:
        os.environ.update(CPU_LIMITS[problem.cpu])
    if entry.keras_backend:
        os.environ["KERAS_BACKEND"] = entry.keras_backend
    make = getattr(importlib.import_module(f"compare.{entry.module}"), entry.class_name)
    make.load(problem)

    start = time.perf_counter()
    contestant: Contestant = make(problem)
    results = [contestant.result()]
    seconds = time.perf_counter() - start

    checked = contestant
    if problem.has_dropout:  # no two frameworks draw the same masks
        checked, results = make(problem.without_dropout()), []
    while problem.training and len(results) < problem.checked_steps:
        results.append(checked.result())
    connection.send(Debut(np.stack(results), seconds, contestant.memory_bytes))

    while True:
        steps = connection.recv()
        contestant.run(1 + steps // 8)  # the last turn was another's, and so are the caches
        connection.send(contestant.seconds_per_step(steps))


class Worker:
    def __init__(self, name: str) -> None:
        self.entry = ENTRIES[name]
        os.environ.update(ENVIRONMENT)
        context = multiprocessing.get_context("spawn")
        self.connection, other_end = context.Pipe()
        self.process = context.Process(target=serve, args=(other_end, self.entry))
        self.process.start()
        other_end.close()

    def close(self) -> None:
        self.process.kill()
        self.process.join()
        self.connection.close()

    def take_turn(self, request: Problem | int) -> Any:
        assert self.process.pid
        os.kill(self.process.pid, signal.SIGCONT)
        try:
            self.connection.send(request)
            answer = self.connection.recv()
        except (EOFError, ConnectionError):
            self.process.join()
            status = self.process.exitcode
            if status == TRIAL_REFUSED:
                raise Refusal("the importer refuses the model") from None
            raise WorkerError(f"{self.entry.title} ended with status {status}") from None
        os.kill(self.process.pid, signal.SIGSTOP)
        return answer

    def begin(self, problem: Problem) -> Debut:
        return self.take_turn(problem)

    def seconds_per_step(self, steps: int) -> float:
        return self.take_turn(steps)
