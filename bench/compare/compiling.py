"""Compiling a workload in two processes, of which the second finds the code in the cache."""

import os
import tempfile
from pathlib import Path
from typing import NamedTuple

from compare.library import load
from compare.workers import in_new_process


class CompileSeconds(NamedTuple):
    first: float  # with an empty cache
    second: float


def compile_with_cache(path: Path, workload: str, folder: str) -> float:
    os.environ["KERATIN_CACHE"] = folder
    library = load(path)
    seconds: float = library.trial_compile_seconds(library.workload_named(workload.encode()))
    return seconds


def compile_twice(path: Path, workload: str) -> CompileSeconds:
    with tempfile.TemporaryDirectory() as folder:
        first = in_new_process(compile_with_cache, path, workload, folder)
        return CompileSeconds(first, in_new_process(compile_with_cache, path, workload, folder))
