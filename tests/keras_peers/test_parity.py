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


def difference(ours, theirs):
    """The largest among some tensors, relative to the tensor's size, in the 2-norm."""
    pairs = zip(ours, theirs, strict=True)
    return np.max([np.linalg.norm(np.float64(a) - b) / np.linalg.norm(b) for a, b in pairs])


def check(what, ours, theirs, limit):
    print(f" {what} {difference(ours, theirs):.0e} (of {limit:.0e})", end="")
    assert difference(ours, theirs) <= limit, what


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
    """Deep, untrained models magnify rounding. How much shows in a second run of ours, from weights
    that are each a bit or so away. JAX may differ by ten times that."""
    theirs = run_on_jax(name, tmp_path)
    assert theirs[0].std(axis=0).min() > 0.01 * np.abs(theirs[0]).max(), "the input has to matter"
    model, random = cases.application(name), np.random.default_rng(0)
    weights = [*np.load(tmp_path / "weights.npz").values()]

    model.set_weights(weights)
    ours = cases.predict_and_step(model)
    model.set_weights([w * (1 + 2**-23 * random.integers(-1, 2, w.shape)) for w in weights])
    nearby = cases.predict_and_step(model)
    for what, our, their, near in zip(
        ("logits", "loss", "step"), ours, theirs, nearby, strict=True
    ):
        check(what, [our], [their], max(1e-5, 10 * difference([near], [our])))
