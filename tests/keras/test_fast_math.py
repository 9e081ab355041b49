"""fast_math reaches the compiler from every entry.

Winograd's algorithm shows itself by spreading one infinite input over a whole tile of outputs.
"""

import ctypes

import keras
import numpy as np
import pytest

import keras_keratin
import keratin as K
from keratin.extend import Module

X = np.ones((1, 32, 32, 64), "float32")
X[0, 9, 9, 0] = np.inf
W = np.ones((3, 3, 64, 64), "float32")


def as_function(**options):
    K.clear_session()
    x = K.placeholder(X.shape)
    return K.function([x], [K.conv2d(x, K.variable(W), padding="same")], name="predict", **options)


def as_model():
    layer = keras.layers.Conv2D(64, 3, padding="same", kernel_initializer="ones")
    return keras.Sequential([keras.Input(X.shape[1:]), layer])


def run_library(folder):
    library, y = ctypes.CDLL(str(next(folder.glob("*.so")))), np.empty_like(X)
    library.net_open.restype = ctypes.c_void_p
    net = ctypes.c_void_p(library.net_open(None))
    assert library.net_predict(net, X.ctypes, y.ctypes) == 0
    library.net_close(net)
    return y


def by_function(folder, **options):
    return as_function(**options)([X])[0]


def by_module(folder, **options):
    return Module(as_function(**options))([X])[0]


def by_object(folder, **options):
    K.emit_object(folder / "net", as_function(), cpu="native", shared=True, **options)
    return run_library(folder)


def by_object_of_a_fast_function(folder, **options):
    K.emit_object(folder / "net", as_function(**options), cpu="native", shared=True)
    return run_library(folder)


def by_keras_function(folder, **options):
    return np.array(keras_keratin.function(as_model(), **options)(X))


def by_keras_export(folder, **options):
    as_model().export(folder / "net", "keratin", cpu="native", shared=True, **options)
    return run_library(folder)


def by_onnx(folder, **options):
    pytest.importorskip("onnx.helper")  # without the package, "onnx" alone finds tests/onnx
    import onnx

    from keratin import onnx_backend

    x = X.transpose(0, 3, 1, 2)
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("Conv", ["x", "w"], ["y"], pads=[1] * 4)],
        "convolution",
        [onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, x.shape)],
        [onnx.helper.make_empty_tensor_value_info("y")],
        [onnx.numpy_helper.from_array(W.transpose(3, 2, 0, 1), "w")],
    )
    return onnx_backend.run_model(onnx.helper.make_model(graph), [x], **options)[0]


@pytest.mark.parametrize(
    "run",
    [
        by_function,
        by_module,
        by_object,
        by_object_of_a_fast_function,
        by_keras_function,
        by_keras_export,
        by_onnx,
    ],
)
def test_it_is_off_until_asked_for(run, tmp_path_factory):
    def spoiled_pixels(**options):
        return np.sum(~np.isfinite(run(tmp_path_factory.mktemp("net"), **options))) / 64

    assert spoiled_pixels() == 3 * 3
    assert spoiled_pixels(fast_math=True) > 3 * 3
