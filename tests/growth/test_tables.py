"""Scatters cost by their updates, and concatenations by their elements."""

import numpy as np
import pytest
from counting import count, count_and_check, random_inputs

import keratin as K

ROWS, WIDTH = 2048, 16
TABLE_BYTES = 4 * ROWS * WIDTH


def rows_and_updates(shape=(24,)):
    return [K.placeholder(shape, dtype="int32"), K.placeholder((*shape, WIDTH))]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("combiner", ["add", "mul"])
@pytest.mark.parametrize("shape", [(), (40,), (5, 8)])
def test_a_scatter_of_halves_rounds_once_and_spares_the_table(dtype, combiner, shape):
    table = K.variable(np.full((ROWS, WIDTH), 3.0), dtype=dtype)
    rows, updates = inputs = rows_and_updates(shape)
    scattered = K.prim.scatter(table, rows, K.cast(updates, dtype), 0, combiner)
    count_and_check(K.function(inputs, [K.cast(scattered, "float32")]), tolerance=0)
    assert count(K.function(inputs, [], [(table, scattered)])).work < TABLE_BYTES / 2


def pair(x, rows, updates):
    return K.scatter_add(K.scatter_update(x, rows, updates), rows + 1, updates)


def loop(x, rows, updates):
    return K.scan(lambda x, row: (K.scatter_add(x, row, updates[0]), None), x, rows)[0]


def branch(x, rows, updates):
    return K.cond(rows[0] >= 0, lambda: K.prim.scatter(x, rows, updates, 0, "add"), lambda: x)


def quiet_loop(x, rows, updates):
    def step(x, row):
        return K.prim.scatter(x, row, updates[0], 0, "add"), None

    return K.scan(step, x, rows)[0]


@pytest.mark.parametrize("update", [pair, quiet_loop, branch])
@pytest.mark.parametrize("home", ["variable", "state"])
def test_a_run_of_updates_stays_in_its_table(update, home):
    inputs = rows_and_updates()
    if home == "state":
        table = K.placeholder((ROWS, WIDTH))
        counts = count_and_check(K.function([*inputs, table], [update(table, *inputs)], states=1))
    else:
        table = K.ones((ROWS, WIDTH))
        expected = K.function(inputs, [update(table, *inputs)])(random_inputs(inputs))[0]
        counts = count(K.function(inputs, [], [(table, update(table, *inputs))]))
        np.testing.assert_allclose(K.get_value(table), expected, rtol=1e-6)
    assert counts.work < TABLE_BYTES / 4
    assert counts.memory < TABLE_BYTES / 4


@pytest.mark.parametrize("update", [pair, loop, quiet_loop, branch])
def test_a_failure_after_a_run_of_updates_changes_nothing(update, monkeypatch):
    monkeypatch.setenv("KERATIN_EVAL", "jit")
    table, inputs = K.ones((ROWS, WIDTH)), rows_and_updates()
    updated = update(table, *inputs)
    read = K.gather(updated, inputs[0])
    f = K.function(inputs, [K.prim.check(read, read < 0, "too large")], [(table, updated)])
    with pytest.raises(K.Error, match="too large"):
        f(random_inputs(inputs))
    np.testing.assert_array_equal(K.get_value(table), 1)


def test_a_table_between_two_scatters_keeps_its_value():
    table, (rows, updates) = K.placeholder((64, WIDTH)), rows_and_updates()
    first = K.scatter_add(table, rows, updates)
    second = K.scatter_add(first, rows, updates)
    count_and_check(K.function([table, rows, updates], [first, second]))
    count_and_check(K.function([table, rows, updates], [second * first]))


def test_descent_through_two_gathers_touches_only_their_rows():
    table, rows = K.ones((ROWS, WIDTH)), K.placeholder((24,), dtype="int32")
    loss = K.sum(K.gather(table, rows) * K.gather(table, rows + 1))
    step = table - 0.1 * K.gradients(loss, [table])[0]
    count_and_check(K.function([rows], [step]))
    assert count(K.function([rows], [], [(table, step)])).work < TABLE_BYTES / 4


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_a_gather_in_a_loop_goes_through_a_transpose_and_a_scale(axis):
    x, rows = inputs = [K.placeholder((20, 21, 22)), K.placeholder((3, 2, 2), dtype="int32")]

    def read(rows):
        return K.take(K.permute_dimensions(x, (1, 2, 0)) * 3, rows, axis=axis)

    looped = K.sum(K.square(K.map_fn(read, rows)))
    unrolled = sum(K.sum(K.square(read(rows[i]))) for i in range(3))
    f = K.function(inputs, [looped, *K.gradients(looped, [x]), *K.gradients(unrolled, [x])])
    np.testing.assert_allclose(*count_and_check(f).outputs[1:], rtol=1e-5)


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("sizes", [[2] * 40, [1, 0, 3, 2] * 10], ids=["equal", "unequal"])
def test_a_concatenation_of_many_parts_moves_each_element_once(axis, sizes):
    parts = [K.placeholder([size if i == axis else 5 for i in range(3)]) for size in sizes]
    counts = count_and_check(K.function(parts, [K.concatenate(parts, axis)]), tolerance=0)
    assert counts.work == 2 * counts.outputs[0].nbytes
