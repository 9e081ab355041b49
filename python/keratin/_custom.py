"""Gradients and ops of the user's own, and calls into Python from a running function."""

import functools
import os
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from keratin import _arrays, _nest, _operands
from keratin._call import INTS, LIST, call, from_c, graph_of, op
from keratin._graph import Error, Graph, current_graph
from keratin._library import CData, ffi
from keratin._tensor import Dim, DType, ShapeLike, Tensor, Tensors

TensorType: TypeAlias = tuple[DType, ShapeLike]
# From the inputs, the outputs and their cotangents, to a gradient or None for each input.
GradientRule: TypeAlias = Callable[..., Any]


def _several(result: Any) -> list[Any]:
    return [*result] if isinstance(result, list | tuple) else [result]


def _gradient_rule(graph: Graph, rule: GradientRule) -> Callable[[CData, CData], None]:
    def build(given: CData, gradients: CData) -> None:
        lists = [from_c(graph, LIST, x) for x in (given.inputs, given.outputs, given.cotangents)]
        inputs = lists[0]
        built = _several(rule(*lists, *from_c(graph, INTS, given.attributes)))
        if len(built) != len(inputs):
            raise Error(f"a gradient rule returns {len(built)} gradients for {len(inputs)} inputs")
        for i, gradient in enumerate(built):
            if gradient is not None:
                gradients[i] = _operands.as_tensor(graph, gradient, inputs[i]).handle

    return build


def _kernel(graph: Graph, function: Callable[..., Any]) -> CData:
    def run(given: CData) -> None:
        inputs = [given.inputs + i for i in range(given.input_count)]
        outputs = [given.outputs + i for i in range(given.output_count)]
        # Copies, because `function` may keep its arguments, and these buffers will be reused.
        arrays = [_arrays.view(buffer, buffer.data).copy() for buffer in inputs]
        result = function(*arrays, *[given.attributes[i] for i in range(given.attribute_count)])
        values = [result] if len(outputs) == 1 else _several(result)
        if len(values) != len(outputs):
            raise Error(f"a kernel returns {len(values)} arrays for {len(outputs)} outputs")
        for buffer, value in zip(outputs, values, strict=True):
            output = _arrays.view(buffer, buffer.data)
            if np.shape(value) != output.shape:
                raise Error(f"a kernel returns shape {np.shape(value)} in place of {output.shape}")
            np.copyto(output, value)

    def guarded(given: CData) -> int:
        graph.in_kernel.active = True
        try:
            run(given)
        except BaseException as exception:  # it cannot cross C, so Graph.use raises it again
            graph.callback_exception = exception
            return 1
        finally:
            graph.in_kernel.active = False
        return 0

    kernel = ffi.callback("kt_op_kernel *", guarded)
    graph.callbacks.append(kernel)
    return kernel


def custom_gradient(f: Callable[..., tuple[Any, Callable[..., Any]]]) -> Callable[..., Any]:
    """Decorates a function of tensors that returns its result and a gradient function.

    That one takes a cotangent for each output, and returns a gradient or None for each positional
    argument. Keyword arguments are passed on, and get no gradient.
    """

    @functools.wraps(f)
    def decorated(*args: Any, **kwargs: Any) -> Any:
        graph = graph_of(args)
        inputs = [_operands.as_tensor(graph, x) for x in args]
        outputs, gradient = f(*inputs, **kwargs)
        rule = _gradient_rule(graph, lambda _inputs, _outputs, cotangents: gradient(*cotangents))
        return _nest.pack(outputs, call("custom_gradient", _nest.flatten(outputs), inputs, rule))

    return decorated


def register_op(
    name: str,
    shape: Callable[..., Sequence[TensorType]],
    kernel: Callable[..., Any],
    *,
    gradient: GradientRule | None = None,
    not_differentiable: bool = False,
    has_effects: bool = False,
    symbol: str | None = None,
) -> None:
    """Adds an op to the session, for `apply_op`.

    `shape(*inputs, *attributes)` lists a (dtype, shape) pair for each output.
    `kernel(*arrays, *attributes)` returns an array, or a tuple of them for several outputs.
    `gradient(inputs, outputs, cotangents, *attributes)` lists a gradient or None for each input.
    An object file calls the C function `symbol`, by default `name`, in place of `kernel`.
    """
    graph = current_graph()

    def declare(given: CData, outputs: CData) -> None:
        inputs = from_c(graph, LIST, given.inputs)
        for dtype, sizes in shape(*inputs, *from_c(graph, INTS, given.attributes)):
            call("declare_output", outputs, dtype, sizes, graph=graph)

    call(
        "register_op",
        name,
        declare,
        _kernel(graph, kernel),
        gradient=gradient and _gradient_rule(graph, gradient),
        not_differentiable=not_differentiable,
        has_effects=has_effects,
        symbol=symbol,
        graph=graph,
    )


def apply_op(name: str, inputs: Tensors, attributes: Sequence[int] = ()) -> list[Tensor]:
    """The outputs of an op from `register_op` or `load_op_library`."""
    graph = graph_of([inputs])
    return call("apply_op", name, [_operands.as_tensor(graph, x) for x in inputs], attributes)


def host_call(
    function: Callable[..., Any],
    inputs: Tensors,
    outputs: Sequence[TensorType],
    *,
    gradient: GradientRule | None = None,
    not_differentiable: bool = False,
    name: str | None = None,
) -> list[Tensor]:
    """Calls `function(*arrays)` whenever one of the outputs is needed.

    `outputs` has a (dtype, shape) pair for each. The two functions are as for `register_op`.
    """
    graph = graph_of([inputs])
    return call(
        "host_call",
        _kernel(graph, function),
        [_operands.as_tensor(graph, x) for x in inputs],
        outputs,
        len(outputs),
        gradient=gradient and _gradient_rule(graph, gradient),
        not_differentiable=not_differentiable,
        name=name,
        graph=graph,
    )


@op
def require_equal_sizes(a: Dim, b: Dim, what: str) -> bool: ...
@op
def load_op_library(path: str | os.PathLike[str]) -> None: ...
