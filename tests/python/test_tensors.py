"""Operators, indexing and conversions, against NumPy."""

import operator

import numpy as np
import pytest
from numpy import s_

import keratin as K

FLOATS = np.array([[1.5, 2.0], [3.0, 0.5]], np.float32), np.array([[2, 2], [1, 4]], np.float32)
INTEGERS = np.array([[7, -3], [2, 5]], np.int32), np.array([[2, 2], [1, 3]], np.int32)
CUBE = np.arange(120, dtype=np.float32).reshape(2, 3, 4, 5)


def assert_same(tensor, expected):
    np.testing.assert_array_equal(K.eval(tensor), expected, strict=True)


@pytest.mark.parametrize(
    ("name", "operands"),
    [(name, FLOATS) for name in ["add", "sub", "mul", "truediv", "pow", "matmul"]]
    + [(name, FLOATS) for name in ["lt", "le", "gt", "ge", "eq", "ne"]]
    + [(name, INTEGERS) for name in ["floordiv", "mod", "and_", "or_", "xor", "lshift", "rshift"]],
)
def test_binary_operators_take_an_array_on_either_side(name, operands):
    apply, (a, b) = getattr(operator, name), operands
    x, y = K.constant(a, a.dtype), K.constant(b, b.dtype)
    for got in K.function([], [apply(x, y), apply(x, b), apply(a, y)])([]):
        np.testing.assert_allclose(got, apply(a, b), rtol=1e-6)
        assert got.dtype == apply(a, b).dtype


def test_unary_operators():
    a = INTEGERS[0]
    for apply in (operator.neg, operator.pos, operator.abs, operator.invert):
        assert_same(apply(K.constant(a, "int32")), apply(a))


def test_numbers_and_arrays_take_the_dtype_of_the_tensor():
    assert_same(1 - K.constant([0.25], "float16"), np.float16([0.75]))
    assert_same(K.constant([1], "float64") * 0.1, np.float64([0.1]))
    assert_same(K.constant([1]) + np.array([2.0]), np.float32([3]))
    assert_same(K.constant([1], "int64") + (2**62 + 1), np.int64([2**62 + 2]))
    assert_same(K.where([True, False], 1, 0.5), np.float32([1, 0.5]))
    assert_same(K.gather(K.constant([5, 6]), [1]), np.float32([6]))


def test_labels_keep_their_own_dtype():
    logits = K.cast(K.one_hot([2049], 2050) * 100, "float16")
    assert K.eval(K.sparse_categorical_crossentropy([2049], logits, from_logits=True)) == 0


@pytest.mark.parametrize("other", [0.5, [0.5], 300, [300]])
def test_a_value_that_the_dtype_cannot_hold_is_refused(other):
    with pytest.raises(K.Error):
        K.constant([1], "uint8") + other


@pytest.mark.parametrize(
    "key",
    [
        s_[1],
        s_[-1, 2],
        s_[:, 1:],
        s_[..., ::-2],
        s_[None, 0, ..., None, 1:-1],
        s_[5:, : 2**70],
        s_[np.int64(1), np.int32(1) :],
        s_[[1, 0, 1]],
        s_[:, [[0, -1]], 1:3],
        s_[None, ..., [4, 0]],
        s_[:, [0, 2], [1, 3]],
        s_[:, [[0], [2]], :, [1, 3, 4]],
        s_[0, :, [1, 2]],
        s_[[0, 1], ..., 2],
        s_[:, np.array([True, False, True])],
        s_[CUBE[..., 0, 0] > 30],
        s_[[]],
        (),
    ],
    ids=lambda key: " ".join(str(key).split()),
)
def test_indexing(key):
    assert_same(K.constant(CUBE)[key], CUBE[key])


def test_indexing_by_a_tensor_has_a_gradient():
    x, i = K.variable([1, 2, 3]), K.placeholder((None,), dtype="int32")
    values, gradient = K.function([i], [x[i], *K.gradients(x[i], x)])([[2, 0, 2]])
    assert values.tolist() == [3, 1, 3]
    assert gradient.tolist() == [1, 0, 2]


def test_bad_indices():
    x = K.constant([1, 2, 3])
    for key in (1.5, "a", x, np.array([True, False])):
        with pytest.raises(IndexError):
            x[key]
    for key in (3, s_[0, 0], s_[::0]):
        with pytest.raises(ValueError):
            x[key]


def test_a_tensor_is_not_silently_computed():
    x = K.constant([1, 2])
    for convert in (bool, np.asarray, K.constant):
        with pytest.raises(TypeError):
            convert(x)
    assert [K.eval(element) for element in x] == [1, 2]


def test_a_node_has_one_python_object():
    w = K.variable([1], name="w")
    assert K.trainable_variables()[0] is w
    assert repr(w) == "<keratin.Tensor 'w' shape=(1,) dtype=float32>"


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "uint64", "float16", "float64"])
def test_values_go_in_and_out(dtype):
    value = np.arange(6).reshape(2, 3).astype(dtype).T
    v = K.variable(value, dtype)
    assert_same(v, value)
    K.set_value(v, value[::-1])
    np.testing.assert_array_equal(K.get_value(v), value[::-1], strict=True)
    with pytest.raises(K.Error, match="shape"):
        K.set_value(v, value.T)


def test_bfloat16_needs_no_numpy_type():
    v = K.variable([1 + 2**-10, 3], "bfloat16")
    assert v.dtype == "bfloat16"
    assert_same(K.cast(v * [1, 2], "float32"), np.float32([1, 6]))


def test_rank_0_gives_a_numpy_scalar():
    assert type(K.eval(K.constant(2))) is np.float32
    assert type(K.get_value(K.variable(2))) is np.float32


def test_unknown_sizes_stand_in_shapes():
    x = K.placeholder((None, None, 2))
    batch, time, _ = K.shape(x)
    outputs = [
        K.reshape(x, (batch * time, -1)),
        K.reshape(x, K.stack([-1, batch])),
        K.ones(K.shape(x)[:2]),
        K.random_normal(K.shape(x)),
        x[:, : time // 2],
        K.arange(time - 1),
        K.cast(batch, "float32") * 0.5,
    ]
    *arrays, steps, half = K.function([x], outputs)([np.zeros((3, 5, 2))])
    assert [a.shape for a in arrays] == [(15, 2), (10, 3), (3, 5), (3, 5, 2), (3, 2, 2)]
    assert (steps.tolist(), half) == ([0, 1, 2, 3], 1.5)
    with pytest.raises(TypeError, match="a tensor is no size"):
        K.reshape(x, K.placeholder((2,), dtype="int32"))


def test_functions_whose_arguments_differ_from_c():
    a = np.float32([[3, 1, 2], [0, 5, 4]])
    x = K.constant(a)
    assert_same(K.pad(x, [(0, 1), (2, 0)], "edge"), np.pad(a, [(0, 1), (2, 0)], "edge"))
    assert_same(
        K.pad(x, [(1, 0), (0, 1)], constant_values=7),
        np.pad(a, [(1, 0), (0, 1)], constant_values=7),
    )
    assert_same(K.split(x, 3, axis=1)[2], a[:, 2:])
    assert_same(K.split(x, [1, -1], axis=1)[1], a[:, 1:])
    assert_same(K.argmax(x, None), a.argmax(0))
    assert_same(K.top_k(x, 2)[1], np.int64([[0, 2], [1, 2]]))
    assert_same(K.arange(0.5, 2), np.float32([0.5, 1.5]))
    assert_same(K.prim.reduce(x, [1], "max"), a.max(1))
