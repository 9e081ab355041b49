"""Python functions that C calls: control flow, gradient rules and kernels."""

import os

import numpy as np
import pytest

import keratin as K


class Mine(Exception):
    pass


def fail(*_):
    raise Mine


def scalar_call(function, x, **options):
    return K.host_call(function, [x], [("float32", ())], **options)[0]


def registered(x, shape=lambda x: [(x.dtype, K.shape(x))], kernel=np.negative, **options):
    K.register_op("mine", shape, kernel, **options)
    return K.apply_op("mine", [x])[0]


@pytest.mark.parametrize(
    "use",
    [
        lambda x: K.switch(x, fail, lambda: x),
        lambda x: K.cond(x, lambda: x, fail),
        lambda x: K.while_loop(fail, lambda x: x, [x]),
        lambda x: K.while_loop(lambda x: x < 1, fail, [x]),
        lambda x: K.scan(lambda carry, _: (K.switch(x, fail, fail), None), x, length=2),
        lambda x: K.rnn(fail, K.ones((1, 2, 3)), []),
        lambda x: K.gradients(K.custom_gradient(lambda x: (x, fail))(x), x),
        lambda x: K.sgd(K.variable(1, constraint=fail)),
        lambda x: registered(x, shape=fail),
        lambda x: K.eval(registered(x, kernel=fail)),
        lambda x: K.function([], scalar_call(fail, x))(),
    ],
)
def test_an_exception_in_a_callback_comes_out_as_itself(use):
    x = K.variable(1)
    with pytest.raises(Mine):
        use(x)
    assert K.eval(x + 1) == 2


def test_a_scalar_switch_runs_one_side():
    calls, condition = [], K.placeholder((), dtype="bool")

    def note(value):
        calls.append(value)
        return value

    f = K.function([condition], K.switch(condition, lambda: scalar_call(note, 3.0), -1.0))
    assert (f([False]), calls) == (-1, [])
    assert (f([True]), calls) == (3, [3])


def test_cond_returns_a_nest():
    x = K.constant(2)
    result = K.cond(x > 3, lambda: {"a": x, "b": [x]}, lambda: {"a": -x, "b": [x * x]})
    assert K.function([], result)() == {"a": -2, "b": [4]}


def test_while_loop():
    x = K.variable(3)
    count, power = K.while_loop(lambda i, _: i < 4, lambda i, p: (i + 1, p * x), (0, 1.0), 10)
    assert K.function([], [count, power, *K.gradients(power, x)])() == [4, 81, 108]
    assert K.eval(K.while_loop(lambda v: v < 100, lambda v: v * v, x)) == 6561


def test_scan_and_its_relatives():
    xs = K.constant([1, 2, 3])
    total, ys = K.scan(lambda c, x: (c + x["a"], (c, x["a"])), 0.0, {"a": xs}, reverse=True)
    assert (K.eval(total), K.eval(ys[0]).tolist()) == (6, [5, 3, 0])
    assert K.eval(K.map_fn(K.square, xs)).tolist() == [1, 4, 9]
    assert K.eval(K.foldl(lambda n, digit: 10 * n + digit, xs)) == 123
    assert K.eval(K.foldr(lambda n, digit: 10 * n + digit, xs, 4.0)) == 4321


def test_rnn_over_unknown_sizes():
    x = K.placeholder((None, None, 2))
    _, outputs, _ = K.rnn(lambda x, s: (s[0] + x, [s[0] + x]), x, [K.zeros_like(x[:, 0])])
    value = np.arange(24).reshape(3, 4, 2)
    np.testing.assert_array_equal(K.function([x], outputs)([value]), value.cumsum(1))


def test_gradients():
    x, unused = K.variable([1, 2]), K.variable(0)
    gradient, none = K.gradients([x * x, K.sum(x)], [x, unused])
    assert (K.eval(gradient).tolist(), none) == ([3, 5], None)
    assert K.eval(K.jacobian(x * x[0], x)).tolist() == [[2, 0], [2, 1]]
    assert K.gradients(K.stop_gradient([x, x]), x) == [None]


def test_a_custom_gradient():
    @K.custom_gradient
    def straight_through(x, scale):
        return K.round(x * scale), lambda upstream: (upstream * scale, None)

    x, scale = K.variable([0.3, 0.9]), K.variable(2)
    y = straight_through(x, scale)
    by_x, by_scale = K.gradients(y, [x, scale])
    assert (K.eval(y).tolist(), K.eval(by_x).tolist(), by_scale) == ([1, 2], [2, 2], None)


def test_a_registered_op():
    K.register_op(
        "power",
        lambda x, n: [(x.dtype, K.shape(x))],
        lambda x, n: x**n,
        gradient=lambda inputs, _, cotangents, n: [cotangents[0] * n * inputs[0] ** (n - 1)],
    )
    x = K.placeholder((None,))
    (y,) = K.apply_op("power", [x], [3])
    values = K.function([x], [y, *K.gradients(y, x)])([[1, 2]])
    assert [value.tolist() for value in values] == [[1, 8], [3, 12]]
    assert K.op_gradient_status("power") == "defined"


def test_an_op_needs_a_gradient_or_the_mark():
    x = K.variable(1)
    assert K.gradients(scalar_call(np.sin, x, not_differentiable=True), x) == [None]
    with pytest.raises(K.Error, match="mine"):
        K.gradients(registered(x), x)


def test_a_kernel_is_held_to_its_shape_and_out_of_the_graph():
    x = K.constant(1)
    with pytest.raises(K.Error, match="shape"):
        K.eval(scalar_call(lambda _: np.ones(2), x))
    with pytest.raises(K.Error, match="may not use the graph"):
        K.eval(scalar_call(lambda _: K.eval(x), x))


@pytest.mark.skipif("KERATIN_OP_LIBRARY" not in os.environ, reason="needs samples/op_library")
def test_an_op_library():
    K.load_op_library(os.environ["KERATIN_OP_LIBRARY"])
    image, point = K.constant([0, 1, 2, 3], shape=(1, 2, 2, 1)), K.constant([[[0.5, 0.5]]])
    (middle,) = K.apply_op("resample", [image, point])
    assert K.eval(middle).item() == 1.5
    assert K.eval(K.gradients(middle, point)[0]).tolist() == [[[1, 2]]]


def test_a_missing_op_library(tmp_path):
    with pytest.raises(K.Error, match="absent"):
        K.load_op_library(tmp_path / "absent.so")
