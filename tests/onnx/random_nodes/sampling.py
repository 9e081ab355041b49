"""Resizing, sampling at a grid's points, and signals."""

from .draw import code_of, generates, is_float

SCALES = (1 / 3, 0.5, 0.6, 2 / 3, 0.8, 1, 1.1, 1.5, 1.7, 2, 3)


@generates("Upsample", oldest=9, newest=9)
def upsample(d):
    x = d.tensor([*d.ints(1, 3, 2), *d.shape(2, 2)], -99, 99)
    d.constant([1, 1, *(d.pick(1, 1.5, 2, 2.5, 3) for _ in range(2))])
    d.option("mode", "nearest", "linear" if is_float(x.dtype) else "nearest")


@generates("Resize", oldest=10)
def resize(d):
    if d.opset < 11:
        return upsample(d)
    smooth = ["linear", "linear", "cubic"] if is_float(d.dtype()) else []
    mode = d.option("mode", "nearest", *smooth)
    spatial = d.ints(3, 12, 2 if mode == "cubic" else d.pick(2, 2, 3))
    x = d.tensor([*d.ints(1, 3, 2), *spatial], -99, 99)
    mappings = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
    mappings += ["tf_crop_and_resize", *["half_pixel_symmetric"] * (d.opset >= 19)]
    mapping = d.option("coordinate_transformation_mode", *mappings)
    d.option("nearest_mode", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
    if mode == "cubic":
        d.option("cubic_coeff_a", -0.5, -0.75)
        d.flag("exclude_outside")
    if mode != "nearest":
        d.flag("antialias")
    kept = 0 if d.option("axes", [*range(2, x.ndim)]) else 2
    sizes = d.ints(1, 15, len(spatial))
    if mapping == "tf_crop_and_resize":
        starts = [0] * kept + [d.real(-0.2, 0.4) for _ in spatial]
        d.constant(starts + [1] * kept + [d.real(0.6, 1.2) for _ in spatial], "float32")
        d.option("extrapolation_value", 7.0)
        # ONNX Runtime does not crop an axis that keeps its size.
        sizes = [new + (new == old) for new, old in zip(sizes, spatial, strict=True)]
        scales = [scale for scale in SCALES if not 1 <= scale < 1.5]
    else:
        d.constant([], "float32")
        scales = SCALES
    if d.maybe():
        return d.constant([1] * kept + [d.pick(*scales) for _ in spatial])
    d.constant([]) if d.opset < 13 else d.skip()
    if not kept and mapping != "tf_crop_and_resize":
        d.option("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller")
    return d.constant([*x.shape[:kept], *sizes])


@generates("GridSample")
def grid_sample(d):
    rank = d.int(2, 3) if d.opset >= 20 else 2
    d.types["T2"] = d.dtype(0, is_float)
    x = d.tensor([*d.ints(1, 3, 2), *d.ints(1, 6, rank)])
    d.tensor([x.shape[0], *d.ints(1, 5, rank), rank], *d.pick((-1, 1), (-3, 3)))
    prefix = "bi" if d.opset < 20 else ""
    d.option("mode", "nearest", f"{prefix}linear", f"{prefix}cubic" if rank == 2 else "linear")
    d.option("padding_mode", "zeros", "border", "reflection")
    d.flag("align_corners")


@generates("AffineGrid")
def affine_grid(d):
    rank, batch = d.int(2, 3), d.int(1, 3)
    d.tensor([batch, rank, rank + 1])
    least = 2 if d.flag("align_corners") else 1  # one point cannot lie on both corners
    d.constant([batch, 2, *d.ints(least, 6, rank)])


@generates("BlackmanWindow HammingWindow HannWindow")
def window(d):
    d.constant(d.int(2, 40))
    d.flag("periodic")
    d.option("output_datatype", code_of("float32"), code_of("float64"))
    d.option("alpha", d.real(0.5, 0.6))
    d.option("beta", d.real(0.4, 0.5))


@generates("DFT")
def dft(d):
    shape = [d.int(1, 3), *d.ints(2, 12, d.int(1, 2))]
    is_inverse, is_halved = d.flag("inverse"), d.flag("onesided")
    d.tensor([*shape, 1 + is_inverse if is_halved else d.int(1, 2)])
    if d.maybe():
        d.constant(d.int(2, 16))
        d.trusts_runtime = not (is_inverse and is_halved)  # it keeps bins beyond half the length
    else:
        d.skip()
    axis = d.spelled(d.int(1, len(shape) - 1), len(shape) + 1)
    d.set(axis=axis) if d.has("axis") else d.constant(axis)


@generates("STFT")
def stft(d):
    length = d.int(2, 16)
    d.tensor([d.int(1, 3), length + d.int(0, 20), 1 if d.flag("onesided") else d.int(1, 2)])
    d.constant(d.int(1, 7))
    if d.optional([length], 0, 1) is None or d.maybe():
        d.constant(length)
