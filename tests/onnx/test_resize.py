"""Resize, Upsample and GridSample. The expected values are ONNX Runtime's, or plain arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
from onnx_helpers import assert_close, noise, parse, run

AS_PYTORCH = 'nearest_mode = "floor", coordinate_transformation_mode = "asymmetric"'


def ramp(size):
    return np.arange(size, dtype="float32")


def floats(*values):
    return np.array(values, "float32")


def resize(x, attributes, scale, size=None, options=""):
    text = f"g (float[{size or len(x)}] x) => (float[?] y) {{ y = Resize<{attributes}>(x, , s) }}"
    return run(parse(text, s=floats(scale)), {"x": x}, options)


@pytest.mark.parametrize(("size", "scale"), [(5, 0.5), (75, 0.5), (9, 1.5), (7, 2 / 3), (3, 0.4)])
@pytest.mark.parametrize("mapping", ["align_corners", "tf_crop_and_resize"])
def test_corners_stay_in_place_by_any_scale(size, scale, mapping):
    model = parse(
        f"""g (float[{size}] x) => (float[?] y) {{
            y = Resize<mode = "linear", coordinate_transformation_mode = "{mapping}">(x, roi, s)
        }}""",
        roi=floats(0, 1),
        s=floats(scale),
    )
    count = int(size * scale)
    is_centred = count == 1 and mapping != "align_corners"
    expected = [(size - 1) / 2] if is_centred else np.linspace(0, size - 1, count)
    assert_close(run(model, {"x": ramp(size)}), [floats(*expected)])


@pytest.mark.parametrize("scale", ["1/3", "2/3", "4/5", "7/10", "11/10", "7/3", "13/7"])
def test_nearest_takes_a_scale_for_the_fraction_that_it_rounds(scale):
    scale, half = Fraction(scale), Fraction(1, 2)
    outputs = range(int(np.float32(210) * np.float32(float(scale))))  # 489 for 7/3
    for attributes, positions in {
        AS_PYTORCH: [i / scale // 1 for i in outputs],
        'nearest_mode = "round_prefer_ceil"': [(i + half) / scale // 1 for i in outputs],
        'nearest_mode = "round_prefer_floor"': [-(-(i + half) / scale // 1) - 1 for i in outputs],
    }.items():
        assert_close(resize(ramp(210), attributes, float(scale)), [floats(*positions)])


def test_an_open_size_is_scaled_by_a_third_and_antialiased():
    assert_close(resize(ramp(11), AS_PYTORCH, 1 / 3, "n", "--dim n=..20"), [floats(0, 3, 6)])
    model = parse(
        """g (float[n] x) => (float[2] y) {
            y = Resize<mode = "linear", antialias = 1, exclude_outside = 1>(x, , , sizes)
        }""",
        sizes=[2],
    )
    assert_close(run(model, {"x": ramp(4)}, "--dim n=..20"), [floats(5 / 7, 16 / 7)])


def test_a_scale_that_changes_no_size_copies():
    assert_close(resize(noise(12), 'mode = "linear"', 1.05), [noise(12)])


@pytest.mark.parametrize(
    ("opset", "node", "expected"),
    [
        (7, 'Upsample<mode = "linear", scales = [1.5]>(x)', [0, 2 / 3, 4 / 3, 2, 8 / 3, 3]),
        (9, "Upsample(x, up)", [0, 0, 1, 2, 2, 3]),
        (10, "Resize(x, down)", [0, 2]),
        (10, 'Resize<mode = "linear">(x, down)', [0, 5 / 3]),
    ],
)
def test_old_opsets(opset, node, expected):
    text = f"g (float[4] x) => (float[?] y) {{ y = {node} }}"
    model = parse(text, opset, up=floats(1.5), down=floats(0.6))
    assert_close(run(model, {"x": ramp(4)}), [floats(*expected)])


@pytest.mark.parametrize(
    ("mode", "padding", "corners", "expected"),
    [
        ("nearest", "zeros", 0, [2, 0, 4, 0]),
        ("nearest", "zeros", 1, [2, 8, 4, 0]),
        ("nearest", "border", 0, [2, 8, 4, 32]),
        ("nearest", "border", 1, [2, 8, 4, 32]),
        ("nearest", "reflection", 0, [2, 8, 4, 8]),
        ("nearest", "reflection", 1, [2, 8, 4, 8]),
        ("linear", "zeros", 0, [8.99, 0, 1, 0]),
        ("linear", "zeros", 1, [9.88, 4.59, 4, 0]),
        ("linear", "border", 0, [8.99, 8, 4, 32]),
        ("linear", "border", 1, [9.88, 7.65, 4, 32]),
        ("linear", "reflection", 0, [8.99, 8.8, 4, 6.6]),
        ("linear", "reflection", 1, [9.88, 10.71, 4, 6.105]),
        ("cubic", "zeros", 0, [11.4382, -0.343358, -0.341797, 0]),
        ("cubic", "zeros", 1, [12.5719, 4.03066, 4, -0.165049]),
        ("cubic", "border", 0, [8.82864, 8.756, 1.43945, 32]),
        ("cubic", "border", 1, [9.91521, 6.89053, 4, 35.1054]),
        ("cubic", "reflection", 0, [8.82864, 9.89431, -1.36719, 5.61321]),
        ("cubic", "reflection", 1, [9.57016, 9.03033, 4, 6.07446]),
    ],
)
def test_grid_sample(mode, padding, corners, expected):
    model = parse(f"""g (float[n, 1, 2, 3] x, float[n, 1, 4, 2] grid) => (float[n, 1, 1, 4] y) {{
        y = GridSample<mode = "{mode}", padding_mode = "{padding}", align_corners = {corners}>(
            x, grid)
    }}""")
    x = floats(1, 2, 4, 8, 16, 32).reshape(1, 1, 2, 3)
    grid = floats(0.3, -0.2, -1.4, 0.9, 1, -1, 2.9, 1.7).reshape(1, 1, 4, 2)
    outputs = run(model, {"x": x, "grid": grid}, "--dim n=..3")
    assert_close(outputs, [floats(*expected).reshape(1, 1, 1, 4)])
