"""Compiling a Python function of tensors."""

import functools
from collections.abc import Callable, Hashable
from typing import Any, ParamSpec

import numpy as np
from keras.src.backend.common.stateless_scope import in_stateless_scope

from keras_keratin.src import dtypes
from keras_keratin.src.dispatch import map_nest
from keras_keratin.src.tensor import Tensor
from keras_keratin.src.trace import ImmediateTrace, Program, Trace, current_trace, tracing
from keras_keratin.src.variable import Variable
from keratin._arrays import Array

P = ParamSpec("P")
_CACHED_SHAPES = 32
_ARRAYS = Tensor | np.ndarray | np.generic


def function(body: Callable[P, Any]) -> Callable[P, Any]:
    """Compiles `body`, with its assignments to variables, for each new set of input shapes.

    Tensors and NumPy arrays, in any nest, are the inputs. Any other argument must be hashable, and
    a new value of it compiles again. The Python code runs only then.
    """
    programs: dict[Hashable, tuple[Program, Callable[[list[Tensor]], Any]]] = {}

    @functools.wraps(body)
    def compiled(*args: P.args, **kwargs: P.kwargs) -> Any:
        if current_trace() or in_stateless_scope():
            return body(*args, **kwargs)
        arrays: list[Array] = []
        key = _describe((args, kwargs), arrays)
        if key not in programs:
            trace = Trace()
            inputs = [trace.placeholder(array.shape, array.dtype.name) for array in arrays]
            args, kwargs = _replace_arrays((args, kwargs), iter(inputs))
            with tracing(trace):
                result = body(*args, **kwargs)
            programs[key] = _finish(trace, inputs, result)
            programs[key][0].function.compile_at_once()
            if len(programs) > _CACHED_SHAPES:
                del programs[next(iter(programs))]
        program, pack = programs[key] = programs.pop(key)
        return pack(program(arrays))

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


def _describe(nest: Any, arrays: list[Array]) -> Hashable:
    """The key of a call's code. The inputs go into `arrays`."""
    if isinstance(nest, _ARRAYS):
        arrays.append(nest.view() if isinstance(nest, Tensor) else dtypes.as_array(nest))
        return arrays[-1].shape, arrays[-1].dtype
    if isinstance(nest, dict):
        return dict, *[(key, _describe(item, arrays)) for key, item in nest.items()]
    if isinstance(nest, list | tuple):
        return type(nest), *[_describe(item, arrays) for item in nest]
    return _Identity(nest) if isinstance(nest, Variable) else (type(nest), nest)


class _Identity:
    """A variable as a key, since its own == compares elements."""

    def __init__(self, variable: Variable) -> None:
        self.variable = variable

    def __hash__(self) -> int:
        return id(self.variable)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.variable is self.variable


def _replace_arrays(nest: Any, tensors: Any) -> Any:
    return map_nest(lambda _: next(tensors), nest, _ARRAYS)


def _finish(
    trace: Trace, inputs: list[Tensor], result: Any
) -> tuple[Program, Callable[[list[Tensor]], Any]]:
    """The program that computes the tensors in `result`, and a way to put its outputs there."""
    outputs = []

    def collect(x: Tensor | Variable) -> Tensor:
        tensor = x.value if isinstance(x, Variable) else x
        outputs.append(trace.node(tensor))
        return tensor

    with tracing(trace):
        layout = map_nest(collect, result, Tensor | Variable)

    def pack(tensors: list[Tensor]) -> Any:
        remaining = iter(tensors)
        return map_nest(lambda _: next(remaining), layout, Tensor)

    return trace.finish("function", [trace.node(x) for x in inputs], outputs), pack
