"""Custom gradients written in Python, through a .ktg file."""

import numpy as np
import pytest

import keratin as K


def gradient_after_saving(path, function, x, **options):
    K.clear_session()
    given = K.placeholder(np.shape(x), name="x")
    K.save_graph(path / "f.ktg", K.function([given], [K.sum(function(given))], name="f"), **options)
    K.clear_session()
    loaded = K.load_graph(path / "f.ktg")["f"]
    return K.function(loaded.inputs, K.gradients(loaded.outputs[0], loaded.inputs))([x])[0]


@K.custom_gradient
def rounded(x):
    slope = K.cos(x)  # which only the rule reads
    return K.round(x), lambda dy: dy * slope


def test_a_rule_in_a_loop_reads_the_values_of_its_step(tmp_path):
    def total(x):
        return K.scan(lambda carry, step: (carry + rounded(2 * step), carry), x[0] * 0, x)[0]

    x = np.float32([0.3, 1.2, -0.7])
    np.testing.assert_allclose(gradient_after_saving(tmp_path, total, x), 2 * np.cos(2 * x), 1e-6)


def test_a_rule_that_raises_costs_neither_the_save_nor_other_rules(tmp_path):
    @K.custom_gradient
    def unfinished(x):
        def rule(dy):
            raise NotImplementedError

        return x, rule

    def both(x):
        return K.stop_gradient(unfinished(x)) + rounded(x) + K.stop_gradient(unfinished(x))

    np.testing.assert_allclose(gradient_after_saving(tmp_path, both, [1.0]), np.cos(1), 1e-6)
    with pytest.raises(K.Error, match="has no rule"):
        gradient_after_saving(tmp_path, unfinished, [1.0])


def test_the_rules_may_be_left_out(tmp_path):
    with pytest.raises(K.Error, match="has no rule"):
        gradient_after_saving(tmp_path, rounded, [1.0], no_gradient_rules=True)
