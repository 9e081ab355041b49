"""Compiled ops whose shapes depend on data."""

import keras
import numpy as np
import pytest
from keras import ops
from numpy.testing import assert_allclose, assert_array_equal

import keras_keratin
from keras_keratin import function

X = np.int32([[3, 0, 1], [0, 3, 2]])


@pytest.fixture
def bounded():
    keras_keratin.set_data_max(32)
    yield
    keras_keratin.set_data_max(None)


@pytest.mark.parametrize(
    "compute",
    [
        lambda np, x: np.nonzero(x),
        lambda np, x: np.where(x > 1),
        lambda np, x: [x[x > 0], x[x[:, 0] > 0], x[x > 9]],
        lambda np, x: np.unique(x, return_counts=True),
        lambda np, x: [np.repeat(x, x[0], axis=1), np.repeat(x, x[1, 2])],
        lambda np, x: [np.arange(np.sum(x)), np.arange(x[0, 0], -2, -2)],
        lambda np, x: [np.bincount(x[1]), np.isin(x, x[x > 1])],
    ],
)
def test_they_agree_with_numpy(compute, bounded):
    compiled = function(lambda x: compute(ops, x))
    for x in X, X[::-1, ::-1].copy():
        for got, expected in zip(compiled(x), compute(np, x), strict=True):
            assert_array_equal(got, expected)


def test_a_loss_over_masked_elements_trains():
    def loss(y, predicted):
        return ops.mean(ops.square((y - predicted)[y >= 0]))

    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, use_bias=False)])
    model.set_weights([np.float32([[1]])])
    model.compile(keras.optimizers.SGD(0.1), loss)
    model.train_on_batch(np.float32([[1], [5], [2]]), np.float32([[2], [-1], [4]]))
    assert_allclose(model.get_weights()[0], [[1 + 0.1 * (2 * 1 + 2 * 4) / 2]], rtol=1e-6)
