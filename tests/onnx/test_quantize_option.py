"""--quantize and --calibrate"""

import os
import re
import subprocess

import numpy as np
import onnx
import pytest
from onnx_helpers import COMMAND, keratin, noise, parse, run
from safetensors.numpy import load_file

FIRST, SECOND = noise(256, 256) / 16, noise(256, 4) / 16


@pytest.fixture
def model():
    text = """g (float[2,256] x) => (float[2,4] y) {
        a = MatMul(x, first)
        b = Relu(a)
        y = MatMul(b, second)
    }"""
    model = parse(text, first=FIRST, second=SECOND)
    onnx.save(model, "model.onnx")
    np.save("x.npy", noise(2, 256))
    return model


def exact(x):
    return np.maximum(x @ FIRST, 0) @ SECOND


def messages(line):
    done = subprocess.run([COMMAND, *line.split()], capture_output=True, text=True, check=True)
    return done.stderr


@pytest.mark.parametrize(
    ("format", "after"), [("int8", 66.0), ("int4", 40.6), ("f16", 130), ("bf16", 130)]
)
def test_it_tells_the_sizes_and_the_error(model, format, after):
    said = messages(f"run model.onnx x.npy -o y.npy --quantize {format}")
    before, size, percent, largest = map(float, re.findall(r"(?:: |, |of |most )([\d.e-]+)", said))
    error = np.load("y.npy") - exact(noise(2, 256))
    assert before == 260 and size == pytest.approx(after, abs=0.1)
    assert largest == pytest.approx(abs(error).max(), rel=0.02)
    norm = np.linalg.norm(exact(noise(2, 256)))
    assert percent == pytest.approx(100 * np.linalg.norm(error) / norm, rel=0.02)


def test_an_object_holds_only_the_narrow_weights(model):
    assert "output_0 has an error" in messages(
        "compile model.onnx x.npy -o net --quantize int4 --cpu native"
    )
    assert os.path.getsize("net.o") < FIRST.nbytes / 3
    assert "first" not in keratin("inspect model.onnx --quantize int4")


def test_calibration_reads_every_example(model):
    samples = noise(40, 256)
    samples[-2:] *= 4
    np.save("samples.npy", samples)
    (y,) = run(model, {"x": samples[-2:]}, "--quantize int8 --calibrate samples.npy")
    assert abs(y - exact(samples[-2:])).max() < 0.03 * abs(y).max()

    np.save("samples.npy", samples[:3])
    said = keratin("inspect model.onnx --quantize int8 --calibrate samples.npy", 1)
    assert "input 'x' takes 2 examples at a time, but there are 3" in said


def test_a_head_trains_over_narrow_weights(model):
    np.save("target.npy", noise(2, 4))
    training = "--train --loss mse --optimizer sgd --learning-rate 0.01 --trainable second"
    line = f"run model.onnx x.npy target.npy -f train {training} --quantize int8"
    assert "Quantized 1 weight to int8" in messages(f"{line} --save tuned.safetensors")
    h = np.maximum(noise(2, 256) @ FIRST, 0)
    step = 0.01 * h.T @ (2 * (h @ SECOND - noise(2, 4))) / 8
    tuned = load_file("tuned.safetensors")["second"]
    np.testing.assert_allclose(SECOND - tuned, step, atol=0.03 * abs(step).max())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--quantize int3", "--quantize takes int8, int4, f16 or bf16, not 'int3'"),
        ("--quantize int4 --calibrate x.npy", "--calibrate goes with --quantize int8"),
        ("--calibrate x.npy", "--calibrate goes with --quantize int8"),
    ],
)
def test_misuse(model, options, message):
    assert message in keratin(f"inspect model.onnx {options}", 2)


def test_adapters_train_over_int4(model):
    x = noise(64, 256)
    np.savez("data.npz", x=x, target=exact(x) + x[:, :1])
    said = keratin(
        "train model.onnx data.npz -o tuned.onnx --loss mse --lora 2 --quantize int4 --epochs 5"
    )
    losses = [*map(float, re.findall(r"\bloss ([\d.]+)", said))]
    assert losses[-1] < losses[0] / 2


def test_a_batch_norm_is_folded_and_a_stream_is_quantized():
    text = """g (float[1,4,time] x) => (float[1,6,time] y) {
        a = Conv<pads = [2,0]>(x, filters, bias)
        y = BatchNormalization(a, gamma, beta, mean, variance)
    }"""
    bias, gamma, beta, mean = noise(4, 6)
    weights = {"filters": noise(6, 4, 3), "bias": bias, "gamma": gamma, "beta": beta, "mean": mean}
    model, x = parse(text, **weights, variance=abs(noise(6)) + 1), noise(1, 4, 37)
    np.save("x.npy", x)
    (exact,), (y,) = run(model, {"x": x}), run(model, {"x": x}, "--quantize int8 --calibrate x.npy")
    assert 0 < np.linalg.norm(y - exact) < 0.02 * np.linalg.norm(exact)

    line = "inspect model.onnx --dim time=..64 --stream x:2 --quantize int8 --calibrate x.npy"
    assert "Function stream" in keratin(line)
    assert "408 B before, 120 B after" in messages(line)  # the steps, a scale and a shift
