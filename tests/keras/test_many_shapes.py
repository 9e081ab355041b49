"""Batches of more shapes than keep their workspace."""

import keras
import numpy as np
from keras import ops

import keras_keratin
from keras_keratin.src import function


def counting(body):
    traces = []

    def traced(x):
        traces.append(x.shape[0])
        return body(x)

    return keras_keratin.function(traced), traces


def test_lengths_in_turn_are_compiled_once_and_see_the_present_weights():
    lengths = range(1, 41)
    total = keras.Variable(0.0)

    def add(x):
        total.assign_add(ops.sum(x))
        return total.value

    compiled, traces = counting(add)
    for epoch in range(2):
        total.assign(1000.0 * epoch)
        for n in lengths:
            assert float(compiled(np.ones(n, "float32"))) == 1000 * epoch + n * (n + 1) / 2
    assert traces == [*lengths]


def test_past_the_limit_the_least_recently_used_goes(monkeypatch):
    monkeypatch.setattr(function, "_SHAPES_WITH_WORKSPACE", 1)
    monkeypatch.setattr(function, "_SHAPES_WITH_CODE", 3)
    compiled, traces = counting(ops.sum)
    for n in 1, 2, 3, 1, 4, 1, 3, 2:
        assert float(compiled(np.ones(n, "float32"))) == n
    assert traces == [1, 2, 3, 4, 2]
