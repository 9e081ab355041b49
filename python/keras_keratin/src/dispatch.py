"""How an op that is written once, on nodes, runs both eagerly and in a trace."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from keras.src import backend
from keras.src.backend import config

from keras_keratin.src import dtypes
from keras_keratin.src.dtypes import Weak
from keras_keratin.src.program import Program
from keras_keratin.src.tensor import Origin, Tensor, dtype_name
from keras_keratin.src.trace import Trace, current_trace, tracing
from keras_keratin.src.variable import Variable
from keratin import Shape, Size, Tensor as Node, kt
from keratin.extend import Array

R = TypeVar("R")
_CACHED_EAGER_OPS = 1024


def op(body: Callable[..., R]) -> Callable[..., R]:
    """Makes a function of nodes into a backend op.

    A parameter annotated `Node` or `list[Node]`, with or without `| None`, is an operand: whatever
    the caller gives arrives as a node, and a Python number as a `Weak` one. The rest are settings.
    A tensor among those arrives as its Python value, or as a `Size` if it is an open size. Ops may
    call each other on nodes.
    """
    signature = inspect.signature(body, eval_str=True)
    operands = {
        name: parameter.annotation not in (Node, Node | None)
        or parameter.kind is parameter.VAR_POSITIONAL
        for name, parameter in signature.parameters.items()
        if parameter.annotation in (Node, Node | None, list[Node], list[Node] | None)
    }

    def converted(arguments: dict[str, Any], operand: Any, setting: Any) -> dict[str, Any]:
        return {
            name: (setting(value) if name not in operands or value is None
                   else [operand(x) for x in value] if operands[name]
                   else operand(value))
            for name, value in arguments.items()
        }  # fmt: skip

    def build(trace: Trace, arguments: dict[str, Any]) -> Any:
        bound = inspect.BoundArguments(signature, arguments)  # type: ignore[arg-type]
        outer, trace.in_op = trace.in_op, True
        try:
            return body(*bound.args, **bound.kwargs)
        finally:
            trace.in_op = outer

    def traced(trace: Trace, arguments: dict[str, Any]) -> Any:
        trace.use_scopes()
        lift = _Lifter(trace)
        result = build(trace, converted(arguments, lift.operand, lift.setting))
        return result if trace.in_op else map_nest(lambda x: Tensor(x, lift.origin), result, Node)

    def prepare(arguments: dict[str, Any]) -> tuple[Program, Any]:
        trace, inputs, outputs = Trace(), list[Node](), list[Node]()

        def operand(x: _Input | int) -> Node:
            if not isinstance(x, _Input):
                return _number(x)
            inputs.append(trace.node(trace.placeholder(x.shape, x.dtype)))
            return Weak(inputs[-1]) if x.is_weak else inputs[-1]

        def output(x: Node) -> _Output:
            outputs.append(x)
            return _Output(len(outputs) - 1)

        with tracing(trace):
            result = build(trace, converted(arguments, operand, lambda x: x))
            layout = map_nest(output, result, Node)
        return trace.finish(body.__name__, inputs, outputs), layout

    def eager(arguments: dict[str, Any]) -> Any:
        arrays: list[Array] = []
        described = converted(arguments, functools.partial(_describe, arrays), _python_value)
        program, layout = _prepared(_Request(prepare, described))
        outputs = program(arrays)
        return map_nest(lambda x: outputs[x.index], layout, _Output)

    @functools.wraps(body)
    def dispatch(*args: Any, **kwargs: Any) -> Any:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        trace = current_trace()
        return traced(trace, bound.arguments) if trace else eager(bound.arguments)

    return dispatch


def host_op(body: Callable[..., Any]) -> Callable[..., Any]:
    """Makes a function of NumPy arrays into a backend op that cannot be compiled."""

    @functools.wraps(body)
    def dispatch(*args: Any, **kwargs: Any) -> Any:
        origins = [Origin.CONSTANT]

        def array(x: Tensor | Variable) -> Array:
            tensor = backend.ops.convert_to_tensor(x)
            if not tensor.is_known:
                raise NotImplementedError(
                    f"{body.__name__} runs on the host through NumPy, so it works only in eager "
                    "mode and cannot be compiled: call it outside the model, or set run_eagerly"
                )
            origins.append(tensor.origin)
            return tensor.numpy()

        def tensor(x: Array) -> Tensor:
            if max(origins) > Origin.CONSTANT and dtype_name(x.dtype) in dtypes.FLOATS:
                raise NotImplementedError(f"{body.__name__} runs on the host, and has no gradient")
            return Tensor(dtypes.as_array(x, dtypes.checked(x.dtype)))

        args, kwargs = map_nest(array, (args, kwargs), Tensor | Variable)
        return map_nest(tensor, body(*args, **kwargs), np.ndarray | np.generic)

    return dispatch


def map_nest(function: Callable[[Any], Any], nest: Any, leaf: Any) -> Any:
    """Replaces each instance of `leaf` in lists, tuples and dicts, which come back plain."""
    if isinstance(nest, leaf):
        return function(nest)
    if isinstance(nest, dict):
        return {key: map_nest(function, item, leaf) for key, item in nest.items()}
    if isinstance(nest, list | tuple):
        items = [map_nest(function, item, leaf) for item in nest]
        return items if isinstance(nest, list) else getattr(nest, "_make", tuple)(items)
    return nest


def sizes(x: Node) -> tuple[Any, ...]:
    """The shape of a node, with a `Size` for each open size."""
    pairs = zip(x.shape, x.dims, strict=True)
    return tuple(Size(x.graph, dim) if size is None else size for size, dim in pairs)


def holds_tensors(value: Any) -> bool:
    if isinstance(value, slice):
        value = value.start, value.stop, value.step
    if isinstance(value, list | tuple):
        return any(map(holds_tensors, value))
    return isinstance(value, Tensor | Variable | Node)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, np.generic)


def _number(value: int | float) -> Node:
    return dtypes.constant(value) if isinstance(value, bool) else Weak(value)


def _python_value(setting: Any) -> Any:
    def convert(x: Any) -> Any:
        if isinstance(x, slice):
            return slice(*_python_value((x.start, x.stop, x.step)))
        if isinstance(x, Tensor) and isinstance(x.contents, Size):
            return x.contents
        if isinstance(x, Tensor) and isinstance(x.contents, Shape):
            return _python_value([*x])
        x = x.value if isinstance(x, Variable) else x
        if isinstance(x, Tensor) and x.origin == Origin.DIFFERENTIATED and x.dtype in dtypes.FLOATS:
            raise TypeError(f"{x!r} is given where an op takes a number, so it gets no gradient")
        return x.tolist()

    return map_nest(convert, setting, Tensor | Variable | np.ndarray | np.generic | slice)


class _Lifter:
    """Brings the arguments of one op into a trace, and notes where they come from."""

    def __init__(self, trace: Trace) -> None:
        self.trace, self.origin = trace, Origin.CONSTANT

    def operand(self, value: Any) -> Node:
        if isinstance(value, Node):
            return value
        if _is_number(value):
            return _number(value)
        if not holds_tensors(value):
            return dtypes.constant(value)
        if isinstance(value, list | tuple):
            return kt.stack(dtypes.promote(*map(self.operand, value)))
        tensor = value.value if isinstance(value, Variable) else value
        self.origin = max(self.origin, tensor.origin)
        return self.trace.node(tensor)

    def setting(self, value: Any) -> Any:
        def note(size: Size) -> Size:
            self.origin = Origin.RUN_TIME
            return size

        return map_nest(note, _python_value(value), Size)


# Eager calls


class _Input(NamedTuple):
    shape: tuple[int, ...]
    dtype: str
    is_weak: bool = False


class _Output(NamedTuple):
    index: int  # type: ignore[assignment]


def _describe(arrays: list[Array], value: Any) -> _Input | int:
    """What an op's code may depend on. The rest of the operand goes into `arrays`."""
    if _is_number(value):
        if isinstance(value, int):
            return value
        arrays.append(np.asarray(value))
        return _Input((), "float64", is_weak=True)
    is_plain = not holds_tensors(value)
    arrays.append(
        dtypes.as_array(value) if is_plain else backend.ops.convert_to_tensor(value).view()
    )
    return _Input(arrays[-1].shape, dtype_name(arrays[-1].dtype))


class _Request:
    """An op with the types of its operands and the values of its settings."""

    def __init__(self, prepare: Callable[..., Any], arguments: dict[str, Any]) -> None:
        self.prepare, self.arguments = prepare, arguments
        # Unlike ==, repr tells 1 from 1.0 and from True.
        settings = config.floatx(), config.epsilon(), config.image_data_format()
        self._key = prepare, repr(arguments), settings

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Request) and self._key == other._key


@functools.lru_cache(_CACHED_EAGER_OPS)
def _prepared(request: _Request) -> tuple[Program, Any]:
    return request.prepare(request.arguments)
