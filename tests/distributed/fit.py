"""Keras's fit on the ranks of a job, against one process. Run it with launch.sh."""

import contextlib
import hashlib
import io
import sys
import tempfile
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose, assert_raises_regex

import keras_keratin
import keratin as K

# isort: split
import keras
from keras import layers, ops

# Four batches of 7, which no number of ranks divides, and one that leaves a rank without a row.
ROWS, BATCH, EPOCHS = 29, 7, 4
X = np.random.default_rng(0).normal(size=(ROWS, 5)).astype("float32")
Y = (X[:, 0] + X[:, 1] > 0).astype("int32") + (X[:, 2] > 0)


def classifier(seed, units=8):
    keras.utils.set_random_seed(seed)
    model = keras.Sequential(
        [
            keras.Input((5,)),
            layers.Dense(units, "tanh", kernel_regularizer="l2"),
            layers.Dense(3, "softmax"),
        ]
    )
    # Unlike Adam, SGD shows a gradient that is wrong by a factor.
    optimizer = keras.optimizers.SGD(0.1, momentum=0.9, global_clipnorm=0.5)
    model.compile(optimizer, "sparse_categorical_crossentropy", metrics=["accuracy", Rows()])
    return model


class Rows(keras.metrics.Sum):
    def __init__(self, name="rows", dtype=None):
        super().__init__(name, dtype)

    def update_state(self, y_true, y_pred, sample_weight=None):
        super().update_state(ops.ones_like(y_pred[:, 0]))


def fit(model, epochs=EPOCHS, **options):
    return model.fit(X, Y, BATCH, epochs, verbose=0, **options).history


def of_all_ranks(value):
    """A digest of each rank's bytes."""
    own = np.frombuffer(hashlib.sha256(value).digest(), np.uint8)
    rows, count = K.allgather(K.constant(own[None], "uint8"), job.size)
    assert K.eval(count) == job.size
    return {row.tobytes() for row in K.eval(rows)}


def bits_of(model):
    return b"".join(v.numpy().tobytes() for v in [*model.weights, *model.optimizer.variables])


def matches_one_process(model):
    history = fit(model, validation_data=(X[:BATCH], Y[:BATCH]))
    assert int(model.optimizer.iterations) == 20
    assert history["rows"] == [ROWS] * EPOCHS
    assert history.keys() == expected_history.keys()
    for name, values in history.items():
        assert_allclose(values, expected_history[name], rtol=1e-5, err_msg=name)
    for weight, expected in zip(model.get_weights(), alone.get_weights(), strict=True):
        assert_allclose(weight, expected, atol=1e-5)
    assert len(of_all_ranks(bits_of(model))) == 1
    assert len(of_all_ranks(repr(history).encode())) == 1


def fails_on_all_ranks(model):
    before, labels = bits_of(model), Y[:BATCH].copy()
    labels[-1] = 3
    with assert_raises_regex(K.Error, "label" if job.rank == job.size - 1 else r"rank \d: "):
        model.train_on_batch(X[:BATCH], labels)
    with assert_raises_regex(ValueError, "incompatible"):
        model.train_on_batch(X[:BATCH, : 4 if job.rank == 1 else 5], Y[:BATCH])
    assert bits_of(model) == before


def rank_0_saves_and_all_resume(model, folder):
    """Each rank has a folder of its own, as on machines that share no disk."""

    class Crash(keras.callbacks.Callback):
        def on_epoch_begin(self, epoch, logs=None):
            if epoch == 2:
                raise RuntimeError("crash")

    backup = keras.callbacks.BackupAndRestore(str(folder / "backup"))
    with assert_raises_regex(RuntimeError, "crash"):
        fit(model, callbacks=[backup, keras.callbacks.CSVLogger(folder / "log.csv"), Crash()])
    model.save_weights(folder / "last.weights.h5")
    assert len([*folder.iterdir()]) == (3 if job.rank == 0 else 0)

    saved = model.get_weights()
    model.set_weights([0 * weight for weight in saved])
    assert fit(model, epochs=2, callbacks=[backup]) == {}
    assert all(map(np.array_equal, model.get_weights(), saved))


def one_rank_stops_all(model):
    def stop(batch, logs):
        model.stop_training = job.rank == 1

    model._initial_epoch, before = None, int(model.optimizer.iterations)
    fit(model, callbacks=[keras.callbacks.LambdaCallback(on_train_batch_end=stop)])
    assert int(model.optimizer.iterations) == before + 1


class Noisy(keras.Model):
    """It has a train_step of its own, which shows its dropout mask."""

    def __init__(self):
        super().__init__()
        self.norm, self.dropout = layers.BatchNormalization(momentum=0.5), layers.Dropout(0.5)

    def call(self, x, training=False):
        return self.norm(x, training=training)

    def train_step(self, data):
        x, weights = data[0], self.trainable_weights
        differentiate = keras_keratin.value_and_grad(lambda _: ops.mean(self(x, training=True)))
        self.optimizer.apply(differentiate(weights)[1], weights)
        return {"mean": ops.mean(x), "mask": self.dropout(ops.ones(64), training=True)}


def combines_statistics_and_draws_apart():
    model = Noisy()
    model(X)
    model.compile(keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(1.0)))
    model.make_train_function()
    logs = model.train_function([(X[:BATCH],)])
    assert_allclose(logs["mean"], X[:BATCH].mean(), rtol=1e-5)
    assert_allclose(model.norm.moving_mean, X[:BATCH].mean(0) / 2, rtol=1e-5)
    assert len(of_all_ranks(logs["mask"].numpy().tobytes())) == job.size
    assert len(of_all_ranks(bits_of(model))) == 1


alone = classifier(seed=0)
expected_history = fit(alone, validation_data=(X[:BATCH], Y[:BATCH]))

with contextlib.redirect_stdout(io.StringIO()) as printed:
    job = keras_keratin.distribute()
    print("hello")
assert printed.getvalue() == ("hello\n" if job.rank == 0 else "")
assert job.size > 1

shared = classifier(seed=job.rank)
matches_one_process(shared)
if job.size > 2:  # the rest costs too much to repeat
    sys.exit()
fails_on_all_ranks(shared)
with tempfile.TemporaryDirectory() as own_folder:
    rank_0_saves_and_all_resume(shared, Path(own_folder))
one_rank_stops_all(shared)
combines_statistics_and_draws_apart()
with assert_raises_regex(ValueError, "different models"):
    fit(classifier(seed=0, units=8 + job.rank))

# A rank that ends fails the others' next step.
if job.rank == 1:
    sys.exit()
with assert_raises_regex(K.Error, "rank 1: it has left the job"):
    fit(shared)
