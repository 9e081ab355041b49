"""Exports pretrained decoders with a KV cache, in the form of samples/chat/export.py."""

import runpy
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import (
    AutoModelForCausalLM,
    DynamicCache,
    EncoderDecoderCache,
    WhisperForConditionalGeneration,
)

CHAT_SAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "samples/chat/export.py"))


def cache_of(tensors: list[Tensor]) -> Any:
    return DynamicCache(zip(tensors[::2], tensors[1::2], strict=True))


class WhisperStep(nn.Module):
    """The keys and values of the audio are inputs: they are computed once for all the steps."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.decoder, self.head = model.model.decoder, model.proj_out

    def forward(self, tokens: Tensor, past: list[Tensor], audio: list[Tensor]) -> list[Tensor]:
        own = cache_of(past)
        unread = torch.zeros(1, audio[0].shape[2], self.head.in_features)
        cache = EncoderDecoderCache(own, cache_of(audio))
        hidden = self.decoder(tokens, encoder_hidden_states=unread, past_key_values=cache)[0]
        present = (x for layer in own.layers for x in (layer.keys, layer.values))
        return [self.head(hidden[:, -1]), *present]


def export_step(
    step: nn.Module, path: Path, layers: int, heads: int, depth: int, frames: int = 0
) -> None:
    names = [f"{i}.{kind}" for i in range(layers) for kind in ("key", "value")]
    inputs: list[Any] = [torch.zeros(1, 3, dtype=torch.int64)]
    inputs.append([torch.zeros(1, heads, 5, depth) for _ in names])
    input_names = ["input_ids", *(f"past_key_values.{name}" for name in names)]
    shapes: list[Any] = [{1: "length"}, [{2: "past"}] * len(names)]
    if frames:
        inputs.append([torch.zeros(1, heads, frames, depth) for _ in names])
        input_names += [f"audio.{name}" for name in names]
        shapes.append([{}] * len(names))
    torch.onnx.export(
        step.eval(),
        tuple(inputs),
        path,
        input_names=input_names,
        output_names=["logits", *(f"present.{name}" for name in names)],
        dynamic_shapes=shapes,
        external_data=False,
        verbose=False,
    )


def export_distilgpt2(path: Path) -> None:
    model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    it = model.config
    export_step(CHAT_SAMPLE["Step"](model), path, it.n_layer, it.n_head, it.n_embd // it.n_head)


def export_smollm2(path: Path) -> None:
    model = AutoModelForCausalLM.from_pretrained(CHAT_SAMPLE["MODEL"], dtype=torch.float32)
    it, step = model.config, CHAT_SAMPLE["Step"](model)
    export_step(step, path, it.num_hidden_layers, it.num_key_value_heads, it.head_dim)


def export_whisper(path: Path) -> None:
    model = WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
    it = model.config
    heads, frames = it.decoder_attention_heads, it.max_source_positions
    export_step(WhisperStep(model), path, it.decoder_layers, heads, it.d_model // heads, frames)


EXPORTS = {"distilgpt2": export_distilgpt2, "smollm2": export_smollm2, "whisper": export_whisper}
