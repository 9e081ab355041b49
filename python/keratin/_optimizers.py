"""Optimizers. Each returns the updates of one step, for `function`."""

from collections.abc import Sequence
from typing import Any, TypedDict, Unpack

from keratin._call import call, op
from keratin._graph import current_graph
from keratin._tensor import Tensor


class Options(TypedDict, total=False):
    """Named as in Keras, with its defaults. Two optimizers of one name share their state."""

    name: str | None
    learning_rate: float | Tensor
    weight_decay: float | None
    clipvalue: float | None
    clipnorm: float | None
    global_clipnorm: float | None
    distributed: bool
    shard_size: Tensor | None


class SGDOptions(Options, total=False):
    momentum: float
    nesterov: bool


class RMSpropOptions(Options, total=False):
    rho: float
    momentum: float
    centered: bool
    epsilon: float


class AdamOptions(Options, total=False):
    beta_1: float
    beta_2: float
    amsgrad: bool
    epsilon: float


Loss = Tensor | Sequence[Tensor | None]
Variables = Sequence[Tensor] | None


def _step(kind: str, loss: Loss, variables: Variables, options: Options) -> list[Tensor]:
    given: dict[str, Any] = {**options}
    if isinstance(given.get("learning_rate"), Tensor):
        given["learning_rate_tensor"] = given.pop("learning_rate")
    function = kind if isinstance(loss, Tensor) else f"{kind}_apply"
    return call(function, loss, variables=variables, **given)


def sgd(loss: Loss, variables: Variables = None, **options: Unpack[SGDOptions]) -> list[Tensor]:
    """A step of gradient descent on the sum of `loss`, by default for every trainable variable.

    In place of the loss, every optimizer takes a list with a gradient or None for each variable.
    """
    return _step("sgd", loss, variables, options)


def rmsprop(
    loss: Loss, variables: Variables = None, **options: Unpack[RMSpropOptions]
) -> list[Tensor]:
    """A step of RMSprop."""
    return _step("rmsprop", loss, variables, options)


def adam(loss: Loss, variables: Variables = None, **options: Unpack[AdamOptions]) -> list[Tensor]:
    """A step of Adam."""
    return _step("adam", loss, variables, options)


def adamw(loss: Loss, variables: Variables = None, **options: Unpack[AdamOptions]) -> list[Tensor]:
    """A step of Adam with decoupled weight decay."""
    return _step("adamw", loss, variables, options)


@op
def optimizer_iterations(name: str) -> Tensor: ...


def set_learning_rate(name: str, learning_rate: float) -> None:
    """Changes the rate of an optimizer, such as "adam", without compiling anything again."""
    graph = current_graph()
    store = call("graph_store", graph=graph)
    call("set_learning_rate", store, name, learning_rate, graph=graph)
