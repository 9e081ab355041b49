"""Attention, and rotary positions."""

from keratin._call import op
from keratin._tensor import Tensor, TensorLike


@op
def dot_product_attention(
    query: TensorLike,
    key: TensorLike,
    value: TensorLike,
    bias: TensorLike | None = None,
    mask: TensorLike | None = None,
    scale: float | None = None,
    is_causal: bool = False,
    soft_cap: float | None = None,
    left_window: int | None = None,
    right_window: int | None = None,
    query_offset: TensorLike | None = None,
    key_lengths: TensorLike | None = None,
    zero_if_no_key: bool = False,
    heads_first: bool = False,
    rotary_base: float | None = None,
    rotary_depth: int | None = None,
    rotary_interleaved: bool = False,
) -> Tensor: ...
@op
def rotary_embedding(
    x: TensorLike,
    positions: TensorLike | None = None,
    base: float | None = None,
    cos: TensorLike | None = None,
    sin: TensorLike | None = None,
    rotary_depth: int | None = None,
    interleaved: bool = False,
    heads_first: bool = False,
) -> Tensor: ...
