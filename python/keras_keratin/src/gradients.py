"""Differentiating Keras code."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from keras.src import backend, tree
from keras.src.backend.common import backend_utils

import keratin
from keras_keratin.src import dtypes
from keras_keratin.src.function import in_graph
from keras_keratin.src.tensor import Origin, Tensor
from keras_keratin.src.trace import Trace, current_trace
from keras_keratin.src.variable import Variable, value_tables
from keratin import Tensor as Node, kt


def value_and_grad(
    fun: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """Makes a function that returns what `fun` does, and its gradient by the arguments `argnums`.

    Each of those is a nest of float tensors or variables. A variable counts wherever `fun` reads
    it, so passing `model.trainable_weights` is enough for a `fun` that calls `model`. `fun` returns
    a scalar, or with `has_aux` a pair that begins with one. What it does not depend on gets zeros.
    """
    positions = [argnums] if isinstance(argnums, int) else [*argnums]

    @functools.wraps(fun)
    @in_graph
    def differentiated(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        trace = current_trace()
        assert trace
        given, watch = [*args], _Watch(trace)
        for i in positions:
            given[i] = tree.map_structure(watch.add, args[i])
        try:
            result = fun(*given, **kwargs)
        finally:
            watch.release_variables()
        loss = backend.ops.convert_to_tensor(result[0] if has_aux else result)
        if loss.size != 1:
            raise ValueError(f"value_and_grad needs a scalar, but got the shape {loss.shape}")
        gradients = tree.pack_sequence_as([args[i] for i in positions], watch.gradients(loss))
        return result, gradients[0] if isinstance(argnums, int) else tuple(gradients)

    return differentiated


def grad(f: Callable[..., Any], argnums: int | Sequence[int] = 0) -> Callable[..., Any]:
    """keras.ops.grad: the gradient of the sum of what `f` returns. A variable is only its value."""

    def total(*args: Any, **kwargs: Any) -> Any:
        return backend.ops.numpy.sum(f(*args, **kwargs))

    def gradient(*args: Any, **kwargs: Any) -> Any:
        given = [*args]
        for i in backend_utils.standardize_argnums(argnums, len(args)):
            given[i] = tree.map_structure(backend.ops.convert_to_tensor, args[i])
        return value_and_grad(total, argnums)(*given, **kwargs)[1]

    return gradient


def remat(f: Callable[..., Any]) -> Callable[..., Any]:
    """Outside a trace no gradient can follow, so there `f` is just called."""

    @functools.wraps(f)
    def rematerialized(*args: Any, **kwargs: Any) -> Any:
        return (keratin.recompute(f) if current_trace() else f)(*args, **kwargs)

    return rematerialized


class _Watch:
    """Stands a new node in for each argument, so that uses outside the function do not count."""

    def __init__(self, trace: Trace) -> None:
        self._trace, self._table = trace, value_tables()[-1]
        self._nodes: list[Node] = []
        self._variables: dict[int, tuple[Tensor, Tensor | None]] = {}

    def add(self, x: Any) -> Any:
        if id(x) in self._variables:
            self._nodes.append(self._trace.node(self._variables[id(x)][0]))
            return x
        value = x.uncast_value() if isinstance(x, Variable) else backend.ops.convert_to_tensor(x)
        if value.dtype not in dtypes.FLOATS:
            raise TypeError(f"value_and_grad needs floats, but an argument is {value.dtype}")
        self._nodes.append(kt.identity(self._trace.node(value)))
        stand_in = Tensor(self._nodes[-1], self._trace.origin)
        if not isinstance(x, Variable):
            return stand_in
        self._variables[id(x)] = stand_in, self._table.get(id(x))
        self._table[id(x)] = stand_in
        return x

    def release_variables(self) -> None:
        for key, (stand_in, before) in self._variables.items():
            if self._table[key] is not stand_in:  # the function assigned it
                continue
            if before is None:
                del self._table[key]
            else:
                self._table[key] = before

    def gradients(self, loss: Tensor) -> list[Tensor]:
        found = keratin.gradients(self._trace.node(loss), self._nodes)
        return [
            Tensor(keratin.zeros_like(x) if gradient is None else gradient, self._trace.origin)
            for x, gradient in zip(self._nodes, found, strict=True)
        ]


def custom_gradient(fun: Callable[..., tuple[Any, Callable[..., Any]]]) -> Callable[..., Any]:
    @functools.wraps(fun)
    def decorated(*args: Any, **kwargs: Any) -> Any:
        args = tree.map_structure(lambda x: x.value if isinstance(x, Variable) else x, args)
        result, gradient = fun(*args, **kwargs)
        trace = current_trace()
        if not trace:
            return result

        leaves = tree.flatten(args)
        places = [i for i, x in enumerate(leaves) if isinstance(x, Tensor)]

        def node(x: Any, dtype: str | None = None) -> Node:
            return trace.node(backend.ops.convert_to_tensor(x, dtype))

        def rule(*cotangents: Node) -> list[Node | None]:
            given = tree.flatten(gradient(*[Tensor(x, Origin.RUN_TIME) for x in cotangents]))
            given += [None] * (len(leaves) - len(given))
            return [None if given[i] is None else node(given[i], leaves[i].dtype) for i in places]

        attach = keratin.custom_gradient(lambda *_: ([*map(node, tree.flatten(result))], rule))
        outputs = attach(*[node(leaves[i]) for i in places])
        return tree.pack_sequence_as(result, [Tensor(x, trace.origin) for x in outputs])

    return decorated
