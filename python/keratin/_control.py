"""Branches and loops. Each Python function is called once, to build its part of the graph."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from keratin import _nest, _operands
from keratin._call import call, graph_of
from keratin._graph import Error
from keratin._tensor import Dim, Tensor, TensorLike, Tensors


def switch(
    condition: TensorLike,
    then_expression: TensorLike | Callable[[], TensorLike],
    else_expression: TensorLike | Callable[[], TensorLike],
) -> Tensor:
    """Chooses between two tensors, or two functions that build them.

    With a scalar condition only the chosen function's work is done. Any other condition lines up
    with the leading axes, and chooses element by element.
    """
    sides = (then_expression, else_expression)
    if not any(callable(side) for side in sides):
        return call("switch_tensors", condition, *sides)
    return call("switch", condition, *map(_as_function, sides))


def _as_function(side: Any) -> Any:
    return side if callable(side) else lambda: side


def cond(pred: TensorLike, true_fn: Callable[[], Any], false_fn: Callable[[], Any]) -> Any:
    """Runs one of two functions that return nests of the same types."""
    nests = []

    def build(branch: Callable[[], Any]) -> list[Any]:
        nests.append(branch())
        return _nest.flatten(nests[-1])

    results = call("cond", pred, lambda: build(true_fn), lambda: build(false_fn))
    return _nest.pack(nests[0], results)


def _next_carries(name: str, nest: Any, carries: list[Tensor]) -> list[Tensor]:
    values = _nest.flatten(nest)
    if len(values) != len(carries):
        raise Error(f"{name}: the body returns {len(values)} carries for {len(carries)}")
    return [_operands.as_tensor(old.graph, x, old) for x, old in zip(values, carries, strict=True)]


def while_loop(
    cond: Callable[..., TensorLike],
    body: Callable[..., Any],
    loop_vars: Any,
    maximum_iterations: int | None = None,
) -> Any:
    """Replaces `loop_vars` by `body(*loop_vars)` for as long as `cond(*loop_vars)` holds.

    It has a gradient only with `maximum_iterations`.
    """

    def arguments(carries: list[Tensor]) -> Sequence[Any]:
        nest = _nest.pack(loop_vars, carries)
        return nest if isinstance(nest, list | tuple) else [nest]

    results = call(
        "while_loop",
        lambda carries: cond(*arguments(carries)),
        lambda carries: _next_carries("while_loop", body(*arguments(carries)), carries),
        _nest.flatten(loop_vars),
        max_iterations=maximum_iterations,
    )
    return _nest.pack(loop_vars, results)


def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: Dim | None = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Runs `carry, y = f(carry, x)` along the first axis of `xs`. All of these may be nests.

    Returns the last carry, and the stacked `y`s.
    """
    first, sequences = _nest.flatten(init), _nest.flatten(xs)
    if not sequences and length is None:
        raise Error("scan: give xs or a length")
    outputs = None

    def step(_index: Tensor, carries: list[Tensor], elements: list[Tensor]) -> list[Any]:
        nonlocal outputs
        carry, outputs = f(_nest.pack(init, carries), _nest.pack(xs, elements))
        return _next_carries("scan", carry, carries) + _nest.flatten(outputs)

    results = call("scan", step, first, sequences, length=length, reverse=reverse)
    return _nest.pack(init, results), _nest.pack(outputs, results[len(first) :])


def map_fn(fn: Callable[[Any], Any], elems: Any, name: str | None = None, dtype: Any = None) -> Any:
    """Stacks `fn` of each element along the first axis. The dtype is whatever `fn` returns."""
    return scan(lambda _, x: (None, fn(x)), None, elems)[1]


def _fold(fn: Callable[[Any, Tensor], Any], elems: Any, initializer: Any, reverse: bool) -> Any:
    elems = _operands.as_tensor(graph_of([initializer]), elems)
    if initializer is None:
        initializer, elems = (elems[-1], elems[:-1]) if reverse else (elems[0], elems[1:])
    return scan(lambda carry, x: (fn(carry, x), None), initializer, elems, reverse=reverse)[0]


def foldl(
    fn: Callable[[Any, Tensor], Any],
    elems: TensorLike,
    initializer: Any = None,
    name: str | None = None,
) -> Any:
    """Reduces the first axis by `fn(accumulator, x)`, from the first element to the last."""
    return _fold(fn, elems, initializer, reverse=False)


def foldr(
    fn: Callable[[Any, Tensor], Any],
    elems: TensorLike,
    initializer: Any = None,
    name: str | None = None,
) -> Any:
    """Reduces the first axis by `fn(accumulator, x)`, from the last element to the first."""
    return _fold(fn, elems, initializer, reverse=True)


def rnn(
    step_function: Callable[[Any, tuple[Any, ...]], tuple[Any, Sequence[Any]]],
    inputs: Any,
    initial_states: Sequence[Any],
    go_backwards: bool = False,
    mask: TensorLike | None = None,
    constants: Tensors | None = None,
    unroll: bool = False,
    input_length: TensorLike | None = None,
    time_major: bool = False,
    zero_output_for_mask: bool = False,
    return_all_outputs: bool = True,
) -> tuple[Any, Any, list[Any]]:
    """Runs `output, states = step_function(x, states + constants)` along the time axis.

    Returns the last output, all the outputs and the last states. Inputs, outputs and states may be
    nests. As in Keras 2, an integer `input_length` is ignored, and a tensor of lengths is a mask.
    """
    states_like, constants_like = [*initial_states], [*(constants or ())]
    first_states, output_like = _nest.flatten(states_like), None

    def step(elements: list[Tensor], given: list[Tensor]) -> list[Any]:
        nonlocal output_like
        arguments = _nest.pack((*states_like, *constants_like), given)
        output_like, states = step_function(_nest.pack(inputs, elements), arguments)
        old = given[: len(first_states)]
        return _nest.flatten(output_like) + _next_carries("rnn", states, old)

    last_outputs, outputs, states = call(
        "multi_rnn",
        step,
        _nest.flatten(inputs),
        first_states,
        go_backwards=go_backwards,
        mask=mask,
        constants=_nest.flatten(constants_like),
        unroll=unroll,
        input_length=None if isinstance(input_length, int | np.integer) else input_length,
        time_major=time_major,
        zero_output_for_mask=zero_output_for_mask,
        last_output_only=not return_all_outputs,
    )
    return (
        _nest.pack(output_like, last_outputs),
        _nest.pack(output_like, outputs),
        _nest.pack(states_like, states),
    )
