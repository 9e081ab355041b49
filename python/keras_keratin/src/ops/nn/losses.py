"""Cross-entropies, and the encodings of their targets.

Probabilities are always clipped. libkeratin would go back to the logits of a softmax or a sigmoid,
but then a compiled step would differ from an eager one.
"""

import math
from typing import Any

from keras.src.backend import config
from keras.src.backend.common.backend_utils import canonicalize_axis

from keras_keratin.src import dtypes
from keras_keratin.src.dispatch import op, sizes
from keratin import Tensor as Node, kt


def _require_same_shape(target: Node, output: Node) -> None:
    if target.shape != output.shape:
        raise ValueError(
            "Arguments `target` and `output` must have the same shape. "
            f"Received: target.shape={target.shape}, output.shape={output.shape}"
        )


def _require_classes(output: Node) -> None:
    if output.ndim < 1:
        raise ValueError(f"Argument `output` must be at least rank 1. Received: {output.shape}")


def _wide(x: Node) -> Node:
    return dtypes.promote(x, at_least="float32")[0]


def _clipped(p: Node) -> Node:
    return kt.clip(p, config.epsilon(), 1 - config.epsilon())


@op
def binary_crossentropy(target: Node, output: Node, from_logits: bool = False) -> Node:
    _require_same_shape(target, output)
    target, output = dtypes.promote(target, output, at_least=float)
    if from_logits:
        return kt.binary_crossentropy(target, output, from_logits=True)
    t, p = _wide(target), _clipped(_wide(output))
    return dtypes.cast((t - 1) * kt.log(1 - p) - t * kt.log(p), output.dtype)


@op
def categorical_crossentropy(
    target: Node, output: Node, from_logits: bool = False, axis: int = -1
) -> Node:
    _require_same_shape(target, output)
    _require_classes(output)
    target, output = dtypes.promote(target, output, at_least=float)
    output = output if from_logits else kt.prim_identity(output)
    return kt.categorical_crossentropy(target, output, from_logits=from_logits, axis=axis)


@op
def sparse_categorical_crossentropy(
    target: Node, output: Node, from_logits: bool = False, axis: int = -1
) -> Node:
    """A label that is out of range fails the call."""
    _require_classes(output)
    [output] = dtypes.promote(output, at_least=float)
    axis, labels = canonicalize_axis(axis, output.ndim), dtypes.cast(target, "int32")
    if labels.ndim == output.ndim and 1 in (labels.shape[axis], labels.shape[-1]):
        labels = kt.squeeze(labels, axis if labels.shape[axis] == 1 else -1)
    if labels.shape != output.shape[:axis] + output.shape[axis + 1 :]:
        raise ValueError(
            "Arguments `target` and `output` must have the same shape up until the last dimension: "
            f"target.shape={target.shape}, output.shape={output.shape}"
        )
    if from_logits:
        return kt.sparse_categorical_crossentropy(labels, output, from_logits=True, axis=axis)
    p, count = _wide(output), sizes(output)[axis]
    labels = kt.prim_check(labels, (labels >= 0) & (labels < count), "a label is out of range")
    chosen = kt.sum(kt.where(one_hot(labels, count, axis, "bool"), p, 0), axis=axis)
    return dtypes.cast(-kt.log(_clipped(chosen / kt.sum(p, axis=axis))), output.dtype)


@op
def one_hot(
    x: Node, num_classes: int, axis: int = -1, dtype: Any = None, sparse: bool = False
) -> Node:
    if sparse:
        raise ValueError("Unsupported value `sparse=True` with keratin backend")
    axis = canonicalize_axis(axis, x.ndim + 1)
    indices = kt.expand_dims(dtypes.promote(x, at_least="int32")[0], axis=axis)
    indices = _wide(indices) if indices.dtype in dtypes.FLOATS else indices
    shape = [num_classes if i == axis else 1 for i in range(indices.ndim)]
    classes = kt.prim_iota(indices.dtype, shape, axis)
    return dtypes.cast(indices == classes, dtypes.checked(dtype))


@op
def multi_hot(
    x: Node, num_classes: int, axis: int = -1, dtype: Any = None, sparse: bool = False
) -> Node:
    hot = one_hot(dtypes.cast(x, "int32"), num_classes, axis, "bool", sparse)
    return dtypes.cast(kt.any(hot, axis=1 if x.ndim > 1 else 0), dtypes.checked(dtype))


@op
def psnr(x1: Node, x2: Node, max_val: Node) -> Node:
    if x1.shape != x2.shape:
        raise ValueError(f"Input shapes {x1.shape} and {x2.shape} must match for PSNR calculation.")
    dtype = dtypes.result_type(x1, x2, float)
    wide = dtypes.result_type(dtype, "float32")
    error = kt.mean(kt.square(dtypes.cast(x1, wide) - dtypes.cast(x2, wide)))
    ratio = 2 * kt.log(dtypes.cast(max_val, wide)) - kt.log(error)
    return dtypes.cast(ratio * (10 / math.log(10)), dtype)
