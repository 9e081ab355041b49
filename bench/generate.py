"""Times KerasHub's greedy generate() on this backend and on JAX's. scripts/keras-hub runs it."""

import argparse
import importlib
import multiprocessing
import os
import time
from multiprocessing.connection import Connection

import numpy as np

BACKENDS = "keratin", "jax"
PROMPT = [464, 3139, 286, 4881, 318, 257, 1748, 326]  # in GPT-2's vocabulary


def serve(backend: str, options: argparse.Namespace, parent: Connection) -> None:
    """Generates once for each request, and answers with the seconds and the tokens."""
    os.environ["KERAS_BACKEND"] = backend
    if backend == "keratin":
        importlib.import_module("keras_keratin")
    models = importlib.import_module("keras_hub").models
    model = models.CausalLM.from_preset(options.preset, preprocessor=None)
    model.compile(sampler="greedy")
    tokens = np.zeros((options.batch, options.length), "int32")
    tokens[:, : len(PROMPT)] = PROMPT
    prompt = {"token_ids": tokens, "padding_mask": tokens != 0}
    while parent.recv():
        start = time.perf_counter()
        generated = np.asarray(model.generate(prompt, stop_token_ids=None)["token_ids"])
        parent.send((time.perf_counter() - start, generated))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", default="hf://distilbert/distilgpt2")
    parser.add_argument("--length", type=int, default=64, help="of the prompt and the new tokens")
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=5, help="after the one that compiles")
    options = parser.parse_args()
    if options.length <= len(PROMPT) or min(options.batch, options.rounds) < 1:
        parser.error(f"the length must be above {len(PROMPT)}, and the batch and rounds above 0")

    context, pipes = multiprocessing.get_context("spawn"), {}
    seconds: dict[str, list[float]] = {backend: [] for backend in BACKENDS}
    for _ in range(1 + options.rounds):
        generated = []
        for backend in BACKENDS:
            if backend not in pipes:  # one at a time, so that loading disturbs no timing
                pipes[backend], theirs = context.Pipe()
                context.Process(target=serve, args=(backend, options, theirs), daemon=True).start()
                theirs.close()
            pipes[backend].send(True)
            taken, tokens = pipes[backend].recv()
            seconds[backend].append(taken)
            generated.append(tokens)
        if not np.array_equal(*generated):
            raise SystemExit(f"the backends generate different tokens:\n{generated}")
    for pipe in pipes.values():
        pipe.send(False)

    print("| Backend | First call, s | Best call, ms | A token, ms | Over Keratin's |")
    print("|---|--:|--:|--:|--:|")
    for backend, (first, *later) in seconds.items():
        best, ours = min(later), min(seconds["keratin"][1:])
        each = best / (options.length - len(PROMPT))
        print(
            f"| {backend} | {first:.1f} | {best * 1e3:.0f} | {each * 1e3:.2f} | {best / ours:.2f} |"
        )


if __name__ == "__main__":
    main()
