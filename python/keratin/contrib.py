"""The backend functions of keras-contrib."""

from keratin._call import binding, call, op
from keratin._tensor import Ints, Tensor, TensorLike

__all__ = ["clip", "conv2d", "depth_to_space", "extract_image_patches", "moments", "space_to_depth"]


@op
def extract_image_patches(
    x: TensorLike,
    ksizes: Ints,
    ssizes: Ints,
    padding: str = "same",
    data_format: str = "channels_last",
) -> Tensor: ...
@op
def space_to_depth(x: TensorLike, scale: int, data_format: str | None = None) -> Tensor: ...
@binding("contrib_clip")
def clip(x: TensorLike, min_value: TensorLike | None, max_value: TensorLike | None) -> Tensor: ...


def moments(
    x: TensorLike, axes: Ints, shift: TensorLike | None = None, keep_dims: bool = False
) -> tuple[Tensor, Tensor]:
    """The mean and the variance, which divides by n. `shift` has no effect."""
    return call("moments", x, axes, keep_dims=keep_dims)


def depth_to_space(input: TensorLike, scale: int, data_format: str | None = None) -> Tensor:
    """Moves input channel (i * scale + j) * C + c to offset (i, j) of output channel c."""
    return call("depth_to_space", input, scale, data_format=data_format)


def conv2d(
    x: TensorLike,
    kernel: TensorLike,
    strides: Ints = (1, 1),
    padding: str = "valid",
    data_format: str = "channels_first",
    image_shape: object = None,
    filter_shape: object = None,
) -> Tensor:
    """With channels first the kernel is (out, in, rows, columns). The two shapes are ignored."""
    return call(
        "contrib_conv2d", x, kernel, strides=strides, padding=padding, data_format=data_format
    )
