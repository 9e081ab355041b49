"""Compiling with an empty cache of code, and again in a second process."""

from compare.compiling import CompileSeconds, compile_twice
from compare.modes.mode import Bench, Mode, Report
from compare.tables import number, target_table
from compare.targets import second_process_target

WORKLOAD = "train-resnet50"

LEGEND = """\
A time is of kt_jit for this CPU, in the best of {rounds} rounds. Each round has two new processes,
and a new folder as their KERATIN_CACHE."""


def report(bench: Bench, workloads: list[str]) -> Report:
    rounds = [compile_twice(bench.library, WORKLOAD) for _ in range(bench.rounds)]
    best = CompileSeconds(min(it.first for it in rounds), min(it.second for it in rounds))
    table = [["Workload", "First process ms", "Second process ms"]]
    table.append([WORKLOAD, *(number(seconds, 1e-3) for seconds in best)])
    return Report(
        [table, target_table([second_process_target(best)])], LEGEND.format(**vars(bench))
    )


MODE = Mode("cache", "compiling in a first and a second process", [WORKLOAD], report, 2)
