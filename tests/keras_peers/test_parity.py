"""The same weights and batches on this backend and on JAX's."""

import os
import subprocess
import sys

import cases
import keras
import numpy as np
import pytest

import keras_keratin
import keratin


def run_on_jax(name, folder):
    command = [sys.executable, cases.__file__, name, folder]
    subprocess.run(command, env=os.environ | {"KERAS_BACKEND": "jax"}, check=True)
    return [*np.load(folder / "results.npz").values()]


def check(what, ours, theirs, limit):
    """The difference is relative to the size of the tensor, in the 2-norm."""
    pairs = zip(ours, theirs, strict=True)
    difference = np.max([np.linalg.norm(np.float64(a) - b) / np.linalg.norm(b) for a, b in pairs])
    print(f" {what} {difference:.0e}", end="")
    assert difference <= limit, what


@pytest.mark.parametrize("name", cases.MODELS)
def test_twenty_steps_of_a_model_that_jax_saved(name, tmp_path):
    predictions, losses, *weights = run_on_jax(name, tmp_path)
    model = keras.saving.load_model(tmp_path / "model.keras")

    keras_keratin.export(model, tmp_path / "net", max_batch_size=64, cpu="native")
    keratin.clear_session()
    exported = keratin.load_graph(tmp_path / "net.ktg")["predict"]
    check("exported", exported(cases.data_for(model, cases.BATCH)[:1]), [predictions], 1e-6)

    our_losses, *our_weights = cases.train(model)
    check("losses", our_losses, losses, 1e-5)
    check("weights", our_weights, weights, 1e-4)


@pytest.mark.parametrize("name", cases.APPLICATIONS)
def test_an_application(name, tmp_path):
    logits, loss, change = run_on_jax(name, tmp_path)
    assert logits.std(axis=0).min() > 0.01 * np.abs(logits).max(), "the input has to matter"
    model = cases.application(name)
    model.set_weights([*np.load(tmp_path / "weights.npz").values()])

    our_logits, our_loss, our_change = cases.predict_and_step(model)
    check("logits", [our_logits], [logits], 1e-3)
    check("loss", [our_loss], [loss], 1e-3)
    check("step", [our_change], [change], 5e-2)
