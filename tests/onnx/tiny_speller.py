"""Writes a random model with the interface that samples/lora takes: 8 tokens, of 12 kinds.

tiny_speller.py FILE.onnx
"""

import sys

import onnx
from onnx_helpers import noise, parse

TEXT = """f (int64[1, 8] input_ids) => (float[1, 8, 12] logits) {
    e = Gather(table, input_ids)  h = MatMul(e, w)  t = Tanh(h)  logits = MatMul(t, v)
}"""

if __name__ == "__main__":
    model = parse(TEXT, table=noise(12, 32), w=noise(32, 32) / 6, v=noise(32, 12) / 6)
    onnx.save(model, sys.argv[1])
