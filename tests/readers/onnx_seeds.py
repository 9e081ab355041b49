"""Usage: onnx_seeds.py FOLDER. Makes seeds from the node tests of the onnx package."""

import copy
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.backend.test.case.test_case import TestCase
from onnx.backend.test.loader import load_model_tests

LARGEST_SEED, LARGEST_CONSTANT = 2000, 100


def forms(case: TestCase) -> Iterator[onnx.ModelProto]:
    """The model with constants for small inputs, which may decide shapes; then with open sizes."""
    model, inputs = copy.deepcopy(case.model), case.data_sets[0][0]
    model.ClearField("producer_name")
    for i, value in reversed(list(enumerate(model.graph.input))):
        if not value.type.HasField("tensor_type"):
            continue
        given = inputs[i]
        tensor = (
            given
            if isinstance(given, onnx.TensorProto)
            else numpy_helper.from_array(np.asarray(given))
        )
        if tensor.ByteSize() < LARGEST_CONSTANT:
            model.graph.initializer.add().CopyFrom(tensor)
            model.graph.initializer[-1].name = value.name
            del model.graph.input[i]
    yield model
    for value in model.graph.input[:1]:
        for axis, size in enumerate(value.type.tensor_type.shape.dim):
            if axis != 1:
                size.dim_param = f"n{axis}"
        yield model


def with_function_and_external_data() -> onnx.ModelProto:
    node = helper.make_node("Elu", ["a"], ["b"])
    node.attribute.append(helper.make_attribute_ref("alpha", onnx.AttributeProto.FLOAT))
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("own", 1)]
    function = helper.make_function("own", "F", ["a"], ["b"], [node], opsets, ["alpha"])
    weight = onnx.TensorProto(name="w", dims=[2, 3], data_type=1, data_location=1)
    for key, value in {"location": "data", "offset": "8", "length": "24"}.items():
        weight.external_data.add(key=key, value=value)
    call = helper.make_node("F", ["w"], ["y"], domain="own", alpha=0.5)
    graph = helper.make_graph([call], "g", [], [onnx.ValueInfoProto(name="y")], [weight])
    return helper.make_model(graph, opset_imports=opsets, functions=[function])


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "function").write_bytes(with_function_and_external_data().SerializeToString())
    for case in load_model_tests(kind="node"):
        for number, model in enumerate(forms(case)):
            if model.ByteSize() <= LARGEST_SEED:
                (folder / f"{case.name}.{number}").write_bytes(model.SerializeToString())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
