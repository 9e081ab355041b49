"""keras.ops: math."""

from collections.abc import Callable
from typing import Any

from keras_keratin.src.dispatch import op, sizes
from keras_keratin.src.dtypes import cast
from keras_keratin.src.ops.numpy.common import Axes, axes_of, choose, floating
from keratin._call import call
from keratin._tensor import Tensor as Node


def _segments(name: str, combiner: str) -> Callable[..., Any]:
    @op
    def combine(data: Node, segment_ids: Node, count: Any) -> Node:
        inner = sizes(data)[segment_ids.ndim :]
        neutral = call("prim_reduce", call("full", data.dtype, [0], 0), [0], combiner)
        # An id that is out of range goes to one more segment, which is dropped.
        ids = cast(segment_ids, "int64")
        ids = choose(ids < 0, call("dim_tensor", "int64", count), ids)
        start = call("broadcast_to", neutral, [count + 1, *inner])
        return call("prim_scatter", start, ids, data, 0, combiner)[:count]

    def segments(
        data: Any, segment_ids: Any, num_segments: Any = None, sorted: bool = False
    ) -> Any:
        return combine(data, segment_ids, num_segments)

    return segments


segment_sum, segment_prod = _segments("segment_sum", "add"), _segments("segment_prod", "mul")
segment_max, segment_min = _segments("segment_max", "max"), _segments("segment_min", "min")


@op
def top_k(x: Node, k: Any, sorted: bool = True) -> tuple[Node, Node]:
    values, indices = call("top_k", x, k)
    return values, cast(indices, "int32")


@op
def in_top_k(targets: Node, predictions: Node, k: int) -> Node:
    return call("in_top_k", predictions, cast(targets, "int64"), k)


@op
def logsumexp(x: Node, axis: Axes = None, keepdims: bool = False) -> Node:
    return call("logsumexp", floating(x), axis=axes_of(axis, x.ndim), keepdims=keepdims)


@op
def rsqrt(x: Node) -> Node:
    return call("rsqrt", floating(x))


@op
def erf(x: Node) -> Node:
    return call("erf", floating(x))
