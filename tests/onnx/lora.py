"""Builds samples/lora with SmolLM2-135M in int4. It must learn its text in little memory."""

import argparse
import math
import os
import runpy
import statistics
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path

SAMPLE = Path(__file__).parents[2] / "samples/lora"
RANK, LENGTH, EPOCHS = 8, 128, 10
MOST_BYTES, MOST_LOSS = 400e6, 0.5
OPTIONS = f"""-f train --train --loss sparse_categorical_crossentropy --output-is logits
    --lora {RANK} --quantize int4 --memory-budget 192M --freeze --cpu native --with-runtime"""


def build(command, model, folder):
    if not model.exists():
        subprocess.run([sys.executable, SAMPLE / "export.py", model], check=True)
    subprocess.run([command, "compile", model, "-o", folder / "lora", *OPTIONS.split()], check=True)
    sources = [SAMPLE / "main.c", "lora.o", "keratin_rt.c"]
    subprocess.run(
        ["cc", "-O2", "-I.", *sources, "-lm", "-pthread", "-o", "lora"], cwd=folder, check=True
    )


def run_sample(folder, tokens):
    """The last loss, the peak of memory, and the usual seconds of an epoch."""
    line = [folder / "lora", str(EPOCHS), folder / "adapters.safetensors"]
    with tokens.open() as ids, subprocess.Popen(line, stdin=ids, stdout=subprocess.PIPE) as sample:
        ends = []
        for report in sample.stdout:
            ends.append(time.perf_counter())
            print(report.decode(), end="", flush=True)
        _, status, usage = os.wait4(sample.pid, 0)
    if status:
        sys.exit("The sample failed")
    seconds = statistics.median(b - a for a, b in pairwise(ends))
    return float(report.split()[-1]), usage.ru_maxrss * 1024, seconds


def seconds_of_a_step_in_torch(ids):
    """In f32, with adapters on the same layers."""
    import torch

    model = runpy.run_path(SAMPLE / "export.py")["Logits"]().eval().requires_grad_(False)
    adapters = torch.nn.ModuleList()
    for layer in [it for it in model.modules() if isinstance(it, torch.nn.Linear)]:
        pair = torch.nn.Sequential(
            torch.nn.Linear(layer.in_features, RANK, bias=False),
            torch.nn.Linear(RANK, layer.out_features, bias=False),
        )
        torch.nn.init.zeros_(pair[1].weight)
        layer.register_forward_hook(lambda _, inputs, y, pair=pair: y + pair(*inputs))
        adapters.append(pair)
    optimizer = torch.optim.Adam(adapters.parameters(), fused=True)
    window, ends = torch.tensor(ids[: LENGTH + 1]), []
    for _ in range(EPOCHS):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(window[None, :-1])[0], window[1:]).backward()
        optimizer.step()
        ends.append(time.perf_counter())
    return statistics.median(b - a for a, b in pairwise(ends))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", required=True, help="the keratin command")
    parser.add_argument("--folder", type=Path, required=True, help="for the model and the sample")
    parser.add_argument("--time", action="store_true", help="time a step beside PyTorch's")
    parser.add_argument("--no-build", action="store_true", help="take the sample of the last run")
    arguments = parser.parse_args()
    model, folder = arguments.folder / "smollm2-128.onnx", arguments.folder / "lora"
    folder.mkdir(parents=True, exist_ok=True)
    if not arguments.no_build:
        build(arguments.command, model, folder)
    tokens = model.with_suffix(".tokens")
    loss, peak, seconds = run_sample(folder, tokens)
    print(f"Peak of memory: {peak / 1e6:.0f} MB")
    if arguments.time:
        ids = [int(it) for it in tokens.read_text().split()]
        ours, theirs = seconds / math.ceil((len(ids) - 1) / LENGTH), seconds_of_a_step_in_torch(ids)
        print(f"A step on all cores: {ours * 1e3:.0f} ms, and {theirs * 1e3:.0f} ms in PyTorch")
    if loss > MOST_LOSS:
        return f"The loss stayed above {MOST_LOSS}"
    return f"It took more than {MOST_BYTES / 1e6:.0f} MB" if peak > MOST_BYTES else 0


if __name__ == "__main__":
    sys.exit(main())
