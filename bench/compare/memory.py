"""Measures the peak resident memory of C programs that are linked with compiled models."""

import math
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from compare import memory_models
from compare.race import Disagreement
from compare.tables import Table, number

WORKLOADS = ["vit-s", "resnet50", "smollm2", "attention"]
MIB = 1 << 20
TOLERANCE = 1e-4  # of the range of the output
CAPACITY = 1024  # of SmolLM2's cache
TOKENS = (512, 5120)
MOST_FOR_ONE, MOST_FOR_TWO, MOST_GROWTH = 1.15, 1.3, 12
MOST_WORKSPACE_SHARE = 0.25  # a larger workspace must hold weights, so no more is set against them

LEGEND = f"""\
Each row is a C program of its own, on {{threads}} threads, whose output agrees with ONNX Runtime's.
The peak is its VmHWM, which includes the C library and the pages of mapped files. The ratio of one
instance is the peak, less the cache and the workspace, over the weights; a workspace counts for at
most {MOST_WORKSPACE_SHARE:.0%} of the weights. That of two instances is the whole peak over the
weights. SmolLM2's cache holds {CAPACITY} tokens, and is full. Attention's growth is that of its
workspace. It has {memory_models.HEADS} heads of {memory_models.DEPTH}, and trains by SGD."""

PROGRAM = """\
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "net.h"

static void require(int holds, const char *problem) {{
    if (holds) return;
    fprintf(stderr, "%s\\n", problem);
    exit(1);
}}

static long peak_bytes(void) {{
    FILE *status = fopen("/proc/self/status", "r");
    long kib = 0;
    for (char line[256]; status && fgets(line, sizeof line, status);)
        sscanf(line, "VmHWM: %ld", &kib);
    require(kib > 0, "cannot read the peak");
    return kib * 1024;
}}

int main(void) {{
    void *input = malloc({input_bytes});
    float *output = calloc(1, {output_bytes}), loss;
    FILE *file = fopen("input", "rb");
    require(input && output && file && fread(input, {input_bytes}, 1, file), "no input");
    size_t cache_bytes = 0;
    {prepare}

    net *models[{instances}];
    for (int i = 0; i < {instances}; i++) {{
        const char *error = NULL;
        kt_store *store = i ? net_store(models[0]) : NULL;
        net *model = net_open(KT_OPEN(.threads = {threads}, .store = store, .error = &error));
        require(model != NULL, error);
        kt_message message;
        if (!i) require({load} == KT_OK, message.text);
        for (int call = 0; call < 2; call++)
            if ({call} != KT_OK) require(0, net_error(model));
        models[i] = model;
    }}
    printf("%ld %zu %zu\\n", peak_bytes(), cache_bytes, (size_t)NET_MEMORY_BYTES({threads}));
    file = fopen("output", "wb");
    require(file && fwrite(output, {output_bytes}, 1, file) && !fclose(file), "no output");
}}
"""

WITH_CACHE = """\
static net_predict_state cache;
    net_predict_reset(&cache);
    cache_bytes = sizeof cache;"""


@dataclass(frozen=True)
class Use:
    """How a program uses its object. The texts are C."""

    title: str = ""
    instances: int = 1
    load: str = "KT_OK"
    prepare: str = ""
    call: str = "net_predict(model, input, output)"


@dataclass(frozen=True)
class Footprint:
    peak: int
    cache: int
    workspace: int


def loading(title: str, is_mapped: bool) -> Use:
    options = f"KT_LOAD(.map = {is_mapped:d})"
    return Use(
        title, load=f'kt_store_load(net_store(model), "net.safetensors", {options}, &message)'
    )


# For each model, the options of each of its objects, and that object's programs.
BUILDS = {
    "vit-s": {
        "--freeze": [Use("frozen"), Use("frozen, two instances", 2)],
        "": [Use("by default"), Use("by default, two instances", 2)],
        "--external-weights": [loading("external weights", False), loading("mapped", True)],
    },
    "resnet50": {"--freeze": [Use("frozen")]},
    "smollm2": {
        f"--freeze --state=past_key_values.*=present.* --dim=past=..{CAPACITY} --dim=length=1": [
            Use(
                "frozen",
                prepare=WITH_CACHE,
                call=f"net_predict(model, {CAPACITY - 1}, input, output, &cache)",
            )
        ]
    },
}
TRAINING = Use(call="net_train(model, input, output, &loss)")


def weight_bytes(path: Path) -> int:
    stored = onnx.load(path, load_external_data=False).graph.initializer
    width = onnx.helper.tensor_dtype_to_np_dtype
    return sum(math.prod(x.dims) * width(x.data_type).itemsize for x in stored)


def expected_output(path: Path, x: Any) -> Any:
    """Any inputs after the first are a cache of zeros, with room for one more token."""
    import onnxruntime  # the other reports keep it out of the driver's process

    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    first, *cache = session.get_inputs()
    feeds = {first.name: x}
    for it in cache:
        shape = [CAPACITY - 1 if size == "past" else size for size in it.shape]
        feeds[it.name] = np.zeros(shape, "float32")
    return session.run(None, feeds)[0]


def verdict(figure: float, limit: float) -> list[str]:
    return [f"{figure:.2f}x", f"<= {limit:g}x", "met" if figure <= limit else "MISSED"]


@dataclass(frozen=True)
class Meter:
    command: Path
    models: Path
    threads: int

    def measure(
        self, path: Path, options: str, uses: Sequence[Use], x: Any, expected: Any
    ) -> Iterator[Footprint]:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            flags = [
                f"--output={folder}/net",
                "--cpu=native",
                "--with-runtime",
                "-q",
                *options.split(),
            ]
            subprocess.run([self.command, "compile", path, *flags], check=True)
            subprocess.run(["cc", "-O2", "-c", "keratin_rt.c"], cwd=folder, check=True)
            x.tofile(folder / "input")
            sizes = {"input_bytes": x.nbytes, "output_bytes": expected.nbytes}
            for use in uses:
                source = PROGRAM.format(threads=self.threads, **sizes, **vars(use))
                (folder / "main.c").write_text(source)
                link = ["cc", "main.c", "net.o", "keratin_rt.o", "-lm", "-pthread"]
                subprocess.run(link, cwd=folder, check=True)
                figures = subprocess.check_output([folder / "a.out"], cwd=folder).split()
                output = np.fromfile(folder / "output", "float32")
                difference = np.abs(output - expected.ravel()).max() / np.ptp(expected)
                if use is not TRAINING and not difference <= TOLERANCE:
                    raise Disagreement(f"{path.name} {options} differs by {difference:.1e}")
                yield Footprint(*map(int, figures))

    def rows_of_model(self, name: str) -> Iterator[list[str]]:
        path = memory_models.exported(name, self.models)
        image = np.random.default_rng(0).standard_normal(memory_models.IMAGE, "float32")
        x = image if name in memory_models.FROM_TIMM else np.array([[100]])
        weights, expected = weight_bytes(path), expected_output(path, x)
        for options, uses in BUILDS[name].items():
            for use, it in zip(uses, self.measure(path, options, uses, x, expected), strict=True):
                if use.instances == 1:
                    spared = it.cache + min(it.workspace, MOST_WORKSPACE_SHARE * weights)
                    judged = verdict((it.peak - spared) / weights, MOST_FOR_ONE)
                else:
                    judged = verdict(it.peak / weights, MOST_FOR_TWO)
                sizes = (weights, it.cache or None, use.instances * it.workspace, it.peak)
                yield [f"{name}, {use.title}", *(number(size, MIB) for size in sizes), *judged]

    def rows_of_attention(self, is_causal: bool) -> Iterator[list[str]]:
        path = self.models / "attention.onnx"
        self.models.mkdir(parents=True, exist_ok=True)
        memory_models.write_attention(path, is_causal)
        random = np.random.default_rng(0)
        inputs = [random.standard_normal((n, memory_models.WIDTH), "float32") for n in TOKENS]
        outputs = [expected_output(path, x) for x in inputs]
        for title, options, use in (
            ("inference", "--freeze", Use()),
            ("training", "--train --loss=mse --optimizer=sgd -f train", TRAINING),
        ):
            short, long = (
                it
                for x, y in zip(inputs, outputs, strict=True)
                for it in self.measure(path, f"{options} --dim=tokens={len(x)}", [use], x, y)
            )
            sizes = (short.workspace, long.workspace, short.peak, long.peak)
            yield [
                f"{'causal ' if is_causal else ''}attention, {title}",
                *(number(size, MIB) for size in sizes),
                *verdict(long.workspace / short.workspace, MOST_GROWTH),
            ]

    def tables(self, workloads: Sequence[str]) -> Iterator[Table]:
        if rows := [row for it in workloads if it in BUILDS for row in self.rows_of_model(it)]:
            sizes = [f"{title} MiB" for title in ("Weights", "Cache", "Workspace", "Peak")]
            yield [["Workload", *sizes, "Ratio", "Limit", "Verdict"], *rows]
        if "attention" in workloads:
            sizes = [f"{title} MiB at {n:,}" for title in ("Workspace", "Peak") for n in TOKENS]
            rows = [*self.rows_of_attention(False), *self.rows_of_attention(True)]
            yield [["Workload", *sizes, "Growth", "Limit", "Verdict"], *rows]
