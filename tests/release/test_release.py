"""What was written against a release, or stored with one, still works.

The folder of each release is never edited. Its graph holds every op that the release had, and its
results are those of that release's interpreter.
"""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

import keratin as K
import public_surface

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ["KERATIN_BUILD"])
RELEASES = pytest.mark.parametrize("release", sorted(HERE.glob("[0-9]*")), ids=lambda p: p.name)
OP_KERNELS = HERE.parents[1] / "samples/op_library/kernels.c"
# What each release's client needs of `keratin compile`.
CLIENT_OPTIONS = {"0.1": ["-f", "train"], "0.2": ["--check-finite"]}


@pytest.fixture(scope="module")
def surface():
    return public_surface.surface(BUILD)


@pytest.fixture(scope="module")
def recorded():
    return dict(line.split(": ", 1) for line in (HERE / "surface.txt").read_text().splitlines())


def test_no_public_name_is_lost_or_changed(surface, recorded):
    broken = {n: was for n, was in recorded.items() if not surface.get(n, "").startswith(was)}
    assert broken == {}


def test_every_public_name_is_recorded(surface, recorded):
    new = {name: now for name, now in surface.items() if recorded.get(name) != now}
    assert new == {}, "add these to surface.txt, which scripts/public_surface.py prints"


def test_the_library_exports_its_headers_and_the_runtime_alone(surface):
    listing = subprocess.check_output(["nm", "-D", "--defined-only", BUILD / "src/libkeratin.so"])
    exported = {line.split()[-1] for line in listing.decode().splitlines()}
    declared = {name[2:] for name, what in surface.items() if name[0] == "c" and " (" in what}
    elsewhere = ("kt_mpi_", "kt_summary_", "kt_rt_", "_")
    assert {name for name in exported ^ declared if not name.startswith(elsewhere)} == set()


def load_functions(release):
    K.clear_session()
    K.load_op_library(os.environ["KERATIN_OP_LIBRARY"])
    return K.load_graph(release / "model.ktg")


@RELEASES
@pytest.mark.parametrize("way", ["interpreter", "jit"])
def test_a_stored_graph_and_checkpoint_give_the_same_results(release, way, monkeypatch):
    monkeypatch.setenv("KERATIN_EVAL", way)
    functions = load_functions(release)
    K.load_checkpoint(release / "checkpoint.safetensors")
    inputs, results = (load_file(release / f"{n}.safetensors") for n in ("inputs", "results"))
    batch = [inputs["x"], inputs["y"]]

    found = {f"every_op/{i}": value for i, value in enumerate(functions["every_op"](batch))}
    found["losses"] = np.array([functions["train"](batch)[0] for _ in results["losses"]])
    assert found.keys() == results.keys()
    for name, value in results.items():
        if value.dtype.kind == "f":
            np.testing.assert_allclose(found[name], value, 1e-5, 1e-6, err_msg=name)
        else:
            np.testing.assert_array_equal(found[name], value, name)


def test_a_stored_gradient_rule_still_applies():
    ruled = load_functions(HERE / "0.2")["ruled"]  # it rounds x, and claims a slope of x * x
    (x,), (rounded,) = ruled.inputs, ruled.outputs
    (first,) = K.gradients(rounded, x)
    (second,) = K.gradients(first, x)
    values = np.float32([[0.25, -1.5, 2, 3]])
    found = K.function([x], [first, second])([values])
    np.testing.assert_array_equal(found, [values * values, 2 * values])


@RELEASES
def test_a_stored_client_builds_and_runs(release, tmp_path):
    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    ops = os.path.abspath(os.environ["KERATIN_OP_LIBRARY"])
    options = ["--op-library", ops, "--dim", "batch=..5", *CLIENT_OPTIONS[release.name]]
    model = [release / "model.ktg", *options]
    run(BUILD / "src/cli/keratin", "compile", *model, "-o", "model", "--cpu", "native")
    flags = ["-std=c11", "-Wall", "-Werror", "-I.", f"-I{public_surface.INCLUDE}"]
    link = [OP_KERNELS, f"-L{BUILD}/src", f"-Wl,-rpath,{BUILD}/src", "-lkeratin", "-lm"]
    shutil.copy(release / "client.c.in", tmp_path / "client.c")
    run("cc", *flags, "client.c", "model.o", *link, "-o", "client")

    slope, *losses = map(float, run("./client", release / "checkpoint.safetensors").split())
    assert slope == pytest.approx(2, abs=1e-3)
    assert losses == pytest.approx(load_file(release / "results.safetensors")["losses"], 1e-5)
