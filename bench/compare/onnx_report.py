"""Imported ONNX models: their problems, their table and their targets."""

import tempfile
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

from compare.contest import OnnxFile, Problem
from compare.library import pose_problem
from compare.models import MODELS, is_training
from compare.race import Outcome, race
from compare.tables import Table, number, target_table
from compare.targets import Target
from compare.workers import IMPORTED, KERATIN, ONNX_RUNTIME

INFERENCE = [name for name in MODELS if not is_training(name)]
MINILM, TOKENS = "minilm", 128
WORKLOADS = [*INFERENCE, MINILM]

LEGEND = """\
A time is of one call, in the best of {rounds} interleaved rounds. PyTorch exports the infer-
models, with their channels first. MiniLM is the ONNX file of Xenova/all-MiniLM-L6-v2, on one text
of 128 tokens. Versions: {versions}."""


def export_from_torch(problem: Problem, folder: Path) -> OnnxFile:
    import torch

    from compare.with_torch import Translator

    x = problem.channels_first_input()
    model, path = Translator(problem).chain(problem.layers).eval(), folder / "model.onnx"
    # The newer exporter traces a recurrent layer step by step, which takes many minutes.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(model, (torch.from_numpy(x),), path, input_names=["x"], dynamo=False)
    return OnnxFile(path, {"x": x}, {})


def fetch_minilm() -> OnnxFile:
    from huggingface_hub import hf_hub_download

    ids = np.random.default_rng(0).integers(1000, 30000, (1, TOKENS))
    return OnnxFile(
        Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")),
        {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        },
        {"batch_size": 1, "sequence_length": TOKENS},
    )


def race_imported(library: Path, workload: str, threads: int, rounds: int) -> Outcome:
    if workload == MINILM:
        problem = Problem(workload, library, threads, 0, [], {}, [], fetch_minilm())
        return race(problem, [ONNX_RUNTIME], rounds, IMPORTED)
    problem = pose_problem(library, workload, threads)
    with tempfile.TemporaryDirectory() as folder:
        problem = replace(problem, onnx=export_from_torch(problem, Path(folder)))
        return race(problem, [KERATIN], rounds, IMPORTED)


def tables(outcomes: list[Outcome]) -> list[Table]:
    times = [
        ["Workload", "Threads", "Imported us", "In C us", "ONNX Runtime us", "Ratio", "Difference"]
    ]
    ratios = {}
    for it in outcomes:
        rival = ONNX_RUNTIME if it.workload == MINILM else KERATIN
        ratios[it.workload] = ratio = it.seconds[IMPORTED] / it.seconds[rival]
        each = [number(it.seconds.get(name), 1e-6) for name in (IMPORTED, KERATIN, ONNX_RUNTIME)]
        times.append([it.workload, str(it.threads), *each, f"{ratio:.2f}x", f"{it.difference:.0e}"])

    def target(title: str, workloads: list[str], limit: float) -> Target:
        figures = {name: ratios[name] for name in workloads if name in ratios}
        return Target(title, figures, len(workloads), limit, is_ceiling=True)

    targets = [
        target("Time imported, over that in C", INFERENCE, 1.1),
        target("Time of MiniLM, over ONNX Runtime's", [MINILM], 1),
    ]
    return [times, target_table(targets)]
