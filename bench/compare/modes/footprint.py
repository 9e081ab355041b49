"""What int4 costs and saves in SmolLM2: its perplexity, and the peak memory of a C program."""

import math
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from subprocess import CalledProcessError

import numpy as np

from compare import memory
from compare.contest import Array, Problem
from compare.library import view_array
from compare.model_files import model_file
from compare.modes.mode import Bench, Mode, Report
from compare.race import Disagreement
from compare.tables import number, target_table
from compare.targets import Target
from compare.with_imported import Imported
from compare.workers import in_new_process, note

FILES = {"smollm2": "smollm2-decoder", "smollm2-int4": "smollm2-decoder-int4_all"}
TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
CAPACITY = 512

# Of the range of the logits. ONNX Runtime rounds the activations of its int4 products to int8.
TOLERANCES = {"smollm2": memory.TOLERANCE, "smollm2-int4": 0.05}

TEXT = """\
The village stands where two rivers meet, and for most of its history it lived from the mill. \
Farmers brought their grain down from the hills in autumn, and waited in the inn while it was \
ground. When the railway came, flour from the city became cheaper than the miller could make it, \
and within twenty years the wheel had stopped. Many young people left to look for work. Those who \
stayed planted apple trees on the slopes, because the soil was too thin for anything else. Today \
the orchards are the reason that visitors come. The old mill has been repaired, and it now presses \
fruit instead of grinding wheat. Every October the school closes for a week, so that the children \
can help with the harvest."""

LEGEND = """\
In int4, the embedding is quantized too. The perplexity is Keratin's, on a fixed text of {tokens}
tokens. The peak is the VmHWM of a C program on {threads} threads, with frozen weights and a full
cache of {capacity} tokens. Its logits agree with ONNX Runtime's."""


def log_probability(logits: Array, token: int) -> float:
    return float(logits[token] - np.logaddexp.reduce(logits.astype("float64")))


def perplexity(problem: Problem, tokens: list[int]) -> float:
    decoder, total = Imported(problem), 0.0
    library, trial = decoder.library, decoder.trial
    for past, token in enumerate(tokens[:-1]):
        view_array(library, library.trial_input(trial, 0))[...] = token
        library.trial_set_size(trial, b"past", past)
        total += log_probability(decoder.result().ravel(), tokens[past + 1])
    return math.exp(-total / (len(tokens) - 1))


def peak_bytes(bench: Bench, path: Path, tolerance: float) -> int:
    meter = memory.Meter(bench.library.parents[1] / "src/cli/keratin", bench.models, bench.threads)
    options, use = memory.decoder_build(CAPACITY, tolerance)
    token = np.array([[100]])
    expected = in_new_process(memory.expected_output, path, token, CAPACITY)
    (footprint,) = meter.measure(path, options, [use], token, expected)
    return footprint.peak


def report(bench: Bench, workloads: list[str]) -> Report:
    from tokenizers import Tokenizer

    tokens = Tokenizer.from_pretrained(TOKENIZER).encode(TEXT).ids
    table, peaks = [["Workload", "File MB", "Peak MB", "Perplexity"]], {}
    for name in workloads:
        file = model_file(bench.models, FILES[name], {"length": 1, "past": 0}, {"past": CAPACITY})
        try:
            score = in_new_process(perplexity, bench.on_file(name, file), tokens)
            peaks[name] = peak_bytes(bench, file.path, TOLERANCES[name]) / 1e6
            cells = [number(peaks[name], 1), f"{score:.2f}"]
        except (BrokenProcessPool, CalledProcessError, Disagreement) as error:
            note(f"{name}: FAILED: {error}")
            bench.failures.append(name)
            cells = ["failed", ""]
        table.append([name, number(file.path.stat().st_size, 1e6), *cells])

    peaks.pop("smollm2", None)
    target = Target("SmolLM2's peak in int4", peaks, 1, 150, "{:.0f} MB", is_ceiling=True)
    legend = LEGEND.format(tokens=len(tokens), threads=bench.threads, capacity=CAPACITY)
    return Report([table, target_table([target])], legend)


MODE = Mode("footprint", "peak memory and perplexity in int4", [*FILES], report)
