"""A prepared model that meets more shapes than keep their workspace."""

from unittest import mock

from onnx import numpy_helper
from onnx_helpers import assert_close, noise, parse

from keratin import onnx_backend


def test_lengths_in_turn_are_compiled_once():
    model = parse("f (float[n, 32] x) => (float[n, 48] y) { y = MatMul(x, w) }")
    w = noise(32, 48)
    model.graph.initializer.append(numpy_helper.from_array(w, "w"))
    prepared, lengths = onnx_backend.prepare(model), range(1, 34)
    with mock.patch.object(onnx_backend, "_Program", wraps=onnx_backend._Program) as compiled:
        for n in [*lengths, *lengths]:
            x = noise(n, 32)
            assert_close(prepared.run([x]), [x @ w])
    assert compiled.call_count == len(lengths)
