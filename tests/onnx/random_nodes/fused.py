"""ONNX Runtime's own ops on floats."""

import numpy as np

from .draw import generates

ACTIVATIONS = {"Relu": 0, "Tanh": 0, "Sigmoid": 0, "LeakyRelu": 1, "HardSigmoid": 2}


def microsoft(names):
    return generates(" ".join(f"com.microsoft.{name}" for name in names.split()))


def floats(d, *shape, reach=1):
    return d.add(d.rng.uniform(-reach, reach, shape), "float32")


def maybe_floats(d, *shape):
    return floats(d, *shape) if d.maybe() else d.skip()


def integers(d, low, high, *shape):
    return d.add(d.rng.integers(low, high + 1, shape), "int32")


@microsoft("FusedConv")
def fused_conv(d):
    batch, groups, inputs, filters = d.ints(1, 3, 4)
    sizes, window = d.ints(3, 7, 2), d.pick(1, 3)
    floats(d, batch, groups * inputs, *sizes)
    floats(d, groups * filters, inputs, window, window)
    maybe_floats(d, groups * filters)
    maybe_floats(d, batch, groups * filters, *sizes)
    name, count = d.pick(*ACTIVATIONS.items(), ("Clip", 2))
    d.set(group=groups, pads=[window // 2] * 4, activation=name)
    if count:
        d.set(activation_params=[d.real(0.1, 0.3), d.real(0.4, 1)][:count])


@microsoft("FusedGemm")
def fused_gemm(d):
    rows, terms, columns = d.ints(1, 9, 3)
    floats(d, *[rows, terms][:: -1 if d.flag("transA") else 1])
    floats(d, *[terms, columns][:: -1 if d.flag("transB") else 1])
    maybe_floats(d, columns)
    d.option("alpha", d.real(0.5, 2))
    name, count = d.pick(*ACTIVATIONS.items(), ("Elu", 1), ("Softplus", 0))
    d.set(activation=name)
    for parameter in ("alpha", "beta")[:count]:
        d.set(**{f"activation_{parameter}": d.real(0.1, 0.9)})


@microsoft("FusedMatMul TransposeMatMul")
def fused_mat_mul(d):
    batch, (rows, terms, columns) = d.shape(0, 2), d.ints(1, 9, 3)
    for side, matrix in ("A", [rows, terms]), ("B", [terms, columns]):
        first, last = matrix[:: -1 if d.flag(f"trans{side}") else 1]
        is_first = batch and "Fused" in d.op and d.flag(f"transBatch{side}")
        floats(d, *([first, *batch] if is_first else [*batch, first]), last)
    d.option("alpha", d.real(0.1, 2))


@microsoft("Gelu BiasGelu FastGelu QuickGelu")
def gelu(d):
    x = floats(d, *d.shape(1), reach=4)
    if "Bias" in d.op or ("Fast" in d.op and d.maybe()):
        floats(d, x.shape[-1])
    if "Quick" in d.op:
        d.option("alpha", 1.0, d.real(0.5, 2))


@generates("SimplifiedLayerNormalization")
def simplified_normalization(d):
    x = floats(d, *d.shape(2))
    d.set(axis=d.axis(x.ndim))
    floats(d, *x.shape[d.attributes["axis"] :])
    d.option("epsilon", 0.1)


@microsoft("SkipLayerNormalization SkipSimplifiedLayerNormalization")
def skip_normalization(d):
    shape = [*d.shape(2, 2), d.int(3, 20)]
    floats(d, *shape)
    floats(d, *d.pick(shape, shape[1:], [1, *shape[1:]]))
    floats(d, shape[-1])
    for _ in range(1 if "Simplified" in d.op else 2):
        maybe_floats(d, shape[-1])
    d.option("epsilon", 0.1)
    d.output_count, d.unwanted = d.pick((1, ()), (4, (1, 2)))


@microsoft("EmbedLayerNormalization")
def embed_normalization(d):
    batch, length, hidden = d.ints(3, 7, 3)
    integers(d, 0, 9, batch, length)
    has_segments = d.maybe()
    integers(d, 0, 1, batch, length) if has_segments else d.skip()
    floats(d, 10, hidden)
    floats(d, 8, hidden)
    floats(d, 2, hidden) if has_segments else d.skip()
    floats(d, hidden)
    floats(d, hidden)
    integers(d, 0, 1, batch, length) if d.maybe() else d.skip()
    integers(d, 0, 7, d.pick(1, batch), length) if d.maybe() else d.skip()
    d.option("epsilon", 0.1)
    d.output_count = d.int(2, 3)


@microsoft("Inverse")
def inverse(d):
    size = d.int(1, 6)
    x = floats(d, *d.shape(0, 2), size, size)
    x += 4 * d.rng.permutation(np.eye(size, dtype="float32"))


@microsoft("GridSample")
def grid_sample(d):
    floats(d, 2, *d.ints(2, 5, 3))
    floats(d, 2, *d.ints(1, 5, 2), 2, reach=1.3)
    d.option("mode", "bilinear", "nearest")
    d.option("padding_mode", "zeros", "border")
    d.flag("align_corners")


@microsoft("Trilu")
def trilu(d):
    floats(d, *d.shape(2))
    d.add(d.int(-2, 2), "int64")
    d.flag("upper")


# Attention


def key_mask(d, batch, queries, keys, has_starts):
    """The first key stays, since -10000 on every score leaves only rounding."""
    form = d.pick("none", "ends", "keys", "pairs", *["starts"] * has_starts)
    if form == "ends":
        integers(d, 1, keys, batch)
    elif form == "starts" and not d.attributes.get("unidirectional"):
        d.add([keys] * batch + d.ints(0, keys - 1, batch), "int32")
    elif form in ("keys", "pairs"):
        integers(d, 0, 1, batch, *[queries] * (form == "pairs"), keys)[..., 0] = 1
    else:
        d.skip()
    d.option("scale", d.real(0.1, 1))
    d.option("mask_filter_value", -3.0)


@microsoft("Attention")
def attention(d):
    batch, heads, length, features, depth = d.ints(1, 4, 5)
    past = d.pick(0, d.int(1, 3))
    widths = [heads * depth] * 3
    if not past and d.maybe():
        widths[2] = heads * d.int(1, 4)
        d.set(qkv_hidden_sizes=widths)
    d.set(num_heads=heads)
    d.flag("unidirectional")
    floats(d, batch, length, features)
    floats(d, features, sum(widths))
    floats(d, sum(widths))
    key_mask(d, batch, length, past + length, has_starts=True)
    if past:
        floats(d, 2, batch, heads, past, depth)
        d.output_count = 2
    else:
        d.skip()
        maybe_floats(d, d.pick(1, batch), d.pick(1, heads), length, length)


@microsoft("MultiHeadAttention")
def multi_head_attention(d):
    batch, heads, queries, keys, depth = d.ints(1, 4, 5)
    past, is_cross = d.pick((0, False), (0, True), (d.int(1, 3), False))
    if not is_cross and d.flag("unidirectional"):
        keys = queries
    d.set(num_heads=heads)
    floats(d, batch, queries, heads * depth)
    for _ in "kv":
        floats(d, *([batch, heads, keys, depth] if is_cross else [batch, keys, heads * depth]))
    maybe_floats(d, 3 * heads * depth)
    key_mask(d, batch, queries, past + keys, has_starts=False)
    maybe_floats(d, d.pick(1, batch), d.pick(1, heads), queries, past + keys)
    if past:
        floats(d, batch, heads, past, depth)
        floats(d, batch, heads, past, depth)
        d.output_count = 3


@microsoft("RotaryEmbedding")
def rotary_embedding(d):
    batch, heads, length, pairs = d.ints(1, 4, 4)
    floats(d, *d.pick([batch, heads, length, 2 * pairs], [batch, length, heads * 2 * pairs]))
    d.add(d.rng.integers(0, 4, d.pick([1], [batch, length])), "int64")
    if d.maybe():
        pairs = d.int(1, pairs)
        d.set(num_heads=heads, rotary_embedding_dim=2 * pairs)
    floats(d, 8, pairs)
    floats(d, 8, pairs)
    d.flag("interleaved")


@microsoft("GroupQueryAttention")
def group_query_attention(d):
    """A first prompt, one more step of rows of different lengths, or one row's next prompt."""
    batch, steps, past = d.pick((2, d.int(2, 4), 0), (3, 1, d.int(2, 5)), (1, 3, d.int(1, 4)))
    shared, depth, spare = d.int(1, 2), 16 * d.int(1, 2), d.pick(0, steps + 2)
    heads, total = shared * d.int(1, 3), past + steps
    d.set(num_heads=heads, kv_num_heads=shared)
    is_packed = d.maybe()
    floats(d, batch, steps, (heads + 2 * shared * is_packed) * depth)
    for _ in "kv":
        d.skip() if is_packed else floats(d, batch, steps, shared * depth)
    lengths = [total, *d.ints(total if steps > 1 else 2, total, batch - 1)]
    for _ in "kv":
        cache = floats(d, batch, shared, past + spare, depth)
        for row, length in zip(cache, lengths, strict=True):
            row[:, length - steps :] = 0
    d.add(np.array(lengths) - 1, "int32")
    (d.constant if spare else d.add)(total, "int32")
    turns, pairs = d.flag("do_rotary"), d.pick(8, depth // 2)
    for _ in "cs":
        floats(d, 16, pairs) if turns else d.skip()
    d.add(d.rng.integers(0, 8, [batch, steps]), "int64") if turns and d.maybe() else d.skip()
    maybe_floats(d, d.pick(1, batch), d.pick(1, heads), steps, total)
    maybe_floats(d, heads)
    d.flag("rotary_interleaved")
    d.flag("smooth_softmax")
    d.option("scale", d.real(0.1, 1))
    d.option("softcap", 0.0, d.real(0.5, 3))
    d.option("local_window_size", -1, 1, 2, 3)
    d.output_count = 3
