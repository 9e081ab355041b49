"""keras.remat, RematScope and memory_budget, by the memory of an exported training step."""

import contextlib
import re

import keras
import numpy as np
import pytest
from keras import layers
from numpy.testing import assert_array_equal

import keras_keratin
import keratin

ROWS, WIDTH = 512, 16


class Block(layers.Layer):
    def __init__(self, wrap):
        super().__init__()
        self.up, self.down, self.wrap = layers.Dense(256, "gelu"), layers.Dense(WIDTH), wrap
        self.norm, self.drop = layers.BatchNormalization(), layers.Dropout(0.2, seed=1)

    def build(self, shape):
        self.norm.build(shape)
        self.up.build(shape)
        self.down.build((*shape[:-1], 256))

    def call(self, x, training=None):
        def body(x):
            hidden = self.up(self.norm(x, training=training))
            return x + self.down(self.drop(hidden, training=training))

        return self.wrap(body)(x)


def network(way):
    keras.utils.set_random_seed(0)
    wrap = keras.remat if way == "remat" else lambda f: f
    with keras.RematScope("full") if way == "scope" else contextlib.nullcontext():
        model = keras.Sequential([keras.Input((WIDTH,)), *(Block(wrap) for _ in range(6))])
        model.compile("adam", "mse")
    return model


def exported_bytes(model, folder, **options):
    keras_keratin.export(
        model, folder / "net", batch_size=ROWS, train=True, cpu="native", **options
    )
    return int(re.search(r"MEMORY_BYTES\(threads\) \((\d+)", (folder / "net.h").read_text())[1])


def trained_values(model):
    x = np.random.default_rng(0).normal(size=(ROWS, WIDTH)).astype("float32")
    for _ in range(2):
        model.train_on_batch(x, -x)
    return model.get_weights()


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    model = network("plain")
    return exported_bytes(model, tmp_path_factory.mktemp("plain")), trained_values(model)


@pytest.mark.parametrize("way", ["remat", "scope"])
def test_rematerializing_saves_memory_and_keeps_the_bits(way, plain, tmp_path):
    model = network(way)
    assert exported_bytes(model, tmp_path) < plain[0] * 0.6
    for found, expected in zip(trained_values(model), plain[1], strict=True):
        assert_array_equal(found, expected)


def test_export_takes_a_budget(plain, tmp_path):
    model = network("plain")
    assert exported_bytes(model, tmp_path, memory_budget=plain[0] // 3) <= plain[0] // 3
    with pytest.raises(keratin.Error, match="memory budget of 100 bytes"):
        exported_bytes(model, tmp_path, memory_budget=100)


def test_an_eager_call_is_just_a_call():
    assert_array_equal(keras.remat(lambda x, by: x * by)(keras.ops.ones(2), by=3), [3, 3])
