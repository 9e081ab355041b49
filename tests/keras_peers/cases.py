"""Models and data that both backends build alike. As a program, it records what JAX makes of one.

Nothing here draws random numbers in training, since no two backends draw the same ones.
"""

import sys

import keras
import numpy as np
from keras import layers, optimizers

STEPS, BATCH, CLASSES = 20, 8, 4


def dense():
    hidden = layers.Dense(32, "relu", kernel_regularizer="l2")
    return [keras.Input((12,)), hidden, layers.Dense(16, "tanh")]


def convolutional():
    def block(conv):
        return [conv, layers.BatchNormalization(momentum=0.9), layers.Activation("silu")]

    return [
        keras.Input((12, 12, 3)),
        *block(layers.Conv2D(8, 3, padding="same", use_bias=False)),
        layers.MaxPooling2D(),
        *block(layers.SeparableConv2D(16, 3, strides=2, use_bias=False)),
        layers.GlobalAveragePooling2D(),
    ]


def recurrent():
    return [
        keras.Input((10,), dtype="int32"),
        layers.Embedding(20, 8, mask_zero=True),
        layers.Bidirectional(layers.LSTM(8, return_sequences=True)),
        layers.GRU(8),
    ]


def attention():
    tokens = keras.Input((10,), dtype="int32")
    x = layers.Embedding(20, 16, mask_zero=True)(tokens)
    normal = layers.LayerNormalization()(x)
    # A bias of the keys has no gradient but rounding, which Adam would blow up.
    mixed = layers.MultiHeadAttention(2, 8, use_bias=False)(normal, normal, use_causal_mask=True)
    x = layers.add([x, mixed])
    x = layers.add([x, layers.Dense(16)(layers.Dense(32, "gelu")(x))])
    return [keras.Input((10,), dtype="int32"), keras.Model(tokens, layers.GlobalAvgPool1D()(x))]


def decay():
    return optimizers.schedules.CosineDecay(0.1, STEPS)


MODELS = {
    "dense": (dense, lambda: optimizers.Adam(0.01)),
    "convolutional": (convolutional, lambda: optimizers.SGD(decay(), momentum=0.9)),
    "recurrent": (recurrent, lambda: optimizers.RMSprop(0.003, global_clipnorm=0.5)),
    "attention": (attention, lambda: optimizers.AdamW(0.003, weight_decay=0.1)),
    "ema": (convolutional, lambda: optimizers.SGD(0.1, use_ema=True, ema_overwrite_frequency=3)),
    "accumulation": (convolutional, lambda: optimizers.Adam(0.01, gradient_accumulation_steps=3)),
}
APPLICATIONS = ["ResNet50", "MobileNetV2", "EfficientNetB0", "ConvNeXtTiny"]


def data_for(model, count):
    random, (spec,) = np.random.default_rng(0), model.inputs
    shape = count, *spec.shape[1:]
    if spec.dtype == "int32":
        lengths = random.integers(2, shape[1] + 1, (count, 1))
        x = random.integers(1, 20, shape) * (np.arange(shape[1]) < lengths)
    else:
        x = random.normal(size=shape)
    return x.astype(spec.dtype), random.integers(0, CLASSES, count)


def small_model(name):
    body, optimizer = MODELS[name]
    model = keras.Sequential([*body(), layers.Dense(CLASSES, "softmax")])
    model.compile(optimizer(), "sparse_categorical_crossentropy", metrics=["accuracy"])
    return model


def train(model):
    """The running loss after each step, and the weights after the last."""
    losses = []
    note = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda _, logs: losses.append(logs["loss"])
    )
    model.fit(*data_for(model, STEPS * BATCH), BATCH, shuffle=False, verbose=0, callbacks=[note])
    return [np.array(losses), *model.get_weights()]


def application(name):
    options = {"weights": None, "classes": CLASSES, "classifier_activation": None}
    model = getattr(keras.applications, name)(input_shape=(64, 64, 3), **options)
    for layer in model.layers:
        if isinstance(layer, layers.Dropout):
            layer.rate = 0
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(optimizers.SGD(0.01), loss)
    return model


def images_for(model):
    x, y = data_for(model, BATCH)
    return x * 64 + 128, y


def enliven(model):
    """As they are first drawn, these models give nearly one output for every input."""
    for layer in model.layers:
        if layer.name.endswith("layer_scale"):
            layer.gamma.assign(np.full(layer.gamma.shape, 0.5))
    rate = float(model.optimizer.learning_rate)
    model.optimizer.learning_rate = 0
    model.train_on_batch(*images_for(model))  # the moving statistics become the batch's
    model.optimizer.learning_rate = rate


def predict_and_step(model):
    """The logits, the loss of a step, and the change that it makes to the weights."""

    def weights():
        return np.concatenate([np.ravel(weight.numpy()) for weight in model.trainable_weights])

    x, y = images_for(model)
    logits, before = model.predict_on_batch(x), weights()
    return [logits, model.train_on_batch(x, y), weights() - before]


def record(name, folder):
    assert keras.backend.backend() == "jax"
    keras.utils.set_random_seed(0)
    if name in MODELS:
        model = small_model(name)
        model.save(f"{folder}/model.keras")
        results = [model.predict_on_batch(data_for(model, BATCH)[0]), *train(model)]
    else:
        model = application(name)
        enliven(model)
        np.savez(f"{folder}/weights.npz", *model.get_weights())
        results = predict_and_step(model)
    np.savez(f"{folder}/results.npz", *results)


if __name__ == "__main__":
    record(*sys.argv[1:])
