"""Writes a model with the interface of a Piper voice. Its sound is a ramp, in steps of 1/8, that is
as long as the sum of the ids.
"""

import sys

import onnx

VOICE = """<ir_version: 10, opset_import: ["" : 21]>
voice (int64[1, phonemes] input, int64[1] input_lengths, float[3] scales)
    => (float[1, 1, 1, time] output)
<int64 zero = {0}, int64 one = {1}, float eight = {8}, int64[3] axes = {0, 1, 2}> {
    frames = ReduceSum<keepdims = 0>(input)
    steps = Range(zero, frames, one)
    real = Cast<to = 1>(steps)
    ramp = Div(real, eight)
    output = Unsqueeze(ramp, axes)
}"""

onnx.save(onnx.parser.parse_model(VOICE), sys.argv[1])
