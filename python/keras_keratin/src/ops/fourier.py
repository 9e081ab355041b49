"""Fourier transforms, as matrix products on pairs of real tensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from keras_keratin.src import dtypes
from keras_keratin.src.dispatch import op, sizes
from keras_keratin.src.dtypes import cast
from keras_keratin.src.ops import core, numpy
from keras_keratin.src.ops.numpy.common import choose, fixed_size, floating, widened
from keratin import Tensor as Node, kt
from keratin.extend import Array

_LARGEST_RADIX = 32


class _Complex(NamedTuple):
    real: Node
    imag: Node

    def each(self, function: Callable[[Node], Node]) -> _Complex:
        return _Complex(function(self.real), function(self.imag))

    def times(self, factor: Array, product: Callable[..., Any] = numpy.multiply) -> _Complex:
        a, b = self
        c, d = (dtypes.constant(part, a.dtype) for part in (factor.real, factor.imag))
        return _Complex(product(a, c) - product(b, d), product(a, d) + product(b, c))

    def transposed(self) -> _Complex:
        return self.each(lambda part: numpy.swapaxes(part, -1, -2))


def _roots_of_unity(n: int, powers: Array) -> Array:
    return np.exp(-2j * np.pi / n * (powers % n))


def _with_length(x: Node, length: int) -> Node:
    """Cuts the last axis, or fills it up with zeros."""
    missing = max(length - fixed_size(x, -1, "a Fourier transform"), 0)
    return numpy.pad(x[..., :length], [(0, 0)] * (x.ndim - 1) + [(0, missing)])


def _forward(z: _Complex) -> _Complex:
    """Along the last axis, by Cooley and Tukey's splitting."""
    shape, n = sizes(z.real), fixed_size(z.real, -1, "a Fourier transform")
    if n <= _LARGEST_RADIX:
        return z.times(_roots_of_unity(n, np.outer(range(n), range(n))), numpy.matmul)
    radix = max(r for r in range(1, _LARGEST_RADIX + 1) if n % r == 0)
    if radix == 1:
        return _by_convolution(z, n)
    rest = n // radix
    z = _forward(z.each(lambda part: numpy.reshape(part, [-1, radix, rest])).transposed())
    z = z.times(_roots_of_unity(n, np.outer(range(rest), range(radix))))
    return _forward(z.transposed()).transposed().each(lambda part: numpy.reshape(part, shape))


def _by_convolution(z: _Complex, n: int) -> _Complex:
    """Bluestein's way for a length that does not split: a convolution of one that does."""
    length = 1 << (2 * n - 1).bit_length()
    chirp = _roots_of_unity(2 * n, np.arange(n) ** 2)
    kernel = np.concatenate([chirp, np.zeros(length - 2 * n + 1), chirp[:0:-1]]).conj()
    spectrum = _forward(z.times(chirp).each(lambda part: _with_length(part, length)))
    return _inverse(spectrum.times(np.fft.fft(kernel))).each(lambda x: x[..., :n]).times(chirp)


def _inverse(z: _Complex) -> _Complex:
    imag, real = _forward(_Complex(z.imag, z.real))
    return _Complex(real, imag).each(lambda part: part / sizes(part)[-1])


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
    along_last = _inverse if inverse else _forward
    z = along_last(_Complex(*parts).each(widened))
    if axes == 2:
        z = along_last(z.transposed()).transposed()
    return cast(z.real, parts[0].dtype), cast(z.imag, parts[0].dtype)


def fft(x: Any) -> Any:
    return _transform(_get_complex_tensor_from_tuple(x), 1, False)


def fft2(x: Any) -> Any:
    return _transform(_get_complex_tensor_from_tuple(x), 2, False)


def ifft2(x: Any) -> Any:
    return _transform(_get_complex_tensor_from_tuple(x), 2, True)


@op
def rfft(x: Node, fft_length: int | None = None) -> tuple[Node, Node]:
    n = fft_length or fixed_size(x, -1, "rfft")
    x = _with_length(floating(x), n)
    real, imag = _transform([x, numpy.zeros_like(x)], 1, False)
    return real[..., : n // 2 + 1], imag[..., : n // 2 + 1]


def irfft(x: Any, fft_length: int | None = None) -> Any:
    return _irfft(_get_complex_tensor_from_tuple(x), fft_length)


@op
def _irfft(parts: list[Node], fft_length: int | None) -> Node:
    n = fft_length or 2 * (fixed_size(parts[0], -1, "irfft") - 1)
    # A frequency below the highest stands for its mirror image too.
    weights = dtypes.constant([1 if 2 * k in (0, n) else 2 for k in range(n // 2 + 1)])
    halves = [numpy.multiply(_with_length(part, n // 2 + 1), weights) for part in parts]
    return _transform([_with_length(half, n) for half in halves], 1, True)[0]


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
        return numpy.ones(fft_length)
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
    margin = fft_length - sequence_length
    return numpy.pad(window, (margin // 2, margin - margin // 2))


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
    weights = core.cast(_window(window, sequence_length, sequence_stride, fft_length), x.dtype)
    if center:
        x = numpy.pad(x, [(0, 0)] * (x.ndim - 1) + [(fft_length // 2,) * 2], "reflect")
    return rfft(extract_sequences(x, fft_length, sequence_stride) * weights)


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
    frames = irfft(x, fft_length)
    if frames.ndim < 2:
        raise ValueError(f"Input `x` must have at least 2 dimensions, but has {frames.ndim}")
    signal = _overlap(frames, weights, sequence_stride)
    if window is None:  # Keras then sums the frames that overlap
        signal *= fft_length / sequence_stride
    margin = fft_length // 2 if center else 0
    return signal[..., margin : (-margin or None) if length is None else margin + length]


@op
def _overlap(frames: Node, window: Node, stride: int) -> Node:
    """The signal whose windowed frames are nearest to these, in the least-squares sense."""

    def added(x: Node) -> Node:
        *batch, count, width = sizes(x)
        return kt.prim_fold(x, [*batch, (count - 1) * stride + width], -1, [width], [stride], [])

    window = cast(window, frames.dtype)
    power = added(numpy.broadcast_to(window * window, sizes(frames)[-2:]))
    return added(frames * window) / choose(power > 1e-10, power, 1)
