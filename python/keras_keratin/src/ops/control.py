"""Branches and loops. Unlike libkeratin's, their bodies may assign variables."""

from collections.abc import Callable, Sequence
from typing import Any

from keras.src import backend, tree

import keratin
from keras_keratin.src.function import in_graph
from keras_keratin.src.tensor import Origin, Tensor
from keras_keratin.src.trace import current_trace
from keras_keratin.src.variable import value_tables
from keratin import Size, Tensor as Node


class Boundary:
    """The edge of a branch or of a loop's body, which the variables that it assigns have to cross.

    Those are known only once the body is traced, so it is traced again if it assigned others.
    """

    def __init__(self) -> None:
        trace = current_trace()
        assert trace
        self.trace = trace
        self._variables: dict[int, Any] = {}
        self._missed: dict[int, Any] = {}

    def build(self, construct: Callable[[list[Node]], tuple[Any, Sequence[Node]]]) -> Any:
        """`construct` takes the variables' values, and returns its result and their last values."""
        while True:
            result, state = construct(self._state())
            if not self._missed:
                self._assign(state)
                return result
            self._variables, self._missed = self._variables | self._missed, {}

    def run(self, state: Sequence[Node], body: Callable[[], Any]) -> tuple[Any, list[Node]]:
        """Traces `body` from the variables' values `state`. Returns its result and the new ones."""
        tables, origin = value_tables(), self.trace.origin
        saved = [table.copy() for table in tables]
        self.trace.origin = Origin.RUN_TIME
        try:
            self._assign(state)
            result = body()
            for table, before in zip(tables, saved, strict=True):
                for key, value in table.items():
                    if key not in self._variables and value is not before.get(key):
                        self._missed[key] = self.trace.assigned[key]
            return result, self._state()
        finally:
            self.trace.origin = origin
            for table, before in zip(tables, saved, strict=True):
                table.clear()
                table.update(before)

    def _state(self) -> list[Node]:
        return [self.trace.node(variable.uncast_value()) for variable in self._variables.values()]

    def _assign(self, state: Sequence[Node]) -> None:
        for variable, node in zip(self._variables.values(), state, strict=True):
            variable.assign(Tensor(node, self.trace.origin))

    def nodes(self, nest: Any, like: Sequence[Node] = ()) -> list[Node]:
        """The leaves of a nest, None aside. Python numbers take the dtypes of `like`."""
        leaves = [x for x in tree.flatten(nest) if x is not None]
        dtypes: list[Any] = (
            [x.dtype for x in like] if len(like) == len(leaves) else [None] * len(leaves)
        )
        return [
            self.trace.node(
                backend.ops.convert_to_tensor(x, d if isinstance(x, int | float) else None)
            )
            for x, d in zip(leaves, dtypes, strict=True)
        ]

    def pack(self, nest: Any, nodes: Sequence[Node]) -> Any:
        """The inverse of `nodes`."""
        tensors = (Tensor(node, self.trace.origin) for node in nodes)
        leaves = [None if x is None else next(tensors) for x in tree.flatten(nest)]
        return tree.pack_sequence_as(nest, leaves)


def cond(pred: Any, true_fn: Callable[[], Any], false_fn: Callable[[], Any]) -> Any:
    pred = backend.ops.convert_to_tensor(pred)
    if pred.is_known:
        return true_fn() if pred else false_fn()
    edge = Boundary()
    condition = edge.trace.node(pred.reshape(()))

    def construct(state: list[Node]) -> tuple[Any, Sequence[Node]]:
        sides: list[tuple[Any, list[Node]]] = []

        def branch(body: Callable[[], Any]) -> Any:
            result, new_state = edge.run(state, body)
            sides.append((result, edge.nodes(result, sides[0][1] if sides else ())))
            return sides[-1][1], new_state, condition  # libkeratin wants at least one result

        results, state, _ = keratin.cond(
            condition, lambda: branch(true_fn), lambda: branch(false_fn)
        )
        return edge.pack(sides[0][0], results), state

    return edge.build(construct)


def switch(index: Any, branches: Sequence[Callable[..., Any]], *operands: Any) -> Any:
    if len(branches) == 1:
        return branches[0](*operands)
    index, half = backend.ops.convert_to_tensor(index, "int32"), len(branches) // 2
    return cond(
        index < half,
        lambda: switch(index, branches[:half], *operands),
        lambda: switch(index - half, branches[half:], *operands),
    )


@in_graph
def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: Any = None,
    reverse: bool = False,
    unroll: bool | int = 1,
) -> tuple[Any, Any]:
    """`unroll` has no effect: a loop stays a loop."""
    if not callable(f):
        raise TypeError(f"`f` should be a callable. Received: f={f}")
    if not isinstance(unroll, int) or (unroll < 1 and unroll is not False):
        raise ValueError(f"`unroll` must be an positive integer or boolean. Received: {unroll}")
    edge = Boundary()
    sequences = edge.nodes(xs)
    if not sequences and length is None:
        raise ValueError("Got no `xs` to scan over and `length` not provided.")
    if isinstance(length, Tensor):
        length = length.contents if isinstance(length.contents, Size) else int(length)

    def construct(state: list[Node]) -> tuple[Any, Sequence[Node]]:
        layouts = []

        def step(carried: Any, elements: list[Node]) -> Any:
            carries, state = carried
            (carry, y), state = edge.run(
                state, lambda: f(edge.pack(init, carries), edge.pack(xs, elements))
            )
            layouts.append(y)
            return (edge.nodes(carry, carries), state), edge.nodes(y)

        first = edge.nodes(init), state
        (carries, state), ys = keratin.scan(step, first, sequences, length, reverse)
        return (edge.pack(init, carries), edge.pack(layouts[0], ys)), state

    return edge.build(construct)


def map(f: Callable[[Any], Any], xs: Any) -> Any:
    return scan(lambda _, x: (None, f(x)), None, xs)[1]


def vectorized_map(function: Callable[[Any], Any], elements: Any) -> Any:
    return map(function, elements)


@in_graph
def associative_scan(
    f: Callable[[Any, Any], Any], elems: Any, reverse: bool = False, axis: int = 0
) -> Any:
    """A plain scan, which on a CPU is less work than the tree."""
    if not callable(f):
        raise TypeError(f"`f` should be a callable. Received: f={f}")
    numpy, each = backend.ops.numpy, tree.map_structure
    rows = each(lambda x: numpy.moveaxis(x, axis, 0), elems)
    lengths = [x.shape[0] for x in tree.flatten(rows)]
    if len({*lengths}) > 1:
        raise ValueError(f"associative_scan needs inputs with the same first dimension: {lengths}")

    def step(total: Any, row: Any) -> tuple[Any, Any]:
        operands = [each(lambda x: numpy.expand_dims(x, axis), nest) for nest in (total, row)]
        total = each(lambda x: numpy.squeeze(x, axis), f(*operands))
        return total, total

    if lengths[0] == 0:
        return each(backend.ops.convert_to_tensor, elems)
    rows = each(lambda x: x[::-1], rows) if reverse else rows
    _, rest = scan(step, each(lambda x: x[0], rows), each(lambda x: x[1:], rows))
    totals = each(lambda x, others: numpy.concatenate([x[:1], others]), rows, rest)
    return each(lambda x: numpy.moveaxis(x[::-1] if reverse else x, 0, axis), totals)


@in_graph
def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Any,
    maximum_iterations: Any = None,
) -> Any:
    """It has a gradient only with a `maximum_iterations` that is known while tracing."""
    is_sequence = isinstance(loop_vars, list | tuple)
    layout = tuple(loop_vars) if is_sequence else (loop_vars,)
    if isinstance(maximum_iterations, Tensor) and not maximum_iterations.is_known:
        _, *results = while_loop(
            lambda i, *args: (i < maximum_iterations) & cond(*args),
            lambda i, *args: (i + 1, body(*args)),
            (0, *layout),
        )
        return tuple(results) if is_sequence else results[0]
    limit = None if maximum_iterations is None else int(maximum_iterations)
    edge = Boundary()

    def test(carries: list[Node], state: list[Node]) -> Node:
        result, _ = edge.run(state, lambda: cond(*edge.pack(layout, carries)))
        return edge.nodes(backend.ops.numpy.reshape(result, ()))[0]

    def step(carries: list[Node], state: list[Node]) -> Any:
        result, state = edge.run(state, lambda: body(*edge.pack(layout, carries)))
        return edge.nodes(result, carries), state

    def construct(state: list[Node]) -> Any:
        return keratin.while_loop(test, step, (edge.nodes(layout), state), limit)

    results = edge.pack(layout, edge.build(construct))
    return results if is_sequence else results[0]


def fori_loop(lower: Any, upper: Any, body_fun: Callable[[Any, Any], Any], init_val: Any) -> Any:
    def step(i: Tensor, value: Any) -> tuple[Tensor, Any]:
        return i + 1, body_fun(i, value)

    lower, upper = backend.ops.convert_to_tensor(lower), backend.ops.convert_to_tensor(upper)
    if not (lower.is_known and upper.is_known):
        return while_loop(lambda i, _: i < upper, step, (lower, init_val))[1]
    count = max(int(upper) - int(lower), 0)
    return scan(lambda carry, _: (step(*carry), None), (lower, init_val), length=count)[0][1]
