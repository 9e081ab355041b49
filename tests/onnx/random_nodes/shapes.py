"""Ops that rearrange elements by their shapes alone."""

import math

from .draw import generates

END = 2**63 - 1


def data(d, least=0, most=4):
    return d.tensor(d.shape(least, most, may_be_empty=True), -99, 99)


@generates("Shape Size")
def shape(d):
    data(d)
    d.option("start", d.int(-6, 6))
    d.option("end", d.int(-6, 6))


@generates("Reshape")
def reshape(d):
    x = data(d)
    sizes = [int(size) for size in d.rng.permutation([*x.shape, 1])]
    cut = d.int(0, len(sizes))
    sizes = [*sizes[:cut], math.prod(sizes[cut:])]
    if not x.size:
        d.option("allowzero", 1)
    elif x.ndim and d.maybe():
        sizes = [0, *x.shape[:0:-1]]
    if x.size and d.maybe():
        sizes[d.int(0, len(sizes) - 1)] = -1
    d.constant(sizes)


@generates("Flatten")
def flatten(d):
    rank = data(d, 1).ndim
    d.option("axis", d.axis(rank), rank)


@generates("Squeeze")
def squeeze(d):
    x = d.tensor([d.pick(1, size) for size in d.shape(0, 5, may_be_empty=True)], -99, 99)
    axes = [axis for axis in d.axes(x.ndim, least=0) if x.shape[axis] == 1]
    if axes or (not d.has("axes") and d.maybe()):
        d.list("axes", axes)
        d.trusts_runtime = bool(axes)  # it takes an empty list for all axes


@generates("Unsqueeze")
def unsqueeze(d):
    added = d.int(1, 3)
    rank = data(d).ndim + added
    d.list("axes", d.axes(rank, least=rank)[:added])


@generates("Transpose")
def transpose(d):
    d.option("perm", d.rng.permutation(data(d, 1, 5).ndim).tolist())


@generates("Expand")
def expand(d):
    shape = d.shape(may_be_empty=True)
    d.tensor(d.broadcastable(shape), -99, 99)
    d.constant(d.broadcastable(shape))


@generates("Tile")
def tile(d):
    d.constant([d.pick(0, 1, 1, 1, 2, 2, 3) for _ in data(d, 0, 3).shape])


@generates("Concat")
def concat(d):
    shape = d.shape(1)
    axis = d.axis(len(shape))
    for _ in range(d.int(1, 4)):
        shape[axis] = d.int(0, 5)
        d.tensor(shape, -99, 99)
    d.set(axis=axis)


@generates("Split")
def split(d):
    shape, d.output_count = d.shape(1), d.int(1, 4)
    axis, sizes = d.option("axis", d.axis(len(shape))), d.ints(0, 4, d.output_count)
    is_listed = d.maybe()
    if not is_listed:
        sizes = [d.int(1, 4)] * d.output_count
        if d.has("num_outputs"):
            sizes[-1] = d.int(max(sizes[0] - d.output_count + 1, 1), sizes[0])
            d.set(num_outputs=d.output_count)
    shape[axis] = sum(sizes)
    d.tensor(shape, -99, 99)
    if is_listed:
        d.list("split", sizes)


@generates("Slice")
def slice_of(d):
    x = data(d, 1)
    axes, index = d.axes(x.ndim), d.dtype(1) if d.opset >= 10 else None
    far = 2**31 - 1 if index == "int32" else END
    for name in ("starts", "ends"):
        d.list(name, [d.pick(*d.ints(-x.shape[a] - 2, x.shape[a] + 2, 4), far, -far) for a in axes])
    d.list("axes", axes)
    if d.opset >= 10 and d.maybe(0.8):
        steps = d.constant([d.pick(-3, -2, -1, -1, 1, 1, 2, 5) for _ in axes])
        ends = d.inputs[2]
        ends[(ends == far) & (steps < 0)] -= 1  # ONNX Runtime takes these for the first element


@generates("Pad")
def pad(d):
    x = d.tensor(d.shape(1), -99, 99)
    mode = d.option("mode", "constant", "reflect", "edge", *["wrap"] * (d.opset >= 19))
    has_axes = d.opset >= 18 and d.maybe()
    axes = d.axes(x.ndim) if has_axes else range(x.ndim)
    counts = []
    for size in (x.shape[axis] for axis in axes):
        cropped = [d.pick(0, 0, d.int(0, (size - 1) // 2)) for _ in range(2)]
        most = size - sum(cropped) - 1 if mode == "reflect" else 6
        counts.append([-crop or d.int(0, most) for crop in cropped])
    d.list("pads", [pair[side] for side in range(2) for pair in counts])
    d.option("value", d.real(-9, 9))
    if d.opset >= 11:
        d.optional([])
    if has_axes:
        d.constant(axes)


@generates("CenterCropPad")
def center_crop_pad(d):
    rank = d.tensor(d.shape(1), -99, 99).ndim
    d.constant([d.size() for _ in d.option("axes", d.axes(rank)) or range(rank)], "int64")


@generates("DepthToSpace SpaceToDepth")
def blocks(d):
    block, (batch, channels, rows, columns) = d.int(1, 3), d.ints(1, 4, 4)
    deep = [batch, channels * block**2, rows, columns]
    d.tensor(deep if d.op == "DepthToSpace" else [batch, channels, rows * block, columns * block])
    d.set(blocksize=block)
    d.option("mode", "DCR", "CRD")
