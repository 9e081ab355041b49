"""Recording what Keras code does to tensors and variables, as a graph."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator, Sequence
from typing import Any

from keras.src.backend import config

import keratin
from keras_keratin.src import dtypes
from keras_keratin.src.program import Program
from keras_keratin.src.tensor import Origin, Tensor
from keratin import Tensor as Node, extend, kt
from keratin.extend import Graph, building

# Of one op on one set of shapes. Most come from initializers and tests, and run once or twice.
_USUAL_EAGER_CALLS = 10


class _Thread(threading.local):
    trace: Trace | None = None


_thread = _Thread()


def current_trace() -> Trace | None:
    return _thread.trace


@contextlib.contextmanager
def tracing(trace: Trace | None) -> Iterator[None]:
    """Sends this thread's ops to `trace`, or runs them eagerly if that is None."""
    outer, _thread.trace = _thread.trace, trace
    try:
        with building(trace.graph) if trace else contextlib.nullcontext():
            yield
    finally:
        _thread.trace = outer


class Trace:
    """A graph under construction, whose variables are the very memory of Keras's."""

    origin = Origin.RUN_TIME  # of what comes from outside the constants
    is_kept = True  # whether its code may run again later

    def __init__(self) -> None:
        self.graph = Graph()
        kt.set_floatx(config.floatx(), graph=self.graph)
        kt.set_epsilon(config.epsilon(), graph=self.graph)
        self.in_op = False  # whether ops are being given nodes, by another op
        self._unused_scopes: list[str] = []
        # All by the id of a variable.
        self.assigned: dict[int, Any] = {}  # the variables, whether in a stateless scope or not
        self.values: dict[int, Tensor] = {}  # what was last assigned outside such scopes
        self._first_values: dict[int, tuple[Any, Tensor]] = {}

    def push_scope(self, name: str) -> None:
        """The graph hears of it with the first op, since it would number a second scope of that
        name, and Keras opens each layer's twice."""
        self._unused_scopes.append(name)

    def pop_scope(self) -> None:
        if self._unused_scopes:
            self._unused_scopes.pop()
        else:
            kt.pop_name_scope(graph=self.graph)

    def use_scopes(self) -> None:
        while self._unused_scopes:
            kt.push_name_scope(self._unused_scopes.pop(0), graph=self.graph)

    def placeholder(self, shape: Sequence[Any], dtype: str, name: str | None = None) -> Tensor:
        """An input. A size may come from keratin.named_size."""
        node = kt.placeholder(name, dtypes.checked(dtype), shape, graph=self.graph)
        return Tensor(node, Origin.RUN_TIME)

    def node(self, x: Tensor) -> Node:
        """`x` in this graph."""
        if isinstance(x.contents, Node) and x.contents.graph is self.graph:
            return x.contents
        x.is_compiled_in |= self.is_kept
        return self._capture(x)

    def _capture(self, x: Tensor) -> Node:
        if not x.is_known:
            raise TypeError(f"{x!r} has escaped from the function that was traced with it")
        return dtypes.constant(x.view(), x.dtype)

    def declare(self, variable: Any, name: str | None = None) -> Tensor:
        """The value that `variable` has when a call begins. The first use settles its name."""
        if id(variable) not in self._first_values:
            name = self.graph.unique_name(name or variable.name)
            is_rate = variable.name == "learning_rate"
            node = variable._storage.as_variable(self.graph, name, is_learning_rate=is_rate)
            node.trainable = variable.trainable
            self._first_values[id(variable)] = variable, Tensor(node, Origin.RUN_TIME)
        return self._first_values[id(variable)][1]

    def variables(self) -> list[Any]:
        """Those that have been declared."""
        return [variable for variable, _ in self._first_values.values()]

    def forget_assignments(self, variables: Sequence[Any]) -> None:
        for variable in variables:
            self.values.pop(id(variable), None)

    def read(self, variable: Any) -> Tensor:
        value = self.values.get(id(variable))
        return self._first_value(variable) if value is None else value

    def _first_value(self, variable: Any) -> Tensor:
        return self.declare(variable)

    def finish(
        self, name: str, inputs: Sequence[Node], outputs: Sequence[Node], **options: Any
    ) -> Program:
        """Declares a function that also makes the assignments so far, which are then forgotten.

        The options are those of `keratin.function`.
        """
        with tracing(self):
            updates = [
                (self.node(self.declare(self.assigned[key])), self.node(value))
                for key, value in self.values.items()
            ]
            self.assigned, self.values = {}, {}
            calls = _USUAL_EAGER_CALLS if self.is_kept else 1
            function = keratin.function(
                [*inputs], [*outputs], updates, name, expected_calls=calls, **options
            )
            return Program(function, bool(updates))


class ImmediateTrace(Trace):
    """For eager code that needs a graph. It runs once, so every value in it can be had at once."""

    origin, is_kept = Origin.DIFFERENTIATED, False

    def _capture(self, x: Tensor) -> Node:
        if not x.is_known or not x.shape:
            return super()._capture(x)
        # A variable of the graph's own, since the interpreter would have to fold a constant.
        return extend.variable(self.graph, x.view())

    def _first_value(self, variable: Any) -> Tensor:
        return variable._storage.read()


class ShapeTrace(Trace):
    """Never runs, so it can take in the tensors of any other trace."""

    is_kept = False

    def _capture(self, x: Tensor) -> Node:
        if x.is_known:
            return super()._capture(x)
        return self.node(self.placeholder(x.shape, x.dtype))
