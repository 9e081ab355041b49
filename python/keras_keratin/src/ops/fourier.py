"""Fourier transforms, on pairs of real tensors."""

from __future__ import annotations

from typing import Any

import numpy as np

from keras_keratin.src import dtypes
from keras_keratin.src.dispatch import op
from keras_keratin.src.dtypes import cast
from keras_keratin.src.ops import core
from keras_keratin.src.ops.numpy.common import floating, widened
from keratin import Tensor as Node, kt


def _get_complex_tensor_from_tuple(x: Any) -> list[Any]:
    if not isinstance(x, list | tuple) or len(x) != 2:
        raise ValueError(f"Input `x` should be a tuple of two tensors, real and imaginary: {x}")
    real, imag = map(core.convert_to_tensor, x)
    if real.shape != imag.shape:
        raise ValueError(
            "Both the real and imaginary parts should have the same shape, but they have "
            f"{real.shape} and {imag.shape}"
        )
    if not {real.dtype, imag.dtype} <= dtypes.FLOATS:
        raise ValueError(f"At least one tensor in input `x` is not of type float: {x}")
    return [real, imag]


@op
def _transform(parts: list[Node], axes: int, inverse: bool) -> tuple[Node, Node]:
    parts = dtypes.promote(*parts)
    real, imag = map(widened, parts)
    for axis in range(-axes, 0):
        real, imag = (kt.ifft if inverse else kt.fft)(real, imag, axis=axis)
    return cast(real, parts[0].dtype), cast(imag, parts[0].dtype)


def fft(x: Any) -> Any:
    return _transform(_get_complex_tensor_from_tuple(x), 1, False)


def fft2(x: Any) -> Any:
    return _transform(_get_complex_tensor_from_tuple(x), 2, False)


def ifft2(x: Any) -> Any:
    return _transform(_get_complex_tensor_from_tuple(x), 2, True)


@op
def rfft(x: Node, fft_length: int | None = None) -> tuple[Node, Node]:
    return kt.rfft(floating(x), length=fft_length)


def irfft(x: Any, fft_length: int | None = None) -> Any:
    return _irfft(_get_complex_tensor_from_tuple(x), fft_length)


@op
def _irfft(parts: list[Node], fft_length: int | None) -> Node:
    real, imag = dtypes.promote(*parts)
    return kt.irfft(real, imag, length=fft_length)


# Short-time transforms


@op
def extract_sequences(x: Node, sequence_length: int, sequence_stride: int) -> Node:
    return kt.prim_windows(x, -1, [sequence_length], [sequence_stride], [])


def _window(window: Any, sequence_length: int, sequence_stride: int, fft_length: int) -> Any:
    if sequence_stride <= 0:
        raise ValueError(f"`sequence_stride` must be a positive integer, not {sequence_stride}")
    if fft_length < sequence_length:
        raise ValueError(
            "`fft_length` must equal or larger than `sequence_length`, but they are "
            f"{fft_length} and {sequence_length}"
        )
    if window is None:
        return None
    if isinstance(window, str):
        if window not in ("hann", "hamming"):
            raise ValueError(
                f"If a string is passed to `window`, it must be 'hann' or 'hamming', not {window!r}"
            )
        symmetric = (np.hanning if window == "hann" else np.hamming)(sequence_length + 1)
        periodic = symmetric[:-1] if sequence_length > 1 else [1]
        window = core.convert_to_tensor(periodic, "float64")
    if core.shape(window) != (sequence_length,):
        raise ValueError(
            f"The shape of `window` must be equal to [sequence_length], not {core.shape(window)}"
        )
    return core.convert_to_tensor(window)


def stft(
    x: Any,
    sequence_length: int,
    sequence_stride: int,
    fft_length: int,
    window: Any = "hann",
    center: bool = True,
) -> Any:
    x = core.convert_to_tensor(x)
    if x.dtype not in ("float32", "float64"):
        raise TypeError(f"stft needs `float32` or `float64`, but got {x.dtype}")
    weights = _window(window, sequence_length, sequence_stride, fft_length)
    return _stft(x, weights, fft_length, sequence_stride, center)


@op
def _stft(x: Node, window: Node | None, width: int, stride: int, center: bool) -> tuple[Node, Node]:
    window = None if window is None else cast(window, x.dtype)
    return kt.stft(x, width, stride, window=window, center=center)


def istft(
    x: Any,
    sequence_length: int,
    sequence_stride: int,
    fft_length: int,
    length: int | None = None,
    window: Any = "hann",
    center: bool = True,
) -> Any:
    weights = _window(window, sequence_length, sequence_stride, fft_length)
    signal = _istft(_get_complex_tensor_from_tuple(x), weights, fft_length, sequence_stride)
    if window is None:  # Keras then sums the frames that overlap
        signal *= fft_length / sequence_stride
    margin = fft_length // 2 if center else 0
    return signal[..., margin : (-margin or None) if length is None else margin + length]


@op
def _istft(parts: list[Node], window: Node | None, width: int, stride: int) -> Node:
    real, imag = dtypes.promote(*parts)
    if real.ndim < 2:
        raise ValueError(f"Input `x` must have at least 2 dimensions, but has {real.ndim}")
    window = None if window is None else cast(window, real.dtype)
    return kt.istft(real, imag, width, stride, window=window)
