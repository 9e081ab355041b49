"""Convolution."""

from collections.abc import Callable, Sequence
from typing import Any

from keras.src.backend import config
from keras.src.backend.common import backend_utils

from keras_keratin.src import dtypes
from keras_keratin.src.dispatch import op, sizes
from keratin import Tensor as Node, kt
from keratin.extend import Ints


def spatial_axes(x: Node, data_format: str | None) -> range:
    if not 3 <= x.ndim <= 5:
        raise ValueError(f"the input must have 1, 2 or 3 spatial axes, but has the shape {x.shape}")
    first = 1 if config.standardize_data_format(data_format) == "channels_last" else 2
    return range(first, first + x.ndim - 2)


def per_axis(value: Ints, count: int) -> list[int]:
    values = [value] if isinstance(value, int) else [*value]
    if len(values) not in (1, count):
        raise ValueError(f"expected a value for each of {count} spatial axes, but got {value}")
    return values * (count // len(values))


def sliding_options(
    x: Node, window: Sequence[Any], strides: Ints, padding: str, data_format: Any, dilation: Ints
) -> dict[str, Any]:
    """The options of a C convolution or pooling."""
    axes = spatial_axes(x, data_format)
    strides, dilation = per_axis(strides, len(axes)), per_axis(dilation, len(axes))
    padding, data_format = padding.lower(), config.standardize_data_format(data_format)
    if padding not in ("valid", "same"):
        raise ValueError(f"Invalid padding {padding!r}, must be 'same' or 'valid'.")
    options = {"strides": strides, "dilation_rate": dilation, "data_format": data_format}
    if max(strides) == 1 or max(dilation) == 1:
        return options | {"padding": padding}
    pairs = []
    for axis, taps, stride, gap in zip(axes, window, strides, dilation, strict=True):
        total = 0
        if padding == "same":
            total = max((taps - 1) * gap - (sizes(x)[axis] - 1) % stride, 0)
        pairs.append((total // 2, total - total // 2))
    return options | {"explicit_padding": pairs}


def _convolve(
    by_rank: Sequence[Callable[..., Node]], x: Node, kernel: Node, *settings: Any
) -> Node:
    options = sliding_options(x, kernel.shape[:-2], *settings)
    return by_rank[x.ndim - 3](*dtypes.promote(x, kernel), **options)


@op
def conv(
    inputs: Node,
    kernel: Node,
    strides: Ints = 1,
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Ints = 1,
) -> Node:
    inputs = dtypes.cast(inputs, kernel.dtype)
    settings = strides, padding, data_format, dilation_rate
    return _convolve((kt.conv1d, kt.conv2d, kt.conv3d), inputs, kernel, *settings)


@op
def depthwise_conv(
    inputs: Node,
    kernel: Node,
    strides: Ints = 1,
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Ints = 1,
) -> Node:
    data_format = config.standardize_data_format(data_format)
    backend_utils.check_conv_input_channels(inputs, kernel, data_format)
    settings = strides, padding, data_format, dilation_rate
    by_rank = kt.depthwise_conv1d, kt.depthwise_conv2d, kt.depthwise_conv3d
    return _convolve(by_rank, inputs, kernel, *settings)


@op
def separable_conv(
    inputs: Node,
    depthwise_kernel: Node,
    pointwise_kernel: Node,
    strides: Ints = 1,
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Ints = 1,
) -> Node:
    x = depthwise_conv(inputs, depthwise_kernel, strides, padding, data_format, dilation_rate)
    return conv(x, pointwise_kernel, data_format=data_format)


@op
def conv_transpose(
    inputs: Node,
    kernel: Node,
    strides: Ints = 1,
    padding: str = "valid",
    output_padding: Ints | None = None,
    data_format: str | None = None,
    dilation_rate: Ints = 1,
) -> Node:
    data_format = config.standardize_data_format(data_format)
    axes = spatial_axes(inputs, data_format)
    backend_utils.check_conv_transpose_input_channels(inputs, kernel, data_format)
    strides, dilation_rate = per_axis(strides, len(axes)), per_axis(dilation_rate, len(axes))
    # Keras gives the zeros to put around the spread input. The full result has span - 1 of them.
    margins = backend_utils.compute_conv_transpose_padding_args_for_jax(
        inputs.shape, kernel.shape, strides, padding, output_padding, dilation_rate
    )
    shape, cuts, beyond = [*sizes(inputs)], [], [0] * inputs.ndim
    shape[-1 if data_format == "channels_last" else 1] = sizes(kernel)[-2]
    for i, (axis, (before, after)) in enumerate(zip(axes, margins, strict=True)):
        reach = (sizes(kernel)[i] - 1) * dilation_rate[i]
        cuts.append((reach - before, max(reach - after, 0)))
        shape[axis] = (shape[axis] - 1) * strides[i] + 1 + reach - sum(cuts[-1])
        beyond[axis] = max(after - reach, 0)
    inputs, kernel = dtypes.promote(inputs, kernel)
    y = (kt.conv1d_transpose, kt.conv2d_transpose, kt.conv3d_transpose)[len(axes) - 1](
        inputs,
        kernel,
        shape,
        strides=strides,
        dilation_rate=dilation_rate,
        data_format=data_format,
        explicit_padding=cuts,
    )
    return kt.pad(y, [0] * y.ndim, beyond) if any(beyond) else y
