"""Pooling."""

from keras.src.backend import config

from keras_keratin.src import dtypes
from keras_keratin.src.dispatch import op
from keras_keratin.src.ops.nn.convolution import sliding_options
from keratin import Tensor as Node, kt
from keratin.extend import Ints


def _pool(
    mode: str, x: Node, window: Ints, strides: Ints | None, padding: str, data_format: str | None
) -> Node:
    options = sliding_options(
        x, (), window if strides is None else strides, padding, data_format, 1
    )
    pool = (kt.pool1d, kt.pool2d, kt.pool3d)[x.ndim - 3]
    return pool(x, window, pool_mode=mode, **options)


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


def _adaptive_pool(mode: str, x: Node, output_size: Ints, data_format: str | None) -> Node:
    data_format = config.standardize_data_format(data_format)
    return kt.adaptive_pool(x, output_size, data_format=data_format, pool_mode=mode)


@op
def adaptive_max_pool(inputs: Node, output_size: Ints, data_format: str | None = None) -> Node:
    return _adaptive_pool("max", inputs, output_size, data_format)


@op
def adaptive_average_pool(inputs: Node, output_size: Ints, data_format: str | None = None) -> Node:
    [inputs] = dtypes.promote(inputs, at_least=float)
    return _adaptive_pool("avg", inputs, output_size, data_format)
