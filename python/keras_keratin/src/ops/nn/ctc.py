"""Connectionist temporal classification."""

from keras_keratin.src import dtypes
from keras_keratin.src.dispatch import op
from keratin import Tensor as Node, kt


@op
def ctc_loss(
    target: Node, output: Node, target_length: Node, output_length: Node, mask_index: int = 0
) -> Node:
    [logits] = dtypes.promote(output, at_least="float32")
    return kt.ctc_loss(target, logits, target_length, output_length, mask_index=mask_index)


@op
def ctc_decode(
    inputs: Node,
    sequence_lengths: Node,
    strategy: str = "greedy",
    beam_width: int = 100,
    top_paths: int = 1,
    merge_repeated: bool = True,
    mask_index: int | None = 0,
) -> tuple[Node, Node]:
    if strategy not in ("greedy", "beam_search"):
        raise ValueError(
            f"Invalid strategy {strategy}. Supported values are 'greedy' and 'beam_search'."
        )
    if beam_width < 1 or top_paths < 1:  # in C, 0 would mean the default
        raise ValueError("`beam_width` and `top_paths` must be at least 1")
    [inputs] = dtypes.promote(inputs, at_least="float32")
    paths, scores = kt.ctc_decode(
        inputs,
        sequence_lengths,
        beam_search=strategy == "beam_search",
        beam_width=beam_width,
        top_paths=top_paths,
        keep_repeated=True,
        every_step=not merge_repeated,
        from_logits=True,
        mask_index=mask_index,
    )
    return dtypes.cast(kt.stack(paths), "int32"), scores
