"""The ONNX files whose memory is measured. Each is written once, and then stays in its folder."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx

CHECKOUT = Path(__file__).parents[2]
FROM_TIMM = {"vit-s": "vit_small_patch16_224", "resnet50": "resnet50"}
IMAGE = (1, 3, 224, 224)
HEADS, DEPTH = 4, 64
WIDTH = HEADS * DEPTH

PROJECTION = """
    {x}_flat = MatMul(x, w{x})
    {x}_split = Reshape({x}_flat, by_heads)
    {x} = Transpose<perm = {order}>({x}_split)
"""

CAUSAL_MASK = """
    count = Shape<end = 1>(x)
    end = Squeeze(count)
    places = Range(zero, end, one)
    column = Unsqueeze(places, last)
    is_seen = LessOrEqual(places, column)
    masked = Where(is_seen, scores, hidden)
"""


def export_from_timm(name: str, path: Path) -> None:
    """The weights are random. None is left at zero or one, since exporters merge equal tensors."""
    import timm  # these two take seconds to load, and are seldom needed
    import torch

    torch.manual_seed(0)
    model = timm.create_model(name).eval()
    for weight in model.parameters():
        weight.data += torch.randn_like(weight) / 100
    torch.onnx.export(model, (torch.zeros(IMAGE),), path, input_names=["x"], verbose=False)


def exported(name: str, folder: Path) -> Path:
    path = folder / f"{name}.onnx"
    folder.mkdir(parents=True, exist_ok=True)
    if not path.exists() and name in FROM_TIMM:
        export_from_timm(FROM_TIMM[name], path)
    elif not path.exists():
        subprocess.run([sys.executable, CHECKOUT / "samples/chat/export.py", path], check=True)
    return path


def write_attention(path: Path, is_causal: bool) -> None:
    """One layer of self-attention, spelled as MatMul and Softmax."""
    orders = {"q": [1, 0, 2], "k": [1, 2, 0], "v": [1, 0, 2]}
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["" : 21]>
        attention (float[tokens, {WIDTH}] x) => (float[{HEADS}, tokens, {DEPTH}] y) {{
            {"".join(PROJECTION.format(x=x, order=order) for x, order in orders.items())}
            products = MatMul(q, k)
            scores = Mul(products, scale)
            {CAUSAL_MASK if is_causal else "masked = Identity(scores)"}
            shares = Softmax(masked)
            y = MatMul(shares, v)
        }}""")
    random = np.random.default_rng(0)
    values: dict[str, object] = {"by_heads": [0, HEADS, DEPTH], "scale": np.float32(DEPTH**-0.5)}
    if is_causal:
        values |= {"zero": 0, "one": 1, "last": [-1], "hidden": np.float32(-np.inf)}
    for x in orders:
        values[f"w{x}"] = random.standard_normal((WIDTH, WIDTH), "float32") / WIDTH**0.5
    for name, value in values.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    onnx.save(model, path)
