"""JAX, with the whole step under jit and its state donated. XLA flushes denormals by itself."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias, assert_never

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from compare import layers as L
from compare.contest import (
    ADAM_EPSILON,
    BETA_1,
    BETA_2,
    LEARNING_RATE,
    Array,
    Contestant,
    Problem,
)

Tensor: TypeAlias = Any
Weights: TypeAlias = dict[L.Weight, Tensor]

ACTIVATIONS = {"relu": jax.nn.relu, "relu6": jax.nn.relu6, "tanh": jnp.tanh}

# Starts the back end, so that this is no part of the time to a first step.
jax.block_until_ready(jnp.zeros(1) + 1)


@dataclass
class Forward:
    """One pass through a model."""

    weights: Weights
    training: bool
    key: Tensor = None
    statistics: Weights = field(default_factory=dict)  # the new moving ones

    def chain(self, layers: list[L.Layer], x: Tensor) -> Tensor:
        for layer in layers:
            x = self.apply(layer, x)
        return x

    def apply(self, layer: L.Layer, x: Tensor) -> Tensor:
        match layer:
            case L.Dense(kernel, bias):
                return x @ self.weights[kernel] + self.weights[bias]
            case L.Conv():
                return self.conv(layer, x)
            case L.BatchNorm():
                return self.batch_norm(layer, x)
            case L.Activation(function):
                return ACTIVATIONS[function](x)
            case L.MaxPool(window, stride, padding):
                edges = ((0, 0), (padding, padding), (padding, padding), (0, 0))
                shape, strides = (1, window, window, 1), (1, stride, stride, 1)
                return lax.reduce_window(x, -np.inf, lax.max, shape, strides, edges)
            case L.GlobalAverage():
                return x.mean(range(1, x.ndim - 1))
            case L.Flatten():
                return x.reshape(len(x), -1)
            case L.Dropout(rate):
                self.key, key = jax.random.split(self.key)
                return jnp.where(jax.random.bernoulli(key, 1 - rate, x.shape), x / (1 - rate), 0)
            case L.Lstm():
                return self.lstm(layer, x)
            case L.TransformerBlock():
                return self.transformer_block(layer, x)
            case L.Residual(main, shortcut):
                return self.chain(main, x) + self.chain(shortcut, x)
            case L.Frozen():
                raise ValueError("only PyTorch runs the workload with frozen layers")
        assert_never(layer)

    def conv(self, layer: L.Conv, x: Tensor) -> Tensor:
        kernel = self.weights[layer.kernel]
        y = lax.conv_general_dilated(
            x,
            kernel,
            (layer.stride, layer.stride),
            layer.padding,
            dimension_numbers=("NHWC", "HWOI" if layer.depthwise else "HWIO", "NHWC"),
            feature_group_count=x.shape[-1] if layer.depthwise else 1,
        )
        return y + self.weights[layer.bias] if layer.bias else y

    def normalize(
        self, layer: L.BatchNorm | L.LayerNorm, x: Tensor, mean: Tensor, variance: Tensor
    ) -> Tensor:
        scale = lax.rsqrt(variance + L.NORM_EPSILON) * self.weights[layer.gamma]
        return (x - mean) * scale + self.weights[layer.beta]

    def batch_norm(self, layer: L.BatchNorm, x: Tensor) -> Tensor:
        if not self.training:
            return self.normalize(layer, x, self.weights[layer.mean], self.weights[layer.variance])
        mean, variance = x.mean((0, 1, 2)), x.var((0, 1, 2))
        for name, value in ((layer.mean, mean), (layer.variance, variance)):
            self.statistics[name] = average(self.weights[name], value, L.NORM_MOMENTUM)
        return self.normalize(layer, x, mean, variance)

    def layer_norm(self, layer: L.LayerNorm, x: Tensor) -> Tensor:
        return self.normalize(layer, x, x.mean(-1, keepdims=True), x.var(-1, keepdims=True))

    def lstm(self, layer: L.Lstm, x: Tensor) -> Tensor:
        recurrent = self.weights[layer.recurrent_kernel]

        def step(state: tuple[Tensor, Tensor], projected: Tensor) -> tuple[Any, Tensor]:
            hidden, memory = state
            admit, keep, candidate, show = jnp.split(projected + hidden @ recurrent, 4, -1)
            memory = jax.nn.sigmoid(keep) * memory + jax.nn.sigmoid(admit) * jnp.tanh(candidate)
            hidden = jax.nn.sigmoid(show) * jnp.tanh(memory)
            return (hidden, memory), hidden

        zeros = jnp.zeros((len(x), len(recurrent)))
        projected = self.apply(L.Dense(layer.kernel, layer.bias), x.swapaxes(0, 1))
        (last, _), outputs = lax.scan(step, (zeros, zeros), projected)
        return outputs.swapaxes(0, 1) if layer.every_step else last

    def transformer_block(self, block: L.TransformerBlock, x: Tensor) -> Tensor:
        normal = self.layer_norm(block.attention_norm, x)
        query, key, value = (
            self.apply(dense, normal).reshape(*x.shape[:2], block.heads, -1)
            for dense in (block.query, block.key, block.value)
        )
        scores = jnp.einsum("bqhd,bkhd->bhqk", query, key) / math.sqrt(query.shape[-1])
        mixed = jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(scores), value)
        x = x + self.apply(block.output, mixed.reshape(x.shape))
        hidden = self.apply(block.expand, self.layer_norm(block.norm, x))
        return x + self.apply(block.project, jax.nn.gelu(hidden, approximate=False))


def average(old: Tensor, new: Tensor, momentum: float) -> Tensor:
    return old + (new - old) * (1 - momentum)


class State(NamedTuple):
    parameters: Weights
    statistics: Weights
    momenta: Weights
    velocities: Weights
    steps: Tensor


def initial_state(weights: Weights) -> State:
    statistics = {name: value for name, value in weights.items() if "/moving_" in name}
    parameters = {name: value for name, value in weights.items() if name not in statistics}
    momenta, velocities = (jax.tree.map(np.zeros_like, parameters) for _ in range(2))
    return jax.device_put(State(parameters, statistics, momenta, velocities, np.int32(0)))


def train(problem: Problem, state: State, x: Tensor, labels: Tensor) -> tuple[State, Tensor]:
    def loss_of(parameters: Weights) -> tuple[Tensor, Weights]:
        key = jax.random.key(state.steps) if problem.has_dropout else None
        forward = Forward(parameters | state.statistics, True, key)
        scores = jax.nn.log_softmax(forward.chain(problem.layers, x))
        return -jnp.take_along_axis(scores, labels[:, None], 1).mean(), forward.statistics

    (loss, statistics), gradients = jax.value_and_grad(loss_of, has_aux=True)(state.parameters)
    steps = state.steps + 1
    rate = LEARNING_RATE * jnp.sqrt(1 - BETA_2**steps) / (1 - BETA_1**steps)
    momenta = jax.tree.map(lambda m, g: average(m, g, BETA_1), state.momenta, gradients)
    velocities = jax.tree.map(lambda v, g: average(v, g * g, BETA_2), state.velocities, gradients)
    parameters = {
        name: value - rate * momenta[name] / (jnp.sqrt(velocities[name]) + ADAM_EPSILON)
        for name, value in state.parameters.items()
    }
    return State(parameters, statistics, momenta, velocities, steps), loss


class Jax(Contestant):
    def __init__(self, problem: Problem) -> None:
        def step(state: State | None, *inputs: Tensor) -> tuple[State | None, Tensor]:
            if state:
                return train(problem, state, *inputs)
            # Frozen weights are constants, which XLA may fold.
            return None, Forward(problem.weights, False).chain(problem.layers, *inputs)

        self.state = initial_state(problem.weights) if problem.training else None
        self.inputs = jax.device_put(problem.inputs)
        self.step = jax.jit(step, donate_argnums=0).lower(self.state, *self.inputs).compile()
        analysis: Any = self.step.memory_analysis()
        self.memory_bytes = analysis.temp_size_in_bytes

    def result(self) -> Array:
        self.state, output = self.step(self.state, *self.inputs)
        return np.asarray(output)

    def run(self, steps: int) -> None:
        step, state, inputs = self.step, self.state, self.inputs
        for _ in range(steps):
            state, output = step(state, *inputs)
            if state is None:  # nothing else keeps these steps from overlapping
                output.block_until_ready()
        self.state = jax.block_until_ready(state)
