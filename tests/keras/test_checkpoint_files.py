"""Checkpoints in the forms that other programs give them."""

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
