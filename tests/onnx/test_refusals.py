"""Bad files and unsupported models each get a message that names the cause."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_helpers import keratin, noise, parse

from keratin._graph import Error, Graph
from keratin._library import ffi, lib


def refusal(data):
    graph = Graph()
    with pytest.raises(Error) as error, graph.use():
        assert not lib.kt_onnx_parse(graph.handle, ffi.from_buffer(data), len(data), ffi.NULL)
    return str(error.value)


def on_x(nodes, opset=21, **initializers):
    return parse(f"f (float[n, 2] x, int64[2] s) => (float y) {{ {nodes} }}", opset, **initializers)


def test_one_message_lists_every_unsupported_op():
    model = parse(
        """f (float[2] x, bool c) => (float y) {
            [finder] a = Missing(x)
            b = Missing(x)
            d = If(c) <then_branch = t () => (float e) { [inner] e = New(x) },
                       else_branch = e () => (float g) { g = local.Own(x) }>
            [fused] y = com.example.Gelu(x)
        }
        <domain: "local", opset_import: ["" : 21]> Own (x) => (y) { [deep] y = Absent(x) }"""
    )
    listed, _, remedy = refusal(model.SerializeToString()).partition("; ")
    assert "op library" in remedy
    assert listed.endswith(
        "4 unsupported ops: Missing (node 'finder', the node that makes 'b'), New (node 'inner'), "
        "com.example.Gelu (node 'fused'), Absent (node 'deep')"
    )


def test_no_unsupported_op_is_crowded_out():
    nodes = " ".join(f"[layer_{i}_of_many] v{i} = Novel{i % 12}(x)" for i in range(240))
    message = refusal(on_x(nodes).SerializeToString())
    assert all(f"Novel{i} (node 'layer_{i}_of_many'" in message for i in range(12))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (on_x("a = Neg(y)  y = Neg(a)"), "has a cycle"),
        (on_x("y = Neg(z)"), "nothing defines 'z'"),
        (on_x("y = Neg(x)  y = Abs(x)"), "'y' is defined twice"),
        (on_x("[it] y = Neg<fast = 1>(x)"), "Neg, node 'it': attribute 'fast' is not supported"),
        (on_x("y = Elu<alpha = 1>(x)"), "attribute 'alpha' has the wrong type"),
        (on_x("y = Neg(x, x)"), "takes at most 1"),
        (on_x("y = Add(x)"), "input 2 is missing"),
        (on_x("y, z = Neg(x)"), "output 2 is not supported"),
        (
            on_x("[it] y = Add(x, w)", w=noise(3)),
            "Add, node 'it': add: sizes that do not broadcast",
        ),
        (on_x("y = Unsqueeze(x, s)"), "depends on the values of input 's'"),
        (on_x("y = Cast<to = 14>(x)"), "complex64, which is not supported"),
        (on_x("y = Cast<to = 7>(x)"), "output 'y' is declared as float32, but is i64[n,2]"),
        (
            on_x("y = Attention(q, k, k, x)", 23, q=noise(1, 1, 2, 3), k=noise(1, 1, 2, 4)),
            "Attention, the node that makes 'y': ",
        ),
        (on_x("y = Neg(x)", 30), "opset 30, and the newest known is 29"),
        (on_x("y = PRelu(x, x)", 6), "opset 6 is not supported"),
        (on_x("y = ConstantOfShape(big)", big=np.int64([1 << 40] * 2)), "too large"),
    ],
)
def test_a_bad_graph(model, message):
    assert message in refusal(model.SerializeToString())


@pytest.mark.parametrize(
    ("dims", "message"),
    [([1 << 32] * 2, "overflow"), ([-1], "negative size"), ([1 << 40], "has 8 bytes, but")],
)
def test_a_tensor_of_wrong_sizes(dims, message):
    model = on_x("y = Add(x, w)", w=noise(2))
    model.graph.initializer[0].dims[:] = dims
    assert message in refusal(model.SerializeToString())


def test_every_truncation():
    model = on_x("y = Add(x, w)", w=noise(2))
    del model.opset_import[1:]
    data = model.SerializeToString()
    assert all("truncated" in refusal(data[:length]) for length in range(1, len(data)))


def test_what_is_newer_than_the_importer():
    model = on_x("y = Neg(x)")
    assert "ModelProto has no field 27" in refusal(model.SerializeToString() + b"\xd8\x01\x00")
    model.ir_version = 15
    assert "IR version 15" in refusal(model.SerializeToString())


def wrap(field, data):
    length = bytes(len(data) >> shift & 127 | 128 for shift in (0, 7)) + bytes([len(data) >> 14])
    return bytes([field << 3 | 2]) + length + data


def test_nesting_and_calls_have_limits():
    graph = b""
    for _ in range(2000):
        graph = wrap(1, wrap(5, wrap(6, graph)))
    assert "deeper than the limit of 32" in refusal(wrap(7, graph))

    def calling(*functions):
        header = '<domain: "local", opset_import: ["" : 21, "local" : 1]>'
        texts = [f"{header} F{i} (x) => (y) {{ {body} }}" for i, body in enumerate(functions)]
        return parse("f (float x) => (float y) { y = local.F0(x) }" + "".join(texts))

    assert "calls itself" in refusal(calling("y = local.F0(x)").SerializeToString())
    doubling = [f"t = local.F{i + 1}(x)  y = local.F{i + 1}(t)" for i in range(30)]
    assert "more than 250000 nodes" in refusal(
        calling(*doubling, "y = Identity(x)").SerializeToString()
    )


LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 90000\n"


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (LFS_POINTER, "is a Git LFS pointer"),
        (b"", "is empty"),
        (b"<!DOCTYPE html><title>Not found</title>", "not an ONNX model"),
        (None, "No such file"),
    ],
)
def test_a_file_that_is_no_model(contents, message):
    if contents is not None:
        Path("model.onnx").write_bytes(contents)
    assert message in keratin("inspect model.onnx", 1)


@pytest.mark.parametrize(
    ("location", "message"),
    [
        ("../outside", "outside the model's folder"),
        ("{here}/outside", "outside the model's folder"),
        ("link", "outside the model's folder"),
        ("short", "is truncated: it has 4 bytes, and needs 8"),
        ("pointer", "is a Git LFS pointer"),
        ("pipe", "no plain file"),
        ("absent", "No such file"),
    ],
)
def test_bad_external_data(location, message):
    Path("inner").mkdir()
    Path("outside").write_bytes(bytes(8))
    Path("inner/link").symlink_to("../outside")
    Path("inner/short").write_bytes(bytes(4))
    Path("inner/pointer").write_bytes(LFS_POINTER)
    os.mkfifo("inner/pipe")
    model = on_x("y = Add(x, w)", w=noise(2))
    (tensor,) = model.graph.initializer
    tensor.ClearField("raw_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value=location.format(here=Path.cwd()))
    Path("inner/model.onnx").write_bytes(model.SerializeToString())
    assert message in keratin("inspect inner/model.onnx", 1)
    assert "needs the option `folder`" in refusal(model.SerializeToString())


@pytest.mark.parametrize(
    "target", ["token", "hub/notes", "hub/blobs/notes", "other/blobs/cd/cd02", "other/a--b/blobs/e"]
)
def test_a_model_in_a_cache_reads_only_what_that_cache_stores(target):
    model = on_x("y = Add(x, w)", w=noise(2))
    for folder in ("hub/blobs/ab", "hub/models--a--b/snapshots/1", Path(target).parent):
        Path(folder).mkdir(parents=True, exist_ok=True)
    onnx.save(model, "hub/blobs/ab/ab01", "protobuf", save_as_external_data=True,
              location="m.data", size_threshold=0)  # fmt: skip
    Path("hub/blobs/ab/m.data").rename(target)
    snapshot = Path("hub/models--a--b/snapshots/1")
    (snapshot / "m.onnx").symlink_to(Path("hub/blobs/ab/ab01").resolve())
    (snapshot / "m.data").symlink_to(Path(target).resolve())
    assert "outside the model's folder" in keratin(f"inspect {snapshot}/m.onnx", 1)


def test_an_open_dimension_names_its_flag():
    onnx.save(on_x("y = Neg(x)"), "model.onnx")
    assert "give --dim n=N, with ..N for a size that stays open" in keratin(
        "compile model.onnx -o net", 1
    )
    assert "no size 'm'; it has n" in keratin("compile model.onnx -o net --dim m=1", 1)
    onnx.save(on_x("y = Squeeze(x)"), "model.onnx")
    assert "--dim NAME=N; the open sizes are n" in keratin("inspect model.onnx", 1)
    assert "output_0 f32[2]" in " ".join(keratin("inspect model.onnx --dim n=1").split())


@pytest.mark.parametrize("command", ["compile -o net", "bench", "inspect"])
def test_every_missing_dimension_comes_in_one_message(command):
    text = "f (float[batch, length, 2] x, float[rows, ?] z) => (float y, float w)"
    onnx.save(parse(text + "{ y = Neg(x)  w = Neg(z) }"), "model.onnx")
    message = keratin(f"{command} model.onnx --dim length=4", int(command != "inspect"))
    assert "give --dim batch=N --dim rows=N --dim z_1=N" in message
