"""Compiles pretrained models to objects, calls them from C and compares with ONNX Runtime.

The models download from Hugging Face, and those that PyTorch exports stay in the folder.
"""

import argparse
import runpy
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
from greedy import replies_of_onnxruntime, replies_of_sample
from huggingface_hub import hf_hub_download

CHECKOUT = Path(__file__).parents[2]
TOLERANCE = 1e-4  # of the range of the output

CALLER = """\
#include <stdio.h>
#include <stdlib.h>

#include "net.h"

static void *read_all(const char *path, size_t bytes) {{
    void *data = malloc(bytes);
    FILE *file = fopen(path, "rb");
    if (!file || fread(data, 1, bytes, file) != bytes) exit(1);
    fclose(file);
    return data;
}}

int main(void) {{
    static float output[{count}];
    net *model = net_open(NULL);
    if (!model || net_predict(model, {arguments}, output) != 0) return 1;
    net_close(model);
    return fwrite(output, sizeof output, 1, stdout) != 1;
}}
"""


def tokens(random, shape, vocabulary):
    """The last row ends in padding."""
    mask = np.ones(shape, "int64")
    mask[-1, shape[1] * 2 // 3 :] = 0
    return {"input_ids": random.integers(0, vocabulary, shape), "attention_mask": mask}


class MiniLM:
    maxima = (("batch_size", 4), ("sequence_length", 256))
    calls = ((1, 128), (3, 37), (4, 256), (1, 2))

    def fetch(self, folder):
        return hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")

    def inputs(self, random, sizes):
        return tokens(random, sizes, 30522) | {"token_type_ids": random.integers(0, 2, sizes)}


class ResNet18:
    maxima = (("batch", 4), ("height", 256), ("width", 256))
    calls = ((1, 224, 224), (3, 97, 160))

    def fetch(self, folder):
        path = folder / "resnet18.onnx"
        if not path.exists():
            subprocess.run(
                [sys.executable, CHECKOUT / "samples/fine_tune/export.py", path], check=True
            )
        return path

    def inputs(self, random, sizes):
        return {"images": random.standard_normal((sizes[0], 3, *sizes[1:]), "float32")}


class DistilGpt2:
    maxima = (("batch", 2), ("length", 64))
    calls = ((1, 64), (2, 9))

    def fetch(self, folder):
        path = folder / "distilgpt2.onnx"
        if not path.exists():
            self.export(path)
        return path

    def export(self, path):
        import torch
        from transformers import AutoModelForCausalLM

        class Logits(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")

            def forward(self, input_ids, attention_mask):
                return self.model(input_ids, attention_mask=attention_mask, use_cache=False).logits

        example = tokens(np.random.default_rng(0), (2, 9), 50257)
        torch.onnx.export(
            Logits().eval(),
            tuple(map(torch.from_numpy, example.values())),
            path,
            input_names=[*example],
            dynamic_shapes=[{0: "batch", 1: "length"}] * 2,
            verbose=False,
        )

    def inputs(self, random, sizes):
        return tokens(random, sizes, 50257)


MODELS = {"minilm": MiniLM(), "resnet18": ResNet18(), "distilgpt2": DistilGpt2()}


def call_from_c(folder, sizes, inputs, shape):
    arguments = [str(size) for size in sizes]
    for name, value in inputs.items():
        value.tofile(folder / name)
        arguments.append(f'read_all("{name}", {value.nbytes})')
    (folder / "main.c").write_text(
        CALLER.format(count=np.prod(shape), arguments=", ".join(arguments))
    )
    subprocess.run(
        ["cc", "main.c", "net.o", "keratin_rt.c", "-lm", "-pthread"], cwd=folder, check=True
    )
    output = subprocess.check_output([folder / "a.out"], cwd=folder)
    return np.frombuffer(output, "float32").reshape(shape)


def check(name, command, cache):
    """One object, with its sizes open, serves every call."""
    model, random, agrees = MODELS[name], np.random.default_rng(0), True
    path = model.fetch(cache)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    with tempfile.TemporaryDirectory() as folder:
        dims = [f"--dim={size}=..{maximum}" for size, maximum in model.maxima]
        subprocess.run(
            [command, "compile", path, "-o", f"{folder}/net", "--with-runtime", "-q", *dims],
            check=True,
        )
        for sizes in model.calls:
            inputs = model.inputs(random, sizes)
            (expected,) = session.run(None, inputs)
            output = call_from_c(Path(folder), sizes, inputs, expected.shape)
            difference = np.abs(output - expected).max() / np.ptp(expected)
            agrees &= bool(difference <= TOLERANCE)
            print(f"{name} at {sizes}: {difference:.1e} of the range", flush=True)
    return agrees


def check_chat(command, cache):
    """Builds samples/chat, which must choose the tokens that ONNX Runtime does."""
    sample, path, folder = CHECKOUT / "samples/chat", cache / "smollm2.onnx", cache / "chat"
    if not path.exists():
        subprocess.run([sys.executable, sample / "export.py", path], check=True)
    options = ["--state=past_key_values.*=present.*", "--dim=past=..1024", "--dim=length=1"]
    options += ["--freeze", "--cpu=native", "--with-runtime", "-q"]
    subprocess.run([command, "compile", path, "-o", folder / "chat", *options], check=True)
    sources = [sample / "main.c", "chat.o", "keratin_rt.c"]
    subprocess.run(
        ["cc", "-O2", "-I.", *sources, "-lm", "-pthread", "-o", "chat"], cwd=folder, check=True
    )

    talk = runpy.run_path(sample / "talk.py")
    tokenizer = talk["load_tokenizer"]()
    questions = ["What is the capital of France?", "Tell me more about that city."]
    turns = [talk["turn"](tokenizer, it, is_first=not i) for i, it in enumerate(questions)]
    limits = (48, tokenizer.token_to_id(talk["END"]))
    replies = replies_of_sample(folder / "chat", turns, *limits)
    for question, reply in zip(questions, replies, strict=True):
        print(f"smollm2 to {question!r}: {tokenizer.decode(reply)!r}", flush=True)
    return replies == replies_of_onnxruntime(path, turns, *limits)


CHECKS = {name: partial(check, name) for name in MODELS} | {"smollm2": check_chat}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help=f"default: all of {', '.join(CHECKS)}")
    parser.add_argument("--command", required=True, help="the keratin command")
    parser.add_argument("--folder", type=Path, required=True, help="for the exported models")
    arguments = parser.parse_args()
    if unknown := {*arguments.models} - {*CHECKS}:
        parser.error(f"there is no model {', '.join(unknown)}")
    arguments.folder.mkdir(parents=True, exist_ok=True)
    names = arguments.models or CHECKS
    failed = [name for name in names if not CHECKS[name](arguments.command, arguments.folder)]
    return f"These differ from ONNX Runtime: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
