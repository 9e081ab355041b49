"""The vocabulary in which a model is described once for all the peers.

A `Weight` is the name of one of Keratin's variables, which have Keras's layouts.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Weight: TypeAlias = str
Padding: TypeAlias = tuple[tuple[int, int], tuple[int, int]]  # (top, bottom), (left, right)

NORM_EPSILON = 1e-3
NORM_MOMENTUM = 0.99


@dataclass(frozen=True)
class Dense:
    kernel: Weight
    bias: Weight


@dataclass(frozen=True)
class Conv:
    kernel: Weight
    bias: Weight | None
    stride: int
    padding: Padding
    depthwise: bool


@dataclass(frozen=True)
class BatchNorm:
    """Uses the batch's statistics in training, and otherwise the moving ones."""

    gamma: Weight
    beta: Weight
    mean: Weight
    variance: Weight


@dataclass(frozen=True)
class LayerNorm:
    gamma: Weight
    beta: Weight


@dataclass(frozen=True)
class Activation:
    function: Literal["relu", "relu6", "tanh"]


@dataclass(frozen=True)
class MaxPool:
    window: int
    stride: int
    padding: int = 0


@dataclass(frozen=True)
class GlobalAverage:
    """Over the pixels of an image, or the tokens of a sequence."""


@dataclass(frozen=True)
class Flatten:
    """In the order row, column, channel."""


@dataclass(frozen=True)
class Dropout:
    rate: float


@dataclass(frozen=True)
class Lstm:
    kernel: Weight
    recurrent_kernel: Weight
    bias: Weight
    every_step: bool


@dataclass(frozen=True)
class TransformerBlock:
    """Pre-norm, with the exact GELU."""

    heads: int
    attention_norm: LayerNorm
    query: Dense
    key: Dense
    value: Dense
    output: Dense
    norm: LayerNorm
    expand: Dense
    project: Dense


@dataclass(frozen=True)
class Residual:
    """The sum of two branches. An empty one is the identity."""

    main: "list[Layer]"
    shortcut: "list[Layer]"


@dataclass(frozen=True)
class Frozen:
    """Layers that run as in inference, and are not trained."""

    layers: "list[Layer]"


Layer: TypeAlias = (
    Dense
    | Conv
    | BatchNorm
    | Activation
    | MaxPool
    | GlobalAverage
    | Flatten
    | Dropout
    | Lstm
    | TransformerBlock
    | Residual
    | Frozen
)
