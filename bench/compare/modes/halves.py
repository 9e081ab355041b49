"""Models in f16 and bf16 against their own f32 form."""

from compare.heats import Entrant, Heat, Rules, relative_error
from compare.model_files import model_file
from compare.modes.mode import Bench, Mode, Report, times
from compare.tables import number, target_table
from compare.targets import Target
from compare.workers import IMPORTED

LARGE_BATCHES = {"mlp": 64, "minilm": 4, "resnet50": 4}

# Eight times the spacing of each type's numbers at 1: every layer rounds again.
TOLERANCES = {"f16": 8 * 2**-10, "bf16": 8 * 2**-7}

LEGEND = """\
A time is of one call on {threads} threads, in the best of {rounds} interleaved rounds. Weights and
activations are in the narrow type. The ratios are over f32's. Compiling includes the import and
the first call. An error is the root mean square of the difference from the f32 result, relative to
that result. mlp is four dense layers of 2,048."""


def race(bench: Bench, name: str, batch: int) -> Heat:
    def entrant(suffix: str, tolerance: float) -> Entrant:
        file = model_file(bench.models, f"{name}-batched{suffix}", {"batch": batch})
        return Entrant(IMPORTED, bench.on_file(f"{name} at batch {batch}", file), tolerance)

    halves = {form: entrant(f"-{form}", tolerance) for form, tolerance in TOLERANCES.items()}
    return bench.race({"f32": entrant("", 0)} | halves, Rules(relative_error))


def report(bench: Bench, workloads: list[str]) -> Report:
    table = [["Workload", "Batch", "ms", "f32 ms", "Ratio", "Compile ms", "Ratio", "Error"]]
    at_one: dict[str, float] = {}
    at_more: dict[str, float] = {}
    compiling: dict[str, float] = {}
    for name in workloads:
        for batch, ratios in ((1, at_one), (LARGE_BATCHES[name], at_more)):
            heat = race(bench, name, batch)
            for form in TOLERANCES:
                title, figures = f"{name}-{form}", ["", "", ""]
                if form in heat.seconds:
                    ratios[title] = heat.seconds[form] / heat.seconds["f32"]
                    seconds = heat.debuts[form].seconds
                    slower = seconds / heat.debuts["f32"].seconds
                    compiling[f"{title} at {batch}"] = slower
                    figures = [times(ratios[title]), number(seconds, 1e-3), times(slower)]
                cells = [heat.cell(form), heat.cell("f32"), *figures, heat.distance(form)]
                table.append([title, str(batch), *cells])

    count = len(LARGE_BATCHES) * len(TOLERANCES)
    targets = [
        Target("Time in halves at batch 1, over f32's", at_one, count, 1, is_ceiling=True),
        Target("At a larger batch", at_more, count, 1.1, is_ceiling=True),
        Target("Compiling halves, over f32", compiling, 2 * count, 1.5, is_ceiling=True),
    ]
    return Report([table, target_table(targets)], LEGEND.format(**vars(bench)))


MODE = Mode("halves", "f16 and bf16, against f32", [*LARGE_BATCHES], report)
