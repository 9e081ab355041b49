"""Activations. Each computes in floats, except those that only choose among their inputs."""

from collections.abc import Callable

from keras_keratin.src import dtypes
from keras_keratin.src.dispatch import op
from keratin._call import call
from keratin._tensor import Tensor as Node


def _float(x: Node) -> Node:
    return dtypes.promote(x, at_least=float)[0]


def _number(x: Node) -> Node:
    return dtypes.promote(x, at_least=int)[0]


def _of_floats(name: str) -> Callable[[Node], Node]:
    def activation(x: Node) -> Node:
        return call(name, _float(x))

    activation.__name__ = name
    return op(activation)


sigmoid, tanh, silu = _of_floats("sigmoid"), _of_floats("tanh"), _of_floats("silu")
softplus, softsign = _of_floats("softplus"), _of_floats("softsign")


@op
def relu(x: Node) -> Node:
    return call("relu", _number(x))


@op
def relu6(x: Node) -> Node:
    return call("relu", _number(x), max_value=6)


@op
def leaky_relu(x: Node, negative_slope: float = 0.2) -> Node:
    return call("relu", _float(x), alpha=negative_slope)


@op
def elu(x: Node, alpha: float = 1.0) -> Node:
    return call("elu", _float(x), alpha=alpha)


@op
def gelu(x: Node, approximate: bool = True) -> Node:
    return call("gelu", _float(x), approximate=approximate)


@op
def hard_sigmoid(x: Node) -> Node:
    """kt_hard_sigmoid has the steeper slope of Keras 2."""
    return relu6(_float(x) + 3) / 6


@op
def softmax(x: Node, axis: int | None = -1) -> Node:
    return call("softmax", _float(x), axis=range(x.ndim) if axis is None else axis)


@op
def log_softmax(x: Node, axis: int | None = -1) -> Node:
    return call("log_softmax", _float(x), axis=range(x.ndim) if axis is None else axis)
