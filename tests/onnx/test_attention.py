"""Attention's cap, windows and stages, against NumPy."""

import numpy as np
import pytest
from onnx_helpers import assert_close, noise, parse, run


@pytest.mark.parametrize("mode", range(4))
def test_the_cap_comes_before_the_bias_and_the_window_follows_the_past(mode):
    q, (k, v), bias = noise(1, 2, 3, 4), noise(2, 1, 1, 5, 4), noise(3, 5)
    model = parse(
        f"""f (float[1, 2, 3, 4] q, float[1, 1, 3, 4] k, float[1, 1, 3, 4] v, float[3, 5] bias,
               float[1, 1, 2, 4] old_k, float[1, 1, 2, 4] old_v) => (float y, float stage) {{
            y, all_k, all_v, stage = Attention<softcap = 0.5, left_window_size = 1,
                right_window_size = 1, qk_matmul_output_mode = {mode}>(q, k, v, bias, old_k, old_v)
        }}""",
        opset=25,
    )
    scaled = q @ k.swapaxes(2, 3) / 2
    capped = np.tanh(scaled * 2) / 2
    is_near = abs(np.arange(5) - np.arange(2, 5)[:, None]) <= 1
    masked = np.where(is_near, capped + bias, -np.inf)
    weights = np.exp(masked) / np.exp(masked).sum(-1, keepdims=True)
    inputs = {"q": q, "k": k[:, :, 2:], "v": v[:, :, 2:], "bias": bias}
    inputs |= {"old_k": k[:, :, :2], "old_v": v[:, :, :2]}
    assert_close(run(model, inputs), [weights @ v, [scaled, capped, masked, weights][mode]])
