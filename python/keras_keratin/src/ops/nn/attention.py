"""Attention."""

from typing import Any

from keras_keratin.src import dtypes
from keras_keratin.src.dispatch import op
from keratin import Tensor as Node, kt


@op
def dot_product_attention(
    query: Node,
    key: Node,
    value: Node,
    bias: Node | None = None,
    mask: Node | None = None,
    scale: Node | None = None,
    is_causal: bool = False,
    flash_attention: bool | None = None,
    attn_logits_soft_cap: float | None = None,
) -> Node:
    """`flash_attention` has no effect: the compiler decides how much of the scores to keep."""
    if not query.ndim == key.ndim == value.ndim == 4:
        raise ValueError(
            "`dot_product_attention` only supports 4D inputs. Received: "
            f"query.shape={query.shape}, key.shape={key.shape}, value.shape={value.shape}."
        )
    dtype = dtypes.result_type(query, key, value, float)
    query, key, value = dtypes.promote(query, key, value, at_least="float32")
    options: dict[str, Any] = {
        "mask": mask,
        "is_causal": is_causal,
        "soft_cap": attn_logits_soft_cap,
    }
    if bias is not None:
        options["bias"] = dtypes.cast(bias, query.dtype)
    if scale is not None:  # it may be learnt
        query, options["scale"] = query * dtypes.cast(scale, query.dtype), 1
    return dtypes.cast(kt.dot_product_attention(query, key, value, **options), dtype)
