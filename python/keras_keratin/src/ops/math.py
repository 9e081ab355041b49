"""keras.ops: math."""

from collections.abc import Callable
from typing import Any

from keras_keratin.src.data_sizes import size_from_data
from keras_keratin.src.dispatch import op, sizes
from keras_keratin.src.dtypes import cast, promote
from keras_keratin.src.ops import core, linalg, numpy
from keras_keratin.src.ops.fourier import (
    _get_complex_tensor_from_tuple as _get_complex_tensor_from_tuple,
    extract_sequences as extract_sequences,
    fft as fft,
    fft2 as fft2,
    ifft2 as ifft2,
    irfft as irfft,
    istft as istft,
    rfft as rfft,
    stft as stft,
)
from keras_keratin.src.ops.numpy.common import (
    Axes,
    axes_of,
    choose,
    floating,
    in_floats,
    of_floats,
)
from keratin import Tensor as Node, kt


@op
def _combine_segments(data: Node, segment_ids: Node, count: Any, combiner: str) -> Node:
    neutral = kt.prim_reduce(kt.full(data.dtype, [0], 0), [0], combiner)
    start = kt.broadcast_to(neutral, [count + 1, *sizes(data)[segment_ids.ndim :]])
    # An id that is out of range goes to one more segment, which is dropped.
    ids = cast(segment_ids, "int64")
    ids = choose(ids < 0, kt.dim_tensor("int64", count), ids)
    return kt.prim_scatter(start, ids, data, 0, combiner)[:count]


def _segments(combiner: str) -> Callable[..., Any]:
    def segments(
        data: Any, segment_ids: Any, num_segments: Any = None, sorted: bool = False
    ) -> Any:
        if num_segments is None:
            highest = numpy.max(core.cast(segment_ids, "int64"), initial=-1)
            num_segments = size_from_data(highest + 1)
        return _combine_segments(data, segment_ids, num_segments, combiner)

    return segments


segment_sum, segment_prod = _segments("add"), _segments("mul")
segment_max, segment_min = _segments("max"), _segments("min")


@op
def top_k(x: Node, k: Any, sorted: bool = True, is_stable: bool = True) -> tuple[Node, Node]:
    """The result is always sorted and stable, which suits callers who need neither too."""
    values, indices = kt.top_k(x, k)
    return values, cast(indices, "int32")


@op
def in_top_k(targets: Node, predictions: Node, k: int) -> Node:
    return kt.in_top_k(predictions, cast(targets, "int64"), k)


@op
def logsumexp(x: Node, axis: Axes = None, keepdims: bool = False) -> Node:
    return kt.logsumexp(floating(x), axis=axes_of(axis, x.ndim), keepdims=keepdims)


@op
def cdist(x: Node, y: Node) -> Node:
    if x.ndim < 2 or y.ndim < 2:
        raise ValueError(f"`cdist` inputs must have rank >= 2, but got {x.shape} and {y.shape}")
    if x.dims[-1] != y.dims[-1]:
        raise ValueError(f"Last dimension of inputs to `cdist` must match: {x.shape}, {y.shape}")

    def distances(x: Node, y: Node) -> Node:
        return numpy.sqrt(numpy.sum(numpy.square(x[..., None, :] - y[..., None, :, :]), -1))

    return in_floats(distances, x, y)


@op
def gammainc(x1: Node, x2: Node) -> Node:
    return kt.gammainc(*promote(x1, x2, at_least=float))


def logdet(x: Any) -> Any:
    return linalg.slogdet(x)[1]


rsqrt, erf, erfc, erfinv = map(of_floats, [kt.rsqrt, kt.erf, kt.erfc, kt.erfinv])
lgamma = of_floats(kt.lgamma)
