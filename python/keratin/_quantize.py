"""Numbers that are kept as small integers: x = (q - zero_point) * scale."""

from typing import Any

from keratin._call import op
from keratin._tensor import Tensor, TensorLike


@op
def quantize(
    x: TensorLike,
    scale: TensorLike,
    zero_point: TensorLike | None = None,
    axis: int = -1,
    block_size: int | None = None,
    bits: int | None = None,
    dtype: Any = None,
) -> Tensor: ...
@op
def dequantize(
    q: TensorLike,
    scale: TensorLike,
    zero_point: TensorLike | None = None,
    axis: int = -1,
    block_size: int | None = None,
) -> Tensor: ...
@op
def fake_quantize(
    x: TensorLike,
    scale: TensorLike,
    zero_point: TensorLike | None = None,
    axis: int = -1,
    block_size: int | None = None,
    bits: int | None = None,
    dtype: Any = None,
) -> Tensor: ...
@op
def straight_through(value: TensorLike, smooth: TensorLike) -> Tensor: ...
@op
def pack_bits(x: TensorLike, bits: int = 4) -> Tensor: ...
@op
def unpack_bits(bytes: TensorLike, bits: int = 4) -> Tensor: ...
@op
def quantized_matmul(
    x: TensorLike,
    codes: TensorLike,
    scales: TensorLike,
    zero_points: TensorLike | None = None,
    quantize_input: bool = False,
) -> Tensor: ...
