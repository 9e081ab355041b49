"""What a mode is given, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

from compare.contest import Array, OnnxFile, Problem
from compare.heats import Entrant, Heat, Rules, relative_error, run_heat
from compare.library import pose_problem
from compare.model_files import model_file
from compare.models import ALL_MODELS
from compare.tables import Table
from compare.workers import IMPORTED, KERATIN, ONNX_RUNTIME, Worker, note

OURS, FAST_MATH = "Keratin", "Fast math"

# Two correct programs round a quantized activation differently now and then, and each such step
# causes more. So their results are not close to each other, but equally far from the exact one.
QUANTIZED_TOLERANCE = 1.5


@dataclass
class Bench:
    library: Path
    models: Path
    threads: int
    rounds: int
    cpu: str | None
    with_torch_compile: bool
    other_library: Path | None
    failures: list[str] = field(default_factory=list)

    def on_file(self, workload: str, file: OnnxFile) -> Problem:
        return Problem(workload, self.library, self.threads, 0, [], {}, [], file, self.cpu)

    def problem(self, workload: str) -> Problem:
        """Of a C model, or else of the ONNX file of that name."""
        if workload in ALL_MODELS:
            return replace(pose_problem(self.library, workload, self.threads), cpu=self.cpu)
        return self.on_file(workload, model_file(self.models, workload))

    def race(self, entrants: dict[str, Entrant], rules: Rules | None = None) -> Heat:
        workload = next(iter(entrants.values())).problem.workload
        heat = run_heat(entrants, self.rounds, rules or Rules())
        if heat.dropped:
            self.failures.append(workload)
        note(f"{workload}: {', '.join(f'{it} {heat.cell(it)} ms' for it in heat.seconds)}")
        return heat


@dataclass(frozen=True)
class Report:
    tables: list[Table]
    legend: str


@dataclass(frozen=True)
class Mode:
    flag: str
    help: str
    workloads: Sequence[str]
    run: Callable[[Bench, list[str]], Report]
    rounds: int = 8


def keratin_for(problem: Problem) -> str:
    return IMPORTED if problem.onnx else KERATIN


def error_ratio(exact: Array, result: Array, judged_by: Array) -> float:
    return relative_error(result, exact) / relative_error(judged_by, exact)


def quantized_rules(in_f32: Problem) -> tuple[Rules, Array]:
    """A distance is the error against the f32 form's result, over the judge's. Also that result."""
    with closing(Worker(ONNX_RUNTIME)) as worker:
        exact = worker.begin(in_f32).results
    return Rules(partial(error_ratio, exact)), exact


def known(figures: Mapping[str, float | None]) -> dict[str, float]:
    return {name: figure for name, figure in figures.items() if figure is not None}


def times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}x"


def versions(*packages: str) -> str:
    return ", ".join(f"{name} {version(name)}" for name in packages)
