"""Turns an f32 ONNX file into its forms with smaller weights."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

from compare.contest import Array
from compare.with_onnxruntime import ERRORS_ONLY

INT4_GROUP = 32
INT8_ACTIVATIONS = 4  # the accuracy level of MatMulNBits that allows them
HALF_TYPES = {"f16": TensorProto.FLOAT16, "bf16": TensorProto.BFLOAT16}


class Samples:
    """What ONNX Runtime calls a CalibrationDataReader."""

    def __init__(self, samples: Iterable[dict[str, Array]]) -> None:
        self.samples = iter(samples)

    def get_next(self) -> dict[str, Array] | None:
        return next(self.samples, None)


def to_static_int8(source: Path, path: Path, samples: Iterable[dict[str, Array]]) -> None:
    onnxruntime.set_default_logger_severity(ERRORS_ONLY)
    quantization.quantize_static(
        source,
        path,
        Samples(samples),
        quant_format=quantization.QuantFormat.QDQ,
        activation_type=quantization.QuantType.QUInt8,
        per_channel=True,
        reduce_range=True,
    )


def to_dynamic_int8(source: Path, path: Path) -> None:
    quantization.quantize_dynamic(source, path, reduce_range=True)


def untie_head(graph: Any) -> None:
    """The quantizer takes only a MatMul by a stored matrix, and a tied head is a transposed one."""
    stored = {it.name: it for it in graph.initializer}
    for node in [it for it in graph.node if it.op_type == "Transpose" and it.input[0] in stored]:
        (order,) = node.attribute
        matrix = numpy_helper.to_array(stored[node.input[0]]).transpose(order.ints)
        graph.initializer.append(numpy_helper.from_array(matrix, node.output[0]))
        graph.node.remove(node)


def to_int4(source: Path, path: Path) -> None:
    model = onnx.load(source)
    untie_head(model.graph)
    quantizer = MatMulNBitsQuantizer(
        model,
        block_size=INT4_GROUP,
        is_symmetric=True,
        accuracy_level=INT8_ACTIVATIONS,
        op_types_to_quantize=("MatMul",),
    )
    quantizer.process()
    onnx.save(quantizer.model.model, path)


def to_half(source: Path, path: Path, form: str) -> None:
    """Weights and activations become halves. The inputs and the output stay f32, behind casts."""
    model, half = onnx.load(source), HALF_TYPES[form]
    graph, dtype = model.graph, helper.tensor_dtype_to_np_dtype(half)
    largest = float(ml_dtypes.finfo(dtype).max)

    attributes = [(node.op_type, it) for node in graph.node for it in node.attribute]
    for tensor in (*graph.initializer, *(it.t for _, it in attributes)):
        if tensor.data_type == TensorProto.FLOAT:
            values = np.clip(numpy_helper.to_array(tensor), -largest, largest).astype(dtype)
            tensor.CopyFrom(numpy_helper.from_array(np.asarray(values), tensor.name))
    for op, it in attributes:
        if (op, it.name, it.i) == ("Cast", "to", TensorProto.FLOAT):
            it.i = half
    del graph.value_info[:]

    for x in graph.input:
        if x.type.tensor_type.elem_type == TensorProto.FLOAT:
            graph.node.insert(0, helper.make_node("Cast", [f"{x.name}_f32"], [x.name], to=half))
            x.name += "_f32"
    (y,) = graph.output
    graph.node.append(helper.make_node("Cast", [y.name], [f"{y.name}_f32"], to=TensorProto.FLOAT))
    y.name += "_f32"
    onnx.save(model, path)
