"""Exported objects, linked into C programs and compared with the Keras models."""

import os
import subprocess

import keras
import numpy as np
import pytest
from keras import layers
from numpy.testing import assert_allclose, assert_array_equal

import keras_keratin
import keratin

X = np.random.default_rng(0).normal(size=(4, 5, 3)).astype("float32")
LABELS = np.int32([0, 2, 1, 2])

PROGRAM = """
#include "net.h"
#include <stdio.h>

static void show(const float *values, int count) {
    for (int i = 0; i < count; i++) printf("%%.9g ", values[i]);
}

int main(void) {
    float x[] = {%s}, out[64], loss;
    int32_t y[] = {%s};
    net *m = net_open(NULL);
    int status = !m;
    %s
    if (status) puts(net_error(m));
    net_close(m);
    return status;
}
"""


def run_in_c(folder, statements):
    data = (", ".join(map(repr, array.ravel().tolist())) for array in (X, LABELS))
    (folder / "main.c").write_text(PROGRAM % (*data, statements))
    compiler = os.environ.get("CC", "cc")
    subprocess.run([compiler, "main.c", "net.o", "keratin_rt.c", "-lm"], cwd=folder, check=True)
    result = subprocess.run(["./a.out"], cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
    return np.float32(result.stdout.split())


class Gain(layers.Layer):
    def build(self, shape):
        self.gain = self.add_weight(shape[-1:], "ones")

    def call(self, x):
        return keras.ops.tanh(x * self.gain)


def classifier():
    body = [layers.Dense(4, trainable=False), layers.BatchNormalization(), Gain()]
    head = [layers.Flatten(), layers.Dropout(0.3), layers.Dense(3, "softmax", name="head")]
    model = keras.Sequential([keras.Input((5, 3)), *body, *head])
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    return model


def test_training_in_c_with_an_open_batch(tmp_path):
    model = classifier()
    frozen = model.layers[0].get_weights()[0]
    options = {"max_batch_size": 4, "train": True, "with_runtime": True, "cpu": "native"}
    model.export(tmp_path / "net", format="keratin", **options)
    printed = run_in_c(
        tmp_path,
        """for (int rows = 2; rows <= 4; rows++)
               status |= net_train(m, rows, x, y, &loss), show(&loss, 1);
           status |= net_predict(m, 3, x, out), show(out, 9);
           status |= net_save(m, "trained.safetensors");""",
    )
    losses = [model.train_on_batch(X[:rows], LABELS[:rows])[0] for rows in (2, 3, 4)]
    assert_allclose(printed, [*losses, *model.predict_on_batch(X[:3]).ravel()], rtol=1e-4)

    twin = classifier()  # whose layers Keras has numbered differently
    keras_keratin.load_checkpoint(twin, tmp_path / "trained.safetensors")
    assert_array_equal(twin.layers[0].get_weights()[0], frozen)
    for ours, theirs in zip(
        *(m.variables + m.optimizer.variables for m in (twin, model)), strict=True
    ):
        assert_allclose(ours, theirs, atol=1e-5)


def test_a_stateful_rnn_keeps_its_state_in_c(tmp_path):
    model = keras.Sequential([keras.Input((5, 3), batch_size=4), layers.GRU(2, stateful=True)])
    keras_keratin.export(model, tmp_path / "net", with_runtime=True, cpu="native")
    printed = run_in_c(tmp_path, "status |= net_predict(m, x, out), show(out, 8);" * 2)
    first, second = (model.predict_on_batch(X).ravel() for _ in range(2))
    assert not np.allclose(first, second)
    assert_allclose(printed, [*first, *second], atol=1e-5)


def test_the_graph_of_a_model_with_several_inputs_and_outputs(tmp_path):
    a, b = keras.Input((3,), name="a"), keras.Input((1,), dtype="int32", name="b")
    features = a + layers.Embedding(3, 3)(b)[:, 0]
    model = keras.Model([a, b], [layers.Dense(3)(features), layers.Dense(2)(features), features])
    model.compile("sgd", [keras.losses.SparseCategoricalCrossentropy(True), "mse", None])
    keras_keratin.export(model, tmp_path / "new/net", batch_size=4, train=True, cpu="native")

    keratin.clear_session()
    functions = keratin.load_graph(tmp_path / "new/net.ktg")
    assert [x.name for x in functions["predict"].inputs] == ["a", "b"]
    x, y = [X[:, 0], LABELS[:, None]], [LABELS, X[:, 1, :2]]
    assert_allclose(np.hstack(functions["predict"](x)), np.hstack(model(x)), atol=1e-6)
    assert_allclose(functions["train"](x + y)[0], model.train_on_batch(x, [*y, None])[0], 1e-5)


def test_a_checkpoint_of_another_model_changes_nothing(tmp_path):
    def dense(*widths):
        return keras.Sequential([keras.Input((3,)), *[layers.Dense(n) for n in widths]])

    keras_keratin.export(dense(2, 2), tmp_path / "net", cpu="native")
    for model, reason in (
        (dense(2, 4), "'dense_1/.*the model's is"),
        (dense(2), "has no variable 'dense_1/"),
        (dense(2, 2, 2), "no value for the weight 'dense_2/kernel'"),
    ):
        before = model.get_weights()[0]
        with pytest.raises(ValueError, match=reason):
            keras_keratin.load_checkpoint(model, tmp_path / "net.safetensors")
        assert_array_equal(model.get_weights()[0], before)


@pytest.mark.parametrize(
    ("shape", "options", "reason"),
    [
        ((3,), {"batch_size": 1, "max_batch_size": 2}, "not both"),
        ((3,), {"batch_size": 0}, "at least 1"),
        ((3,), {"train": True}, "compiled"),
        ((3,), {"target": "vax"}, "vax"),
        ((None, 3), {}, "input_signature"),
    ],
)
def test_bad_requests_write_nothing(tmp_path, shape, options, reason):
    model = keras.Sequential([keras.Input(shape), layers.Dense(1)])
    with pytest.raises(ValueError, match=reason):
        keras_keratin.export(model, tmp_path / "net", **options)
    assert not [*tmp_path.iterdir()]
