"""The function that --train adds, against gradients worked out by hand."""

import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_helpers import assert_close, keratin, noise, parse, run
from safetensors.numpy import load_file

X, W, B = noise(5, 4), noise(3, 4), noise(3)
LOGITS = X @ W.T + B
SHARES = np.exp(LOGITS) / np.exp(LOGITS).sum(1, keepdims=True)
CHANCES = 1 / (1 + np.exp(-LOGITS))
CLASSES = np.int32([0, 2, 1, 1, 0])
HOT = np.eye(3, dtype="float32")[CLASSES]
ENTROPY = -np.log((SHARES * HOT).sum(1)).mean()
BINARY = -np.log(np.where(HOT, CHANCES, 1 - CHANCES)).mean()


def dense(ending="Identity"):
    text = f"""f (float[batch, 4] x) => (float y) <float unit = {{1}}> {{
        p = Gemm<transB = 1>(x, weight, bias)  s = Mul(p, unit)  e = {ending}(s)
        c = Cast<to = 1>(e)  y = Flatten(c)
    }}"""
    return parse(text, weight=W, bias=B)


@pytest.mark.parametrize(
    ("ending", "name", "target", "loss", "by_logits"),
    [
        ("Identity", "sparse_categorical_crossentropy", CLASSES, ENTROPY, (SHARES - HOT) / 5),
        ("Softmax", "categorical_crossentropy", HOT, ENTROPY, (SHARES - HOT) / 5),
        ("Sigmoid", "binary_crossentropy", HOT, BINARY, (CHANCES - HOT) / 15),
        ("Identity", "mse", HOT, np.square(LOGITS - HOT).mean(), 2 * (LOGITS - HOT) / 15),
        ("Identity", "mae", HOT, np.abs(LOGITS - HOT).mean(), np.sign(LOGITS - HOT) / 15),
    ],
)
def test_a_step_descends_the_loss(ending, name, target, loss, by_logits):
    options = f"--train --loss {name} --optimizer sgd --learning-rate 0.5"
    options += " -f train --save step.safetensors"
    assert_close(run(dense(ending), {"x": X, "target": target}, options), [loss])
    after = load_file("step.safetensors")
    assert "unit" not in after
    assert_close(
        [after["weight"], after["bias"]], [W - by_logits.T @ X / 2, B - by_logits.sum(0) / 2]
    )


def test_an_object_trains_just_the_matching_variables():
    onnx.save(dense(), "model.onnx")
    keratin(
        "compile model.onnx -o net --dim batch=1 --cpu native --with-runtime "
        "--train --loss mse --optimizer adam --trainable 'b*'"
    )
    Path("main.c").write_text(
        """#include "net.h"
        int main(void) {
            net *m = net_open(NULL);
            float x[4] = {0}, target[3] = {9, 9, -9}, loss;
            return net_train(m, x, target, &loss) || net_save(m, "step.safetensors");
        }"""
    )
    subprocess.run("cc main.c net.o keratin_rt.c -lm && ./a.out", shell=True, check=True)
    after = load_file("step.safetensors")
    np.testing.assert_array_equal(after["weight"], W)
    np.testing.assert_allclose(after["bias"] - B, [1e-3, 1e-3, -1e-3], rtol=1e-3)


def test_an_object_is_steered_through_its_header():
    onnx.save(dense(), "model.onnx")
    keratin(
        "compile model.onnx -o net --dim batch=1 --cpu native --with-runtime "
        "--train --loss mse --optimizer sgd --check-finite"
    )
    Path("main.c").write_text(
        """#include "net.h"
        #include <math.h>
        #include <stdio.h>
        int main(void) {
            net *m = net_open(NULL);
            float x[4] = {0}, bias[3] = {0}, target[3] = {1, 2, 4}, loss, after;
            int status = net_set_f32(m, "bias", bias, 3) || net_set_learning_rate(m, 0.75) ||
                net_train(m, (float[4]){INFINITY}, target, &loss) != KT_ERROR_CHECK ||
                net_train(m, x, target, &loss) || net_evaluate(m, x, target, &after) ||
                net_get_f32(m, "bias", bias, 3);
            printf("%g %g %g %g %g", loss, after, bias[0], bias[1], bias[2]);
            return status;
        }"""
    )
    printed = subprocess.check_output("cc main.c net.o keratin_rt.c -lm && ./a.out", shell=True)
    assert printed == b"7 1.75 0.5 1 2"


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--train", 2, "needs --loss, with one of sparse_categorical_crossentropy"),
        ("--loss mse", 2, "go with --train"),
        ("--train --loss mse --optimizer lion", 2, "not 'lion'"),
        ("--train --loss mse --output-is logits", 2, "goes with --train and a cross-entropy"),
        ("--output-is logits", 2, "goes with --train and a cross-entropy"),
        ("--train --loss binary_crossentropy --output-is odds", 2, "probabilities, not 'odds'"),
        ("--train --loss mse --learning-rate 0", 2, "a number above 0"),
        ("--train --loss mse --trainable head.*", 1, "no trainable variable matches 'head.*'"),
    ],
)
def test_a_wrong_request_is_explained(options, status, message):
    onnx.save(dense(), "model.onnx")
    assert message in keratin(f"inspect model.onnx {options}", status)
