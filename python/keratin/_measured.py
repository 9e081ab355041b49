"""Ops whose results have sizes that depend on data."""

from keratin._call import binding, call, graph_of, op
from keratin._tensor import Dim, Size, Tensor, TensorLike, Tensors


def measure(count: TensorLike, maximum: Dim = 0) -> Size:
    """The size that an integer scalar holds. Without a maximum, `data_max` has to bound it."""
    graph = graph_of([count, maximum])
    return Size(graph, call("dim_measure", count, maximum, graph=graph))


@binding("range")
def dynamic_range(
    start: TensorLike, stop: TensorLike, step: TensorLike = 1, maximum: Dim | None = None
) -> Tensor: ...
@op
def repeat_by(
    x: TensorLike, counts: TensorLike, axis: int = 0, maximum: Dim | None = None
) -> Tensor: ...
@op
def nonzero(x: TensorLike) -> Tensor: ...
@op
def boolean_mask(x: TensorLike, mask: TensorLike, axis: int | None = None) -> Tensor: ...
@op
def dynamic_partition(x: TensorLike, indices: TensorLike, count: int) -> list[Tensor]: ...
@op
def dynamic_stitch(indices: Tensors, values: Tensors, maximum: Dim | None = None) -> Tensor: ...
@op
def unique(
    x: TensorLike, axis: int | None = None, unsorted: bool = False
) -> tuple[Tensor, Tensor, Tensor, Tensor]: ...
@op
def isin(x: TensorLike, set: TensorLike) -> Tensor: ...
@op
def set_union(a: TensorLike, b: TensorLike) -> Tensor: ...
@op
def set_intersection(a: TensorLike, b: TensorLike) -> Tensor: ...
@op
def set_difference(a: TensorLike, b: TensorLike) -> Tensor: ...
@op
def set_symmetric_difference(a: TensorLike, b: TensorLike) -> Tensor: ...
@op
def non_max_suppression(
    boxes: TensorLike,
    scores: TensorLike,
    iou_threshold: TensorLike | None = None,
    score_threshold: TensorLike | None = None,
    max_output: TensorLike | None = None,
) -> Tensor: ...
