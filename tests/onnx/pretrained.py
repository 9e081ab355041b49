"""Compiles pretrained models to objects, calls them from C and compares with ONNX Runtime.

The models download from Hugging Face, and those that PyTorch exports stay in the folder.
"""

import argparse
import runpy
import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from greedy import replies_of_onnxruntime, replies_of_sample
from huggingface_hub import hf_hub_download

CHECKOUT = Path(__file__).parents[2]
TOLERANCE = 1e-4  # of the range of the output
ROUNDS, SECONDS_IN_ROUND = 15, 0.1

# Writes its outputs to files. Given a number of calls, it prints the seconds that one takes.
CALLER = """\
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "net.h"

static void *read_all(const char *path, size_t bytes) {{
    void *data = malloc(bytes);
    FILE *file = fopen(path, "rb");
    if (!file || fread(data, 1, bytes, file) != bytes) exit(1);
    fclose(file);
    return data;
}}

static void write_all(const char *path, const void *data, size_t bytes) {{
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(data, 1, bytes, file) != bytes || fclose(file)) exit(1);
}}

static double now(void) {{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}}

int main(int argc, char **argv) {{
    {declarations}
    net *model = net_open(&(kt_open_options){{sizeof(kt_open_options), .threads = {threads}}});
    if (!model || net_predict(model, {arguments}) != 0) return 1;
    if (argc > 1) {{
        int calls = atoi(argv[1]);
        double start = now();
        for (int i = 0; i < calls; i++)
            net_predict(model, {arguments});
        printf("%g", (now() - start) / calls);
    }} else {{
        {writes}
    }}
    net_close(model);
    return 0;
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


class Optimized:
    """A model as ONNX Runtime saves it at its extended level."""

    def __init__(self, original):
        self.original = original
        self.maxima, self.calls, self.inputs = original.maxima, original.calls, original.inputs

    def fetch(self, folder):
        path = folder / f"{type(self.original).__name__.lower()}-extended.onnx"
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath = str(path)
        if not path.exists():
            onnxruntime.InferenceSession(self.original.fetch(folder), options)
        return path


class Classifier:
    """Fitted by scikit-learn on its digits, and converted with skl2onnx's defaults."""

    maxima = (("X_0", 1000),)
    calls = ((1,), (1000,))

    def __init__(self, name):
        self.name = name

    def estimator(self):
        from sklearn import ensemble, linear_model, neural_network, pipeline, preprocessing

        network = neural_network.MLPClassifier(max_iter=400, random_state=0)
        return {
            "mlp": pipeline.make_pipeline(preprocessing.StandardScaler(), network),
            "logistic": linear_model.LogisticRegression(max_iter=1000),
            "forest": ensemble.RandomForestClassifier(random_state=0),
            "boosting": ensemble.GradientBoostingClassifier(max_features=8, random_state=0),
        }[self.name]

    def fetch(self, folder):
        from skl2onnx import to_onnx
        from sklearn.datasets import load_digits

        path = folder / f"{self.name}.onnx"
        x, y = load_digits(return_X_y=True)
        self.digits = x.astype("float32")
        if not path.exists():
            model = to_onnx(self.estimator().fit(self.digits, y), self.digits[:1])
            path.write_bytes(model.SerializeToString())
        return path

    def inputs(self, random, sizes):
        x = random.choice(self.digits, sizes[0])
        return {"X": x + random.standard_normal(x.shape, "float32")}


class Piper:
    """Its noise is off, since the two draw different numbers."""

    maxima = (("phonemes", 256),)
    calls = ((15,), (121,))
    options = ("--dim=batch_size=1", "--data-max=1024")
    measured = ("output",)

    def fetch(self, folder):
        voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
        return hf_hub_download("rhasspy/piper-voices", voice)

    def inputs(self, random, sizes):
        """Letters, with padding between them, and marks for the start and the end."""
        ids = np.zeros(sizes, "int64")
        ids[::2] = random.integers(14, 39, len(ids[::2]))
        ids[[0, -1]] = 1, 2
        return {
            "input": ids[None],
            "input_lengths": np.int64(sizes),
            "scales": np.float32([0, 1, 0]),
        }


class SsdLite:
    """With its non-max suppression. Its random weights are scaled so that the best 100 scores lie
    further apart than rounding moves them.
    """

    maxima = ()
    calls = ((),)
    measured = ("boxes", "scores", "labels")

    def fetch(self, folder):
        path = folder / "ssdlite.onnx"
        if not path.exists():
            self.export(path)
        return path

    def export(self, path):
        import torch
        from torchvision.models.detection import ssdlite320_mobilenet_v3_large

        torch.manual_seed(0)
        model = ssdlite320_mobilenet_v3_large(weights_backbone=None, detections_per_img=100)
        for layer in model.modules():
            if isinstance(layer, torch.nn.Conv2d):
                torch.nn.init.kaiming_normal_(layer.weight)
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.momentum = 1.0
        for layer in model.backbone.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):  # or depth would magnify rounding errors
                torch.nn.init.constant_(layer.weight, 0.5)
                torch.nn.init.constant_(layer.bias, 1)
        with torch.no_grad():  # which gives the batch norms their statistics
            model.head([*model.backbone(torch.rand(4, 3, 320, 320) * 2 - 1).values()])
        names = {"input_names": ["images"], "output_names": [*self.measured]}
        example = (torch.rand(1, 3, 320, 320),)
        torch.onnx.export(model.eval(), example, path, dynamo=False, opset_version=17, **names)

    def inputs(self, random, sizes):
        return {"images": random.random((1, 3, 320, 320), "float32")}


MODELS = {"minilm": MiniLM(), "resnet18": ResNet18(), "distilgpt2": DistilGpt2()}
MODELS |= {f"{name}-extended": Optimized(MODELS[name]) for name in ("minilm", "resnet18")}
MODELS |= {name: Classifier(name) for name in ("mlp", "logistic", "forest", "boosting")}
MODELS |= {"piper": Piper(), "ssdlite": SsdLite()}


def open_session(path, threads):
    """Without its ZipMap, so that ONNX Runtime too gives a tensor and is timed on that alone."""
    model = onnx.load(path)
    for node in [node for node in model.graph.node if node.op_type == "ZipMap"]:
        (output,) = (output for output in model.graph.output if output.name == node.output[0])
        output.CopyFrom(onnx.helper.make_empty_tensor_value_info(node.input[0]))
        model.graph.node.remove(node)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def build_caller(folder, sizes, inputs, expected, threads, measured):
    """The first outputs are those that `measured` names, and need room for their bounds."""
    buffers = [f'read_all("{name}", {x.nbytes})' for name, x in inputs.items()]
    counts = [f"NET_PREDICT_{name.upper()}_COUNT" for name in measured]
    counts += [y.size for y in expected[len(measured) :]]
    buffers += [f"calloc({n}, {y.itemsize})" for n, y in zip(counts, expected, strict=True)]
    for name, x in inputs.items():
        x.tofile(folder / name)
    source = CALLER.format(
        declarations=f"void *buffers[] = {{{', '.join(buffers)}}};",
        arguments=", ".join([*map(str, sizes), *(f"buffers[{i}]" for i in range(len(buffers)))]),
        writes=" ".join(
            f'write_all("output_{i}", buffers[{len(inputs) + i}], {y.nbytes});'
            for i, y in enumerate(expected)
        ),
        threads=threads,
    )
    (folder / "main.c").write_text(source)
    subprocess.run(
        ["cc", "-O2", "main.c", "net.o", "keratin_rt.c", "-lm", "-pthread"], cwd=folder, check=True
    )


def largest_difference(folder, expected):
    """Over the range of each output. A label or a size that differs counts as infinite."""
    subprocess.run([folder / "a.out"], cwd=folder, check=True)
    differences = []
    for i, wanted in enumerate(expected):
        y = np.fromfile(folder / f"output_{i}", wanted.dtype).reshape(wanted.shape)
        if wanted.dtype.kind == "f":
            differences.append(np.abs(y - wanted).max() / np.ptp(wanted))
        elif (y != wanted).any():
            differences.append(np.inf)
    return np.max(differences)


def compare_times(folder, session, inputs):
    """The best of interleaved rounds. ONNX Runtime's time includes its call from Python."""
    call = partial(session.run, None, inputs)
    calls = max(int(SECONDS_IN_ROUND / min(timeit.repeat(call, number=1, repeat=3))), 1)
    ours = theirs = np.inf
    for _ in range(ROUNDS):
        ours = min(ours, float(subprocess.check_output(["./a.out", str(calls)], cwd=folder)))
        theirs = min(theirs, timeit.timeit(call, number=calls) / calls)
    return f"{ours * 1e6:,.1f} µs against {theirs * 1e6:,.1f}, a ratio of {ours / theirs:.2f}"


def check(name, arguments):
    """One object, with its sizes open, serves every call."""
    model, random, agrees = MODELS[name], np.random.default_rng(0), True
    path = model.fetch(arguments.folder)
    session = open_session(path, arguments.threads)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        options = [f"--dim={size}=..{maximum}" for size, maximum in model.maxima]
        options += ["--with-runtime", "--cpu=native", "-q", *getattr(model, "options", ())]
        subprocess.run(
            [arguments.command, "compile", path, "-o", folder / "net", *options], check=True
        )
        for sizes in model.calls:
            inputs = model.inputs(random, sizes)
            expected = session.run(None, inputs)
            measured = getattr(model, "measured", ())
            expected += [np.int64(y.shape) for y in expected[: len(measured)]]
            build_caller(folder, sizes, inputs, expected, arguments.threads, measured)
            difference = largest_difference(folder, expected)
            agrees &= bool(difference <= TOLERANCE)
            times = f"; {compare_times(folder, session, inputs)}" if arguments.time else ""
            print(f"{name} at {sizes}: {difference:.1e} of the range{times}", flush=True)
    return agrees


def check_chat(arguments):
    """Builds samples/chat, which must choose the tokens that ONNX Runtime does."""
    command, cache = arguments.command, arguments.folder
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
    parser.add_argument("--time", action="store_true", help="also time each beside ONNX Runtime")
    parser.add_argument("--threads", type=int, default=1, help="for both; default: 1")
    arguments = parser.parse_args()
    if unknown := {*arguments.models} - {*CHECKS}:
        parser.error(f"there is no model {', '.join(unknown)}")
    arguments.folder.mkdir(parents=True, exist_ok=True)
    names = arguments.models or CHECKS
    failed = [name for name in names if not CHECKS[name](arguments)]
    return f"These differ from ONNX Runtime: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
