"""Tensors and their operators."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from keratin import _arrays, _call, _indexing
from keratin._graph import Error, Graph
from keratin._library import CData, lib, text_of


def _operator(name: str, reflected: bool = False) -> Callable[[Tensor, TensorLike], Tensor]:
    def method(self: Tensor, other: TensorLike) -> Tensor:
        if not isinstance(other, Tensor | int | float | list | tuple | np.ndarray | np.generic):
            return NotImplemented
        return _call.call(name, *((other, self) if reflected else (self, other)))

    return method


def _operators(name: str) -> tuple[Callable[[Tensor, TensorLike], Tensor], ...]:
    return _operator(name), _operator(name, reflected=True)


class Tensor:
    """A node of a graph: a type, and a recipe for a value. `eval` and `function` compute it."""

    __array_ufunc__ = None  # so that `array + tensor` comes to __radd__

    def __init__(self, graph: Graph, handle: CData) -> None:
        self.graph = graph
        self.handle = handle

    @property
    def dtype(self) -> str:
        return str(text_of(lib.kt_dtype_name(lib.kt_tensor_dtype(self.handle))))

    @property
    def dims(self) -> tuple[int, ...]:
        """The sizes as libkeratin has them: numbers, and handles for the unknown ones."""
        return _call.from_c(self.graph, _call.INTS, lib.kt_tensor_shape(self.handle))

    @property
    def shape(self) -> tuple[int | None, ...]:
        return tuple(dim if lib.kt_dim_is_constant(dim) else None for dim in self.dims)

    @property
    def ndim(self) -> int:
        return len(self.dims)

    @property
    def name(self) -> str | None:
        """The name of a placeholder or a variable."""
        return text_of(lib.kt_tensor_name(self.handle))

    @property
    def trainable(self) -> bool:
        """Whether this is a variable that the optimizers built from now on may change."""
        return _call.call("is_trainable", self)

    @trainable.setter
    def trainable(self, trainable: bool) -> None:
        _call.call("set_trainable", self, trainable)

    def numpy(self) -> Any:
        """The value, as `eval` gives it."""
        return _arrays.adopt([_call.call("eval", self)])[0]

    def __repr__(self) -> str:
        name = f"{self.name!r} " if self.name else ""
        return f"<keratin.Tensor {name}shape={self.shape} dtype={self.dtype}>"

    def __bool__(self) -> NoReturn:
        raise TypeError("a tensor has no truth value until it is computed: use switch() or eval()")

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        raise TypeError("a tensor is not an array: compute it with eval(), or join with stack()")

    def __len__(self) -> int:
        if not self.shape or self.shape[0] is None:
            raise TypeError(f"a tensor of shape {self.shape} has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key: Any) -> Tensor:
        return _indexing.subscript(self, key if isinstance(key, tuple) else (key,))

    def __neg__(self) -> Tensor:
        return _call.call("negative", self)

    def __pos__(self) -> Tensor:
        return self

    def __abs__(self) -> Tensor:
        return _call.call("abs", self)

    def __invert__(self) -> Tensor:
        return _call.call("bitwise_not", self)

    __add__, __radd__ = _operators("add")
    __sub__, __rsub__ = _operators("subtract")
    __mul__, __rmul__ = _operators("multiply")
    __truediv__, __rtruediv__ = _operators("divide")
    __floordiv__, __rfloordiv__ = _operators("floor_divide")
    __mod__, __rmod__ = _operators("mod")
    __pow__, __rpow__ = _operators("pow")
    __matmul__, __rmatmul__ = _operators("matmul")
    __and__, __rand__ = _operators("bitwise_and")
    __or__, __ror__ = _operators("bitwise_or")
    __xor__, __rxor__ = _operators("bitwise_xor")
    __lshift__, __rlshift__ = _operators("left_shift")
    __rshift__, __rrshift__ = _operators("right_shift")
    __lt__, __gt__ = _operator("less"), _operator("greater")
    __le__, __ge__ = _operator("less_equal"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")  # type: ignore[assignment]
    __hash__ = object.__hash__


def wrap(graph: Graph, handle: CData) -> Tensor:
    """One object for each node, so that `is` compares tensors and they can be keys."""
    return graph.tensors.setdefault(handle, Tensor(graph, handle))


def _size_operators(name: str, otherwise: str) -> tuple[Callable[[Size, TensorLike], Tensor], ...]:
    def apply(graph: Graph, a: Any, b: Any) -> Tensor:
        are_sizes = isinstance(a, Size | int | np.integer) and isinstance(
            b, Size | int | np.integer
        )
        if are_sizes and (name != "dim_divide" or isinstance(b, Size) or b > 0):
            return Size(graph, _call.call(name, a, b))
        return _call.call(otherwise, a, b)

    return lambda self, x: apply(self.graph, self, x), lambda self, x: apply(self.graph, x, self)


class Size(Tensor):
    """An int32 scalar that may stand in a shape, even if it is not known until a call."""

    def __init__(self, graph: Graph, dim: int) -> None:
        super().__init__(graph, _call.call("dim_tensor", None, dim, graph=graph).handle)
        self._dim = dim

    def dim_in(self, graph: Graph) -> int:
        if graph is not self.graph and not self.is_known:
            raise Error("a size belongs to another graph")
        return self._dim

    @property
    def is_known(self) -> bool:
        return lib.kt_dim_is_constant(self._dim)

    __add__, __radd__ = _size_operators("dim_add", "add")
    __sub__, __rsub__ = _size_operators("dim_subtract", "subtract")
    __mul__, __rmul__ = _size_operators("dim_multiply", "multiply")
    __floordiv__, __rfloordiv__ = _size_operators("dim_divide", "floor_divide")


class Shape(Tensor):
    """An int32 vector whose elements are `Size`s. It may stand wherever a shape does."""

    def __init__(self, vector: Tensor, dims: tuple[int, ...]) -> None:
        super().__init__(vector.graph, vector.handle)
        self._dims = dims

    def __getitem__(self, key: Any) -> Tensor:
        if isinstance(key, int | np.integer):
            return Size(self.graph, self._dims[key])
        part = super().__getitem__(key)
        return Shape(part, self._dims[key]) if isinstance(key, slice) else part


TensorLike: TypeAlias = Tensor | ArrayLike
Tensors: TypeAlias = Sequence[TensorLike]
DType: TypeAlias = DTypeLike | None
Dim: TypeAlias = int | Tensor  # a number or a Size
ShapeLike: TypeAlias = Dim | Sequence[Dim | None]
Ints: TypeAlias = int | Sequence[int]
NestedInts: TypeAlias = Dim | Sequence[Dim | Sequence[Dim] | None]
Operands: TypeAlias = Iterable[TensorLike | None]
