"""The binding gives positions and parameters their own dtypes. tests/nn checks the maths."""

import colorsys

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import keratin as K


def test_an_integer_image_is_read_at_fractional_positions():
    image = np.array([0, 10, 30], "uint8")
    assert_allclose(K.eval(K.sample_axis(image, 0, [0.25, 1.5], "bilinear")), [2.5, 20])
    y = K.grid_sample(image[None, :, None], [[[0.5]]], "bilinear", align_corners=True)
    assert K.eval(y).item() == 20


def test_colours_match_the_standard_library():
    rgb = np.random.default_rng(0).random((50, 3))
    hsv = np.array([colorsys.rgb_to_hsv(*pixel) for pixel in rgb])
    assert_allclose(K.eval(K.rgb_to_hsv(rgb)), hsv, atol=1e-14)
    assert_allclose(K.eval(K.hsv_to_rgb(hsv.T, axis=0)), rgb.T, atol=1e-14)


def test_a_parameter_does_not_take_the_dtype_of_another():
    counts, shape = K.constant([40], "int32"), (2000,)
    for draws, mean in [
        (K.random_binomial(shape, counts=counts, probabilities=0.25), 10),
        (K.random_beta(shape, counts, 2.5), 40 / 42.5),
        (K.stateless_random_gamma([1, 2], shape, 2.5), 2.5),
        (K.stateless_random_poisson([1, 2], shape, 2.5, "int32"), 2.5),
        (K.stateless_random_categorical([1, 2], [0.5, 0.5], 2000), 0.5),
    ]:
        values = K.eval(draws)
        assert abs(values.mean() - mean) < 4 * values.std() / values.size**0.5


def test_draws_follow_an_open_size():
    x = K.placeholder((None, None))
    draws = [K.random_shuffle(x), K.random_categorical(x, 2), K.random_poisson(K.shape(x), 0 * x)]
    for size in 1, 5:
        logits = np.eye(size, dtype="float32") * 99
        shuffled, classes, counts = K.function([x], draws)([logits])
        assert_array_equal(np.sort(shuffled.argmax(1)), range(size))
        assert_array_equal(classes.T, [range(size)] * 2)
        assert_array_equal(counts, 0 * logits)
