"""Fourier transforms. A complex tensor is a pair: its real part, and its imaginary part."""

from keratin._call import op
from keratin._tensor import Size, Tensor, TensorLike


@op
def fft(
    real: TensorLike,
    imag: TensorLike | None = None,
    length: int | Size | None = None,
    axis: int = -1,
) -> tuple[Tensor, Tensor]: ...
@op
def ifft(
    real: TensorLike,
    imag: TensorLike | None = None,
    length: int | Size | None = None,
    axis: int = -1,
) -> tuple[Tensor, Tensor]: ...
@op
def rfft(
    x: TensorLike, length: int | Size | None = None, axis: int = -1
) -> tuple[Tensor, Tensor]: ...
@op
def irfft(
    real: TensorLike,
    imag: TensorLike | None = None,
    length: int | Size | None = None,
    axis: int = -1,
) -> Tensor: ...
@op
def stft(
    x: TensorLike,
    frame_length: int | Size,
    frame_step: int,
    window: TensorLike | None = None,
    center: bool = False,
    two_sided: bool = False,
    imag: TensorLike | None = None,
) -> tuple[Tensor, Tensor]: ...
@op
def istft(
    real: TensorLike,
    imag: TensorLike | None,
    frame_length: int | Size,
    frame_step: int,
    window: TensorLike | None = None,
    center: bool = False,
    length: int | Size | None = None,
) -> Tensor: ...
