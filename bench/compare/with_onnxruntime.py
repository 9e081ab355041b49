"""ONNX Runtime, for inference: channels first, every optimisation on, and bound buffers."""

from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from compare import layers as L
from compare.contest import Array, Contestant, Problem

OPSET, IR_VERSION = 17, 8
ERRORS_ONLY = 3


class Translator:
    """Collects the nodes of a graph. A value is its name."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.weights = problem.weights
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def name_of(self, value: str | Array) -> str:
        if isinstance(value, str):
            return value
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(value, name))
        return name

    def node(self, op: str, *inputs: str | Array, **attributes: Any) -> str:
        name = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, [*map(self.name_of, inputs)], [name], **attributes))
        return name

    def chain(self, layers: list[L.Layer], x: str) -> str:
        for layer in layers:
            x = self.apply(layer, x)
        return x

    def apply(self, layer: L.Layer, x: str) -> str:
        match layer:
            case L.Dense(kernel, bias):
                return self.node(
                    "Add", self.node("MatMul", x, self.weights[kernel]), self.weights[bias]
                )
            case L.Conv():
                return self.conv(layer, x)
            case L.BatchNorm(gamma, beta, mean, variance):
                values = (self.weights[name] for name in (gamma, beta, mean, variance))
                return self.node("BatchNormalization", x, *values, epsilon=L.NORM_EPSILON)
            case L.Activation("relu6"):
                return self.node("Clip", x, np.array(0, "f4"), np.array(6, "f4"))
            case L.Activation(function):
                return self.node(function.title(), x)
            case L.MaxPool(window, stride, padding):
                shape, strides, pads = [window] * 2, [stride] * 2, [padding] * 4
                return self.node("MaxPool", x, kernel_shape=shape, strides=strides, pads=pads)
            case L.GlobalAverage():
                return self.node("Flatten", self.node("GlobalAveragePool", x))
            case L.Lstm(every_step=True):
                return self.lstm(layer, x)
            case L.Residual(main, shortcut):
                return self.node("Add", self.chain(main, x), self.chain(shortcut, x))
        raise ValueError(f"there is no translation of {layer} to ONNX")

    def conv(self, layer: L.Conv, x: str) -> str:
        kernel = self.problem.channels_first_kernel(layer)
        (top, bottom), (left, right) = layer.padding
        return self.node(
            "Conv",
            x,
            kernel,
            *([self.weights[layer.bias]] if layer.bias else []),
            kernel_shape=kernel.shape[2:],
            strides=[layer.stride] * 2,
            pads=[top, left, bottom, right],
            group=len(kernel) if layer.depthwise else 1,
        )

    def lstm(self, layer: L.Lstm, x: str) -> str:
        def in_onnx_order(name: L.Weight) -> Array:
            admit, keep, candidate, show = np.split(self.weights[name].T, 4)
            return np.concatenate([admit, show, keep, candidate])[None]

        kernel, recurrent, bias = map(
            in_onnx_order, (layer.kernel, layer.recurrent_kernel, layer.bias)
        )
        biases = np.concatenate([bias, np.zeros_like(bias)], 1)
        x = self.node("Transpose", x, perm=[1, 0, 2])
        y = self.node("LSTM", x, kernel, recurrent, biases, hidden_size=recurrent.shape[-1])
        return self.node("Transpose", self.node("Squeeze", y, np.array([1])), perm=[1, 0, 2])

    def model(self, shape: tuple[int, ...]) -> bytes:
        y = self.chain(self.problem.layers, "x")
        inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)]
        outputs = [helper.make_tensor_value_info(y, TensorProto.FLOAT, None)]
        graph = helper.make_graph(self.nodes, "step", inputs, outputs, self.constants)
        opsets = [helper.make_opsetid("", OPSET)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
        return model.SerializeToString()


class OnnxRuntime(Contestant):
    def __init__(self, problem: Problem) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = ERRORS_ONLY
        options.intra_op_num_threads = problem.threads
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
        model: Path | bytes
        if problem.onnx:
            self.inputs, model = problem.onnx.inputs, problem.onnx.path
            for name in problem.onnx.sizes.keys() - problem.onnx.maxima.keys():
                options.add_free_dimension_override_by_name(name, problem.onnx.sizes[name])
        else:
            x = problem.channels_first_input()
            self.inputs, model = {"x": x}, Translator(problem).model(x.shape)
        self.session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        self.binding = self.session.io_binding()
        for name, x in self.inputs.items():
            self.binding.bind_cpu_input(name, x)
        for y in self.session.get_outputs():
            self.binding.bind_output(y.name)

    def result(self) -> Array:
        self.run(1)
        return self.binding.copy_outputs_to_cpu()[0]

    def run(self, steps: int) -> None:
        step, binding = self.session.run_with_iobinding, self.binding
        for _ in range(steps):
            step(binding)
