"""A small random decoder, with the inputs and outputs that samples/chat/export.py gives a model.

tiny_decoder.py FILE.onnx
"""

import sys

import numpy as np
import onnx
from onnx_helpers import parse

VOCABULARY, LAYERS, HEADS, KEY_HEADS, DEPTH = 96, 2, 4, 2, 16
WIDTH = HEADS * DEPTH
STATES = "--state 'past_key_values.*=present.*'"
NAMES = [f"{layer}.{kind}" for layer in range(LAYERS) for kind in ("key", "value")]

START = """
    x0 = Gather(table, input_ids)
    before = Shape<start = 2, end = 3>("past_key_values.0.key")
    count = Shape<start = 1>(input_ids)
    total = Add(before, count)
    first = Squeeze(before)
    end = Squeeze(total)
    positions = Range(first, end, one)
    places = Range(zero, end, one)
    column = Unsqueeze(positions, axis_1)
    is_seen = LessOrEqual(places, column)
    mask = Where(is_seen, no_bias, hidden)
    shift = Gather(position_table, positions)
    h0 = Add(x0, shift)
"""

PROJECTION = """
    {x}_flat{i} = MatMul(h{i}, w{x}{i})
    {x}_split{i} = Reshape({x}_flat{i}, by_heads)
    {x}{i} = Transpose<perm = [0, 2, 1, 3]>({x}_split{i})
"""

ONE_OP = """
    mixed{i}, "present.{i}.key", "present.{i}.value" = Attention<is_causal = 1>(
        q{i}, k{i}, v{i}, , "past_key_values.{i}.key", "past_key_values.{i}.value")
"""

# As exporters write it: each head of keys and values is repeated for its group of queries.
REPEATED = """
    "present.{i}.{kind}" = Concat<axis = -2>("past_key_values.{i}.{kind}", {x}{i})
    {x}_apart{i} = Unsqueeze("present.{i}.{kind}", axis_2)
    {x}_grouped{i} = Expand({x}_apart{i}, group)
    {x}_all{i} = Reshape({x}_grouped{i}, all_heads)
"""

SPELLED = """
    turned{i} = Transpose<perm = [0, 1, 3, 2]>(k_all{i})
    q_scaled{i} = Mul(q{i}, root_scale)
    k_scaled{i} = Mul(turned{i}, root_scale)
    scores{i} = MatMul(q_scaled{i}, k_scaled{i})
    masked{i} = Add(scores{i}, mask)
    shares{i} = Softmax(masked{i})
    mixed{i} = MatMul(shares{i}, v_all{i})
"""

RESIDUAL = """
    rows{i} = Transpose<perm = [0, 2, 1, 3]>(mixed{i})
    joined{i} = Reshape(rows{i}, by_width)
    change{i} = MatMul(joined{i}, wo{i})
    sum{i} = Add(h{i}, change{i})
    h{next} = Tanh(sum{i})
"""


def layer(i, is_one_op):
    text = "".join(PROJECTION.format(i=i, x=x) for x in "qkv")
    if is_one_op:
        text += ONE_OP.format(i=i)
    else:
        text += "".join(REPEATED.format(i=i, x=kind[0], kind=kind) for kind in ("key", "value"))
        text += SPELLED.format(i=i)
    return text + RESIDUAL.format(i=i, next=i + 1)


def tiny_decoder(is_one_op=False):
    random = np.random.default_rng(1)
    shapes = {"table": (VOCABULARY, WIDTH), "position_table": (64, WIDTH)}
    shapes["head"] = (WIDTH, VOCABULARY)
    for i in range(LAYERS):
        shapes |= {f"w{x}{i}": (WIDTH, WIDTH) for x in "qo"}
        shapes |= {f"w{x}{i}": (WIDTH, KEY_HEADS * DEPTH) for x in "kv"}
    weights = {name: random.standard_normal(shape, "float32") / 3 for name, shape in shapes.items()}
    numbers = {"zero": 0, "one": 1, "last": -1, "axis_1": [1], "axis_2": [2]}
    numbers |= {"by_heads": [1, 0, -1, DEPTH], "by_width": [1, 0, WIDTH]}
    numbers |= {"group": [HEADS // KEY_HEADS, 1, 1], "all_heads": [1, HEADS, -1, DEPTH]}
    floats = {"no_bias": 0, "hidden": -np.inf, "root_scale": DEPTH**-0.25}
    past = ", ".join(f'float[1, {KEY_HEADS}, past, {DEPTH}] "past_key_values.{n}"' for n in NAMES)
    present = ", ".join(f'float[1, {KEY_HEADS}, total, {DEPTH}] "present.{n}"' for n in NAMES)
    return parse(
        f"""f (int64[1, length] input_ids, {past}) => (float[1, {VOCABULARY}] logits, {present}) {{
            {START}
            {"".join(layer(i, is_one_op) for i in range(LAYERS))}
            final = Gather<axis = 1>(h{LAYERS}, last)
            logits = MatMul(final, head)
        }}""",
        opset=23,
        **weights,
        **numbers,
        **{name: np.float32(value) for name, value in floats.items()},
    )


if __name__ == "__main__":
    onnx.save(tiny_decoder(), sys.argv[1])
