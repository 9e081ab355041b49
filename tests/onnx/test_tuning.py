"""The options that ready a model for training, and the model that `keratin train` writes.

ONNX Runtime runs what is written, and NumPy works out the losses.
"""

import os
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnx_helpers import assert_close, keratin, noise, parse, run
from safetensors.numpy import load_file, save_file

SPARSE = "--loss sparse_categorical_crossentropy --output-is logits"
X, W, V, B = noise(6, 4), noise(4, 5), noise(3, 5), noise(3)
CLASSES = np.int32([0, 2, 1, 1, 0, 2])


def entropies(logits, labels):
    logs = logits - np.log(np.exp(logits).sum(1, keepdims=True))
    return -np.take_along_axis(logs, labels[:, None], 1)[:, 0]


def two_layers():
    text = """f (float[batch, 4] x) => (float[batch, 3] y) {
        ["/body/MatMul"] h = MatMul(x, w)  t = Tanh(h)  ["/head/Gemm"] y = Gemm<transB = 1>(t, v, b)
    }"""
    return parse(text, w=W, v=V, b=B)


def as_constants(model, *names):
    for tensor in [it for it in model.graph.initializer if it.name in names]:
        model.graph.node.insert(0, helper.make_node("Constant", [], [tensor.name], value=tensor))
        model.graph.initializer.remove(tensor)
    return model


def in_onnxruntime(path, x):
    """Its optimizer would quantize the input of a product with int8 weights."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options).run(None, {"x": x})


def weights_in(path):
    return {it.name: numpy_helper.to_array(it) for it in onnx.load(path).graph.initializer}


def train_and_compare(model, x, target, options, **saving):
    """The written model must compute what the checkpoint of the same run does."""
    onnx.save(model, "source.onnx", **saving)
    save_file({"x": x, "target": target}, "data.safetensors")
    options += " --learning-rate 0.05"
    for out in ("tuned.onnx", "tuned.safetensors"):
        keratin(f"train source.onnx data.safetensors -o {out} --epochs 4 {options}")
    onnx.checker.check_model("tuned.onnx", full_check=True)
    np.save("x.npy", x)
    keratin(
        f"run source.onnx x.npy -o y.safetensors -f predict --train {options} "
        "--weights tuned.safetensors"
    )
    outputs = in_onnxruntime("tuned.onnx", x)
    assert_close(outputs[:1], [load_file("y.safetensors")["output_0"]])
    return outputs[0]


def changed_by_a_step(model, options):
    line = f"--train {SPARSE} -f train --save step.safetensors {options}"
    run(model, {"x": X, "target": CLASSES}, line)
    after = load_file("step.safetensors")
    return {k for k, it in {"w": W, "v": V, "b": B}.items() if (after.get(k, it) != it).any()}


# The loss


def test_evaluate_gives_the_loss_and_the_accuracy_and_changes_nothing():
    logits = np.tanh(X @ W) @ V.T + B
    line = f"--train {SPARSE} -f evaluate --save after.safetensors"
    results = run(two_layers(), {"x": X, "target": CLASSES}, line)
    right = np.float32(np.mean(logits.argmax(1) == CLASSES))
    assert_close(results, [entropies(logits, CLASSES).mean(), right])
    after = load_file("after.safetensors")
    assert (after["w"] == W).all() and after["adam/iterations"] == 0


@pytest.mark.parametrize("labels", [[0, -100, 1, -100, -100, 2], [-100] * 6])
def test_an_ignored_label_is_left_out_of_the_means(labels):
    labels, logits = np.int32(labels), np.tanh(X @ W) @ V.T + B
    kept, line = labels >= 0, f"--train {SPARSE} --ignore-label -100 -f evaluate"
    sums = [entropies(logits[kept], labels[kept]).sum(), (logits.argmax(1) == labels).sum()]
    expected = np.float32(sums) / np.float32(max(kept.sum(), 1))
    assert_close(run(two_layers(), {"x": X, "target": labels}, line), expected)


@pytest.mark.parametrize(("options", "scale"), [("", 1), ("--loss-on twice", 2)])
def test_the_loss_goes_on_the_chosen_output_or_the_first_of_floats(options, scale):
    text = """f (float[6, 4] x) => (int64[6] label, float[6, 5] z, float[6, 5] twice) {
        z = MatMul(x, w)  label = ArgMax<axis = 1, keepdims = 0>(z)  twice = Add(z, z)
    }"""
    line = f"--train {SPARSE} -f train {options}"
    loss = run(parse(text, w=W), {"x": X, "target": CLASSES}, line)
    assert_close(loss, [entropies(scale * X @ W, CLASSES).mean()])


def test_the_classes_may_come_before_the_pixels():
    x, w, labels = noise(2, 3, 4, 5), noise(6, 3, 1, 1), np.int32(np.arange(40) % 6)
    model = parse("f (float[2, 3, 4, 5] x) => (float y) { y = Conv(x, w) }", w=w)
    logits = np.einsum("nchw,kc->nhwk", x, w[..., 0, 0]).reshape(40, 6)
    line = f"--train {SPARSE} --class-axis 1 -f evaluate"
    results = run(model, {"x": x, "target": labels.reshape(2, 4, 5)}, line)
    right = np.float32(np.mean(logits.argmax(1) == labels))
    assert_close(results, [entropies(logits, labels).mean(), right])


# Which weights learn


@pytest.mark.parametrize(
    ("constants", "options", "changed"),
    [
        ("", "--trainable '/head/*'", "vb"),
        ("", "--trainable '/body/*' --trainable b", "wb"),
        ("wvb", "", "wvb"),
        ("wvb", "--trainable '/body/*'", "w"),
        ("w", "", "vb"),  # as in 0.1, whose checkpoints lack it
        ("w", "--trainable '*'", "vb"),  # likewise
        ("w", "--trainable 'layer:*'", "wvb"),
    ],
)
def test_patterns_select_weights_and_nodes(constants, options, changed):
    assert changed_by_a_step(as_constants(two_layers(), *constants), options) == {*changed}


def test_the_command_trains_and_writes_weights_in_constant_nodes():
    train_and_compare(
        as_constants(two_layers(), "w"), X, CLASSES, f"{SPARSE} --trainable 'layer:*'"
    )
    keratin(f"train source.onnx data.safetensors -o tuned.onnx {SPARSE}")
    assert (weights_in("tuned.onnx")["w"] != W).all()


def test_a_model_with_external_data_is_written_with_its_own():
    text = """f (float[batch, 4] x) => (float[batch, 80] y) <float[80] t> {
        t = Cast<to = 1>(table)  h = MatMul(x, w)  y = Add(h, t) }"""
    model = parse(text, w=noise(4, 80), table=np.arange(80) % 3)
    saving = {"save_as_external_data": True, "location": "values", "size_threshold": 0}
    train_and_compare(model, X, CLASSES, SPARSE, **saving)
    written = onnx.load("tuned.onnx", load_external_data=False).graph.initializer
    assert {it.external_data[0].value for it in written} == {"tuned.onnx.data"}


# Dropout and batch norms


def exported_for_training():
    text = """f (float[batch, 4] x) => (float[batch, 4] y) {
        n, m, v = BatchNormalization<training_mode = 1, momentum = 0.75>(x, g, b, mean, var)
        y = Dropout(n, ratio, on)
    }"""
    ones = np.ones(4, "float32")
    return parse(text, g=ones, b=0 * ones, mean=ones, var=2 * ones, ratio=ones[0] / 2, on=True)


def test_only_train_drops_out_and_moves_the_statistics():
    model, line = exported_for_training(), "--train --loss mse --save after.safetensors -f"
    stored = (X - 1) / np.sqrt(np.float32(2 + 1e-5))
    assert_close(run(model, {"x": X}, f"{line} predict"), [stored])
    assert_close(run(model, {"x": X, "target": stored}, f"{line} evaluate"), [np.float32(0)])

    x = noise(500, 4)
    standard = (x - x.mean(0)) / x.std(0)
    (loss,) = run(model, {"x": x, "target": standard}, f"{line} train")
    assert loss == pytest.approx(1, 1e-3)  # a dropped element is 0, and a kept one is doubled
    after = load_file("after.safetensors")
    assert_close([after["mean"], after["var"]], [0.75 + x.mean(0) / 4, 1.5 + x.var(0) / 4])


def test_a_frozen_batch_norm_keeps_its_statistics():
    line = "--train --loss mse --trainable b --save after.safetensors -f train"
    run(exported_for_training(), {"x": X, "target": X}, line)
    assert (load_file("after.safetensors")["mean"] == 1).all()


def test_the_written_model_is_for_inference():
    train_and_compare(exported_for_training(), X, X, "--loss mse")
    assert (weights_in("tuned.onnx")["mean"] != 1).all()


# New heads and adapters

IMAGES = noise(6, 2, 5, 5)
QUANTIZED = {"q": np.int8(W * 40), "s": np.float32(0.025)}
LAYERS = {
    "gemm": (X, "y = Gemm<transB = 1, alpha = 0.5>(x, w, b)", {"w": noise(3, 4), "b": B}),
    "matmul": (
        X,
        "p = MatMul(x, w)  s = Add(b, p)  y = LogSoftmax(s)",
        {"w": noise(4, 3), "b": B},
    ),
    "tied": (X, "p = MatMul(x, w)  t = Transpose(w)  y = MatMul(p, t)", {"w": W / 2}),
    "conv": (
        IMAGES,
        "c = Conv<strides = [2, 2], pads = [1, 1, 1, 1]>(x, w, b)  p = GlobalAveragePool(c)"
        "y = Reshape(p, sizes)",
        {"w": noise(3, 2, 3, 3), "b": B, "sizes": np.int64([-1, 3])},
    ),
    "int8": (X, "w = DequantizeLinear(q, s)  y = MatMul(x, w)", QUANTIZED),
    "dynamic": (
        X,
        "i, step, zero = DynamicQuantizeLinear(x)  p = MatMulInteger(i, q, zero)"
        "c = Cast<to = 1>(p)  both = Mul(step, s)  y = Mul(c, both)",
        QUANTIZED,
    ),
    "int4": (
        noise(6, 16),
        "y = com.microsoft.MatMulNBits<K = 16, N = 3, bits = 4, block_size = 16>(x, q, s)",
        {"q": np.uint8(np.arange(24) * 37).reshape(3, 1, 8), "s": B / 10},
    ),
}


def layer_model(kind):
    x, nodes, weights = LAYERS[kind]
    classes = {"tied": 4, "int8": 5, "dynamic": 5}.get(kind, 3)
    sizes = ", ".join(map(str, x.shape[1:]))
    text = f"f (float[batch, {sizes}] x) => (float[batch, {classes}] y) {{ {nodes} }}"
    model = parse(text, **weights)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return onnx.shape_inference.infer_shapes(model), x


@pytest.mark.parametrize("kind", LAYERS)
def test_a_new_head_has_its_own_number_of_classes(kind):
    model, x = layer_model(kind)
    labels = np.int32([6, 0, 5, 1, 6, 3])
    assert train_and_compare(model, x, labels, f"{SPARSE} --new-head 7").shape == (6, 7)


@pytest.mark.parametrize("kind", LAYERS)
def test_adapters_start_as_the_model_and_learn_alone(kind):
    model, x = layer_model(kind)
    first = run(model, {"x": x}, "--lora 2")
    assert_close(first, in_onnxruntime("model.onnx", x))
    last = train_and_compare(model, x, CLASSES, f"{SPARSE} --lora 2")
    assert entropies(last, CLASSES).mean() < entropies(first[0], CLASSES).mean()

    before, checkpoint = weights_in("source.onnx"), load_file("tuned.safetensors")
    assert all((checkpoint.get(name, it) == it).all() for name, it in before.items())
    after = weights_in("tuned.onnx")
    if "q" in before:
        assert {*after} == {"q", "s", "q.lora_a", "q.lora_b"}
    else:
        assert not any("lora" in name for name in after)
        merged = after[onnx.load("tuned.onnx").graph.node[0].input[1]]
        change = (merged - before["w"]).reshape(len(before["w"]), -1)
        assert 1 <= np.linalg.matrix_rank(change, tol=1e-5) <= 2


def test_adapters_go_on_the_selected_layers_under_a_new_head():
    options = f"{SPARSE} --lora 2 --new-head 4 --trainable '/body/*'"
    train_and_compare(two_layers(), X, CLASSES, options)
    slots = {name for name in load_file("tuned.safetensors") if name.endswith("/momentum")}
    assert slots == {f"adam/{name}/momentum" for name in ("w.lora_a", "w.lora_b", "v", "b")}


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (f"--train {SPARSE} --loss-on z", 1, "no output 'z'; it has y"),
        (f"--train {SPARSE} --class-axis 2", 1, "axis 2"),
        ("--train --loss mse --class-axis 1", 1, "goes with a categorical cross-entropy"),
        ("--train --loss mse --ignore-label 0", 1, "goes with the sparse"),
        ("--ignore-label 0", 2, "go with --train"),
        ("--lora 0", 2, "a whole number from 1"),
        ("--lora 2 --trainable b", 1, "no layer for LoRA matches 'b'"),
        ("--new-head 2000000000", 1, "a new weight would have"),
    ],
)
def test_a_wrong_request_is_explained(options, status, message):
    onnx.save(two_layers(), "model.onnx")
    assert message in keratin(f"inspect model.onnx {options}", status)


def test_an_output_without_a_last_layer_gets_no_head():
    onnx.save(exported_for_training(), "model.onnx")
    assert "ends in BatchNormalization" in keratin("inspect model.onnx --new-head 2", 1)


def test_adapters_over_narrowed_weights_are_merged_into_the_floats():
    model = parse("f (float[batch, 32] x) => (float y) { y = MatMul(x, w) }", w=noise(32, 5))
    onnx.save(model, "source.onnx")
    save_file({"x": noise(6, 32), "target": CLASSES}, "data.safetensors")
    for out in ("tuned.onnx", "tuned.safetensors"):
        keratin(f"train source.onnx data.safetensors -o {out} {SPARSE} --lora 2 --quantize int4")
    pair = load_file("tuned.safetensors")
    assert pair["w.lora_b"].all()
    merged = noise(32, 5) + pair["w.lora_a"] @ pair["w.lora_b"]
    assert_close([weights_in("tuned.onnx")["w"]], [merged])


def test_the_sample_teaches_a_text_to_a_narrowed_model():
    line = [os.environ["KERATIN_TINY_LORA"], "20", "out.safetensors"]
    tokens = " ".join(map(str, range(12))) + "\n"
    report = subprocess.check_output(line, input=tokens, text=True)
    losses = [float(line.split()[-1]) for line in report.splitlines()]
    assert losses[0] > 2 and losses[-1] < 0.1
    assert not {"table", "w", "v"} & {*load_file("out.safetensors")}
