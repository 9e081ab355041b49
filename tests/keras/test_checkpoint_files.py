"""Checkpoints in the forms that other programs give them."""

import re
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
from safetensors.numpy import save_file

import keras_keratin


@pytest.mark.parametrize(
    ("dtype", "name"), [("bfloat16", "w.safetensors"), ("float16", "w.npz"), ("float32", "w.npz")]
)
def test_narrower_floats_fill_float32_weights(tmp_path, dtype, name):
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(2, use_bias=False, name="a")])
    values = {"a/kernel": np.array([[1.5, -0.25]], dtype)}
    if name.endswith(".npz"):
        np.savez(tmp_path / name, **values)
    else:
        save_file(values, tmp_path / name)
    keras_keratin.load_checkpoint(model, tmp_path / name)
    np.testing.assert_array_equal(model.get_weights()[0], np.float32([[1.5, -0.25]]), strict=True)


def two_layers(width):
    dense = [keras.layers.Dense(width, use_bias=False, name=name) for name in "ab"]
    return keras.Sequential([keras.Input((width,)), *dense])


@pytest.mark.parametrize("trainable", [True, False])
def test_a_tensor_fills_the_weights_that_are_tied_to_it(tmp_path, trainable):
    model, kernel = two_layers(2), np.float32([[1, 2], [3, 4]])
    model.layers[1].trainable = trainable
    model.predict_on_batch(kernel)
    earlier = model.weights[0].value
    expected = model.get_weights()[0]
    save_file({"a/kernel": kernel}, tmp_path / "w.safetensors", {"b/kernel": "a/kernel"})
    keras_keratin.load_checkpoint(model, tmp_path / "w.safetensors")
    np.testing.assert_array_equal(model.predict_on_batch(kernel), kernel @ kernel @ kernel)
    np.testing.assert_array_equal(earlier, expected)


def peak_kilobytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


@pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's count of resident memory")
def test_a_load_holds_no_copy_of_the_file(tmp_path):
    model, kernel = two_layers(2048), np.ones((2048, 2048), "float32")
    save_file({"a/kernel": kernel, "b/kernel": kernel}, tmp_path / "w.safetensors")
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = peak_kilobytes()
    keras_keratin.load_checkpoint(model, tmp_path / "w.safetensors")
    assert peak_kilobytes() - before < kernel.nbytes / 1024 / 2
    np.testing.assert_array_equal(model.get_weights()[1], kernel)
