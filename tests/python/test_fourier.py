"""The Fourier transforms, against NumPy's."""

import numpy as np

import keratin as K

RANDOM = np.random.default_rng(0)


def assert_near(parts, expected, tolerance):
    error = parts[0] + 1j * parts[1] - expected
    assert np.linalg.norm(error) <= tolerance * np.linalg.norm(expected)


def test_single_precision_keeps_its_accuracy_at_length():
    for length in (48000, 4099):
        x = RANDOM.standard_normal(length).astype("float32")
        assert_near([K.eval(part) for part in K.rfft(x)], np.fft.rfft(x.astype("float64")), 1e-6)


def test_a_length_that_each_call_chooses():
    x = K.placeholder((None, 2), dtype="float64")
    function = K.function([x], K.ifft(x, axis=0))
    for length in (5, 40):
        values = RANDOM.standard_normal((length, 2))
        assert_near(function([values]), np.fft.ifft(values, axis=0), 1e-14)


def test_inverses():
    x, window = RANDOM.standard_normal(30), np.hamming(8)
    np.testing.assert_allclose(K.eval(K.irfft(*K.rfft(x))), x, atol=1e-14)
    spectra = K.stft(x, 8, 2, window, center=True)
    np.testing.assert_allclose(K.eval(K.istft(*spectra, 8, 2, window, center=True)), x, atol=1e-14)
