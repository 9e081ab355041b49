"""KerasHub's generate(), compiled, on tiny models with random weights."""

import keras
import numpy as np
import pytest
from keras_hub import models, samplers
from numpy.testing import assert_array_equal

TOKENS = np.int32([[5, 9, 2, 0, 0, 0, 0, 0], [7, 1, 3, 8, 4, 0, 0, 0]])
PROMPT = {"token_ids": TOKENS, "padding_mask": TOKENS != 0}


def gpt2():
    return models.GPT2CausalLM(models.GPT2Backbone(50, 2, 2, 16, 32), preprocessor=None)


def llama():
    return models.LlamaCausalLM(models.LlamaBackbone(50, 2, 4, 16, 32, 2), preprocessor=None)


def randomized(model, seed=0):
    random = np.random.default_rng(seed)
    model.set_weights([random.normal(0, 0.5, x.shape) for x in model.get_weights()])
    return model


def greedy_without_a_cache(model):
    tokens = TOKENS.copy()
    for i in range(1, tokens.shape[1]):
        whole = {"token_ids": tokens, "padding_mask": np.ones_like(tokens)}
        best = model.predict_on_batch(whole)[:, i - 1].argmax(-1)
        tokens[:, i] = np.where(TOKENS[:, i], TOKENS[:, i], best)
    return tokens


@pytest.mark.parametrize("make", [gpt2, llama])
def test_greedy_generation_is_traced_once_and_sees_new_weights(make):
    model, calls = make(), []
    model.compile(sampler="greedy")
    inner = model.call_with_cache
    model.call_with_cache = lambda *args, **kwargs: (calls.append(1), inner(*args, **kwargs))[1]
    for seed in range(2):
        calls.clear()
        found = randomized(model, seed).generate(PROMPT, stop_token_ids=None)
        assert_array_equal(found["token_ids"], greedy_without_a_cache(model))
    assert not calls


@pytest.mark.parametrize(
    "sampler",
    [
        lambda: samplers.TopKSampler(5, seed=1),
        lambda: samplers.TopPSampler(0.9, seed=1),
        lambda: samplers.BeamSampler(2),
    ],
    ids=["top_k", "top_p", "beam"],
)
def test_samplers_and_stop_tokens_do_as_they_do_eagerly(sampler):
    keras.utils.set_random_seed(0)
    model, results = randomized(gpt2()), []
    stop = [int(greedy_without_a_cache(model)[0, 4])]
    for run_eagerly in False, True:
        model.compile(sampler=sampler(), run_eagerly=run_eagerly)
        results.append([model.generate(PROMPT, stop_token_ids=stop) for _ in range(2)])
    np.testing.assert_equal(*results)
