"""The C layers, losses and schedules, against Keras's own with the same weights."""

import keras
import numpy as np
import pytest
from keras import layers as L
from numpy.testing import assert_allclose

import keratin as K
from keratin import kt

RANDOM = np.random.default_rng(0)
FIRST = {"data_format": "channels_first"}


@pytest.fixture(autouse=True)
def fresh_graph():
    K.clear_session()


def draw(*shape):
    return RANDOM.uniform(-1, 1, shape).astype("float32")


def give_weights(reference):
    """Random ones, to Keras's layer and to the graph's variables, in the order of their making."""
    values = [abs(draw(*w.shape)) if "var" in w.name else draw(*w.shape) for w in reference.weights]
    reference.set_weights(values)
    if isinstance(reference, L.GRU):
        values = [*values[:2], *values[2]]
    for variable, value in zip(kt.variables_under("layer"), values, strict=True):
        has_heads = isinstance(reference, L.GroupQueryAttention)
        K.set_value(variable, value.reshape(variable.shape) if has_heads else value)


def like(function, *args, **options):
    return lambda x: function("layer", x, *args, **options)


SEQUENCE, IMAGE = (2, 7, 4), (2, 6, 5, 4)


def dense_with_lora():
    layer = L.Dense(3)  # Keras 3.15's constructor takes lora_alpha, and then ignores it
    layer.build(SEQUENCE)
    layer.enable_lora(2, lora_alpha=6)
    return layer


LAYERS = {
    "dense": (SEQUENCE, like(kt.nn_dense, 3), lambda: L.Dense(3)),
    "lora": (
        SEQUENCE,
        like(kt.nn_dense, 3, lora_rank=2, lora_alpha=6),
        dense_with_lora,
    ),
    "causal": (
        SEQUENCE,
        like(kt.nn_conv, 3, 3, padding="causal", dilation_rate=2),
        lambda: L.Conv1D(3, 3, padding="causal", dilation_rate=2),
    ),
    "grouped": (
        IMAGE,
        like(kt.nn_conv, 4, (3, 2), strides=2, padding="same", groups=2, **FIRST),
        lambda: L.Conv2D(4, (3, 2), 2, "same", groups=2, **FIRST),
    ),
    "3d": (
        (1, 3, 4, 3, 2),
        like(kt.nn_conv, 2, 2, no_bias=True),
        lambda: L.Conv3D(2, 2, use_bias=False),
    ),
    "depthwise": (
        IMAGE,
        like(kt.nn_depthwise_conv, 2, 3),
        lambda: L.DepthwiseConv2D(3, depth_multiplier=2),
    ),
    "transposed": (
        IMAGE,
        like(kt.nn_conv_transpose, 3, (7, 1), strides=2),
        lambda: L.Conv2DTranspose(3, (7, 1), 2),
    ),
    "transposed, same": (
        SEQUENCE,
        like(kt.nn_conv_transpose, 3, 4, strides=3, padding="same", **FIRST),
        lambda: L.Conv1DTranspose(3, 4, 3, "same", **FIRST),
    ),
    "batch norm": (SEQUENCE, like(kt.nn_batch_norm, **FIRST), lambda: L.BatchNormalization(1)),
    "layer norm": (SEQUENCE, like(kt.nn_layer_norm), L.LayerNormalization),
    "rms norm": (SEQUENCE, like(kt.nn_rms_norm), L.RMSNormalization),
    "group norm": (IMAGE, like(kt.nn_group_norm, 2), lambda: L.GroupNormalization(2)),
    "lstm": (SEQUENCE, lambda x: kt.nn_lstm("layer", x, 3)[0], lambda: L.LSTM(3)),
    "gru": (
        SEQUENCE,
        lambda x: kt.nn_gru("layer", x, 3, go_backwards=True)[1],
        lambda: L.GRU(3, return_sequences=True, go_backwards=True),
    ),
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_has_the_values_of_keras(name):
    shape, ours, theirs = LAYERS[name]
    x, reference = draw(*shape), theirs()
    y = ours(K.constant(x))
    reference(x)
    give_weights(reference)
    assert_allclose(K.eval(y), reference(x), atol=1e-5, strict=True)
    trainable = [kt.is_trainable(v) for v in kt.variables_under("layer")]
    assert trainable.count(False) == len(reference.non_trainable_weights)


def test_embedding():
    ids, reference = np.int32([[4, 0], [2, 4]]), L.Embedding(5, 3)
    y = kt.nn_embedding("layer", K.constant(ids, "int32"), 5, 3)
    reference(ids)
    give_weights(reference)
    assert_allclose(K.eval(y), reference(ids), strict=True)


def test_attention_with_shared_heads_a_context_and_a_mask():
    x, context, mask = draw(2, 3, 6), draw(2, 5, 4), draw(2, 3, 5) > -0.7
    reference = L.GroupQueryAttention(3, 4, 2)
    y = kt.nn_attention("layer", K.constant(x), 4, context=K.constant(context), depth=3,
                        key_value_heads=2, mask=K.constant(mask[:, None], "bool"))  # fmt: skip
    reference(x, context)
    give_weights(reference)
    assert_allclose(K.eval(y), reference(x, context, attention_mask=mask), atol=1e-5, strict=True)


@pytest.mark.parametrize(
    "name",
    ["mean_squared_error", "mean_absolute_error", "huber", "hinge", "kl_divergence",
     "cosine_similarity"],
)  # fmt: skip
def test_a_loss_has_the_values_of_keras(name):
    target, output = np.float32(draw(2, 3, 5) > 0), draw(2, 3, 5) * 2
    more = [0.5] if name == "huber" else []
    loss = getattr(kt, name)(K.constant(target), K.constant(output), *more)
    assert_allclose(K.eval(loss), getattr(keras.losses, name)(target, output, *more), 1e-5, 1e-6)


S = keras.optimizers.schedules
SCHEDULES = {
    "cosine": (
        lambda step: kt.cosine_decay(step, 0.5, 6, warmup_steps=3, final_rate=0.1),
        S.CosineDecay(0.0, 6, alpha=0.2, warmup_target=0.5, warmup_steps=3),
    ),
    "polynomial": (
        lambda step: kt.polynomial_decay(step, 0.5, 8, 2, final_rate=0.1),
        S.PolynomialDecay(0.5, 8, 0.1, 2),
    ),
    "exponential": (
        lambda step: kt.exponential_decay(step, 0.5, 4, 0.3),
        S.ExponentialDecay(0.5, 4, 0.3),
    ),
    "steps": (
        lambda step: kt.step_decay(step, 0.5, [3, 7], 0.1, final_rate=0.01),
        S.PiecewiseConstantDecay([2, 6], [0.5, 0.05, 0.01]),
    ),
}


@pytest.mark.parametrize("name", SCHEDULES)
def test_a_schedule_has_the_rates_of_keras(name):
    ours, theirs = SCHEDULES[name]
    expected = [float(theirs(step)) for step in range(12)]
    assert_allclose(K.eval(ours(K.arange(12))), expected, 1e-5)
