"""Ways in which code written for Keras 2 uses the backend."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import keratin as K


@pytest.mark.parametrize("go_backwards", [False, True])
def test_rnn_takes_and_gives_nests(go_backwards):
    a, b = K.constant([[[1], [2], [3]]]), K.constant([[[10, 20], [30, 40], [50, 60]]])

    def step(x, states):
        total = states[0]["total"] + x["a"]
        return (total, {"scaled": x["b"] * total}), [{"total": total}]

    first = [{"total": K.constant([[0]])}]
    last, outputs, states = K.rnn(step, {"a": a, "b": b}, first, go_backwards, mask=[[1, 0, 1]])
    totals = [3, 3, 4] if go_backwards else [1, 1, 4]
    assert_array_equal(K.eval(outputs[0]).ravel(), totals)
    assert_array_equal(K.eval(last[1]["scaled"]), [[40, 80] if go_backwards else [200, 240]])
    assert outputs[1]["scaled"].shape == (1, 3, 2)
    assert K.eval(states[0]["total"]) == 4
    (by_a,) = K.gradients(last[1]["scaled"], a)
    assert_array_equal(K.eval(by_a).ravel(), [30, 0, 30] if go_backwards else [110, 0, 110])


def test_rnn_inputs_have_the_same_steps():
    with pytest.raises(K.Error, match="steps of the inputs differ"):
        K.rnn(lambda x, _: (x[0], []), [K.ones((1, 2, 1)), K.ones((1, 3, 1))], [])


@pytest.mark.parametrize(
    "use",
    [
        lambda v: K.rnn(lambda x, _: (x, []), v, [])[0],
        lambda v: K.rnn(lambda _, s: (s[0], s), K.constant([[0]]), [v])[0],
        lambda v: K.scan(lambda carry, _: (carry, None), v, length=1)[0],
        lambda v: K.map_fn(lambda x: x, v),
        lambda v: K.while_loop(lambda _: False, lambda x: [x], [v])[0],
        lambda v: K.cond(True, lambda: v, lambda: v),
        lambda v: K.switch(True, lambda: v, lambda: v),
    ],
)
def test_loops_and_branches_read_variables_through_scopes(use):
    v = K.variable([[1]])
    with K.stateless_scope({v: [[5]]}):
        mapped = use(v)
    with K.autocast_scope("float16"):
        assert use(v).dtype == "float16"
    assert K.eval(mapped) == 5


def test_jacobian_by_an_autocast_variable():
    v = K.variable([2, 3])
    with K.autocast_scope("float16"):
        jacobian = K.jacobian(v * v, v)
    assert_array_equal(K.eval(jacobian), [[4, 0], [0, 6]])


def test_beam_search_can_keep_repeated_labels():
    a, b, blank = np.eye(3, dtype="float32")
    for keep_repeated, label in ((False, [0, 1, -1, -1]), (True, [0, 0, 1, -1])):
        y_pred = np.array([[a, blank, a, b]])
        (path,), _ = K.ctc_decode(y_pred, [4], greedy=False, keep_repeated=keep_repeated)
        assert_array_equal(K.eval(path), [label])


def test_where_of_a_condition_alone():
    coordinates = K.where(K.variable([[0, 2], [3, 0]]) > 0)
    assert coordinates.dtype == "int64"
    assert_array_equal(K.eval(coordinates), [[0, 1], [1, 0]])
    assert K.where(K.placeholder((2,)) > 0).shape == (None, 1)
    with pytest.raises(K.Error, match="both x and y"):
        K.where([True], 1.0)


def test_a_discarded_root_of_zero_has_no_gradient():
    x = K.constant([0, 4])
    assert_array_equal(K.eval(K.gradients(K.where(x > 0, K.sqrt(x), 0), x)[0]), [0, 0.25])
    assert_array_equal(K.eval(K.gradients(K.sqrt(x), x)[0]), [np.inf, 0.25])


def test_arithmetic_on_shapes():
    x = K.placeholder((None, None, 2))
    shape = K.shape(x)
    outputs = [
        K.reshape(x, (-1, K.prod(shape[1:]))),
        K.reshape(x, K.concatenate([[2], shape[:2]])),
        K.arange(1, shape[1], 2),
        K.arange(shape[1], 0, -2),
        K.arange(shape[0], dtype="float32"),
    ]
    rows, halves, up, down, floats = K.function([x], outputs)([np.zeros((3, 5, 2))])
    assert (rows.shape, halves.shape) == ((3, 10), (2, 3, 5))
    assert (up.tolist(), down.tolist()) == ([1, 3], [5, 3, 1])
    assert_array_equal(floats, np.float32([0, 1, 2]), strict=True)


def test_a_list_of_tensors_is_stacked():
    x = K.constant([1, 2])
    assert_array_equal(K.eval(K.sum([x, x * 2], axis=0)), [3, 6])


def test_set_value_takes_a_tensor():
    v = K.variable([1, 2])
    K.set_value(v, v * 3)
    assert_array_equal(K.get_value(v), [3, 6])


def test_labels_keep_their_dtype():
    scores = K.constant(np.eye(2100)[-1:], "float16")  # in which 2099 would be rounded
    assert K.eval(K.in_top_k(scores, [2099], 1))


def test_depthwise_kernel_with_unknown_channels():
    kernel = K.placeholder((1, 1, None, 1))
    y = K.depthwise_conv2d(K.constant([[[[1, 2]]]]), kernel)
    assert_array_equal(K.function([kernel], y)([np.float32([[[[3], [4]]]])]).ravel(), [3, 8])


@pytest.mark.parametrize(
    "misuse",
    [
        lambda: K.cumsum([1.0], axis=None),
        lambda: K.cumprod([1.0], axis=None),
        lambda: K.gradients(None, [K.variable(1)]),
        lambda: K.random_uniform((2,), dtype="bool"),
    ],
)
def test_what_keras_refuses(misuse):
    with pytest.raises((K.Error, TypeError)):
        misuse()
