"""fit and evaluate on the ranks of an MPI job. Every rank reads each batch, and takes its share."""

import functools
import os
import pickle
import random
import sys
import threading
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras.src import tree
from keras.src.callbacks.callback import Callback
from keras.src.callbacks.callback_list import CallbackList
from keras.src.optimizers.base_optimizer import BaseOptimizer

import keratin
from keras_keratin.src.dispatch import op
from keras_keratin.src.function import map_inputs
from keras_keratin.src.step import Step
from keras_keratin.src.tensor import Tensor
from keras_keratin.src.tensorboard import TensorBoard
from keratin import Tensor as Node
from keratin.extend import Job, failing_together

_WRITING_CALLBACKS = (
    "BackupAndRestore CSVLogger ModelCheckpoint OrbaxCheckpoint RemoteMonitor TensorBoard"
)
_MESSAGE_BLOCK = 4096  # bytes; eager ops are prepared again for each new length

_job = Job(0, 1)


def distribute(comm_address: int | None = None) -> Job:
    """Shares every later `fit` and `evaluate` among the ranks of an MPI job, and returns this
    process's rank and the job's size. Only rank 0 then writes to stdout and saves models.

    `comm_address` is the address of an MPI_Comm, by default MPI_COMM_WORLD's.
    """
    global _job
    was_alone, _job = _job.size == 1, keratin.use_mpi(comm_address)
    if was_alone and _job.size > 1:
        for kind in BaseOptimizer, keras.optimizers.LossScaleOptimizer:
            kind.apply = _averaging(kind.apply)
    if was_alone and _job.rank > 0:
        sys.stdout = open(os.devnull, "w")  # noqa: SIM115
        for method in "save", "save_weights", "export":
            setattr(keras.Model, method, lambda *_, **__: None)
    return _job


def step_class() -> type[Step]:
    """For the steps that end in metrics."""
    return _SharedStep if _job.size > 1 else Step


def keep_in_step(callbacks: CallbackList, model: Any) -> CallbackList:
    """Adds the callback that keeps the ranks alike, and leaves files to rank 0."""
    if _job.size > 1:
        writers = tuple(getattr(keras.callbacks, name) for name in _WRITING_CALLBACKS.split())
        dropped = (_InStep, TensorBoard, *writers) if _job.rank > 0 else _InStep
        kept = [callback for callback in callbacks.callbacks if not isinstance(callback, dropped)]
        callbacks.callbacks = [*kept, _InStep(model)]
    return callbacks


# Collectives on Keras's tensors


@op
def _average(tensors: list[Node], rows: Node) -> Any:
    return keratin.average_gradients(tensors, rows)


@op
def _sum(tensors: list[Node]) -> Any:
    return keratin.allreduce_list(tensors)


@op
def _broadcast(x: Node) -> Any:
    return keratin.broadcast(x)


def _on_any_rank(flag: bool) -> bool:
    return bool(_sum([np.int32(flag)])[0])


def _from_rank_0(value: Any) -> Any:
    own = pickle.dumps(value)
    length = int(_broadcast(np.int32(len(own))))
    length += -length % _MESSAGE_BLOCK
    block = np.frombuffer(own[:length].ljust(length), np.uint8)
    return pickle.loads(_broadcast(block).view().tobytes())


# One step


class _Shard(threading.local):
    rows: Tensor | None = None  # while a shared step is traced, outside any optimizer


_shard = _Shard()


def _averaging(apply: Callable[..., Any]) -> Callable[..., Any]:
    """Works on the optimizer, so that a model's own train_step needs no change."""

    @functools.wraps(apply)
    def averaged(optimizer: Any, grads: Any, *args: Any, **kwargs: Any) -> Any:
        rows, _shard.rows = _shard.rows, None
        try:
            if rows is not None:
                means = iter(_average([g for g in grads if g is not None], rows))
                grads = [None if g is None else next(means) for g in grads]
            return apply(optimizer, grads, *args, **kwargs)
        finally:
            _shard.rows = rows

    return averaged


class _SharedStep(Step):
    """Its batches are pairs: this rank's rows, and how many of them count."""

    def _run(self, batch: Any) -> Any:
        with failing_together():
            if self._model.run_eagerly or self._eager_layers:
                raise ValueError("a model that runs eagerly cannot be distributed")
            shard = _own_share(batch)
        return super()._run(shard)[0]

    def _look_at_model(self, batch: Any) -> None:
        with failing_together():
            super()._look_at_model(batch[0])

    def _traced(self, batch: Any, _form: int) -> Any:
        data, rows = batch
        variables = {id(v): v for metric in self._model.metrics for v in metric.variables}
        totals = [v for v in variables.values() if v.aggregation == "sum"]
        before = [v.value for v in totals]
        _shard.rows = rows
        try:
            with failing_together():
                logs = super()._traced(data, _form)
                _add_up(totals, before, rows)
                # The second output makes the step data-parallel even if it has no optimizer.
                return _combined_logs(self._model, logs, rows), _average([rows], rows)
        finally:
            _shard.rows = None


def _own_share(batch: Any) -> tuple[Any, Any]:
    """A rank that gets no rows computes on one all the same, and gives it no weight."""
    size = next(len(x) for x in tree.flatten(batch) if x is not None)
    begin, end = (size * rank // _job.size for rank in (_job.rank, _job.rank + 1))
    own = slice(begin, end) if end > begin else slice(1)
    data = map_inputs(lambda x: x[own] if x.shape[:1] == (size,) else x, batch)
    return data, np.float32(end - begin)


def _add_up(totals: list[Any], before: list[Tensor], rows: Tensor) -> None:
    if not totals:
        return
    changes = [
        keras.ops.where(rows > 0, total.value - old, keras.ops.zeros_like(old))
        for total, old in zip(totals, before, strict=True)
    ]
    for total, old, change in zip(totals, before, _sum(changes), strict=True):
        total.assign(old + change)


def _combined_logs(model: Any, logs: Any, rows: Tensor) -> Any:
    """A metric is read again, now that it has every rank's rows. Any other float is averaged."""
    if not isinstance(logs, dict):
        return logs
    results = model.get_metrics_result()
    others = [
        name
        for name, x in logs.items()
        if name not in results and isinstance(x, Tensor) and "float" in x.dtype and not x.shape
    ]
    means = _average([logs[name] for name in others], rows) if others else []
    combined = results | dict(zip(others, means, strict=True))
    return {name: combined.get(name, x) for name, x in logs.items()}


# Between steps


class _InStep(Callback):
    """It comes last, so it passes on whatever the other callbacks did on rank 0."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.set_model(model)

    def on_train_begin(self, logs: Any = None) -> None:
        model = self.model
        self._take_from_rank_0([*model.variables, *getattr(model.optimizer, "variables", ())])
        model._initial_epoch = _from_rank_0(model._initial_epoch)

    def on_test_begin(self, logs: Any = None) -> None:
        self._take_from_rank_0(self.model.weights)
        self.on_epoch_begin(0)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        """Keras shuffles with these two generators."""
        of_numpy, of_python = _from_rank_0((np.random.get_state(), random.getstate()))
        np.random.set_state(of_numpy)
        random.setstate(of_python)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.model.stop_training = _on_any_rank(self.model.stop_training)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.model.stop_training = _on_any_rank(self.model.stop_training)

    def on_test_batch_end(self, batch: int, logs: Any = None) -> None:
        self.model.stop_evaluating = _on_any_rank(self.model.stop_evaluating)

    def _take_from_rank_0(self, variables: list[Any]) -> None:
        form = (
            [type(layer).__name__ for layer in self.model._flatten_layers()],
            [(variable.shape, variable.dtype, variable.trainable) for variable in variables],
        )
        if _on_any_rank(form != _from_rank_0(form)):
            raise ValueError("the ranks hold different models: their layers or weights differ")
        for variable in variables:
            variable.assign(_broadcast(variable.uncast_value()))
