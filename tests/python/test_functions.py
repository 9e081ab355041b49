"""Calling functions: shapes, variables, memory, errors and threads."""

import gc
import subprocess
import threading
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import keratin as K


def test_an_unknown_size_may_change_from_call_to_call():
    x, y = K.placeholder((None, 2)), K.placeholder(ndim=2)
    add = K.function([x, y], [x + y])
    for rows in (3, 1, 0, 3):
        a = np.arange(rows * 2).reshape(rows, 2)
        np.testing.assert_array_equal(add([a, a])[0], 2 * a)
    for bad in ([np.ones((3, 2)), np.ones((4, 2))], [np.ones(2), np.ones(2)], [np.ones((3, 2))]):
        with pytest.raises(K.Error):
            add(bad)


def test_inputs_and_outputs_are_nests():
    x, y = K.placeholder((2,)), K.placeholder(())
    f = K.function({"y": y, "x": x}, {"sum": K.sum(x), "rest": (y, None)})
    assert f({"x": [1, 2], "y": 5}) == {"sum": 3, "rest": (5, None)}


def test_functions_made_at_different_times_share_variables():
    v = K.variable(1)
    double = K.function([], [v], updates=[(v, v * 2)])
    assert double([]) == [1]
    w = K.variable(10)
    add = K.function([], [], updates=[K.update_add(v, w)])
    add([])
    assert double([]) == [12]
    K.set_value(v, 3)
    assert double([]) == [3]
    assert K.get_value(v) == 6


def test_a_failed_call_changes_no_variable():
    v, i = K.variable([1, 2]), K.placeholder((), dtype="int32")
    f = K.function([i], [K.gather(v, i)], updates=[(v, v + 1)])
    with pytest.raises(K.Error):
        f([2])
    assert f([1]) == [2]


def test_the_learning_phase():
    y = K.in_train_phase(lambda: K.constant(1), 0)
    fed, early = K.function([K.learning_phase()], y), K.function([], y)
    assert (fed([1]), fed([0]), K.eval(y)) == (1, 0, 0)
    assert K.function([], y, training=True)() == 1
    assert K.eval(K.in_test_phase(y + 5, y, training=False)) == 5
    K.set_learning_phase(1)
    assert (K.learning_phase(), K.eval(y), K.function([], y)(), early()) == (1, 1, 1, 0)
    with pytest.raises(ValueError):
        K.set_learning_phase(2)


def test_python_copies_neither_inputs_nor_outputs():
    x = K.placeholder((1 << 18,))
    f, value = K.function([x], x + 1), np.ones(1 << 18, np.float32)
    tracemalloc.start()
    result = f([value])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < value.nbytes / 10
    assert (result == 2).all()


def test_results_are_independent_and_outlive_the_graph():
    v = K.variable([1, 2, 3])
    f = K.function([], v, updates=[(v, v + 1)])
    first, second = f()[1:], f()
    second[:] = 0
    assert K.get_value(v).tolist() == [3, 4, 5]
    graph = weakref.ref(v.graph)
    del v, f
    K.clear_session()
    gc.collect()
    assert graph() is None
    assert first.tolist() == [2, 3]


def test_tensors_keep_their_graph_alive():
    old = K.variable([1, 2])
    K.clear_session()
    gc.collect()
    assert K.eval(old * [2, 3] + 1).tolist() == [3, 7]
    with pytest.raises(K.Error, match="another graph"):
        old + K.constant(1)


def test_the_session_goes_on_after_an_error():
    x = K.constant(np.ones((2, 3)))
    with pytest.raises(K.Error, match=r"dot in 'head'.*f32\[2,3\]"), K.name_scope("head"):
        K.dot(x, x)
    with pytest.raises(K.Error, match="padding: 'full' is not one of valid, same, causal"):
        K.conv2d(x, x, padding="full")
    with pytest.raises(K.Error, match="float33"):
        K.cast(x, "float33")
    with pytest.raises(K.Error):
        K.eval(K.placeholder((2,)))
    with pytest.raises(K.Error):
        K.exp(None)
    with pytest.raises(TypeError):
        K.sum(x, axis=0.5)
    assert K.eval(K.sum(x)) == 6


def test_threads_share_a_session():
    count = K.variable(0)
    step = K.function([], [], updates=[K.update_add(count, 1)])

    def work(n):
        for _ in range(50):
            step([])
            with pytest.raises(K.Error, match=f"no axis {n + 1}"):
                K.sum(count, axis=n + 1)
        return K.eval(K.constant(n) * 2)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [0, 2, 4, 6]
    assert K.get_value(count) == 200


def test_a_second_thread_waits_for_a_running_call():
    x = K.constant(1)
    other = threading.Thread(target=lambda: x + 1)

    def start_other(value):
        other.start()
        other.join(0.1)
        return np.bool_(other.is_alive())

    (was_waiting,) = K.host_call(start_other, [x], [("bool", ())])
    assert K.eval(was_waiting)
    other.join()


@pytest.mark.parametrize("optimizer", [K.sgd, K.rmsprop, K.adam, K.adamw])
def test_an_optimizer_takes_a_loss_or_gradients(optimizer):
    a, b, frozen = K.variable([1, -2]), K.variable([1, -2]), K.variable(1, trainable=False)
    loss = K.sum(a * a + b * b) * frozen
    updates = optimizer(loss, [a], learning_rate=0.1, name="first")
    updates += optimizer(K.gradients(loss, b), [b], learning_rate=K.constant(0.1))
    step = K.function([], loss, updates)
    assert step() > step()
    np.testing.assert_allclose(K.get_value(a), K.get_value(b), rtol=1e-6)
    assert K.get_value(K.optimizer_iterations("first")) == 2
    before = K.get_value(a)
    K.set_learning_rate("first", 0)
    step()
    np.testing.assert_array_equal(K.get_value(a), before)


def test_optimizers_apply_constraints_and_refuse_unknown_options():
    w = K.variable([1, 3], constraint=lambda value: K.maximum(value, 0))
    K.function([], [], K.sgd(K.sum(w), learning_rate=2))()
    assert K.get_value(w).tolist() == [0, 1]
    with pytest.raises(TypeError, match="rate"):
        K.sgd(K.sum(w), rate=2)
    with pytest.raises(K.Error):
        K.set_learning_rate("nobody", 1)


def test_an_object_file_for_another_target(tmp_path):
    x, total = K.placeholder((K.named_size("frames"),), name="x"), K.placeholder((), name="total")
    count = K.function([x, total], [total + K.sum(x)], name="count", states=1)
    K.emit_object(tmp_path / "net", count, maxima={"frames": 5}, target="arm64-macos", emit="asm")
    header = (tmp_path / "net.h").read_text()
    assert "#define NET_COUNT_FRAMES_MAX 5" in header
    assert "net_count_reset" in header
    assert "_net_count:" in (tmp_path / "net.s").read_text()


def test_an_object_file(tmp_path):
    x = K.placeholder((K.named_size("batch", 8), K.named_size("width")), name="x")
    predict = K.function([x], [x * K.variable(2)], name="predict")
    K.emit_object(tmp_path / "net", predict, sizes={"width": 3})
    assert "#define NET_PREDICT_BATCH_MAX 8" in (tmp_path / "net.h").read_text()
    assert "T net_predict" in subprocess.check_output(["nm", tmp_path / "net.o"], text=True)
    with pytest.raises(K.Error, match="width"):
        K.emit_object(tmp_path / "net", predict)
