"""Keras's own quantization: compiled steps against eager ones, and the memory that they take."""

import re

import keras
import numpy as np
import pytest
from keras import layers
from keras.quantizers import Int4QuantizationConfig
from numpy.testing import assert_allclose

import keras_keratin

# Keras 3.15 warns of every model's input.
pytestmark = pytest.mark.filterwarnings("ignore:Layer InputLayer does not have")

MODES = {
    "int8": {"mode": "int8"},
    "int4": {"mode": "int4"},
    "int4 by channel": {"config": Int4QuantizationConfig(block_size=-1)},
}


@pytest.mark.parametrize("mode", MODES)
def test_a_compiled_step_is_the_eager_one(mode):
    """200 rows make two groups, of 128 and 72."""
    model = keras.Sequential(
        [
            keras.Input((3,), dtype="int32"),
            layers.Embedding(10, 200),
            layers.Dense(256),
            layers.EinsumDense("abc,cde->abde", (3, 3, 5)),
        ]
    )
    x = np.int32([[1, 9, 4], [0, 0, 7]])
    exact = model(x).numpy()
    model.quantize(**MODES[mode])
    y = model.predict(x, verbose=0)
    assert_allclose(y, model(x).numpy(), atol=1e-5)
    assert np.linalg.norm(y - exact) < 0.2 * np.linalg.norm(exact)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("inputs", [512, 500])
def test_an_export_holds_no_wide_copy(mode, inputs, tmp_path):
    model = keras.Sequential([keras.Input((inputs,)), layers.Dense(512)])
    model.quantize(**MODES[mode])
    keras_keratin.export(model, tmp_path / "net", cpu="native")
    header = (tmp_path / "net.h").read_text()
    sizes = re.findall(r"#define NET_\w+_BYTES(?:\(threads\))? \(?(\d+)", header)
    assert 0 < sum(map(int, sizes)) < 0.3 * inputs * 512 * 4


@pytest.mark.parametrize("mode", ["int8", "int4"])
def test_adapters_train_over_quantized_layers(mode):
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((16,)), layers.Dense(256), layers.Dense(2)])
    model.quantize(mode)
    model.layers[0].enable_lora(2)
    model.layers[1].trainable = False
    model.compile(keras.optimizers.Adam(0.02), "mse")
    x = np.random.default_rng(0).normal(size=(32, 16)).astype("float32")
    losses = model.fit(x, x[:, :2], epochs=40, verbose=0).history["loss"]
    assert losses[-1] < losses[0] / 10
