"""The blur of elastic_transform, against its defining sum, and the growth of its memory."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import keratin as K
from keras_keratin.src.ops.image.warping import _blur
from keratin._call import call
from keratin._library import lib, owned


def blur(size, sigma):
    x = K.placeholder([2, size, 3])
    return K.function(x, _blur(x, 1, K.constant(sigma)))


@pytest.mark.parametrize("is_open", [False, True])
@pytest.mark.parametrize(("size", "sigma"), [(1, 1.0), (7, 0.3), (16, 2.0), (33, 5.0), (5, 40.0)])
def test_the_blur_is_a_gaussian_with_zeros_outside(size, sigma, is_open):
    x = np.random.default_rng(size).normal(size=(2, size, 3))
    total = np.exp(-((np.arange(-999, 1000) / sigma) ** 2) / 2).sum()
    weights = np.exp(-(((np.arange(size) - np.arange(size)[:, None]) / sigma) ** 2) / 2) / total
    assert_allclose(blur(None if is_open else size, sigma)(x), weights @ x, atol=1e-6)


def test_a_long_axis_takes_linear_memory():
    def memory(size):
        function = blur(size, 3.0)
        module = call("jit", function=function.name, describe_only=True, graph=function.graph)
        return lib.kt_module_memory(owned(module, lib.kt_module_free))

    # Both lie beyond any cache. An axis that fits one shares more buffers, by a fixed factor.
    assert memory(16 * 65536) < 20 * memory(65536)
