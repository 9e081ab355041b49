"""Ops that work element by element, and those that make tensors."""

import numpy as np
from onnx import numpy_helper

from .draw import BFLOAT16, code_of, generates, is_float


@generates(
    "Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Ceil Cos Cosh Erf Exp Expm1 Floor HardSwish "
    "Identity IsNaN Log Log1p Mish Neg Not Reciprocal Relu Round Sigmoid Sign Sin Sinh Softplus "
    "Softsign Sqrt Tan Tanh Celu Elu Gelu HardSigmoid IsInf LeakyRelu Selu Shrink Swish "
    "ThresholdedRelu"
)
def unary(d):
    rounds_integers = d.op == "Shrink"  # ONNX Runtime computes it in float32
    (d.tensor if rounds_integers else d.any_tensor)(d.shape(may_be_empty=True))
    d.trusts_runtime = d.op != "Sign" or d.dtype(0) != "float16"  # there it makes 0 of a NaN
    for name in ("alpha", "beta", "gamma", "bias", "lambd"):
        d.option(name, d.real(0.1, 2))
    d.option("approximate", "none", "tanh")
    d.flag("detect_negative")
    d.flag("detect_positive")


def operands(d, count):
    shape = d.shape(may_be_empty=True)
    return [d.any_tensor(d.broadcastable(shape)) for _ in range(count)]


@generates(
    "Add And BitwiseAnd BitwiseOr BitwiseXor Equal Greater GreaterOrEqual Less LessOrEqual Mul Or "
    "Sub Xor"
)
def binary(d):
    operands(d, 2)


@generates("Max Mean Min Sum", oldest=8)
def variadic(d):
    operands(d, d.int(1, 4))


@generates("Where")
def where(d):
    operands(d, 3)


@generates("Div Mod")
def division(d):
    a, b = operands(d, 2)
    if not is_float(a.dtype):
        a[a == np.iinfo(a.dtype).min] = 1
        b[b == 0] = 1
    if d.op == "Mod":
        d.set(fmod=1 if is_float(a.dtype) and d.opset < 28 else d.int(0, 1))


@generates("Pow")
def power(d):
    shape = d.shape()
    base = d.tensor(d.broadcastable(shape))
    exponent = d.tensor(d.broadcastable(shape), -3 if is_float(base.dtype) else 0, 3)
    if d.maybe() or not is_float(base.dtype):
        exponent[...] = exponent.astype("float64").round()


@generates("BitShift")
def bit_shift(d):
    shape, bits = d.shape(), 8 * d.dtype().itemsize
    d.any_tensor(d.broadcastable(shape))
    d.tensor(d.broadcastable(shape), *((0, bits - 1) if d.opset < 28 else (-2, bits + 2)))
    d.set(direction=d.pick("LEFT", "RIGHT"))


@generates("PRelu")
def prelu(d):
    x = d.tensor(d.shape(), -9, 9)
    d.tensor(d.broadcastable(x.shape))


@generates("GeGLU SwiGLU")
def gated_unit(d):
    d.tensor(d.tensor(d.shape(may_be_empty=True)).shape)
    d.trusts_runtime = False  # it has neither
    d.option("alpha", d.real(0.1, 2))
    d.option("approximate", "none", "tanh")


@generates("Clip")
def clip(d):
    x = d.any_tensor(d.shape(may_be_empty=True))
    x[np.isinf(x)] = 99  # ONNX Runtime makes them finite, even without a bound
    for name in ("min", "max"):
        if d.has(name):
            d.option(name, d.real(-2, 2))
        else:
            d.optional([])


@generates("Cast CastLike")
def cast(d):
    """A float beyond the range of an integer has no defined result."""
    target, shape = d.output_type(), d.shape(may_be_empty=True)
    if is_float(d.dtype()) and target.kind in "iu":
        d.tensor(shape, 0 if target.kind == "u" else -100, 100)
    else:
        d.any_tensor(shape)
    if d.op == "Cast":
        d.set(to=code_of(target))
    else:
        d.add(np.zeros(d.shape()), target)


@generates("BitCast")
def bit_cast(d):
    d.dtype(0, lambda dtype: dtype != BFLOAT16)
    x = d.tensor(d.shape(), -100, 100)
    targets = [t for t in d.allowed("T2") if t.itemsize == x.itemsize and t.kind in "iuf"]
    d.set(to=code_of(d.pick(*targets)))


@generates("Dropout")
def dropout(d):
    d.is_random = d.opset >= 12 and d.maybe(0.4)
    d.tensor([90, 91] if d.is_random else d.shape(), 1, 2)
    d.output_count = d.int(1, 2) if d.opset >= 12 else 1  # an older mask is undefined
    d.option("ratio", 0.3)
    if d.opset >= 12:
        d.optional([], 0.1, 0.7)
        d.add(d.is_random)


@generates("Bernoulli RandomNormal RandomNormalLike RandomUniform RandomUniformLike")
def random(d):
    d.is_random = True
    d.trusts_runtime = d.op != "Bernoulli"  # it gives a 1 with the chance of a 0
    shape = d.pick([8001], [89, 3, 31])
    if d.has("shape"):
        d.set(shape=shape)
    else:
        d.dtype(0, is_float)
        d.tensor(shape, 0, d.real(0.3, 1))
    d.option("dtype", code_of(d.output_type()))
    d.set(seed=d.real(1, 1000))
    for name, low, high in (("low", -3, 0), ("high", 1, 3), ("mean", -3, 3), ("scale", 0.5, 3)):
        d.option(name, d.real(low, high))


@generates("Multinomial")
def multinomial(d):
    d.is_random = True
    d.tensor([2, 5], -1, 1)
    d.set(sample_size=4001, seed=d.real(1, 1000))
    d.option("dtype", code_of(d.output_type()))


@generates("Constant")
def constant(d):
    values = {
        "value": numpy_helper.from_array(d.values(d.shape(may_be_empty=True), d.output_type())),
        "value_float": d.real(-9, 9),
        "value_floats": [d.real(-9, 9), d.real(-9, 9)],
        "value_int": d.int(-(2**60), 2**60),
        "value_ints": d.ints(-(2**60), 2**60, 3),
    }
    name = d.pick(*filter(d.has, values))
    d.set(**{name: values[name]})


@generates("ConstantOfShape")
def constant_of_shape(d):
    d.constant(d.shape(may_be_empty=True))
    d.option("value", numpy_helper.from_array(d.values([1], d.output_type())))


@generates("EyeLike")
def eye_like(d):
    d.tensor(d.shape(2, 2))
    d.option("k", d.int(-5, 5))
    d.option("dtype", code_of(d.output_type()))


@generates("Range")
def range_of(d):
    unit = d.pick(1, 0.25, 0.1, 1 / 3) if is_float(d.dtype()) else 1
    for count in (d.int(-20, 20), d.int(-20, 20), d.pick(-3, -1, 1, 2, 7)):
        d.constant(count * unit)
