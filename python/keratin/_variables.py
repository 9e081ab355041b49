"""Placeholders, constants, variables and their updates, and questions about a tensor."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from keratin import _arrays, _operands
from keratin._call import call, graph_of, op
from keratin._graph import Error, current_graph
from keratin._settings import standardize_dtype
from keratin._tensor import DType, Shape, ShapeLike, Size, Tensor, TensorLike


def named_size(name: str, maximum: int | None = None) -> Size:
    """A size for placeholders to share. With a maximum, an object file can leave it open."""
    return Size(current_graph(), call("dim_named", name, maximum or 0))


def placeholder(
    shape: ShapeLike | None = None,
    ndim: int | None = None,
    dtype: DType = None,
    sparse: bool = False,
    name: str | None = None,
    ragged: bool = False,
) -> Tensor:
    """An input of functions. A size of None is read from the array that each call is given."""
    if sparse or ragged:
        raise Error("placeholder: sparse and ragged tensors are not supported")
    if shape is None and ndim is None:
        raise Error("placeholder: the rank must be known, so give a shape or ndim")
    given: list[Any] = [None] * (ndim or 0) if shape is None else _sizes(shape)
    graph = graph_of(given)
    sizes = [
        call("dim_named", graph.unique_name("unknown"), 0, graph=graph) if size is None else size
        for size in given
    ]
    return call("placeholder", name, dtype, sizes, graph=graph)


def _sizes(shape: Any) -> list[Any]:
    return [shape] if isinstance(shape, int | np.integer | Size) else [*shape]


def constant(
    value: ArrayLike, dtype: DType = None, shape: ShapeLike | None = None, name: str | None = None
) -> Tensor:
    """A tensor with fixed elements, by default of floatx. A scalar fills `shape`."""
    x = _operands.constant(current_graph(), value, standardize_dtype(dtype))
    return x if shape is None else call("reshape" if x.ndim else "broadcast_to", x, shape)


def variable(
    value: TensorLike,
    dtype: DType = None,
    name: str | None = None,
    constraint: Callable[[Tensor], Tensor] | None = None,
    *,
    trainable: bool = True,
    autocast: bool = True,
) -> Tensor:
    """A variable, by default of floatx. Optimizers pass its new values through `constraint`."""
    dtype = standardize_dtype(dtype)
    options: dict[str, Any] = {
        "constraint": constraint,
        "non_trainable": not trainable,
        "no_autocast": not autocast,
    }
    if dtype == "bfloat16" and not isinstance(value, Tensor):  # which NumPy lacks
        value = constant(value, dtype)
    if not isinstance(value, Tensor):
        array = _arrays.dense(value, dtype)
        return call("variable", name, dtype, array.shape, array, **options)
    if value.dtype != dtype:
        raise Error(f"variable: the value is {value.dtype}, not {dtype}")
    return call("variable_from", name, value, **options)


def _filled(function: str, value: int, shape: ShapeLike, dtype: DType, name: str | None) -> Tensor:
    sizes = _sizes(shape)
    if any(isinstance(size, Size) and not size.is_known for size in sizes):
        return call("full", dtype, sizes, value)
    return call(function, name, dtype, sizes)


def zeros(shape: ShapeLike, dtype: DType = None, name: str | None = None) -> Tensor:
    """A variable that starts as zeros; a plain tensor if a size is unknown."""
    return _filled("zeros", 0, shape, dtype, name)


def ones(shape: ShapeLike, dtype: DType = None, name: str | None = None) -> Tensor:
    """A variable that starts as ones; a plain tensor if a size is unknown."""
    return _filled("ones", 1, shape, dtype, name)


def zeros_like(x: TensorLike, dtype: DType = None, name: str | None = None) -> Tensor:
    """Zeros in the shape of `x`, and by default in its dtype."""
    return call("zeros_like", x, dtype)


def ones_like(x: TensorLike, dtype: DType = None, name: str | None = None) -> Tensor:
    """Ones in the shape of `x`, and by default in its dtype."""
    return call("ones_like", x, dtype)


def identity(x: TensorLike, name: str | None = None) -> Tensor:
    """A new tensor with the value and the gradient of `x`."""
    return call("identity", x)


def _range_of_sizes(start: Any, stop: Any, step: Any) -> Tensor:
    if not isinstance(step, int | np.integer) or step == 0:
        raise Error(f"arange: between sizes, the step is an integer other than 0, not {step!r}")
    step = int(step)
    count = ((stop - start if step > 0 else start - stop) + (abs(step) - 1)) // abs(step)
    return call("prim_iota", "int32", [count], 0) * step + start


def arange(
    start: float | Tensor,
    stop: float | Tensor | None = None,
    step: float = 1,
    dtype: DType = "int32",
) -> Tensor:
    """start, start + step, ... short of stop. A lone argument is the stop. Both may be Sizes."""
    if isinstance(start, Size) or isinstance(stop, Size):
        first, last = (0, start) if stop is None else (start, stop)
        return call("cast", _range_of_sizes(first, last, step), standardize_dtype(dtype))
    has_float = any(isinstance(number, float | np.floating) for number in (start, stop, step))
    if has_float and standardize_dtype(dtype) == "int32":
        dtype = None
    return call("arange", start, stop=stop, step=step, dtype=standardize_dtype(dtype))


@op
def eye(size: int, dtype: DType = None, name: str | None = None) -> Tensor: ...
@op
def full(shape: ShapeLike, value: float, dtype: DType = None) -> Tensor: ...
@op
def trainable_variables() -> list[Tensor]: ...
@op
def variables() -> list[Tensor]: ...
@op
def count_params(x: TensorLike) -> int: ...
@op
def ndim(x: TensorLike) -> int: ...
@op
def print_tensor(x: TensorLike, message: str = "", summarize: int = 3) -> Tensor: ...


def assert_true(x: TensorLike, condition: TensorLike, message: str) -> Tensor:
    """Returns `x`. Computing the result fails with `message` unless all of `condition` is true."""
    return call("assert", x, condition, message)


def is_tensor(x: object) -> bool:
    """Whether `x` is a tensor of any kind."""
    return isinstance(x, Tensor)


def is_variable(x: object) -> bool:
    """Whether `x` is a variable."""
    return isinstance(x, Tensor) and call("is_variable", x)


def is_keras_tensor(x: object) -> bool:
    """Whether the tensor `x` is a placeholder, or is computed from one."""
    if not isinstance(x, Tensor):
        raise Error(f"is_keras_tensor: expected a tensor, not {type(x).__name__}")
    return call("is_keras_tensor", x)


def dtype(x: Tensor) -> str:
    """The name of the element type."""
    return x.dtype


def int_shape(x: TensorLike) -> tuple[int | None, ...]:
    """The sizes, with None for each that is not known until a call."""
    return x.shape if isinstance(x, Tensor) else np.shape(x)


def get_variable_shape(x: TensorLike) -> tuple[int | None, ...]:
    """The same as `int_shape`."""
    return int_shape(x)


def shape(x: TensorLike) -> Shape:
    """The sizes as an int32 vector. It, its slices and its elements may stand in other shapes."""
    x = _operands.as_tensor(current_graph(), x)
    return Shape(call("shape", x), x.dims)


def eval(x: TensorLike) -> Any:
    """Computes a tensor that needs no placeholder: a NumPy array, or a NumPy scalar at rank 0."""
    return _operands.as_tensor(current_graph(), x).numpy()


def get_value(x: Any) -> Any:
    """A variable's stored value, or `eval` of another tensor. Anything else comes back as it is."""
    if not is_variable(x):
        return x.numpy() if isinstance(x, Tensor) else x
    value = np.empty(x.shape, _arrays.numpy_dtype(x.dtype))
    call("get_value", x, value, value.nbytes)
    return value[()]


def set_value(x: Tensor, value: TensorLike) -> None:
    """Overwrites a variable now. Every function sees the new value."""
    array = _arrays.dense(get_value(value), x.dtype)
    if array.shape != x.shape:
        raise Error(f"set_value: the variable has shape {x.shape}, and the value {array.shape}")
    call("set_value", x, array, array.nbytes)


def batch_get_value(tensors: list[Tensor]) -> list[Any]:
    """`get_value` of each."""
    return [get_value(x) for x in tensors]


def batch_set_value(tuples: list[tuple[Tensor, ArrayLike]]) -> None:
    """`set_value` of each pair."""
    for x, value in tuples:
        set_value(x, value)


def update(x: Tensor, new_x: TensorLike) -> Tensor:
    """Returns `new_x`, and stores it in `x` in each call that computes or lists the result."""
    return call("update", x, new_x)


def update_add(x: Tensor, increment: TensorLike) -> Tensor:
    """An update to x + increment."""
    return call("update_add", x, increment)


def update_sub(x: Tensor, decrement: TensorLike) -> Tensor:
    """An update to x - decrement."""
    return call("update_sub", x, decrement)


def moving_average_update(x: Tensor, value: TensorLike, momentum: float) -> Tensor:
    """An update to x * momentum + value * (1 - momentum)."""
    return call("moving_average_update", x, value, momentum)
