"""Each way of choosing the backend, in a new interpreter."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import keratin
from keras_keratin.src.version import KERAS_VERSION

PACKAGES = Path(keratin.__file__).parents[1]
needs_plugins = pytest.mark.skipif(KERAS_VERSION < (3, 16), reason="Keras 3.15 has no plug-ins")
CHECK = """
assert keras.backend.backend() == "keratin"
assert type(keras.layers.Rescaling(2)(keras.ops.ones(1))).__module__.startswith("keras_keratin")
"""


def run(home, code, **environment):
    """site.addsitedir runs keratin.pth, as an interpreter does once it is installed."""
    start = f"import site, sys; site.addsitedir({str(PACKAGES)!r})\n"
    dropped = "KERAS_BACKEND", "PYTHONDONTWRITEBYTECODE"  # Keras takes seconds to compile
    inherited = {key: value for key, value in os.environ.items() if key not in dropped}
    environment = inherited | {"KERAS_HOME": str(home)} | environment
    command = [sys.executable, "-c", start + code]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def succeeds(result):
    assert result.returncode == 0, result.stderr


def test_by_the_environment_and_then_again_by_set_backend(tmp_path):
    code = f"import keras{CHECK}keras.config.set_backend('keratin'); import keras{CHECK}"
    succeeds(run(tmp_path, code, KERAS_BACKEND="keratin"))


def test_by_keras_json(tmp_path):
    (tmp_path / "keras.json").write_text(json.dumps({"backend": "keratin"}))
    succeeds(run(tmp_path, "import keras" + CHECK))


def test_by_importing_the_package(tmp_path):
    succeeds(run(tmp_path, "import keras_keratin, keras" + CHECK, KERAS_BACKEND="torch"))


def test_another_backend_is_left_alone(tmp_path):
    error = run(tmp_path, "import keras", KERAS_BACKEND="abacus").stderr
    assert "backend : abacus" in error


def posing_as(version):
    return f"""
import types
module = sys.modules["keras.src.version"] = types.ModuleType("version")
module.__version__ = module.version = "{version}"
import keras"""


def test_an_older_keras_is_refused(tmp_path):
    error = run(tmp_path, posing_as("3.14.2"), KERAS_BACKEND="keratin").stderr
    assert "needs Keras 3.15 or later, but this is Keras 3.14.2" in error


@needs_plugins
def test_a_newer_keras_is_tried_with_a_warning(tmp_path):
    result = run(tmp_path, posing_as("3.100.0.dev1") + CHECK, KERAS_BACKEND="keratin")
    succeeds(result)
    assert "but this is Keras 3.100.0.dev1" in result.stderr


@needs_plugins
def test_as_a_plain_plugin_without_the_pth_file(tmp_path):
    code = f"import keras{CHECK}"
    code += "keras.Sequential([keras.Input((1,)), keras.layers.ReLU()]).export('net', 'keratin')"
    settings = {"KERAS_BACKEND": "keratin", "KERAS_ALLOW_UNOFFICIAL_BACKEND": "1"}
    environment = os.environ | settings | {"KERAS_HOME": str(tmp_path), "PYTHONPATH": str(PACKAGES)}
    subprocess.run([sys.executable, "-c", code], env=environment, cwd=tmp_path, check=True)
    assert (tmp_path / "net.o").exists()


def test_the_library_exports_only_its_own_symbols():
    command = ["nm", "--dynamic", "--defined-only", "--format=just-symbols"]
    symbols = subprocess.check_output([*command, PACKAGES / "keratin/libkeratin.so.0"], text=True)
    of_the_linker = {"__bss_start", "_edata", "_end"}
    assert {name[:3] for name in {*symbols.split()} - of_the_linker} == {"kt_"}
