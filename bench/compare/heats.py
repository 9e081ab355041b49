"""A race whose entrants may each have a problem of their own, and may drop out.

One that is refused, fails or computes something else is not timed, and its cell says why.
"""

from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

import numpy as np

from compare.contest import Array, Problem
from compare.race import OUTPUT_TOLERANCE, TURN_SECONDS, relative_difference, steps_per_turn
from compare.tables import number
from compare.workers import Debut, Refusal, Worker, WorkerError, note

Distance = Callable[[Array, Array], float]  # of a result, from the judge's


@dataclass(frozen=True)
class Entrant:
    entry: str
    problem: Problem
    tolerance: float = OUTPUT_TOLERANCE


@dataclass
class Heat:
    """Each field is by the entrants' titles."""

    seconds: dict[str, float] = field(default_factory=dict)
    debuts: dict[str, Debut] = field(default_factory=dict)
    distances: dict[str, float] = field(default_factory=dict)
    dropped: dict[str, str] = field(default_factory=dict)

    def cell(self, title: str, unit: float = 1e-3) -> str:
        return self.dropped.get(title) or number(self.seconds.get(title), unit)

    def speedup(self, title: str, rivals: Iterable[str]) -> float | None:
        """Over the fastest of the rivals that were timed."""
        times = [self.seconds[it] for it in rivals if it in self.seconds]
        return min(times) / self.seconds[title] if times and title in self.seconds else None

    def distance(self, title: str, form: str = ".0e") -> str:
        return format(self.distances[title], form) if title in self.distances else ""


@dataclass(frozen=True)
class Rules:
    distance: Distance = relative_difference
    turn_seconds: float = TURN_SECONDS
    summary: Callable[[list[float]], float] = min  # of an entrant's rounds


def root_mean_square(x: Array) -> float:
    return float(np.sqrt(np.mean(np.square(x, dtype="float64"))))


def relative_error(result: Array, exact: Array) -> float:
    if result.shape != exact.shape:
        return np.inf
    return root_mean_square(result - exact) / root_mean_square(exact)


def admit(heat: Heat, title: str, entrant: Entrant, worker: Worker, rules: Rules) -> bool:
    """The first to be admitted is the judge."""
    try:
        heat.debuts[title] = debut = worker.begin(entrant.problem)
    except WorkerError as error:
        heat.dropped[title] = "refused" if isinstance(error, Refusal) else "failed"
        note(f"{entrant.problem.workload}: {title}: FAILED: {error}")
        return False
    judge = next(iter(heat.debuts))
    heat.distances[title] = distance = rules.distance(debut.results, heat.debuts[judge].results)
    if distance <= entrant.tolerance:
        return True
    heat.dropped[title] = "differs"
    figures = f"{distance:.2g}, where {entrant.tolerance:g} is allowed"
    note(f"{entrant.problem.workload}: {title}: FAILED: it differs from {judge} by {figures}")
    return False


def run_heat(entrants: dict[str, Entrant], rounds: int, rules: Rules) -> Heat:
    """The first entrant is the judge of the others' results. Without it, nothing is timed."""
    heat, workers = Heat(), dict[str, Worker]()
    with ExitStack() as stack:
        for title, entrant in entrants.items():
            worker = stack.enter_context(closing(Worker(entrant.entry)))
            if admit(heat, title, entrant, worker, rules):
                workers[title] = worker
            elif not workers:
                return heat

        steps = {title: steps_per_turn(it, rules.turn_seconds) for title, it in workers.items()}
        times: dict[str, list[float]] = {title: [] for title in workers}
        for _ in range(rounds):
            for title, worker in workers.items():
                times[title].append(worker.seconds_per_step(steps[title]))
    heat.seconds = {title: rules.summary(it) for title, it in times.items()}
    return heat
