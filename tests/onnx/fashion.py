"""Fine-tunes the pretrained ResNet-18 on Fashion-MNIST with `keratin train`, and has ONNX Runtime
measure the written model on all the test images.

fashion.py COMMAND MODEL.onnx DATASET_FOLDER
"""

import gzip
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from safetensors.numpy import save_file

LEAST_ACCURACY = 0.85
TRAINING_IMAGES = 24_000
RECIPE = """--loss sparse_categorical_crossentropy --output-is logits --new-head 10
    --epochs 1 --batch-size 64 --learning-rate 3e-4 --schedule linear"""


def examples(folder, part, count=None):
    """The images keep their 28 by 28 pixels, and get the model's three channels."""

    def read(kind, header):
        return np.frombuffer(gzip.open(f"{folder}/{part}-{kind}-ubyte.gz").read(), "u1")[header:]

    pixels = read("images-idx3", 16).reshape(-1, 1, 28, 28)[:count]
    images = np.repeat(pixels.astype("float32") / 64 - 2, 3, axis=1)
    return {"images": images, "target": read("labels-idx1", 8)[:count].astype("int32")}


def accuracy_in_onnxruntime(path, test):
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    batches = np.array_split(test["images"], 40)
    logits = np.concatenate([session.run(None, {"images": batch})[0] for batch in batches])
    return np.mean(logits.argmax(1) == test["target"])


def main(command, model, dataset):
    test = examples(dataset, "t10k")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        save_file(examples(dataset, "train", TRAINING_IMAGES), folder / "train.safetensors")
        save_file(test, folder / "test.safetensors")
        line = [command, "train", model, folder / "train.safetensors", "-o", folder / "tuned.onnx"]
        line += ["--validation", folder / "test.safetensors", *RECIPE.split()]
        report = subprocess.check_output(line, text=True)
        theirs = accuracy_in_onnxruntime(folder / "tuned.onnx", test)
    print(f"{report}ONNX Runtime's accuracy with the written model: {theirs:.4f}")
    ours = float(re.findall(r"val_accuracy (\S+)", report)[-1])
    if round(abs(ours - theirs) * len(test["target"])) > 1:  # rounding can turn one near tie
        return "The two accuracies differ"
    return f"The accuracy is below {LEAST_ACCURACY}" if ours < LEAST_ACCURACY else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
