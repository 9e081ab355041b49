"""The keratin command, on a model whose results NumPy can work out."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import keratin as K

ROOT = Path(__file__).resolve().parents[2]
COMMAND = os.path.abspath(os.environ["KERATIN_COMMAND"])
W = np.linspace(-1, 1, 12, dtype="float32").reshape(4, 3)
X = np.linspace(-2, 3, 20).reshape(5, 4)


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    folder = tmp_path / "mon modèle"
    folder.mkdir()
    monkeypatch.chdir(folder)
    K.clear_session()
    batch = K.named_size("batch", 64)
    x = K.placeholder([batch, 4], name="x")
    y = K.placeholder([batch], dtype="int32", name="y")
    logits = K.dot(x, K.variable(W, name="w"))
    loss = K.mean(K.sparse_categorical_crossentropy(y, logits, from_logits=True))
    K.function([x], [logits], name="predict")
    K.function([x, y], [loss, logits], K.sgd(loss, learning_rate=0.5), name="train", training=True)
    K.save_graph("net.ktg")
    np.save("x.npy", X.astype("float32"))
    np.save("y.npy", np.array([0, 1, 2, 1, 0]))


def keratin(line, status=0):
    done = subprocess.run([COMMAND, *shlex.split(line)], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


def shell(line):
    return subprocess.run(line, shell=True, check=True, capture_output=True, text=True).stdout


def test_the_help_the_man_page_and_the_manual_name_the_same_options():
    assert re.fullmatch(r"keratin \d+\.\d+\.\d+\n", keratin("--version").stdout)
    commands = re.findall(r"^  (\w+) ", keratin("--help").stdout, re.M)
    assert commands == ["compile", "run", "train", "bench", "inspect"]
    helps = "".join(keratin(f"{command} --help").stdout for command in commands)
    manuals = [(ROOT / name).read_text() for name in ("src/cli/keratin.1", "docs/command.md")]
    named = [{*re.findall(r"--\w[\w-]+", t.replace("\\-", "-"))} for t in (helps, *manuals)]
    assert named[0] | {"--version"} == named[1] == named[2]


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("inspect net.ktg --output-is logits", 2, "--output-is goes with --train"),
        ("", 2, "name a command"),
        ("build net.ktg", 2, "no command 'build'"),
        ("compile", 2, "needs a model"),
        ("compile net.ktg", 2, "needs one -o"),
        ("compile net.ktg -o", 2, "--output needs a value"),
        ("compile net.ktg -o a --dot", 2, "compile has no option '--dot'"),
        ("compile net.ktg -o a --freeze=1", 2, "takes no value"),
        ("compile net.ktg -o a --emit c", 2, "llvm or asm"),
        ("compile net.ktg -o a --dim batch=-1", 2, "NAME=..N"),
        ("compile net.ktg -o a --dim batch=1 --dim batch=..2", 2, "'batch' twice"),
        ("compile net.ktg -o a --dim n=1", 1, "no size 'n'; it has batch"),
        ("compile net.ktg -o a --dim batch=..65", 1, "up to 64, not 65"),
        ("compile net.ktg -o a --target vax", 1, "aarch64-linux"),
        ("compile net.ktg -o a --cpu z80", 1, "z80"),
        ("compile net.ktg -o a-b", 1, "C identifier"),
        ("compile net.ktg -o ./net --external-weights", 1, "holds the values of 'net.ktg'"),
        ("inspect absent.ktg", 1, "absent.ktg: No such file"),
        ("inspect x.npy", 1, "must end in .ktg"),
        ("inspect net.ktg -f fit", 1, "no function 'fit'; it has predict, train"),
        ("inspect net.ktg --op-library absent.so", 1, "absent.so"),
        ("run net.ktg x.npy", 2, "--function: predict, train"),
        ("run net.ktg -f train x.npy", 1, "needs a file for input 'y', i32[batch]"),
        ("run net.ktg -f predict x.npy y.npy", 1, "no input left for 'y.npy'"),
        ("run net.ktg -f predict z=x.npy", 1, "no input 'z'"),
        ("run net.ktg -f predict y.npy", 1, "has the shape [5], but must be f32[batch,4]"),
        ("run net.ktg -f predict x.npy --dim batch=4", 1, "f32[batch,4] with batch=4"),
        ("run net.ktg -f predict x.npy --dim batch=..4", 1, "is 5, above its maximum of 4"),
        ("run net.ktg -f train x.npy x.npy", 1, "which int32 cannot hold"),
        ("run net.ktg -f train x.npy y.npy -o a.npy", 2, "has 2 outputs"),
        ("run net.ktg -f predict x.npy -o no/a.npy", 1, "cannot save 'no/a.npy'"),
        ("run net.ktg -f predict x.npy -o net.safetensors", 1, "holds the values"),
        ("bench net.ktg --threads 0", 2, "from 1 to 1024"),
        ("compile net.ktg -o n --memory-budget 0.5k", 1, "a memory budget of 512"),
        ("inspect net.ktg --memory-budget 3X", 2, "may end in K, M or G, not '3X'"),
        ("inspect net.ktg --memory-budget 0", 2, "a number of bytes from 1"),
    ],
)
def test_a_mistake_gets_its_cause_on_stderr(line, status, message):
    done = keratin(line, status)
    assert message in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize(
    "x", [X, X.astype(">f4"), X.astype("f2"), np.asfortranarray(X), X.astype("i8"), X[:0]]
)
def test_run_reads_what_numpy_writes(x):
    np.save("a=b.npy", x)
    keratin("run net.ktg -f predict a=b.npy -o out.npy")
    assert np.load("out.npy").dtype == "float32"
    np.testing.assert_allclose(np.load("out.npy"), x.astype("float64") @ W, atol=1e-5)


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "u8", "f2", "f8"])
def test_run_passes_every_kind_of_array_through(dtype):
    K.clear_session()
    value = np.arange(24).reshape(2, 3, 4).astype(dtype)
    x = K.placeholder([None, 3, None], dtype=value.dtype.name)
    K.save_graph("same.ktg", K.function([x], [x, x[1, 2, 3], x[0, 0]]))
    with open("in.npy", "wb") as file:
        swapped = np.asfortranarray(value.astype(value.dtype.newbyteorder(">")))
        np.lib.format.write_array(file, swapped, version=(2, 0))
    keratin("run same.ktg in.npy -o a.npy -o b.npy -o c.npy")
    for name, expected in zip("abc", [value, value[1, 2, 3], value[0, 0]], strict=True):
        np.testing.assert_array_equal(np.load(f"{name}.npy"), expected, strict=True)


def test_run_prints_without_an_output_file():
    np.save("x.npy", np.eye(4)[:1])
    printed = keratin("run net.ktg -f predict x=x.npy --dim batch=..8 --freeze").stdout
    assert printed.startswith("output_0: f32[1,3]\n[[-1 -0.81818")


def test_a_training_step_saves_a_checkpoint_that_a_predictor_takes():
    labels = np.load("y.npy")
    save_file({"y": labels, "x": X}, "batch.safetensors")
    keratin("run net.ktg -f train batch.safetensors -o out.safetensors --save step.safetensors")
    chances = np.exp(X @ W) / np.exp(X @ W).sum(1, keepdims=True)
    trained = W - 0.5 * X.T @ (chances - np.eye(3)[labels]) / 5
    loss = -np.log(chances[range(5), labels]).mean()
    np.testing.assert_allclose(load_file("out.safetensors")["output_0"], loss, rtol=1e-5)
    np.testing.assert_allclose(load_file("step.safetensors")["w"], trained, atol=1e-5)

    K.clear_session()
    K.save_graph("small.ktg", K.load_graph("net.ktg")["predict"])
    line = "run small.ktg x=batch.safetensors -o out.npy --weights step.safetensors"
    assert "tensor 'sgd/" in keratin(line, 1).stderr
    keratin(line + " --ignore-extra")
    np.testing.assert_allclose(np.load("out.npy"), X @ trained, atol=1e-4)


def test_a_failed_check_fails_the_run():
    np.save("y.npy", np.full(5, 3))
    assert "'train' failed" in keratin("run net.ktg -f train x.npy y.npy", 1).stderr


MAIN = """
#include <stdio.h>
#include "out/net.h"
int main(void) {
    net *m = net_open(NULL);
    float x[4] = {1, 0, 0, 0}, y[3];
    if (!m || LOAD || net_predict(m, SIZES x, y)) return 1;
    printf("%g\\n", y[0]);
    net_close(m);
}
"""


@pytest.mark.parametrize(
    ("options", "load", "sizes"),
    [
        ("--dim batch=..8", "0", "1,"),
        ("--dim batch=1 --freeze --cpu sse2", "0", ""),
        ("--external-weights --cpu native", 'net_load(m, "out/net.safetensors")', "1,"),
    ],
)
def test_compile_ends_with_a_link_line_that_works(options, load, sizes):
    done = keratin(f"compile net.ktg -f predict -o out/net --with-runtime {options}")
    listed = re.findall(r"B  (out/\S+)", done.stdout)
    assert sorted(listed) == sorted(map(str, Path("out").iterdir()))
    Path("main.c").write_text(MAIN.replace("LOAD", load).replace("SIZES", sizes))
    shell(done.stdout.splitlines()[-1] + " -o program")
    assert shell("./program") == "-1\n"


@pytest.mark.parametrize(
    ("options", "file", "start"),
    [
        ("--emit llvm", "net.ll", b"; ModuleID"),
        ("--emit=asm", "net.s", b"\t."),
        ("--target arm64-macos", "net.o", b"\xcf\xfa\xed\xfe"),
        ("--shared", "net.so", b"\x7fELF"),
        ("--self-test", "net_test.c", b"/*"),
    ],
)
def test_compile_passes_its_options_on(options, file, start):
    done = keratin(f"compile net.ktg -q -f predict -oout/net {options}")
    assert (done.stdout, done.stderr) == ("", "")
    assert Path("out", file).read_bytes().startswith(start)


def test_checkpoints_pass_between_a_graph_and_its_object():
    K.clear_session()
    x = K.placeholder([1, 4], name="x")
    w = K.random_normal_variable([4, 3], 0, 1, name="w")
    K.save_graph("net.ktg", K.function([x], [K.dot(x, w)], name="predict"))
    done = keratin("compile net.ktg -o out/net --with-runtime --cpu native")
    K.set_value(w, W)
    K.save_checkpoint("graph.st")
    both = 'net_load(m, "graph.st") || net_save(m, "object.st")'
    Path("main.c").write_text(MAIN.replace("LOAD", both).replace("SIZES", ""))
    assert shell(done.stdout.splitlines()[-1] + " -o program && ./program") == "-1\n"
    K.set_value(w, 0 * W)
    K.load_checkpoint("object.st")
    np.testing.assert_array_equal(K.eval(w), W)


def test_compile_shows_its_stages():
    stages = keratin("compile net.ktg -o out/net --cpu native --verbose").stderr
    assert re.fullmatch(r"(\[\d+/\d+\] .+\n){2,}", stages)


def test_a_size_without_a_maximum_needs_a_dim():
    K.clear_session()
    x = K.placeholder([K.named_size("n")])
    K.save_graph("open.ktg", K.function([x], [x + 1]))
    assert "--dim n=N, with ..N" in keratin("compile open.ktg -o open", 1).stderr
    assert "give --dim n=N" in keratin("inspect open.ktg").stdout
    keratin("compile open.ktg -o open --dim n=..3")
    assert "n=3" in keratin("bench open.ktg --dim n=..3 --seconds 0.01").stdout


def test_bench_shares_the_time_among_the_kernels():
    report = keratin("bench net.ktg --seconds 0.02 --threads 1").stdout
    parts = report.split("\n\n")
    assert [part.split(",")[0] for part in parts] == ["predict batch=64", "train batch=64"]
    for part in parts:
        assert "median" in part
        assert sum(map(float, re.findall(r"([\d.]+)%", part))) == pytest.approx(100, abs=2)


def test_inspect_counts_parameters_and_flops():
    report = keratin("inspect net.ktg -f predict --dim batch=10").stdout
    assert "12 trainable parameters" in report
    assert re.search(r"input x +f32\[batch,4\]\n  output_0 +f32\[batch,3\]", report)
    assert f"{2 * 10 * 4 * 3} FLOPs" in report


def test_inspect_counts_every_step_of_a_loop():
    K.clear_session()
    start, steps = K.placeholder([4]), K.placeholder([50, 4])
    last, _ = K.scan(lambda carry, x: (carry * x, carry), start, steps)
    K.save_graph("loop.ktg", K.function([start, steps], [last]))
    assert "200 FLOPs" in keratin("inspect loop.ktg").stdout


def test_the_drawing_leads_from_the_inputs_to_the_outputs():
    drawing = keratin("inspect net.ktg -f train --dot").stdout
    nodes = {label: node for node, label in re.findall(r'(\w+) \[.*label="(.*)"\]', drawing)}
    arrows = re.findall(r"(\w+) -> (\w+)", drawing)
    reached = {nodes["y"]}
    for _ in arrows:
        reached |= {end for start, end in arrows if start in reached}
    assert {nodes["output 0"], nodes["new w"]} <= reached
    assert not {nodes["x"], nodes["w"]} & reached
    if shutil.which("dot"):
        subprocess.run(["dot", "-Tsvg"], input=drawing.encode(), check=True, capture_output=True)


def test_the_drawing_gives_the_most_rows_of_a_chain_s_part():
    K.clear_session()
    x = K.placeholder([K.named_size("batch", 4096), 64])
    w = K.variable(np.ones((64, 64)))
    K.save_graph("deep.ktg", K.function([x], [K.tanh(K.tanh(x @ w) @ w)]))
    drawing = keratin("inspect deep.ktg --dot").stdout
    assert "chain of" in drawing
    assert len(re.findall(r"contract \.\.\d+(/\d+)?x64", drawing)) == 2


@pytest.mark.skipif("KERATIN_OP_LIBRARY" not in os.environ, reason="the samples are not built")
def test_an_op_library_supplies_the_custom_ops():
    K.clear_session()
    K.load_op_library(os.environ["KERATIN_OP_LIBRARY"])
    boxes = K.constant([[0, 0, 1, 1], [0, 0, 1, 1], [2, 2, 3, 3]])
    inputs = [boxes, K.constant([0.5, 0.9, 0.7]), K.constant(0.5)]
    K.save_graph("boxes.ktg", K.function([], K.apply_op("non_max_suppression", inputs, [2])))
    assert "'non_max_suppression' is not registered" in keratin("run boxes.ktg", 1).stderr
    os.symlink(os.environ["KERATIN_OP_LIBRARY"], "ops.so")
    assert "[1 2]" in keratin("run boxes.ktg --op-library ops.so").stdout


def test_the_manuals_run():
    for name in ("formats.md", "command.md"):
        text = (ROOT / "docs" / name).read_text()
        for source in re.findall(r"```ktg\n(.*?)```", text, re.S):
            Path("example.ktg").write_text(source)
            save_file({"w": W}, "example.safetensors")
            keratin("inspect example.ktg")
        for line in re.findall(
            r"^(?:\$ )?keratin ((?:compile|run|bench|inspect) [^|>\n]*)", text, re.M
        ):
            keratin(line)


def test_train_runs_the_function_of_a_saved_graph():
    keratin("train net.ktg x.npy y.npy -o all.safetensors --no-shuffle --epochs 2")
    keratin("run net.ktg -f train x.npy y.npy --save steps.safetensors")
    keratin("run net.ktg -f train x.npy y.npy --save steps.safetensors --weights steps.safetensors")
    expected = load_file("steps.safetensors")["w"]
    np.testing.assert_array_equal(load_file("all.safetensors")["w"], expected)
    line = "train net.ktg x.npy y.npy -o all.safetensors"
    assert "a function 'evaluate'" in keratin(f"{line} --validation-split 0.2", 1).stderr
    assert "own function 'train'" in keratin(f"{line} --loss mse", 2).stderr


def test_run_needs_no_function_beside_one_that_only_updates():
    K.clear_session()
    x, total = K.placeholder([5, 4], name="x"), K.variable(2.0)
    K.function([], [], [(total, K.zeros_like(total))], name="reset")
    K.function([x], [x * total], name="predict")
    K.save_graph("stateful.ktg")
    keratin("run stateful.ktg x.npy -o y.npy")
    np.testing.assert_allclose(np.load("y.npy"), 2 * X, 1e-6)
