"""Name scopes and device scopes."""

import contextlib
from typing import Any, Self

from keras.src.backend.common.name_scope import name_scope as keras_name_scope

from keras_keratin.src.trace import Trace, current_trace
from keratin import kt
from keratin.extend import Graph


class name_scope(keras_name_scope):
    """Also names the ops of a trace, for errors and profiles."""

    _trace: Trace | None = None

    def __enter__(self) -> Self:
        super().__enter__()
        self._trace = current_trace() if self._pop_on_exit and self.name else None
        if self._trace:
            self._trace.push_scope(self.name)
        return self

    def __exit__(self, *exception: Any) -> None:
        if self._trace:
            self._trace.pop_scope()
        self._trace = None
        super().__exit__(*exception)


def device_scope(device_name: str) -> contextlib.AbstractContextManager[None]:
    """Checks the name. There is one device, so nothing changes."""
    if not isinstance(device_name, str):
        raise ValueError(f"Invalid value for argument `device_name`: {device_name!r} is no string")
    kt.push_device_scope(device_name.lower(), graph=Graph())
    return contextlib.nullcontext()
