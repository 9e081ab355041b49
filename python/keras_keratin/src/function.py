"""Compiling a Python function of tensors."""

import functools
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, ParamSpec, TypeAlias

import numpy as np
from keras.src.backend.common.masking import set_keras_mask
from keras.src.backend.common.stateless_scope import in_stateless_scope

from keras_keratin.src import dtypes
from keras_keratin.src.dispatch import map_nest
from keras_keratin.src.program import Program
from keras_keratin.src.tensor import Tensor, dtype_name
from keras_keratin.src.trace import ImmediateTrace, Trace, current_trace, tracing
from keras_keratin.src.variable import Variable
from keratin.extend import Array, new_lock

P = ParamSpec("P")
# A workspace is large and quick to get back. Code is small and slow to get back.
_SHAPES_WITH_WORKSPACE, _SHAPES_WITH_CODE = 32, 256
_ARRAYS = Tensor | np.ndarray | np.generic
_Input: TypeAlias = Tensor | Array
_Compiled: TypeAlias = tuple[Program, Callable[[list[Tensor]], Any]]


class _Programs:
    """The programs that were used last. In each dict the most recent comes last."""

    def __init__(self) -> None:
        self._ready: dict[Hashable, _Compiled] = {}
        self._trimmed: dict[Hashable, _Compiled] = {}

    def take(self, key: Hashable) -> _Compiled | None:
        return self._ready.pop(key, None) or self._trimmed.pop(key, None)

    def keep(self, key: Hashable, entry: _Compiled) -> None:
        self._ready[key] = entry
        if len(self._ready) > _SHAPES_WITH_WORKSPACE:
            oldest = next(iter(self._ready))
            program, pack = self._ready.pop(oldest)
            if program.trim():
                self._trimmed[oldest] = program, pack
        if len(self._ready) + len(self._trimmed) > _SHAPES_WITH_CODE:
            del self._trimmed[next(iter(self._trimmed))]


def function(body: Callable[P, Any], *, fast_math: bool = False) -> Callable[P, Any]:
    """Compiles `body`, with its assignments to variables, for each new set of input shapes.

    Tensors and NumPy arrays, in any nest, are the inputs. Any other argument must be hashable, and
    a new value of it compiles again. The Python code runs only then. `fast_math` allows faster
    algorithms that are less exact. Inside another compiled function, that one's setting counts.
    """
    programs = _Programs()
    lock = new_lock()

    def compile_for(arguments: Any, types: list[_Input]) -> _Compiled:
        trace = Trace()
        inputs = [trace.placeholder(x.shape, _dtype_of(x)) for x in types]
        remaining = iter(inputs)

        def stand_in(x: Any) -> Tensor:
            tensor, mask = next(remaining), _mask_of(x)
            if mask is not None:
                set_keras_mask(tensor, stand_in(mask))
            return tensor

        args, kwargs = map_inputs(stand_in, arguments)
        with tracing(trace):
            result = body(*args, **kwargs)
        program, pack = _finish(trace, inputs, result, fast_math)
        return program.compiled(), pack

    @functools.wraps(body)
    def compiled(*args: P.args, **kwargs: P.kwargs) -> Any:
        if current_trace() or in_stateless_scope():
            return body(*args, **kwargs)
        inputs: list[_Input] = []
        key = _describe(args, inputs), _describe(kwargs, inputs) if kwargs else None
        with lock:
            entry = programs.take(key) or compile_for((args, kwargs), inputs)
            programs.keep(key, entry)
        program, pack = entry
        return pack(program(inputs))

    return compiled


def in_graph(body: Callable[P, Any]) -> Callable[P, Any]:
    """For code that works only on a graph: an eager call gets one of its own, and runs it once."""

    @functools.wraps(body)
    def call(*args: P.args, **kwargs: P.kwargs) -> Any:
        if current_trace():
            return body(*args, **kwargs)
        trace = ImmediateTrace()
        with tracing(trace):
            result = body(*args, **kwargs)
        program, pack = _finish(trace, [], result)
        return pack(program([]))

    return call


def _describe(nest: Any, inputs: list[_Input]) -> Hashable:
    """The key of a call's code. The arrays and tensors, each before its mask, go into `inputs`."""
    if isinstance(nest, list | tuple):
        return type(nest), *[_describe(item, inputs) for item in nest]
    if isinstance(nest, _ARRAYS):
        x, mask = nest if isinstance(nest, Tensor) else dtypes.as_array(nest), _mask_of(nest)
        inputs.append(x)
        return x.shape, _dtype_of(x), None if mask is None else _describe(mask, inputs)
    if isinstance(nest, dict):
        return dict, *[(key, _describe(item, inputs)) for key, item in nest.items()]
    return _Identity(nest) if isinstance(nest, Variable) else (type(nest), nest)


def _dtype_of(x: _Input) -> str:
    return x.dtype if isinstance(x, Tensor) else dtype_name(x.dtype)


def _mask_of(x: Any) -> Tensor | None:
    return getattr(x, "_keras_mask", None)


class _Identity:
    """A variable as a key, since its own == compares elements."""

    def __init__(self, variable: Variable) -> None:
        self.variable = variable

    def __hash__(self) -> int:
        return id(self.variable)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.variable is self.variable


def map_inputs(convert: Callable[[Any], Any], nest: Any) -> Any:
    """Replaces what a compiled function would take as its inputs."""
    return map_nest(convert, nest, _ARRAYS)


class _Slot(NamedTuple):
    """Where a tensor of a result is among the outputs, and where its Keras mask is."""

    place: int
    mask: "_Slot | None"


def _finish(trace: Trace, inputs: list[Tensor], result: Any, fast_math: bool = False) -> _Compiled:
    """The program that computes the tensors in `result`, and a way to put its outputs there."""
    outputs = []

    def collect(x: Tensor | Variable) -> _Slot:
        tensor = x.value if isinstance(x, Variable) else x
        outputs.append(trace.node(tensor))
        mask = _mask_of(tensor)
        return _Slot(len(outputs) - 1, None if mask is None else collect(mask))

    with tracing(trace):
        layout = map_nest(collect, result, Tensor | Variable)

    def pack(tensors: list[Tensor]) -> Any:
        def fill(slot: _Slot) -> Tensor:
            if slot.mask:
                set_keras_mask(tensors[slot.place], fill(slot.mask))
            return tensors[slot.place]

        return map_nest(fill, layout, _Slot)

    return trace.finish(
        "function", [trace.node(x) for x in inputs], outputs, fast_math=fast_math
    ), pack
