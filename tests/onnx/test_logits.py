"""--train tells probabilities from logits in any usual spelling, and gives both the same loss."""

import subprocess

import numpy as np
import onnx
import pytest
from onnx_helpers import COMMAND, assert_close, noise, parse, run
from safetensors.numpy import load_file

from keratin._graph import Error, Graph
from keratin._library import ffi, lib

X, W = noise(5, 4), noise(4, 3)
CLASSES = np.int32([0, 2, 1, 1, 0])
HOT = np.eye(3, dtype="float32")[CLASSES]

SHIFT = "m = ReduceMax(z, last)  d = Sub(z, m)  e = Exp(d)  s = ReduceSum(e, last)"
SUM = "e = Exp(z)  s = ReduceSum(e, last)"
SOFTMAXES = [
    f"{SUM}  y = Div(e, s)",
    f"{SHIFT}  y = Div(e, s)",
    f"{SHIFT}  r = Reciprocal(s)  y = Mul(r, e)",
    f"{SUM}  r = Div(one, s)  y = Mul(e, r)",
    f"{SUM}  r = Pow(s, minus)  y = Mul(e, r)",
    f"{SUM}  again = Exp(z)  y = Div(again, s)",
    f"{SHIFT}  safe = Add(s, tiny)  y = Div(e, safe)",
    "e = Exp(z)  s = ReduceSum<keepdims = 0>(e, last)  u = Unsqueeze(s, last)  n = Shape(e)"
    "  wide = Expand(u, n)  y = Div(e, wide)",
    "l = LogSoftmax(z)  y = Exp(l)",
    "l = ReduceLogSumExp(z, last)  d = Sub(z, l)  y = Exp(d)",
    f"{SHIFT}  l = Log(s)  t = Add(l, m)  u = Sub(z, t)  y = Exp(u)",
    "t = Transpose(z)  p = Softmax<axis = 0>(t)  y = Transpose(p)",
    "c = Cast<to = 11>(z)  p = Softmax(c)  i = Identity(p)  u = Unsqueeze(i, last)  f = Flatten(u)"
    "  back = CastLike(f, z)  y = Dropout(back)",
]
LOGITS = [
    "y = Identity(z)",
    "y = LogSoftmax(z)",
    f"{SHIFT}  l = Log(s)  y = Sub(d, l)",
]
SIGMOIDS = [
    "p = Sigmoid(z)  t = Transpose(p)  y = Transpose(t)",
    "n = Neg(z)  e = Exp(n)  s = Add(one, e)  y = Reciprocal(s)",
    "n = Mul(z, minus)  e = Exp(n)  s = Add(e, one)  y = Div(one, s)",
    "e = Exp(z)  s = Add(e, one)  y = Div(e, s)",
]
# The logits behind these are not recovered.
ROUNDED_SOFTMAXES = [
    "p = Softmax(z)  y = Clip(p, tiny, one)",
    "p = Softmax(z)  q = Softmax(z)  y = Mean(p, q)",
    f"{SUM}  safe = Max(s, tiny)  y = Div(e, safe)",
    "e = Exp(z)  y = LpNormalization<p = 1>(e)",
]
ROUNDED_SIGMOIDS = [
    "h = Mul(z, half)  t = Tanh(h)  s = Add(t, one)  y = Mul(s, half)",
    "n = Neg(z)  p = Sigmoid(n)  y = Sub(one, p)",
]


def classifier(ending, weight=W):
    text = f"""f (float[5, 4] x) => (float y) <int64[1] last = {{-1}}, float one = {{1}},
        float minus = {{-1}}, float half = {{0.5}}, float tiny = {{1e-12}}>
        {{ z = MatMul(x, weight)  {ending} }}"""
    return parse(text, weight=weight)


def check_step(ending, is_binary, weight=W, options=""):
    z = X.astype("float64") @ weight
    log_p = -np.logaddexp(0, -z) if is_binary else z - np.logaddexp.reduce(z, 1, keepdims=True)
    losses = (1 - HOT) * z - log_p if is_binary else -(HOT * log_p).sum(1)
    gradient = X.T @ (np.exp(log_p) - HOT) / losses.size
    name = "binary_crossentropy" if is_binary else "sparse_categorical_crossentropy"
    options += f" --train --loss {name} --optimizer sgd --learning-rate 1"
    options += " -f train --save s.safetensors"
    inputs = {"x": X, "target": HOT if is_binary else CLASSES}
    assert_close(run(classifier(ending, weight), inputs, options), [np.float32(losses.mean())])
    assert_close([load_file("s.safetensors")["weight"]], [np.float32(weight - gradient)])


@pytest.mark.parametrize("ending", SOFTMAXES + LOGITS + SIGMOIDS)
def test_even_a_confident_mistake_has_its_loss_and_gradient(ending):
    check_step(ending, ending in SIGMOIDS, W * 20)


@pytest.mark.parametrize("ending", ROUNDED_SOFTMAXES + ROUNDED_SIGMOIDS)
def test_other_probabilities_have_their_loss_and_gradient(ending):
    check_step(ending, ending in ROUNDED_SIGMOIDS)


def test_the_flag_overrides_the_assumption():
    hidden = "p = Softmax(z)  rows = Constant<value = float[3, 3] {1,0,0, 0,1,0, 0,0,1}>()"
    check_step(f"{hidden}  y = MatMul(p, rows)", False, options="--output-is probabilities")

    p = np.exp(X @ W) / np.exp(X @ W).sum(1, keepdims=True)
    options = "--train --loss categorical_crossentropy --output-is logits -f train"
    loss = (np.log(np.exp(p).sum(1)) - (HOT * p).sum(1)).mean()
    assert_close(run(classifier("y = Softmax(z)"), {"x": X, "target": HOT}, options), [loss])


def test_a_class_that_is_masked_out_adds_nothing():
    ending = "mask = Constant<value = float[3] {0, -inf, 0}>()  m = Add(z, mask)  y = Softmax(m)"
    target, z = np.tile(np.float32([1, 0, 0]), (5, 1)), X @ W
    options = "--train --loss categorical_crossentropy -f train"
    loss = np.logaddexp(0, z[:, 2] - z[:, 0]).mean()
    assert_close(run(classifier(ending), {"x": X, "target": target}, options), [loss])


@pytest.mark.parametrize(
    ("ending", "options", "note"),
    [
        (SOFTMAXES[0], "", "keratin: assuming that output 'y' holds probabilities"),
        (LOGITS[0], "", "keratin: assuming that output 'y' holds logits"),
        (LOGITS[0], "--output-is logits", ""),
    ],
)
def test_an_assumption_is_told(ending, options, note):
    onnx.save(classifier(ending), "model.onnx")
    line = f"inspect model.onnx -f predict --train --loss categorical_crossentropy {options}"
    done = subprocess.run([COMMAND, *line.split()], capture_output=True, text=True, check=True)
    assert done.stderr.partition(";")[0] == note


def imported(graph, ending):
    data = classifier(ending).SerializeToString()
    return lib.kt_onnx_parse(graph.handle, ffi.from_buffer(data), len(data), ffi.NULL)


@pytest.mark.parametrize(
    "ending",
    [
        "y = Tanh(z)",
        "y = Exp(z)",
        "p = Sigmoid(z)  y = Mul(p, z)",
        "p = Softmax(z)  y = Add(p, p)",
        "p = Softmax(z)  y = Log(p)",
        "p = Softmax(z)  y = Concat<axis = 1>(p, z)",
        "s = ReduceL1(z, last)  y = Div(z, s)",
        "s = Add(z, one)  y = Div(z, s)",
        f"{SUM}  y = Div(z, s)",
    ],
)
def test_what_may_leave_the_unit_interval_is_logits(ending):
    graph = Graph()
    assert lib.kt_onnx_output_is(imported(graph, ending), 0) == lib.KT_ONNX_OUTPUT_LOGITS


def test_the_logits_of_an_output_that_is_not_there():
    graph = Graph()
    model = imported(graph, "y = Softmax(z)")
    assert lib.kt_onnx_output_is(model, 1) == lib.KT_ONNX_OUTPUT_UNKNOWN
    with pytest.raises(Error, match="past the model's last output"), graph.use():
        lib.kt_onnx_logits(model, 1, ffi.NULL)
