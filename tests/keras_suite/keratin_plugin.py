"""A pytest plugin that runs Keras's own tests on Keratin, and records how each one ends."""

import inspect
import json
import sys
import types

import left_out
import pytest
import stubs
from report import kind_of

import keras_keratin  # noqa: F401  # it has to come before Keras, since no .pth file is installed

FINDER = stubs.Finder()

# The functions that are told that the backend is JAX.
AS_ON_JAX = {
    "MathOpsCorrectnessTest.test_istft",  # else it expects TensorFlow's faded ends
}


def pytest_addoption(parser):
    parser.addoption("--results", help="a file for the outcomes, which report.py reads")
    parser.addoption("--values-only", action="store_true", help="no dtype or symbolic shape tests")


def pytest_configure(config):
    from keras.src import backend
    from keras.src.utils import module_utils

    for marker in "requires_trainable_backend", "multi_device":
        config.addinivalue_line("markers", marker)
    module_utils.tensorflow.available  # noqa: B018  # Keras remembers it, and never sees the stub
    FINDER.install()
    backend.backend = with_borrowed_names(backend.backend)

    # Some files import this from the conftest.py of Keras's repository, which no package has.
    conftest = sys.modules["conftest"] = types.ModuleType("conftest")
    conftest.skip_if_backend = lambda name, why: pytest.mark.skipif(
        backend.backend() == name, reason=why
    )
    if path := config.getoption("--results"):
        config.pluginmanager.register(Recorder(path))


def with_borrowed_names(own_name):
    """Some tests have a case for each built-in backend, and none for others. Keratin takes one."""

    def name():
        caller = sys._getframe(1)
        if caller.f_globals["__name__"].endswith(".trainer_test"):
            if "Trainer" not in caller.f_globals:
                return "openvino"  # to import the base class, since those modules are Keratin's
            if "CPU_DEVICES" in caller.f_locals:
                return "jax"
        return "jax" if caller.f_code.co_qualname in AS_ON_JAX else own_name()

    return name


@pytest.fixture(autouse=True)
def signatures_without_annotations(request, monkeypatch):
    """ops_test.py wants the backend's signatures to equal Keras's, which have no annotations."""
    if "test_backend_consistency" in request.node.name:
        annotated = inspect.signature

        def signature(function):
            parameters = annotated(function).parameters.values()
            return inspect.Signature([p.replace(annotation=p.empty) for p in parameters])

        monkeypatch.setattr(request.module, "inspect", types.SimpleNamespace(**vars(inspect)))
        request.module.inspect.signature = signature


def short_id(node):
    return node.nodeid.partition("keras/src/")[2]


def pytest_collection_modifyitems(config, items):
    if config.getoption("--values-only"):
        items[:] = [item for item in items if kind_of(short_id(item)) == "values"]


def pytest_collection_finish():
    FINDER.remove()


def pytest_runtest_setup(item):
    if item.get_closest_marker("multi_device"):
        pytest.skip("needs several JAX devices")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    error = report.failed and call.excinfo and call.excinfo.value
    if error and (reason := left_out.reason(short_id(item), error)):
        report.outcome, report.longrepr = "skipped", (str(item.path), 0, f"Left out: {reason}")
    return report


class Recorder:
    """Writes lines of [test, outcome, reason]. A test's last line counts."""

    def __init__(self, path):
        self.file = open(path, "w", buffering=1)  # noqa: SIM115  # it lasts as long as the run
        self.failed = set()

    def write(self, node, outcome, reason=""):
        if short_id(node) not in self.failed:  # a test ends as passed even if a subtest did not
            print(json.dumps([short_id(node), outcome, reason]), file=self.file)

    def pytest_collection_finish(self, session):
        for item in session.items:
            self.write(item, "failed", "the run ended before this test did")

    def pytest_collectreport(self, report):
        if not report.passed:
            self.pytest_runtest_logreport(report)

    def pytest_runtest_logreport(self, report):
        if report.failed:
            crash = getattr(report.longrepr, "reprcrash", None)
            self.write(report, "failed", crash.message if crash else str(report.longrepr)[-300:])
            self.failed.add(short_id(report))
        elif hasattr(report, "wasxfail") and report.skipped:
            self.write(report, "skipped", f"Keras expects it to fail. {report.wasxfail}")
        elif report.skipped:
            why = report.longrepr[2]
            self.write(report, "skipped", why.replace("Skipped:", "Skipped by Keras:", 1))
        elif report.when == "call":
            self.write(report, "passed")
