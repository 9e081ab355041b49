"""A bounded while_loop costs what its real steps cost."""

import numpy as np
import pytest
from counting import count, count_and_check

import keratin as K


def settle(x, w, most, steps=5):
    start = K.constant(0, "int32")
    return K.while_loop(
        lambda i, h: i < steps, lambda i, h: [i + 1, K.tanh(h @ w / 8 - x) * h], [start, x], most
    )[1]


def derivatives(order, most, steps=5):
    x, w = inputs = [K.placeholder((4, 8)), K.placeholder((8, 8))]
    outputs = [settle(x, w, most, steps)]
    for _ in range(order):
        outputs = K.gradients(sum(K.sum(K.square(y)) for y in outputs), inputs)
    return K.function(inputs, outputs)


@pytest.mark.parametrize("order", [0, 1, 2])
def test_the_work_does_not_depend_on_the_maximum(order):
    tight = count_and_check(derivatives(order, 8))
    loose = count(derivatives(order, 800))
    assert loose.work == tight.work
    np.testing.assert_array_equal(loose.outputs[0], tight.outputs[0])


def test_without_a_gradient_neither_does_the_memory():
    assert count(derivatives(0, 100_000)).memory == count(derivatives(0, 8)).memory


@pytest.mark.parametrize(("most", "steps"), [(4, 0), (4, 4), (4, 9), (1, 9), (0, 9)])
def test_it_ends_at_the_condition_or_the_maximum(most, steps):
    count_and_check(derivatives(2, most, steps))


def test_the_condition_is_not_tested_after_the_last_step():
    flags, start = K.placeholder((3,)), K.constant(0, "int32")
    steps = K.while_loop(lambda i: K.gather(flags, i) > 0, lambda i: [i + 1], [start], 3)
    assert count(K.function([flags], steps)).outputs == [3]


@pytest.mark.parametrize("outer", ["scan", "while", "cond"])
def test_one_inside_another_region_has_the_right_gradient(outer):
    x, w = inputs = [K.placeholder((4, 8)), K.placeholder((8, 8))]
    start = K.constant(0, "int32")
    if outer == "scan":
        y = K.scan(lambda h, n: (settle(h, w, 4, n) + x, None), x, K.arange(3))[0]
    elif outer == "while":
        _, y = K.while_loop(
            lambda i, h: i < 3, lambda i, h: [i + 1, settle(h, w, 4, i) + x], [start, x], 5
        )
    else:
        y = K.cond(x[0, 0] > 0, lambda: settle(x, w, 4, 2), lambda: x)
    count_and_check(K.function(inputs, [y, *K.gradients(K.sum(K.square(y)), inputs)]))
