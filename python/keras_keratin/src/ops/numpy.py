"""keras.ops: numpy."""

from typing import Any

from keras_keratin.src.dispatch import op
from keras_keratin.src.dtypes import promote
from keratin._call import call
from keratin._tensor import Tensor as Node


def _binary(name: str) -> Any:
    def body(x1: Node, x2: Node) -> Node:
        return call(name, *promote(x1, x2))

    return op(body)


add, subtract, multiply, mod = map(_binary, ["add", "subtract", "multiply", "mod"])
less, greater, equal, matmul = map(_binary, ["less", "greater", "equal", "matmul"])
bitwise_and = _binary("bitwise_and")


@op
def negative(x: Node) -> Node:
    return -x


@op
def reshape(x: Node, newshape: Any) -> Node:
    return call("reshape", x, newshape)


@op
def sum(x: Node, axis: Any = None, keepdims: bool = False) -> Node:
    return call("sum", x)
