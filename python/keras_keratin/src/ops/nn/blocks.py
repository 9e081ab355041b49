"""Moving blocks of an image into its channels, and back."""

from keras_keratin.src.dispatch import op, sizes
from keras_keratin.src.ops.nn.convolution import per_axis
from keratin._call import call
from keratin._tensor import Ints, Tensor as Node


def _move_blocks(name: str, x: Node, block_size: int, data_format: str, group: int) -> Node:
    """With channels first, Keras keeps the elements of a block together. `group` is how many
    channels of x make up one plane."""
    if data_format == "channels_last":
        return call(name, x, block_size, data_format=data_format)
    batch, channels, rows, columns = sizes(x)
    planes = call("reshape", x, (batch * (channels // group), group, rows, columns))
    y = call(name, planes, block_size, data_format=data_format)
    return call("reshape", y, (batch, channels // group * sizes(y)[1], *sizes(y)[2:]))


@op
def depth_to_space(x: Node, block_size: int, data_format: str = "channels_last") -> Node:
    return _move_blocks("depth_to_space", x, block_size, data_format, block_size**2)


@op
def space_to_depth(x: Node, block_size: int, data_format: str = "channels_last") -> Node:
    return _move_blocks("space_to_depth", x, block_size, data_format, 1)


@op
def unfold(
    input: Node, kernel_size: Ints, dilation: Ints = 1, padding: Ints = 0, stride: Ints = 1
) -> Node:
    margins = [0, 0, *per_axis(padding, 2)]
    window = [per_axis(setting, 2) for setting in (kernel_size, stride, dilation)]
    windows = call("prim_windows", call("pad", input, margins, margins), 2, *window)
    batch, channels, rows, columns, height, width = sizes(windows)
    windows = call("permute_dimensions", windows, (0, 1, 4, 5, 2, 3))
    return call("reshape", windows, (batch, channels * height * width, rows * columns))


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
    windows = call("reshape", x, (*planes, *taps, *positions))
    windows = call("permute_dimensions", windows, (0, 1, 4, 5, 2, 3))
    sums = call("prim_fold", windows, (*planes, *padded), 2, taps, steps, gaps)
    return call("slice", sums, (0, 0, *margins), (*planes, *size))
