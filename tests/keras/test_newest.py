"""The ops that came with Keras 3.16, against NumPy and arithmetic."""

import math

import keras
import numpy as np
import pytest
from keras import ops
from numpy.testing import assert_allclose, assert_array_equal

from keras_keratin import function
from keras_keratin.src.version import KERAS_VERSION

pytestmark = pytest.mark.skipif(KERAS_VERSION < (3, 16), reason="Keras 3.15 lacks these ops")
MATRICES = np.random.default_rng(0).normal(size=(2, 3, 3)).astype("float32")


@pytest.fixture(params=["eager", "compiled"])
def run(request):
    return lambda op, *args: np.asarray((op if request.param == "eager" else function(op))(*args))


def test_gamma_functions(run):
    x = np.float32([0.25, 1.5, 7, 40])
    assert_allclose(run(ops.lgamma, x), [*map(math.lgamma, x)], rtol=1e-6)
    assert_allclose(run(ops.gammainc, 0.5, x), [math.erf(math.sqrt(v)) for v in x], rtol=1e-6)
    assert_allclose(run(ops.gammainc, np.int32([1]), x), -np.expm1(-x), rtol=1e-6)


def test_copysign_sees_the_sign_of_zero(run):
    x, y = np.float32([1, -2, 0, -np.inf]), np.float32([[-0.0], [0.0], [3]])
    assert run(ops.copysign, x, y).tobytes() == np.copysign(x, y).tobytes()


def test_float_power_of_integers(run):
    assert_allclose(run(ops.float_power, np.int32([2, -2]), np.int32([-1, 3])), [0.5, -8])


def test_column_stack(run):
    parts = [np.int32([1, 2]), np.float32([[3, 4], [5, 6]])]
    assert_array_equal(run(ops.column_stack, parts), np.column_stack(parts))


@pytest.mark.parametrize("x", [MATRICES[0], MATRICES[0, :1], MATRICES[0, 0], np.int32([1, 2, 4])])
def test_cov(run, x):
    assert_allclose(run(ops.cov, x), np.cov(x).astype("float32"), rtol=1e-5, strict=True)


@pytest.mark.parametrize("n", [0, 1, 2, 7])
@pytest.mark.parametrize("x", [MATRICES, np.int8([[1, 1], [1, 0]])])
def test_matrix_power(run, x, n):
    assert_allclose(run(ops.matrix_power, x, n), np.linalg.matrix_power(x, n), 1e-4, strict=True)


def test_a_negative_matrix_power():
    assert_allclose(ops.matrix_power(MATRICES, -2), np.linalg.matrix_power(MATRICES, -2), 1e-4)


def test_top_k_is_stable(run):
    x = np.float32([1, 2, 1, 2])
    assert_array_equal(run(lambda x: ops.top_k(x, 3, is_stable=True)[1], x), [1, 3, 0])


def test_grad_sums_its_output_and_nests(run):
    x, y = np.float32([1, 2]), np.float32([3, 4])
    assert_array_equal(run(ops.grad(lambda x, y: x * x * y, (0, -1)), x, y), [2 * x * y, x * x])
    assert_allclose(run(ops.grad(ops.grad(ops.sin)), x), -np.sin(x), rtol=1e-6)


def test_grad_takes_a_variable_for_its_value():
    w = keras.Variable([3.0])
    assert_array_equal(ops.grad(lambda x: x * w)(w), [3])


def test_the_first_size_of_a_blur_is_its_height():
    spot = np.zeros((3, 3, 1), "float32")
    spot[1, 1] = 1
    blurred = np.asarray(ops.image.gaussian_blur(spot, (3, 1), (1.0, 1.0)))[..., 0]
    assert_array_equal(blurred > 0, [[0, 1, 0]] * 3)
