"""The cache of compiled code, across processes."""

import os
import subprocess
import sys

import pytest

import keratin as K

PROGRAM = """
import sys, keratin as K
w = K.variable([float(sys.argv[1])] * 3, name="w")
x = K.placeholder((3,), name="x")
print(K.function([x], K.sum(x * w))([[1, 2, 3]]))
"""


def run(home, weight, **settings):
    """The program's result, and the inode of each entry, which a new write changes."""
    inherited = {
        k: v for k, v in os.environ.items() if k not in ("KERATIN_CACHE", "XDG_CACHE_HOME")
    }
    own = {"HOME": str(home), "KERATIN_EVAL": "jit", "PYTHONPATH": os.path.dirname(K.__path__[0])}
    command = [sys.executable, "-c", PROGRAM, str(weight)]
    output = subprocess.check_output(command, env=inherited | own | settings, cwd=home)
    return float(output), {path: path.stat().st_ino for path in home.rglob("?" * 64)}


def test_a_second_process_uses_the_code_of_the_first_with_its_own_weights(tmp_path):
    first, entries = run(tmp_path, 2)
    assert first == 12
    assert {path.parents[1] for path in entries} == {tmp_path / ".cache/keratin"}
    assert run(tmp_path, 5) == (30, entries)


@pytest.mark.parametrize(
    ("variable", "value", "folders"),
    [
        ("XDG_CACHE_HOME", "{}/mon caché", ["mon caché/keratin"]),
        ("XDG_CACHE_HOME", "relative", [".cache/keratin"]),
        ("KERATIN_CACHE", "{}/named", ["named"]),
        ("KERATIN_CACHE", "off", []),
    ],
)
def test_the_environment_names_the_folder(tmp_path, variable, value, folders):
    result, entries = run(tmp_path, 1, **{variable: value.format(tmp_path)})
    assert result == 6
    assert {path.parents[1] for path in entries} == {tmp_path / folder for folder in folders}
