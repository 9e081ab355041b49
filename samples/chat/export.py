"""Downloads SmolLM2-135M-Instruct, and writes one step of it as an ONNX model.

export.py FILE.onnx

It needs the packages torch, transformers and onnxscript. The weights go in FILE.onnx.data.
A step takes `length` new tokens and each layer's keys and values of the `past` tokens before them.
It gives the logits of the next token, and the keys and values with the new ones appended.
"""

import sys

import torch
from transformers import AutoModelForCausalLM, DynamicCache, PreTrainedModel

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


class Step(torch.nn.Module):
    def __init__(self, model: PreTrainedModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: torch.Tensor, past: list[torch.Tensor]) -> list[torch.Tensor]:
        cache = DynamicCache(zip(past[::2], past[1::2], strict=True))
        logits = self.model(tokens, past_key_values=cache, logits_to_keep=1).logits
        return [logits[:, -1], *(x for layer in cache.layers for x in (layer.keys, layer.values))]


def export_step(path: str) -> None:
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    config = model.config
    names = [f"{i}.{kind}" for i in range(config.num_hidden_layers) for kind in ("key", "value")]
    past = [torch.zeros(1, config.num_key_value_heads, 5, config.head_dim) for _ in names]
    torch.onnx.export(
        Step(model).eval(),
        (torch.zeros(1, 3, dtype=torch.int64), past),
        path,
        input_names=["input_ids", *(f"past_key_values.{name}" for name in names)],
        output_names=["logits", *(f"present.{name}" for name in names)],
        dynamic_shapes=[{1: "length"}, [{2: "past"}] * len(names)],
        verbose=False,
    )


if __name__ == "__main__":
    export_step(*sys.argv[1:])
