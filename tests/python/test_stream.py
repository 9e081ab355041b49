"""Streams give what the same definitions give on whole sequences."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import keratin as K
from keratin import kt

STEPS, CHANNELS = 48, 3
X = np.random.default_rng(0).normal(size=(2, STEPS, CHANNELS)).astype("float32")


def weights(*shape):
    return K.variable(np.random.default_rng(shape).normal(size=shape).astype("float32") / 2)


def sequence(length=None):
    return K.placeholder([None, length, CHANNELS], name="x")


def in_blocks(stream, data, sizes, axis=1):
    ends = itertools.takewhile(
        data.shape[axis].__gt__, itertools.accumulate(itertools.cycle(sizes))
    )
    return np.concatenate([stream(block) for block in np.split(data, [*ends], axis)], axis)


def causal(x, taps=3, dilation=1, **options):
    kernel = weights(taps, x.shape[-1], CHANNELS)
    return K.conv1d(x, kernel, padding="causal", dilation_rate=dilation, **options)


def pad(x, before, after=0, value=None):
    return kt.pad(x, [0, before, 0], [0, after, 0], value=value)


def valid(x, taps, dilation=1):
    return K.conv1d(x, weights(taps, CHANNELS, CHANNELS), dilation_rate=dilation)


def pool(x, size, stride, mode):
    return kt.pool1d(x, size, strides=stride, padding="causal", pool_mode=mode)


def step_numbers(x):
    return K.cast(kt.prim_iota("int32", K.shape(x), 1), "float32")


def padded_once(x):
    x = K.sigmoid(pad(x, 9, value=0.5) + weights(CHANNELS))
    for dilation in 1, 3, 5:
        x = K.tanh(valid(x, 2, dilation)) + x[:, dilation:]
    return x


def chomped(x):
    for dilation in 1, 4:
        x = x + K.relu(valid(pad(x, 2 * dilation, 2 * dilation), 3, dilation)[:, : -2 * dilation])
    return x


def recurrent(x):
    mixer = weights(CHANNELS, CHANNELS)

    def step(inputs, states):
        state = K.tanh(inputs + K.dot(states[0], mixer))
        return state, [state]

    first = kt.prim_broadcast(weights(CHANNELS), [K.shape(x)[0], CHANNELS])
    return causal(K.rnn(step, causal(x, dilation=2), [first])[1])


def counted(x):
    def step(index, carries, elements):
        return [carries[0] + 1, elements[0] * K.cast(index, "float32") - carries[0] ** 2]

    stacked = kt.scan(step, [K.constant(2.0)], [K.permute_dimensions(x, (1, 0, 2))])[1]
    return K.permute_dimensions(stacked, (1, 0, 2))


def spectrogram(x):
    image = kt.pad(K.expand_dims(x), [0, 4, 1, 0], [0, 0, 1, 0], value=-1.0)
    return K.max(K.conv2d(image, weights(3, 3, 1, 2), dilation_rate=(2, 1)), axis=-1)


def by_rows(x):
    rows = K.dot(K.reshape(causal(x), (-1, CHANNELS)), weights(CHANNELS, CHANNELS)) + 1
    return causal(K.reshape(rows, K.shape(x)))


def channels_first(x):
    x = kt.pad(K.permute_dimensions(x, (0, 2, 1)), [0, 0, 6], [0, 0, 0], value=2.0)
    y = K.conv1d(x, weights(3, CHANNELS, 2), dilation_rate=3, data_format="channels_first")
    return K.permute_dimensions(y, (0, 2, 1))


def history_first(x):
    past = kt.prim_broadcast(weights(4, CHANNELS), [K.shape(x)[0], 4, CHANNELS])
    return valid(K.concatenate([past, x], axis=1), 3, 2)


def upsampled(x, taps, stride):
    length = K.shape(x)[1] * stride
    shape = [K.shape(x)[0], length + max(taps - stride, 0), CHANNELS]
    y = kt.conv1d_transpose(x, weights(taps, CHANNELS, CHANNELS), shape, strides=stride)
    return causal(y[:, :length])


MODELS = {
    "overlapping upsampling": lambda x: upsampled(x, 5, 2),
    "plain upsampling": lambda x: upsampled(x, 3, 3),
    "depthwise": lambda x: kt.depthwise_conv1d(x, weights(4, 3, 2), padding="causal"),
    "grouped": lambda x: K.conv1d(K.tile(x, [1, 1, 2]), weights(2, 2, 6), padding="causal"),
    "max pool": lambda x: pool(x, 5, 1, "max"),
    "average pool": lambda x: pool(x, 5, 1, "avg"),
    "delay": lambda x: x - pad(x, 7, value=3.0)[:, :-7],
    "two paddings": lambda x: valid(pad(K.tanh(pad(x, 2, value=1.0)), 3), 2, 5),
    "delay inside": lambda x: causal(causal(pad(x, 5)[:, 1:-4], dilation=2)),
    "shift": lambda x: causal(pad(x[:, :-1], 1)),
    "shift, then padding on both sides": lambda x: chomped(pad(x[:, :-1], 1)),
    "shift, then upsampling": lambda x: upsampled(pad(x[:, :-2], 2), 5, 2),
    "sums": lambda x: K.cumsum(x, axis=1) + K.cumprod(1 + x / 9, axis=1) + K.cumsum(x, axis=2),
    "positions": lambda x: causal(x + K.sin(step_numbers(x) / 5)),
    "across channels": lambda x: K.softmax(K.concatenate([causal(x)[..., ::-2], x])),
    "dropout": lambda x: causal(K.in_train_phase(x - K.mean(x, axis=1, keepdims=True), x)),
    "lookup": lambda x: causal(K.gather(weights(3, CHANNELS), K.argmax(x))),
} | {
    model.__name__: model
    for model in (
        *(padded_once, chomped, recurrent, counted),
        *(spectrogram, by_rows, channels_first, history_first),
    )
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("length", "sizes"), [(STEPS, [1]), (None, [5, 0, 1, 7, 2])])
def test_blocks_give_the_whole_sequence(name, length, sizes):
    x = sequence(length)
    y = MODELS[name](x)
    stream = K.stream(x, y, K.named_size("block", 7) if len(sizes) > 1 else sizes[0])
    assert_allclose(in_blocks(stream, X, sizes), K.function(x, y)(X), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(("length", "sizes"), [(STEPS, [4]), (None, [8, 4, 12])])
def test_strides_and_upsampling(length, sizes):
    x = sequence(length)
    coarse = causal(pool(causal(x, 4, strides=2), 3, 2, "avg"), dilation=2)
    y = causal(K.repeat_elements(coarse, 4, axis=1) + K.repeat_elements(x[:, ::4], 4, axis=1))
    stream = K.stream(x, y, K.named_size("block", 12) if len(sizes) > 1 else sizes[0])
    assert_allclose(in_blocks(stream, X, sizes), K.function(x, y)(X), rtol=1e-4, atol=1e-5)


def test_a_block_must_fit_the_strides():
    x = sequence()
    y = causal(x, strides=2)
    with pytest.raises(K.Error, match="windows needs a block that is a multiple of 2 steps, not 3"):
        K.stream(x, y, 3)
    with pytest.raises(K.Error, match="the block modulo the strides"):
        K.stream(x, y, K.named_size("block", 8))(X[:, :3])


class WaveNet:
    def __init__(self, dilations):
        self.layers = [(d, weights(2, 3, 3), weights(2, 3, 3), weights(1, 3, 3)) for d in dilations]

    def __call__(self, x, convolve, tanh):
        skips = 0
        for dilation, kernel, gate, mixer in self.layers:
            gates = (1 + tanh(convolve(x, gate, dilation) + 1)) / 2
            mixed = convolve(tanh(convolve(x, kernel, dilation)) * gates, mixer, 1)
            x, skips = x + mixed, skips + mixed
        return skips

    def in_keratin(self, x):
        return self(x, lambda x, w, d: K.conv1d(x, w, padding="causal", dilation_rate=d), K.tanh)

    def in_numpy(self, x):
        def convolve(x, kernel, dilation):
            taps = K.get_value(kernel)
            padded = np.pad(x, [(0, 0), ((len(taps) - 1) * dilation, 0), (0, 0)])
            return sum(padded[:, i * dilation :][:, : x.shape[1]] @ w for i, w in enumerate(taps))

        return self(x, convolve, np.tanh)


def test_a_wavenet_streams_with_the_weights_that_training_gives_it():
    x, net = sequence(), WaveNet([1, 2, 4, 16])
    y = net.in_keratin(x)
    loss = K.mean(K.square(y - x))
    train = K.function(x, loss, K.sgd(loss, learning_rate=0.1), training=True)
    stream = K.stream(x, y, 3)
    assert len(stream.function.inputs) == 1 + 4 + 1  # a gate shares its filter's ring

    before = in_blocks(stream, X, [3])
    assert_allclose(before, net.in_numpy(X), atol=1e-5)
    train(X)
    stream.reset()
    after = in_blocks(stream, X, [3])
    assert_allclose(after, net.in_numpy(X), atol=1e-5)
    assert np.abs(after - before).max() > 0.01


def test_several_sequences_beside_a_plain_input():
    x, z = sequence(), K.placeholder([CHANNELS, None], name="z")
    gain = K.placeholder([CHANNELS], name="gain")
    y = causal(x * gain + K.transpose(z), dilation=2)
    stream = K.stream([x, gain, z], {"y": y}, 4, axis=[1, -1], sequences=[x, z])
    blocks = [stream([block, X[0, 0], block[1].T])["y"] for block in np.split(X, 12, 1)]
    whole = K.function([x, gain, z], y)([X, X[0, 0], X[1].T])
    assert_allclose(np.concatenate(blocks, 1), whole, atol=1e-5)


def test_a_failed_call_leaves_the_stream_where_it_was():
    tokens = K.placeholder([1, None], dtype="int32", name="tokens")
    y = causal(K.gather(weights(5, CHANNELS), tokens), dilation=2)
    stream, data = K.stream(tokens, y, 2), np.int32([[1, 4, 0, 2, 3, 3]])
    first = stream(data[:, :2])
    with pytest.raises(K.Error, match="'tokens' holds 9"):
        stream(np.int32([[0, 9]]))
    with pytest.raises(K.Error, match=r"takes a shape of \(1, 2\), not \(1, 6\)"):
        stream(data)
    rest = in_blocks(stream, data[:, 2:], [2])
    assert_allclose(np.concatenate([first, rest], 1), K.function(tokens, y)(data), atol=1e-6)


@pytest.mark.parametrize("length", [4, None])
def test_a_stream_ends_with_its_table_of_positions(length):
    x = K.placeholder([1, length], name="x")
    rows = K.gather(K.variable(np.float32([10, 20, 30, 40])), kt.prim_iota("int32", K.shape(x), 1))
    delayed = kt.pad(rows, [0, 1], [0, 0])[:, :-1]
    stream, block = K.stream(x, x + rows + delayed, 2), np.ones((1, 2), "float32")
    assert_array_equal([stream(block), stream(block)], [[[11, 31]], [[51, 71]]])
    with pytest.raises(K.Error, match=r"holds [45]"):
        stream(block)


def test_the_batch_may_change_only_between_streams():
    x = sequence()
    stream = K.stream(x, K.cumsum(x, axis=1))
    stream(X[:, :1])
    with pytest.raises(K.Error, match="reset it"):
        stream(X[:1, 1:2])
    stream.reset()
    assert_array_equal(stream(X[:1, 1:2]), X[:1, 1:2])


def last_state(x):
    return K.rnn(lambda x, s: (x + s[0], [x + s[0]]), x, [K.zeros((2, CHANNELS))])[0]


@pytest.mark.parametrize("length", [STEPS, None])
@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda x: K.conv1d(x, weights(5, 3, 3), padding="same"), "windows looks 2 ahead"),
        (lambda x: valid(x, 2), "windows looks 1 ahead"),
        (lambda x: x[:, 1:], "slice (looks 1 ahead|moves along time)"),
        (lambda x: x[:, -1], "slice (looks 47 ahead|moves along time)"),
        (lambda x: x[:, :-1], "slice gives an output that leaves out the last"),
        (lambda x: x * x[:, :1], "broadcast (moves values|pairs each)"),
        (lambda x: pad(x[:, :-1], 0, 1), "pad replaces the last steps"),
        (lambda x: x - K.mean(x, axis=1, keepdims=True), "reduce reduces over time"),
        (lambda x: K.batch_dot(x, x, axes=1), "dot reduces over time"),
        (lambda x: K.batch_dot(x, x, axes=2), "dot pairs each time step with other steps"),
        (lambda x: K.reverse(x, 1), "reverse moves values along the time axis"),
        (lambda x: K.concatenate([x, x], axis=1), "concatenate joins sequences"),
        (last_state, "scan gives its value after the last step"),
    ],
)
def test_what_is_not_causal_is_refused(model, message, length):
    x = sequence(length)
    with K.name_scope("culprit"):
        y = model(x)
    with pytest.raises(K.Error, match=f"stream in 'culprit': ({message})"):
        K.stream(x, y)


def test_bad_requests():
    x, other = sequence(), K.placeholder([None, 4], name="other")
    with pytest.raises(K.Error, match="size depends on the length"):
        K.stream(x, x / K.cast(K.shape(x)[1], "float32"))
    with pytest.raises(K.Error, match=r"variable gives '.*', which has values for one length"):
        K.stream(fixed := sequence(STEPS), fixed * weights(STEPS, 1))
    with pytest.raises(K.Error, match="no axis 3"):
        K.stream(x, x, axis=3)
    with pytest.raises(K.Error, match="or have such a maximum, not block"):
        K.stream(x, x, K.named_size("block"))
    with pytest.raises(K.Error, match="not one of the inputs"):
        K.stream(x, x, sequences=[other])
    with pytest.raises(K.Error, match="one length, but 'other' has 4"):
        K.stream([x, other], x)
