"""keratin.kt and keratin.extend, and that the Keras backend needs no more than public names."""

import ast
import inspect
import os
import subprocess
import sys

import numpy as np
import pytest

import keratin as K
from api_reference import ROOT
from keratin import extend, kt
from keratin._call import declaration_of

FUNCTIONS = {name: f for name, f in vars(kt).items() if inspect.isfunction(f)}


def keratin_names(path):
    """The dotted names that a file imports from keratin, or reaches through it."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Attribute):
            yield ast.unparse(node)


def test_the_keras_backend_uses_no_private_name_of_the_binding():
    paths = (ROOT / "python/keras_keratin").rglob("*.py")
    names = {name for path in paths for name in keratin_names(path)}
    assert "keratin.kt" in names
    private = ("keratin._", "keratin.extend._", "keratin.kt._", "extend._", "kt._")
    assert [name for name in names if name.startswith(private) and "__" not in name] == []


def test_each_function_has_the_parameters_that_cffi_reads_in_the_headers():
    assert len(FUNCTIONS) > 300
    for name, function in FUNCTIONS.items():
        declared = declaration_of(name.rstrip("_"))
        parameters = inspect.signature(function).parameters.values()
        positional = [p.name.rstrip("_") for p in parameters if p.kind != p.KEYWORD_ONLY]
        keywords = {p.name.rstrip("_") for p in parameters if p.kind == p.KEYWORD_ONLY}
        plain_options = {key for key, ctype in declared.options.items() if ctype.kind != "pointer"}
        assert positional == declared.positional, name
        assert keywords - {"graph"} <= declared.options.keys(), name
        assert all(key.startswith("reserved") for key in plain_options - keywords - {*positional})


def test_options_are_keywords_and_results_are_tuples():
    mean, variance = kt.moments([[1.0, 3.0]], [1], keep_dims=True)
    assert (K.eval(mean).tolist(), K.eval(variance).tolist()) == ([[2]], [[1]])
    with pytest.raises(K.Error, match="too low"):
        K.eval(kt.assert_(mean, kt.all(mean > 5), "too low"))


def test_mypy_refuses_a_wrong_name_keyword_or_type(tmp_path):
    pytest.importorskip("mypy")
    lines = [
        "from keratin import kt",
        "x = kt.sum([1.0], axis=0)",
        "kt.summ(x)",
        "kt.sum(x, axes=0)",
        "kt.squeeze(x, 'last')",
    ]
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "--follow-imports=silent", "-c", "\n".join(lines)],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.path.dirname(K.__path__[0])},
        capture_output=True,
        text=True,
    )
    errors = [line.split(":")[1] for line in done.stdout.splitlines() if ": error:" in line]
    assert errors == ["3", "4", "5"], done.stdout


def test_two_graphs_share_an_array():
    shared = extend.SharedArray(np.array([1, 2], np.float32))
    first, second = extend.Graph(), extend.Graph()
    w = shared.as_variable(first, "w")
    double = extend.Module(K.function([], [], [(w, w * 2)]))
    read = K.function([], shared.as_variable(second, "w") + 1)
    double([])
    assert (shared.array.tolist(), read().tolist()) == ([2, 4], [3, 5])
    with pytest.raises(K.Error, match="name is taken"):
        shared.as_variable(first, "w")


def test_a_module_refuses_arrays_of_another_type():
    x = K.placeholder((2,))
    module = extend.Module(K.function([x], [x * x]))
    assert module([np.array([2, 3], np.float32)])[0].tolist() == [4, 9]
    for arrays in [], [np.zeros(1, np.float32)], [np.zeros(2, np.float16)]:
        with pytest.raises(K.Error, match="takes arrays of"):
            module(arrays)
