"""The default threads against one, while another process keeps a core busy."""

import multiprocessing
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from statistics import fmean

from compare.heats import Entrant, Rules
from compare.models import MODELS
from compare.modes.mode import Bench, Mode, Report, keratin_for, known, times
from compare.tables import target_table
from compare.targets import Target

WORKLOADS = [*MODELS, "minilm"]
ONE, DEFAULT = "One thread", "Default threads"

# Stalls are the subject, so a turn spans many of the scheduler's time slices, and all turns count.
RULES = Rules(turn_seconds=0.1, summary=fmean)

LEGEND = """\
A time is the mean of one step over {rounds} interleaved rounds, while another process spins on the
last of {cores} cores. One thread has the first core to itself. Both give the same bits."""


def spin(parent: int) -> None:
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    while os.getppid() == parent:
        pass


@contextmanager
def one_core_busy() -> Iterator[None]:
    process = multiprocessing.get_context("fork").Process(target=spin, args=(os.getpid(),))
    process.start()
    try:
        yield
    finally:
        process.kill()
        process.join()


def report(bench: Bench, workloads: list[str]) -> Report:
    table, ratios = [["Workload", f"{ONE} us", f"{DEFAULT} us", "Ratio"]], {}
    for name in workloads:
        problem = replace(bench.problem(name), checked_steps=2)
        entrants = {
            title: Entrant(keratin_for(problem), replace(problem, threads=threads), tolerance=0)
            for title, threads in ((ONE, 1), (DEFAULT, 0))
        }
        with one_core_busy():
            heat = bench.race(entrants, RULES)
        ratios[name] = heat.speedup(ONE, [DEFAULT])
        table.append([name, heat.cell(ONE, 1e-6), heat.cell(DEFAULT, 1e-6), times(ratios[name])])

    title = "With a core busy, the default threads' time over one's"
    target = Target(title, known(ratios), len(WORKLOADS), 1.5, is_ceiling=True)
    legend = LEGEND.format(rounds=bench.rounds, cores=len(os.sched_getaffinity(0)))
    return Report([table, target_table([target])], legend)


MODE = Mode("busy", "the default threads against one, with a core busy", WORKLOADS, report, 5)
