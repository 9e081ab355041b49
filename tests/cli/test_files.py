"""The files that the command reads, and those that it must leave alone."""

import io
import json
import os
import resource
import shlex
import signal
import struct
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from test_command import COMMAND, W, X, keratin, model, shell  # noqa: F401

import keratin as K


def snapshot():
    return {p: p.is_file() and p.read_bytes() for p in Path().rglob("*")}


def predicted(arguments):
    keratin(f"run net.ktg -f predict {arguments} -o out.npy")
    return np.load("out.npy")


def write_shards():
    save_file({"w": 2 * W}, "one.safetensors")
    save_file({"other": W}, "two.safetensors")
    shards = {"w": "one.safetensors", "other": "two.safetensors"}
    Path("index.json").write_text(json.dumps({"weight_map": shards}))


# No output replaces a source

RUN = "run net.ktg -f predict"
LOOSE = "--ignore-extra --allow-missing"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{RUN} x.npy --save net.ktg", "'net.ktg' is the model"),
        (f"{RUN} x.npy --save here/./net.ktg", "is the model"),
        (f"{RUN} x.npy --save soft", "is the model"),
        (f"{RUN} x.npy --save hard", "holds the values of 'net.ktg'"),
        (f"{RUN} x.npy --save x.npy", "'x.npy' is an input"),
        (f"{RUN} x=x.npy -o here/x.npy", "is an input"),
        (f"{RUN} x.npz --save x.npz", "is an input"),
        (f"{RUN} x=one.safetensors -o one.safetensors", "is an input"),
        (f"{RUN} x.npy --weights one.safetensors {LOOSE} -o one.safetensors", "is the checkpoint"),
        (f"{RUN} x.npy --weights net.safetensors --save net.safetensors", "holds the values"),
        (f"{RUN} x.npy --weights index.json {LOOSE} --save two.safetensors", "a part of the"),
        (f"{RUN} x.npy --weights index.json {LOOSE} --save index.json", "holds the weights"),
        (f"{RUN} x.npy --weights w.npz {LOOSE} --save w.npz", "holds the weights"),
        (f"compile net.ktg -o one --external-weights --weights index.json {LOOSE}", "a part of"),
        ("compile net.ktg -o here/net --external-weights", "holds the values"),
    ],
)
def test_no_output_replaces_what_was_read(line, message):
    write_shards()
    np.savez("x.npz", x=X)
    np.savez("w.npz", w=W)
    save_file({"x": X, "w": W}, "one.safetensors")
    os.symlink(".", "here")
    os.symlink("net.ktg", "soft")
    os.link("net.safetensors", "hard")
    before = {p: p.read_bytes() for p in Path().iterdir() if p.is_file()}
    assert message in keratin(line, 1).stderr
    assert {p: p.read_bytes() for p in Path().iterdir() if p.is_file()} == before


def test_no_output_replaces_an_onnx_model_or_its_external_data():
    onnx = pytest.importorskip("onnx")
    net = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17]> g (float[5,4] x) => (float[5,3] y)'
        "{ y = MatMul(x, w) }"
    )
    net.graph.initializer.append(onnx.numpy_helper.from_array(W, "w"))
    onnx.save(net, "m.onnx", save_as_external_data=True, location="m.h", size_threshold=0)
    before = snapshot()
    done = keratin("run m.onnx x.npy --save m.onnx", 1)
    if "without ONNX" in done.stderr:
        pytest.skip("the importer is not built")
    assert "'m.onnx' is the model" in done.stderr
    assert "holds the values of 'm.onnx'" in keratin("run m.onnx x.npy --save m.h", 1).stderr
    assert "holds the values of 'm.onnx'" in keratin("compile m.onnx -o m", 1).stderr
    assert snapshot() == before


def test_a_graph_without_values_gets_none_by_accident():
    Path("same.ktg").write_text(
        'keratin graph 1\n%0 = parameter "x" : f32[5,4]\nfunction f(%0) -> (%0)\nend'
    )
    assert "holds the values" in keratin("run same.ktg x.npy -o same.safetensors", 1).stderr


def test_no_output_replaces_another():
    line = "run net.ktg -f train x.npy y.npy"
    assert "written twice" in keratin(f"{line} -o a.npy -o ./a.npy", 2).stderr
    assert "written twice" in keratin(f"{line} -o a.safetensors --save a.safetensors", 2).stderr


def test_a_checkpoint_may_replace_itself():
    line = "run net.ktg -f train x.npy y.npy --save step.safetensors"
    keratin(line)
    keratin(f"{line} --weights step.safetensors")
    assert load_file("step.safetensors")["sgd/iterations"] == 2


# A build's files change together

BUILD = "compile net.ktg -q -o out/net --external-weights --with-runtime --cpu native"


def cramped(line, limit, most):
    def restrict():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(limit, (most, most))

    command = [COMMAND, *shlex.split(line)]
    return subprocess.run(command, preexec_fn=restrict, capture_output=True, text=True)


def test_a_full_disk_leaves_the_earlier_build():
    keratin(f"{BUILD} -f train")
    before = snapshot()
    done = cramped(f"{BUILD} -f predict", resource.RLIMIT_FSIZE, 50_000)
    assert done.stderr == "keratin: emit_object: cannot write 'out/keratin_rt.c': File too large\n"
    assert snapshot() == before


def test_a_failed_link_leaves_the_earlier_build(monkeypatch):
    keratin(f"{BUILD} -f train")
    Path("out/net.so").write_text("earlier")
    before = snapshot()
    monkeypatch.setenv("CC", "false")
    assert "cannot link 'out/net.so'" in keratin(f"{BUILD} -f predict --shared", 1).stderr
    assert snapshot() == before


def test_a_folder_in_the_way_leaves_the_earlier_build():
    keratin(f"{BUILD} -f train")
    Path("out/net_test.c").mkdir()
    before = snapshot()
    assert "not a regular file" in keratin(f"{BUILD} -f predict --self-test", 1).stderr
    assert snapshot() == before


def test_a_graph_and_its_values_change_together():
    Path("net.ktg").unlink()
    Path("net.ktg").mkdir()
    before = snapshot()
    K.variable(1.0, name="more")
    with pytest.raises(K.Error, match="not a regular file"):
        K.save_graph("net.ktg")
    assert snapshot() == before


def test_the_runtime_does_not_replace_the_header():
    done = keratin("compile net.ktg -q -f predict -o keratin_rt --with-runtime --cpu native", 1)
    assert "'keratin_rt.h': two of the files would have this name" in done.stderr
    assert not list(Path().glob("keratin*"))


def test_a_program_finds_its_shared_library_from_any_folder():
    done = keratin("compile net.ktg -f predict -o a,b/net --shared --cpu native")
    Path("main.c").write_text('#include "net.h"\nint main(void) { return !net_open(0); }\n')
    shell(done.stdout.splitlines()[-1] + ' -o program && cd / && "$OLDPWD/program"')


def test_inspect_does_not_take_the_memory_that_it_reports():
    K.clear_session()
    x = K.placeholder([1 << 44])
    K.save_graph("huge.ktg", K.function([x], [K.argsort(K.exp(x))]))
    assert "TiB of working memory" in keratin("inspect huge.ktg").stdout
    assert "digraph" in keratin("inspect huge.ktg --dot").stdout


# Files as people have them


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_run_takes_inputs_and_weights_from_npz(save):
    save("named.npz", x=np.asfortranarray(X.astype(">f8")))
    save("unnamed.npz", X)
    save("data.npz", labels=[1], x=X)
    save("w.npz", names=np.array(["a", "b"]), w=np.asfortranarray(W.astype("f2")))
    for argument in ["named.npz", "unnamed.npz", "x=unnamed.npz", "x=data.npz"]:
        np.testing.assert_allclose(predicted(argument), X @ W, atol=1e-5)
    found = predicted(f"x.npy --weights w.npz {LOOSE}")
    np.testing.assert_allclose(found, X @ W.astype("f2"), atol=1e-5)
    assert "no such input" in keratin(f"{RUN} data.npz", 1).stderr


def test_unnamed_arrays_go_to_the_inputs_in_order():
    np.savez("both.npz", X, np.load("y.npy"))
    np.savez("y.npz", np.load("y.npy"))
    files = ["x.npy y.npy", "both.npz", "x.npy y.npz"]
    assert len({keratin(f"run net.ktg -f train {inputs}").stdout for inputs in files}) == 1


def test_weights_may_come_in_shards():
    write_shards()
    np.testing.assert_allclose(
        predicted(f"x.npy --weights index.json {LOOSE}"), 2 * X @ W, atol=1e-5
    )


def npy_of(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def archive_of(members, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)
    return file.getvalue()


def load(contents, **options):
    K.clear_session()
    a, w = K.variable([1.0], name="a"), K.variable(0 * W, name="w")
    Path("weights").write_bytes(contents)
    try:
        K.load_checkpoint("weights", **options)
    except K.Error:
        assert K.eval(a) == 1 and not K.eval(w).any()
        raise
    return K.eval(w)


MEMBERS = {"a.npy": npy_of(np.float32([2])), "w.npy": npy_of(W)}


def test_an_archive_may_be_zip64_or_come_from_an_archiver(monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1)
    contents = archive_of({"folder/": b"", "__MACOSX/._w.npy": b"?", **MEMBERS})
    assert b"PK\6\6" in contents
    np.testing.assert_array_equal(load(contents), W)


def with_size(contents, size):
    """The last member claims `size` bytes."""
    at = contents.rindex(b"PK\1\2") + 24
    return contents[:at] + struct.pack("<I", size) + contents[at + 4 :]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (archive_of(MEMBERS)[:-30], "damaged or cut short"),
        (archive_of(MEMBERS).replace(W.tobytes(), W[::-1].tobytes()), "tensor 'w'.*CRC"),
        (with_size(archive_of(MEMBERS, zipfile.ZIP_DEFLATED), 1 << 31), "more than the archive"),
        (archive_of(MEMBERS, zipfile.ZIP_BZIP2), "neither stored nor deflated"),
        (archive_of({"model/data.pkl": b""}), "'model/data.pkl' is not a .npy file"),
        (archive_of({**MEMBERS, "w.npy": npy_of(W)[:-1]}), "tensor 'w': the file ends before"),
        (archive_of({**MEMBERS, "w.npy": npy_of(W.astype("f8"))}), r"has float64\[4,3\]"),
        (archive_of({**MEMBERS, "w.npy": npy_of(W.astype("c8"))}), "tensor 'w': its dtype"),
        (archive_of({}), "tensor 'a': the file lacks it"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_archive_names_the_cause_and_changes_nothing(contents, message):
    with pytest.raises(K.Error, match=message):
        load(contents)


def test_an_archive_has_at_most_100000_members():
    with pytest.raises(K.Error, match="more than 100000 members"):
        load(archive_of({f"{i}/": b"" for i in range(100_001)}))


@pytest.mark.parametrize("name", ["saved.npz", "saved.json"])
def test_a_checkpoint_may_have_any_name(name):
    K.save_checkpoint(name)
    K.load_checkpoint(name)
    np.testing.assert_array_equal(load_file(name)["w"], W)


def test_python_maps_a_checkpoint():
    save_file({"a": np.float32([2]), "w": W}, "weights")
    np.testing.assert_array_equal(load(Path("weights").read_bytes(), map=True), W)
    assert os.path.abspath("weights") in Path("/proc/self/maps").read_text()
    K.clear_session()
    with pytest.raises(K.Error, match="only a safetensors file can be mapped"):
        load(archive_of(MEMBERS), map=True)
