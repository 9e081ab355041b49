"""Keras's 4-bit weights, in the forms that the compiler decodes inside a product.

Keras unpacks by stacking halves, and gathers a scale for each row, which would both be copies as
large as float weights. It has no hook for either, so these take the place of its two helpers.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from keras.src import quantizers

import keratin
from keras_keratin.src.dispatch import holds_tensors, op
from keras_keratin.src.trace import current_trace
from keratin import Tensor as Node, kt


@op
def _unpack(packed: Node, length: int, axis: int, dtype: str) -> Node:
    order = [*range(packed.ndim)]
    order[axis], order[-1] = order[-1], order[axis]
    codes = kt.unpack_bits(kt.prim_cast(kt.prim_transpose(packed, order), dtype), 4)
    return kt.prim_transpose(codes[..., :length], order)


def unpack_int4(packed: Any, orig_len: int, axis: int = 0, dtype: str = "int8") -> Any:
    is_valid = {dtype, packed.dtype} <= {"int8", "uint8"} and -packed.ndim <= axis < packed.ndim
    return _unpack(packed, orig_len, axis, dtype) if is_valid else None


@op
def _dequantize_blocks(codes: Node, scale: Node, zero: Node, groups: Node, axis: int) -> Any:
    try:
        indices = keratin.eval(groups)
    except keratin.Error:  # they are an input of the function
        return None
    block = max(int((indices == 0).sum()), 1)
    if not np.array_equal(indices, np.arange(len(indices)) // block):
        return None
    return kt.dequantize(codes, scale, zero, axis=axis, block_size=block)


def dequantize_with_sz_map(
    weights_matrix: Any, scale: Any, zero: Any, g_idx: Any, group_axis: int = -1
) -> Any:
    """Signed zero points are those of the mode "int4", whose groups never change. GPTQ's may."""
    if zero.dtype != "int8":
        return None
    return _dequantize_blocks(weights_matrix, scale, zero, g_idx, group_axis)


def _in_traces(ours: Callable[..., Any], theirs: Callable[..., Any]) -> Callable[..., Any]:
    """Ours returns None for what it leaves to theirs."""

    @functools.wraps(theirs)
    def either(*args: Any, **kwargs: Any) -> Any:
        is_traced = current_trace() and args and holds_tensors(args[0])
        result = ours(*args, **kwargs) if is_traced else None
        return theirs(*args, **kwargs) if result is None else result

    return either


def install() -> None:
    """Keras's modules import the helpers by name, so each has its own reference."""
    modules = [module for name, module in sys.modules.items() if name.split(".")[0] == "keras"]
    for ours in unpack_int4, dequantize_with_sz_map:
        name = ours.__name__
        theirs = vars(quantizers).get(name) or vars(quantizers.quantizers).get(name)
        holders = [module for module in modules if theirs and vars(module).get(name) is theirs]
        for module in holders:
            setattr(module, name, _in_traces(ours, getattr(module, name)))
