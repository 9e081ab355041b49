"""Tensors, variables, tracing and control flow. Expected values are worked out by hand."""

import copy
import pickle

import keras
import numpy as np
import pytest
from keras import ops
from numpy.testing import assert_allclose, assert_array_equal

import keras_keratin
import keratin
from keras_keratin import function, value_and_grad


def test_the_backend_has_its_own_name():
    assert keras.backend.backend() == "keratin"


def test_conversion_narrows_but_keeps_integers_whole():
    assert ops.convert_to_tensor(np.zeros(2)).dtype == "float32"
    assert ops.convert_to_tensor([1, 2]).dtype == "int32"
    assert ops.convert_to_tensor([2**40]).tolist() == [2**40]
    assert (ops.convert_to_tensor([1.0], "float64") + 1e-12).tolist() == [1 + 1e-12]
    with pytest.raises(ValueError, match="no tensors of"):
        ops.convert_to_tensor(["text"])


def test_a_tensor_keeps_its_value_when_its_source_changes():
    array = np.ones(2, "float32")
    tensor, variable = ops.convert_to_tensor(array), keras.Variable(array)
    before = variable.value
    array += 1
    function(lambda: variable.assign(variable * 3))()
    between = variable.value
    variable.assign([5, 6])
    assert [x.numpy().tolist() for x in (tensor, before, between, variable)] == [
        [1, 1],
        [1, 1],
        [3, 3],
        [5, 6],
    ]


def test_variables_copy_and_pickle():
    variable = keras.Variable([1.0, 2.0])
    for twin in copy.deepcopy(variable), pickle.loads(pickle.dumps(variable)):
        twin.assign_add([1, 1])
        assert_array_equal(twin, [2, 3])
    assert_array_equal(variable, [1, 2])


def test_a_function_sees_every_write_to_the_weights_that_it_packs():
    w, x = keras.Variable(np.ones((64, 64))), np.ones((32, 64), "float32")
    product, double = function(lambda x: ops.matmul(x, w)), function(lambda: w.assign(w * 2))
    assert_array_equal(product(x), 64)
    double()
    assert_array_equal(product(x), 128)
    w.assign(np.zeros((64, 64)))
    assert_array_equal(product(x), 0)


def test_a_traced_value_cannot_steer_python():
    with pytest.raises(TypeError, match="no value while it is being traced"):
        function(lambda x: 1 if x > 0 else 2)(np.float32(1))


def test_only_the_chosen_branch_assigns():
    a, b = keras.Variable(1.0), keras.Variable(10.0)
    step = function(lambda flag: ops.cond(flag, lambda: a.assign(a + 1), lambda: b.assign(b * a)))
    assert [float(step(np.bool_(flag))) for flag in (True, False, True)] == [2, 20, 3]
    assert (float(a), float(b)) == (3, 20)


@pytest.mark.parametrize("wrap", [function, lambda f: f])
def test_loops_carry_the_variables_that_they_assign(wrap):
    total = keras.Variable(0.0)

    def add_odd(i, count):
        ops.cond(i % 2 == 1, lambda: total.assign_add(ops.cast(i, "float32")), lambda: total)
        return count + 1

    assert int(wrap(lambda n: ops.fori_loop(0, n, add_odd, 0))(np.int32(6))) == 6
    assert float(total) == 1 + 3 + 5
    with keras.StatelessScope([(total, 100.0)]) as scope:
        ops.fori_loop(0, 4, add_odd, 0)
    assert (float(scope.get_current_value(total)), float(total)) == (104, 9)


def test_scans():
    x = np.arange(1.0, 5.0)
    carry, ys = ops.scan(lambda c, x: (c * x, {"before": c}), 1.0, x, reverse=True)
    assert (float(carry), ys["before"].tolist()) == (24, [24, 12, 4, 1])
    assert ops.associative_scan(ops.add, x).tolist() == [1, 3, 6, 10]
    limited = function(lambda n: ops.while_loop(lambda x: x < 100, lambda x: x * 2, 1, n))
    assert [int(limited(np.int32(n))) for n in (3, 50)] == [8, 128]


@pytest.mark.parametrize("wrap", [function, lambda f: f])
def test_gradients_by_variables_and_tensors(wrap):
    w, unused = keras.Variable([1.0, 2.0]), keras.Variable(5.0)

    def both(x):
        outside = w * 2
        loss = value_and_grad(lambda _, x: ops.sum(w * w * x + outside), argnums=(0, 1))
        return loss([w, unused], x)

    value, ((by_w, by_unused), by_x) = wrap(both)(np.array([3.0, 4.0]))
    assert float(value) == 3 + 16 + 6
    assert (by_w.tolist(), float(by_unused), by_x.tolist()) == ([6, 16], 0, [1, 4])


def test_eager_gradients_may_look_at_values():
    def bent(x):
        return x * x if x > 0 else -x

    assert [float(value_and_grad(bent)(x)[1]) for x in (3.0, -3.0)] == [6, -1]


def test_a_gradient_is_never_silently_lost_in_a_setting():
    with pytest.raises(TypeError, match="gets no gradient"):
        value_and_grad(lambda stop: ops.sum(ops.arange(0.0, stop)))(2.5)


def test_custom_gradient():
    @ops.custom_gradient
    def doubled_slope(x):
        return x * x, lambda upstream: upstream * 4 * x

    assert_allclose(value_and_grad(doubled_slope)(3.0), (9, 12))


def test_output_specs_keep_unknown_sizes():
    spec = keras.src.backend.compute_output_spec(
        lambda x: x[:, 1:, None] > 0, keras.KerasTensor((None, 4))
    )
    assert (spec.shape, spec.dtype) == ((None, 3, 1), "bool")


def test_the_one_device():
    with keras.device("cpu:0"), pytest.raises(ValueError, match="gpu"):
        keras.device("gpu:0")


def test_a_slice_of_fixed_length_may_start_at_a_traced_index():
    def windows(x, i):
        return x[i : i + 2], x[..., i + 1 : i + 4 : 2], x[0, None, i : i + 1]

    x, compiled = np.arange(60, dtype="float32").reshape(4, 3, 5), keras_keratin.function(windows)
    for i in np.int32([0, 1]):
        for found, wanted in zip(compiled(x, i), windows(x, i), strict=True):
            np.testing.assert_array_equal(found, wanted, strict=True)
    with pytest.raises(keratin.Error):
        compiled(x, np.int32(3))
