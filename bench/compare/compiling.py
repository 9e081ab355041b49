"""Compiling a workload in two processes, of which the second finds the code in the cache."""

import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from compare.library import load


class CompileSeconds(NamedTuple):
    first: float  # with an empty cache
    second: float


def compile_with_cache(path: Path, workload: str, folder: str) -> float:
    os.environ["KERATIN_CACHE"] = folder
    library = load(path)
    seconds: float = library.trial_compile_seconds(library.workload_named(workload.encode()))
    return seconds


def compile_twice(path: Path, workload: str) -> CompileSeconds:
    def in_new_process(folder: str) -> float:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            return process.submit(compile_with_cache, path, workload, folder).result()

    with tempfile.TemporaryDirectory() as folder:
        return CompileSeconds(in_new_process(folder), in_new_process(folder))
