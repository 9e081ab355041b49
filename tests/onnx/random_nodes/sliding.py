"""Convolutions and pooling."""

import math

import numpy as np

from .draw import generates
from .layers import quantized


class Window:
    """Draws the attributes of a sliding window, and spatial sizes that it fits."""

    def __init__(self, d, is_pool=False):
        rank = self.rank = d.pick(1, 2, 2, 3)
        self.shape = d.ints(1, 4 if rank < 3 else 3, rank)
        self.strides = d.option("strides", d.ints(1, 4, rank)) or [1] * rank
        self.mode = d.option("auto_pad", "NOTSET", "NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID")
        self.is_same = self.mode in ("SAME_UPPER", "SAME_LOWER")
        self.dilations = d.option("dilations", d.ints(1, 3, rank)) or [1] * rank
        self.reach = [(k - 1) * gap + 1 for k, gap in zip(self.shape, self.dilations, strict=True)]
        pads = [d.int(0, k - 1 if is_pool else 3) for k in self.shape * 2]
        self.pads = (self.mode in ("NOTSET", None) and d.option("pads", pads)) or [0] * 2 * rank
        self.padding = [self.pads[i] + self.pads[rank + i] for i in range(rank)]
        # A window of nothing but padding has no maximum and no mean.
        slack = [0] * rank if is_pool else self.padding
        self.sizes = [max(r - s, 1) + d.int(0, 6) for r, s in zip(self.reach, slack, strict=True)]

    def spell_out_padding(self, d):
        """ONNX Runtime's SAME overlooks dilation, and crops for a stride above the window."""
        strides, reach = np.array(self.strides), np.array(self.reach)
        total = (np.array(self.sizes) - 1) // strides * strides + reach - self.sizes
        if self.is_same and (total.min() < 0 or max(self.dilations) > 1):
            total = total.clip(0)
            before = (total + (self.mode == "SAME_LOWER")) // 2
            pads = [*before.tolist(), *(total - before).tolist()]
            d.runtime_attributes = {"auto_pad": None, "ceil_mode": None, "pads": pads}


@generates("AveragePool LpPool MaxPool")
def pool(d):
    window = Window(d, is_pool=True)
    x = d.tensor([*d.ints(1, 3, 2), *window.sizes], -9, 9)
    d.set(kernel_shape=window.shape)
    window.spell_out_padding(d)
    d.flag("ceil_mode")
    d.flag("count_include_pad")
    d.option("p", 1, 2, 3)
    if d.has("storage_order") and d.maybe():
        x[...] = x.astype("float64").round()
        d.flag("storage_order")
        d.output_count = 2


@generates("MaxUnpool")
def max_unpool(d):
    w, planes = Window(d, is_pool=True), d.ints(1, 3, 2)
    x = d.tensor([*planes, *d.ints(2, 5, w.rank)])
    each = zip(x.shape[2:], w.strides, w.shape, w.padding, strict=True)
    least = [(size - 1) * stride + k - padding for size, stride, k, padding in each]
    is_given = d.maybe()
    shape = [*planes, *(size + is_given * d.int(0, 2) for size in least)]
    count = max(math.prod(shape), 1)
    d.add(d.rng.choice(count, x.shape, replace=count < x.size))
    d.set(kernel_shape=w.shape)
    if is_given:
        d.constant(shape)


def convolution(d):
    """Returns the shapes of the input and the weights."""
    window, groups = Window(d), d.option("group", 1, 2, 3)
    window.spell_out_padding(d)
    d.option("kernel_shape", window.shape)
    inputs, filters = d.pick(1, 1, 2, 5), groups * d.pick(1, 2, 3, 9)
    return [d.int(1, 2), groups * inputs, *window.sizes], [filters, inputs, *window.shape]


@generates("Conv")
def conv(d):
    image, weights = convolution(d)
    d.tensor(image)
    d.tensor(weights, -1, 1)
    d.optional(weights[:1])


@generates("ConvInteger")
def conv_integer(d):
    for shape in convolution(d):
        d.tensor(shape, -60, 60)
    d.optional([], -9, 9)
    d.optional([], -9, 9)


@generates("QLinearConv")
def qlinear_conv(d):
    image, weights = convolution(d)
    quantized(d, image, [])
    quantized(d, weights, d.pick([], weights[:1]), is_symmetric=True)
    d.tensor([], 0.01, 0.5)
    d.types.setdefault("T3", d.dtype(0))
    d.tensor([], -99, 99)
    d.optional(weights[:1], -999, 999)
    d.steps = 1


@generates("ConvTranspose")
def conv_transpose(d):
    w, groups = Window(d), d.option("group", 1, 2, 3)
    channels, filters = groups * d.int(1, 3), d.int(1, 3)
    x = d.tensor([d.int(1, 2), channels, *d.ints(1, 6, w.rank)])
    d.tensor([channels, filters, *w.shape], -1, 1)
    d.optional([groups * filters])
    extra = d.option("output_padding", [d.int(0, s - 1) for s in w.strides]) or [0] * w.rank
    if d.maybe(0.3):
        whole = (np.array(x.shape[2:]) - 1) * w.strides + w.reach + extra
        d.attributes.pop("pads", None)
        d.set(output_shape=[max(int(size) - d.int(0, 3), 1) for size in whole])
    elif w.is_same:  # ONNX Runtime's output falls short for a stride above the window
        d.runtime_attributes = {"output_shape": (np.array(x.shape[2:]) * w.strides).tolist()}


@generates("Col2Im")
def col2im(d):
    w = Window(d)
    d.dtype(0, lambda dtype: dtype.kind != "b")
    positions = (np.array(w.sizes) + w.padding - w.reach) // w.strides + 1
    d.tensor([d.int(1, 2), d.int(1, 3) * math.prod(w.shape), positions.prod()])
    d.trusts_runtime = w.rank == 2  # otherwise it misplaces blocks
    d.constant(w.sizes)
    d.constant(w.shape)


@generates("CausalConvWithState")
def causal_conv(d):
    batch, channels, taps = d.int(1, 3), d.size(), d.int(1, 4)
    d.tensor([batch, channels, d.size()])
    d.tensor([channels, 1, taps], -1, 1)
    d.optional([channels])
    d.optional([batch, channels, (taps - 1) * (d.option("dilation", 1, 2, 3) or 1)])
    d.trusts_runtime = False  # it has none
    d.option("activation", "none", "silu", "swish")
    d.output_count = 2


@generates("DeformConv")
def deform_conv(d):
    batch, groups, bands, filters = d.ints(1, 2, 4)
    sizes, window, strides, dilations = d.ints(5, 8, 2), *(d.ints(1, 2, 2) for _ in range(3))
    pads, taps = d.ints(0, 1, 4), window[0] * window[1]
    positions = [
        (sizes[i] + pads[i] + pads[2 + i] - (window[i] - 1) * dilations[i] - 1) // strides[i] + 1
        for i in range(2)
    ]
    d.dtype(0, lambda dtype: dtype.itemsize > 2)
    d.tensor([batch, groups * bands * 2, *sizes])
    d.tensor([groups * filters, bands * 2, *window])
    d.tensor([batch, bands * taps * 2, *positions], -2, 2)
    d.optional([groups * filters])
    d.optional([batch, bands * taps, *positions], 0, 1)
    d.set(group=groups, offset_group=bands, pads=pads, strides=strides, dilations=dilations)
