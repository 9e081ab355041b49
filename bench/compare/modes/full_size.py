"""Full-size models against the fastest peer: inference in f32 and in int8, and training."""

from dataclasses import replace
from statistics import geometric_mean

from compare.heats import Entrant, Heat, relative_error
from compare.models import FULL_SIZE_MODELS
from compare.modes.mode import (
    FAST_MATH,
    OURS,
    QUANTIZED_TOLERANCE,
    Bench,
    Mode,
    Report,
    known,
    quantized_rules,
    times,
    versions,
)
from compare.tables import Table, target_table
from compare.targets import each_and_mean
from compare.workers import (
    COMPILED_TORCH,
    ENTRIES,
    IMPORTED,
    KERATIN,
    ONNX_RUNTIME,
    OPENVINO,
    TORCH,
)

IN_F32 = ["resnet50", "mobilenetv2", "efficientnet", "convnext", "vit", "minilm"]
IN_F32 += ["whisper-encoder", "unet"]
IN_INT8 = ["resnet50-int8", "mobilenetv2-int8", "minilm-int8"]
TRAINED = [*FULL_SIZE_MODELS]
ONNX_PEERS = {ENTRIES[name].title: name for name in (ONNX_RUNTIME, OPENVINO)}

# A deep network with batch norm over few images is chaotic: at the usual rate, the last bit of an
# input moves ResNet-50's second loss by 3%. A small step lowers the loss by what its gradient says.
CHECKED_STEPS, SMALL_RATE = 2, 1e-6
LOSS_TOLERANCE = 1e-4  # the step itself moves each loss by more than 1e-3

INFERENCE_LEGEND = """\
A time is of one call at batch 1 on {threads} threads, in the best of {rounds} interleaved rounds.
All run the same ONNX file, with random weights. The speed-up is over the faster peer. The
difference is the largest from ONNX Runtime's result, relative to its size. Versions: {versions}."""

INT8_LEGEND = """\
A time is of one call at batch 1 on {threads} threads, in the best of {rounds} interleaved rounds.
ONNX Runtime's tools wrote the files with reduce_range: static QDQ per channel for images, and
dynamic for text. An error is the root mean square of the difference from the f32 model's result,
relative to that result. None may exceed {tolerance}x ONNX Runtime's. Versions: {versions}."""

TRAINING_LEGEND = """\
A time is of one Adam step on {threads} threads, in the best of {rounds} interleaved rounds. The
speed-up is over the faster peer. The difference is the largest from PyTorch's losses before and
after a first, small update, relative to their size. Versions: {versions}."""


def speedups(heats: dict[str, Heat], peers: list[str], title: str = OURS) -> dict[str, float]:
    return known({name: heat.speedup(title, peers) for name, heat in heats.items()})


def speed_table(heats: dict[str, Heat], ours: list[str], peers: list[str]) -> Table:
    ratios = [speedups(heats, peers, title) for title in ours]
    titles = [f"{it} ms" for it in (*ours, *peers)]
    table = [["Workload", *titles, "Speed-up", *(f"With {it.lower()}" for it in ours[1:])]]
    for name, heat in heats.items():
        cells = map(heat.cell, (*ours, *peers))
        table.append([name, *cells, *(times(it.get(name)) for it in ratios)])
    if len(heats) > 1:
        means = [geometric_mean(it.values()) if len(it) == len(heats) else None for it in ratios]
        table.append(["geometric mean", *[""] * len(titles), *map(times, means)])
    return table


def add_column(table: Table, title: str, cells: list[str]) -> None:
    """The row of the means gets a blank."""
    for row, cell in zip(table, (title, *cells, ""), strict=False):
        row.append(cell)


def report_inference(bench: Bench, workloads: list[str]) -> Report:
    heats, peers = {}, [*ONNX_PEERS]
    for name in workloads:
        problem = bench.problem(name)
        entrants = {title: Entrant(entry, problem) for title, entry in ONNX_PEERS.items()}
        entrants[OURS] = Entrant(IMPORTED, problem)
        entrants[FAST_MATH] = Entrant(IMPORTED, replace(problem, fast_math=True))
        heats[name] = bench.race(entrants)

    table = speed_table(heats, [OURS, FAST_MATH], peers)
    add_column(table, "Difference", [it.distance(OURS) for it in heats.values()])
    title = "Full-size inference, against the faster peer"
    targets = each_and_mean(title, speedups(heats, peers), len(IN_F32), each=1.05, mean=1.35)
    legend = INFERENCE_LEGEND.format(**vars(bench), versions=versions(*ONNX_PEERS.values()))
    return Report([table, target_table(targets)], legend)


def report_int8(bench: Bench, workloads: list[str]) -> Report:
    heats, peers = {}, [*ONNX_PEERS]
    errors: dict[str, list[str]] = {title: [] for title in (OURS, *peers)}
    for name in workloads:
        problem = bench.problem(name)
        rules, exact = quantized_rules(bench.problem(name.removesuffix("-int8")))
        entries = ONNX_PEERS | {OURS: IMPORTED}
        entrants = {it: Entrant(entries[it], problem, QUANTIZED_TOLERANCE) for it in entries}
        heats[name] = heat = bench.race(entrants, rules)
        for title, cells in errors.items():
            debut = heat.debuts.get(title)
            cells.append(f"{relative_error(debut.results, exact):.2%}" if debut else "")

    table = speed_table(heats, [OURS], peers)
    for title, cells in errors.items():
        add_column(table, f"{title} error", cells)
    title = "Inference in int8, against the faster peer"
    targets = each_and_mean(title, speedups(heats, peers), len(IN_INT8), each=1, mean=1.2)
    legend = INT8_LEGEND.format(
        **vars(bench), tolerance=QUANTIZED_TOLERANCE, versions=versions(*ONNX_PEERS.values())
    )
    return Report([table, target_table(targets)], legend)


def report_training(bench: Bench, workloads: list[str]) -> Report:
    names = [TORCH, COMPILED_TORCH] if bench.with_torch_compile else [TORCH]
    heats, peers = {}, [ENTRIES[name].title for name in names]
    for name in workloads:
        problem = replace(
            bench.problem(name), learning_rate=SMALL_RATE, checked_steps=CHECKED_STEPS
        )
        heats[name] = bench.race(
            {ENTRIES[it].title: Entrant(it, problem, LOSS_TOLERANCE) for it in (*names, KERATIN)}
        )

    table = speed_table(heats, [OURS], peers)
    add_column(table, "Difference", [it.distance(OURS) for it in heats.values()])
    title = f"Full-size training, against {' and '.join(peers)}"
    targets = each_and_mean(title, speedups(heats, peers), len(TRAINED), each=1.4, mean=2)
    legend = TRAINING_LEGEND.format(**vars(bench), versions=versions(TORCH))
    return Report([table, target_table(targets)], legend)


INFERENCE = Mode("inference", "f32, against ONNX Runtime and OpenVINO", IN_F32, report_inference)
INT8 = Mode("int8", "int8, against ONNX Runtime and OpenVINO", IN_INT8, report_int8)
TRAINING = Mode("training", "against PyTorch and torch.compile", TRAINED, report_training)
