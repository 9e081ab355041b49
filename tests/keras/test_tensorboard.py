"""The logs of a fit, as TensorBoard's own reader sees them."""

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

import keras_keratin

reader = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")


@pytest.mark.parametrize("kind", [keras_keratin.TensorBoard, keras.callbacks.TensorBoard])
def test_a_fit_is_logged(kind, tmp_path):
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(3)])
    model.compile(keras.optimizers.SGD(0.125), "mse")
    data = np.ones((4, 2)), np.ones((4, 3))
    board = kind(tmp_path, histogram_freq=2, update_freq=2, write_steps_per_second=True)
    options = {"batch_size": 2, "epochs": 3, "validation_data": data, "verbose": 0}
    history = model.fit(*data, callbacks=[board], **options).history

    train, validation = (
        reader.EventAccumulator(str(tmp_path / run), {reader.HISTOGRAMS: 0}).Reload()
        for run in ("train", "validation")
    )

    def curve(run, tag):
        return [(event.step, event.value) for event in run.Scalars(tag)]

    assert_allclose(curve(train, "epoch_loss"), [*enumerate(history["loss"])])
    assert_allclose(curve(train, "batch_loss"), [*zip((2, 4, 6), history["loss"], strict=True)])
    assert_allclose(curve(validation, "epoch_loss"), [*enumerate(history["val_loss"])])
    assert curve(train, "epoch_learning_rate")[-1] == (2, 0.125)
    assert curve(validation, "evaluation_loss_vs_iterations")[-1][0] == 6
    assert len(curve(train, "epoch_steps_per_second")) == 3
    kernel = model.weights[0]
    first, last = train.Histograms(f"{kernel.path}/histogram")
    assert (first.step, last.step, last.histogram_value.num) == (0, 2, 6)
    assert last.histogram_value.max == kernel.numpy().max()
