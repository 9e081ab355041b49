"""PyTorch, with channels_last, fused Adam, its own LSTM and encoder layer, and folded norms."""

import math
from collections.abc import Callable
from typing import Any, assert_never

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from compare import layers as L
from compare.contest import (
    ADAM_EPSILON,
    BETA_1,
    BETA_2,
    Array,
    Contestant,
    Problem,
)

# This sets the mode of one thread, so it has to come before the pool, which inherits it.
torch.set_flush_denormal(True)


class Function(nn.Module):
    """A function of the input, or of what some modules make of it."""

    def __init__(self, function: Callable[..., Tensor], *branches: nn.Module) -> None:
        super().__init__()
        self.function = function
        self.branches = nn.ModuleList(branches)

    def forward(self, x: Tensor) -> Tensor:
        return self.function(*([branch(x) for branch in self.branches] or [x]))


def global_average(x: Tensor) -> Tensor:
    return nn.functional.adaptive_avg_pool2d(x, 1).flatten(1) if x.ndim == 4 else x.mean(1)


def assign(module: nn.Module, **values: Array) -> Any:
    for name, value in values.items():
        getattr(module, name).data.copy_(torch.from_numpy(value))
    return module


class Translator:
    def __init__(self, problem: Problem, *, is_frozen: bool = False) -> None:
        self.problem = problem
        self.folds_norms = is_frozen or not problem.training
        self.weights = problem.weights

    def chain(self, layers: list[L.Layer]) -> nn.Module:
        modules: list[Any] = []
        for layer in layers:
            modules += self.translate(layer)
            if isinstance(layer, L.BatchNorm) and self.folds_norms:
                conv, norm = modules[-2:]
                modules[-2:] = [fuse_conv_bn_eval(conv.eval(), norm.eval())]
        return nn.Sequential(*modules)

    def translate(self, layer: L.Layer) -> list[nn.Module]:
        match layer:
            case L.Dense():
                return [self.fill_dense(nn.Linear(*self.weights[layer.kernel].shape), layer)]
            case L.Conv():
                return self.conv(layer)
            case L.BatchNorm():
                return [self.batch_norm(layer)]
            case L.Activation(function):
                modules = {"relu": nn.ReLU(True), "relu6": nn.ReLU6(True), "tanh": nn.Tanh()}
                return [modules[function]]
            case L.MaxPool(window, stride, padding):
                return [nn.MaxPool2d(window, stride, padding)]
            case L.GlobalAverage():
                return [Function(global_average)]
            case L.Flatten():
                return [Function(lambda x: x.permute(0, 2, 3, 1).flatten(1))]
            case L.Dropout(rate):
                return [nn.Dropout(rate)]
            case L.Lstm(every_step=True):
                return [Function(lambda result: result[0], self.lstm(layer))]
            case L.Lstm():
                return [Function(lambda result: result[0][:, -1], self.lstm(layer))]
            case L.TransformerBlock():
                return [self.transformer_block(layer)]
            case L.Residual(main, shortcut):
                return [Function(lambda y, x: y.add_(x), self.chain(main), self.chain(shortcut))]
            case L.Frozen(layers):
                return [
                    Translator(self.problem, is_frozen=True).chain(layers).requires_grad_(False)
                ]
        assert_never(layer)

    def fill_dense(self, module: nn.Module, layer: L.Dense) -> nn.Module:
        return assign(module, weight=self.weights[layer.kernel].T, bias=self.weights[layer.bias])

    def fill_norm(self, module: nn.Module, layer: L.BatchNorm | L.LayerNorm) -> nn.Module:
        return assign(module, weight=self.weights[layer.gamma], bias=self.weights[layer.beta])

    def conv(self, layer: L.Conv) -> list[nn.Module]:
        kernel = self.problem.channels_first_kernel(layer)
        outputs, inputs, rows, columns = kernel.shape
        groups = outputs if layer.depthwise else 1
        (top, bottom), (left, right) = layer.padding
        conv = nn.Conv2d(
            inputs * groups,
            outputs,
            (rows, columns),
            layer.stride,
            (top, left),
            groups=groups,
            bias=layer.bias is not None,
        )
        assign(conv, weight=kernel, **({"bias": self.weights[layer.bias]} if layer.bias else {}))
        # A convolution can only pad both ends alike.
        rest = (0, right - left, 0, bottom - top)
        return [nn.ZeroPad2d(rest), conv] if any(rest) else [conv]

    def batch_norm(self, layer: L.BatchNorm) -> nn.Module:
        mean, variance = self.weights[layer.mean], self.weights[layer.variance]
        norm = nn.BatchNorm2d(len(mean), L.NORM_EPSILON, 1 - L.NORM_MOMENTUM)
        return self.fill_norm(assign(norm, running_mean=mean, running_var=variance), layer)

    def lstm(self, layer: L.Lstm) -> nn.Module:
        kernel, recurrent = self.weights[layer.kernel], self.weights[layer.recurrent_kernel]
        bias = self.weights[layer.bias]
        lstm: Any = nn.LSTM(len(kernel), len(recurrent), batch_first=True)
        assign(lstm, weight_ih_l0=kernel.T, weight_hh_l0=recurrent.T, bias_ih_l0=bias)
        lstm.bias_hh_l0.requires_grad_(False).zero_()  # a second bias would double each step
        return lstm

    def transformer_block(self, block: L.TransformerBlock) -> nn.Module:
        width, hidden = self.weights[block.expand.kernel].shape
        encoder = nn.TransformerEncoderLayer(
            width, block.heads, hidden, 0, "gelu", L.NORM_EPSILON, batch_first=True, norm_first=True
        )
        projections = (block.query, block.key, block.value)
        assign(
            encoder.self_attn,
            in_proj_weight=np.concatenate([self.weights[it.kernel].T for it in projections]),
            in_proj_bias=np.concatenate([self.weights[it.bias] for it in projections]),
        )
        self.fill_dense(encoder.self_attn.out_proj, block.output)
        self.fill_dense(encoder.linear1, block.expand)
        self.fill_dense(encoder.linear2, block.project)
        self.fill_norm(encoder.norm1, block.attention_norm)
        self.fill_norm(encoder.norm2, block.norm)
        return encoder


class Torch(Contestant):
    def __init__(self, problem: Problem) -> None:
        torch.set_num_threads(problem.threads)
        model: Any = Translator(problem).chain(problem.layers).train(problem.training)
        model.to(memory_format=torch.channels_last)
        x, *labels = map(torch.from_numpy, problem.inputs)
        self.inputs = [x.permute(0, 3, 1, 2) if x.ndim == 4 else x, *(it.long() for it in labels)]
        self.training = problem.training
        self.steps = 0
        if self.training:
            trained = [it for it in model.parameters() if it.requires_grad]
            self.adam = torch.optim.Adam(
                trained, problem.learning_rate, (BETA_1, BETA_2), fused=True
            )
            self.forward = self.prepare(lambda x, y: nn.functional.cross_entropy(model(x), y))
        else:
            self.forward = self.prepare(model)

    def prepare(self, forward: Callable[..., Tensor]) -> Callable[..., Any]:
        return forward

    def step(self) -> Tensor:
        output = self.forward(*self.inputs)
        if self.training:
            self.steps += 1
            # Keras adds epsilon before the correction of bias, and PyTorch after it.
            self.adam.param_groups[0]["eps"] = ADAM_EPSILON / math.sqrt(1 - BETA_2**self.steps)
            output.backward()
            self.adam.step()
            self.adam.zero_grad()
        return output

    def result(self) -> Array:
        with torch.inference_mode(not self.training):
            return self.step().detach().numpy()

    def run(self, steps: int) -> None:
        with torch.inference_mode(not self.training):
            for _ in range(steps):
                self.step()


class CompiledTorch(Torch):
    def prepare(self, forward: Callable[..., Tensor]) -> Callable[..., Any]:
        return torch.compile(forward, dynamic=False)
