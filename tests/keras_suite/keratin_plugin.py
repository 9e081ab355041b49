"""A pytest plugin that lets Keras's own tests run on Keratin, without TensorFlow."""

import sys
from unittest import mock

import pytest

import keras_keratin  # noqa: F401  # it has to come before Keras, since no .pth file is installed


class UsesTensorFlow(ImportError):
    pass


class TensorFlowStub(mock.MagicMock):
    """Stands in while the test files are imported. A test that then calls it is left out."""

    collecting = True

    def __call__(self, *args, **kwargs):
        if not TensorFlowStub.collecting:
            raise UsesTensorFlow
        return super().__call__(*args, **kwargs)


def pytest_configure(config):
    for marker in "requires_trainable_backend", "multi_device":
        config.addinivalue_line("markers", marker)
    from keras.src.utils.module_utils import tensorflow

    assert not tensorflow.available  # which Keras now remembers
    stub = TensorFlowStub()
    sys.modules.update({"tensorflow": stub, "tensorflow.data": stub.data})


def pytest_collection_finish():
    TensorFlowStub.collecting = False
    for name in "tensorflow", "tensorflow.data":
        del sys.modules[name]


def pytest_runtest_setup(item):
    if item.get_closest_marker("multi_device"):
        pytest.skip("needs several devices")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    error = call.excinfo and call.excinfo.value
    if isinstance(error, UsesTensorFlow) or "requires the tensorflow module" in str(error):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), 0, "Skipped: uses TensorFlow")
    return report
