"""DFT, STFT and the windows, against NumPy."""

import numpy as np
import onnx
import pytest
from onnx_helpers import assert_close, keratin, noise, parse, run


def as_complex(x):
    return x[..., 0] + (1j * x[..., 1] if x.shape[-1] == 2 else 0)


def as_parts(z):
    return np.stack([z.real, z.imag] if np.iscomplexobj(z) else [z], -1).astype("float32")


@pytest.mark.parametrize(
    ("attributes", "parts", "expected"),
    [
        ("inverse = 0", 2, np.fft.fft),
        ("inverse = 1", 2, np.fft.ifft),
        ("inverse = 1", 1, np.fft.ifft),
        ("onesided = 1", 1, np.fft.rfft),
        ("onesided = 1", 2, lambda *given: np.fft.fft(*given)[:18]),
        ("inverse = 1, onesided = 1", 2, np.fft.irfft),
    ],
)
def test_every_kind_of_dft(attributes, parts, expected):
    model = parse(
        f"""g (float[20, batch, {parts}] x) => (float y) <int64 n = {{35}}, int64 axis = {{-3}}> {{
            y = DFT<{attributes}>(x, n, axis)
        }}"""
    )
    x = noise(20, 3, parts)
    assert_close(
        run(model, {"x": x}, "--dim batch=..4"), [as_parts(expected(as_complex(x), 35, 0))]
    )


@pytest.mark.parametrize(("parts", "onesided"), [((), 1), ((1,), 1), ((2,), 0)])
def test_stft_with_an_open_batch_and_signal(parts, onesided):
    window, x = noise(40), noise(2, 75, *parts)
    shape = ", ".join(["batch", "samples", *map(str, parts)])
    model = parse(
        f"""stft (float[{shape}] x) => (float y) <int64 step = {{16}}> {{
            y = STFT<onesided = {onesided}>(x, step, window)
        }}""",
        window=window,
    )
    signal = as_complex(x) if parts else x
    frames = np.stack([signal[:, at : at + 40] for at in (0, 16, 32)], 1)
    expected = as_parts(np.fft.fft(frames * window)[..., : 21 if onesided else 40])
    assert_close(run(model, {"x": x}, "--dim batch=..3 --dim samples=..200"), [expected])


@pytest.mark.parametrize(
    ("opset", "attributes", "alpha", "beta"),
    [(17, "", 25 / 46, 21 / 46), (29, "", 0.54, 0.46), (29, ", alpha = 0.6, beta = 0.3", 0.6, 0.3)],
)
def test_the_hamming_window_follows_its_opset(opset, attributes, alpha, beta):
    model = parse(
        f"""window (float[6] x) => (float y) <int64 n = {{6}}> {{
            w = HammingWindow<periodic = 1 {attributes}>(n)
            y = Add(w, x)
        }}""",
        opset,
    )
    expected = alpha - beta * np.cos(np.arange(6) * np.pi / 3)
    assert_close(run(model, {"x": np.zeros(6, "float32")}), [expected.astype("float32")])


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("DFT(x, zero)", "dft_length must be at least 1"),
        ("STFT(x, zero, , four)", "step must be a plain, positive number"),
        ("STFT(x, four, window, four)", "the lengths of the window and of a frame"),
    ],
)
def test_refusals(node, message):
    text = f"g (float[1, 8, 1] x) => (float y) {{ y = {node} }}"
    onnx.save(parse(text, zero=0, four=4, window=noise(3)), "model.onnx")
    assert message in keratin("inspect model.onnx", status=1)
