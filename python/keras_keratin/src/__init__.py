"""What Keras asks of a backend."""

# First, so that the warning about a new Keras comes before any error from it.
from keras_keratin.src import version  # noqa: F401

# isort: split
# KerasHub 0.32 looks for these two in the backend, where Keras had them until 3.15.
from keras.src.backend.common.masking import get_keras_mask, set_keras_mask

from keras_keratin.src import ops, random, rnn
from keras_keratin.src.ops.core import compute_output_spec
from keras_keratin.src.scopes import device_scope, name_scope
from keras_keratin.src.variable import Variable

IS_THREAD_SAFE = False  # a step overwrites the variables, so callbacks may not run beside it
SUPPORTS_COMPLEX_DTYPES = False
SUPPORTS_GRADIENT = True
SUPPORTS_RAGGED_TENSORS = False
SUPPORTS_SPARSE_TENSORS = False
distribution_lib = None

__all__ = [
    "IS_THREAD_SAFE",
    "SUPPORTS_COMPLEX_DTYPES",
    "SUPPORTS_GRADIENT",
    "SUPPORTS_RAGGED_TENSORS",
    "SUPPORTS_SPARSE_TENSORS",
    "Variable",
    "compute_output_spec",
    "device_scope",
    "distribution_lib",
    "get_keras_mask",
    "name_scope",
    "ops",
    "random",
    "rnn",
    "set_keras_mask",
]
