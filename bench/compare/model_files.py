"""The ONNX files of the full-size workloads. Each is written once, and then stays in its folder.

resnet50            f32, at batch 1          smollm2-decoder             a step with a KV cache
resnet50-batched    f32, at any batch        smollm2-decoder-int4        its products in int4
resnet50-int8       quantized                mlp-batched-f16             in halves; also bf16
"""

import logging
import os
import sys
import warnings
from pathlib import Path

import numpy as np
import onnx

from compare.contest import Array, OnnxFile
from compare.workers import in_new_process, note

CALIBRATION_SAMPLES = 4
TOKEN_RANGE = (1000, 30000)  # ordinary words in every vocabulary here


def random_inputs(path: Path, sizes: dict[str, int], seed: int = 0) -> dict[str, Array]:
    random, inputs = np.random.default_rng(seed), dict[str, Array]()
    for x in onnx.load(path, load_external_data=False).graph.input:
        tensor = x.type.tensor_type
        shape = [sizes[it.dim_param] if it.dim_param else it.dim_value for it in tensor.shape.dim]
        if tensor.elem_type == onnx.TensorProto.INT64:
            inputs[x.name] = random.integers(*TOKEN_RANGE, shape)
        else:
            inputs[x.name] = random.standard_normal(shape, "float32")
    return inputs


def export(name: str, path: Path) -> None:
    base, _, form = name.rpartition("-")
    if form == "decoder":
        from compare import decoders  # PyTorch takes seconds to load

        decoders.EXPORTS[base](path)
    else:
        from compare import architectures

        is_batched = form == "batched"
        architectures.export(base if is_batched else name, path, any_batch=is_batched)


def write(name: str, path: Path) -> None:
    from compare import narrowing

    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # only the tables go to stdout
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    base, _, form = name.rpartition("-")
    if form in narrowing.HALF_TYPES:
        narrowing.to_half(model_path(path.parent, base), path, form)
    elif form == "int4":
        narrowing.to_int4(model_path(path.parent, base), path)
    elif name == "minilm-int8":
        narrowing.to_dynamic_int8(model_path(path.parent, base), path)
    elif form == "int8":
        source = model_path(path.parent, base)
        samples = [random_inputs(source, {}, 1 + i) for i in range(CALIBRATION_SAMPLES)]
        narrowing.to_static_int8(source, path, samples)
    else:
        export(name, path)


def model_path(folder: Path, name: str) -> Path:
    path = folder / f"{name}.onnx"
    if not path.exists():
        note(f"Writing {path}")
        folder.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".part.onnx")
        in_new_process(write, name, unfinished)
        unfinished.rename(path)
    return path


def model_file(
    folder: Path,
    name: str,
    sizes: dict[str, int] | None = None,
    maxima: dict[str, int] | None = None,
) -> OnnxFile:
    """All forms of a model get the same inputs."""
    path = model_path(folder, name)
    return OnnxFile(path, random_inputs(path, sizes or {}), sizes or {}, maxima or {})
