"""Sizes that depend on data."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import keratin as K

X = np.float32([[3, -1, 0], [-2, 3, 5]])


def test_masks_index_as_in_numpy():
    x = K.placeholder((None, 3))
    got = K.function([x], [x[x > 0], x[:, x[0] != 0], K.where(x < 0), K.unique(x)[0]])([X])
    expected = X[X > 0], X[:, X[0] != 0], np.argwhere(X < 0), np.unique(X)
    for part, wanted in zip(got, expected, strict=True):
        assert_array_equal(part, wanted, strict=True)
    with pytest.raises(IndexError, match="a mask of shape"):
        x[:, K.constant([1, 0]) > 0]


def test_data_max_bounds_what_nothing_else_does():
    n = K.placeholder((), dtype="int32")
    outputs = [K.dynamic_range(0, n), K.broadcast_to(n, [K.measure(n, maximum=9), 2])]
    with pytest.raises(K.Error, match="data_max"):
        K.function([n], outputs)([2])
    bounded = K.function([n], outputs, data_max=4)
    assert [y.tolist() for y in bounded([2])] == [[0, 1], [[2, 2], [2, 2]]]
    with pytest.raises(K.Error, match="bound of 4, but the data make it 5"):
        bounded([5])


def test_a_loaded_graph_takes_a_bound(tmp_path):
    n = K.placeholder((), dtype="int32")
    K.save_graph(tmp_path / "net.ktg", K.function([n], [K.dynamic_range(0, n)], name="count"))
    K.clear_session()
    assert K.load_graph(tmp_path / "net.ktg", data_max=4)["count"]([3])[0].tolist() == [0, 1, 2]
