"""A mask of about -100 leaves no denormal in a softmax, nor in the gradient of its logarithm."""

import numpy as np
import pytest
from onnx_helpers import parse, run
from safetensors.numpy import load_file

LEAST_NORMAL = np.finfo("float32").tiny
MASK = np.concatenate([np.zeros(8), np.linspace(-110, -70, 56)]).astype("float32")[None]
WEIGHTS = np.exp(MASK.astype("float64")) / 8


def count_denormals(x):
    return np.count_nonzero((x != 0) & (np.abs(x) < LEAST_NORMAL))


def test_softmax_keeps_the_normal_weights_alone():
    model = parse("f (float[1, 64] x) => (float y) { y = Softmax(x) }")
    [y] = run(model, {"x": MASK})
    assert count_denormals(WEIGHTS.astype("float32")) > 10
    np.testing.assert_allclose(y, np.where(WEIGHTS < LEAST_NORMAL, 0, WEIGHTS), rtol=1e-6)


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax"])
def test_a_gradient_has_none(op):
    """One step from zero leaves minus the gradient in the bias."""
    model = parse(
        f"""f (float[1, 64] x, float[1, 64] picks) => (float[1, 64] y) {{
            logits = Add(x, bias)  p = {op}(logits)  y = Mul(p, picks)
        }}""",
        bias=np.zeros(64, "float32"),
    )
    picks = np.eye(1, 64, dtype="float32")
    options = "--train --loss mse --optimizer sgd --learning-rate 1 -f train --save s.safetensors"
    run(model, {"x": MASK, "picks": picks, "target": picks}, options)
    bias = load_file("s.safetensors")["bias"]
    assert bias[0] > 0
    assert count_denormals(bias) == 0
