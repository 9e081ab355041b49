"""Downloads SmolLM2-135M-Instruct, and writes it as an ONNX model of 128 tokens.

export.py FILE.onnx

It needs the packages torch, transformers and onnxscript. The weights go in FILE.onnx.data.
The model gives the logits of the token after each one. FILE.tokens gets the ids of story.txt.
"""

import sys
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LENGTH = 128


class Logits(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.model(tokens, use_cache=False).logits


def export(path: str) -> None:
    story = Path(__file__).with_name("story.txt").read_text(encoding="utf-8")
    tokens = AutoTokenizer.from_pretrained(MODEL)(story).input_ids
    Path(path).with_suffix(".tokens").write_text(" ".join(map(str, tokens)) + "\n")
    torch.onnx.export(
        Logits().eval(),
        (torch.tensor([tokens[:LENGTH]]),),
        path,
        input_names=["input_ids"],
        output_names=["logits"],
        verbose=False,
    )


if __name__ == "__main__":
    export(*sys.argv[1:])
