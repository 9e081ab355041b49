"""A child that is forked while other threads use Keratin."""

import os
import signal
import threading

import numpy as np
import pytest

import keratin as K
from keratin import _locks
from keratin.extend import Module, new_lock

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def holds_in_child(check):
    child = os.fork()
    if not child:
        try:
            signal.alarm(60)
            os._exit(not check())
        finally:
            os._exit(2)
    return os.waitpid(child, 0)[1] == 0


def as_function(function):
    return function


@pytest.mark.parametrize("prepare", [as_function, Module])
def test_the_child_gets_whole_calls(prepare):
    x = K.placeholder((96, 96))
    first, second = K.zeros((96, 96)), K.zeros((96, 96))
    updates = [K.update_add(first, x @ x), K.update_add(second, x @ x)]
    step = prepare(K.function([x], [K.max(K.abs(first - second))], updates))
    ones, done = np.ones((96, 96), "float32"), threading.Event()

    def serve():
        while not done.is_set():
            step([ones])

    step([ones])
    server = threading.Thread(target=serve)
    server.start()
    try:
        assert all(holds_in_child(lambda: step([ones])[0] == 0) for _ in range(5))
    finally:
        done.set()
        server.join()


@pytest.mark.parametrize("order", [1, -1])
def test_locks_may_nest_in_either_order(order, monkeypatch):
    monkeypatch.setattr(_locks, "_TURN_SECONDS", 0.01)
    outer, inner = [new_lock(), new_lock()][::order]
    has_outer, may_go_on = threading.Event(), threading.Event()

    def nest():
        with outer:
            has_outer.set()
            may_go_on.wait()
            with inner:
                pass

    thread = threading.Thread(target=nest)
    thread.start()
    has_outer.wait()
    threading.Timer(0.05, may_go_on.set).start()
    assert holds_in_child(lambda: not _locks.was_abandoned(outer) and outer.acquire())
    thread.join()


@pytest.mark.parametrize("prepare", [as_function, Module])
def test_a_call_that_waits_for_the_fork_is_an_error_in_the_child(prepare, monkeypatch):
    monkeypatch.setattr(_locks, "_PATIENCE_SECONDS", 0)
    monkeypatch.setattr(_locks, "_TURN_SECONDS", 0.01)
    has_begun, has_forked = threading.Event(), threading.Event()

    def wait(value):
        has_begun.set()
        has_forked.wait()
        return value

    x = K.placeholder(())
    f = prepare(K.function([x], K.host_call(wait, [x], [("float32", ())])))
    one = np.ones((), "float32")

    def refuses():
        with pytest.raises(K.Error, match=r"forked|another call"):
            f([one])
        return True

    caller = threading.Thread(target=f, args=([one],))
    caller.start()
    has_begun.wait()
    try:
        assert holds_in_child(refuses)
    finally:
        has_forked.set()
        caller.join()
    assert f([one])[0] == 1
