"""Elementwise roots, exponentials, logarithms and trigonometry."""

import math

from keras_keratin.src.dispatch import op
from keras_keratin.src.dtypes import cast, promote
from keras_keratin.src.ops.numpy.common import choose, floating, in_floats, of_floats, positions
from keratin import Tensor as Node, kt

sqrt, cbrt = of_floats(kt.prim_sqrt, "sqrt"), of_floats(kt.cbrt)
exp, expm1, log, log1p = map(of_floats, [kt.exp, kt.expm1, kt.log, kt.log1p])
sin, cos, tan = map(of_floats, [kt.sin, kt.cos, kt.tan])
sinh, cosh, tanh = map(of_floats, [kt.sinh, kt.cosh, kt.tanh])
arcsin, arcsinh = of_floats(kt.asin, "arcsin"), of_floats(kt.asinh, "arcsinh")
arccos, arccosh = of_floats(kt.acos, "arccos"), of_floats(kt.acosh, "arccosh")
arctan, arctanh = of_floats(kt.atan, "arctan"), of_floats(kt.atanh, "arctanh")


@op
def arctan2(x1: Node, x2: Node) -> Node:
    return kt.atan2(*promote(x1, x2, at_least=float))


@op
def hypot(x1: Node, x2: Node) -> Node:
    return kt.hypot(*promote(x1, x2, at_least=float))


@op
def angle(x: Node) -> Node:
    return arctan2(0, x)


@op
def deg2rad(x: Node) -> Node:
    return in_floats(lambda x: x * math.radians(1), x)


@op
def rad2deg(x: Node) -> Node:
    return in_floats(lambda x: x * math.degrees(1), x)


@op
def sinc(x: Node) -> Node:
    def formula(x: Node) -> Node:
        # The series keeps the derivatives right at 0, where the quotient's would cancel.
        t, is_small = math.pi * x, abs(x) < 1e-3
        near, far = choose(is_small, t, 0) ** 2, choose(is_small, 1, t)
        return choose(is_small, 1 + near * (near / 120 - 1 / 6), sin(far) / far)

    return in_floats(formula, x)


@op
def exp2(x: Node) -> Node:
    return 2 ** floating(x)


@op
def log2(x: Node) -> Node:
    return in_floats(lambda x: log(x) / math.log(2), x)


@op
def log10(x: Node) -> Node:
    return in_floats(lambda x: log(x) / math.log(10), x)


@op
def logaddexp(x1: Node, x2: Node) -> Node:
    return kt.logaddexp(*promote(x1, x2, at_least=float))


@op
def logaddexp2(x1: Node, x2: Node) -> Node:
    ln2 = math.log(2)
    return in_floats(lambda a, b: logaddexp(a * ln2, b * ln2) / ln2, x1, x2)


@op
def ldexp(x1: Node, x2: Node) -> Node:
    if "int" not in x2.dtype:
        raise TypeError(f"ldexp exponent must be an integer type, not {x2.dtype}")
    # In three factors, each of which float64 can hold.
    exponent = kt.clip(cast(x2, "int64"), -3000, 3000)
    result = cast(x1, "float64")
    for part in exponent // 3, (exponent + 1) // 3, (exponent + 2) // 3:
        result = result * kt.prim_bitcast((part + 1023) << 52, "float64")
    return cast(result, floating(x1).dtype)


@op
def i0(x: Node) -> Node:
    def formula(x: Node) -> Node:
        """The mean of exp(x cos t), with enough points for every x that does not overflow."""
        count = 128 if x.dtype == "float64" else 32
        half_angles = (positions(count, x.dtype) + 0.5) * (math.pi / 2 / count)
        a = kt.minimum(abs(x), 1000)
        scaled = kt.mean(exp(a[..., None] * (-2 * sin(half_angles) ** 2)), axis=-1)
        return exp(a / 2) * scaled * exp(a / 2)

    return in_floats(formula, x)
