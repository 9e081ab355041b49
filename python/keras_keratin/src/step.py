"""A model's train_step, test_step or predict_step, as the trainer calls it."""

import warnings
from collections.abc import Callable, Hashable
from typing import Any
from weakref import WeakSet

from keras.src import backend
from keras.src.backend.common.keras_tensor import KerasTensor

from keras_keratin.src.function import function, map_inputs
from keras_keratin.src.variable import Variable

# These layers of Keras's deny `supports_jit`, but are plain ops.
_PLAIN = {f"Random{x}" for x in ("Crop", "Perspective", "Rotation", "Shear", "Translation", "Zoom")}
_warned: WeakSet[Any] = WeakSet()


class Step:
    """Runs `step` on each batch of a group, and makes one result of theirs with `combine`.

    The step is compiled unless the model runs eagerly or has a layer that cannot be. `jit_compile`
    has no say, since other backends save it as False without being asked.
    """

    def __init__(
        self,
        model: Any,
        step: Callable[[Any], Any],
        combine: Callable[[list[Any]], Any],
        needs_building: bool = False,
    ) -> None:
        self._model, self._step, self._combine = model, step, combine
        self._needs_building = needs_building
        self._compiled = function(self._traced)
        self._eager_layers = [x.name for x in model._flatten_layers() if not _can_compile(x)]
        self.batch_spec: Any = None  # the shapes and dtypes of a batch that it has been given
        self._forms: dict[Hashable, int] = {}
        self._form, self._seen_changes = 0, -1

    def __call__(self, batches: list[Any]) -> Any:
        results = [self._run(batch) for batch in batches]
        return results[0] if len(results) == 1 else self._combine(results)

    def _run(self, batch: Any) -> Any:
        if self._seen_changes != Variable.changes:
            self._look_at_model(batch)
        if not self._model.run_eagerly:
            if not self._eager_layers:
                return self._compiled(batch, self._form)
            self._warn_once()
        return self._step(map_inputs(backend.ops.convert_to_tensor, batch))

    def _warn_once(self) -> None:
        if self._model not in _warned:
            _warned.add(self._model)
            warnings.warn(
                f"the steps of '{self._model.name}' run op by op, which is slow, since the layer "
                f"'{self._eager_layers[-1]}' has supports_jit = False. Compile the model with "
                "run_eagerly=True if that is meant",
                stacklevel=2,
            )

    def _look_at_model(self, batch: Any) -> None:
        """A model that has gained, lost, frozen or thawed a weight, or has a new constant, needs
        other code."""
        model = self._model
        self.batch_spec = map_inputs(_spec, batch)
        if self._needs_building:
            model._symbolic_build(data_batch=batch)
        elif not model.built:
            backend.compute_output_spec(self._step, self.batch_spec)
        form = (
            *[(weight._storage, weight.trainable) for weight in model.weights],
            sum(layer._replaced_constants for layer in model._flatten_layers()),
        )
        self._form = self._forms.setdefault(form, len(self._forms))
        self._seen_changes = Variable.changes

    def _traced(self, batch: Any, _form: int) -> Any:
        try:
            return self._step(batch)
        finally:
            self._model._clear_losses()  # they would have no values


def _can_compile(layer: Any) -> bool:
    kind = type(layer)
    return layer.supports_jit or (kind.__module__.startswith("keras.") and kind.__name__ in _PLAIN)


def _spec(x: Any) -> Any:
    tensor = backend.ops.convert_to_tensor(x)
    return KerasTensor(tensor.shape, tensor.dtype)
