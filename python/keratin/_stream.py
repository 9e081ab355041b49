"""Running a causal model block by block."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from keratin import _arrays, _nest
from keratin._arrays import Array
from keratin._call import call
from keratin._function import Function, function, named_sizes_of, values_for
from keratin._graph import Error
from keratin._library import CData, ffi, lib, owned, text_of
from keratin._locks import new_lock
from keratin._tensor import Dim, Ints, Size, Tensor


class Stream:
    """Call it with a block of each sequence, and the other inputs. It carries the states.

    `function` is the same step with the states as its last inputs and outputs, for `emit_object`.
    """

    def __init__(self, step: Function, inputs: Any, outputs: Any, block: Dim) -> None:
        self.function, self._input_layout, self._output_layout = step, inputs, outputs
        count = len(_nest.flatten(inputs))
        self._inputs, self._state_inputs = step.inputs[:count], step.inputs[count:]
        self._outputs = step.outputs[: -len(self._state_inputs)]
        self._block = block.dim_in(step.graph) if isinstance(block, Size) else 0
        with step.graph.use():
            self._named_sizes = {
                lib.kt_dim_named(step.graph.handle, name.encode(), maximum): name
                for name, maximum in named_sizes_of(step.graph, step.name)
            }
        self._modules: dict[tuple[tuple[str, int], ...], CData] = {}  # by their pinned sizes
        self._states: list[Array] = []
        self._pins: tuple[tuple[str, int], ...] = ()
        self._lock = new_lock()

    def reset(self) -> None:
        """Makes the next call the start of a stream."""
        with self._lock:
            self._states = []

    def __call__(self, inputs: Any) -> Any:
        values = values_for(self._input_layout, inputs)
        arrays = [
            _arrays.dense(value.numpy() if isinstance(value, Tensor) else value, x.dtype)
            for x, value in zip(self._inputs, values, strict=True)
        ]
        sizes = self._sizes_of(arrays)
        block = [sizes[self._named_sizes[self._block]]] if self._block in self._named_sizes else []
        pins = tuple(
            (name, sizes[name]) for dim, name in self._named_sizes.items() if dim != self._block
        )
        results = [self._zeros(x, sizes) for x in self._outputs]
        with self._lock:
            if self._states and pins != self._pins:
                raise Error(f"the stream began with {dict(self._pins)}, not {dict(pins)}: reset it")
            states = self._states or [self._zeros(x, sizes) for x in self._state_inputs]
            self._run(self._module(pins), block, [*arrays, *states], [*results, *states])
            self._states, self._pins = states, pins
        return _nest.pack(self._output_layout, results)

    def _sizes_of(self, arrays: Sequence[Array]) -> dict[str, int]:
        sizes = {
            self._named_sizes[dim]: size
            for x, array in zip(self._inputs, arrays, strict=True)
            for dim, size in zip(x.dims, array.shape, strict=False)
            if dim in self._named_sizes
        }
        for x, array in zip(self._inputs, arrays, strict=True):
            if array.shape != self._shape(x, sizes):
                raise Error(f"input '{x.name}' takes a shape of {x.shape}, not {array.shape}")
        if missing := {*self._named_sizes.values()} - sizes.keys():
            raise Error(f"no input gives the size '{min(missing)}'")
        return sizes

    def _shape(self, x: Tensor, sizes: dict[str, int]) -> tuple[int, ...]:
        if None not in x.shape:
            return tuple(x.dims)
        pins = [*sizes.items()]
        return tuple(call("dim_value", dim, pins, len(pins), graph=x.graph) for dim in x.dims)

    def _zeros(self, x: Tensor, sizes: dict[str, int]) -> Array:
        return np.zeros(self._shape(x, sizes), _arrays.numpy_dtype(x.dtype))

    def _module(self, pins: tuple[tuple[str, int], ...]) -> CData:
        if pins not in self._modules:
            step = self.function
            module = call(
                "jit", function=step.name, pins=pins, pin_count=len(pins), graph=step.graph
            )
            self._modules[pins] = owned(module, lib.kt_module_free)
        return self._modules[pins]

    def _run(
        self, module: CData, sizes: list[int], inputs: list[Array], outputs: list[Array]
    ) -> None:
        pointers = ([*map(ffi.from_buffer, arrays)] for arrays in (inputs, outputs))
        with self.function.graph.use():
            status = lib.kt_call(module, self.function.name.encode(), sizes or ffi.NULL, *pointers)
        if status:
            raise Error(text_of(lib.kt_module_error(module)))


def stream(
    inputs: Any,
    outputs: Any,
    block: Dim = 1,
    *,
    axis: Ints = 1,
    sequences: Sequence[Tensor] | None = None,
    name: str = "stream",
) -> Stream:
    """Computes `outputs`, which are defined over whole sequences, `block` time steps a call.

    `sequences` are the inputs that have a time axis, by default all. `axis` is that axis, for all
    or for each. `block` may be a `named_size` with a maximum. The variables are the same ones, and
    the phase is inference. An op that looks ahead or reduces over time is refused.
    """
    if isinstance(block, int) and block < 1:
        raise Error(f"the block must be at least 1 step, not {block}")
    flat = _nest.flatten(inputs), _nest.flatten(outputs)
    *signature, states = call("stream", *flat, sequences=sequences, axes=axis, block=block)
    step = function(signature[0], signature[1], name=name, training=False, states=states)
    return Stream(step, inputs, outputs, block)
