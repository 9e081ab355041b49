"""Factorizations and solves, eager and compiled, against NumPy."""

import numpy as np
import pytest
from keras import ops
from numpy.testing import assert_allclose

import keras_keratin

RANDOM = np.random.default_rng(0)
A = RANDOM.normal(size=(2, 6, 6)).astype("float32")
B = RANDOM.normal(size=(2, 6)).astype("float32")
SPD = A @ A.swapaxes(1, 2) + np.eye(6, dtype="float32")


def test_linear_algebra_compiles():
    @keras_keratin.function
    def compiled(a, spd, b):
        factor = ops.cholesky(spd, upper=True)
        return [
            *(factor, ops.cholesky_inverse(factor, upper=True), ops.solve_triangular(factor, b)),
            *(ops.solve(a, b), ops.inv(a), ops.det(a), *ops.slogdet(a)),
        ]

    factor = np.linalg.cholesky(SPD).swapaxes(1, 2)
    expected = [
        *(factor, np.linalg.inv(SPD), np.linalg.solve(factor, B[..., None])[..., 0]),
        *(np.linalg.solve(A, B[..., None])[..., 0], np.linalg.inv(A), np.linalg.det(A)),
        *np.linalg.slogdet(A),
    ]
    for result, wanted in zip(compiled(A, SPD, B), expected, strict=True):
        assert_allclose(result, wanted, rtol=1e-4, atol=1e-5, strict=True)


@pytest.mark.parametrize("shape", [(4, 6), (6, 4)])
def test_lu_factors_multiply_to_the_swapped_matrix(shape):
    x = A[0, : shape[0], : shape[1]].copy()
    lu, pivots = map(np.array, ops.lu_factor(x))
    for k, row in enumerate(pivots):
        x[[k, row]] = x[[row, k]]
    assert_allclose((np.tril(lu, -1) + np.eye(*shape))[:, :4] @ np.triu(lu)[:4], x, atol=1e-6)
    assert abs(np.tril(lu, -1)).max() <= 1


def test_an_eager_cholesky_refuses_a_matrix_with_no_factor():
    with pytest.raises(ValueError, match="not positive definite"):
        ops.cholesky(-SPD)
