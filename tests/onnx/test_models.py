"""What the node tests of the onnx package leave out: open sizes, functions, loops and files."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx.reference import ReferenceEvaluator
from onnx_helpers import assert_close, keratin, noise, parse, run

from keratin import Error, onnx_backend
from keratin._graph import Graph
from keratin._library import ffi, lib, text_of


def check(model, inputs, options=""):
    session = onnxruntime.InferenceSession(model.SerializeToString())
    assert_close(run(model, inputs, options), session.run(None, inputs))


def test_shape_chains_fold_with_open_sizes():
    model = parse(
        """heads (float[batch, length, 6] x) => (float y, float z, int64 count)
        <int64 zero = {0}, int64 one = {1}, int64[1] first = {0}, int64[1] second = {1},
         int64[1] third = {2}, int64[2] rest = {2, -1}, int64[1] two = {2}, int64[1] any = {-1},
         int64[1] end = {9223372036854775807}> {
            shape = Shape(x)
            length = Gather(shape, one)
            leading = Slice(shape, first, third)
            split = Concat<axis = 0>(leading, rest)
            heads = Reshape(x, split)
            positions = Range(zero, length, one)
            column = Unsqueeze(positions, second)
            lengths = Unsqueeze(length, first)
            loose = Concat<axis = 0>(lengths, any)
            is_any = Equal(loose, any)
            tight = Where(is_any, second, loose)
            spread = Expand(column, tight)
            floats = Cast<to = 1>(spread)
            bias = Unsqueeze(floats, any)
            y = Add(heads, bias)
            half = Div(lengths, two)
            z = Slice(x, half, end, second)
            count = ReduceProd<keepdims = 0>(leading)
        }"""
    )
    check(model, {"x": noise(2, 5, 6)}, "--dim batch=..3 --dim length=..8")
    assert "f32[batch,length,2,3]" in keratin("inspect model.onnx")


@pytest.mark.parametrize(("length", "count"), [(1, 2), (2, 3), (3, 3), (4, 4), (9, 6)])
def test_a_size_that_may_be_negative_divides_toward_zero(length, count):
    """The length after a strided convolution is written so: here (length - 5) / 2 + 4."""
    model = parse(
        """frames (float[length] x) => (int64 positions)
        <int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64 four = {4}, int64 five = {5}> {
            length = Size(x)
            rest = Sub(length, five)
            steps = Div(rest, two)
            count = Add(steps, four)
            positions = Range(zero, count, one)
        }"""
    )
    assert_close(run(model, {"x": noise(length)}, "--dim length=..9"), [np.arange(count)])


def test_images_of_open_sizes():
    model = parse(
        """net (float[batch, 4, rows, columns] x) => (float y, float z) {
            c = Conv<group = 2, strides = [2, 1], auto_pad = "SAME_LOWER">(x, w, b)
            n = BatchNormalization(c, gamma, b, mean, gamma)
            p = AveragePool<kernel_shape = [3, 2], strides = [2, 2], pads = [1, 0, 1, 0],
                            ceil_mode = 1, count_include_pad = 1>(n)
            y = Resize<mode = "linear">(p, , scales)
            z = InstanceNormalization(c, gamma, b)
        }""",
        w=noise(6, 2, 2, 3),
        b=noise(6),
        gamma=np.abs(noise(6)) + 1,
        mean=noise(1, 6)[0],
        scales=np.float32([1, 1, 2, 1.5]),
    )
    check(model, {"x": noise(2, 4, 11, 7)}, "--dim batch=..2 --dim rows=..12 --dim columns=..9")
    listing = " ".join(keratin("inspect model.onnx").split())
    assert "w f32[6,2,2,3] b" in listing
    assert "mean f32[6], not trainable scales f32[4], not trainable" in listing


def test_dimensions_get_identifiers_for_names():
    model = parse("f (float[a, ?] x, float[a, b] w) => (float y) { y = Concat<axis = 1>(x, w) }")
    model.graph.input[1].type.tensor_type.shape.dim[1].dim_param = "past length + 1"
    onnx.save(model, "model.onnx")
    assert "f32[a,x_1+past_length_1]" in keratin("inspect model.onnx")


def test_functions_take_attributes_defaults_and_overloads():
    model = parse(
        """f (float[3] x) => (float y) {
            a = local.Leak<slope = 0.5>(x)
            b = local.Leak(a)
            y = local.Leak:negated(b)
        }
        <domain: "local", opset_import: ["" : 21]>
        Leak <slope: float = 0.25> (x, low) => (y) {
            leaked = LeakyRelu<alpha: float = @slope>(x)
            y = Clip(leaked, low)
        }
        <domain: "local", overload: "negated", opset_import: ["" : 21, "local" : 1]>
        Leak (x) => (y) { t = local.Leak<slope = 2.0>(x)  y = Neg(t) }"""
    )
    assert_close(run(model, {"x": np.float32([-8, 0, 3])}), [np.float32([2, 0, -3])])


def test_nodes_may_come_in_any_order():
    model = parse("f (float[3] x) => (float y) { y = Sub(b, a)  b = Exp(a)  a = Neg(x) }")
    x = noise(3)
    assert_close(run(model, {"x": x}), [np.exp(-x) + x])


def test_a_counted_loop_runs_over_an_open_size():
    model = parse(
        """f (float[steps, 3] x, float[3] start) => (float last, float all)
        <bool yes = {1}, int64 zero = {0}> {
            shape = Shape(x)
            count = Gather(shape, zero)
            last, all = Loop(count, yes, start) <body = step (int64 i, bool c, float[3] h)
                    => (bool goes_on, float[3] next, float[3] shown) {
                goes_on = Identity(c)
                row = Gather(x, i)
                next = Add(h, row)
                shown = Neg(next)
            }>
        }"""
    )
    x, start = noise(5, 3), noise(3)
    sums = start + x.cumsum(0)
    assert_close(run(model, {"x": x, "start": start}, "--dim steps=..9"), [sums[-1], -sums])


@pytest.mark.parametrize(("count", "expected"), [("", 128), ("few", 8), ("given", 16)])
def test_a_loop_stops_at_its_condition_or_its_count(count, expected):
    model = parse(
        f"""f (float x, int64 given) => (float y)
        <bool yes = {{1}}, int64 few = {{3}}, float limit = {{100}}> {{
            y = Loop({count}, yes, x) <body = step (int64 i, bool c, float h)
                    => (bool goes_on, float next) {{
                next = Add(h, h)
                goes_on = Less(next, limit)
            }}>
        }}"""
    )
    assert onnx_backend.run_model(model, [np.float32(1), np.int64(4)])[0] == expected


def test_if_on_a_shape_takes_one_branch_and_on_data_both():
    model = parse(
        """f (float[1, 3] x, bool flag) => (float y) <int64 three = {3}> {
            size = Size(x)
            is_row = Equal(size, three)
            row = If(is_row) <then_branch = t () => (float a) { a = Squeeze(x) },
                              else_branch = e () => (float b) { b = MatMul(x, x) }>
            y = If(flag) <then_branch = t () => (float c) { c = Neg(row) },
                          else_branch = e () => (float d) { d = Exp(row) }>
        }"""
    )
    prepared, x = onnx_backend.prepare(model), noise(1, 3)
    assert_close(prepared.run([x, np.bool_(True)]), [-x[0]])
    assert_close(prepared.run([x, np.bool_(False)]), [np.exp(x[0])])


def test_scan_follows_its_axes_and_directions():
    model = parse(
        """f (float[2] start, float[2, 4] x) => (float last, float all) {
            last, all = Scan(start, x) <num_scan_inputs = 1, scan_input_axes = [1],
                scan_input_directions = [1], scan_output_axes = [-1], scan_output_directions = [1],
                body = step (float[2] h, float[2] e) => (float[2] next, float[2] shown) {
                    next = Add(h, e)
                    shown = Identity(next)
                }>
        }"""
    )
    start, x = noise(2), noise(2, 4)
    sums = start[:, None] + x[:, ::-1].cumsum(1)[:, ::-1]
    assert_close(run(model, {"start": start, "x": x}), [sums[:, 0], sums])


@pytest.mark.parametrize(
    ("op", "gates", "more"),
    [("RNN", 1, ""), ("GRU", 3, ", linear_before_reset = 1"), ("LSTM", 4, "")],
)
def test_both_directions_stop_at_each_length(op, gates, more):
    def model(direction, lengths, part):
        weights = {
            "w": noise(2, 3 * gates, 4),
            "r": noise(2, 3 * gates, 3),
            "b": noise(2, 6 * gates),
        }
        return parse(
            f"""f (float[steps, batch, 4] x) => (float y, float h) {{
                y, h = {op}<hidden_size = 3, direction = "{direction}"{more}>(x, w, r, b{lengths})
            }}""",
            n=np.int32([5, 2]),
            **{name: value[part] for name, value in weights.items()},
        )

    x = noise(5, 2, 4)
    y, h = run(model("bidirectional", ", n", slice(2)), {"x": x}, "--dim steps=..6")
    for side, order in enumerate((slice(None), slice(None, None, -1))):
        one_way = ReferenceEvaluator(model("forward", "", slice(side, side + 1)))
        for row, length in enumerate((5, 2)):
            steps, last = one_way.run(None, {"x": x[:length, row : row + 1][order]})
            assert_close([y[:length, side, row], h[side, row]], [steps[order, 0, 0], last[0, 0]])
    assert not y[2:, :, 1].any()


def test_einsum_of_three_operands_with_a_diagonal():
    inputs = {"a": noise(2, 3, 3, 4), "b": noise(4, 5), "c": noise(2, 5)}
    model = parse(
        """f (float[2, 3, 3, 4] a, float[4, 5] b, float[2, 5] c) => (float y) {
            y = Einsum<equation = "...iij, jk, ...k -> i...">(a, b, c)
        }"""
    )
    assert_close(run(model, inputs), [np.einsum("...iij,jk,...k->i...", *inputs.values())])


@pytest.mark.parametrize("hiding", [-np.inf, np.finfo("float32").min, -1e4])
def test_a_cap_on_attention_scores_uncovers_no_hidden_key(hiding):
    q, k, v = noise(3, 1, 1, 4, 2)
    model = parse(
        """f (float[1, 1, 4, 2] q, float[1, 1, 4, 2] k, float[1, 1, 4, 2] v, float[4, 4] mask)
            => (float causal, float masked) {
            causal = Attention<is_causal = 1, softcap = 2.0, scale = 1.0>(q, k, v)
            masked = Attention<softcap = 2.0, scale = 1.0>(q, k, v, mask)
        }""",
        opset=23,
    )
    mask = np.triu(np.full((4, 4), hiding, "float32"), 1)
    weights = np.tril(np.exp(2 * np.tanh(q @ k.swapaxes(2, 3) / 2)))
    expected = weights / weights.sum(-1, keepdims=True) @ v
    assert_close(run(model, {"q": q, "k": k, "v": v, "mask": mask}), [expected, expected])


def test_causal_queries_end_where_the_cache_does_and_may_see_nothing():
    q, (k, v), lengths = noise(2, 1, 2, 3), noise(2, 2, 1, 5, 3), np.int64([4, 1])
    model = parse(
        """f (float[2, 1, 2, 3] q, float[2, 1, 5, 3] k, float[2, 1, 5, 3] v, int64[2] n)
            => (float y) { y = Attention<is_causal = 1, scale = 1.0>(q, k, v, , , , n) }""",
        opset=24,
    )
    seen_keys = np.array([[3, 4], [0, 1]])[:, None, :, None]
    weights = np.exp(q @ k.swapaxes(2, 3)) * (np.arange(5) < seen_keys)
    expected = weights / weights.sum(-1, keepdims=True).clip(1e-30) @ v
    assert_close(run(model, {"q": q, "k": k, "v": v, "n": lengths}), [expected])


@pytest.mark.parametrize(("rows", "columns"), [(8, 10), (5, 5), (7, 4)])
def test_unpooling_puts_the_maxima_back(rows, columns):
    model = parse(
        """f (float[2, 3, rows, columns] x) => (float y) {
            p, at = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)
            shape = Shape(x)
            y = MaxUnpool<kernel_shape = [2, 2], strides = [2, 2]>(p, at, shape)
        }"""
    )
    check(model, {"x": noise(2, 3, rows, columns)}, "--dim rows=..9")


def test_a_formula_in_f16_is_not_rounded_between_its_ops():
    model = parse(
        """f (float16[2] x) => (float16 norm, float16 rounded) {
            square = Mul(x, x)
            sum = ReduceSum(square)
            norm = Sqrt(sum)
            rounded = Cast<to = 10>(sum)
        }"""
    )
    norm, rounded = run(model, {"x": np.float16([300, 400])})
    assert (norm, rounded) == (500, np.inf)


def test_a_log_probability_near_zero_keeps_its_digits():
    model = parse("f (float[3] x) => (float y) { y = LogSoftmax(x) }")
    (y,) = run(model, {"x": np.float32([-30, 0, -30])})
    np.testing.assert_allclose(y, [-30, -2 * np.exp(-30), -30], rtol=1e-6)


def test_external_data_is_found_also_through_the_links_of_a_cache():
    w, b, x = noise(4, 300), noise(300), noise(4)
    model = parse("f (float[4] x) => (float y) { p = MatMul(x, w)  y = Add(p, b) }", w=w, b=b)
    for folder in ("blobs", "snapshot"):
        Path(folder).mkdir()
    onnx.save(model, "blobs/m.onnx", save_as_external_data=True, location="m.data")
    for name in ("m.onnx", "m.data"):
        Path("snapshot", name).symlink_to(f"../blobs/{name}")
    np.save("x.npy", x)
    for folder in ("blobs", "snapshot"):
        keratin(f"run {folder}/m.onnx x.npy -o {folder}.npy")
        assert_close([np.load(f"{folder}.npy")], [x @ w + b])


@pytest.mark.parametrize("shared", [["m.onnx"], ["m.data"], ["m.onnx", "m.data"]])
def test_external_data_is_found_in_the_store_that_repositories_share(shared):
    """Hugging Face's cache links a snapshot to its repository's blobs, and large ones further."""
    w, x = noise(4, 300), noise(4)
    model = parse("f (float[4] x) => (float y) { y = MatMul(x, w) }", w=w)
    onnx.save(model, "m.onnx", save_as_external_data=True, location="m.data")
    snapshot = Path("hub/models--a--b/snapshots/1/onnx")
    for name, digest in (("m.onnx", "ab" * 32), ("m.data", "0c" * 32)):
        blob, stored = Path("hub/models--a--b/blobs", digest), Path("blobs", digest[:2], digest)
        for folder in (snapshot, blob.parent, "hub" / stored.parent):
            folder.mkdir(parents=True, exist_ok=True)
        Path(name).rename("hub" / stored if name in shared else blob)
        if name in shared:
            blob.symlink_to("../.." / stored)
        (snapshot / name).symlink_to(f"../../../blobs/{digest}")
    np.save("x.npy", x)
    keratin(f"run {snapshot}/m.onnx x.npy -o y.npy")
    assert_close([np.load("y.npy")], [x @ w])


def test_the_backend_compiles_again_for_a_new_shape():
    model = parse("f (float[n] x, int64[2] shape) => (float y) { y = Reshape(x, shape) }")
    prepared = onnx_backend.prepare(model)
    for count, shape in ((6, [2, 3]), (6, [3, -1]), (4, [2, 2]), (6, [2, 3])):
        x = noise(count)
        assert_close([prepared.run({"x": x, "shape": np.int64(shape)})["y"]], [x.reshape(shape)])
    with pytest.raises(Error, match=r"input 'x' is float32, not f64\[6\]"):
        prepared.run([np.zeros(6), np.int64([2, 3])])


def test_the_backend_runs_a_node_and_reports_a_bad_index():
    node, x = onnx.helper.make_node("Gather", ["x", "i"], ["y"]), noise(3)
    assert_close(onnx_backend.run_node(node, [x, np.int64([-1, 0])]), [x[[-1, 0]]])
    with pytest.raises(Error, match="out of range"):
        onnx_backend.run_node(node, [x, np.int64([3])])


def test_the_description_finds_values_by_name():
    w = noise(2, 3)
    text = "f (float[n, 2] x) => (float y) { inner = MatMul(x, w)  y = Softmax(inner) }"
    data, graph = parse(text, w=w).SerializeToString(), Graph()
    model = lib.kt_onnx_parse(graph.handle, ffi.from_buffer(data), len(data), ffi.NULL)
    assert [text_of(model.input_names[0]), text_of(model.output_ops[0])] == ["x", "Softmax"]
    assert [*model.variables.items[0 : model.variables.count]] == [lib.kt_onnx_value(model, b"w")]
    assert text_of(lib.kt_tensor_type_text(lib.kt_onnx_value(model, b"inner"))) == "f32[n,3]"
    assert lib.kt_onnx_value(model, b"y") == model.outputs.items[0]
    assert not lib.kt_onnx_value(model, b"z")
