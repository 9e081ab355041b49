"""What every contestant is given, and what it has to do."""

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

from numpy.typing import NDArray

from compare.layers import Conv, Dropout, Layer, Weight
from compare.models import is_training

Array: TypeAlias = NDArray[Any]

# Adam, with Keras's defaults.
LEARNING_RATE, BETA_1, BETA_2, ADAM_EPSILON = 1e-3, 0.9, 0.999, 1e-7


@dataclass(frozen=True)
class OnnxFile:
    path: Path
    inputs: dict[str, Array]  # in the model's order
    sizes: dict[str, int]  # of its named dimensions
    maxima: dict[str, int] = field(default_factory=dict)  # of those that stay open


def is_cache(input_name: str) -> bool:
    return input_name.startswith("past_key_values.")


@dataclass(frozen=True)
class Problem:
    workload: str
    library: Path  # libkeratin-workloads
    threads: int  # for Keratin, 0 is its default
    megaflops: float
    layers: list[Layer]
    weights: dict[Weight, Array]
    inputs: list[Array]  # x with its channels last, and in training the labels
    onnx: OnnxFile | None = None
    cpu: str | None = None  # the highest instruction set that a contestant may use
    fast_math: bool = False  # for Keratin
    learning_rate: float = LEARNING_RATE  # for Keratin and PyTorch
    checked_steps: int = 5  # of training

    @property
    def training(self) -> bool:
        return is_training(self.workload)

    @property
    def has_dropout(self) -> bool:
        return any(isinstance(layer, Dropout) for layer in self.layers)

    def without_dropout(self) -> "Problem":
        return replace(self, layers=[it for it in self.layers if not isinstance(it, Dropout)])

    def channels_first_input(self) -> Array:
        x = self.inputs[0]
        return (x.transpose(0, 3, 1, 2) if x.ndim == 4 else x).copy()

    def channels_first_kernel(self, conv: Conv) -> Array:
        """As (outputs, inputs of a group, rows, columns)."""
        order = (2, 3, 0, 1) if conv.depthwise else (3, 2, 0, 1)
        return self.weights[conv.kernel].transpose(order)


class Contestant(ABC):
    """A workload in one framework. The constructor compiles it."""

    memory_bytes: int | None = None  # what a step needs beside the weights, if the framework tells

    @classmethod  # noqa: B027
    def load(cls, problem: Problem) -> None:
        """Loads what an import does not, so that no first step is timed with its loading."""

    @abstractmethod
    def __init__(self, problem: Problem) -> None: ...

    @abstractmethod
    def result(self) -> Array:
        """Takes a step, and returns the loss or the model's output."""

    @abstractmethod
    def run(self, steps: int) -> None:
        """Takes steps as fast as it can, and returns when the last has ended."""

    def seconds_per_step(self, steps: int) -> float:
        start = time.perf_counter()
        self.run(steps)
        return (time.perf_counter() - start) / steps
