"""The function of an export that takes a causal model's sequences block by block."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import NamedTuple

import keratin
from keratin import Tensor as Node


class Streaming(NamedTuple):
    steps: int
    is_open: bool
    axis: int

    @classmethod
    def of(cls, block_size: int | None, max_block_size: int | None, axis: int) -> Streaming | None:
        """None if these options of an export ask for no stream."""
        if block_size is not None and max_block_size is not None:
            raise ValueError("give block_size or max_block_size, not both")
        steps = max_block_size if block_size is None else block_size
        if steps is None:
            if axis != 1:
                raise ValueError("time_axis goes with block_size or max_block_size")
            return None
        if operator.index(steps) < 1:
            raise ValueError(f"a block must have at least 1 step, not {steps}")
        if axis < 1:
            raise ValueError(f"time_axis counts from the batch axis, and cannot be {axis}")
        return cls(steps, block_size is None, axis)

    def declare(self, inputs: Sequence[Node], outputs: Sequence[Node]) -> None:
        def length(x: Node) -> tuple[int | None, ...]:
            return x.shape[self.axis : self.axis + 1]

        sequences = [x for x in inputs if length(x) == length(inputs[0])]
        block = keratin.named_size("block", self.steps) if self.is_open else self.steps
        keratin.stream([*inputs], [*outputs], block, axis=self.axis, sequences=sequences)
