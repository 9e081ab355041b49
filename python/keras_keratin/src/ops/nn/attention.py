"""Attention."""

from keras_keratin.src import dtypes
from keras_keratin.src.dispatch import op, sizes
from keratin._call import call
from keratin._tensor import Tensor as Node


@op
def dot_product_attention(
    query: Node,
    key: Node,
    value: Node,
    bias: Node | None = None,
    mask: Node | None = None,
    scale: float | None = None,
    is_causal: bool = False,
    flash_attention: bool | None = None,
    attn_logits_soft_cap: float | None = None,
) -> Node:
    query, key, value = dtypes.promote(query, key, value, at_least=float)
    scores = call("einsum", "btnh,bsnh->bnts", query, key)
    [scores] = dtypes.promote(scores, at_least="float32")
    scores = scores * (sizes(key)[-1] ** -0.5 if scale is None else scale)
    if bias is not None:
        scores = scores + dtypes.cast(bias, scores.dtype)
    if mask is not None:
        scores = call("where", dtypes.cast(mask, "bool"), scores, -1e38)
    if is_causal:
        rows, columns = (call("prim_iota", "int32", sizes(scores)[2:], axis) for axis in (0, 1))
        scores = call("where", columns <= rows, scores, -1e38)
    weights = dtypes.cast(call("softmax", scores), value.dtype)
    return call("einsum", "bnts,bsnh->btnh", weights, value)
