"""The loop of `keratin train`, on a linear model whose steps NumPy can make too."""

import re
import shlex
import signal
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_helpers import COMMAND, assert_close, keratin, noise, parse
from safetensors.numpy import load_file, save_file

X, Y, W = noise(11, 4), noise(11, 3), noise(4, 3)
TRAIN = "train model.onnx data.npz -o out.safetensors"
SGD = f"{TRAIN} --loss mse --optimizer sgd --learning-rate 0.1"


def save_model(batch="batch", nodes="y = MatMul(x, w)", **more):
    text = f"f (float[{batch}, 4] x) => (float[{batch}, 3] y) {{ {nodes} }}"
    onnx.save(parse(text, w=W, **more), "model.onnx")


@pytest.fixture(autouse=True)
def files(in_scratch_folder):
    save_model()
    np.savez("data.npz", x=X.astype("float64"), target=Y)


def descend(batches, rates=None):
    w = W
    for step, rows in enumerate(batches):
        error = X[rows] @ w - Y[rows]
        w = w - np.float32(rates[step] if rates else 0.1) * 2 * X[rows].T @ error / error.size
    return w


def result():
    return load_file("out.safetensors")["w"]


def figure(name, report):
    return float(re.findall(rf" {name} (\S+)", report)[-1])


@pytest.mark.parametrize(("batch", "last"), [("batch", [8, 9, 10]), (4, [8, 9, 10, 0])])
def test_the_last_batch_is_short_or_filled_and_validation_is_exact(batch, last):
    save_model(batch)
    save_file({"x": X[:7], "target": Y[:7]}, "held.safetensors")
    report = keratin(f"{SGD} --no-shuffle --epochs 2 --batch-size 4 --validation held.safetensors")
    w = descend([[0, 1, 2, 3], [4, 5, 6, 7], last] * 2)
    assert_close([result()], [w])
    assert figure("val_loss", report) == pytest.approx(np.square(X @ w - Y)[:7].mean(), 1e-3)
    assert not Path("out.safetensors.resume").exists()


def test_a_schedule_rises_and_falls():
    keratin(f"{SGD} --no-shuffle --batch-size 1 --schedule linear")
    rates = [0.05, *(0.01 * left for left in range(10, 0, -1))]
    assert_close([result()], [descend([[row] for row in range(11)], rates)])
    assert load_file("out.safetensors")["sgd/learning_rate"] == 0.1


def visits(options):
    """With one-hot rows, a weight is the sum of the rates at which its row came."""
    text = "f (float[batch, 20] x) => (float[batch, 1] y) { y = MatMul(x, w) }"
    onnx.save(parse(text, w=np.zeros((20, 1), "float32")), "model.onnx")
    np.savez("data.npz", x=np.eye(20), target=np.full(20, 100))
    keratin(f"{TRAIN} --loss mae --optimizer sgd --learning-rate 1 --batch-size 1 {options}")
    return result()[:, 0]


def test_every_epoch_takes_each_row_once_and_never_a_held_one():
    counts = visits("--epochs 3 --validation-split 0.25")
    assert sorted(counts) == [0] * 5 + [3] * 15
    assert counts[-5:].any()


def test_the_order_follows_the_seed_and_the_epoch():
    def order(options):  # a falling rate marks each row with its place
        return np.argsort(visits(f"--schedule linear {options}")).tolist()

    assert order("--seed 1") == order("--seed 1") != order("--seed 2")
    twice = visits("--schedule linear --epochs 2 --no-shuffle")
    assert sorted(twice) != pytest.approx(sorted(visits("--schedule linear --epochs 2")))


def test_batches_weigh_by_their_counted_labels():
    labels = np.int64([0, -1, -1, -1, 1, 2, 0, 1, -1, -1, -1])
    np.savez("data.npz", x=X, target=labels[:, None])
    options = "--ignore-label -1 --batch-size 4 --validation data.npz"
    report = keratin(f"{TRAIN} --loss sparse_categorical_crossentropy {options}")
    logits, labels = (X @ result())[labels >= 0], labels[labels >= 0]
    losses = np.log(np.exp(logits).sum(1)) - logits[range(5), labels]
    assert figure("val_loss", report) == pytest.approx(losses.mean(), 1e-3)
    assert figure("val_accuracy", report) == np.mean(logits.argmax(1) == labels)


def interrupt(line, number):
    """The pipe fills unless it is read, so the run cannot end before the signal."""
    with subprocess.Popen([COMMAND, *shlex.split(line)], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.readline()
        process.send_signal(number)
        process.stdout.read()
    assert process.returncode == -number


def test_an_interrupted_run_resumes_to_the_same_bits():
    nodes = "d = Dropout(x, ratio, on)  y = MatMul(d, w)"
    save_model(nodes=nodes, ratio=np.float32(0.25), on=True)
    line = f"{TRAIN} --loss mse --epochs 4000 --batch-size 2 --validation-split 0.3 --seed 5"
    line += " --schedule linear"
    whole = keratin(line), Path("out.safetensors").read_bytes()
    Path("out.safetensors").unlink()

    interrupt(line, signal.SIGINT)
    assert not Path("out.safetensors").exists()
    assert "other data or other options" in keratin(line.replace("seed 5", "seed 6"), 1)
    assert "other data or other options" in keratin(line.replace("mse", "mae"), 1)
    assert "other data or other options" in keratin(f"{line} --quantize f16", 1)
    report = keratin(line)
    assert "epoch 1/" not in report and whole[0].endswith(report.split("\n", 1)[1])
    assert Path("out.safetensors").read_bytes() == whole[1]


@pytest.mark.parametrize("change", ["--ignore-label 0", "--trainable w", "--optimizer adamw"])
def test_a_run_does_not_resume_under_another_option(change):
    save_model(nodes="p = MatMul(x, w)  y = Add(p, b)", b=noise(3))
    np.savez("data.npz", x=X, target=np.arange(len(X)) % 3)
    line = f"{TRAIN} --loss sparse_categorical_crossentropy --epochs 8000"
    if "--trainable" in change:
        line += " --optimizer sgd"  # which has no slots that name the weights
    interrupt(line, signal.SIGINT)
    assert "other data or other options" in keratin(f"{line} {change}", 1)


def test_tensorboard_reads_the_log():
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    report = keratin(f"{SGD} --epochs 2 --batch-size 4 --validation data.npz --log-dir logs")
    log = events.EventAccumulator("logs").Reload()
    assert [point.step for point in log.Scalars("batch_loss")] == [1, 2, 3, 4, 5, 6]
    assert log.Scalars("val_loss")[1].value == pytest.approx(figure("val_loss", report), 1e-3)


def test_a_checkpoint_goes_on_at_a_new_rate():
    keratin(f"{SGD} --no-shuffle")
    keratin(f"{SGD} --no-shuffle --weights out.safetensors".replace("0.1", "0.2"))
    assert_close([result()], [descend([range(11)] * 2, [0.1, 0.2])])


@pytest.mark.parametrize(
    ("data", "options", "status", "message"),
    [
        ({"x": X}, "", 1, "'data.npz' has no tensor 'target'"),
        ({"x": X, "target": Y[:5]}, "", 1, "'target' has 5 rows, but 'x' has 11"),
        ({"x": X, "target": X}, "", 1, "shape [11,4], but its rows must be those of f32[batch,3]"),
        ({"x": X[:0], "target": Y[:0]}, "", 1, "'x' has no examples"),
        ({"x": X * np.nan, "target": Y}, "", 1, "not finite on batch 1 of epoch 1"),
        (None, "--dim batch=2 --batch-size 4", 1, "fixes the batch size at 2"),
        (None, "--validation-split 0.01", 1, "leaves none for validation"),
        (None, "--validation-split 1", 2, "between 0 and 1"),
        (None, "--epochs 0", 2, "a whole number from 1"),
        (None, "--schedule steps", 2, "constant or linear"),
    ],
)
def test_a_wrong_run_is_explained_and_writes_nothing(data, options, status, message):
    if data:
        np.savez("data.npz", **data)
    assert message in keratin(f"{SGD} {options}", status)
    assert not [*Path().glob("out*")]


@pytest.mark.parametrize(
    ("out", "message"),
    [("model.onnx", "is the model"), ("absent/out.onnx", "No such file"), (".", "regular file")],
)
def test_the_place_to_write_is_checked_first(out, message):
    assert message in keratin(f"train model.onnx data.npz --loss mse -o {out}", 1)
