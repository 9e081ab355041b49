"""keras.random. The seeds are fixed, and the bounds are five standard errors."""

import math

import keras
import numpy as np
import pytest
from keras import ops, random
from numpy.testing import assert_allclose, assert_array_equal

from keras_keratin import function, value_and_grad

COUNT = 4000


@pytest.mark.parametrize(
    ("draw", "arguments", "mean", "variance"),
    [
        (random.normal, (1, 2), 1, 4),
        (random.truncated_normal, (1, 2), 1, 4 * 0.7737),
        (random.uniform, (-1, 3), 1, 16 / 12),
        (random.randint, (-2, 5), 1, 4),
        (random.gamma, (0.3,), 0.3, 0.3),
        (random.beta, (0.001, 0.003), 0.25, 0.1875 / 1.004),
        (random.binomial, (3, 0.2), 0.6, 0.48),
        (random.binomial, (1000, 0.7), 700, 210),
    ],
)
def test_moments(draw, arguments, mean, variance):
    x = np.array(draw((COUNT,), *arguments, seed=1), "float64")
    for sample, expected in (x, mean), ((x - mean) ** 2, variance):
        assert abs(sample.mean() - expected) < 5 * sample.std() / COUNT**0.5


@pytest.mark.parametrize("alpha", [0.2, 3.0, 400.0])
def test_the_gradient_of_a_gamma_keeps_its_quantile(alpha):
    def draw(a):
        return random.gamma((8,), a, "float64", seed=1)

    def share_below(x, a):
        terms = (math.exp((a + n) * math.log(x) - x - math.lgamma(a + n + 1)) for n in range(400))
        return math.fsum(terms)

    alphas, step = ops.full((8,), alpha, "float64"), 1e-5
    slopes = value_and_grad(lambda a: ops.sum(draw(a)))(alphas)[1]
    for x, slope in zip(draw(alphas).tolist(), slopes.tolist(), strict=True):
        above, below = (share_below(x + h * slope, alpha + h) for h in (step, -step))
        assert abs(above - below) < 1e-3 * (share_below(x, alpha) - share_below(x, alpha + step))


def test_the_ends_of_the_ranges():
    assert float(ops.max(random.uniform((COUNT,), 1, 2, "bfloat16", seed=1))) < 2
    trials = random.binomial((4,), [0, 9, 9, -1], [0.5, 0, 1, 0.5], seed=1)
    assert_array_equal(trials, [0, 0, 9, np.nan])
    classes = random.categorical([[-np.inf, 0, -np.inf, np.log(3), -np.inf]], COUNT, seed=1)
    counts = np.bincount(np.ravel(classes), minlength=5)
    assert not counts[::2].any()
    assert_allclose(counts[1] / COUNT, 0.25, atol=0.035)


def test_a_compiled_function_draws_as_eager_code_does():
    def draw(generator):
        return random.normal((3,), seed=generator)

    eager, traced = random.SeedGenerator(7), random.SeedGenerator(7)
    compiled = function(lambda: draw(traced))
    draws = [np.array(compiled()) for _ in range(2)]
    assert not np.allclose(*draws)
    assert_allclose(draws, [draw(eager), draw(eager)], atol=1e-6)


def test_an_unseeded_op_draws_afresh_in_each_step():
    keras.utils.clear_session()  # so that the global generator is made while tracing
    model = keras.Sequential([keras.layers.Lambda(lambda x: x + random.uniform((1, 2)), (2,))])
    x = np.zeros((1, 2), "float32")
    assert not np.allclose(model.predict_on_batch(x), model.predict_on_batch(x))


@pytest.mark.parametrize("rate", [0.25, np.float32(0.25)])
def test_the_gradient_of_dropout_is_its_mask(rate):
    def dropped(x):
        return random.dropout(x, rate, noise_shape=(None, 1), seed=3)

    x = ops.ones((COUNT, 2))
    mask = np.array(dropped(x))
    assert_array_equal(mask[:, 0], mask[:, 1])
    assert_allclose(np.unique(mask), [0, 4 / 3], rtol=1e-6)
    assert_allclose(mask.mean(), 1, atol=0.046)
    assert_allclose(value_and_grad(lambda x: ops.sum(dropped(x)))(x)[1], mask, rtol=1e-6)
