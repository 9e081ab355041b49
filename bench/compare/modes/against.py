"""The small workloads in this build against the same in another."""

from dataclasses import replace

from compare.contest import Problem
from compare.heats import Entrant
from compare.library import read_workload
from compare.models import MODELS, ON_ONE_THREAD
from compare.modes.mode import FAST_MATH, OURS, Bench, Mode, Report, known, times
from compare.race import LOSS_TOLERANCE, OUTPUT_TOLERANCE
from compare.tables import target_table
from compare.targets import Target
from compare.workers import KERATIN, in_new_process

OTHER = "Other build"

LEGEND = """\
A time is of one step, in the best of {rounds} interleaved rounds. A ratio is of this build's time
over the other's, which has its default options: in release 0.1 they include Winograd's algorithm,
which now needs fast math. The other build is {other_library}."""


def in_other_build(bench: Bench, problem: Problem) -> Problem:
    """Its variables may have other names. Two builds' libraries cannot share a process."""
    assert bench.other_library
    names, _ = in_new_process(read_workload, bench.other_library, problem.workload)
    weights = dict(zip(names, problem.weights.values(), strict=True))
    return replace(problem, library=bench.other_library, weights=weights)


def report(bench: Bench, workloads: list[str]) -> Report:
    titles = [f"{it} us" for it in (OURS, FAST_MATH, OTHER)]
    table = [["Workload", "Threads", *titles, "Ratio", "With fast math", "Difference"]]
    plain, fast = {}, {}
    for name in workloads:
        problem = replace(
            bench.problem(name), threads=1 if name in ON_ONE_THREAD else bench.threads
        )
        problems = {
            OTHER: in_other_build(bench, problem),
            OURS: problem,
            FAST_MATH: replace(problem, fast_math=True),
        }
        tolerance = LOSS_TOLERANCE if problem.training else OUTPUT_TOLERANCE
        heat = bench.race(
            {title: Entrant(KERATIN, it, tolerance) for title, it in problems.items()}
        )
        plain[name], fast[name] = (heat.speedup(OTHER, [it]) for it in (OURS, FAST_MATH))
        cells = [heat.cell(it, 1e-6) for it in (OURS, FAST_MATH, OTHER)]
        ratios = [times(plain[name]), times(fast[name]), heat.distance(OURS)]
        table.append([name, str(problem.threads), *cells, *ratios])

    targets = [
        Target(title, known(figures), len(MODELS), 1.05, is_ceiling=True)
        for title, figures in (("Time over the other build's", plain), ("With fast math", fast))
    ]
    return Report([table, target_table(targets)], LEGEND.format(**vars(bench)))


MODE = Mode("against", "the small workloads, against another build folder", [*MODELS], report, 30)
