"""Functions from placeholders to tensors, and calling them."""

import copy
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from keratin import _arrays, _nest, _operands
from keratin._call import call, from_c, graph_of
from keratin._graph import Error, Graph
from keratin._library import ffi, lib, text_of
from keratin._tensor import Tensor

Update: TypeAlias = Tensor | tuple[Tensor, Any]


class Function:
    """Call it with a value for each input. It is prepared anew for each set of shapes."""

    def __init__(
        self,
        graph: Graph,
        inputs: Any,
        outputs: Any,
        updates: Sequence[Update],
        training: bool,
        states: int = 0,
        expected_calls: int = 0,
        fast_math: bool = False,
        data_max: int = 0,
        output_names: Sequence[str] | None = None,
    ) -> None:
        self.graph, self.inputs, self.outputs, self.training = graph, inputs, outputs, training
        self._inputs = _nest.flatten(inputs)
        self._outputs = [_operands.as_tensor(graph, x) for x in _nest.flatten(outputs)]
        self._updates = [u if isinstance(u, Tensor) else call("update", *u) for u in updates]
        self._placeholders = [x for x in self._inputs if x is not graph.phase_tensor]
        self._states, self._output_names = states, output_names
        if output_names is not None and len(output_names) != len(self._outputs):
            raise Error(f"there are {len(output_names)} names for {len(self._outputs)} outputs")
        self.fast_math = bool(fast_math)
        self._options = ffi.new("kt_run_options *", {"size": ffi.sizeof("kt_run_options")})
        self._options.expected_calls, self._options.fast_math = expected_calls, self.fast_math
        self.data_max = self._options.data_max = data_max
        self.name = ""  # as libkeratin has it, in the phase `training`
        self._name_in_other_phase = ""

    def _with_body(self, info: Any) -> "Function":
        """A copy with the same inputs and options, for the function of a kt_function_info."""
        other = copy.copy(self)
        other.name, _, other._outputs, other._updates, *_ = from_c(
            self.graph, ffi.typeof(info), info
        )
        other.outputs, other._name_in_other_phase = _nest.pack(self.outputs, other._outputs), ""
        return other

    def _declare(self, name: str, training: bool) -> str:
        name = self.graph.unique_name(name)
        signature = (name, self._placeholders, self._outputs)
        options = {"updates": self._updates, "training": training, "states": self._states}
        call("function", *signature, **options, output_names=self._output_names, graph=self.graph)
        return name

    def _name_in_phase(self, training: bool | None) -> str:
        if training is None or training == self.training:
            return self.name
        if not self._name_in_other_phase:
            self._name_in_other_phase = self._declare(self.name, training)
        return self._name_in_other_phase

    def __call__(self, inputs: Any = ()) -> Any:
        values = values_for(self.inputs, inputs)
        training, arrays = self.training, []
        for x, value in zip(self._inputs, values, strict=True):
            if x is self.graph.phase_tensor:
                training = bool(value)
            else:
                value = value.numpy() if isinstance(value, Tensor) else value
                arrays.append(_arrays.dense(value, x.dtype))
        return _nest.pack(self.outputs, self.run(arrays, training))

    def run(self, arrays: Sequence[_arrays.Array], training: bool | None = None) -> list[Any]:
        """A call without nests or conversions: each array is dense, and of its input's dtype."""
        shapes = [ffi.new("int64_t[]", array.shape) for array in arrays]
        memory = [ffi.from_buffer(array) for array in arrays]
        buffers = [
            (lib.kt_tensor_dtype(x.handle), len(shape), shape, data)
            for x, shape, data in zip(self._placeholders, shapes, memory, strict=True)
        ]
        results = ffi.new("kt_array *[]", len(self._outputs))
        with self.graph.use():
            name = self._name_in_phase(training).encode()
            handle = self.graph.handle
            lib.kt_run(handle, name, buffers, len(buffers), results, len(results), self._options)
        return _arrays.adopt([*results])


def functions_of(graph: Graph, start: int = 0) -> Iterator[Any]:
    """The kt_function_info of each declared function. Each lasts until the next is taken."""
    info = ffi.new("kt_function_info *")
    for index in itertools.count(start):
        if not lib.kt_graph_function(graph.handle, index, info):
            return
        yield info[0]


def named_sizes_of(graph: Graph, function: str | None = None) -> Iterator[tuple[str, int]]:
    """The name and the maximum of each open size of the graph, or of one function."""
    size, name = ffi.new("kt_pin *"), function.encode() if function else ffi.NULL
    for index in itertools.count():
        if not lib.kt_graph_size(graph.handle, name, index, size):
            return
        yield str(text_of(size.name)), size.value


def values_for(inputs: Any, values: Any) -> list[Any]:
    """Flattens as deep as `inputs` goes, since a value may itself be a nested list."""
    if isinstance(inputs, dict):
        if not isinstance(values, Mapping) or values.keys() != inputs.keys():
            raise Error(f"the function takes a dict with the keys {sorted(inputs)}")
        return [v for key in sorted(inputs) for v in values_for(inputs[key], values[key])]
    if not isinstance(inputs, list | tuple):
        return [] if inputs is None else [values]
    if not isinstance(values, list | tuple):
        values = [values]
    if len(values) != len(inputs):
        raise Error(f"the function takes {len(inputs)} inputs, not {len(values)}")
    return [v for pair in zip(inputs, values, strict=True) for v in values_for(*pair)]


def function(
    inputs: Any,
    outputs: Any,
    updates: Sequence[Update] | None = None,
    name: str | None = None,
    *,
    training: bool | None = None,
    states: int = 0,
    expected_calls: int | None = None,
    fast_math: bool = False,
    data_max: int | None = None,
    output_names: Sequence[str] | None = None,
) -> Function:
    """A function from a nest of placeholders to a nest of tensors.

    An update is a tensor from `update` or an optimizer, or a (variable, new value) pair. A call
    reads the variables as they were when it began, and changes none if it fails. The learning phase
    is `training`, by default the session's at this moment, unless `learning_phase()` is an input.
    In an object file, the last `states` outputs are carried over to the last `states` inputs.
    `expected_calls` is for each set of shapes: the more, the smaller the work that is compiled.
    `fast_math` allows faster algorithms that are less exact. `data_max` bounds each size that
    depends on data, where its op gives no bound. `output_names` are for the header.
    """
    updates = [*(updates or ())]
    graph = graph_of([_nest.flatten(nest) for nest in (inputs, outputs, updates)])
    training = bool(call("learning_phase", graph=graph) if training is None else training)
    made = Function(
        graph,
        inputs,
        outputs,
        updates,
        training,
        states,
        expected_calls or 0,
        fast_math,
        data_max or 0,
        output_names,
    )
    identifier = re.sub(r"\W|^(?=\d)", "_", name or "function", flags=re.ASCII)
    made.name = made._declare(identifier, training)
    return made
