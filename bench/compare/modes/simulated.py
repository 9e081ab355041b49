"""The speed-up on 16 and 64 workers, as simulation.c simulates it."""

from concurrent.futures.process import BrokenProcessPool
from typing import NamedTuple

from compare.contest import Problem
from compare.library import load
from compare.modes.full_size import IN_F32, IN_INT8, TRAINED
from compare.modes.mode import Bench, Mode, Report
from compare.tables import number, target_table
from compare.targets import Target
from compare.with_imported import Imported
from compare.with_keratin import Keratin
from compare.workers import in_new_process, note

WORKLOADS = [*IN_F32, *IN_INT8, *TRAINED]
FEW, MANY = 16, 64

LEGEND = """\
This is a simulation, not a measurement on so many cores. Each task is timed on one core through the
parallel_for hook, in the best of {rounds} rounds, and dealt to the first free worker. A parallel
loop costs 2 us more. Shared caches and the memory's bandwidth are left out.
`keratin-bench-workers WORKLOAD|FILE.onnx` lists the kernels that limit the speed-up."""


class Simulated(NamedTuple):
    seconds: dict[int, float]  # by the number of workers
    serial_share: float


def simulate(problem: Problem, rounds: int) -> Simulated:
    library = load(problem.library)
    trial = (Imported if problem.onnx else Keratin).ready_trial(problem)
    simulation = library.simulation_new(trial, rounds)
    seconds = {it: library.simulation_seconds(simulation, it) for it in (1, FEW, MANY)}
    return Simulated(seconds, library.simulation_serial_share(simulation))


def report(bench: Bench, workloads: list[str]) -> Report:
    table = [["Workload", "One worker ms", "Serial", *(f"Simulated on {n}" for n in (FEW, MANY))]]
    speedups = {}
    for name in workloads:
        problem = bench.problem(name)
        try:
            seconds, serial_share = in_new_process(simulate, problem, bench.rounds)
        except BrokenProcessPool:
            note(f"{name}: FAILED")
            bench.failures.append(name)
            table.append([name, "failed", "", "", ""])
            continue
        speedups[name] = seconds[1] / seconds[FEW]
        ratios = [f"{seconds[1] / seconds[workers]:.1f}x" for workers in (FEW, MANY)]
        table.append([name, number(seconds[1], 1e-3), f"{serial_share:.1%}", *ratios])
        note(f"{name}: simulated")

    target = Target(f"Simulated speed-up on {FEW} workers", speedups, len(WORKLOADS), 12, "{:.1f}x")
    return Report([table, target_table([target])], LEGEND.format(rounds=bench.rounds))


MODE = Mode("simulate", f"the speed-up on {FEW} and {MANY} workers", WORKLOADS, report, 3)
