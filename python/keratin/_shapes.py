"""Changing shapes, and picking elements."""

from collections.abc import Iterable, Sequence
from itertools import chain

from keratin._call import call, op
from keratin._tensor import Dim, Ints, Shape, ShapeLike, Size, Tensor, TensorLike, Tensors


@op
def reshape(x: TensorLike, shape: ShapeLike) -> Tensor: ...
@op
def broadcast_to(x: TensorLike, shape: ShapeLike) -> Tensor: ...
@op
def flatten(x: TensorLike) -> Tensor: ...
@op
def batch_flatten(x: TensorLike) -> Tensor: ...
@op
def transpose(x: TensorLike) -> Tensor: ...
@op
def expand_dims(x: TensorLike, axis: int = -1) -> Tensor: ...
@op
def squeeze(x: TensorLike, axis: int) -> Tensor: ...
@op
def permute_dimensions(x: TensorLike, pattern: Sequence[int]) -> Tensor: ...
@op
def reverse(x: TensorLike, axes: Ints) -> Tensor: ...
@op
def unstack(x: TensorLike, axis: int = 0) -> list[Tensor]: ...
@op
def repeat(x: TensorLike, n: Dim) -> Tensor: ...
@op
def repeat_elements(x: TensorLike, rep: Dim, axis: int) -> Tensor: ...
@op
def tile(x: TensorLike, n: ShapeLike) -> Tensor: ...
@op
def tril(x: TensorLike, k: TensorLike | None = None) -> Tensor: ...
@op
def triu(x: TensorLike, k: TensorLike | None = None) -> Tensor: ...
@op
def temporal_padding(x: TensorLike, padding: Sequence[Dim] = (1, 1)) -> Tensor: ...
@op
def spatial_2d_padding(
    x: TensorLike,
    padding: Sequence[Sequence[Dim]] = ((1, 1), (1, 1)),
    data_format: str | None = None,
) -> Tensor: ...
@op
def spatial_3d_padding(
    x: TensorLike,
    padding: Sequence[Sequence[Dim]] = ((1, 1), (1, 1), (1, 1)),
    data_format: str | None = None,
) -> Tensor: ...
@op
def slice(x: TensorLike, start: ShapeLike, size: ShapeLike) -> Tensor: ...
@op
def dynamic_slice(x: TensorLike, starts: Tensors, size: ShapeLike) -> Tensor: ...
@op
def dynamic_update_slice(x: TensorLike, starts: Tensors, update: TensorLike) -> Tensor: ...
@op
def gather(reference: TensorLike, indices: TensorLike) -> Tensor: ...
@op
def take(x: TensorLike, indices: TensorLike, axis: int | None = None) -> Tensor: ...
@op
def take_along_axis(x: TensorLike, indices: TensorLike, axis: int) -> Tensor: ...
@op
def gather_nd(x: TensorLike, indices: TensorLike) -> Tensor: ...
@op
def scatter_add(
    x: TensorLike, indices: TensorLike, updates: TensorLike, axis: int = 0
) -> Tensor: ...
@op
def scatter_update(
    x: TensorLike, indices: TensorLike, updates: TensorLike, axis: int = 0
) -> Tensor: ...
@op
def scatter_nd_add(x: TensorLike, indices: TensorLike, updates: TensorLike) -> Tensor: ...
@op
def scatter_nd_update(x: TensorLike, indices: TensorLike, updates: TensorLike) -> Tensor: ...
@op
def one_hot(indices: TensorLike, num_classes: Dim) -> Tensor: ...
@op
def sort(x: TensorLike, axis: int = -1, descending: bool = False) -> Tensor: ...
@op
def argsort(x: TensorLike, axis: int = -1, descending: bool = False) -> Tensor: ...
@op
def top_k(x: TensorLike, k: Dim) -> tuple[Tensor, Tensor]: ...
@op
def in_top_k(predictions: TensorLike, targets: TensorLike, k: int) -> Tensor: ...


def _as_shape(joined: Tensor, elements: Iterable[object]) -> Tensor:
    """A vector whose elements are all sizes and integers is a `Shape`."""
    if joined.dtype != "int32" or joined.ndim != 1:
        return joined
    dims = []
    for element in elements:
        if not isinstance(element, Size | int):
            return joined
        dims.append(element.dim_in(joined.graph) if isinstance(element, Size) else element)
    return Shape(joined, tuple(dims))


def stack(x: Tensors, axis: int = 0) -> Tensor:
    """Joins tensors of one shape along a new axis. Sizes and integers join into a `Shape`."""
    return _as_shape(call("stack", x, axis=axis), x)


def concatenate(tensors: Tensors, axis: int = -1) -> Tensor:
    """Joins tensors along an axis. Shapes and lists of integers join into a `Shape`."""
    parts = (part if isinstance(part, Shape | list | tuple) else [part] for part in tensors)
    return _as_shape(call("concatenate", tensors, axis=axis), chain.from_iterable(parts))


def split(x: TensorLike, parts: int | Sequence[Dim], axis: int = 0) -> list[Tensor]:
    """Cuts an axis into so many equal parts, or into parts of these sizes; one may be -1."""
    return call("split_sizes" if isinstance(parts, Sequence) else "split", x, parts, axis=axis)


def pad(
    x: TensorLike,
    pad_width: Sequence[Sequence[Dim]],
    mode: str = "constant",
    constant_values: TensorLike | None = None,
) -> Tensor:
    """Adds elements at the ends of each axis, by a (before, after) pair. The modes are NumPy's."""
    before, after = [n for n, _ in pad_width], [n for _, n in pad_width]
    return call("pad", x, before, after, mode=mode, value=constant_values)
