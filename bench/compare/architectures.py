"""The full-size models in PyTorch, with random weights, and their export to ONNX."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import timm
import torch
import transformers
from torch import Tensor, nn

OPSET = 17
UNET_WIDTHS, UNET_GROUPS = (24, 48, 96, 192), 8
MLP_WIDTH, MLP_LAYERS = 2048, 4


class FirstOutput(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: Tensor) -> Tensor:
        return self.model(x)[0]


def unet_block(inputs: int, outputs: int) -> nn.Module:
    def unit(channels: int) -> list[nn.Module]:
        conv = nn.Conv2d(channels, outputs, 3, padding=1)
        return [conv, nn.GroupNorm(UNET_GROUPS, outputs), nn.SiLU()]

    return nn.Sequential(*unit(inputs), *unit(outputs))


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        rising = UNET_WIDTHS[-2::-1]
        self.down = nn.ModuleList(map(unet_block, (3, *UNET_WIDTHS), UNET_WIDTHS))
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(2 * it, it, 2, 2) for it in rising)
        self.up = nn.ModuleList(unet_block(2 * it, it) for it in rising)
        self.head = nn.Conv2d(UNET_WIDTHS[0], 2, 1)

    def forward(self, x: Tensor) -> Tensor:
        skipped = []
        for block in self.down[:-1]:
            skipped.append(block(x))
            x = nn.functional.max_pool2d(skipped[-1], 2)
        x = self.down[-1](x)
        for enlarge, block in zip(self.enlarge, self.up, strict=True):
            x = block(torch.cat([enlarge(x), skipped.pop()], 1))
        return self.head(x)


def from_timm(name: str) -> tuple[nn.Module, Tensor]:
    return timm.create_model(name), torch.zeros(1, 3, 224, 224)


def efficientnet() -> tuple[nn.Module, Tensor]:
    """With the initial statistics in its batch norms, the input would fade to nothing."""
    model, x = from_timm("efficientnet_b0")
    with torch.no_grad():
        torch.optim.swa_utils.update_bn([torch.randn_like(x)], model)
    return model, x


def minilm() -> tuple[nn.Module, Tensor]:
    config = transformers.BertConfig(
        hidden_size=384,
        num_hidden_layers=6,
        num_attention_heads=12,
        intermediate_size=1536,
        attn_implementation="eager",
    )
    model = transformers.BertModel(config, add_pooling_layer=False)
    return FirstOutput(model), torch.zeros(1, 128, dtype=torch.int64)


def whisper_encoder() -> tuple[nn.Module, Tensor]:
    model = transformers.WhisperModel(transformers.WhisperConfig(attn_implementation="eager"))
    return FirstOutput(model.encoder), torch.zeros(1, 80, 3000)


def mlp() -> tuple[nn.Module, Tensor]:
    layers = [nn.Sequential(nn.Linear(MLP_WIDTH, MLP_WIDTH), nn.ReLU()) for _ in range(MLP_LAYERS)]
    return nn.Sequential(*layers), torch.zeros(1, MLP_WIDTH)


# Each gives a model and an input.
ARCHITECTURES: dict[str, Callable[[], tuple[Any, Tensor]]] = {
    "resnet50": partial(from_timm, "resnet50"),
    "mobilenetv2": partial(from_timm, "mobilenetv2_100"),
    "efficientnet": efficientnet,
    "convnext": partial(from_timm, "convnext_tiny"),
    "vit": partial(from_timm, "vit_small_patch16_224"),
    "minilm": minilm,
    "whisper-encoder": whisper_encoder,
    "unet": lambda: (UNet(), torch.zeros(1, 3, 256, 256)),
    "mlp": mlp,
}


def export(name: str, path: Path, *, any_batch: bool = False) -> None:
    torch.manual_seed(0)
    model, x = ARCHITECTURES[name]()
    # A gain of zero would hide a whole branch from the check of the results.
    for weight in model.parameters():
        weight.data += torch.randn_like(weight) / 100
    torch.onnx.export(
        model.eval(),
        (x,),
        path,
        input_names=["x"],
        dynamic_axes={"x": {0: "batch"}} if any_batch else None,
        opset_version=OPSET,
        dynamo=False,
    )
