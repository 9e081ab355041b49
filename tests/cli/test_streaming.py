"""--stream and --block."""

import os
import shlex
import subprocess

import numpy as np
import pytest

import keratin as K

COMMAND = os.path.abspath(os.environ["KERATIN_COMMAND"])

PROGRAM = """
#include "echo.h"
#include <stdio.h>

int main(void) {
    echo *m = echo_open(NULL);
    echo_stream_state state;
    echo_stream_reset(&state);
    float x[10] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10}, y[10];
    for (int t = 0, n = 1; t < 10; t += n++)
        if (echo_stream(m, n, x + t, y + t, &state)) return 1;
    for (int t = 0; t < 10; t++) printf("%g ", y[t]);
}
"""


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    K.clear_session()
    x = K.placeholder([1, None, 1], name="in:0")
    kernel = K.variable(np.float32([100, 1]).reshape(2, 1, 1))
    K.function([x], [K.mean(x)], name="level")
    K.function([x], [K.conv1d(x, kernel, padding="causal", dilation_rate=2)], name="predict")
    K.save_graph("net.ktg")


def keratin(line):
    return subprocess.run([COMMAND, *shlex.split(line)], capture_output=True, text=True)


def test_a_saved_graph_compiles_to_a_stream(tmp_path):
    done = keratin(
        "compile net.ktg -o echo --stream in:0:1 --block ..4 --with-runtime --cpu native"
    )
    assert done.returncode == 0, done.stderr
    (tmp_path / "main.c").write_text(PROGRAM)
    compiler = os.environ.get("CC", "cc")
    subprocess.run([compiler, "main.c", "echo.o", "keratin_rt.c", "-lm"], check=True)
    printed = subprocess.check_output(["./a.out"], text=True)
    assert [*map(int, printed.split())] == [100 * max(x - 2, 0) + x for x in range(1, 11)]


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--block 2", 2, "--block goes with --stream"),
        ("--stream x", 2, "takes INPUT:AXIS"),
        ("--stream in:0:1 --block 0", 2, "with N from 1"),
        ("--stream x:1", 1, "'predict' has no input 'x'; it has in:0"),
        ("--stream in:0:3", 1, "no axis 3"),
        ("--stream in:0:1 -f level", 1, "reduce reduces over time"),
        ("--stream in:0:1 -f other", 1, "no function 'other'"),
    ],
)
def test_refusals(flags, status, message):
    done = keratin(f"inspect net.ktg {flags}")
    assert (done.returncode, message in done.stderr) == (status, True), done.stderr
