"""Settings, dtype rules, scopes and masks. All belong to the session, not to a thread."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from keratin import _arrays, _operands
from keratin._call import DTYPE, Frame, call, op
from keratin._control import switch
from keratin._graph import Error, current_graph
from keratin._library import lib
from keratin._tensor import DType, Tensor, TensorLike


@op
def backend() -> str: ...
@op
def floatx() -> str: ...
@op
def epsilon() -> float: ...
@op
def image_data_format() -> str: ...
@op
def set_image_data_format(data_format: str) -> None: ...
@op
def get_uid(prefix: str = "") -> int: ...
@op
def reset_uids() -> None: ...
@op
def is_float_dtype(dtype: DType) -> bool: ...
@op
def is_int_dtype(dtype: DType) -> bool: ...
@op
def in_stateless_scope() -> bool: ...
@op
def autocast_dtype() -> str | None: ...
@op
def set_keras_mask(x: Tensor, mask: TensorLike | None) -> None: ...
@op
def get_keras_mask(x: Tensor) -> Tensor | None: ...


def set_floatx(value: DType) -> None:
    """Sets the default dtype to one of the four float types."""
    call("set_floatx", value)


def set_epsilon(value: float) -> None:
    """Sets the small number that keeps losses away from zero."""
    call("set_epsilon", value)


def learning_phase() -> int | Tensor:
    """0 or 1 once it is set. Until then, a bool scalar that a function may take as an input."""
    graph = current_graph()
    with graph.use():
        if graph.phase_is_set:
            return int(call("learning_phase", graph=graph))
        if graph.phase_tensor is None:
            graph.phase_tensor = call("learning_phase_tensor", graph=graph)
        return graph.phase_tensor


def set_learning_phase(value: int) -> None:
    """Sets the phase of `eval` and of the functions made from now on: 0 to test, or 1 to train."""
    if value not in (0, 1):
        raise Error(f"set_learning_phase: the phase is 0 or 1, not {value!r}")
    call("set_learning_phase", int(value))
    current_graph().phase_is_set = True


Branch = TensorLike | Callable[[], TensorLike]


def in_train_phase(x: Branch, alt: Branch, training: int | Tensor | None = None) -> Tensor:
    """`x` when training, and otherwise `alt`. By default the function that computes it decides."""
    if isinstance(training, Tensor) and training is not training.graph.phase_tensor:
        return switch(training, x, alt)
    if training is None or isinstance(training, Tensor):
        return call("in_train_phase", *[side() if callable(side) else side for side in (x, alt)])
    chosen = x if training else alt
    return _operands.as_tensor(current_graph(), chosen() if callable(chosen) else chosen)


def in_test_phase(x: Branch, alt: Branch, training: int | Tensor | None = None) -> Tensor:
    """`x` when testing, and otherwise `alt`."""
    return in_train_phase(alt, x, training)


def standardize_dtype(dtype: DType) -> str:
    """The Keras name of a dtype; floatx for None."""
    if dtype is float or dtype is None:
        return floatx()
    return call("standardize_dtype", _arrays.dtype_name(dtype))


def standardize_data_format(data_format: str | None) -> str:
    """Either "channels_last" or "channels_first"; the session's format for None."""
    return call("standardize_data_format", data_format)


def standardize_shape(shape: Iterable[int | None]) -> tuple[int | None, ...]:
    """Checks that `shape` could be a tensor's, and returns it as a tuple."""
    given = [*shape]
    sizes = call("standardize_shape", [0 if size is None else size for size in given])
    return tuple(None if was is None else size for was, size in zip(given, sizes, strict=True))


def result_type(*dtypes: DType) -> str:
    """The dtype that Keras 3 promotes to. `int` and `float` take their width from the others."""
    graph = current_graph()
    weak: dict[Any, int] = {int: lib.KT_WEAK_INT, float: lib.KT_WEAK_FLOAT}
    with graph.use():
        codes = [weak.get(d) or Frame(graph).to_c(DTYPE, standardize_dtype(d)) for d in dtypes]
    return call("result_type", codes)


@contextmanager
def _scope(kind: str, *arguments: Any) -> Iterator[None]:
    graph = current_graph()
    call(f"push_{kind}_scope", *arguments, graph=graph)
    try:
        yield
    finally:
        call(f"pop_{kind}_scope", graph=graph)


@contextmanager
def name_scope(name: str) -> Iterator[str]:
    """Puts names under `name`, in variables, errors and profiles. Gives the whole path."""
    with _scope("name", name):
        yield call("name_scope")


def device_scope(device: str) -> AbstractContextManager[None]:
    """Runs on a device. The one device is "cpu"; any other is an error."""
    return _scope("device", device)


def autocast_scope(dtype: DType) -> AbstractContextManager[None]:
    """Makes ops read float variables as `dtype`, or as their own if that is None."""
    return _scope("autocast", dtype)


def recompute_scope() -> AbstractContextManager[None]:
    """Has the backward pass compute the values made in it again, in place of keeping them."""
    return _scope("recompute")


def recompute(body: Callable[..., Any]) -> Callable[..., Any]:
    """Makes each call of `body` run in a recompute scope."""

    @functools.wraps(body)
    def scoped(*args: Any, **kwargs: Any) -> Any:
        with recompute_scope():
            return body(*args, **kwargs)

    return scoped


@contextmanager
def stateless_scope(
    mapping: Mapping[Tensor, TensorLike] | Sequence[tuple[Tensor, TensorLike]] = (),
) -> Iterator[dict[Tensor, Tensor]]:
    """Makes ops read variables from `mapping`, and collects updates instead of applying them.

    Gives a dict, which on leaving holds the last value of each variable that was updated.
    """
    graph, given = current_graph(), dict(mapping)
    values = [_operands.as_tensor(graph, value, variable) for variable, value in given.items()]
    updates: dict[Tensor, Tensor] = {}
    call("push_stateless_scope", given, values, graph=graph)
    try:
        yield updates
    finally:
        updates.update(zip(*call("pop_stateless_scope", graph=graph), strict=True))
