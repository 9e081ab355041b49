"""A checkpoint fits every copy of its model, whatever names Keras made up for each."""

import keras
import numpy as np
import pytest
from keras import layers
from numpy.testing import assert_array_equal
from safetensors.numpy import load_file, save_file

import keras_keratin
from keras_keratin.src.checkpoint import named_variables


class Gate(layers.Layer):
    """Names its parts after itself."""

    def build(self, shape):
        self.scale = self.add_weight(shape[-1:], name=f"{self.name}_scale")
        self.dense = layers.Dense(shape[-1], name=f"{self.name}_dense")
        self.dense.build(shape)

    def compute_output_shape(self, shape):
        return shape

    def call(self, x):
        return self.dense(x) * self.scale


def both_ways():
    return [layers.Bidirectional(layers.GRU(2, return_sequences=True)) for _ in range(2)]


def own_backward_layer():
    backward = layers.LSTM(2, go_backwards=True)
    return [layers.Bidirectional(layers.RNN(layers.LSTMCell(2)), backward_layer=backward)]


def gates():
    return [Gate(), layers.TimeDistributed(Gate()), keras.Sequential([Gate(), Gate()])]


def named_after_siblings():
    firsts = [layers.Dense(2) for _ in range(11)]
    return [x for first in firsts for x in (first, layers.Dense(2, name=f"after_{first.name}"))]


def model_of(parts):
    return keras.Sequential([keras.Input((3, 2)), *parts])


def save(model, path, rename=lambda name: name):
    save_file({rename(name): np.array(x) for name, x in named_variables(model).items()}, path)


def assert_same_weights(first, second):
    for ours, theirs in zip(first.get_weights(), second.get_weights(), strict=True):
        assert_array_equal(ours, theirs)


@pytest.mark.parametrize("parts", [both_ways, own_backward_layer, gates, named_after_siblings])
def test_each_copy_loads_the_other(parts, tmp_path):
    keras.backend.clear_session()
    copies = [model_of(parts()) for _ in range(3)]
    assert all(model.built for model in copies)
    for source, target in (0, 1), (2, 0):
        save(copies[source], tmp_path / "net.safetensors")
        keras_keratin.load_checkpoint(copies[target], tmp_path / "net.safetensors")
        assert_same_weights(copies[source], copies[target])


def test_an_export_names_the_directions_without_numbers(tmp_path):
    keras_keratin.export(model_of(both_ways()), tmp_path / "net", cpu="native")
    assert "bidirectional_1/backward_gru/gru_cell/bias" in load_file(tmp_path / "net.safetensors")


def test_the_numbered_directions_of_the_first_release_load(tmp_path):
    first, second = model_of(both_ways()), model_of(both_ways())
    save(first, tmp_path / "net.safetensors", lambda name: name.replace("ward_gru", "ward_gru_17"))
    keras_keratin.load_checkpoint(second, tmp_path / "net.safetensors")
    assert_same_weights(first, second)


def test_the_number_in_a_chosen_name_counts(tmp_path):
    save(model_of([layers.Dense(2, name="head_1")]), tmp_path / "net.safetensors")
    other = model_of([layers.Dense(2, name="head_2")])
    with pytest.raises(ValueError, match="no variable 'head_1/"):
        keras_keratin.load_checkpoint(other, tmp_path / "net.safetensors")


def test_an_unknown_option_is_named_and_writes_nothing(tmp_path):
    with pytest.raises(TypeError, match="max_batchsize"):
        keras_keratin.export(model_of([layers.Dense(1)]), tmp_path / "net", max_batchsize=8)
    assert [*tmp_path.iterdir()] == []
