"""What the backend adds to every layer."""

import functools
from collections.abc import Callable
from typing import Any

from keras_keratin.src.tensor import Tensor
from keras_keratin.src.trace import tracing
from keras_keratin.src.variable import Variable


class BackendLayer:
    _replaced_constants = 0  # compiled steps have these tensors inside them, so they are outdated

    def _setattr_hook(self, name: str, value: Any) -> tuple[str, Any]:
        if name == "build":
            return name, _outside_traces(value)
        old = vars(self).get(name)
        if isinstance(old, Tensor) and old.is_compiled_in and value is not old:
            vars(self)["_replaced_constants"] = self._replaced_constants + 1
            Variable.changes += 1
        return name, value


def _outside_traces(build: Callable[..., None]) -> Callable[..., None]:
    """A layer is built once, and what it computes or assigns then has to outlive any trace."""

    @functools.wraps(build)
    def eager_build(*args: Any, **kwargs: Any) -> None:
        with tracing(None):
            build(*args, **kwargs)

    return eager_build
