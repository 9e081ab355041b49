"""A callback that writes TensorBoard's logs through libkeratin-summary."""

import importlib.util
import os
import sys
import time
import warnings
from typing import Any

import numpy as np
from keras.src.callbacks.callback import Callback

from keras_keratin.src.version import KERAS_VERSION
from keratin.extend import Summary


class TensorBoard(Callback):
    """Writes the scalars and histograms of `keras.callbacks.TensorBoard`, with the same tags and
    arguments, into the folders "train" and "validation" of `log_dir`. It needs no other package."""

    def __init__(
        self,
        log_dir: str | os.PathLike[str] = "logs",
        histogram_freq: int = 0,
        write_steps_per_second: bool = False,
        update_freq: int | str = "epoch",
    ) -> None:
        super().__init__()
        every = {"epoch": 0, "batch": 1}.get(str(update_freq), update_freq)
        if not isinstance(every, int) or every < 0:
            raise ValueError(f"update_freq is 'epoch', 'batch' or a count, not {update_freq!r}")
        self.log_dir, self.histogram_freq = os.fspath(log_dir), histogram_freq
        self.write_steps_per_second, self.update_freq = write_steps_per_second, update_freq
        self._batches_between = every
        self._runs: dict[str, Summary] = {}
        self._is_fitting, self._batches = False, 0

    def _run(self, name: str) -> Summary:
        if name not in self._runs:
            self._runs[name] = Summary(os.path.join(self.log_dir, name))
        return self._runs[name]

    def _write(self, run: str, tag: str, value: Any, step: int) -> None:
        if np.size(array := np.asarray(value)) == 1:  # a metric may be a vector, by class say
            self._run(run).scalar(tag, step, float(array.item()))

    def on_train_begin(self, logs: Any = None) -> None:
        self._is_fitting, self._batches = True, 0

    def on_train_end(self, logs: Any = None) -> None:
        self._is_fitting = False
        self._runs.clear()

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._epoch_start = time.perf_counter(), self._iterations()

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self._batches += 1
        self._batch_start = time.perf_counter()

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if not self._batches_between or self._batches % self._batches_between:
            return
        logs = dict(logs or {})
        if self.write_steps_per_second:
            logs["steps_per_second"] = 1 / (time.perf_counter() - self._batch_start)
        for name, value in logs.items():
            self._write("train", f"batch_{name}", value, self._batches)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        logs = dict(logs or {})
        if hasattr(self.model.optimizer, "learning_rate"):
            logs["learning_rate"] = self.model.optimizer.learning_rate
        if self.write_steps_per_second:
            began, before = self._epoch_start
            logs["steps_per_second"] = (self._iterations() - before) / (time.perf_counter() - began)
        for name, value in logs.items():
            run = "validation" if name.startswith("val_") else "train"
            self._write(run, f"epoch_{name.removeprefix('val_')}", value, epoch)
        if self.histogram_freq and epoch % self.histogram_freq == 0:
            for weight in self.model.weights:
                self._run("train").histogram(f"{weight.path}/histogram", epoch, np.asarray(weight))

    def on_test_end(self, logs: Any = None) -> None:
        for name, value in (logs or {}).items():
            self._write("validation", f"evaluation_{name}_vs_iterations", value, self._iterations())
        if not self._is_fitting:
            self._runs.clear()

    def _iterations(self) -> int:
        return int(np.asarray(getattr(self.model.optimizer, "iterations", 0)))


def runnable(callback: Any) -> Any:
    """Ours in place of Keras's TensorBoard, if the package that this writes with is missing."""
    kind = type(callback)
    if (kind.__module__, kind.__name__) != ("keras.src.callbacks.tensorboard", "TensorBoard"):
        return callback
    writers = ["tensorflow", "tensorboardX"] if KERAS_VERSION >= (3, 16) else ["tensorflow"]
    if any(name in sys.modules or importlib.util.find_spec(name) for name in writers):
        return callback
    for option in "write_images", "embeddings_freq":
        if getattr(callback, option):
            warnings.warn(f"TensorBoard's {option} needs TensorFlow, so it is off", stacklevel=2)
    return TensorBoard(
        callback.log_dir,
        callback.histogram_freq,
        callback.write_steps_per_second,
        callback.update_freq,
    )
