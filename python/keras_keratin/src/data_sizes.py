"""Sizes that depend on data."""

import operator
from typing import Any

import keratin
from keras_keratin.src.dispatch import op
from keras_keratin.src.tensor import Tensor
from keratin import Size, Tensor as Node

_data_max = 0


def set_data_max(bound: int | None) -> None:
    """Bounds each size that depends on data and has no bound of its own, such as the length of an
    `arange` or a `repeat` by computed counts. It holds for what is traced from now on.
    """
    global _data_max
    if bound is not None and operator.index(bound) < 1:
        raise ValueError(f"data_max must be at least 1, not {bound}")
    _data_max = bound or 0


def data_max() -> int:
    """0 leaves the bound to the option of an export."""
    return _data_max


def is_computed(value: Any) -> bool:
    """Whether it is a tensor that only a call knows, and no size."""
    return isinstance(value, Tensor) and not value.is_known and not isinstance(value.contents, Size)


def size_from_data(count: Any, maximum: Any = None) -> Any:
    """A number if the count is known, and otherwise a size that each call measures."""
    return int(count) if count.is_known else _measure(count, maximum)


@op
def _measure(count: Node, maximum: Any) -> Node:
    if maximum is None:
        return keratin.measure(count, data_max())
    return keratin.measure(count, maximum if isinstance(maximum, Size) else max(maximum, 1))
