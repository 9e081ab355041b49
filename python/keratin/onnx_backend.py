"""Keratin as a backend of the `onnx` package.

    outputs = keratin.onnx_backend.prepare(onnx.load("model.onnx")).run([x])

A model is compiled for each new set of input shapes, and for each new value of an input that
decides a shape. What Keratin refuses raises `keratin.Error`.
"""

from collections import OrderedDict
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, defs, helper
from onnx.backend import base

from keratin._arrays import Array, dense, numpy_dtype
from keratin._call import call
from keratin._graph import Error, Graph
from keratin._library import CData, ffi, lib, owned, text_of
from keratin._locks import new_lock
from keratin._module import empty_output, filled_output
from keratin._store import DTYPE_CODES

_PROGRAMS_WITH_WORKSPACE, _PROGRAMS_WITH_CODE = 16, 64


class _NeedsConstant(Error):
    """Its argument is the name of an input whose values decide a shape."""


def _empty_like(module: CData, index: int, tensor: CData) -> Array:
    shape = lib.kt_tensor_shape(tensor)
    dtype = numpy_dtype(str(text_of(lib.kt_dtype_name(lib.kt_tensor_dtype(tensor)))))
    sizes = [shape.items[axis] for axis in range(shape.count)]
    return empty_output(module, b"predict", index, sizes, dtype)


def _addresses(arrays: list[Array]) -> list[CData]:
    return [ffi.cast("void *", array.ctypes.data) for array in arrays]


class _Program:
    """A model, compiled for the shapes of some inputs and for the values of the constants."""

    def __init__(
        self,
        model: bytes,
        weights: CData,
        inputs: dict[str, Array],
        constants: set[str],
        compiling: dict[str, Any],
    ) -> None:
        self._graph = graph = Graph(weights)
        kept, given = [], []
        for name, array in inputs.items():
            dtype = lib.kt_standardize_dtype(graph.handle, array.dtype.name.encode())
            label, shape = ffi.new("char[]", name.encode()), ffi.new("int64_t[]", array.shape)
            buffer = ffi.new("kt_buffer *", (dtype, array.ndim, shape, *_addresses([array])))
            kept += [label, shape, buffer]
            tensor = lib.kt_placeholder(graph.handle, label, dtype, (array.ndim, shape))
            given.append((label, ffi.NULL, buffer) if name in constants else (label, tensor))

        needed, listed = ffi.new("char **"), ffi.new("kt_onnx_input[]", given)
        options = ffi.new("kt_onnx_options *", {"size": ffi.sizeof("kt_onnx_options")})
        options.fast_math = compiling["fast_math"]
        options.inputs, options.input_count, options.needs_constant = listed, len(given), needed
        self._model = lib.kt_onnx_parse(graph.handle, ffi.from_buffer(model), len(model), options)
        if needed[0] and text_of(needed[0]) in inputs.keys() - constants:
            raise _NeedsConstant(text_of(needed[0]))
        graph.raise_failure()
        self._module = owned(call("jit", **compiling, graph=graph), lib.kt_module_free)

    def trim(self) -> None:
        """Frees the workspace until the next run."""
        lib.kt_module_trim(self._module)

    def run(self, inputs: dict[str, Array]) -> list[Array]:
        model = self._model
        fed = [inputs[str(text_of(model.input_names[i]))] for i in range(model.inputs.count)]
        outputs = [
            _empty_like(self._module, i, model.outputs.items[i]) for i in range(model.outputs.count)
        ]
        if lib.kt_call(self._module, b"predict", ffi.NULL, _addresses(fed), _addresses(outputs)):
            raise Error(text_of(lib.kt_module_error(self._module)))
        return [filled_output(self._module, b"predict", i, y) for i, y in enumerate(outputs)]


class KeratinRep(base.BackendRep):
    """A prepared model. It keeps the code for the inputs that it saw last."""

    def __init__(self, model: ModelProto, fast_math: bool = False, data_max: int = 0) -> None:
        self._compiling = {"fast_math": fast_math, "data_max": data_max}
        stored = {tensor.name for tensor in model.graph.initializer}
        self._bytes = model.SerializeToString()
        self._required = [x.name for x in model.graph.input if x.name not in stored]
        self._outputs = base.namedtupledict("Outputs", [y.name for y in model.graph.output])
        self._weights = owned(lib.kt_store_new(), lib.kt_store_release)  # for all its programs
        self._constants: set[str] = set()
        self._programs: OrderedDict[Hashable, _Program] = OrderedDict()
        self._lock = new_lock()

    def _by_name(self, inputs: Any) -> dict[str, Array]:
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(values) != len(self._required):
                raise Error(f"the model takes {len(self._required)} inputs, not {len(values)}")
            inputs = dict(zip(self._required, values, strict=True))
        for name in self._required:
            if not isinstance(inputs.get(name), np.ndarray | np.generic):
                raise Error(f"input '{name}' needs a NumPy array; sequences are not supported")
        arrays = {name: np.asarray(value) for name, value in inputs.items()}
        return {name: _supported(name, array) for name, array in arrays.items()}

    def _program_for(self, inputs: dict[str, Array]) -> _Program:
        key = tuple(
            (name, x.dtype, x.shape, x.tobytes() if name in self._constants else None)
            for name, x in inputs.items()
        )
        try:
            program = self._programs.pop(key, None) or _Program(
                self._bytes, self._weights, inputs, self._constants, self._compiling
            )
        except _NeedsConstant as needed:
            self._constants.add(needed.args[0])
            return self._program_for(inputs)
        self._programs[key] = program
        if len(self._programs) > _PROGRAMS_WITH_WORKSPACE:
            [*self._programs.values()][-1 - _PROGRAMS_WITH_WORKSPACE].trim()
        if len(self._programs) > _PROGRAMS_WITH_CODE:
            self._programs.popitem(last=False)
        return program

    def run(self, inputs: Any, **_: Any) -> tuple[Any, ...]:
        """Takes one array, a list in the model's order, or a dict by name."""
        arrays = self._by_name(inputs)
        with self._lock:
            outputs: tuple[Any, ...] = self._outputs(*self._program_for(arrays).run(arrays))
        return outputs


def _supported(name: str, array: Array) -> Array:
    if array.dtype.name not in DTYPE_CODES:
        raise Error(f"input '{name}' has the element type {array.dtype}, which is not supported")
    return dense(array, array.dtype.name)


class KeratinBackend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def prepare(
        cls,
        model: ModelProto,
        device: str = "CPU",
        *,
        fast_math: bool = False,
        data_max: int = 0,
        **_: Any,
    ) -> KeratinRep:
        """`fast_math` allows faster algorithms that are less exact. `data_max` bounds each size
        that depends on data, where its op gives no bound.
        """
        if not cls.supports_device(device):
            raise Error(f"there is no device '{device}'; the only one is 'CPU'")
        return KeratinRep(model, fast_math, data_max)

    @classmethod
    def run_node(
        cls,
        node: NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **more: Any,
    ) -> tuple[Any, ...]:
        """Runs one node, in the opset `opset_version` or else the package's newest."""
        arrays = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
        declared = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in arrays.items()
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opset = helper.make_opsetid("", more.get("opset_version", defs.onnx_opset_version()))
        graph = helper.make_graph([node], "node", declared, results)
        model = helper.make_model(graph, opset_imports=[opset])
        return cls.prepare(model, device, **more).run(arrays)


prepare = KeratinBackend.prepare
run_model = KeratinBackend.run_model
run_node = KeratinBackend.run_node
supports_device = KeratinBackend.supports_device
