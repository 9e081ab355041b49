"""Graphs and checkpoints in files, and the safetensors package on the other side."""

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import keratin as K

DTYPES = [np.dtype(code).name for code in "?bhiqBHIQefd"]


def test_the_safetensors_package_reads_and_writes_checkpoints(tmp_path):
    values = {f'{d} "é😀\\\n': np.arange(6).reshape(2, 3).astype(d) for d in DTYPES}
    values |= {"scalar": np.array(2.5), "empty": np.zeros((0, 3), "int8")}
    variables = {name: K.variable(v, v.dtype, name) for name, v in values.items()}
    K.save_checkpoint(tmp_path / "ours.safetensors")
    read = load_file(tmp_path / "ours.safetensors")
    assert read.keys() == values.keys()
    for name, value in values.items():
        np.testing.assert_array_equal(read[name], value, strict=True)

    changed = {name: np.array(5 - v.astype("int64"), v.dtype) for name, v in values.items()}
    save_file(changed, tmp_path / "theirs.safetensors", metadata={"format": "np"})
    K.load_checkpoint(tmp_path / "theirs.safetensors")
    for name, value in changed.items():
        np.testing.assert_array_equal(K.eval(variables[name]), value, strict=True)


def test_a_checkpoint_that_does_not_fit_changes_nothing(tmp_path):
    a, path = K.variable([1], name="a"), tmp_path / "c.safetensors"
    save_file({"a": np.ones(1, "float32") * 2, "b": np.ones(1, "float32")}, path)
    with pytest.raises(K.Error, match="tensor 'b'"):
        K.load_checkpoint(path)
    assert K.eval(a) == [1]
    K.load_checkpoint(path, ignore_extra=True)
    assert K.eval(a) == [2]


def test_a_loaded_graph_goes_on_as_the_saved_one_does(tmp_path):
    x = K.placeholder([None, None, None, 2], name="x")
    kernel = K.random_normal_variable([3, 3, 2, 4], 0, 1, name="kernel")
    y = K.pool2d(K.conv2d(x, kernel, (2, 2), "same"), (2, 2), (2, 2))
    loss = K.mean(K.square(K.dropout(y, 0.5)))
    train = K.function([x], [loss], K.adam(loss), name="train", training=True)
    images = np.random.default_rng(0).normal(size=(2, 9, 7, 2))
    train([images])
    K.save_graph(tmp_path / "net.ktg")
    with pytest.raises(K.Error, match="already has a variable"):
        K.load_graph(tmp_path / "net.ktg")

    K.clear_session()
    loaded = K.load_graph(tmp_path / "net.ktg")
    assert [loaded["train"]([images]) for _ in range(3)] == [train([images]) for _ in range(3)]
    assert [v.name for v in K.trainable_variables()] == ["kernel"]
    assert len(K.variables()) > 3

    # New names keep clear of those in the file.
    other = K.placeholder([None])
    assert other.dims[0] not in loaded["train"].inputs[0].dims
    assert K.function([other], [other], name="train").name == "train_1"
