"""The tables and targets of the Keras backend."""

from collections.abc import Iterator

from compare.race import Outcome
from compare.tables import Table, number, target_table
from compare.targets import TRAINING, Target, each_and_mean
from compare.workers import EXPORTED, KERAS_WAYS, KERATIN, on_keras

LEGEND = """\
A time is of one step, in the best of {rounds} interleaved rounds, of one Keras model on the Keratin
and the JAX backend. For `fit` it is an epoch's time over its steps. A first step includes building
the model, from given weights, and `compile`. The exported object and the C model are called from C.
Versions: {versions}."""


def pair(values: dict[str, float], way: str) -> tuple[float, float]:
    return values[on_keras(KERATIN, way)], values[on_keras("jax", way)]


def first_steps(outcome: Outcome) -> dict[str, float]:
    return {name: debut.seconds for name, debut in outcome.debuts.items()}


def speedup(values: dict[str, float], way: str) -> float:
    ours, theirs = pair(values, way)
    return theirs / ours


def export_ratio(outcome: Outcome) -> float:
    return outcome.seconds[EXPORTED] / outcome.seconds[KERATIN]


def cells(values: dict[str, float], way: str, unit: float) -> list[str]:
    return [*(number(it, unit) for it in pair(values, way)), f"{speedup(values, way):.2f}x"]


def judge(outcomes: list[Outcome]) -> Iterator[Target]:
    for way in KERAS_WAYS:
        figures = {it.workload: speedup(it.seconds, way) for it in outcomes}
        yield from each_and_mean(f"{way}, against JAX", figures, len(TRAINING), each=1.2, mean=2)
    figures = {
        it.workload: min(speedup(first_steps(it), way) for way in KERAS_WAYS) for it in outcomes
    }
    yield Target("First step, against JAX", figures, len(TRAINING), 1)
    figures = {it.workload: export_ratio(it) for it in outcomes}
    yield Target("Exported, over the C model", figures, len(TRAINING), 1.1, is_ceiling=True)


def tables(outcomes: list[Outcome]) -> list[Table]:
    steps = [["Workload", *(t for way in KERAS_WAYS for t in (f"{way} us", "JAX us", "Speed-up"))]]
    costs = [["Workload", "First step ms", "JAX ms", "Speed-up", "Exported us", "C us", "Ratio"]]
    for it in outcomes:
        steps.append(
            [it.workload, *(c for way in KERAS_WAYS for c in cells(it.seconds, way, 1e-6))]
        )
        in_c = [number(it.seconds[name], 1e-6) for name in (EXPORTED, KERATIN)]
        first = cells(first_steps(it), "fit", 1e-3)
        costs.append([it.workload, *first, *in_c, f"{export_ratio(it):.2f}"])
    return [steps, costs, target_table(judge(outcomes))]
