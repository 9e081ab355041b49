"""Keras's dtype rules, for arrays on their way in and for the nodes inside an op."""

import functools
from typing import Any

import numpy as np
from keras.src.backend import config
from keras.src.backend.common import dtypes as keras_dtypes

from keras_keratin.src.tensor import dtype_name
from keras_keratin.src.version import standardize_dtype
from keratin import Tensor as Node, extend, kt
from keratin.extend import Array, current_graph

FLOATS = frozenset(keras_dtypes.FLOAT_TYPES)
SUPPORTED = FLOATS | {*keras_dtypes.INT_TYPES, "bool"}
_WIDER = {"float32": "float64", "int32": "int64", "uint32": "uint64"}


def checked(dtype: Any) -> str:
    """The name of a dtype that Keratin has; floatx for None."""
    name = dtype if isinstance(dtype, str) and dtype in SUPPORTED else standardize_dtype(dtype)
    if name not in SUPPORTED:
        raise ValueError(f"the keratin backend has no {name} tensors")
    return name


def as_array(value: Any, dtype: str | None = None) -> Array:
    """A dense array, which may be `value` itself.

    Without a dtype, 64-bit numbers narrow as on the other backends, but never so that an integer
    changes.
    """
    array = np.asarray(value)
    own = dtype_name(array.dtype)
    if own not in SUPPORTED and (dtype is None or array.dtype.kind in "USc"):
        raise ValueError(f"the keratin backend has no tensors of {own}: got {value!r:.80}")
    if dtype is None:
        dtype = own
        if own == "float64":
            is_python = not hasattr(value, "dtype")
            dtype = config.floatx() if is_python or config.floatx() == own else "float32"
        elif own in ("int64", "uint64") and (array.astype(own[:-2] + "32") == array).all():
            dtype = own[:-2] + "32"
    if dtype == own and array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative:
        return array
    return array.astype(extend.numpy_dtype(dtype), order="C")


def constant(value: Any, dtype: str | None = None) -> Node:
    """A constant of the graph that is being built."""
    array = as_array(value, dtype)
    name = dtype_name(array.dtype)
    if array.ndim == 0 and name in FLOATS:  # kt_pow looks for these
        return kt.scalar(name, float(array))
    return extend.constant(current_graph(), array, name)


class Weak(Node):
    """A Python int or float as an operand. Promotion gives it the width of those beside it."""

    def __init__(self, exact: int | float | Node) -> None:
        """A Node is a float64 input, which stands for any float so that the code can be reused."""
        self.exact = exact
        self.kind = int if isinstance(exact, int) else float
        node = constant(exact) if self.kind is int else cast(self, config.floatx())
        super().__init__(node.graph, node.handle)


def cast(x: Node, dtype: str) -> Node:
    if isinstance(x, Weak):
        if not isinstance(x.exact, Node):
            return constant(x.exact, dtype)
        x = x.exact
    return x if x.dtype == dtype else kt.cast(x, dtype)


def result_type(*operands: Node | str | type) -> str:
    """Keras's promotion, except that an operand of 64 bits does not narrow."""
    kinds = [
        x.kind if isinstance(x, Weak) else x.dtype if isinstance(x, Node) else x for x in operands
    ]
    return _result_type(config.floatx(), *kinds)


@functools.cache
def _result_type(floatx: str, *kinds: str | type) -> str:
    dtype = keras_dtypes.result_type(*kinds)
    wider = _WIDER.get(dtype, dtype)
    return wider if wider in kinds or (wider == floatx and dtype not in kinds) else dtype


def promote(*operands: Node, at_least: str | type | None = None) -> list[Node]:
    """The operands in their common dtype. `at_least=float` makes that a float type."""
    dtype = result_type(*operands, at_least) if at_least else result_type(*operands)
    return [cast(x, dtype) for x in operands]
