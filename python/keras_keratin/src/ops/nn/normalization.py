"""Statistics, and normalising by them."""

import numpy as np
from keras.src.backend.common.backend_utils import canonicalize_axis

from keras_keratin.src import dtypes
from keras_keratin.src.dispatch import op
from keratin import Tensor as Node, kt
from keratin.extend import Ints


@op
def moments(
    x: Node, axes: Ints | None, keepdims: bool = False, synchronized: bool = False
) -> tuple[Node, Node]:
    if synchronized:
        raise NotImplementedError("synchronized=True is not supported with keratin backend")
    [x] = dtypes.promote(x, at_least=float)
    mean, variance = kt.moments(x, range(x.ndim) if axes is None else axes, keep_dims=keepdims)
    if x.dtype == "float16":
        variance = kt.minimum(variance, float(np.finfo(np.float16).max))
    return mean, variance


@op
def batch_normalization(
    x: Node,
    mean: Node,
    variance: Node,
    axis: int,
    offset: Node | None = None,
    scale: Node | None = None,
    epsilon: float = 1e-3,
) -> Node:
    parameters = mean, variance, offset, scale
    dtype = dtypes.result_type(x, *(p for p in parameters if p is not None), float)
    shape = [-1] + [1] * (x.ndim - 1 - canonicalize_axis(axis, x.ndim))
    along_axis = [
        None if p is None else kt.reshape(dtypes.cast(p, dtype), shape) for p in parameters
    ]
    return kt.batch_normalization(dtypes.cast(x, dtype), *along_axis, epsilon=epsilon)
