"""Moving blocks of an image into its channels, and back."""

from collections.abc import Callable

from keras_keratin.src.dispatch import op, sizes
from keras_keratin.src.ops.nn.convolution import per_axis
from keratin import Tensor as Node, kt
from keratin.extend import Ints


def _move_blocks(
    move: Callable[..., Node], x: Node, block_size: int, data_format: str, group: int
) -> Node:
    """With channels first, Keras keeps the elements of a block together. `group` is how many
    channels of x make up one plane."""
    if data_format == "channels_last":
        return move(x, block_size, data_format=data_format)
    batch, channels, rows, columns = sizes(x)
    planes = kt.reshape(x, (batch * (channels // group), group, rows, columns))
    y = move(planes, block_size, data_format=data_format)
    return kt.reshape(y, (batch, channels // group * sizes(y)[1], *sizes(y)[2:]))


@op
def depth_to_space(x: Node, block_size: int, data_format: str = "channels_last") -> Node:
    return _move_blocks(kt.depth_to_space, x, block_size, data_format, block_size**2)


@op
def space_to_depth(x: Node, block_size: int, data_format: str = "channels_last") -> Node:
    return _move_blocks(kt.space_to_depth, x, block_size, data_format, 1)


@op
def unfold(
    input: Node, kernel_size: Ints, dilation: Ints = 1, padding: Ints = 0, stride: Ints = 1
) -> Node:
    margins = [0, 0, *per_axis(padding, 2)]
    window = [per_axis(setting, 2) for setting in (kernel_size, stride, dilation)]
    windows = kt.prim_windows(kt.pad(input, margins, margins), 2, *window)
    batch, channels, rows, columns, height, width = sizes(windows)
    windows = kt.permute_dimensions(windows, (0, 1, 4, 5, 2, 3))
    return kt.reshape(windows, (batch, channels * height * width, rows * columns))


@op
def fold(
    x: Node,
    output_size: Ints,
    kernel_size: Ints,
    dilation: Ints = 1,
    padding: Ints = 0,
    stride: Ints = 1,
) -> Node:
    size, margins = per_axis(output_size, 2), per_axis(padding, 2)
    taps, steps, gaps = [per_axis(setting, 2) for setting in (kernel_size, stride, dilation)]
    padded = [size[i] + 2 * margins[i] for i in range(2)]
    positions = [(padded[i] - (taps[i] - 1) * gaps[i] - 1) // steps[i] + 1 for i in range(2)]
    planes = sizes(x)[0], sizes(x)[1] // (taps[0] * taps[1])
    windows = kt.reshape(x, (*planes, *taps, *positions))
    windows = kt.permute_dimensions(windows, (0, 1, 4, 5, 2, 3))
    sums = kt.prim_fold(windows, (*planes, *padded), 2, taps, steps, gaps)
    return kt.slice(sums, (0, 0, *margins), (*planes, *size))
