"""What Keras asks of a backend."""

from keras_keratin.src import ops, random
from keras_keratin.src.ops.core import (
    cast,
    compute_output_spec,
    cond,
    convert_to_numpy,
    convert_to_tensor,
    is_tensor,
    random_seed_dtype,
    shape,
    vectorized_map,
)
from keras_keratin.src.rnn import bidirectional_gru, bidirectional_lstm, cudnn_ok, gru, lstm, rnn
from keras_keratin.src.scopes import device_scope, name_scope
from keras_keratin.src.variable import Variable

IS_THREAD_SAFE = False  # a step overwrites the variables, so callbacks may not run beside it
SUPPORTS_COMPLEX_DTYPES = False
SUPPORTS_RAGGED_TENSORS = False
SUPPORTS_SPARSE_TENSORS = False
distribution_lib = None

__all__ = [
    "IS_THREAD_SAFE",
    "SUPPORTS_COMPLEX_DTYPES",
    "SUPPORTS_RAGGED_TENSORS",
    "SUPPORTS_SPARSE_TENSORS",
    "Variable",
    "bidirectional_gru",
    "bidirectional_lstm",
    "cast",
    "compute_output_spec",
    "cond",
    "convert_to_numpy",
    "convert_to_tensor",
    "cudnn_ok",
    "device_scope",
    "distribution_lib",
    "gru",
    "is_tensor",
    "lstm",
    "name_scope",
    "ops",
    "random",
    "random_seed_dtype",
    "rnn",
    "shape",
    "vectorized_map",
]
