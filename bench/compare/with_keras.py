"""The training workloads as Keras models, on the backend that KERAS_BACKEND names."""

import _keratin_hook  # noqa: F401  # isort: skip  # it has to come before Keras

import ctypes
import subprocess
import tempfile
import time
from typing import Any, assert_never

import keras
import numpy as np
from keras import layers

from compare import layers as L
from compare.contest import Array, Contestant, Problem

keras.ops.zeros(()) + 1  # starting the backend is no part of a first step

# The weights are given, so neither backend is timed on drawing them.
ZEROS = {"kernel_initializer": "zeros"}


class Builder:
    def __init__(self, weights: dict[L.Weight, Array]) -> None:
        self.weights = weights

    def width(self, bias: L.Weight) -> int:
        return len(self.weights[bias])

    def call(self, layer: Any, names: list[L.Weight | None], *inputs: Any) -> Any:
        y = layer(*inputs)
        for variable, name in zip(layer.weights, filter(None, names), strict=True):
            variable.assign(self.weights[name].reshape(variable.shape))
        return y

    def chain(self, chain: list[L.Layer], x: Any) -> Any:
        for layer in chain:
            x = self.apply(layer, x)
        return x

    def apply(self, layer: L.Layer, x: Any) -> Any:
        match layer:
            case L.Dense(kernel, bias):
                return self.call(layers.Dense(self.width(bias), **ZEROS), [kernel, bias], x)
            case L.Conv():
                return self.conv(layer, x)
            case L.BatchNorm(gamma, beta, mean, variance):
                return self.call(layers.BatchNormalization(), [gamma, beta, mean, variance], x)
            case L.Activation(function):
                return layers.Activation(function)(x)
            case L.MaxPool(window, stride):
                return layers.MaxPooling2D(window, stride)(x)
            case L.GlobalAverage():
                is_image = len(x.shape) == 4
                return (layers.GlobalAvgPool2D if is_image else layers.GlobalAvgPool1D)()(x)
            case L.Flatten():
                return layers.Flatten()(x)
            case L.Dropout(rate):
                return layers.Dropout(rate)(x)
            case L.Lstm(kernel, recurrent_kernel, bias, every_step):
                options = {"return_sequences": every_step, "recurrent_initializer": "zeros"}
                lstm = layers.LSTM(self.width(bias) // 4, **options, **ZEROS)
                return self.call(lstm, [kernel, recurrent_kernel, bias], x)
            case L.TransformerBlock():
                return self.transformer_block(layer, x)
            case L.Residual(main, shortcut):
                return layers.add([self.chain(main, x), self.chain(shortcut, x)])
            case L.Frozen():
                raise ValueError("only PyTorch runs the workload with frozen layers")
        assert_never(layer)

    def conv(self, conv: L.Conv, x: Any) -> Any:
        *window, _, filters = self.weights[conv.kernel].shape
        padding = "same" if np.any(conv.padding) else "valid"
        layer = layers.Conv2D(
            filters, window, conv.stride, padding, use_bias=bool(conv.bias), **ZEROS
        )
        return self.call(layer, [conv.kernel, conv.bias], x)

    def layer_norm(self, norm: L.LayerNorm, x: Any) -> Any:
        return self.call(layers.LayerNormalization(), [norm.gamma, norm.beta], x)

    def transformer_block(self, block: L.TransformerBlock, x: Any) -> Any:
        normal = self.layer_norm(block.attention_norm, x)
        attention = layers.MultiHeadAttention(block.heads, x.shape[-1] // block.heads, **ZEROS)
        parts = block.query, block.key, block.value, block.output
        names: list[L.Weight | None] = [name for it in parts for name in (it.kernel, it.bias)]
        x = layers.add([x, self.call(attention, names, normal, normal)])
        hidden = self.apply(block.expand, self.layer_norm(block.norm, x))
        return layers.add([x, self.apply(block.project, layers.Activation("gelu")(hidden))])


class KerasContestant(Contestant):
    def __init__(self, problem: Problem) -> None:
        self.inputs = problem.inputs
        x = keras.Input(problem.inputs[0].shape[1:])
        self.model = keras.Model(x, Builder(problem.weights).chain(problem.layers, x))
        self.model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))


class TrainOnBatch(KerasContestant):
    def result(self) -> Array:
        return np.asarray(self.model.train_on_batch(*self.inputs), "float32")

    def run(self, steps: int) -> None:
        for _ in range(steps):
            self.model.train_on_batch(*self.inputs)


class EpochTimer(keras.callbacks.Callback):
    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.start = time.perf_counter()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.seconds = time.perf_counter() - self.start


class Fit(KerasContestant):
    """One epoch over copies of the batch, shuffled. What `fit` does around it is not timed."""

    def fit(self, steps: int) -> tuple[float, float]:
        timer, data = EpochTimer(), [np.concatenate([it] * steps) for it in self.inputs]
        history = self.model.fit(*data, len(self.inputs[0]), verbose=0, callbacks=[timer])
        return history.history["loss"][0], timer.seconds / steps

    def result(self) -> Array:
        return np.asarray(self.fit(1)[0], "float32")

    def run(self, steps: int) -> None:
        self.fit(steps)

    def seconds_per_step(self, steps: int) -> float:
        return self.fit(4 * steps)[1]  # the longer the epoch, the less its two ends count


DRIVER = """
#include "net.h"

net *begin(int threads) {
    return net_open(KT_OPEN(.threads = threads, .flush_denormals = 1));
}

int run(net *m, int steps, const float *x, const int32_t *y, float *loss) {
    int status = !m;
    while (!status && steps--) status = net_train(m, x, y, loss);
    return status;
}
"""


class Exported(KerasContestant):
    """The object file, with a loop in C around it."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        options = {"batch_size": len(self.inputs[0]), "cpu": "native", "with_runtime": True}
        with tempfile.TemporaryDirectory() as folder:
            self.model.export(f"{folder}/net", format="keratin", train=True, **options)
            flags = "-O2 -fopenmp -fPIC -shared -o net.so net.o keratin_rt.c -lm -xc -"
            subprocess.run(["cc", *flags.split()], input=DRIVER.encode(), cwd=folder, check=True)
            self.library = ctypes.CDLL(f"{folder}/net.so")
        self.library.begin.restype = ctypes.c_void_p
        self.instance = ctypes.c_void_p(self.library.begin(problem.threads))
        self.loss = np.zeros((), "float32")

    def result(self) -> Array:
        self.run(1)
        return self.loss.copy()

    def run(self, steps: int) -> None:
        if self.library.run(self.instance, steps, *[it.ctypes for it in (*self.inputs, self.loss)]):
            raise RuntimeError("the exported step failed")
