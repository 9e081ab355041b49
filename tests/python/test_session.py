"""Settings, scopes and random state."""

import numpy as np
import pytest

import keratin as K


def test_clear_session_keeps_the_settings_and_drops_the_rest():
    K.set_floatx("float64")
    K.set_epsilon(1e-3)
    K.set_image_data_format("channels_first")
    K.set_learning_phase(1)
    assert [K.get_uid("a"), K.get_uid("a"), K.get_uid()] == [1, 2, 1]
    K.clear_session()
    assert (K.floatx(), K.epsilon(), K.image_data_format()) == ("float64", 1e-3, "channels_first")
    assert K.get_uid("a") == 1
    assert K.is_tensor(K.learning_phase())
    assert K.variable([1]).dtype == "float64"


def test_dtype_rules():
    assert K.result_type("int8", "uint8") == "int16"
    assert K.result_type(np.float16, float) == "float16"
    assert K.result_type(bool, int) == "int32"
    assert [K.standardize_dtype(d) for d in (None, np.int8)] == ["float32", "int8"]
    assert K.standardize_shape([None, np.int64(2)]) == (None, 2)
    assert K.standardize_data_format(None) == "channels_last"
    assert K.is_float_dtype("bfloat16") and not K.is_int_dtype("bool")
    with pytest.raises(ValueError):
        K.standardize_shape([-2])


def test_is_keras_tensor():
    x, w = K.placeholder((2,)), K.ones((2,))
    assert [K.is_keras_tensor(t) for t in (x, x * w, w)] == [True, True, False]
    with pytest.raises(ValueError):
        K.is_keras_tensor(np.ones(2))


def test_name_scopes_close_after_an_exception():
    with pytest.raises(KeyError), K.name_scope("a"), K.name_scope("b") as path:
        assert (path, K.variable(0, name="v").name) == ("a/b", "a/b/v")
        raise KeyError
    with K.name_scope("a"):
        assert K.variable(0, name="v").name == "a_1/v"


def test_the_device_scope():
    with K.device_scope("cpu"):
        assert K.eval(K.constant(1)) == 1
    with pytest.raises(K.Error, match="gpu"), K.device_scope("gpu:0"):
        pass


def test_the_stateless_scope():
    v = K.variable([1, 2])
    with K.stateless_scope({v: [10, 20]}) as updates:
        assert K.in_stateless_scope()
        doubled = v * 2
        K.update_add(v, 1)
    assert K.eval(doubled).tolist() == [20, 40]
    assert K.eval(updates[v]).tolist() == [11, 21]
    assert K.get_value(v).tolist() == [1, 2]


def test_the_autocast_scope():
    v, kept = K.variable([1, 2]), K.variable(1, autocast=False)
    with K.autocast_scope("float16"):
        y = v * np.ones(2) + 1
        assert (K.autocast_dtype(), y.dtype) == ("float16", "float16")
        assert (kept * 2).dtype == "float32"
    assert K.gradients(y, v)[0].dtype == "float32"


def test_masks():
    x = K.constant([1, 0])
    mask = x > 0
    K.set_keras_mask(x, mask)
    assert K.get_keras_mask(x) is mask
    K.set_keras_mask(x, None)
    assert K.get_keras_mask(x) is None


def test_what_draws_afresh():
    fresh = K.random_uniform((8,), seed=1)
    once = K.random_uniform_variable((8,), 0, 1, seed=1)
    keyed = K.stateless_random_normal([1, 2], (8,))
    draw = K.function([], [fresh, once, keyed])
    assert [np.array_equal(a, b) for a, b in zip(draw(), draw(), strict=True)] == [
        False,
        True,
        True,
    ]


def test_dropout_shares_its_mask_along_an_axis():
    y = K.eval(K.dropout(K.ones((64, 3)), 0.5, noise_shape=(None, 1)))
    assert {tuple(row) for row in y} == {(0, 0, 0), (2, 2, 2)}
