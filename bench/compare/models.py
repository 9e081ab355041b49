"""The models of workloads.c, as the peers see them. The weights give the widths."""

from collections.abc import Callable, Mapping

from compare.layers import (
    Activation,
    BatchNorm,
    Conv,
    Dense,
    Dropout,
    Flatten,
    Frozen,
    GlobalAverage,
    Layer,
    LayerNorm,
    Lstm,
    MaxPool,
    Padding,
    Residual,
    TransformerBlock,
    Weight,
)

RELU, RELU6, TANH = Activation("relu"), Activation("relu6"), Activation("tanh")
VALID: Padding = ((0, 0), (0, 0))


class Builder:
    """Makes layers from Keratin's variables, in the order in which the C model made them."""

    def __init__(self, shapes: Mapping[Weight, tuple[int, ...]]) -> None:
        self.shapes = shapes
        self.names = iter(shapes)

    def take(self, role: str) -> Weight:
        name = next(self.names, "")
        if not name.endswith(f"/{role}"):
            raise ValueError(f"the C model has the variable '{name}' in place of a {role}")
        return name

    def dense(self) -> Dense:
        return Dense(self.take("kernel"), self.take("bias"))

    def conv(
        self,
        stride: int = 1,
        padding: Padding | None = None,
        *,
        bias: bool = False,
        depthwise: bool = False,
    ) -> Conv:
        """The default padding is Keras's "same", for sizes that the stride divides."""
        kernel = self.take("kernel")
        total = max(self.shapes[kernel][0] - stride, 0)
        same = (total // 2, total - total // 2)
        offset = self.take("bias") if bias else None
        return Conv(kernel, offset, stride, padding or (same, same), depthwise)

    def batch_norm(self) -> BatchNorm:
        return BatchNorm(*map(self.take, ("gamma", "beta", "moving_mean", "moving_variance")))

    def layer_norm(self) -> LayerNorm:
        return LayerNorm(self.take("gamma"), self.take("beta"))

    def lstm(self, *, every_step: bool) -> Lstm:
        kernel, recurrent_kernel, bias = map(self.take, ("kernel", "recurrent_kernel", "bias"))
        return Lstm(kernel, recurrent_kernel, bias, every_step)

    def transformer_block(self, heads: int) -> TransformerBlock:
        first_norm = self.layer_norm()
        query, key, value, output = (self.dense() for _ in range(4))
        second_norm, expand, project = self.layer_norm(), self.dense(), self.dense()
        return TransformerBlock(
            heads, first_norm, query, key, value, output, second_norm, expand, project
        )


def tiny(b: Builder) -> list[Layer]:
    return [b.dense(), TANH, b.dense(), TANH, b.dense()]


def mlp(b: Builder) -> list[Layer]:
    return [b.dense(), RELU, b.dense(), RELU, b.dense()]


def convnet(b: Builder) -> list[Layer]:
    def stage() -> list[Layer]:
        return [b.conv(1, VALID, bias=True), RELU, MaxPool(2, 2)]

    return [*stage(), *stage(), Flatten(), Dropout(0.5), b.dense()]


def resnet8(b: Builder) -> list[Layer]:
    layers: list[Layer] = [b.conv(), b.batch_norm(), RELU]
    for stride in (1, 2, 2):
        main: list[Layer] = [b.conv(stride), b.batch_norm(), RELU, b.conv(), b.batch_norm()]
        layers += [Residual(main, [b.conv(stride, bias=True)] if stride > 1 else []), RELU]
    return [*layers, GlobalAverage(), b.dense()]


def lstm_classifier(b: Builder) -> list[Layer]:
    return [b.lstm(every_step=False), b.dense()]


def audio_lstm(b: Builder) -> list[Layer]:
    return [b.lstm(every_step=True), b.dense()]


def transformer(b: Builder) -> list[Layer]:
    return [b.transformer_block(4), b.transformer_block(4), GlobalAverage(), b.dense()]


def dscnn(b: Builder) -> list[Layer]:
    layers: list[Layer] = [b.conv(2, ((4, 5), (1, 1))), b.batch_norm(), RELU]
    for _ in range(4):
        layers += [b.conv(depthwise=True), b.batch_norm(), RELU, b.conv(), b.batch_norm(), RELU]
    return [*layers, GlobalAverage(), b.dense()]


def mobilenet_v2(b: Builder) -> list[Layer]:
    def unit(stride: int = 1, *, depthwise: bool = False) -> list[Layer]:
        return [b.conv(stride, depthwise=depthwise), b.batch_norm(), RELU6]

    def inverted(stride: int) -> list[Layer]:
        return [*unit(), *unit(stride, depthwise=True), b.conv(), b.batch_norm()]

    layers: list[Layer] = [*unit(2), *unit(depthwise=True), b.conv(), b.batch_norm()]
    for blocks, stride in ((2, 2), (3, 2), (4, 2), (3, 1), (3, 2), (1, 1)):
        layers += inverted(stride)
        layers += [Residual(inverted(1), []) for _ in range(blocks - 1)]
    return [*layers, *unit(), GlobalAverage(), b.dense()]


def resnet50(b: Builder) -> list[Layer]:
    def unit(stride: int = 1, padding: Padding | None = None) -> list[Layer]:
        return [b.conv(stride, padding, bias=True), b.batch_norm()]

    layers: list[Layer] = [*unit(2, ((3, 3), (3, 3))), RELU, MaxPool(3, 2, padding=1)]
    for stage, blocks in enumerate((3, 4, 6, 3)):
        for block in range(blocks):
            stride = 2 if stage and not block else 1
            main: list[Layer] = [*unit(stride), RELU, *unit(), RELU, *unit()]
            layers += [Residual(main, [] if block else unit(stride)), RELU]
    return [*layers, GlobalAverage(), b.dense()]


def frozen_resnet50(b: Builder) -> list[Layer]:
    *features, head = resnet50(b)
    return [Frozen(features), head]


MODELS: dict[str, Callable[[Builder], list[Layer]]] = {
    "train-tiny": tiny,
    "train-mlp": mlp,
    "train-convnet": convnet,
    "train-resnet8": resnet8,
    "train-lstm": lstm_classifier,
    "train-transformer": transformer,
    "infer-tiny": tiny,
    "infer-audio-lstm": audio_lstm,
    "infer-dscnn": dscnn,
    "infer-mobilenetv2": mobilenet_v2,
    "infer-resnet50": resnet50,
}

FULL_SIZE_MODELS: dict[str, Callable[[Builder], list[Layer]]] = {
    "train-mobilenetv2": mobilenet_v2,
    "train-resnet50": resnet50,
    "train-frozen": frozen_resnet50,
    "train-long": transformer,
}
ALL_MODELS = MODELS | FULL_SIZE_MODELS

ON_ONE_THREAD = ("infer-tiny", "infer-audio-lstm")


def is_training(workload: str) -> bool:
    return workload.startswith("train-")
