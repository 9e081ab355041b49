"""Differentiation."""

from collections.abc import Iterable, Sequence
from typing import Any

from keratin import _nest
from keratin._call import call, op
from keratin._tensor import Tensor, TensorLike


def gradients(
    loss: Tensor | Sequence[Tensor], variables: Tensor | Iterable[Tensor]
) -> list[Tensor | None]:
    """The gradient of the sum of `loss` by each tensor, or None where there is no path."""
    if loss is None:
        raise TypeError("gradients: the loss is None")
    wrt = [variables] if isinstance(variables, Tensor) else variables
    return call("gradients", loss, wrt) if isinstance(loss, Tensor) else vjp(loss, (), [*wrt])


@op
def vjp(
    outputs: Sequence[Tensor], cotangents: Sequence[TensorLike | None], wrt: Sequence[Tensor]
) -> list[Tensor | None]: ...
@op
def jvp(
    outputs: Sequence[Tensor], wrt: Sequence[Tensor], tangents: Sequence[TensorLike | None]
) -> list[Tensor | None]: ...
@op
def jacobian(y: Tensor, x: Tensor) -> Tensor: ...
@op
def op_gradient_status(name: str) -> str: ...


def stop_gradient(variables: Any) -> Any:
    """A tensor or a nest of them, with no gradient flowing back through it."""
    return _nest.pack(variables, [call("stop_gradient", x) for x in _nest.flatten(variables)])
