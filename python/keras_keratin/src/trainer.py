"""fit, evaluate and predict, each of which runs its whole step as one compiled function."""

import itertools
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from keras.src import backend, tree
from keras.src.backend import config
from keras.src.callbacks.callback_list import CallbackList
from keras.src.optimizers import Optimizer
from keras.src.trainers import trainer
from keras.src.trainers.data_adapters.array_slicing import train_validation_split
from keras.src.trainers.data_adapters.data_adapter_utils import (
    class_weight_to_sample_weights,
    unpack_x_y_sample_weight,
)
from keras.src.trainers.epoch_iterator import EpochIterator
from keras.src.utils.python_utils import pythonify_logs
from keras.src.utils.traceback_utils import filter_traceback

from keras_keratin.src.distributed import keep_in_step, step_class
from keras_keratin.src.export import with_keratin_format
from keras_keratin.src.generation import with_compiled_step
from keras_keratin.src.gradients import value_and_grad
from keras_keratin.src.step import Step
from keras_keratin.src.tensor import Tensor
from keras_keratin.src.tensorboard import runnable
from keras_keratin.src.version import KERAS_VERSION

Logs = dict[str, Any]
BaseTrainer: Any = trainer.BaseTrainer if KERAS_VERSION >= (3, 16) else trainer.Trainer


class Batches(EpochIterator):
    """Yields groups of batches. Unlike its base, it takes a short last group without a warning."""

    def __next__(self) -> tuple[int, int, list[Any]]:
        first, last, source = next(self._epoch_iterator)
        if group := [*itertools.islice(source, self.steps_per_execution)]:
            return first, last, group
        with self.catch_stop_iteration():
            raise StopIteration
        raise StopIteration


class Trainer(BaseTrainer):
    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__ == "keras.src.models.model":  # its own `export` would hide one of ours
            cls.export = with_keratin_format(cls.export)
        if cls.__module__.startswith("keras_hub.") and cls.__name__ == "CausalLM":
            cls.make_generate_function = with_compiled_step(cls.make_generate_function)

    def __init__(self) -> None:
        super().__init__()
        self.train_function: Any = None
        self.test_function: Any = None
        self.predict_function: Any = None

    # One batch, in terms of tensors. A model may override these.

    def train_step(self, data: Any) -> Logs:
        x, y, sample_weight = unpack_x_y_sample_weight(data)

        def objective(_: Any) -> tuple[Tensor, Tensor]:
            y_pred = self._forward(x, training=True)
            loss = self._tracked_loss(x, y, y_pred, sample_weight, training=True)
            return self.optimizer.scale_loss(loss) if self.optimizer else loss, y_pred

        if weights := self.trainable_weights:
            (_, y_pred), gradients = value_and_grad(objective, has_aux=True)(weights)
            self.optimizer.apply(gradients, weights)
        else:
            warnings.warn("The model does not have any trainable weights.", stacklevel=2)
            _, y_pred = objective(weights)
        return self.compute_metrics(x, y, y_pred, sample_weight=sample_weight)

    def test_step(self, data: Any) -> Logs:
        x, y, sample_weight = unpack_x_y_sample_weight(data)
        y_pred = self._forward(x, training=False)
        self._tracked_loss(x, y, y_pred, sample_weight, training=False)
        return self.compute_metrics(x, y, y_pred, sample_weight=sample_weight)

    def predict_step(self, data: Any) -> Any:
        return self._forward(unpack_x_y_sample_weight(data)[0], training=False)

    def _forward(self, x: Any, training: bool) -> Any:
        return self(x, training=training) if self._call_has_training_arg else self(x)

    def _tracked_loss(self, x: Any, y: Any, y_pred: Any, weight: Any, training: bool) -> Tensor:
        loss = self._compute_loss(x, y, y_pred, weight, training)
        first = next(item for item in tree.flatten(x) if item is not None)
        self._loss_tracker.update_state(loss, sample_weight=backend.ops.shape(first)[0])
        return loss

    # The steps as functions of a list of `steps_per_execution` batches.

    def make_train_function(self, force: bool = False) -> None:
        if force or self.train_function is None:
            self.train_function = step_class()(self, self.train_step, _last, needs_building=True)

    def make_test_function(self, force: bool = False) -> None:
        if force or self.test_function is None:
            self.test_function = step_class()(self, self.test_step, _last, needs_building=True)

    def make_predict_function(self, force: bool = False) -> None:
        if force or self.predict_function is None:
            self.predict_function = Step(self, self.predict_step, _joined)

    # One batch of arrays

    def train_on_batch(
        self,
        x: Any,
        y: Any = None,
        sample_weight: Any = None,
        class_weight: Any = None,
        return_dict: bool = False,
    ) -> Any:
        self._assert_compile_called("train_on_batch")
        if class_weight is not None:
            if sample_weight is not None:
                raise ValueError("`sample_weight` and `class_weight` cannot be specified together")
            sample_weight = class_weight_to_sample_weights(y, class_weight)
        self.make_train_function()
        return self._on_batch(self.train_function, (x, y, sample_weight), return_dict)

    def test_on_batch(
        self, x: Any, y: Any = None, sample_weight: Any = None, return_dict: bool = False
    ) -> Any:
        self._assert_compile_called("test_on_batch")
        self.make_test_function()
        return self._on_batch(self.test_function, (x, y, sample_weight), return_dict)

    def predict_on_batch(self, x: Any) -> Any:
        self.make_predict_function()
        return _joined([self.predict_function([_as_arrays((x,))])])

    def _on_batch(self, function: Callable[..., Logs], batch: Any, return_dict: bool) -> Any:
        self.reset_metrics()
        return self._reported(pythonify_logs(function([_as_arrays(batch)])), return_dict)

    def _reported(self, logs: Logs, return_dict: bool) -> Any:
        if return_dict:
            return logs
        return next(iter(logs.values())) if len(logs) == 1 else self._flatten_metrics_in_order(logs)

    # Whole data sets

    @filter_traceback  # type: ignore[misc]
    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: int | str = "auto",
        callbacks: Any = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: bool | str = True,
        class_weight: Any = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        validation_freq: int | list[int] = 1,
    ) -> Any:
        self._assert_compile_called("fit")
        if (limit := config.max_epochs()) and epochs > limit:
            warnings.warn(f"Limiting epochs to {limit}", stacklevel=2)
            epochs = limit
        data = x, y, sample_weight
        if validation_split and validation_data is None:
            data, validation_data = train_validation_split(data, validation_split)
        batches = self._batches(data, batch_size, steps_per_epoch, shuffle, class_weight)
        self._build_for(batches)
        callbacks = self._callback_list(callbacks, batches, verbose, epochs, add_history=True)
        validate = self._validator(
            validation_data, validation_batch_size or batch_size, validation_steps, callbacks
        )

        self.make_train_function()
        self.stop_training = False
        logs: Logs = {}
        callbacks.on_train_begin()
        for epoch in range(self._initial_epoch or initial_epoch, epochs):
            self.reset_metrics()
            callbacks.on_epoch_begin(epoch)
            logs = self._final_logs(self._run("train", "stop_training", batches, callbacks))
            if validate and self._should_eval(epoch, validation_freq):
                logs |= {f"val_{name}": value for name, value in validate().items()}
            callbacks.on_epoch_end(epoch, logs)
            if self.stop_training:
                break
        if epochs > 0 and isinstance(self.optimizer, Optimizer):
            self.optimizer.finalize_variable_values(self.trainable_weights)
        callbacks.on_train_end(logs=logs)
        return self.history

    @filter_traceback  # type: ignore[misc]
    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        sample_weight: Any = None,
        steps: int | None = None,
        callbacks: Any = None,
        return_dict: bool = False,
        **kwargs: Any,
    ) -> Any:
        self._assert_compile_called("evaluate")
        batches = kwargs.pop("_batches", None)
        if kwargs:
            raise ValueError(f"Arguments not recognized: {kwargs}")
        batches = batches or self._batches((x, y, sample_weight), batch_size, steps)
        self._build_for(batches)
        callbacks = self._callback_list(callbacks, batches, verbose)

        self.make_test_function()
        self.stop_evaluating = False
        callbacks.on_test_begin()
        self.reset_metrics()
        logs = self._final_logs(self._run("test", "stop_evaluating", batches, callbacks))
        callbacks.on_test_end(logs)
        return self._reported(logs, return_dict)

    @filter_traceback  # type: ignore[misc]
    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        steps: int | None = None,
        callbacks: Any = None,
    ) -> Any:
        batches = self._batches((x, None, None), batch_size, steps)
        callbacks = self._callback_list(callbacks, batches, verbose)

        self.make_predict_function()
        self.stop_predicting = False
        callbacks.on_predict_begin()
        outputs = [*self._run("predict", "stop_predicting", batches, callbacks)]
        callbacks.on_predict_end()
        if not outputs:
            raise ValueError("predict was given no samples")
        return _joined(outputs)

    def _batches(
        self,
        data: tuple[Any, Any, Any],
        batch_size: int | None,
        steps: int | None,
        shuffle: bool | str = False,
        class_weight: Any = None,
    ) -> Batches:
        group = self.steps_per_execution
        return Batches(*data, batch_size, steps, shuffle, class_weight, group)

    def _build_for(self, batches: Batches) -> None:
        """Makes every variable before a callback looks for it."""
        # The bare iterator gives up one batch and not a group, which a generator could not repeat.
        self._symbolic_build(iterator=batches._enumerate_iterator())
        batches.reset()

    def _callback_list(
        self, given: Any, batches: Batches, verbose: int | str, epochs: int = 1, **more: Any
    ) -> CallbackList:
        if not isinstance(given, CallbackList):
            params = {"verbose": verbose, "epochs": epochs, "steps": batches.num_batches}
            given = [*map(runnable, tree.flatten(given))] if given else None
            given = CallbackList(given, add_progbar=verbose != 0, model=self, **params, **more)
        return keep_in_step(given, self)

    def _validator(
        self, data: Any, batch_size: int | None, steps: int | None, callbacks: CallbackList
    ) -> Callable[[], Logs] | None:
        """It goes through `evaluate`, which a model may override."""
        if data is None:
            return None
        x, y, sample_weight = unpack_x_y_sample_weight(data)
        batches = self._batches((x, y, sample_weight), batch_size, steps)
        return lambda: self.evaluate(
            x=x,
            y=y,
            batch_size=batch_size,
            sample_weight=sample_weight,
            steps=steps,
            callbacks=callbacks,
            return_dict=True,
            _batches=batches,
        )

    def _run(
        self, mode: str, stop_flag: str, batches: Batches, callbacks: CallbackList
    ) -> Iterator[Any]:
        """One pass over the data, which yields the result of each execution."""
        begin, end = (getattr(callbacks, f"on_{mode}_batch_{edge}") for edge in ("begin", "end"))
        function = f"{mode}_function"  # a callback may replace it
        for first, last, group in batches:
            begin(first)
            result = getattr(self, function)(group)
            end(last, {"outputs": result} if mode == "predict" else result)
            yield result
            if getattr(self, stop_flag):
                break

    def _final_logs(self, results: Iterator[Logs]) -> Logs:
        logs: Logs = {}
        for logs in results:  # noqa: B007
            pass
        return pythonify_logs(self._get_metrics_result_or_logs(logs))


def _as_arrays(batch: Any) -> Any:
    """A caller's own batch may hold whatever NumPy can read, such as a data frame."""
    return tree.map_structure(
        lambda x: x if x is None or isinstance(x, Tensor) else np.asarray(x), batch
    )


def _last(results: list[Logs]) -> Logs:
    return results[-1]


def _joined(outputs: list[Any]) -> Any:
    """The batches of each output, as one NumPy array."""

    def join(*parts: Any) -> Any:
        if parts[0] is None:
            return None
        arrays = [x.view() if isinstance(x, Tensor) else np.asarray(x) for x in parts]
        return np.concatenate(arrays) if len(arrays) > 1 else arrays[0].copy()

    return tree.map_structure(join, *outputs)
