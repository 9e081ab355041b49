"""The `stream` function of an export, against the model on whole sequences."""

import os
import subprocess

import keras
import numpy as np
import pytest
from keras import layers
from numpy.testing import assert_allclose

import keras_keratin

X = np.random.default_rng(0).normal(size=(1, 30, 2)).astype("float32")

PROGRAM = """
#include "net.h"
#include <stdio.h>

int main(void) {
    float x[] = {%s}, y[30], loss;
    net *m = net_open(NULL);
    net_stream_state state;
    net_stream_reset(&state);
    int status = 0;
    %s
    for (int t = 0; t < 30; t++) printf("%%.9g ", y[t]);
    net_close(m);
    return status;
}
"""


def run_in_c(model, folder, statements, **options):
    keras_keratin.export(model, folder / "net", with_runtime=True, cpu="native", **options)
    (folder / "main.c").write_text(PROGRAM % (", ".join(map(repr, X.ravel().tolist())), statements))
    compiler = os.environ.get("CC", "cc")
    subprocess.run([compiler, "main.c", "net.o", "keratin_rt.c", "-lm"], cwd=folder, check=True)
    return np.float32(subprocess.check_output(["./a.out"], cwd=folder, text=True).split())


def wavenet(length, *head):
    inputs = keras.Input((length, 2))
    x = layers.Conv1D(4, 1)(inputs)
    for dilation in 1, 4:
        causal = {"padding": "causal", "dilation_rate": dilation, "bias_initializer": "ones"}
        filters, gates = (layers.Conv1D(4, 2, activation=f, **causal) for f in ("tanh", "sigmoid"))
        x = x + layers.Dense(4)(filters(x) * gates(x))
    for layer in head:
        x = layer(x)
    return keras.Model(inputs, layers.Dense(1)(x))


def test_open_blocks_of_a_model_of_any_length(tmp_path):
    norms = layers.BatchNormalization(), layers.LayerNormalization(), layers.Dropout(0.5)
    model = wavenet(None, *norms, layers.LSTM(3, return_sequences=True))
    calls = """for (int t = 0, n = 4; t < 30; t += n++)
                   status |= net_stream(m, n, x + 2 * t, y + t, &state);"""
    streamed = run_in_c(model, tmp_path, calls, max_block_size=8)
    assert_allclose(streamed, model.predict_on_batch(X).ravel(), rtol=1e-4, atol=1e-5)


def test_an_object_streams_what_it_has_learned(tmp_path):
    model = wavenet(30)
    model.compile(keras.optimizers.SGD(0.1), "mse")
    calls = """status |= net_train(m, x, x, &loss);
               for (int t = 0; t < 30; t++) status |= net_stream(m, x + 2 * t, y + t, &state);"""
    streamed = run_in_c(model, tmp_path, calls, block_size=1, train=True)
    model.train_on_batch(X, X.ravel()[:30].reshape(1, 30, 1))
    assert_allclose(streamed, model.predict_on_batch(X).ravel(), rtol=1e-4, atol=1e-5)


def test_a_layer_that_looks_ahead_is_named(tmp_path):
    model = wavenet(30, layers.Conv1D(2, 3, padding="same", name="centred"))
    with pytest.raises(ValueError, match=r"centred': windows looks 1 ahead"):
        keras_keratin.export(model, tmp_path / "net", block_size=1)
    with pytest.raises(ValueError, match="not both"):
        keras_keratin.export(model, tmp_path / "net", block_size=1, max_block_size=2)
    assert [*tmp_path.iterdir()] == []
