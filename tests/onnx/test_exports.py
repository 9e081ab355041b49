"""Files as optimizers and converters write them: other domains, lists, and names."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_helpers import assert_close, keratin, noise, parse, run

from keratin import Error, onnx_backend


def runtime_outputs(model, inputs):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)


def check(model, inputs, options=""):
    assert_close(run(model, inputs, options), runtime_outputs(model, inputs))


def refusal(model):
    onnx.save(model, "model.onnx")
    return keratin("inspect model.onnx", status=1)


# ONNX Runtime's own ops


def optimized(level):
    model = parse(
        """f (float[n, 16, 6, 6] x) => (float[n, 3] y) {
            a = Conv(x, w)  b = Relu(a)  c = GlobalAveragePool(b)  d = Flatten(c)
            e = Gemm(d, v)  y = Tanh(e)
        }""",
        w=noise(16, 16, 3, 3) / 9,
        v=noise(16, 3) / 9,
    )
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    options.optimized_model_filepath = "optimized.onnx"
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    return onnx.load("optimized.onnx")


def test_a_file_from_the_extended_optimizer_runs():
    model = optimized("ORT_ENABLE_EXTENDED")
    assert {"FusedConv", "FusedGemm"} <= {node.op_type for node in model.graph.node}
    check(model, {"x": noise(2, 16, 6, 6)}, "--dim n=..4")


def test_a_blocked_layout_is_refused_with_the_level_to_use():
    model = parse(
        "f (float[1, 8, 2, 2] x) => (float y) { y = com.microsoft.nchwc.ReorderInput(x) }"
    )
    assert "ORT_ENABLE_EXTENDED" in refusal(model)


DECODER = """f (float[1, length, 64] x, int64[1, total] mask, float[1, 1, past, 16] past_k,
                float[1, 1, past, 16] past_v)
    => (float[1, length, 32] y, float[1, 1, total, 16] present_k, float[1, 1, total, 16] present_v)
    <int64[1] axis = {1}, int64[1] one = {1}, int64 second = {1}> {
        count = ReduceSum(mask, axis)  last = Sub(count, one)  lengths = Cast<to = 6>(last)
        shape = Shape(mask)  size = Gather(shape, second)  all = Cast<to = 6>(size)
        y, present_k, present_v = com.microsoft.GroupQueryAttention
            <num_heads = 2, kv_num_heads = 1, do_rotary = 1>
            (x, "", "", past_k, past_v, lengths, all, cos, sin)
    }"""

DECODING = """#include <stdio.h>
#include "net.h"
int main(void) {
    static net_predict_state state;
    const int64_t mask[] = {1, 1, 1, 1, 1, 1};
    float x[3 * 64], y[3 * 32];
    net *model = net_open(NULL);
    for (int past = 0, length = 3; past < 6; past += length, length = 1) {
        if (fread(x, 64 * sizeof *x, length, stdin) != (size_t)length) return 1;
        if (net_predict(model, length, past + length, past, x, mask, y, &state)) return 1;
        fwrite(y, 32 * sizeof *y, length, stdout);
    }
}"""


def output_of_program(source, given=b""):
    Path("main.c").write_text(source)
    subprocess.run(["cc", "main.c", "net.o", "keratin_rt.c", "-lm", "-pthread"], check=True)
    return subprocess.check_output(["./a.out"], input=given)


def test_grouped_attention_keeps_its_cache_as_a_state():
    """A prompt and three more steps give what ONNX Runtime does on all six at once."""
    model, x = parse(DECODER, cos=np.cos(noise(8, 8)), sin=np.sin(noise(8, 8))), noise(1, 6, 64)
    empty = np.zeros((1, 1, 0, 16), "float32")
    fed = {"x": x, "mask": np.ones((1, 6), "int64"), "past_k": empty, "past_v": empty}
    onnx.save(model, "model.onnx")
    sizes = "--dim length=..3 --dim total=..4096 --dim past=..4096"
    keratin(f"compile model.onnx -o net --with-runtime --state past_*=present_* {sizes}")
    y = np.frombuffer(output_of_program(DECODING, x.tobytes()), "float32").reshape(1, 6, 32)
    assert_close([y], runtime_outputs(model, fed)[:1])
    held = int(re.search(r"MEMORY_BYTES\(threads\) \((\d+)", Path("net.h").read_text())[1])
    assert held < 2 * 4096 * 16 * 4, "the workspace has room for copies of the caches"


# Classic machine learning


def classifier(labels="classlabels_int64s = [3, 7]", children="1, 0, 0", feature=1):
    return parse(
        f"""f (float[n, 2] x) => (int64[n] label, seq(map(int64, float)) chances) {{
            label, scores = ai.onnx.ml.TreeEnsembleClassifier<{labels},
                nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2],
                nodes_featureids = [{feature}, 0, 0], nodes_values = [0.0, 0.0, 0.0],
                nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF"], nodes_truenodeids = [{children}],
                nodes_falsenodeids = [2, 0, 0], class_treeids = [0, 0], class_nodeids = [1, 2],
                class_ids = [0, 0], class_weights = [0.25, 0.875]>(x)
            chances = ai.onnx.ml.ZipMap<classlabels_int64s = [3, 7]>(scores)
        }}"""
    )


def test_a_zip_map_gives_its_tensor():
    inputs = {"x": noise(9, 2)}
    labels, maps = runtime_outputs(classifier(), inputs)
    chances = np.array([[row[3], row[7]] for row in maps], "float32")
    assert_close(run(classifier(), inputs, "--dim n=..16"), [labels, chances])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": 'classlabels_strings = ["a", "b"]'}, "fit the model on numbers"),
        ({"children": "0, 0, 0"}, "a tree has a cycle"),
        ({"children": "5, 0, 0"}, "tree 0 has no node 5"),
        ({"children": "1, 0"}, "has 2 entries, but needs 3"),
        ({"feature": 2}, "tests feature 2, but the input has 2"),
    ],
)
def test_a_bad_tree_is_refused(change, message):
    assert message in refusal(classifier(**change))


# Sequences and optionals


def test_a_sequence_is_edited_while_importing():
    model = parse(
        """f (float[2, 7] x, int64 at) => (float[2, 8] y, float[2, 1] z, int64 count)
        <int64 three = {3}, int64 zero = {0}, int64 last = {-1}> {
            parts = SplitToSequence<axis = 1>(x, three)  short = SequenceAt(parts, last)
            more = SequenceInsert(parts, short, zero)  most = SequenceInsert(more, x)
            fewer = SequenceErase(most)  y = ConcatFromSequence<axis = -1>(fewer)
            count = SequenceLength(most)
            columns = SplitToSequence<axis = 1>(x)  z = SequenceAt(columns, at)
        }"""
    )
    check(model, {"x": noise(2, 7), "at": np.array(-2)})


def test_a_sequence_may_have_an_open_length():
    model = parse(
        """f (float[n, 3] x) => (float[3, m] y, float[k] z) {
            rows = SplitToSequence<keepdims = 0>(x)  top = ReduceMax<keepdims = 0>(x, first)
            all = SequenceInsert(rows, top)  y = ConcatFromSequence<axis = 1, new_axis = 1>(all)
            z = ConcatFromSequence<axis = 0>(all)
        }""",
        first=[0],
    )
    check(model, {"x": noise(4, 3)}, "--dim n=..9")


def test_a_body_maps_a_sequence():
    model = parse(
        """f (float[5] x, float k) => (float[5] y) <int64 two = {2}> {
            parts = SplitToSequence(x, two)
            mapped = SequenceMap(parts, k) <body = each (float[n] a, float b) => (float[n] c) {
                soft = Softmax(a)  c = Mul(soft, b)
            }>
            y = ConcatFromSequence<axis = 0>(mapped)
        }"""
    )
    check(model, {"x": noise(5), "k": np.array(3, "float32")})


def test_an_optional_decides_a_branch():
    model = parse(
        """f (float[2] x) => (float[2] y) {
            maybe = Optional(x)  has = OptionalHasElement(maybe)
            y = If(has) <then_branch = t () => (float[2] a) { a = OptionalGetElement(maybe) },
                         else_branch = e () => (float[2] b) { b = Neg(x) }>
        }"""
    )
    check(model, {"x": noise(2)})


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = Neg(s)", "input 1 must be a tensor"),
        ("y = SequenceAt(x, two)", "input 1 must be a sequence"),
        ("y = SequenceAt(s, two)", "has no position 2"),
        ("y = Identity(s)", "output 'y' is no tensor"),
    ],
)
def test_a_misused_sequence_is_refused(nodes, message):
    model = parse(f"f (float[2] x) => (float y) {{ s = SequenceConstruct(x, x) {nodes} }}", two=2)
    with pytest.raises(Error, match=message):
        onnx_backend.run_model(model, [noise(2)])


# Loops


def doubling(count, first="yes"):
    """Doubles until the sum is 100, and both stacks and appends what it has."""
    return parse(
        f"""f (float[2] x, int64 given) => (float[2] y, float[n, 2] all, float[m] flat)
        <bool yes = {{1}}, int64 few = {{3}}, int64 many = {{90}}, float limit = {{100}},
         int64 endless = {{9223372036854775807}}> {{
            top = ReduceMax<keepdims = 0>(x)  small = Less(top, limit)  list = SequenceConstruct(x)
            y, longer, all = Loop({count}, {first}, x, list) <body = step
                    (int64 i, bool c, float[2] h, seq(float[2]) s)
                    => (bool goes_on, float[2] next, seq(float[2]) t, float[2] shown) {{
                next = Add(h, h)  shown = Neg(next)  t = SequenceInsert(s, next)
                sum = ReduceSum<keepdims = 0>(next)  goes_on = Less(sum, limit)
            }}>
            flat = ConcatFromSequence<axis = 0>(longer)
        }}"""
    )


@pytest.mark.parametrize("count", ["few", "many", "given", "endless"])
def test_a_loop_that_ends_on_a_condition_stacks_what_it_made(count):
    inputs = {"x": np.array([1, 2], "float32"), "given": np.array(4)}
    check(doubling(count), inputs, "--data-max 16" if count in ("given", "endless") else "")


def test_a_loop_that_never_starts_stacks_nothing():
    x = np.array([200, 1], "float32")
    outputs = run(doubling("many", "small"), {"x": x, "given": np.array(0)})
    assert_close(outputs, [x, np.zeros((0, 2), "float32"), x])


@pytest.mark.parametrize(("options", "message"), [("", "--data-max"), ("--data-max 5", "5")])
def test_an_endless_loop_needs_a_bound_for_its_stacks(options, message):
    onnx.save(doubling("endless"), "model.onnx")
    np.savez("in.npz", x=np.array([1, 2], "float32"), given=np.array(0))
    assert message in keratin(f"run model.onnx in.npz {options}", status=1)


@pytest.mark.parametrize(
    ("carry", "first", "step", "last"),
    [
        ("float[n]", "Identity(x)", "n = Neg(h)  next = Concat<axis = 0>(h, n)", "Identity(z)"),
        (
            "seq(float[2])",
            "SequenceConstruct(x)",
            "a = SequenceAt(h, i)  b = Tanh(a)  next = SequenceInsert(h, b)",
            "ConcatFromSequence<axis = 0>(z)",
        ),
    ],
)
def test_a_short_loop_may_grow_a_tensor_or_read_a_sequence(carry, first, step, last):
    model = parse(
        f"""f (float[2] x) => (float[m] y) <bool yes = {{1}}, int64 few = {{3}}> {{
            start = {first}
            z = Loop(few, yes, start) <body = step (int64 i, bool c, {carry} h)
                    => (bool goes_on, {carry.replace("n", "k")} next) {{
                goes_on = Identity(c)  {step}
            }}>
            y = {last}
        }}"""
    )
    check(model, {"x": noise(2)})


# Names, and ops of the user's own


def test_outputs_keep_their_names_beside_their_numbers():
    onnx.save(
        parse('f (float[3] x) => (float[3] "class/logits", float output) {'
              '"class/logits" = Neg(x)  output = ReduceSum<keepdims = 0>(x) }'),
        "model.onnx",
    )  # fmt: skip
    np.save("x.npy", noise(3))
    assert 'output_0: f32[3], named "class/logits"' in keratin("run model.onnx x.npy")
    keratin("compile model.onnx -o net --with-runtime")
    assert "float *class_logits" in Path("net.h").read_text()
    counts = ", ".join(f"NET_PREDICT_{it}_COUNT" for it in ("CLASS_LOGITS", "OUTPUT", "OUTPUT_2"))
    source = f'#include <stdio.h>\n#include "net.h"\nint main() {{ printf("%d%d%d", {counts}); }}'
    assert output_of_program(source) == b"331"


@pytest.mark.skipif("KERATIN_OP_LIBRARY" not in os.environ, reason="the samples are not built")
def test_an_op_library_supplies_an_op():
    model = parse(
        """f (float[3, 4] boxes, float[3] scores) => (int32[2] picked, int32 count) {
            picked, count = non_max_suppression<most = 2, overlap = 0.5>(boxes, scores)
        }"""
    )
    assert "under a name like 'non_max_suppression', and load that with --op-library" in refusal(
        model
    )
    boxes = np.array([[0, 0, 1, 1], [0, 0, 1, 0.9], [2, 2, 3, 3]], "float32")
    inputs = {"boxes": boxes, "scores": np.array([0.8, 0.9, 0.7], "float32")}
    picked, count = run(model, inputs, f"--op-library {os.environ['KERATIN_OP_LIBRARY']}")
    assert (picked.tolist(), count) == ([1, 2], 2)
