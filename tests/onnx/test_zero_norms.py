"""Training through a norm, when one example is all zeros."""

import numpy as np
import pytest
from onnx_helpers import assert_close, noise, parse, run
from safetensors.numpy import load_file


def p_norm(p):
    return lambda h: np.linalg.norm(h, p, axis=2, keepdims=True)


def divided(h, length):
    return h / np.where(length == 0, 1, length)


NORMS = {
    "y = ReduceL2(h, last)": p_norm(2),
    "y = LpPool<kernel_shape = [3]>(h)": p_norm(2),
    "y = LpPool<kernel_shape = [3], p = 3>(h)": p_norm(3),
    "y = GlobalLpPool<p = 5>(h)": p_norm(5),
    "s = ReduceSumSquare(h, last)  y = Sqrt(s)": p_norm(2),
    "p = Pow(h, two)  s = ReduceSum(p, last)  y = Pow(s, half)": p_norm(2),
    "p = Pow(h, last)  s = ReduceSum(p, last)  y = Sqrt(s)": p_norm(2),
    "y = LpNormalization(h)": lambda h: divided(h, p_norm(2)(h)),
    "y = MeanVarianceNormalization<axes = [2]>(h)": lambda h: divided(
        h - h.mean(2, keepdims=True), h.std(2, keepdims=True)
    ),
}


@pytest.mark.parametrize("nodes", NORMS)
def test_a_row_of_zeros_poisons_no_weight(nodes):
    x, weight = noise(4, 1, 2), noise(2, 3).astype("float64")
    x[1] = 0
    target = noise(*NORMS[nodes](x @ weight).shape)

    def loss(w):
        return np.square(NORMS[nodes](x @ w) - target).mean()

    model = parse(
        f"""f (float[4, 1, 2] x) => (float y)
            <int64[1] last = {{2}}, float two = {{2}}, float half = {{0.5}}> {{
            h = MatMul(x, weight)  {nodes}
        }}""",
        weight=weight.astype("float32"),
    )
    options = (
        "--train --loss mse --optimizer sgd --learning-rate 1 -f train --save step.safetensors"
    )
    run(model, {"x": x, "target": target}, options)
    steps = np.eye(6).reshape(6, 2, 3) * 1e-6
    slopes = np.reshape([(loss(weight + d) - loss(weight - d)) / 2e-6 for d in steps], (2, 3))
    assert_close([load_file("step.safetensors")["weight"]], [np.float32(weight - slopes)])
