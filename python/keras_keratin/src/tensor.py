"""The tensor that Keras sees: an array when eager, and a node of a graph when traced."""

from __future__ import annotations

import enum
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from keras.src import backend
from keras.src.backend.common.keras_tensor import KerasTensor

from keratin import Tensor as Node
from keratin.extend import Array


class Origin(enum.IntEnum):
    """What a value is computed from. A result has the highest origin among its operands."""

    CONSTANT = 0
    DIFFERENTIATED = 1  # known, but a gradient is being taken through it
    RUN_TIME = 2


def _operator(name: str, reflected: bool = False) -> Callable[..., Any]:
    def method(self: Tensor, *others: Any) -> Any:
        if others and isinstance(others[0], str | type(None) | KerasTensor):
            return NotImplemented
        return getattr(backend.ops.numpy, name)(
            *((*others, self) if reflected else (self, *others))
        )

    return method


def _operators(name: str) -> tuple[Callable[..., Any], ...]:
    return _operator(name), _operator(name, reflected=True)


_add = _operator("add")


class Tensor:
    """Immutable. A size of None is open, which happens only in an export."""

    __array_priority__ = 100  # so that `array + tensor` comes to __radd__
    is_compiled_in = False  # whether some function has it as a constant
    _sum_of: tuple[Tensor, int] | None = None  # of a traced tensor and a Python integer

    def __init__(self, value: Array | Node, origin: Origin = Origin.CONSTANT) -> None:
        self.contents, self.origin = value, origin
        self.shape: tuple[Any, ...] = value.shape
        self.dtype: str = value.dtype if isinstance(value, Node) else dtype_name(value.dtype)

    @property
    def is_known(self) -> bool:
        """Whether the value can be had now, and not only when a compiled function runs."""
        return self.origin < Origin.RUN_TIME

    def view(self) -> Array:
        """The value, for reading at once: it may be a variable's own memory."""
        if not isinstance(self.contents, Node):
            return self.contents
        if not self.is_known:
            raise TypeError(
                f"{self!r} has no value while it is being traced: use keras.ops in place of NumPy "
                "and of Python's if, or compile the model with run_eagerly=True"
            )
        return np.asarray(self.contents.numpy())

    def numpy(self) -> Array:
        return self.view().copy()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.view(), dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return Tensor, (self.numpy(),)

    def __repr__(self) -> str:
        value = "traced" if isinstance(self.contents, Node) else np.array2string(self.contents)
        return f"Tensor({value}, shape={self.shape}, dtype={self.dtype})"

    def __format__(self, spec: str) -> str:
        return format(self.view()[()], spec) if self.is_known else repr(self)

    def __str__(self) -> str:
        return format(self)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def T(self) -> Tensor:
        return backend.ops.numpy.transpose(self)

    def astype(self, dtype: Any) -> Tensor:
        return backend.ops.cast(self, dtype)

    def reshape(self, *shape: Any) -> Tensor:
        return backend.ops.numpy.reshape(self, shape[0] if len(shape) == 1 else shape)

    def item(self) -> Any:
        return self.view().item()

    def tolist(self) -> Any:
        return self.view().tolist()

    def __bool__(self) -> bool:
        return bool(self.view())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __index__(self) -> int:
        return operator.index(self.view())

    def __len__(self) -> int:
        if not self.shape or self.shape[0] is None:
            raise TypeError(f"a tensor of shape {self.shape} has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, key: Any) -> Tensor:
        return backend.ops.core.subscript(self, key)

    def __pos__(self) -> Tensor:
        return self

    def __round__(self, ndigits: int | None = None) -> Tensor:
        return backend.ops.numpy.round(self, ndigits or 0)

    def __add__(self, other: Any) -> Any:
        result = _add(self, other)
        if type(other) is int and not self.is_known:
            base, offset = self._sum_of or (self, 0)
            result._sum_of = base, offset + other
        return result

    def distance_to(self, other: Any) -> int | None:
        """other - self, if both came from one traced tensor by adding numbers."""
        if not isinstance(other, Tensor):
            return None
        (base, start), (other_base, stop) = (x._sum_of or (x, 0) for x in (self, other))
        return stop - start if base is other_base else None

    __neg__, __abs__ = _operator("negative"), _operator("absolute")
    __invert__ = _operator("bitwise_invert")
    __radd__ = _operator("add", reflected=True)
    __sub__, __rsub__ = _operators("subtract")
    __mul__, __rmul__ = _operators("multiply")
    __truediv__, __rtruediv__ = _operators("true_divide")
    __floordiv__, __rfloordiv__ = _operators("floor_divide")
    __mod__, __rmod__ = _operators("mod")
    __pow__, __rpow__ = _operators("power")
    __matmul__, __rmatmul__ = _operators("matmul")
    __and__, __rand__ = _operators("bitwise_and")
    __or__, __ror__ = _operators("bitwise_or")
    __xor__, __rxor__ = _operators("bitwise_xor")
    __lshift__, __rlshift__ = _operators("left_shift")
    __rshift__, __rrshift__ = _operators("right_shift")
    __lt__, __gt__ = _operator("less"), _operator("greater")
    __le__, __ge__ = _operator("less_equal"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")
    __hash__ = object.__hash__


_DTYPE_NAMES: dict[np.dtype[Any], str] = {}


def dtype_name(dtype: np.dtype[Any]) -> str:
    """dtype.name, which NumPy takes microseconds to work out."""
    return _DTYPE_NAMES.get(dtype) or _DTYPE_NAMES.setdefault(dtype, dtype.name)
