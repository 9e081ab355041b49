"""Downloads the ResNet-18 of timm, trained on ImageNet, and writes it as an ONNX model.

export.py FILE.onnx

It needs the packages torch, timm and onnxscript. The weights go in FILE.onnx.data.
"""

import sys

import timm
import torch


def export_resnet18(path: str) -> None:
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    torch.onnx.export(
        model,
        (torch.zeros(2, 3, 224, 224),),
        path,
        input_names=["images"],
        output_names=["logits"],
        dynamic_shapes=[{0: "batch", 2: "height", 3: "width"}],
        verbose=False,
    )


if __name__ == "__main__":
    export_resnet18(*sys.argv[1:])
