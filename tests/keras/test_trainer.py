"""fit, evaluate and predict, against gradient descent worked out in NumPy."""

import keras
import numpy as np
import pytest
from keras import layers, ops
from numpy.testing import assert_allclose

import keras_keratin
from keras_keratin import function, value_and_grad

X = np.random.default_rng(0).normal(size=(10, 3)).astype("float32")
Y = X @ np.float32([[1], [2], [3]])
RATE = 0.1


def line(cls=keras.Model, optimizer=None, dtype=None, **options):
    x = keras.Input((3,))
    model = cls(x, layers.Dense(1, use_bias=False, kernel_initializer="zeros", dtype=dtype)(x))
    model.compile(optimizer or keras.optimizers.SGD(RATE), "mse", **options)
    return model


def gradient(w, rows, weights=1):
    return 2 * X[rows].T @ (weights * (X[rows] @ w - Y[rows])) / len(X[rows])


def descent(batches):
    w = np.zeros((3, 1))
    for rows in batches:
        w -= RATE * gradient(w, rows)
    return w


BATCHES = [slice(0, 4), slice(4, 8), slice(8, 10)]


def fit(model, **options):
    return model.fit(X, Y, batch_size=4, shuffle=False, verbose=0, **options).history


@pytest.mark.parametrize("options", [{}, {"run_eagerly": True}, {"steps_per_execution": 2}])
def test_fit_with_a_short_last_batch(options):
    model = line(metrics=["mae"], **options)
    history = fit(model, epochs=2, validation_data=(X[:4], Y[:4]))
    w = descent(BATCHES * 2)
    assert_allclose(model.get_weights()[0], w, rtol=1e-5)
    assert_allclose(history["val_mae"][-1], np.abs(X @ w - Y)[:4].mean(), rtol=1e-4)
    assert_allclose(model.predict(X, batch_size=4, verbose=0), X @ w, rtol=1e-4)


@pytest.mark.filterwarnings("ignore:Your input ran out of data")  # as Keras 3.15 says at the end
def test_a_generator_loses_no_batch_to_building():
    model = line(steps_per_execution=3)
    model.fit(((X[i : i + 2], Y[i : i + 2]) for i in range(0, 10, 2)), shuffle=False, verbose=0)
    batches = [slice(i, i + 2) for i in range(0, 10, 2)]
    assert_allclose(model.get_weights()[0], descent(batches), rtol=1e-5)


def test_sample_weights_and_metrics_of_one_batch():
    model, weights = line(), np.arange(10, dtype="float32")
    first = model.train_on_batch(X, Y, weights)
    w = -RATE * gradient(np.zeros((3, 1)), slice(None), weights[:, None])
    assert_allclose(first, (weights * Y[:, 0] ** 2).mean(), rtol=1e-5)
    assert_allclose(model.test_on_batch(X, Y), ((X @ w - Y) ** 2).mean(), rtol=1e-4)


def test_a_callback_reads_and_writes_between_steps():
    seen = []

    class Restart(keras.callbacks.Callback):
        def on_train_batch_end(self, batch, logs):
            seen.append(self.model.get_weights()[0])
            self.model.set_weights([np.zeros((3, 1))])

    fit(line(), callbacks=[Restart()])
    assert_allclose(seen, [descent([rows]) for rows in BATCHES], rtol=1e-5)


def test_gradient_accumulation():
    model = line(optimizer=keras.optimizers.SGD(RATE, gradient_accumulation_steps=2))
    for rows in BATCHES[:2] + BATCHES[:1]:
        model.train_on_batch(X[rows], Y[rows])
    assert_allclose(model.get_weights()[0], descent([slice(0, 8)]), rtol=1e-5)


def test_loss_scaling_skips_the_steps_that_overflow():
    optimizer = keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(RATE), 2.0**16)
    model = line(optimizer=optimizer, dtype="mixed_float16")
    steps = 0
    while not model.get_weights()[0].any() and steps < 10:
        model.train_on_batch(X, Y)
        steps += 1
    assert steps > 1
    assert float(optimizer.dynamic_scale) == 2.0 ** (17 - steps)
    assert_allclose(model.get_weights()[0], descent([slice(None)]), rtol=1e-2)


def test_a_custom_train_step():
    class Custom(keras.Model):
        def train_step(self, data):
            x, y = data
            weights = self.trainable_weights
            loss, gradients = value_and_grad(lambda _: ops.mean((self(x) - y) ** 2))(weights)
            self.optimizer.apply(gradients, weights)
            return {"error": loss}

    model = line(Custom)
    assert [*fit(model)] == ["error"]
    assert_allclose(model.get_weights()[0], descent(BATCHES), rtol=1e-5)


@pytest.mark.parametrize("eager", [False, True])
def test_masks_reach_the_loss_and_the_metrics(eager):
    model = keras.Sequential([keras.Input((2, 1)), layers.Masking(), layers.Dense(1)])
    model.set_weights([np.ones((1, 1)), np.zeros(1)])
    model.compile("sgd", "mse", weighted_metrics=["mae"], run_eagerly=eager)
    assert_allclose(model.train_on_batch(np.float32([[[2], [0]]]), np.full((1, 2, 1), 5)), [9, 3])


def test_masks_enter_a_compiled_function():
    masked = layers.Masking()(np.float32([[[2], [0]]]))
    assert function(layers.GlobalAveragePooling1D())(masked).tolist() == [[2]]


def test_no_traced_loss_stays_behind():
    model = keras.Sequential([keras.Input((3,)), layers.ActivityRegularization(l1=1)])
    model.compile(loss="mse")
    assert_allclose(model.test_on_batch(X, X), np.abs(X).sum() / len(X), rtol=1e-5)
    assert model.losses == []


def test_freezing_takes_effect():
    model = line()
    model.train_on_batch(X, Y)
    model.trainable = False
    with pytest.warns(UserWarning, match="trainable"):
        model.train_on_batch(X, Y)
    assert_allclose(model.get_weights()[0], descent([slice(None)]), rtol=1e-5)


def test_predict_sees_every_change_of_weights(tmp_path):
    model = keras.Sequential([keras.Input((3,)), layers.Normalization(), layers.Dense(64)])
    model.compile("sgd", "mse")

    def check():
        mean, variance, _, kernel, bias = model.get_weights()
        expected = (X - mean) / np.sqrt(variance) @ kernel + bias
        assert_allclose(model.predict_on_batch(X), expected, atol=1e-5)

    model.save_weights(tmp_path / "first.weights.h5")
    check()
    model.train_on_batch(X, np.ones((10, 64)))
    check()
    model.layers[1].set_weights([w * 2 for w in model.layers[1].get_weights()])
    check()
    model.layers[0].adapt(X * 2 + 1)
    check()
    model.load_weights(tmp_path / "first.weights.h5")
    check()


def test_what_build_assigns_is_assigned_once():
    class Counter(layers.Layer):
        def build(self, shape):
            self.count = self.add_weight((), "zeros", trainable=False)
            self.count.assign(10)

        def call(self, x):
            return x + self.count.assign_add(1)

    count = function(Counter())
    assert [float(count(np.float32(0))) for _ in range(2)] == [11, 12]


def test_an_input_may_be_the_value_of_a_variable_that_the_call_writes():
    w = keras.Variable(np.arange(64.0))
    function(lambda x: w.assign(w + x[::-1]))(w.value)
    assert_allclose(w, 63)


def test_unseeded_noise_differs_between_steps():
    draw = function(lambda: keras.random.normal((4,)))
    assert draw().tolist() != draw().tolist()


def test_a_failed_step_changes_nothing():
    model = keras.Sequential([keras.Input((3,)), layers.Dense(2, activation="softmax")])
    model.compile("adam", "sparse_categorical_crossentropy")
    with pytest.raises(ValueError):
        model.train_on_batch(X, np.zeros((10, 7)))
    assert int(model.optimizer.iterations) == 0
    model.train_on_batch(X, np.zeros(10))
    assert int(model.optimizer.iterations) == 1


def test_image_augmentation_is_compiled_with_the_step():
    traces = []

    class Spy(layers.Identity):
        def call(self, x):
            traces.append(x)
            return x

    turn = layers.RandomRotation((0.25, 0.25), interpolation="nearest")
    model = keras.Sequential([keras.Input((3, 3, 1)), turn, Spy(), layers.Conv2D(1, 1)])
    model.set_weights([np.ones((1, 1, 1, 1)), np.zeros(1)])
    model.compile("sgd", "mse")
    image = np.arange(9.0).reshape(1, 3, 3, 1)
    traces.clear()
    assert model.train_on_batch(image, np.rot90(image, axes=(1, 2))) == 0
    traces.clear()
    model.train_on_batch(image, image)
    assert not traces


def test_random_crops_are_compiled():
    traces, images = [], np.arange(25, dtype="float32").reshape(1, 5, 5, 1)
    crop = layers.RandomCrop(4, 3, seed=0)
    head = layers.GlobalAveragePooling2D(), layers.Dense(1)
    probe = layers.Lambda(lambda x: (traces.append(x), x)[1], output_shape=(4, 3, 1))
    model = keras.Sequential([keras.Input((5, 5, 1)), crop, probe, *head])
    model.compile("sgd", "mse")
    model.train_on_batch(images, np.zeros(1))
    traces.clear()
    model.train_on_batch(images, np.zeros(1))
    assert not traces

    twin = layers.RandomCrop(4, 3, seed=1)
    compiled = keras_keratin.function(lambda x: twin(x, training=True))
    eager = layers.RandomCrop(4, 3, seed=1)
    crops = np.array([compiled(images) for _ in range(8)])
    assert_allclose(crops, [eager(images, training=True) for _ in crops])
    assert len({*crops[:, 0, 0, 0, 0]}) > 1


def test_a_model_that_cannot_be_compiled_warns_once():
    layer = layers.Dense(1, name="stubborn")
    layer.supports_jit = False
    model = keras.Sequential([keras.Input((2,)), layer])
    model.compile("sgd", "mse")
    with pytest.warns(UserWarning, match="op by op.*'stubborn'") as heard:
        model.fit(np.ones((4, 2)), np.ones(4), batch_size=2, verbose=0)
        model.predict(np.ones((4, 2)), verbose=0)
    assert len(heard) == 1
