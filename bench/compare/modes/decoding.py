"""Decoders with a KV cache against ONNX Runtime: a prompt, and one step after it."""

from dataclasses import dataclass

import onnx

from compare.contest import OnnxFile, Problem
from compare.heats import Entrant, Heat
from compare.library import load
from compare.model_files import model_file
from compare.modes.mode import (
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
from compare.tables import Table, number, target_table
from compare.targets import Target
from compare.workers import ENTRIES, IMPORTED, ONNX_RUNTIME

IN_F32 = {
    "distilgpt2": "distilgpt2-decoder",
    "smollm2": "smollm2-decoder",
    "whisper-decoder": "whisper-decoder",
}
INT4, INT4_SOURCE = "smollm2-int4", "smollm2"
FILES = IN_F32 | {INT4: "smollm2-decoder-int4"}
PEER, OURS_IN_F32 = ENTRIES[ONNX_RUNTIME].title, "Keratin in f32"
LEAST_SPEEDUP, LEAST_BANDWIDTH_SHARE = 1.1, 0.9


@dataclass(frozen=True)
class Phase:
    sizes: dict[str, int]
    maxima: dict[str, int]


PROMPT = Phase({"length": 64, "past": 0}, {"length": 128, "past": 256})
STEP = Phase({"length": 1, "past": 128}, {"past": 256})

LEGEND = """\
A time is of one call on {threads} threads, in the best of {rounds} interleaved rounds. A prompt is
{prompt} tokens, and a step is one token after {past}. Only the length of a step is pinned. Both run
the same file, but Keratin updates the cache in place. Whisper attends to 1,500 frames, whose keys
and values are inputs. A step reads the cache and each weight once, but for tables that it only
looks up in. The bandwidth is {bandwidth:.1f} GB/s. In int4, groups of 32 weights have a scale,
activations may be int8, and the error against f32 may be {tolerance}x ONNX Runtime's.
Versions: {versions}."""


def step_bytes(file: OnnxFile) -> int:
    graph = onnx.load(file.path).graph
    swept = {x for node in graph.node if "Gather" not in node.op_type for x in node.input}
    weights = sum(len(it.raw_data) for it in graph.initializer if it.name in swept)
    return weights + sum(x.nbytes for x in file.inputs.values())


def pose(bench: Bench, workload: str, phase: Phase) -> Problem:
    file = model_file(bench.models, FILES[workload], phase.sizes, phase.maxima)
    return bench.on_file(f"{workload}, {'step' if phase is STEP else 'prompt'}", file)


def race(bench: Bench, workload: str, phase: Phase) -> Heat:
    problem = pose(bench, workload, phase)
    if workload != INT4:
        return bench.race({PEER: Entrant(ONNX_RUNTIME, problem), OURS: Entrant(IMPORTED, problem)})
    in_f32 = pose(bench, INT4_SOURCE, phase)
    entrants = {
        PEER: Entrant(ONNX_RUNTIME, problem, QUANTIZED_TOLERANCE),
        OURS: Entrant(IMPORTED, problem, QUANTIZED_TOLERANCE),
    }
    if phase is STEP:
        entrants[OURS_IN_F32] = Entrant(IMPORTED, in_f32, QUANTIZED_TOLERANCE)
    return bench.race(entrants, quantized_rules(in_f32)[0])


def judge(prompts: dict[str, Heat], steps: dict[str, Heat], shares: dict[str, float]) -> Table:
    def speedups(heats: dict[str, Heat], names: list[str], rival: str) -> dict[str, float]:
        return known({it: heats[it].speedup(OURS, [rival]) for it in names if it in heats})

    reached = {
        name: max(speedup / LEAST_SPEEDUP, shares[name] / LEAST_BANDWIDTH_SHARE)
        for name, speedup in speedups(steps, [*IN_F32], PEER).items()
    }
    either = f"A step, of {LEAST_SPEEDUP}x {PEER} or {LEAST_BANDWIDTH_SHARE:.0%} of the bandwidth"
    return target_table(
        [
            Target(either, reached, len(IN_F32), 1, "{:.1%}"),
            Target(f"A prompt, against {PEER}", speedups(prompts, [*IN_F32], PEER), len(IN_F32), 1),
            Target(f"A step in int4, against {PEER}", speedups(steps, [INT4], PEER), 1, 1),
            Target("A step in int4, against f32", speedups(steps, [INT4], OURS_IN_F32), 1, 2.5),
        ]
    )


def report(bench: Bench, workloads: list[str]) -> Report:
    prompts, steps, read, bandwidth = {}, {}, {}, 0.0
    for name in workloads:
        prompts[name], steps[name] = race(bench, name, PROMPT), race(bench, name, STEP)
        read[name] = step_bytes(model_file(bench.models, FILES[name], STEP.sizes))
        bandwidth = max(bandwidth, load(bench.library).measure_bandwidth(bench.threads))
    shares = {
        name: read[name] / heat.seconds[OURS] / bandwidth
        for name, heat in steps.items()
        if OURS in heat.seconds
    }

    def cells(heat: Heat) -> list[str]:
        return [heat.cell(OURS), heat.cell(PEER), times(heat.speedup(OURS, [PEER]))]

    titles = [f"{PEER} ms", "Speed-up"]
    table = [["Workload", "Prompt ms", *titles, "Step ms", *titles, "MB", "Of bandwidth"]]
    for name in workloads:
        traffic = [number(read[name], 1e6), f"{shares[name]:.0%}" if name in shares else ""]
        table.append([name, *cells(prompts[name]), *cells(steps[name]), *traffic])
    legend = LEGEND.format(
        **vars(bench),
        prompt=PROMPT.sizes["length"],
        past=STEP.sizes["past"],
        bandwidth=bandwidth / 1e9,
        tolerance=QUANTIZED_TOLERANCE,
        versions=versions(ONNX_RUNTIME),
    )
    return Report([table, judge(prompts, steps, shares)], legend)


MODE = Mode("decoding", "with a KV cache, against ONNX Runtime", [*FILES], report)
