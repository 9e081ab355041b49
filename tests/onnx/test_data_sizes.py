"""Models whose sizes depend on their data, against ONNX Runtime."""

import os
import subprocess
import wave
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_helpers import assert_close, keratin, noise, parse, run

from keratin import onnx_backend

X = noise(4, 6)
ROWS = np.float32([[2, 1], [0, 5], [2, 1], [0, 4], [0, 5]])
CORNERS = np.abs(noise(2, 40, 4)) * 3
REGIONS = np.float32([[0.5, 1, 9, 7.5], [-4, 3, 20, 12], [3, 3, 3, 3]])
TYPES = {"float32": "float", "int64": "int64", "bool": "bool"}


def i64(*numbers):
    return np.int64(numbers)


def model_of(nodes, inputs, outputs="y", **stored):
    declared = ", ".join(
        f"{TYPES[x.dtype.name]}{list(x.shape) or ''} {n}" for n, x in inputs.items()
    )
    model = parse(f"f ({declared}) => () {{ {nodes} }}", **stored)
    model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, outputs.split()))
    return model


def expected_of(model, inputs):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)


def case(nodes, outputs="y", stored=None, **inputs):
    arrays = {name: np.asarray(value) for name, value in inputs.items()}
    return pytest.param(model_of(nodes, arrays, outputs, **stored or {}), arrays, id=nodes[:40])


def roi_align(attributes):
    nodes = f"y = RoiAlign<{attributes}, output_height = 2, output_width = 3>(x, r, i)"
    return case(nodes, x=noise(2, 3, 8, 10), r=REGIONS, i=i64(1, 0, 1))


MASKED_ASSIGN = """m = Greater(x, zero)  i = NonZero(m)  t = Transpose(i)  v = GatherND(x, t)
                   e = Exp(v)  y = ScatterND(x, t, e)"""
EXPAND = """s = Concat<axis = 0>(one, n, one)  minus = Equal(s, minus_one)  t = Where(minus, one, s)
            y = Expand(x, t)"""
BRANCH = """y = If(c) <then_branch = t () => (int64[1, ?] a) { a = NonZero(x) },
                       else_branch = e () => (int64[1, 0] b) { b = Identity(none) }>"""
RESIZE = 's = Concat<axis = 0>(four, n)  y = Resize<mode = "linear">(x, "", "", s)'
GUARD = """k = Compress<axis = 0>(x, c)  n = Size(k)  none = Equal(n, zero)
    y = If(none) <then_branch = t () => (float[?, 6] a) { a = Neg(k) },
                  else_branch = e () => (float[?, 6] b) { f = Gather(k, zero)  b = Add(k, f) }>"""
NONE = {"none": np.zeros((1, 0), "int64")}


@pytest.mark.parametrize(
    ("model", "inputs"),
    [
        case(MASKED_ASSIGN, "i y", {"zero": np.float32(0)}, x=X),
        case(MASKED_ASSIGN, "i y", {"zero": np.float32(9)}, x=X),
        case("y = Compress<axis = 1>(x, c)  z = Compress(x, c)", "y z", x=X, c=X[0, :5] > 0),
        case("y, i, j, c = Unique<axis = 0, sorted = 0>(x)", "y i j c", x=ROWS),
        case("y, i, j, c = Unique(x)", "y i j c", x=ROWS),
        case(
            "y = NonMaxSuppression<center_point_box = 1>(b, s, k, iou, least)",
            stored={"k": i64(6), "iou": np.float32([0.2]), "least": np.float32([0.3])},
            b=CORNERS,
            s=noise(2, 3, 40),
        ),
        case(
            "y = NonMaxSuppression(b, s, k, iou)",
            b=CORNERS,
            s=noise(2, 1, 40).round(),
            k=i64(2**63 - 1),
            iou=np.float32([0.3]),
        ),
        roi_align("sampling_ratio = 2, spatial_scale = 0.5"),
        roi_align("sampling_ratio = 0"),
        roi_align('mode = "max", coordinate_transformation_mode = "output_half_pixel"'),
        case("y, i = TopK(x, k)", "y i", x=X, k=i64(4)),
        case("y = Range(a, b, c)", a=np.int64(9), b=np.int64(-2), c=np.int64(-3)),
        case(EXPAND, stored={"one": i64(1), "minus_one": i64(-1)}, x=X[:, None], n=i64(3)),
        case("y = Slice(x, a, b)", x=X, a=i64(-3, 1), b=i64(2**63 - 1, -2)),
        case("y = Slice(x, a, b, n, c)", stored={"n": i64(1)}, x=X, a=i64(9), b=i64(-9), c=i64(-2)),
        case("y = Reshape(x, s)", x=X, s=i64(0, -1, 2)),
        case("s = Concat<axis = 0>(n, k)  y = Reshape(x, s)", stored={"k": i64(3)}, x=X, n=i64(8)),
        case("y = ConstantOfShape(s)  z = Tile(x, s)", "y z", x=X, s=i64(2, 3)),
        case(RESIZE, stored={"four": i64(4)}, x=X, n=i64(7)),
        case(GUARD, stored={"zero": np.int64(0)}, x=X, c=X[:, 0] > 0),
        case(GUARD, stored={"zero": np.int64(0)}, x=X, c=X[:, 0] > 9),
        case("y = Pad(x, p)", x=X, p=i64(1, -2, -1, 3)),
        case("y, z = Split<axis = 1>(x, s)", "y z", x=X, s=i64(2, 4)),
        case(BRANCH, stored=NONE, x=ROWS[:, 0].copy(), c=True),
        case(BRANCH, stored=NONE, x=ROWS[:, 0].copy(), c=False),
    ],
)
def test_the_command_writes_real_sizes(model, inputs):
    assert_close(run(model, inputs, "--data-max 8"), expected_of(model, inputs))


def test_an_empty_input_gives_empty_outputs():
    nodes = "i = NonZero(x)  a = Compress(x, c)  y = Concat<axis = 0>(a, a)"
    inputs = {"x": np.float32([]), "c": np.bool_([])}
    model = model_of(nodes, inputs, "i y")
    assert [y.shape for y in run(model, inputs)] == [(1, 0), (0,)]


def test_the_backend_takes_a_bound():
    inputs = {"x": X}
    nodes = "p = MatMul(x, w)  s = ReduceSum<keepdims = 0>(p)  y = Range(zero, s, one)"
    model = model_of(nodes, inputs, w=X.T / 4, zero=np.float32(0), one=np.float32(1))
    outputs = onnx_backend.prepare(model, data_max=99).run(inputs)
    assert_close(outputs, expected_of(model, inputs))


CALLER = r"""
#include <stdio.h>
#include "net.h"
int main(void) {
    net *model = net_open(NULL);
    int64_t frames[NET_PREDICT_OUTPUT_COUNT], shape[1];
    if (net_predict(model, (int64_t[]){4, 5}, frames, shape)) puts(net_error(model));
    if (!net_predict(model, (int64_t[]){1, 2}, frames, shape))
        printf("%d frames up to %d\n", (int)shape[0], (int)frames[shape[0] - 1]);
}
"""


def test_an_object_reports_the_shape_and_holds_to_the_bound():
    nodes = "n = ReduceSum<keepdims = 0>(d)  y = Range(zero, n, one)"
    onnx.save(model_of(nodes, {"d": i64(0, 0)}, zero=np.int64(0), one=np.int64(1)), "net.onnx")
    assert "--data-max N" in keratin("compile net.onnx -o net", status=1)
    assert "give --data-max N for its FLOPs" in keratin("inspect net.onnx")
    keratin("compile net.onnx -o net --data-max 8 --cpu native --with-runtime --self-test")
    Path("main.c").write_text(CALLER)
    subprocess.run(["cc", "-c", "keratin_rt.c"], check=True)

    def output_of(source):
        subprocess.run(["cc", source, "net.o", "keratin_rt.o", "-lm", "-pthread"], check=True)
        return subprocess.check_output(["./a.out"], text=True)

    assert output_of("main.c").endswith("bound of 8, but the data make it 9\n3 frames up to 2\n")
    assert output_of("net_test.c") == "net: ok\n"


def test_the_speech_sample_writes_as_many_samples_as_the_voice_makes():
    subprocess.run([os.environ["KERATIN_TINY_SPEAK"], "out.wav"], input=b"1 0 2", check=True)
    with wave.open("out.wav") as sound:
        assert (sound.getframerate(), sound.getnchannels()) == (22050, 1)
        assert np.frombuffer(sound.readframes(9), "<i2").tolist() == [0, 4096, 8192]
