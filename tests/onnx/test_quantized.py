"""Quantized models, as the tools of ONNX Runtime write them, against its results."""

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx_helpers import keratin, noise, parse, run
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from safetensors.numpy import load_file, save_file

from keratin import onnx_backend

LEVELS = onnxruntime.GraphOptimizationLevel


def integers(low, high, shape, dtype):
    return np.random.default_rng(shape).integers(low, high, shape).astype(dtype)


def of_runtime(model, inputs, level=LEVELS.ORT_DISABLE_ALL, saved=""):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.optimized_model_filepath = level, saved
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)


def of_keratin(model, inputs):
    return onnx_backend.prepare(model).run([*inputs.values()])


def one_node(op, inputs, stored, order=None, **attributes):
    """Its inputs are those given and then those stored, or else by the names in `order`."""
    domain = "" if op.endswith("uantizeLinear") or op == "Cast" else "com.microsoft"
    node = helper.make_node(op, order or [*inputs, *stored], ["y"], domain=domain, **attributes)
    return model_of([node], inputs, stored)


def model_of(nodes, inputs, stored):
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in inputs.items()
    ]
    tensors = [numpy_helper.from_array(np.asarray(x), name) for name, x in stored.items()]
    output = helper.make_empty_tensor_value_info("y")
    opsets = [helper.make_opsetid("", 25), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph(nodes, "g", declared, [output], tensors)
    return helper.make_model(graph, opset_imports=opsets, ir_version=11)


def assert_as_runtime(model, inputs, tolerance=1e-5):
    for y, wanted in zip(of_keratin(model, inputs), of_runtime(model, inputs), strict=True):
        np.testing.assert_allclose(y, wanted, atol=tolerance * abs(wanted).max(), strict=True)


def assert_as_reference(model, inputs):
    (wanted,) = ReferenceEvaluator(model).run(None, inputs)
    np.testing.assert_allclose(of_keratin(model, inputs)[0], wanted, rtol=1e-6, strict=True)


# Narrow types

NARROW_INTEGERS = ["int4", "uint4", "int2", "uint2"]
NARROW_FLOATS = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]


def narrow_integers(name, shape):
    dtype = getattr(ml_dtypes, name)
    return integers(ml_dtypes.iinfo(dtype).min, ml_dtypes.iinfo(dtype).max + 1, shape, dtype)


@pytest.mark.parametrize("name", NARROW_INTEGERS)
@pytest.mark.parametrize(("shape", "axis"), [((10, 8), 0), ((3, 7), 1)])
@pytest.mark.parametrize("has_zero_point", [False, True])
def test_blocks_of_narrow_integers(name, shape, axis, has_zero_point):
    blocks = tuple(-(-size // 4) if i == axis else size for i, size in enumerate(shape))
    stored = {"q": narrow_integers(name, shape), "scale": abs(noise(*blocks)) + 0.1}
    stored |= {"zero": narrow_integers(name, blocks)} if has_zero_point else {}
    layout = {"axis": axis, "block_size": 4}
    assert_as_reference(one_node("DequantizeLinear", {}, stored, **layout), {})

    code = helper.np_dtype_to_tensor_dtype(stored.pop("q").dtype)
    pair = [
        helper.make_node("QuantizeLinear", ["x", *stored], ["q"], output_dtype=code, **layout),
        helper.make_node("DequantizeLinear", ["q", *stored], ["y"], **layout),
    ]
    inputs = {"x": 5 * noise(*shape)}
    assert_as_reference(model_of(pair, inputs, stored), inputs)


@pytest.mark.parametrize("name", [*NARROW_FLOATS, "float4_e2m1fn"])
def test_every_narrow_float_is_decoded(name):
    dtype = getattr(ml_dtypes, name)
    codes = np.arange(2 ** ml_dtypes.finfo(dtype).bits, dtype="uint8").view(dtype)
    (y,) = of_keratin(one_node("Cast", {}, {"q": codes}, to=TensorProto.FLOAT), {})
    np.testing.assert_array_equal(y, codes.astype("float32"))


@pytest.mark.parametrize("name", NARROW_FLOATS)
@pytest.mark.parametrize("saturate", [0, 1])
def test_rounding_to_narrow_floats(name, saturate):
    dtype = getattr(ml_dtypes, name)
    grid = np.sort(np.arange(256, dtype="uint8").view(dtype).astype("float32"))
    x = np.concatenate([grid, (grid[1:] + grid[:-1]) / 2, grid * 1.07]).astype("float32")
    stored = {"scale": np.float32(2), "zero": np.zeros((), dtype)}
    pair = [
        helper.make_node("QuantizeLinear", ["x", *stored], ["q"], saturate=saturate),
        helper.make_node("DequantizeLinear", ["q", *stored], ["y"]),
    ]
    (y,) = of_keratin(model_of(pair, {"x": x}, stored), {"x": 2 * x})
    limit = float(ml_dtypes.finfo(dtype).max) if saturate else np.inf
    np.testing.assert_array_equal(y, 2 * x.clip(-limit, limit).astype(dtype).astype("float32"))


# Weights of a few bits


def n_bits(inner, bits=4, zero_points=None, **attributes):
    groups, columns = -(-inner // 32), 6
    stored = {
        "b": integers(0, 256, (columns, groups, 4 * bits), "uint8"),
        "scales": noise(columns * groups),
    }
    if zero_points == "packed":
        stored["zero"] = integers(0, 256, (columns * -(-groups * bits // 8),), "uint8")
    elif zero_points:
        stored["zero"] = 8 + noise(columns, groups)
    order = ["x", "b", "scales", "zero" if zero_points else "", "", "bias"]
    inputs, sizes = {"x": noise(2, 3, inner)}, {"K": inner, "N": columns, "block_size": 32}
    stored["bias"] = noise(columns)
    return one_node("MatMulNBits", inputs, stored, order, bits=bits, **sizes, **attributes), inputs


@pytest.mark.parametrize("inner", [96, 72])
@pytest.mark.parametrize(
    ("bits", "zero_points", "level"),
    [
        (4, None, 0),
        (4, "packed", 1),
        (4, "floats", 0),
        (4, None, 4),
        (4, "packed", 4),
        (8, "packed", 0),
        (2, None, 0),
    ],
)
def test_mat_mul_n_bits(inner, bits, zero_points, level):
    assert_as_runtime(*n_bits(inner, bits, zero_points, accuracy_level=level))


def test_fast_math_rounds_the_input_of_mat_mul_n_bits():
    (wanted,) = of_runtime(*n_bits(96, accuracy_level=4))
    np.testing.assert_allclose(run(*n_bits(96), "--fast-math")[0], wanted, atol=1e-4)
    assert abs(run(*n_bits(96))[0] - wanted).max() > 0.01


def test_mat_mul_n_bits_with_scattered_groups():
    model, inputs = n_bits(96, zero_points="packed")
    groups = np.random.default_rng(0).permutation(np.arange(96, dtype="int32") // 32)
    model.graph.initializer.append(numpy_helper.from_array(groups, "groups"))
    model.graph.node[0].input[4] = "groups"
    b, scales, zero, bias, _ = map(numpy_helper.to_array, model.graph.initializer)
    codes, zero = (np.stack([x & 15, x >> 4], -1).reshape(6, -1).astype(int) for x in (b, zero))
    weights = (codes - zero[:, groups]) * scales.reshape(6, 3)[:, groups]
    (y,) = of_keratin(model, inputs)
    np.testing.assert_allclose(y, inputs["x"] @ weights.T + bias, atol=1e-4)


def test_weights_of_the_wrong_size_are_named():
    model, _ = n_bits(96)
    next(a for a in model.graph.node[0].attribute if a.name == "N").i = 7
    onnx.save(model, "model.onnx")
    assert "input 2 is u8[6,3,16], but the attributes ask for 336" in keratin("run model.onnx", 1)


@pytest.mark.parametrize("kind", [0, 1])
@pytest.mark.parametrize("inner", [32, 21])
def test_mat_mul_bnb4(kind, inner):
    count, inputs = 5 * inner, {"x": noise(3, inner)}
    stored = {"b": integers(0, 256, (-(-count // 2),), "uint8"), "top": noise(-(-count // 16))}
    model = one_node("MatMulBnb4", inputs, stored, K=inner, N=5, block_size=16, quant_type=kind)
    assert_as_runtime(model, inputs)


@pytest.mark.parametrize("has_zero_point", [False, True])
@pytest.mark.parametrize(
    ("name", "bits", "gathered", "blocked"),
    [
        ("uint8", 4, 0, 1),
        ("uint8", 8, 0, 1),
        ("int4", 4, 0, 1),
        ("uint4", 4, 1, 0),
        ("int4", 4, 0, 0),
    ],
)
def test_gather_block_quantized(name, bits, gathered, blocked, has_zero_point):
    blocks = (20, 3) if blocked else (2, 48)
    if name == "uint8":
        data = integers(0, 256, (20, 6 * bits), name)
        zero = integers(0, 256, (20, -(-3 * bits // 8)), name)
    else:
        data, zero = narrow_integers(name, (20, 48)), narrow_integers(name, blocks)
    stored = {"data": data, "scales": noise(*blocks)} | ({"zero": zero} if has_zero_point else {})
    inputs = {"at": np.array([[3, 19, -2], [0, 3, 17]])}
    axes = {"gather_axis": gathered, "quantize_axis": blocked, "block_size": 16, "bits": bits}
    order = ["data", "at", *[*stored][1:]]
    assert_as_runtime(one_node("GatherBlockQuantized", inputs, stored, order, **axes), inputs)


# Whole models


def convnet():
    return parse(
        """g (float[2,3,8,8] x) => (float[2,5] y) {
            a = Conv<pads = [1,1,1,1]>(x, first, bias)
            b = Relu(a)
            c = MaxPool<kernel_shape = [2,2], strides = [2,2]>(b)
            d = Conv<pads = [1,1,1,1], group = 8>(c, second)
            e = LeakyRelu(d)
            f = Sigmoid(d)
            h = Mul(e, f)
            i = Add(h, c)
            j = Concat<axis = 1>(i, c)
            k = AveragePool<kernel_shape = [2,2]>(j)
            l = GlobalAveragePool(k)
            m = Flatten(l)
            n = Gemm<transB = 1>(m, dense, shift)
            o = MatMul(n, last)
            y = Softmax(o)
        }""",
        first=noise(8, 3, 3, 3) / 5,
        bias=noise(8),
        second=noise(8, 1, 3, 3) / 3,
        dense=noise(12, 16) / 6,
        shift=noise(12) / 4,
        last=noise(12, 5) / 6,
    )


class Once(quantization.CalibrationDataReader):
    def __init__(self, inputs):
        self.left = iter([inputs])

    def get_next(self):
        return next(self.left, None)


def assert_as_runtime_at_each_level(path, inputs, tolerance):
    """Returns the ops that the files had."""
    ops = set()
    for level in LEVELS.ORT_DISABLE_ALL, LEVELS.ORT_ENABLE_EXTENDED, LEVELS.ORT_ENABLE_ALL:
        of_runtime(onnx.load(path), inputs, level, "optimized.onnx")
        model = onnx.load("optimized.onnx")
        if not any(node.domain == "com.microsoft.nchwc" for node in model.graph.node):
            assert_as_runtime(model, inputs, tolerance)
            ops |= {node.op_type for node in model.graph.node}
    return ops


@pytest.mark.parametrize("form", [QuantFormat.QDQ, QuantFormat.QOperator])
@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("activations", [QuantType.QUInt8, QuantType.QInt8])
def test_static_quantization(form, per_channel, activations):
    inputs = {"x": noise(2, 3, 8, 8)}
    options = {"per_channel": per_channel, "activation_type": activations, "reduce_range": True}
    quantization.quantize_static(convnet(), "q.onnx", Once(inputs), form, **options)
    ops = assert_as_runtime_at_each_level("q.onnx", inputs, 0.015)  # a step of the output
    assert activations == QuantType.QInt8 or {"QLinearConv", "QLinearAdd", "QGemm"} <= ops


def recurrent_net():
    return parse(
        """g (int64[5,2] x) => (float[5,2,2,4] y) {
            a = Gather(table, x)
            b = LSTM<hidden_size = 6, direction = "bidirectional">(a, w, r, biases)
            c = MatMul(b, dense)
            d = Add(c, shift)
            e = MatMul(d, left)
            f = MatMul(d, right)
            y = Mul(e, f)
        }""",
        table=noise(9, 8),
        w=noise(2, 24, 8) / 3,
        r=noise(2, 24, 6) / 3,
        biases=noise(2, 48),
        dense=noise(6, 7),
        shift=noise(7),
        left=noise(7, 4),
        right=noise(4, 7).T,
    )


@pytest.mark.parametrize("per_channel", [False, True])
def test_dynamic_quantization(per_channel):
    quantization.quantize_dynamic(
        recurrent_net(), "q.onnx", per_channel=per_channel, reduce_range=True
    )
    ops = assert_as_runtime_at_each_level("q.onnx", {"x": integers(0, 9, (5, 2), "int64")}, 1e-4)
    assert {"DynamicQuantizeLSTM", "DynamicQuantizeMatMul", "MatMulIntegerToFloat"} <= ops
    assert "scale" not in keratin("inspect q.onnx")


# Tuning


@pytest.mark.parametrize("form", ["dynamic", "fused", "qdq"])
def test_a_gradient_passes_through_quantized_activations(form):
    """It is near that of the float model, which is linear in `shift`."""
    w, x, target = noise(16, 4), noise(8, 16), noise(8, 4)
    text = "g (float[8,16] x) => (float[8,4] y) { h = Add(x, shift)\n y = MatMul(h, w) }"
    model = parse(text, shift=np.zeros(16, "float32"), w=w)
    if form == "qdq":
        quantization.quantize_static(
            model, "q.onnx", Once({"x": x}), op_types_to_quantize=["MatMul"], per_channel=True
        )
    else:
        quantization.quantize_dynamic(model, "q.onnx", per_channel=True)
    if form == "fused":
        of_runtime(onnx.load("q.onnx"), {"x": x}, LEVELS.ORT_ENABLE_EXTENDED, "q.onnx")
    save_file({"x": x, "target": target}, "in.safetensors")
    training = "--train --loss mse --optimizer sgd --learning-rate 1 -f train"
    keratin(f"run q.onnx in.safetensors {training} --save tuned.safetensors")
    tuned, slope = load_file("tuned.safetensors"), (2 * (x @ w - target) @ w.T).sum(0) / target.size
    np.testing.assert_allclose(-tuned["shift"], slope, atol=0.03 * abs(slope).max())
    assert not [name for name in tuned if "scale" in name]


# Fused layers


@pytest.mark.parametrize("unidirectional", [0, 1])
def test_qattention(unidirectional):
    inputs = {"x": integers(0, 256, (2, 5, 8), "uint8"), "lengths": np.int32([5, 3])}
    stored = {"w": integers(-63, 64, (8, 24), "int8"), "bias": noise(24)}
    stored |= {"x_scale": np.float32(0.01), "w_scale": abs(noise(24)) / 100}
    stored |= {"x_zero": np.uint8(120), "w_zero": np.zeros(24, "int8")}
    order = ["x", "w", "bias", "x_scale", "w_scale", "lengths", "x_zero", "w_zero"]
    attributes = {"num_heads": 2, "unidirectional": unidirectional}
    assert_as_runtime(one_node("QAttention", inputs, stored, order, **attributes), inputs)


def test_qembed_layer_normalization():
    inputs = {"ids": integers(0, 9, (2, 4), "int32"), "segments": np.int32([[0, 0, 1, 1]] * 2)}
    shapes = {"words": (9, 8), "places": (6, 8), "kinds": (2, 8), "gamma": (8,), "beta": (8,)}
    tables = {name: integers(0, 256, shape, "uint8") for name, shape in shapes.items()}
    scales = {f"{name}_scale": np.float32(0.01 * (i + 1)) for i, name in enumerate(shapes)}
    zeros = {f"{name}_zero": np.uint8(100 + i) for i, name in enumerate(shapes)}
    order = [*inputs, *tables, "", *scales, *zeros]
    model = one_node("QEmbedLayerNormalization", inputs, tables | scales | zeros, order)
    model.graph.node[0].output.append("lengths")
    assert_as_runtime(model, inputs)


def test_qlinear_where():
    inputs = {"c": noise(3, 4) > 0, "a": integers(0, 256, (3, 4), "uint8")}
    stored = {"s": np.float32(0.3), "z": np.uint8(9), "b": integers(0, 256, (4,), "uint8")}
    stored |= {"t": np.float32(0.17), "o": np.uint8(100)}
    model = one_node("QLinearWhere", inputs, stored, [*"caszbtoso"])
    assert_as_runtime(model, inputs)
