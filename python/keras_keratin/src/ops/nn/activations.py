"""Activations. Each computes in floats, except those that only choose among their inputs."""

from keras_keratin.src import dtypes
from keras_keratin.src.dispatch import op
from keras_keratin.src.ops.numpy.common import floating, of_floats
from keratin import Tensor as Node, kt


def _number(x: Node) -> Node:
    return dtypes.promote(x, at_least=int)[0]


sigmoid, log_sigmoid, tanh = map(of_floats, [kt.sigmoid, kt.log_sigmoid, kt.tanh])
softplus, softsign = map(of_floats, [kt.softplus, kt.softsign])
silu, hard_silu, selu = map(of_floats, [kt.silu, kt.hard_silu, kt.selu])


@op
def relu(x: Node) -> Node:
    return kt.relu(_number(x))


@op
def relu6(x: Node) -> Node:
    return kt.relu(_number(x), max_value=6)


@op
def glu(x: Node, axis: int = -1) -> Node:
    return kt.glu(floating(x), axis=axis)


@op
def gelu(x: Node, approximate: bool = True) -> Node:
    return kt.gelu(floating(x), approximate=approximate)


@op
def hard_sigmoid(x: Node) -> Node:
    """kt_hard_sigmoid has the steeper slope of Keras 2."""
    return relu6(floating(x) + 3) / 6


@op
def sparse_sigmoid(x: Node) -> Node:
    return (hard_tanh(floating(x)) + 1) / 2


@op
def hard_tanh(x: Node) -> Node:
    return kt.clip(_number(x), None if x.dtype.startswith("u") else -1, 1)


@op
def tanh_shrink(x: Node) -> Node:
    return floating(x) - tanh(x)


@op
def sparse_plus(x: Node) -> Node:
    x = floating(x)
    return kt.where(x >= 1, x, kt.square(sparse_sigmoid(x)))


@op
def sparsemax(x: Node, axis: int = -1) -> Node:
    return kt.sparsemax(floating(x), axis=axis)


@op
def softmax(x: Node, axis: int | None = -1) -> Node:
    return kt.softmax(floating(x), axis=range(x.ndim) if axis is None else axis)


@op
def log_softmax(x: Node, axis: int | None = -1) -> Node:
    return kt.log_softmax(floating(x), axis=range(x.ndim) if axis is None else axis)


# A parameter of these may be a tensor, and learnt, where libkeratin's forms take a number.


def _floats(x: Node, parameter: Node) -> list[Node]:
    return dtypes.promote(x, parameter, at_least=float)


@op
def leaky_relu(x: Node, negative_slope: Node = 0.2) -> Node:  # type: ignore[assignment]
    x, slope = _floats(x, negative_slope)
    return kt.where(x < 0, x * slope, x)


@op
def elu(x: Node, alpha: Node = 1.0) -> Node:  # type: ignore[assignment]
    x, alpha = _floats(x, alpha)
    return kt.where(x > 0, x, alpha * kt.expm1(kt.minimum(x, 0)))


@op
def celu(x: Node, alpha: Node = 1.0) -> Node:  # type: ignore[assignment]
    x, alpha = _floats(x, alpha)
    return kt.where(x > 0, x, alpha * kt.expm1(kt.minimum(x, 0) / alpha))


@op
def hard_shrink(x: Node, threshold: Node = 0.5) -> Node:  # type: ignore[assignment]
    x, limit = _floats(x, threshold)
    return kt.where(abs(x) <= limit, 0, x)


@op
def soft_shrink(x: Node, threshold: Node = 0.5) -> Node:  # type: ignore[assignment]
    x, limit = _floats(x, threshold)
    return x - kt.clip(x, -limit, limit)


@op
def threshold(x: Node, threshold: Node, default_value: Node) -> Node:
    is_kept = kt.greater(*dtypes.promote(x, threshold))
    return kt.where(is_kept, *dtypes.promote(x, default_value))


@op
def squareplus(x: Node, b: Node = 4) -> Node:  # type: ignore[assignment]
    dtype = dtypes.result_type(x, b, float)
    x, b = dtypes.promote(x, b, at_least="float32")
    return dtypes.cast((x + kt.prim_sqrt(x * x + b)) / 2, dtype)
