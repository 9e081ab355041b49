"""Elementwise roots, exponentials, logarithms and trigonometry."""

import math
from collections.abc import Callable
from typing import Any

from keras_keratin.src.dispatch import op
from keras_keratin.src.ops.numpy.common import floating, in_floats, named_op
from keratin._call import call
from keratin._tensor import Tensor as Node


def _of_floats(name: str, c_name: str | None = None) -> Callable[..., Any]:
    def body(x: Node) -> Node:
        return call(c_name or name, floating(x))

    return named_op(name, body)


sqrt = _of_floats("sqrt", "prim_sqrt")
exp, expm1, log, log1p = map(_of_floats, ["exp", "expm1", "log", "log1p"])
sin, cos, tanh = map(_of_floats, ["sin", "cos", "tanh"])


@op
def log2(x: Node) -> Node:
    return in_floats(lambda x: log(x) / math.log(2), x)


@op
def log10(x: Node) -> Node:
    return in_floats(lambda x: log(x) / math.log(10), x)
