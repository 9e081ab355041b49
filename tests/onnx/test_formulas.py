"""Sizes that follow from a formula: through floats, or as the distance between two unknowns."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_helpers import assert_close, keratin, noise, parse, run


def check(model, inputs, options=""):
    session = onnxruntime.InferenceSession(model.SerializeToString())
    assert_close(run(model, inputs, options), session.run(None, inputs))


def up_to(formula, factor):
    return parse(
        f"""f (float[width] x) => (int64[count] y)
        <int64 zero = {{0}}, int64 one = {{1}}, float k = {{{factor}}}, float three = {{3}}> {{
            size = Size(x)  w = Cast<to = 1>(size)  {formula}
            end = Cast<to = 7>(real)  y = Range(zero, end, one)
        }}"""
    )


@pytest.mark.parametrize(
    ("formula", "factor"),
    [
        ("a = Mul(w, k)  real = Floor(a)", 0.5),
        ("real = Mul(k, w)", 0.3),
        ("a = Div(w, k)  b = Ceil(a)  real = Mul(b, k)", 8),
        ("a = Sub(w, three)  b = Div(a, k)  real = Add(b, three)", 2.5),
    ],
)
def test_an_open_size_passes_through_floats(formula, factor):
    for width in 1, 10, 23:
        check(up_to(formula, factor), {"x": noise(width)}, "--dim width=..64")


def test_a_factor_whose_rounding_could_show_is_left_to_the_call():
    """In f32, 50 * 0.3 is above 15."""
    model = up_to("a = Mul(w, k)  real = Ceil(a)", 0.3)
    check(model, {"x": noise(50)}, "--dim width=50")
    check(model, {"x": noise(50)}, "--dim width=..64 --data-max 20")


WINDOW = """f (float[20, 6] x, int64 i) => (float[2, 3] y)
    <int64 one = {1}, int64 four = {4}, int64[1] first = {0}, int64[1] a = {1}, int64[1] b = {-2},
     int64[2] axes = {0, 1}, int64[2] steps = {2, 1}> {
        next = Add(i, one)  start = Mul(i, four)  end = Mul(four, next)
        s = Unsqueeze(start, first)  e = Unsqueeze(end, first)
        starts = Concat<axis = 0>(s, a)  ends = Concat<axis = 0>(e, b)
        y = Slice(x, starts, ends, axes, steps)
    }"""


@pytest.mark.parametrize("i", [0, 4, -2, -5])
def test_a_slice_of_fixed_length_starts_anywhere(i):
    check(parse(WINDOW), {"x": noise(20, 6), "i": np.array(i)})


@pytest.mark.parametrize("i", [5, -1, -6])
def test_a_slice_that_would_be_shorter_fails_the_call(i):
    onnx.save(parse(WINDOW), "model.onnx")
    np.savez("in.npz", x=noise(20, 6), i=np.array(i))
    assert "reaches outside its input" in keratin("run model.onnx in.npz", status=1)


def test_noise_of_an_open_size_needs_no_training_phase():
    model = parse("f (float[n] x) => (float[n] y) { y = RandomNormalLike<scale = 2.0>(x) }")
    (y,) = run(model, {"x": noise(4000)}, "--dim n=..5000")
    np.testing.assert_allclose([y.mean(), y.std()], [0, 2], atol=0.15)
