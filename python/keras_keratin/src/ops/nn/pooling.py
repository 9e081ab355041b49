"""Pooling."""

from typing import Any

from keras_keratin.src import dtypes
from keras_keratin.src.dispatch import op
from keras_keratin.src.ops.nn.convolution import sliding_options
from keratin._call import call
from keratin._tensor import Ints, Tensor as Node


def _pool(mode: str, x: Node, window: Ints, strides: Ints | None, *settings: Any) -> Node:
    options = sliding_options(x, (), window if strides is None else strides, *settings, 1)
    return call(f"pool{x.ndim - 2}d", x, window, pool_mode=mode, **options)


@op
def max_pool(
    inputs: Node,
    pool_size: Ints,
    strides: Ints | None = None,
    padding: str = "valid",
    data_format: str | None = None,
) -> Node:
    return _pool("max", inputs, pool_size, strides, padding, data_format)


@op
def average_pool(
    inputs: Node,
    pool_size: Ints,
    strides: Ints | None = None,
    padding: str = "valid",
    data_format: str | None = None,
) -> Node:
    [inputs] = dtypes.promote(inputs, at_least=float)
    return _pool("avg", inputs, pool_size, strides, padding, data_format)
