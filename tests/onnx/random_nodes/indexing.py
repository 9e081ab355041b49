"""Ops that find elements by indices."""

import math

import numpy as np

from .draw import generates


def from_either_end(d, indices, sizes):
    return indices - sizes * (d.rng.random(np.shape(indices)) < 0.4 * (d.opset >= 11))


def reduction(d):
    ways = {"none": 0, "add": 16, "mul": 16, "max": 18, "min": 18, "mean": 29}
    ways = [way for way, since in ways.items() if d.opset >= since]
    return d.option("reduction", *ways[: 1 if d.dtype(0).kind == "b" else None]) or "none"


@generates("Gather")
def gather(d):
    x = d.tensor(d.shape(1), -99, 99)
    size = x.shape[d.option("axis", d.axis(x.ndim))]
    d.add(from_either_end(d, d.rng.integers(size, size=d.shape(0, 2, may_be_empty=True)), size))


@generates("GatherElements ScatterElements")
@generates("Scatter", newest=10)
def elements(d):
    x = d.tensor(d.shape(1))
    axis, shape = d.option("axis", d.axis(x.ndim)), [d.int(1, size) for size in x.shape]
    size = x.shape[axis]
    if d.op == "GatherElements" or reduction(d) != "none":
        shape[axis] = d.int(1, 5)
        indices = d.rng.integers(size, size=shape)
    else:
        count, shape[axis] = shape[axis], size
        indices = d.rng.random(shape).argsort(axis).take(range(count), axis)
    d.add(from_either_end(d, indices, size))
    if d.op != "GatherElements":
        d.tensor(indices.shape, -2, 2)


@generates("GatherND")
def gather_nd(d):
    x = d.tensor(d.shape(1), -99, 99)
    shared = d.option("batch_dims", d.int(0, x.ndim - 1)) or 0
    sizes = np.array(x.shape[shared : d.int(shared + 1, x.ndim)])
    shape = [*x.shape[:shared], *d.shape(0, 2), len(sizes)]
    d.add(from_either_end(d, d.rng.integers(sizes, size=shape), sizes))


@generates("ScatterND")
def scatter_nd(d):
    x = d.tensor(d.shape(1))
    sizes, repeats = np.array(x.shape[: d.int(1, x.ndim)]), reduction(d) != "none"
    shape = d.ints(1, 2, d.int(0, 2)) if repeats or sizes.prod() >= 4 else [1]
    places = d.rng.choice(sizes.prod(), math.prod(shape), replace=repeats).reshape(shape)
    d.add(from_either_end(d, np.stack(np.unravel_index(places, sizes), -1), sizes))
    d.tensor([*shape, *x.shape[len(sizes) :]], -2, 2)


@generates("TensorScatter")
def tensor_scatter(d):
    shape = [*d.tensor(d.shape(3), -99, 99).shape]
    axis = d.option("axis", d.spelled(d.int(1, len(shape) - 1), len(shape)))
    size, shape[axis] = shape[axis], d.int(1, shape[axis])
    d.tensor(shape, -99, 99)
    wraps = d.option("mode", "linear", "circular") == "circular"
    d.optional(shape[:1], 0, 3 * size if wraps else size - shape[axis])


@generates("OneHot")
def one_hot(d):
    depth = d.size()
    if d.maybe(0.8):  # ONNX Runtime has few of the combinations
        d.types.update(T1=np.dtype(d.pick("int64", "float32")), T2=np.dtype("int64"))
    indices = d.tensor(d.shape(1, 3), -depth - 2 if d.opset >= 11 else 0, depth + 2)
    d.constant(d.pick(depth, [depth]))
    d.tensor([2], -9, 9)
    d.option("axis", d.axis(indices.ndim + 1))


@generates("Trilu")
def trilu(d):
    d.tensor(d.shape(2, may_be_empty=True), -99, 99)
    d.optional([], -9, 9)
    d.flag("upper")


@generates("ReverseSequence")
def reverse_sequence(d):
    x, batch = d.tensor(d.shape(2), -99, 99), d.int(0, 1)
    d.tensor([x.shape[batch]], 0, x.shape[1 - batch])
    d.set(batch_axis=batch, time_axis=1 - batch)


# Sizes that depend on data


@generates("NonZero", oldest=9)
def non_zero(d):
    x = d.tensor(d.shape(1), -1, 1)
    x[d.rng.random(x.shape) < 0.5] = 0


@generates("Compress", oldest=9)
def compress(d):
    x = d.tensor(d.shape(1))
    axis = d.option("axis", d.axis(x.ndim))
    d.tensor([d.int(1, x.size if axis is None else x.shape[axis])])


@generates("Unique", oldest=11)
def unique(d):
    x = d.add(d.rng.integers(0, 3, d.shape(1, 3)))
    d.option("axis", d.axis(x.ndim))
    d.flag("sorted")
    d.output_count = d.int(1, 4)


@generates("NonMaxSuppression", oldest=10)
def non_max_suppression(d):
    images, classes, boxes = d.int(1, 2), d.int(1, 3), d.size()
    d.tensor([images, boxes, 4], 0, 2)
    d.tensor([images, classes, boxes], 0, 1)
    d.add([d.int(0, 9)])
    d.optional([1], 0, 0.6)
    d.optional([1], 0, 0.6)
    d.flag("center_point_box")


@generates("RoiAlign", oldest=10)
def roi_align(d):
    images, regions = d.ints(1, 3, 2)
    d.dtype(0, lambda dtype: dtype.itemsize > 2)
    d.tensor([images, d.int(1, 3), *d.ints(4, 9, 2)])
    d.add(np.sort(d.rng.uniform(0, 6, [regions, 2, 2]), 1).reshape(regions, 4))
    d.tensor([regions], 0, images - 1)
    d.option("coordinate_transformation_mode", "half_pixel", "output_half_pixel")
    d.option("sampling_ratio", 0, 1, 2)
    d.option("spatial_scale", 0.5)
    d.option("output_height", 2, 3)
    d.option("output_width", 2, 3)
