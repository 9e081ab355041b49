"""Calling a C function by its declaration.

Arguments go by name to its parameters, or else to the fields of its options, and each is converted
according to the C type that it lands in. Results and the arguments of callbacks go the other way.
"""

from __future__ import annotations

import functools
import inspect
import operator
import os
from collections.abc import Callable, Iterable
from typing import Any, ParamSpec, TypeVar

import numpy as np

from keratin import _arrays, _operands, _tensor
from keratin._api import COMMENTS, PARAMETERS
from keratin._graph import Error, Graph, current_graph
from keratin._library import CData, CType, ffi, lib, text_of

P = ParamSpec("P")
R = TypeVar("R")

TENSOR, LIST = ffi.typeof("kt_tensor *"), ffi.typeof("kt_list")
GRAPH, USER = ffi.typeof("kt_graph *"), ffi.typeof("void *")
INTS, OPTIONAL = ffi.typeof("kt_ints"), ffi.typeof("kt_optional")
DTYPE, STATUS = ffi.typeof("kt_dtype"), ffi.typeof("kt_status")
TEXT, RESULTS = ffi.typeof("char *"), ffi.typeof("kt_results *")


class Declaration:
    def __init__(self, name: str) -> None:
        self.function = getattr(lib, f"kt_{name}")
        ctype = ffi.typeof(self.function)
        self.result = ctype.result
        self.parameters = dict(zip(PARAMETERS[f"kt_{name}"], ctype.args, strict=True))
        self.positional = [p for p in self.parameters if p not in ("graph", "user", "options")]
        options = self.parameters.get("options")
        self.options = {key: f.type for key, f in options.item.fields[1:]} if options else {}
        self.types = self.options | {key: self.parameters[key] for key in self.positional}


declaration_of = functools.cache(Declaration)


def call(name: str, /, *positional: Any, graph: Graph | None = None, **named: Any) -> Any:
    """Calls kt_NAME on the graph of its tensors, or else on the current one."""
    declared = declaration_of(name)
    values = dict(zip(declared.positional, positional, strict=False)) | named
    if unknown := values.keys() - declared.types.keys():
        raise TypeError(f"{name}() got an unexpected argument {min(unknown)!r}")
    operands = {
        key: [*value] if declared.types[key] is LIST else value
        for key, value in values.items()
        if declared.types[key] in (TENSOR, LIST) and value is not None
    }
    graph = graph or graph_of((values | operands).values())
    with graph.use():
        lists = {key for key in operands if declared.types[key] is LIST}
        values |= _operands.convert(graph, operands, lists)
        frame = Frame(graph)
        result = declared.function(*frame.arguments(name, declared, values))
        graph.raise_failure()
        return from_c(graph, declared.result, result)


def binding(name: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Gives a Python signature the body of kt_NAME, and its comment as the docstring."""

    def bind(stub: Callable[P, R]) -> Callable[P, R]:
        signature = inspect.signature(stub)

        @functools.wraps(stub)
        def bound(*args: P.args, **kwargs: P.kwargs) -> R:
            arguments = signature.bind(*args, **kwargs)
            arguments.apply_defaults()
            return call(name, **arguments.arguments)

        bound.__doc__ = COMMENTS[f"kt_{name}"]
        bound.__dict__["c_name"] = name
        return bound

    return bind


def op(stub: Callable[P, R]) -> Callable[P, R]:
    """A `binding` to the C function of the same name."""
    return binding(stub.__name__)(stub)


def graph_of(values: Iterable[Any]) -> Graph:
    for value in values:
        for item in value if isinstance(value, list | tuple) else [value]:
            if isinstance(item, _tensor.Tensor):
                return item.graph
    return current_graph()


@functools.cache
def enum_names(ctype: CType) -> dict[str, int]:
    """The Keras spellings: KT_SAME is "same", and KT_POOL_MAX of kt_pool_mode is "max"."""
    names = {}
    for constant, value in sorted(ctype.relements.items(), key=operator.itemgetter(1)):
        words = constant.lower().split("_")[1:]
        if "default" not in words:
            names["_".join(words[1:] if words[0] in ctype.cname else words)] = value
    return names


class Frame:
    """Converts the arguments of one call, and holds the memory that they point to."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._memory: list[CData] = []

    def new(self, ctype: CType, contents: Any) -> CData:
        self._memory.append(ffi.new(ctype, contents))
        return self._memory[-1]

    def arguments(self, name: str, declared: Declaration, values: dict[str, Any]) -> list[Any]:
        converted = {"graph": self.graph.handle, "user": ffi.NULL}
        options = {}
        for key, value in values.items():
            try:
                if key in declared.parameters:
                    converted[key] = self.to_c(declared.parameters[key], value)
                elif value is not None:
                    options[key] = self.to_c(declared.options[key], value)
            except (TypeError, Error) as error:
                raise type(error)(f"{name}: {key}: {error}") from None
        if ctype := declared.parameters.get("options"):
            converted["options"] = self.new(ctype, {"size": ffi.sizeof(ctype.item), **options})
        if missing := declared.parameters.keys() - converted.keys():
            raise TypeError(f"{name}() is missing the argument {min(missing)!r}")
        return [converted[key] for key in declared.parameters]

    def to_c(self, ctype: CType, value: Any) -> Any:
        if isinstance(value, ffi.CData):
            return value
        if value is None and ctype.kind in ("pointer", "function"):
            return ffi.NULL
        if ctype is TENSOR:
            return self._handle(_operands.as_tensor(self.graph, value))
        if ctype is LIST:
            return self._counted(ctype, [self.to_c(TENSOR, x) for x in value or ()])
        if ctype is INTS:
            return self._counted(ctype, self._ints(value))
        if ctype is OPTIONAL:
            return {"value": self.to_c(ffi.typeof("double"), value), "is_set": 1}
        if ctype is TEXT:
            return self._text(value)
        return getattr(self, f"_{ctype.kind}")(ctype, value)

    def _handle(self, x: _tensor.Tensor) -> CData:
        if x.graph is not self.graph:  # C might report this to the graph that is not locked
            raise Error("a tensor belongs to another graph, from the other side of clear_session")
        return x.handle

    def _counted(self, ctype: CType, items: list[Any]) -> list[Any]:
        element = dict(ctype.fields)["items"].type.item
        return [len(items), self.new(ffi.getctype(element, "[]"), items)]

    def _ints(self, value: Any) -> list[int]:
        """Flattens nested pairs, as of padding. None is -1, the size that is worked out."""
        if isinstance(value, list | tuple | range | _tensor.Shape) or _is_vector(value):
            return [n for item in value for n in self._ints(-1 if item is None else item)]
        return [self._integer(value)]

    def _integer(self, value: Any) -> int:
        if isinstance(value, _tensor.Size):
            return value.dim_in(self.graph)
        if isinstance(value, _tensor.Tensor):
            raise TypeError("a tensor is no size: give a number, or use shape() or measure()")
        return operator.index(bool(value) if isinstance(value, np.bool_) else value)

    def _text(self, value: Any) -> CData:
        encoded = os.fsencode(value)
        if b"\0" in encoded:
            raise Error("a string may not hold a NUL")
        return self.new("char[]", encoded)

    def _primitive(self, ctype: CType, value: Any) -> Any:
        if ctype.cname == "_Bool":
            return bool(value)
        if ctype.cname != "double":
            return self._integer(value)
        if isinstance(value, str | _tensor.Tensor) or value is None:
            raise TypeError(f"expected a number, not {value!r}")
        return float(value)

    def _enum(self, ctype: CType, value: Any) -> int:
        if value is None:
            return 0
        if ctype is DTYPE:
            name = self._text(_arrays.dtype_name(value))
            code = lib.kt_standardize_dtype(self.graph.handle, name)
            self.graph.raise_failure()
            return code
        if value not in enum_names(ctype):
            raise Error(f"{value!r} is not one of {', '.join(enum_names(ctype))}")
        return enum_names(ctype)[value]

    def _struct(self, ctype: CType, value: Any) -> Any:
        """From a dict or a tuple of fields; a count with items, from a list of the items."""
        fields = {key: field.type for key, field in ctype.fields}
        if "items" in fields:
            return self._counted(ctype, [self.to_c(fields["items"].item, item) for item in value])
        given = value if isinstance(value, dict) else dict(zip(fields, value, strict=True))
        if unknown := given.keys() - fields.keys():
            raise TypeError(f"there is no option {min(unknown)!r}")
        size = {"size": ffi.sizeof(ctype)} if "size" in fields else {}
        return size | {key: self.to_c(fields[key], item) for key, item in given.items()}

    def _pointer(self, ctype: CType, value: Any) -> CData:
        """To an array's own memory, or to a list's converted items."""
        if ctype is USER:
            self._memory.append(ffi.from_buffer(value))
            return self._memory[-1]
        items = [self.to_c(ctype.item, item) for item in value]
        return self.new(ffi.getctype(ctype.item, "[]"), items)

    def _function(self, ctype: CType, function: Callable[..., Any]) -> CData:
        if not callable(function):
            raise TypeError(f"expected a function, not {function!r}")
        self.graph.callbacks.append(_callback(self.graph, ctype, function))
        return self.graph.callbacks[-1]


def _is_vector(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.ndim > 0


def _callback(graph: Graph, ctype: CType, function: Callable[..., Any]) -> CData:
    """A function that builds part of the graph. It returns what a C one would return or yield."""

    def run(*raw: Any) -> Any:
        frame, given = Frame(graph), [*zip(ctype.args, raw, strict=True)]
        try:
            result = function(*[from_c(graph, t, x) for t, x in given if t not in (USER, RESULTS)])
            if RESULTS in ctype.args:
                lib.kt_yield(raw[ctype.args.index(RESULTS)], frame.to_c(LIST, result))
            return frame.to_c(TENSOR, result) if ctype.result is TENSOR else None
        except BaseException as exception:  # it cannot cross C, so Graph.use raises it again
            graph.building_exception = exception
            lib.kt_graph_fail(graph.handle, b"a callback raised an exception")
            return ffi.NULL if ctype.result is TENSOR else None

    return ffi.callback(ctype, run)


def from_c(graph: Graph, ctype: CType, value: Any) -> Any:
    if ctype is TENSOR:
        if value and not lib.kt_tensor_graph(value):  # with only NULLs, C had no graph to fail
            raise Error("an op was given None in place of a tensor")
        return _tensor.wrap(graph, value) if value else None
    if ctype is LIST:
        return [from_c(graph, TENSOR, value.items[i]) for i in range(value.count)]
    if ctype is INTS:
        return tuple(value.items[i] for i in range(value.count))
    if ctype is TEXT:
        return text_of(value)
    if ctype is DTYPE:
        return text_of(lib.kt_dtype_name(value))
    if ctype is STATUS:
        if value != lib.KT_OK:
            raise Error(f"the call failed with {ctype.elements[value]}")
        return None
    if ctype.kind == "enum":
        return next(name for name, code in enum_names(ctype).items() if code == value)
    if ctype.kind == "struct":
        return tuple(from_c(graph, f.type, getattr(value, key)) for key, f in ctype.fields)
    return value
