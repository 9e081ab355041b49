"""keras.ops against NumPy, where Keras's own tests do not reach; gradients; and open sizes."""

import numpy as np
import pytest
from keras import ops
from numpy.testing import assert_allclose, assert_array_equal

import keratin
from keras_keratin import function, value_and_grad
from keras_keratin.src.trace import Trace, tracing

RANDOM = np.random.default_rng(0)
CUBE = RANDOM.normal(size=(3, 4, 5)).astype("float32")
INTS = RANDOM.integers(-9, 9, (4, 6)).astype("int32")
SPECIAL = np.array([-np.inf, -1.5, -0.0, 0, 0.1, 1, np.inf, np.nan], "float32")
HOLES = np.where(CUBE > 0.5, np.nan, CUBE)

# Each is called with keras.ops or NumPy as `m`.
FORMULAS = {
    "einsum of three": (lambda m, x: m.einsum("abc,dbc,ef->fad", x, x, x[0]), CUBE),
    "einsum of a diagonal": (lambda m, x: m.einsum("...ii->i...", x[..., :4]), CUBE),
    "einsum, implicit": (lambda m, x: m.einsum("b...,a...", x, x[:, :1]), CUBE),
    "tensordot": (lambda m, x: m.tensordot(x, x, ([2, 0], [2, 0])), CUBE),
    "kron": (lambda m, x: m.kron(x, x[0]), CUBE),
    "correlate": (lambda m, x: m.correlate(x[0, :, 0], x[1, 0], "same"), CUBE),
    "diagonal": (lambda m, x: m.diagonal(x, -1, 2, 0), CUBE),
    "diagonal, empty": (lambda m, x: m.diagonal(x, 9), CUBE),
    "diag": (lambda m, x: m.diag(x[0], -2) @ m.diag(x[1], 2), INTS),
    "roll": (lambda m, x: m.roll(x, (1, -7), (0, 2)), CUBE),
    "rot90": (lambda m, x: m.rot90(x, -1, (2, 0)), CUBE),
    "pad": (lambda m, x: m.pad(x, ((1, 0), (2, 3)), constant_values=((7, 8), (9, 10))), INTS),
    "pad, far": (lambda m, x: m.pad(x, 7, "reflect"), INTS),
    "array_split": (lambda m, x: m.concatenate(m.array_split(x, 7, -1)[::-1], -1), CUBE),
    "quantile": (lambda m, x: m.quantile(x, [0, 0.3, 1], (2, 0), keepdims=True), CUBE),
    "nanmedian": (lambda m, x: m.nanmedian(x, (0, 2)), HOLES),
    "median with NaN": (lambda m, x: m.median(x, 0), HOLES),
    "nanvar": (lambda m, x: m.nanvar(x, (0, 1)), HOLES),
    "average": (lambda m, x: m.average(x, (2, 0), m.abs(x[:, 0].T)), CUBE),
    "argmax with NaN": (lambda m, x: m.argmax(x, 1, keepdims=True), HOLES),
    "searchsorted": (lambda m, x: m.searchsorted(x, x[::-1], "right"), SPECIAL),
    "digitize, falling": (lambda m, x: m.digitize(x, m.arange(5, -5, -2)), INTS),
    "floor_divide": (lambda m, x: m.floor_divide(x[1:6, None], x[1:]), SPECIAL),
    "mod": (lambda m, x: m.mod(x[0, :, None], x[1] * (x[1] > -3)), INTS),
    "gcd": (lambda m, x: m.gcd(x, x[::-1]), np.int32([1836311903, 0, -12, 18, 0, 1134903170])),
    "nextafter": (lambda m, x: m.nextafter(x[:, None], x) - x[:, None] > 0, SPECIAL),
    "heaviside": (lambda m, x: m.heaviside(x, 0.25), SPECIAL),
    "isclose": (lambda m, x: m.isclose(x[:, None], x), SPECIAL),
    "ldexp": (lambda m, x: m.ldexp(x * 1e-30, 200), SPECIAL),
    "i0": (lambda m, x: m.i0(x * 9.0), INTS),
    "less, unsigned": (lambda m, x: m.less(x.astype("uint32"), x[::-1]), INTS),
    "geomspace": (lambda m, x: m.geomspace(-m.abs(x[0]), -9, 4, axis=1), CUBE),
    "trapezoid": (lambda m, x: m.trapezoid(x, x[0, :, 0], axis=1), CUBE),
    "histogram": (lambda m, x: m.histogram(m.ravel(x), 4, (-8, 8))[0], INTS),
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", FORMULAS)
def test_an_op_agrees_with_numpy(name):
    formula, x = FORMULAS[name]
    got, expected = formula(ops, ops.array(x)), formula(np, x)
    assert got.shape == expected.shape
    assert_allclose(got, expected, rtol=2e-5, atol=1e-5)


@pytest.mark.parametrize("name", ["equal", "not_equal", "less", "greater_equal"])
def test_a_uint64_is_above_every_negative_number(name):
    unsigned, signed = [0, 3, 2**64 - 1], [-1, 0, 3]
    a, b = ops.array(np.uint64(unsigned), "uint64"), ops.array(signed)
    exact = getattr(np, name)(np.array(unsigned, object)[:, None], np.array(signed, object))
    assert_array_equal(getattr(ops, name)(a[:, None], b), exact)
    assert_array_equal(getattr(ops, name)(a, -1), exact[:, 0])


def test_view_splits_and_joins_elements():
    assert_array_equal(ops.view(INTS, "uint8"), INTS.view("uint8"))
    assert_array_equal(ops.view(INTS.view("int16"), "int64"), INTS.view("int64"))


def test_unique_rows_compile_when_given_a_size():
    x = INTS[[2, 0, 2, 1, 0]] // 4
    flags = {"return_index": True, "return_inverse": True, "return_counts": True, "axis": 0}
    got = function(lambda x: ops.unique(x, size=3, **flags))(x)
    for part, expected in zip(got, np.unique(x, **flags), strict=True):
        assert_array_equal(part, expected)
    assert_array_equal(function(ops.unique)(x), np.unique(x))


def test_a_compiled_bincount_does_not_drop_values():
    count = function(lambda x: ops.bincount(x, minlength=3))
    assert count(np.int32([[0, 2, 2], [1, 1, 1]])).tolist() == [[1, 0, 2], [0, 3, 0]]
    with pytest.raises(keratin.Error, match="out of range"):
        count(np.int32([[0, 3, 2], [1, 1, 1]]))


@pytest.mark.parametrize("length", [1, 30, 37, 74, 1100])
def test_fourier_transforms_of_any_length(length):
    x = RANDOM.normal(size=(2, length)).astype("float32")
    real, imag = ops.rfft(x)
    assert_allclose(np.array(real) + 1j * np.array(imag), np.fft.rfft(x), atol=1e-4)
    assert_allclose(ops.irfft((real, imag), length), x, atol=1e-5)


DIFFERENTIABLE = {
    "maximum": lambda x: ops.maximum(x, x[0] + 0.01),
    "clip": lambda x: ops.clip(x, -0.5, x[:, :1] + 0.01),
    "quantile": lambda x: ops.quantile(x, 0.3, axis=1),
    "einsum": lambda x: ops.einsum("ii,ij,kj", x[:, :3], x, x),
    "norm": lambda x: ops.norm(x, 3, axis=0) + ops.norm(x, np.inf),
    "sinc and i0": lambda x: ops.sinc(x) * ops.i0(x),
    "segment_max": lambda x: ops.segment_max(x, np.array([1, 0, 1]), 2),
    "stft": lambda x: ops.stft(x, 3, 2, 4)[1],
    "jvp": lambda x: ops.jvp(ops.arctan, [x], [x * x])[1],
}


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_a_gradient_agrees_with_differences(name):
    def loss(x):
        return ops.sum(ops.sin(DIFFERENTIABLE[name](x)))

    x, step = (ops.array(part, "float64") for part in (CUBE[:, 0], CUBE[:, 1] * 1e-6))
    value, gradient = value_and_grad(loss)(x)
    assert value.dtype == "float64"
    assert_allclose(ops.sum(gradient * step), (loss(x + step) - loss(x - step)) / 2, rtol=1e-6)


def test_gradients_at_kinks_are_those_of_jax():
    def slopes(f):
        return value_and_grad(lambda x: ops.sum(f(x)))(ops.array([-1.0, 0, 1, 1]))[1].tolist()

    assert slopes(lambda x: ops.maximum(x, 0)) == [0, 0.5, 1, 1]
    assert slopes(lambda x: ops.clip(x, -1, 1)) == [0.5, 1, 0.5, 0.5]
    assert slopes(ops.abs) == [-1, 1, 1, 1]
    assert slopes(ops.max) == [0, 0, 0.5, 0.5]
    assert slopes(lambda x: ops.divide_no_nan(1, x)) == [-1, 0, -1, -1]


def batch(x):
    return ops.shape(x)[0]


WITH_OPEN_BATCH = {
    "arithmetic": lambda x: ops.reshape(x, (ops.floor_divide(batch(x) * 4 + 1, 2), -1)),
    "bounds": lambda x: x[ops.maximum(batch(x) - 3, 0) : ops.minimum(batch(x), 4)],
    "prod": lambda x: ops.reshape(x, [ops.prod(ops.shape(x)[:2]), 5]),
    "size": lambda x: ops.reshape(x, ops.size(x)),
    "stack": lambda x: ops.ones(ops.stack([2, batch(x)]) * 2),
    "concatenate": lambda x: ops.reshape(x, ops.concatenate([ops.array(ops.shape(x))[:1], [-1]])),
    "as a number": lambda x: x / ops.cast(batch(x), "float32") + batch(x) * 0.5,
    "arange": lambda x: ops.arange(1, batch(x) + 4, 2),
    "eye": lambda x: ops.eye(batch(x)) + ops.tril(ops.ones((batch(x), batch(x)))),
    "tile": lambda x: ops.tile(x[0], [batch(x), 1]),
    "repeat": lambda x: ops.repeat(x, 2, axis=0),
    "pad": lambda x: ops.pad(x, [(0, batch(x) % 2), (0, 0), (1, 0)]),
    "roll": lambda x: ops.roll(x, 1, 0),
    "diagonal": lambda x: ops.diagonal(x, -1),
    "median": lambda x: ops.median(x, 0),
    "linspace": lambda x: ops.linspace(0, 1, batch(x)),
    "segment_sum": lambda x: ops.segment_sum(x, ops.arange(batch(x)) // 2, batch(x)),
}


@pytest.mark.parametrize("name", WITH_OPEN_BATCH)
def test_an_open_size_gives_what_a_fixed_one_does(name):
    trace = Trace()
    with tracing(trace):
        x = trace.placeholder([keratin.named_size("batch", 8), 4, 5], "float32")
        y = WITH_OPEN_BATCH[name](x)
    program = trace.finish("f", [trace.node(x)], [trace.node(y)])
    for data in CUBE[:1], np.concatenate([CUBE, CUBE]):
        expected, [got] = WITH_OPEN_BATCH[name](ops.array(data)), program([data])
        assert got.shape == expected.shape
        assert_allclose(got, expected, rtol=1e-6)
