"""Quantizing ops, and quantizing whole functions."""

import re

import numpy as np
import pytest

import keratin as K

FORMATS = {"int8": (0.27, 0.01), "int4": (0.17, 0.1), "f16": (0.51, 5e-4), "bf16": (0.51, 4e-3)}


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype("float32")


def relative_error(y, exact):
    return np.linalg.norm(y - exact) / np.linalg.norm(exact)


def slopes(f, x, step=0.01):
    """By central differences."""
    steps = step * np.eye(x.size, dtype=x.dtype).reshape(-1, *x.shape)
    return np.reshape([(f(x + dx) - f(x - dx)) / (2 * step) for dx in steps], x.shape)


# Ops


@pytest.mark.parametrize(
    ("shape", "layout", "spread"),
    [
        ((), {}, lambda p: p),
        ((3,), {"axis": 0}, lambda p: p[:, None]),
        ((3, 3), {"block_size": 4}, lambda p: p.repeat(4, 1)[:, :10]),
    ],
)
def test_quantize_and_dequantize(shape, layout, spread):
    x, scale = 9 * noise(3, 10), np.asarray(abs(noise(*shape)) / 10 + 0.01, "float32")
    zero = np.full(shape, 100, "uint8")
    steps = np.clip(np.rint(x / spread(scale)) + 100, 0, 255).astype("uint8")
    np.testing.assert_array_equal(K.eval(K.quantize(x, scale, zero, **layout)), steps, strict=True)
    wanted = (steps - np.float32(100)) * spread(scale)
    np.testing.assert_array_equal(K.eval(K.dequantize(steps, scale, zero, **layout)), wanted)
    np.testing.assert_array_equal(K.eval(K.fake_quantize(x, scale, zero, **layout)), wanted)


def test_the_gradient_of_fake_quantization_stops_where_it_saturates():
    x = K.variable([-4.3, -4.2, 0.3, 3.7, 3.8])
    y = K.fake_quantize(x, 0.5, bits=4)
    assert K.eval(y).tolist() == [-4, -4, 0.5, 3.5, 3.5]
    assert K.eval(K.gradients(K.sum(3 * y), [x])[0]).tolist() == [0, 3, 3, 3, 0]


def test_packing():
    packed = K.pack_bits(np.array([[1, 2, 15], [-1, -8, 7]], "int8"))
    assert K.eval(packed).tolist() == [[0x21, 0x0F], [0x8F, 0x07]]
    assert K.eval(K.unpack_bits(packed)).tolist() == [[1, 2, 15, 0], [15, 8, 7, 0]]
    assert K.eval(K.unpack_bits(K.cast(packed, "int8"))).tolist() == [[1, 2, -1, 0], [-1, -8, 7, 0]]
    assert K.eval(K.unpack_bits(np.array([0b11100100], "uint8"), 2)).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("quantize_input", [False, True])
def test_quantized_matmul_and_its_gradient(quantize_input):
    codes = np.random.default_rng(0).integers(0, 16, (5, 3, 8), "uint8")
    scales, value = noise(5, 3), noise(2, 20) * [[1], [0]]
    weights = ((codes - 8.0) * scales[..., None]).reshape(5, 24)[:, :20]
    x = K.variable(value, "float32")
    y = K.quantized_matmul(x, codes, scales, 8, quantize_input)
    assert relative_error(K.eval(y), value @ weights.T) < (0.01 if quantize_input else 1e-6)
    (slope,) = K.gradients(K.sum(y * noise(2, 5)), [x])
    assert relative_error(K.eval(slope), noise(2, 5) @ weights) < 1e-6


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: K.quantize(noise(4), 1.0, bits=9), "i8 cannot have 9 bits"),
        (lambda: K.quantize(noise(4), 1.0, dtype="float32"), "are integers"),
        (lambda: K.dequantize(np.zeros((2, 8), "int8"), noise(2, 3), block_size=4), "dequantize"),
        (lambda: K.unpack_bits(np.zeros(2, "uint8"), 3), "1, 2, 4 or 8 bits"),
    ],
)
def test_misuse(build, message):
    with pytest.raises(K.Error, match=message):
        build()


# Whole functions


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("equation", ["bi,io->bo", "bi,oi->ob", "bi,hio->bho"])
def test_a_product_is_narrowed(format, equation):
    shape = [{"i": 96, "o": 7, "h": 2}[label] for label in equation[3:].split("-")[0]]
    x, w, value = K.placeholder((None, 96)), noise(*shape), noise(40, 96)
    f = K.function(x, K.einsum(equation, x, K.variable(w)))
    narrow, before, after, [(largest, relative)] = K.quantize_graph(f, format, inputs=value)
    exact, (size, error) = np.einsum(equation, value, w), FORMATS[format]
    assert before == w.nbytes and after < size * before
    assert error / 10 < relative_error(narrow(value), exact) < error
    assert relative == pytest.approx(relative_error(narrow(value), exact), rel=0.01)
    assert largest == pytest.approx(abs(narrow(value) - exact).max(), rel=0.01)
    assert relative_error(f(value), exact) < 1e-6


@pytest.mark.parametrize("format", FORMATS)
def test_a_tied_table_stays_one_tensor(format):
    ids, table = K.placeholder((2, 3), dtype="int32"), K.variable(noise(50, 64))
    rows = K.gather(table, ids)
    f = K.function(ids, [rows, K.dot(K.constant(np.eye(64)), K.transpose(table))])
    value = np.array([[0, 49, 7], [7, 1, 2]])
    narrow, before, after, _ = K.quantize_graph(f, format)
    picked, whole = narrow(value)
    assert after < (FORMATS[format][0] + 0.01) * before
    np.testing.assert_allclose(picked, whole.T[value], rtol=1e-6)
    assert relative_error(picked, noise(50, 64)[value]) < FORMATS[format][1]


def test_fast_math_rounds_the_inputs_of_int4_products():
    x, value = K.placeholder((2, 80, 3)), noise(2, 80, 3)
    y = K.einsum("bit,oi->obt", x, K.variable(noise(5, 80)))
    plain, fast = (
        K.quantize_graph(K.function(x, y, fast_math=flag), "int4").function(value)
        for flag in (False, True)
    )
    assert 1e-3 < relative_error(fast, plain) < 0.01


@pytest.mark.parametrize("value", [np.inf, np.nan, 7e4])
def test_a_weight_that_the_format_cannot_hold_stays(value):
    x, w = K.placeholder((1, 8)), noise(8, 8)
    w[3, 3] = value
    _, before, after, _ = K.quantize_graph(K.function(x, K.dot(x, K.variable(w))), "f16")
    assert after == before


def test_weights_in_a_loop_are_narrowed():
    x, w = K.placeholder((5, 2, 32)), K.variable(noise(32, 32) / 8)
    f = K.function(x, K.foldl(lambda h, step: K.tanh(K.dot(h, w) + step), x))
    narrow, before, after, _ = K.quantize_graph(f, "int8")
    assert after < 0.3 * before
    assert 0 < relative_error(narrow(noise(5, 2, 32)), f(noise(5, 2, 32))) < 0.01


@pytest.mark.parametrize("format", FORMATS)
def test_gradients_flow_through_narrow_weights(format):
    x, value, start = K.placeholder((3, 4)), noise(3, 4), noise(4, 32) / 4
    adapter, frozen = K.variable(start), K.variable(noise(32, 6) / 4)
    f = K.function(x, K.sum(K.tanh(K.dot(K.dot(x, adapter), frozen))))
    narrow = K.quantize_graph(f, format, keep=[adapter]).function
    slope = K.function(x, K.gradients(narrow.outputs, [adapter])[0])(value)

    def loss(weights):
        K.set_value(adapter, weights)
        return narrow(value)

    np.testing.assert_allclose(slope, slopes(loss, start), atol=2e-3)


def test_what_a_function_writes_is_left_alone():
    x, value = K.placeholder((3, 32)), noise(3, 32)
    head, frozen = K.variable(noise(8, 4)), K.variable(noise(32, 8))
    loss = K.mean(K.square(K.dot(K.dot(x, frozen), head)))
    step = K.function(x, loss, [(head, head - 0.005 * K.gradients(loss, [head])[0])])
    narrow, before, after, _ = K.quantize_graph(step, "int8")
    assert before - after == 32 * 8 * 3 - 8 * 4
    losses = [narrow(value) for _ in range(20)]
    assert losses[-1] < losses[0] / 10


def normalized_convnet(data_format):
    is_first = data_format == "channels_first"
    x = K.placeholder((None, 3, 8, 8) if is_first else (None, 8, 8, 3))

    def normalize(h):
        mean, variance, beta, gamma = map(K.variable, noise(4, 8))
        h = K.batch_normalization(h, mean, K.abs(variance) + 1, beta, gamma, 1 if is_first else -1)
        return K.relu(h)

    same = {"padding": "same", "data_format": data_format}
    h = normalize(K.conv2d(x, K.variable(noise(3, 3, 3, 8)), **same))
    h = K.pool2d(h - 1, (3, 3), (2, 2), **same)
    h = h + normalize(K.depthwise_conv2d(h, K.variable(noise(3, 3, 8, 1)), **same))
    return K.function(x, K.dot(K.batch_flatten(h), K.variable(noise(128, 5))))


@pytest.mark.parametrize("data_format", ["channels_first", "channels_last"])
def test_calibration(data_format, tmp_path):
    f = normalized_convnet(data_format)
    value = noise(66, *f.inputs.shape[1:])
    narrow, *_, [(_, error)] = K.quantize_graph(f, "int8", calibration=value, inputs=value)
    assert error == pytest.approx(relative_error(narrow(value), f(value)), rel=0.05)
    weights_alone = K.quantize_graph(f, "int8", inputs=value).errors[0][1]
    assert weights_alone < error < 0.03

    K.save_graph(tmp_path / "net.ktg", narrow)
    text = (tmp_path / "net.ktg").read_text()
    assert text.count("custom_gradient") == 4  # the image, either side of the pool, and the sum
    assert re.search(r"combiner=max .* u8\[", text)
    assert "variable" not in text  # the norms are folded


def test_bad_samples_change_nothing():
    f = normalized_convnet("channels_last")
    for samples, message in [
        (np.full((2, 8, 8, 3), np.nan), "is not finite"),
        (np.zeros((0, 8, 8, 3)), "has no examples"),
        (np.zeros((2, 8, 7, 3)), "must be"),
    ]:
        with pytest.raises(K.Error, match=message):
            K.quantize_graph(f, "int8", calibration=samples)
    with pytest.raises(K.Error, match="calibration goes with int8"):
        K.quantize_graph(f, "int4", calibration=noise(2, 8, 8, 3))


def test_a_copy_keeps_the_names_and_the_bound(tmp_path):
    x, n = K.placeholder((4, 64)), K.placeholder((), dtype="int32")
    outputs = [x @ K.variable(noise(64, 64)), K.dynamic_range(0, n)]
    f = K.function([x, n], outputs, data_max=9, output_names=["logits", "steps"])
    narrow, *_, errors = K.quantize_graph(f, "int8", inputs=[noise(4, 64), 3])
    assert 0 < errors[0][1] < 0.01 and errors[1] == (0, 0)
    assert narrow([noise(4, 64), 3])[1].tolist() == [0, 1, 2]
    K.emit_object(tmp_path / "net", narrow, cpu="native")
    assert "logits" in (tmp_path / "net.h").read_text()


def test_errors_of_outputs_whose_sizes_depend_on_the_weights():
    x, value = K.placeholder((16, 64)), noise(16, 64)
    y = x @ K.variable(noise(64, 64))
    f = K.function(x, [y[y > 0], K.mean(y[y > 0])])
    narrow, *_, errors = K.quantize_graph(f, "int4", inputs=value)
    (kept, mean), (exact_kept, exact_mean) = narrow(value), f(value)
    assert kept.shape != exact_kept.shape and errors[0] == (np.inf, np.inf)
    assert errors[1][0] == pytest.approx(abs(mean - exact_mean), rel=1e-3)


def test_a_copy_takes_the_learning_phase_as_its_original_does():
    x, value = K.placeholder((4, 64)), noise(4, 64)
    y = x @ K.variable(noise(64, 64))
    f = K.function([x, K.learning_phase()], K.in_train_phase(-y, y))
    narrow = K.quantize_graph(f, "int8").function
    for phase in 0, 1:
        assert relative_error(narrow([value, phase]), f([value, phase])) < 0.01
