"""Trains the convnet of the Fashion-MNIST samples, and measures what quantizing costs it.

convnet.py COMMAND DATASET_FOLDER
"""

import gzip
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import keras_keratin

MOST_POINTS_LOST = 0.5
CALIBRATION_IMAGES = 512


def examples(folder: str, part: str) -> tuple[np.ndarray, np.ndarray]:
    def read(kind: str, header: int) -> np.ndarray:
        with gzip.open(f"{folder}/{part}-{kind}-ubyte.gz") as file:
            return np.frombuffer(file.read(), "u1")[header:]

    return read("images-idx3", 16).reshape(-1, 28, 28, 1) / np.float32(255), read("labels-idx1", 8)


def export_trained(images: np.ndarray, labels: np.ndarray, path: Path, most_images: int) -> None:
    import keras
    from keras import layers

    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input(images.shape[1:])])
    for filters in 32, 64:
        model.add(layers.Conv2D(filters, 3, padding="same", activation="relu"))
        model.add(layers.MaxPooling2D())
    for layer in layers.Flatten(), layers.Dropout(0.5), layers.Dense(10):
        model.add(layer)
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    model.fit(images, labels, batch_size=64, verbose=0)
    keras_keratin.export(model, path, max_batch_size=most_images, cpu="native")


def main(command: str, dataset: str) -> str | None:
    (images, labels), (test_images, test_labels) = (examples(dataset, p) for p in ("train", "t10k"))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        export_trained(images, labels, folder / "net", len(test_images))
        np.save(folder / "test.npy", test_images)
        np.save(folder / "samples.npy", images[:CALIBRATION_IMAGES])

        def accuracy(options: str) -> float:
            line = [Path(command).resolve(), *f"run net.ktg test.npy -o y.npy {options}".split()]
            subprocess.run(line, cwd=folder, check=True)
            percent = 100 * float(np.mean(np.load(folder / "y.npy").argmax(1) == test_labels))
            print(f"accuracy {percent:.2f}% {options}", flush=True)
            return percent

        lost = accuracy("") - accuracy("--quantize int8 --calibrate samples.npy")
    return f"It lost more than {MOST_POINTS_LOST} points" if lost > MOST_POINTS_LOST else None


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
