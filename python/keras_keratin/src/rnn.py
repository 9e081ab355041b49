"""Recurrent layers. Every cell runs through `rnn`, whose loop the compiler fuses by itself."""

from collections.abc import Callable, Sequence
from typing import Any

import keratin
from keras_keratin.src import dtypes
from keras_keratin.src.function import in_graph
from keras_keratin.src.ops.control import Boundary
from keratin import Tensor as Node, kt


@in_graph
def rnn(
    step_function: Callable[[Any, Any], tuple[Any, Any]],
    inputs: Any,
    initial_states: Any,
    go_backwards: bool = False,
    mask: Any = None,
    constants: Sequence[Any] | None = None,
    unroll: bool = False,
    input_length: Any = None,
    time_major: bool = False,
    zero_output_for_mask: bool = False,
    return_all_outputs: bool = True,
) -> tuple[Any, Any, Any]:
    """`unroll` has no effect: a loop stays a loop.

    The mask is applied here and not by libkeratin, because it must not hold back the variables that
    the cell assigns.
    """
    edge = Boundary()
    sequences, masks = edge.nodes(inputs), edge.nodes(mask)
    output_layout, has_gaps = None, False

    def step(given: tuple[list[Node], list[Node]], carried: Any) -> Any:
        nonlocal output_layout, has_gaps
        (elements, kept), (old, variables) = given, carried
        states = edge.pack(initial_states, old)
        (output_layout, states), variables = edge.run(
            variables,
            lambda: step_function(
                edge.pack(inputs, elements), (*states, *constants) if constants else states
            ),
        )
        outputs, computed = edge.nodes(output_layout), edge.nodes(states, old)
        if len(computed) != len(old):
            raise ValueError(f"the cell returns {len(computed)} states, but takes {len(old)}")
        new = [dtypes.cast(x, like.dtype) for x, like in zip(computed, old, strict=True)]
        if kept:
            new = [_by_row(kept[0], *pair) for pair in zip(new, old, strict=True)]
            held = dict(zip(computed, new, strict=True))
            if zero_output_for_mask:
                outputs = [_by_row(kept[0], y, keratin.zeros_like(y)) for y in outputs]
            elif not (has_gaps := any(y not in held for y in outputs)):
                outputs = [held[y] for y in outputs]
        return outputs, (new, variables)

    def construct(variables: list[Node]) -> tuple[Any, Sequence[Node]]:
        first = edge.nodes(initial_states), variables
        last, outputs, (states, variables) = keratin.rnn(
            step, (sequences, masks), first, go_backwards, time_major=time_major
        )
        return (last, outputs, states), variables

    last, outputs, states = edge.build(construct)
    time = 0 if time_major else 1
    if has_gaps:  # an output that is no state repeats its last value, from zeros
        kept = kt.reverse(masks[0], time) if go_backwards else masks[0]
        last, outputs, _ = keratin.rnn(
            lambda y, _: (y, ()), outputs, (), mask=kept, time_major=time_major
        )
    if not return_all_outputs:
        outputs = [kt.expand_dims(y, axis=time) for y in last]
    return (
        edge.pack(output_layout, last),
        edge.pack(output_layout, outputs),
        edge.pack(initial_states, states),
    )


def _by_row(kept: Node, if_kept: Node, otherwise: Node) -> Node:
    rows = kt.any(kept, axis=range(1, kept.ndim))
    return kt.switch_tensors(rows, if_kept, otherwise)


def cudnn_ok(*args: Any, **kwargs: Any) -> bool:
    return False


def _unfused(*args: Any, **kwargs: Any) -> Any:
    raise NotImplementedError


lstm = gru = bidirectional_lstm = bidirectional_gru = _unfused
