"""Cross-entropies, and connectionist temporal classification."""

from keratin import _operands
from keratin._call import call, graph_of, op
from keratin._graph import Error
from keratin._tensor import Tensor, TensorLike


@op
def binary_crossentropy(
    target: TensorLike, output: TensorLike, from_logits: bool = False
) -> Tensor: ...
@op
def categorical_crossentropy(
    target: TensorLike, output: TensorLike, from_logits: bool = False, axis: int = -1
) -> Tensor: ...
@op
def ctc_batch_cost(
    y_true: TensorLike, y_pred: TensorLike, input_length: TensorLike, label_length: TensorLike
) -> Tensor: ...
@op
def ctc_loss(
    target: TensorLike,
    output: TensorLike,
    target_length: TensorLike,
    output_length: TensorLike,
    mask_index: int = 0,
) -> Tensor: ...


def sparse_categorical_crossentropy(
    target: TensorLike,
    output: TensorLike,
    from_logits: bool = False,
    axis: int = -1,
    ignore_class: int | None = None,
) -> Tensor:
    """The cross-entropy for class numbers. One that is out of range fails the call."""
    labels = _operands.as_tensor(graph_of([output]), target)  # a narrow float would round them
    return call(
        "sparse_categorical_crossentropy",
        labels,
        output,
        from_logits=from_logits,
        axis=axis,
        ignore_class=ignore_class,
    )


def ctc_decode(
    y_pred: TensorLike,
    input_length: TensorLike,
    greedy: bool = True,
    beam_width: int = 100,
    top_paths: int = 1,
    *,
    keep_repeated: bool = False,
) -> tuple[list[Tensor], Tensor]:
    """The likeliest labels, best first and padded with -1, and their scores.

    A beam search merges equal neighbours even across a blank, unless `keep_repeated` is true.
    """
    if greedy:
        return call("ctc_decode", y_pred, input_length)
    if beam_width < 1 or top_paths < 1:  # in C, 0 would mean the default
        raise Error("ctc_decode: beam_width and top_paths must be at least 1")
    return call(
        "ctc_decode",
        y_pred,
        input_length,
        beam_search=True,
        beam_width=beam_width,
        top_paths=top_paths,
        keep_repeated=keep_repeated,
    )
