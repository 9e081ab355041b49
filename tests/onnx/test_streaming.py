"""--stream on ONNX's causal convolutions, against ONNX Runtime on the whole sequence."""

import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_helpers import keratin, noise, parse

MODEL = """
causal (float[1, 2, {length}] x) => (float[1, 1, {length}] y) {{
    a = Conv <pads = [6, 0], dilations = [3]> (x, wide, bias)
    both_ends = Conv <pads = [4, 4], dilations = [2], group = 2> (a, grouped)
    chomped = Slice (both_ends, start, stop, axis)
    gated = Sigmoid (chomped)
    padded = Pad (gated, pads, half)
    pooled = MaxPool <kernel_shape = [3]> (padded)
    sum = Add (pooled, a)
    y = Conv (sum, narrow)
}}
"""

PROGRAM = """
#include "net.h"
#include <stdio.h>

int main(void) {
    net *m = net_open(NULL);
    net_stream_state state;
    net_stream_reset(&state);
    float x[2][5], y[5];
    while (fread(x, sizeof x, 1, stdin) && !net_stream(m, *x, y, &state))
        fwrite(y, sizeof y, 1, stdout);
}
"""


@pytest.mark.parametrize("length", [40, "time"])
def test_blocks_give_what_onnx_runtime_gives(length):
    weights = {"wide": noise(4, 2, 3), "grouped": noise(4, 2, 3)[::-1], "narrow": noise(1, 4, 1)}
    bounds = {"start": [0], "stop": [-4], "axis": [2], "pads": [0, 0, 2, 0, 0, 0]}
    text = MODEL.format(length=length)
    onnx.save(parse(text, **weights, **bounds, bias=noise(4), half=np.float32(0.5)), "model.onnx")
    keratin("compile model.onnx -o net --stream x:2 --block 5 --with-runtime --cpu native")
    Path("main.c").write_text(PROGRAM)
    compiler = os.environ.get("CC", "cc")
    subprocess.run([compiler, "main.c", "net.o", "keratin_rt.c", "-lm"], check=True)

    x = noise(1, 2, 40)
    blocks = b"".join(block.tobytes() for block in np.split(x, 8, axis=2))
    streamed = np.frombuffer(subprocess.check_output(["./a.out"], input=blocks), "float32")
    (whole,) = onnxruntime.InferenceSession("model.onnx").run(None, {"x": x})
    np.testing.assert_allclose(streamed, whole.ravel(), rtol=1e-4, atol=1e-4)
