"""Writes affine.onnx, which maps [1, 2] to [7.5, 9.5]."""

import onnx

MODEL = """
<ir_version: 8, opset_import: ["" : 17]>
affine (float[1, 2] x) => (float[1, 2] y)
<float[2, 2] w = {1, 2, 3, 4}, float[2] b = {0.5, -0.5}> {
    y = Gemm(x, w, b)
}
"""

onnx.save(onnx.parser.parse_model(MODEL), "affine.onnx")
