"""One workload: check that the contestants agree, and then time them in turn."""

import math
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

import numpy as np

from compare.contest import Array, Problem
from compare.library import load
from compare.workers import ENTRIES, JAX, KERATIN, Debut, Worker

TURN_SECONDS = 0.03
FIRST_STEPS = 3

# Of the largest magnitude. Adam divides by the gradient's size, which magnifies rounding.
OUTPUT_TOLERANCE, LOSS_TOLERANCE = 1e-4, 5e-4


class Disagreement(Exception):
    pass


@dataclass(frozen=True)
class Outcome:
    workload: str
    threads: int
    megaflops: float
    peak: float  # operations a second of one core
    seconds: dict[str, float]  # of a step, in each contestant's best round
    debuts: dict[str, Debut]
    difference: float  # the largest between Keratin's results and a peer's

    @property
    def fastest_peer(self) -> str:
        return min((name for name in self.seconds if name != KERATIN), key=self.seconds.__getitem__)

    def speedup(self, peer: str | None = None) -> float:
        return self.seconds[peer or self.fastest_peer] / self.seconds[KERATIN]

    def share_of_peak(self, name: str = KERATIN) -> float:
        return self.megaflops * 1e6 / self.seconds[name] / (self.peak * self.threads)

    @property
    def compile_speedup(self) -> float:
        return self.debuts[JAX].seconds / self.debuts[KERATIN].seconds


def relative_difference(ours: Array, theirs: Array) -> float:
    if ours.shape != theirs.shape:
        return math.inf
    return float(np.abs(ours - theirs).max() / np.abs(theirs).max())


def check_agreement(problem: Problem, debuts: dict[str, Debut], first: str) -> float:
    tolerance = LOSS_TOLERANCE if problem.training else OUTPUT_TOLERANCE
    ours = debuts[first].results
    differences = {name: relative_difference(ours, it.results) for name, it in debuts.items()}
    if all(difference <= tolerance for difference in differences.values()):
        return max(differences.values())
    lines = [
        f"  {ENTRIES[name].title:14} {differences[name]:7.1e}  {debut.results.flat[:5]}"
        for name, debut in debuts.items()
    ]
    raise Disagreement("\n".join([f"the results differ by more than {tolerance:g}", *lines]))


def steps_per_turn(worker: Worker, turn_seconds: float = TURN_SECONDS) -> int:
    steps = 1
    while (seconds := worker.seconds_per_step(steps)) * steps < turn_seconds / 4:
        steps *= 4
    return math.ceil(turn_seconds / seconds)


def best_first_steps(problem: Problem, debuts: dict[str, Debut]) -> dict[str, Debut]:
    """A process has only one first step, so further samples take new processes."""
    best = {name: debuts[name] for name in (KERATIN, JAX)}
    for _ in range(FIRST_STEPS - 1):
        for name, debut in best.items():
            with closing(Worker(name)) as worker:
                seconds = worker.begin(problem).seconds
            best[name] = replace(debut, seconds=min(debut.seconds, seconds))
    return debuts | best


def race(problem: Problem, peers: list[str], rounds: int, first: str = KERATIN) -> Outcome:
    with ExitStack() as stack:
        workers, debuts = {}, {}
        for name in (first, *peers):
            workers[name] = stack.enter_context(closing(Worker(name)))
            debuts[name] = workers[name].begin(problem)
        difference = check_agreement(problem, debuts, first)
        if problem.training and JAX in debuts:
            debuts = best_first_steps(problem, debuts)

        steps = {name: steps_per_turn(worker) for name, worker in workers.items()}
        peak, best = 0.0, dict.fromkeys(workers, math.inf)
        for _ in range(rounds):
            peak = max(peak, load(problem.library).measure_peak())
            for name, worker in workers.items():
                best[name] = min(best[name], worker.seconds_per_step(steps[name]))
    return Outcome(
        problem.workload, problem.threads, problem.megaflops, peak, best, debuts, difference
    )
