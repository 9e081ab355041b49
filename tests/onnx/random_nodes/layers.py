"""Products, normalizations, quantization, recurrent cells and attention."""

import numpy as np

from .draw import generates, is_float

# Products


def product_shapes(d, least_rank=1):
    batch, (rows, inner, columns) = d.shape(0, 2), d.shape(3, 3, may_be_empty=least_rank == 1)
    a, b = [*d.broadcastable(batch), rows, inner], [*d.broadcastable(batch), inner, columns]
    return [[inner] if least_rank == 1 and d.maybe(0.2) else shape for shape in (a, b)]


@generates("MatMul")
def mat_mul(d):
    for shape in product_shapes(d):
        d.tensor(shape)


@generates("Gemm")
def gemm(d):
    rows, inner, columns = d.shape(3, 3)
    batch = d.shape(0, 2) if d.opset >= 29 else []
    d.tensor([*batch, *([inner, rows] if d.flag("transA") else [rows, inner])])
    d.tensor([columns, inner] if d.flag("transB") else [inner, columns])
    (d.optional if d.opset >= 11 else d.tensor)(d.broadcastable([*batch, rows, columns]))
    for name in ("alpha", "beta"):
        d.option(name, 0.0, 1.0, d.real(-2, 2) if is_float(d.dtype(0)) else 2.0)


@generates("Einsum")
def einsum(d):
    sizes = {letter: d.int(1, 4) for letter in "abcZ"}
    batch = d.shape(1, 2) if d.maybe(0.3) else []
    terms = ["".join(d.rng.choice([*sizes], d.int(1, 3))) for _ in range(d.int(1, 3))]
    for term in terms:
        d.tensor([*batch, *map(sizes.get, term)], -2, 2)
    used = sorted(set("".join(terms)))
    dots = "..." if batch else ""
    result = f"->{dots}{''.join(d.rng.permutation(used)[: d.int(0, len(used))])}"
    d.set(equation=",".join(dots + term for term in terms) + d.pick("", result, result))


# Normalizations


@generates("BatchNormalization")
def batch_normalization(d):
    channels = d.tensor([d.int(2, 4), *d.shape(1, 3)]).shape[1]
    d.types.update(dict.fromkeys(("T1", "T2", "U"), d.dtype(0)))
    for low in (-2, -2, -2, 0.1):
        d.tensor([channels], low, 2)
    d.option("epsilon", 1e-3, 0.1)
    if d.flag("training_mode"):
        d.option("momentum", d.real(0, 1))
        d.output_count = 3


@generates("GroupNormalization", oldest=21)
@generates("InstanceNormalization")
def group_normalization(d):
    groups = d.int(1, 3)
    channels = d.tensor([d.int(1, 3), groups * d.int(1, 3), *d.shape(1, 3)]).shape[1]
    d.tensor([channels])
    d.tensor([channels])
    d.set(epsilon=d.pick(0.1, 0.5))  # ONNX Runtime's variance of like values is too rough for less
    if d.has("num_groups"):
        d.set(num_groups=groups)


@generates("LayerNormalization RMSNormalization")
def layer_normalization(d):
    x = d.tensor(d.shape(1))
    d.types["V"] = x.dtype
    shape = x.shape[d.option("axis", d.axis(x.ndim)) :]
    d.tensor(d.pick(shape, shape, d.broadcastable(x.shape)))
    d.optional(shape)
    d.set(epsilon=d.pick(1e-3, 0.1))
    d.output_count = d.int(1, len(d.schema.outputs))


@generates("MeanVarianceNormalization")
def mean_variance_normalization(d):
    x = d.tensor(d.ints(3, 5, 4))
    d.option("axes", sorted(axis % x.ndim for axis in d.axes(x.ndim, least=2)))
    d.option("epsilon", 0.1)


@generates("LpNormalization")
def lp_normalization(d):
    x = d.tensor(d.shape(1))
    x[d.rng.random(x.shape) < d.pick(0, 0.7)] = 0
    d.option("axis", d.axis(x.ndim))
    d.option("p", 1, 2)


@generates("LRN")
def lrn(d):
    d.tensor(d.shape(4, 4))
    d.set(size=d.pick(1, 3, 5, 7))
    for name in ("alpha", "beta", "bias"):
        d.option(name, d.real(0.2, 2))


# Quantization


def scale_shape(d, shape):
    axis = d.option("axis", d.axis(len(shape)))
    if axis is None or axis >= len(shape) or d.maybe(0.3):
        return []
    block = d.option("block_size", 0, 2, 4)
    if not block:
        return [shape[axis]]
    blocks = [*shape]
    blocks[axis] = -(-shape[axis] // block)
    return blocks


@generates("DequantizeLinear QuantizeLinear")
def quantize(d):
    is_forward = d.op == "QuantizeLinear"
    x = d.tensor(d.shape(1), -999, 999) if is_float(d.dtype()) else d.any_tensor(d.shape(1))
    shape = scale_shape(d, x.shape)
    if is_forward and d.opset >= 23:
        d.types["T2"] = x.dtype
    scale = d.tensor(shape, 0.5, 9)
    if is_forward and d.maybe():  # ties
        x[...], scale[...] = x.astype("float64").round(), 2
    elif is_forward:
        d.steps = 1
    if x.dtype != "int32" or is_forward:
        d.optional(shape, -99, 99)


@generates("DynamicQuantizeLinear")
def dynamic_quantize(d):
    d.tensor(d.shape(), *d.pick((-3, 3), (1, 50), (-9, -1), (0, 0)))
    d.output_count, d.steps = 3, 1


def quantized(d, shape, scale_shape, is_symmetric=False):
    """Without VNNI, ONNX Runtime's sums of two full products saturate, so these are smaller."""
    d.tensor(shape, -60, 60)
    d.tensor(scale_shape, 0.01, 0.1)
    d.tensor(scale_shape, *((0, 0) if is_symmetric and scale_shape else (-20, 20)))


@generates("MatMulInteger")
def mat_mul_integer(d):
    a, b = product_shapes(d, least_rank=2)
    d.tensor(a, -60, 60)
    d.tensor(b, -60, 60)
    d.optional(d.pick([], [1]), -9, 9)
    d.optional(d.pick([], b[-1:] if len(b) == 2 else [*b[:-2], 1, b[-1]]), -9, 9)


@generates("QLinearMatMul")
def qlinear_mat_mul(d):
    a, b = product_shapes(d, least_rank=2)
    d.types["TS"] = np.dtype("float32")
    quantized(d, a, d.pick([], [1]))
    quantized(d, b, d.pick([], b[-1:] if len(b) == 2 else [1]))
    d.tensor([], 0.01, 0.2)
    d.types["T3"] = d.dtype(0)
    d.tensor([], -99, 99)
    d.steps = 1


# Sequences

ACTIVATIONS = {"Tanh": 0, "Sigmoid": 0, "Softsign": 0, "Relu": 0, "LeakyRelu": 1, "Elu": 1}
ACTIVATIONS |= {"HardSigmoid": 2, "ScaledTanh": 2, "Affine": 2, "Softplus": 0}


@generates("GRU LSTM RNN")
def recurrent(d):
    gates, functions = {"RNN": (1, 1), "GRU": (3, 2), "LSTM": (4, 3)}[d.op]
    ways = 1 + (d.option("direction", "forward", "reverse", "bidirectional") == "bidirectional")
    steps, batch, features, units = d.ints(1, 5, 4)
    d.tensor([steps, batch, features], -1, 1)
    d.tensor([ways, gates * units, features], -0.5, 0.5)
    d.tensor([ways, gates * units, units], -0.3, 0.3)
    d.optional([ways, 2 * gates * units], -0.3, 0.3)
    d.optional([batch], 0, steps)
    for shape in ([ways, batch, units], [ways, batch, units], [ways, 3 * units]):
        d.optional(shape, -0.5, 0.5)
    d.set(hidden_size=units)
    d.flag("linear_before_reset")
    d.flag("input_forget")
    if d.maybe(0.3):
        d.set(clip=d.real(0.2, 1))
    if d.maybe(0.4):
        names = [d.pick(*ACTIVATIONS) for _ in range(ways * functions)]
        d.set(activations=names)
        for i, parameter in enumerate(("activation_alpha", "activation_beta")):
            if values := [d.real(0.2, 0.6) for name in names if ACTIVATIONS[name] > i]:
                d.set(**{parameter: values})
    d.output_count = len(d.schema.outputs)


@generates("Attention")
def attention(d):
    batch, shared_heads, queries, keys, features, values = d.ints(1, 4, 6)
    heads, past = shared_heads * d.int(1, 2), d.pick(0, d.int(1, 4))
    d.types["T2"] = d.dtype(0)
    d.types["U"] = d.pick(d.dtype(0), np.dtype("bool"))
    is_flat = d.maybe()
    for h, length, width in (
        (heads, queries, features),
        (shared_heads, keys, features),
        (shared_heads, keys, values),
    ):
        d.tensor([batch, length, h * width] if is_flat else [batch, h, length, width], -2, 2)
    if is_flat:
        d.set(q_num_heads=heads, kv_num_heads=shared_heads)
    d.optional([*d.pick([], [batch, 1], [1, heads], [batch, heads]), queries, past + keys])
    if past:
        d.tensor([batch, shared_heads, past, features], -2, 2)
        d.tensor([batch, shared_heads, past, values], -2, 2)
        d.output_count = d.int(3, 4)
        # ONNX Runtime shows a hidden key as the lowest float, and not as -inf.
        d.trusts_runtime = d.option("qk_matmul_output_mode", 0, 1, 2, 3) != 2
    elif d.opset >= 24:
        d.skip()
        d.skip()
        d.optional([batch], 1, keys)
    d.option("scale", d.real(0.1, 2))
    d.option("softcap", 0.0, d.real(0.5, 3))
    d.option("left_window_size", -1, 0, 2)
    if not d.flag("is_causal"):
        d.option("right_window_size", -1, 0, 1)
    elif past and queries == 1 < keys:  # ONNX Runtime hides no new key from a single query
        d.trusts_runtime, d.output_count = False, 3


@generates("RotaryEmbedding")
def rotary_embedding(d):
    batch, heads, length, pairs = d.ints(1, 4, 4)
    if d.maybe():
        d.tensor([batch, heads, length, 2 * pairs])
    else:
        d.tensor([batch, length, heads * 2 * pairs])
        d.set(num_heads=heads)
    turned = (d.option("rotary_embedding_dim", 2 * d.int(0, pairs)) or 2 * pairs) // 2
    rows = [length + 3] if d.maybe() else [batch, length]
    d.tensor([*rows, turned], -1, 1)
    d.tensor([*rows, turned], -1, 1)
    if len(rows) == 1:
        d.tensor([batch, length], 0, length + 2)
    d.flag("interleaved")


@generates("GroupedMatMul")
def grouped_mat_mul(d):
    rows, groups, chosen, terms, columns = d.ints(1, 5, 5)
    d.tensor([rows, terms])
    d.tensor([groups, *[terms, columns][:: -1 if d.flag("transB") else 1]])
    d.tensor([rows, chosen], 0, groups - 1)
    d.optional([groups, columns])


@generates("LinearAttention com.microsoft.LinearAttention")
def linear_attention(d):
    batch, steps, heads, sharing, keys, values = d.ints(1, 3, 6)
    rule = d.option("update_rule", "linear", "gated", "delta") or "gated_delta"

    def add(is_there, *shape, low=-1, high=1):
        d.add(d.rng.uniform(low, high, shape), "float32") if is_there else d.skip()

    for depth in sharing * keys, keys, values:
        add(True, batch, steps, heads * depth)
    add(d.maybe(), batch, heads, keys, values)
    add("gated" in rule, batch, steps, heads * d.pick(1, keys), high=0)
    add("delta" in rule, batch, steps, d.pick(1, heads), low=0)
    d.set(q_num_heads=heads * sharing, kv_num_heads=heads)
    d.option("scale", d.real(0.1, 1))
    d.output_count = 2
