"""Ten times the job may take about ten times the work and the memory, forward and backward."""

import pytest
from counting import count, count_and_check

import keratin as K

SMALL, LARGE, WIDTH = 40, 400, 32
MOST_GROWTH = 13


def assert_linear(build):
    small = count_and_check(build(SMALL))
    K.clear_session()
    large = count(build(LARGE))
    assert large.work <= MOST_GROWTH * small.work
    assert large.memory <= MOST_GROWTH * max(small.memory, 4 * SMALL * WIDTH)


def with_gradient(inputs, y):
    floats = [x for x in inputs if "float" in x.dtype]
    return K.function(inputs, [y, *K.gradients(K.sum(K.square(K.cast(y, "float32"))), floats)])


def rows_of(x):
    return K.int_shape(x)[0]


def scattered(combiner):
    return lambda x, rows: K.prim.scatter(x, rows, K.tanh(x), 0, combiner)


def folded(x, rows):
    windows = K.prim.windows(x, 0, [3], [1], [1])
    return K.prim.fold(K.tanh(windows), K.int_shape(x), 0, [3], [1], [1])


# Each is given a table of n rows, and n numbers of rows.
PRIMITIVES = {
    "elementwise": lambda x, rows: K.tanh(x) * x,
    "reshape": lambda x, rows: K.reshape(K.exp(x), (-1, 8)),
    "broadcast": lambda x, rows: x * x[0],
    "transpose": lambda x, rows: K.transpose(x),
    "reverse": lambda x, rows: K.reverse(x, 0) * x,
    "slice": lambda x, rows: x[1::2] * x[::2],
    "windows and fold": folded,
    "pad": lambda x, rows: K.prim.pad(x, x[0, 0], [1, 0], [2, 0], [1, 0]),
    "concatenate": lambda x, rows: K.concatenate([x, K.exp(x[1:])], 0),
    "gather": lambda x, rows: K.gather(x, rows),
    "sum": lambda x, rows: K.sum(x, 0),
    "product": lambda x, rows: K.prod(x, 0),
    "maximum": lambda x, rows: K.max(x, 0),
    "running sum": lambda x, rows: K.cumsum(x, 0),
    "running product": lambda x, rows: K.cumprod(x, 0),
    "running maximum": lambda x, rows: K.prim.cumulative(x, 0, "max"),
    "dot": lambda x, rows: K.transpose(x) @ x,
    "scatter add": scattered("add"),
    "scatter multiply": scattered("mul"),
    "scatter maximum": scattered("max"),
    "scatter replace": scattered("replace"),
    "argsort": lambda x, rows: K.gather(x, K.prim.argsort(x[:, 0], 0, False)),
    "cond": lambda x, rows: K.cond(rows[0] >= 0, lambda: K.tanh(x), lambda: x),
}


def table_and_rows(n, dtype="float32"):
    return [K.placeholder((n, WIDTH), dtype=dtype), K.placeholder((n,), dtype="int32")]


@pytest.mark.parametrize("name", PRIMITIVES)
@pytest.mark.parametrize("in_loop", [False, True], ids=["alone", "in a loop"])
def test_a_primitive_on_more_rows(name, in_loop):
    def build(n):
        x, rows = inputs = table_and_rows(n)
        if not in_loop:
            return with_gradient(inputs, PRIMITIVES[name](x, rows))

        def step(scale, _):
            return scale + 1e-3 * K.tanh(1e-3 * K.mean(PRIMITIVES[name](x * scale, rows))), None

        return with_gradient(inputs, K.scan(step, K.constant(1.0), rows[:3])[0])

    assert_linear(build)


def scan(step, first, rows):
    return K.scan(lambda carry, row: (step(carry, row), None), first, rows)[0]


def bounded_while(step, first, rows):
    def body(i, carry):
        return [i + 1, step(carry, K.gather(rows, i))]

    n, start = rows_of(rows), K.constant(0, "int32")
    return K.while_loop(lambda i, _: i < n, body, [start, first], 2 * n)[1]


def scan_of_branches(step, first, rows):
    return scan(lambda h, row: K.cond(row > 1, lambda: step(h, row), lambda: h), first, rows)


def nested_scans(step, first, rows):
    return scan(lambda h, pair: scan(step, h, pair), first, K.reshape(rows, (-1, 2)))


LOOPS = [scan, bounded_while, scan_of_branches, nested_scans]


def block_at(x, row):
    return K.dynamic_slice(x, [row, row], (1, 8))[0]


# Each reads about one row of the table.
READS = {
    "gather": K.gather,
    "two gathers": lambda x, row: K.gather(x, row) * K.gather(x, row + 1),
    "gather of a reshape": lambda x, row: K.gather(K.reshape(x, (-1, 2, 16)), row)[0, 0],
    "points": lambda x, row: K.gather_nd(x, K.stack([row, row])),
    "dynamic slice": lambda x, row: K.tile(block_at(x, row), [4]),
    "slices": lambda x, row: x[3] * x[5] + x[1, 2],
    "gather of a transpose": lambda x, row: K.take(K.transpose(x), row, axis=1),
    "gather of a cast": lambda x, row: K.cast(K.gather(K.cast(x, "float64"), row), "float32"),
    "gather of a scaled table": lambda x, row: K.gather(x * 2, row),
}


@pytest.mark.parametrize("name", READS)
@pytest.mark.parametrize("loop", LOOPS)
def test_more_steps_that_read_a_longer_table(loop, name):
    def build(n):
        x, rows = inputs = table_and_rows(n)
        first = K.full((WIDTH,), 0.0)
        return with_gradient(
            inputs, loop(lambda h, row: K.tanh(h - READS[name](x, row)), first, rows)
        )

    assert_linear(build)


def next_row(x, row):
    return K.scatter_update(x, row + 1, K.tanh(K.gather(x, row)))


# Each changes about one row of the table.
WRITES = {
    "add": lambda x, row: K.scatter_add(x, K.stack([row, row]), K.full((2, WIDTH), 0.5, x.dtype)),
    "from another row": next_row,
    "twice": lambda x, row: next_row(next_row(x, row), row + 2),
    "from a fixed row": lambda x, row: K.scatter_add(x, row + 1, x[0] / 8),
    "block": lambda x, row: K.dynamic_update_slice(x, [row, row], K.tanh(block_at(x, row))[None]),
    "nothing": lambda x, row: x,
}


@pytest.mark.parametrize("name", WRITES)
@pytest.mark.parametrize("loop", LOOPS)
def test_more_steps_that_update_a_longer_table(loop, name):
    def build(n):
        x, rows = inputs = table_and_rows(n)
        return with_gradient(inputs, loop(WRITES[name], x, rows))

    assert_linear(build)


def recurrence(pieces):
    h = 0.0
    for piece in pieces:
        h = K.tanh(h - piece)
    return h


def updated_in_turn(x, rows):
    for i in range(rows_of(x) // 4):
        x = next_row(x, rows[i])
    return x


def every_fourth(x):
    return range(0, rows_of(x) - 3, 4)


UNROLLED = {
    "unstack": lambda x, rows: recurrence(K.unstack(K.reshape(x, (4, -1, WIDTH)), 1)),
    "some rows": lambda x, rows: recurrence(x[i] for i in every_fourth(x)),
    "overlapping rows": lambda x, rows: recurrence(x[i // 2 : i // 2 + 3] for i in every_fourth(x)),
    "blocks": lambda x, rows: recurrence(x[i : i + 4 : 2, 3:9] for i in every_fourth(x)),
    "gathers": lambda x, rows: recurrence(K.gather(x, rows[i]) for i in every_fourth(x)),
    "points": lambda x, rows: recurrence(K.gather_nd(x, rows[i : i + 2]) for i in every_fourth(x)),
    "updates": updated_in_turn,
    "unequal parts": lambda x, rows: K.concatenate(
        [K.tanh(x[i : i + 1 + i % 3]) for i in every_fourth(x)], 0
    ),
}


@pytest.mark.parametrize("name", UNROLLED)
def test_more_nodes_on_a_longer_table(name):
    def build(n):
        inputs = table_and_rows(n)
        return with_gradient(inputs, UNROLLED[name](*inputs))

    assert_linear(build)
