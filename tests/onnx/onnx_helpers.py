"""Models in ONNX's text form, and the command that runs them."""

import os
import shlex
import subprocess

import numpy as np
import onnx
from onnx import numpy_helper
from safetensors.numpy import load_file, save_file

COMMAND = os.path.abspath(os.environ["KERATIN_COMMAND"])
DOMAINS = ', "com.microsoft" : 1, "ai.onnx.ml" : 3'


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype("float32")


def parse(text, opset=21, **initializers):
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "local" : 1{DOMAINS}]>'
    model = onnx.parser.parse_model(header + text)
    for name, value in initializers.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    return model


def keratin(line, status=0):
    done = subprocess.run(
        [COMMAND, *shlex.split(line)], capture_output=True, text=True, timeout=120
    )
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


def run(model, inputs, options=""):
    onnx.save(model, "model.onnx")
    save_file(inputs, "in.safetensors")
    keratin(f"run model.onnx in.safetensors -o out.safetensors --threads 1 {options}")
    outputs = load_file("out.safetensors")
    return [outputs[f"output_{i}"] for i in range(len(outputs))]


def assert_close(outputs, expected):
    for output, wanted in zip(outputs, expected, strict=True):
        np.testing.assert_allclose(output, wanted, rtol=1e-4, atol=1e-5, strict=True)
