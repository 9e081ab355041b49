"""A row whose norm is 0 gets a finite gradient, and leaves those of the other rows alone."""

import keras
import numpy as np
import pytest
from keras import ops
from numpy.testing import assert_allclose, assert_array_equal

from keras_keratin import value_and_grad

ROWS = np.float32([[0, 0, 0], [1, -2, 2]])

FLAT = {
    "norm": lambda x: ops.norm(x, axis=1),
    "3-norm": lambda x: ops.norm(x, 3, axis=1),
    "1/2-norm": lambda x: ops.norm(x, 0.5, axis=1),
    "Frobenius": lambda x: ops.norm(x[:, None], "fro", axis=(1, 2)),
    "of halves": lambda x: ops.norm(ops.cast(x, "float16"), axis=1),
    "std": lambda x: ops.std(x, 1),
    "nanstd": lambda x: ops.nanstd(x, 1),
    "moments": lambda x: ops.sqrt(ops.moments(x, [1])[1]),
    "cdist": lambda x: ops.cdist(x, ROWS[:1]),
    "spelled out": lambda x: ops.sqrt(ops.sum(ops.square(x), 1)),
    "by powers": lambda x: ops.mean(x**2, 1) ** 0.5,
    "by segments": lambda x: ops.sqrt(
        ops.segment_sum(ops.transpose(x * x), np.int32([0, 1, 0]), 2)
    ),
    "logaddexp": lambda x: ops.logaddexp(*[x + ops.where(x == 0, -np.inf, 0)] * 2),
    "logsumexp": lambda x: ops.logsumexp(x + ops.where(x == 0, -np.inf, 0), 1),
}
STEEP = {
    "normalize": ops.normalize,
    "normalize by the 3-norm": lambda x: ops.normalize(x, order=3),
    "cosine": lambda x: keras.losses.cosine_similarity(ops.ones_like(x), x),
    "UnitNormalization": lambda x: keras.layers.UnitNormalization()(x),
}


def gradient(f, x):
    return np.asarray(value_and_grad(lambda x: ops.sum(f(x)))(ops.convert_to_tensor(x))[1])


@pytest.mark.parametrize("name", FLAT | STEEP)
def test_a_row_of_zeros(name):
    f = (FLAT | STEEP)[name]
    both = gradient(f, ROWS)
    assert np.isfinite(both).all()
    assert both[1].any()
    assert_allclose(both[1:], gradient(f, ROWS[1:]), 1e-6)
    if name in FLAT:
        assert_array_equal(both[0], 0)
