"""Resizing images, reading them between their pixels, and converting their colours."""

from keratin._call import op
from keratin._tensor import Dim, Ints, Tensor, TensorLike, Tensors


@op
def resize_images(
    x: TensorLike,
    height_factor: int,
    width_factor: int,
    data_format: str,
    interpolation: str = "nearest",
) -> Tensor: ...
@op
def resize_volumes(
    x: TensorLike, depth_factor: int, height_factor: int, width_factor: int, data_format: str
) -> Tensor: ...
@op
def resize_axis(
    x: TensorLike,
    axis: int,
    new_size: Dim,
    interpolation: str = "nearest",
    antialias: bool = False,
    scale: TensorLike | None = None,
    translation: TensorLike | None = None,
) -> Tensor: ...
@op
def map_coordinates(
    x: TensorLike,
    coordinates: Tensors,
    interpolation: str = "nearest",
    mode: str = "constant",
    value: TensorLike | None = None,
    cubic_coefficient: float | None = None,
) -> Tensor: ...
@op
def sample_axis(
    x: TensorLike,
    axis: int,
    positions: TensorLike,
    interpolation: str = "nearest",
    exclude_outside: bool = False,
    antialias: Ints | None = None,
    cubic_coefficient: float | None = None,
) -> Tensor: ...
@op
def grid_sample(
    x: TensorLike,
    grid: TensorLike,
    interpolation: str = "nearest",
    mode: str = "constant",
    data_format: str | None = None,
    align_corners: bool = False,
    cubic_coefficient: float | None = None,
) -> Tensor: ...
@op
def rgb_to_hsv(x: TensorLike, axis: int = -1) -> Tensor: ...
@op
def hsv_to_rgb(x: TensorLike, axis: int = -1) -> Tensor: ...
