"""Keras's Variable, over memory that compiled functions update in place."""

from typing import Any

from keras.src import backend
from keras.src.backend.common import KerasVariable
from keras.src.backend.common.stateless_scope import get_stateless_scope

from keras_keratin.src.storage import Storage
from keras_keratin.src.tensor import Tensor
from keras_keratin.src.trace import current_trace, tracing
from keras_keratin.src.version import AutocastScope


class Variable(KerasVariable):
    """In a trace, reads and writes go to the trace, under whatever stateless scope is open."""

    changes = 0  # counts what may outdate a compiled step, such as making or freezing a variable
    _storage: Storage | None = None

    @property
    def trainable(self) -> bool:
        return self._trainable

    @trainable.setter
    def trainable(self, value: bool) -> None:
        self._trainable = bool(value)
        Variable.changes += 1

    @property
    def _value(self) -> Tensor | None:
        if self._storage is None:
            return None
        trace = current_trace()
        return trace.read(self) if trace else self._storage.read()

    @_value.setter
    def _value(self, value: Any) -> None:
        self._storage = None if value is None else Storage(self._as_stored(value).view())
        Variable.changes += 1

    def _as_stored(self, value: Any) -> Tensor:
        return self._convert_to_tensor(value, self._dtype)

    def _initialize(self, value: Any) -> None:
        self._value = value

    def _initialize_with_initializer(self, initializer: Any) -> None:
        with tracing(None):
            super()._initialize_with_initializer(initializer)

    def assign(self, value: Any) -> Tensor:
        if trace := current_trace():
            trace.assigned[id(self)] = self
        return super().assign(value)

    def _direct_assign(self, value: Any) -> None:
        if trace := current_trace():
            trace.assigned[id(self)], trace.values[id(self)] = self, self._as_stored(value)
        elif self._storage is None:
            self._value = value
        else:
            self._storage.write(self._as_stored(value).view())

    def _convert_to_tensor(self, value: Any, dtype: Any = None) -> Tensor:
        return backend.ops.convert_to_tensor(value, dtype)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self.value.__array__(dtype)

    def uncast_value(self) -> Tensor:
        """`value`, as if no autocast scope were open."""
        with AutocastScope(None):
            return self.value


def value_tables() -> list[dict[int, Tensor]]:
    """Where the present trace keeps assignments: its own table, then any stateless scope's."""
    trace, scope = current_trace(), get_stateless_scope()
    assert trace
    return [trace.values, scope.state_mapping] if scope else [trace.values]
