"""The nn and image ops and recurrent layers, against NumPy and central differences."""

import colorsys

import keras
import numpy as np
import pytest
from keras import layers, ops
from keras.ops import image
from numpy.testing import assert_allclose, assert_array_equal

import keratin
from keras_keratin import function, value_and_grad
from keras_keratin.src.trace import Trace, tracing

CORNERS = np.float64([[0, 0], [0, 4], [5, 0], [5, 4]])


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).uniform(0.1, 0.9, shape)


def exact(x):
    return ops.convert_to_tensor(x, "float64")


# Each takes a batch of shape (n, 5, 6, 3), and any parameters.
CASES = {
    "learnt slopes": (lambda x, a: ops.celu(ops.leaky_relu(x - 0.4, a), a), noise(3)),
    "sparsemax": (ops.sparsemax,),
    "conv": (lambda x, k: ops.conv(x, k, (2, 1), "same", None, (1, 2)), noise(2, 2, 1, 6)),
    "transposed": (lambda x, k: ops.conv_transpose(x, k, 3, "same", 4), noise(2, 2, 1, 3)),
    "pools": (lambda x: ops.adaptive_max_pool(ops.average_pool(x, 2, 1, "same"), (2, 4)),),
    "blocks": (lambda x: ops.fold(ops.unfold(x, 2, padding=1), (6, 3), 2, padding=1),),
    "attention": (lambda x, s: ops.dot_product_attention(x, x, x, scale=s, is_causal=True), 0.7),
    "sparse loss": (lambda x: ops.sparse_categorical_crossentropy(ops.argmin(x, 1), x, axis=1),),
    "colours": (lambda x: image.hsv_to_rgb(image.rgb_to_hsv(x) * 0.8),),
    "resize": (lambda x: image.resize(x, (3, 8), "lanczos3", antialias=True),),
    "blur": (lambda x, sigma: image.sobel_edges(image.gaussian_blur(x, (3, 2), sigma)), noise(2)),
    "elastic": (lambda x, sigma: image.elastic_transform(x, 2.0, sigma, seed=1), 1.5),
    "affine": (image.affine_transform, noise(8)),
    "perspective": (
        lambda x, shift: image.perspective_transform(x, exact(CORNERS), exact(CORNERS) + shift),
        noise(4, 2),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_gradients_match_central_differences(name):
    body, *parameters = CASES[name]
    arguments = [noise(2, 5, 6, 3), *map(np.asarray, parameters)]
    weights = exact(noise(*body(*map(exact, arguments)).shape))

    def total(tensors):
        return ops.sum(body(*tensors) * weights)

    _, gradients = value_and_grad(total)([*map(exact, arguments)])
    steps = [1e-6 * noise(*x.shape, seed=1) for x in arguments]
    above, below = (
        float(total([exact(x + sign * step) for x, step in zip(arguments, steps, strict=True)]))
        for sign in (1, -1)
    )
    change = sum(np.sum(np.array(g) * step) for g, step in zip(gradients, steps, strict=True))
    assert_allclose(change, (above - below) / 2, rtol=1e-6)


@pytest.mark.parametrize("name", CASES)
def test_the_batch_may_be_open(name):
    body, *parameters = CASES[name]
    x, parameters, trace = noise(2, 5, 6, 3), [*map(exact, parameters)], Trace()
    with tracing(trace):
        given = trace.placeholder((keratin.named_size("n", 4), 5, 6, 3), "float64")
        program = trace.finish("f", [trace.node(given)], [trace.node(body(given, *parameters))])
    assert_allclose(program([x])[0], body(exact(x), *parameters), atol=1e-12)


def test_a_transposed_convolution_is_the_adjoint():
    x, kernel = exact(noise(1, 8, 2)), exact(noise(3, 2, 4))
    y = ops.conv(x, kernel, 2, "same")
    back = ops.conv_transpose(y, kernel, 2, "same")
    assert_allclose(ops.sum(back * x), ops.sum(y * y), rtol=1e-12)


def test_probabilities_are_clipped_in_a_compiled_step_too():
    def losses(logits):
        p = ops.softmax(logits)
        return ops.stack(
            [
                ops.categorical_crossentropy(np.float32([1, 0]), p),
                ops.sparse_categorical_crossentropy(0, p),
                ops.binary_crossentropy(1.0, ops.sigmoid(-logits[1])),
            ]
        )

    assert_allclose(function(losses)(np.float32([0, 50])), -np.log(1e-7), rtol=1e-6)
    with pytest.raises(ValueError, match="a label is out of range"):
        ops.sparse_categorical_crossentropy([2], [[0.5, 0.5]])


def test_colours_match_the_standard_library():
    pixels = noise(4, 4, 3)
    hsv = np.apply_along_axis(lambda rgb: colorsys.rgb_to_hsv(*rgb), -1, pixels)
    assert_allclose(image.rgb_to_hsv(exact(pixels)), hsv, atol=1e-12)
    assert_allclose(image.hsv_to_rgb(exact(hsv)), pixels, atol=1e-12)


def test_a_perspective_takes_its_corners_along():
    pixels, moved = noise(5, 6, 1), np.int32([[1, 0], [0, 3], [5, 1], [4, 4]])
    warped = np.array(image.perspective_transform(pixels, CORNERS, moved))
    expected = pixels[tuple(CORNERS.astype(int).T[::-1])]
    assert_allclose(warped[tuple(moved.T[::-1])], expected, atol=1e-5)


# Keras 3.16 says this of an RNN that is given a mask, on every backend.
LOSES_MASK = pytest.mark.filterwarnings("ignore:.*will therefore destroy the mask information")


class Counter(layers.Layer):
    """Sums its inputs, gives twice the sum, and counts its calls in a variable."""

    state_size = 1

    def build(self, shape):
        self.calls = self.add_weight((), "zeros", trainable=False)

    def call(self, x, states):
        self.calls.assign_add(1)
        return 2 * (states[0] + x), [states[0] + x]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0, 4, 4, 12]),
        ({"go_backwards": True}, [8, 8, 12, 12]),
        ({"zero_output_for_mask": True}, [0, 4, 0, 12]),
    ],
)
@LOSES_MASK
def test_a_mask_holds_back_states_but_not_variables(options, expected):
    layer = layers.RNN(Counter(), return_sequences=True, return_state=True, **options)
    x, mask = np.float32([[[1], [2], [3], [4]]]), np.array([[False, True, False, True]])
    layer.build(x.shape)
    outputs, state = function(lambda x, mask: layer(x, mask=mask))(x, mask)
    assert_array_equal(ops.ravel(outputs), expected)
    assert (float(state), float(layer.cell.calls.value)) == (6, 4)


@LOSES_MASK
def test_a_masked_lstm_has_the_gradients_of_the_shorter_sequence():
    layer, x = layers.LSTM(3), noise(1, 4, 2).astype("float32")
    layer.build(x.shape)

    def gradients(*arguments, **options):
        total = value_and_grad(lambda _: ops.sum(layer(*arguments, **options)))
        return keras.tree.map_structure(np.array, total(layer.trainable_weights)[1])

    masked = gradients(x, mask=ops.array([[True, False, True, False]]))
    for ours, shorter in zip(masked, gradients(x[:, ::2]), strict=True):
        assert np.any(shorter)
        assert_allclose(ours, shorter, atol=1e-6)


def test_equalization_compiles():
    pixels = np.float32([10, 10, 20, 40]).reshape(1, 2, 2, 1)
    assert_allclose(ops.ravel(function(layers.Equalization())(pixels)), [0, 0, 128, 255])
