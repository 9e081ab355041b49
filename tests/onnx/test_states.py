"""Inputs and outputs that --state pairs, called through an object and checked by ONNX Runtime."""

import ctypes
import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_helpers import assert_close, keratin, noise, parse, run
from tiny_decoder import DEPTH, KEY_HEADS, NAMES, STATES, VOCABULARY, tiny_decoder

from keratin._graph import Graph
from keratin._library import ffi, lib, text_of


class Linked:
    def __init__(self, model, options):
        onnx.save(model, "model.onnx")
        keratin(f"compile model.onnx -o net --shared --cpu native -q {options}")
        self.library = ctypes.CDLL(Path("net.so").resolve())
        self.library.net_open.restype = ctypes.c_void_p
        self.library.net_error.restype = ctypes.c_char_p
        self.instance = ctypes.c_void_p(self.library.net_open(None))
        self.session = onnxruntime.InferenceSession(model.SerializeToString())

    def predict(self, sizes, *arrays):
        """Gives the error, or None."""
        pointers = [ctypes.c_void_p(array.ctypes.data) for array in arrays]
        if self.library.net_predict(self.instance, *map(ctypes.c_int64, sizes), *pointers):
            return self.library.net_error(self.instance).decode()
        return None


@pytest.mark.parametrize("is_one_op", [False, True])
def test_a_decoder_fills_its_cache_and_reads_no_more_of_it(is_one_op):
    net = Linked(tiny_decoder(is_one_op), f"{STATES} --dim past=..12 --dim length=..5")
    cache = np.full((len(NAMES), 1, KEY_HEADS, 12, DEPTH), np.nan, "float32")
    logits, past = np.empty((1, VOCABULARY), "float32"), cache[..., :0, :]
    for tokens in ([3, 1, 4, 1, 5], [9], [2, 6], [5], [35, 8, 9]):
        ids, filled = np.array([tokens]), past.shape[3]
        feeds = {f"past_key_values.{name}": x for name, x in zip(NAMES, past, strict=True)}
        expected, *present = net.session.run(None, {"input_ids": ids, **feeds})
        assert net.predict([len(tokens), filled], ids, logits, cache) is None
        past = np.stack(present)
        np.testing.assert_allclose(logits, expected, atol=1e-3)
        np.testing.assert_allclose(cache[..., : past.shape[3], :], past, atol=1e-3)
        assert np.isnan(cache[..., past.shape[3] :, :]).all()

    before = cache.copy()
    full = net.predict([3, 10], ids, logits, cache)
    assert "the cache 'past_key_values.0.key' is full" in full
    assert "at most 12" in full
    assert "out of range" in net.predict([1, 4], np.array([VOCABULARY]), logits, cache)
    np.testing.assert_array_equal(cache, before)


@pytest.mark.parametrize("is_one_op", [False, True])
def test_a_step_has_no_room_for_a_copy_of_its_cache(is_one_op):
    onnx.save(tiny_decoder(is_one_op), "model.onnx")

    def memory_bytes(capacity):
        dims = f"--dim past=..{capacity} --dim length=1"
        keratin(f"compile model.onnx -o net --cpu native -q {STATES} {dims}")
        header = Path("net.h").read_text()
        return sum(map(int, re.findall(r"\d+", re.search("MEMORY_BYTES.*", header)[0])))

    one_tensor = 4096 * KEY_HEADS * DEPTH * 4
    assert 0 < memory_bytes(2 * 4096) - memory_bytes(4096) < one_tensor / 2


def test_caches_and_plain_states_follow_the_other_arguments():
    model = parse(
        """f (float[rows, 2] h, float[past, batch, 2] seen, float[batch, 2] x, float[4] kept) =>
             (float[n, batch, 2] next_seen, float[4] next_kept, float[batch, 2] y,
              float[batch, 2] next_h) {
            next_h = Add(x, h)
            next_kept = Identity(kept)
            row = Unsqueeze(next_h, first)
            twice = Add(row, row)
            old = Identity(seen)
            all = Concat<axis = -3>(old, row, twice)
            next_seen = Identity(all)
            y = ReduceSum<keepdims = 0>(all, first)
        }""",
        first=[0],
    )
    options = "--state h=next_h --state '*e*=next_*e*'"
    net = Linked(model, f"{options} --dim past=..6 --dim batch=..3 --dim rows=..3")
    state = np.concatenate([np.zeros(6 + 36, "float32"), noise(4)])
    feeds = {"h": np.zeros((3, 2), "float32"), "seen": noise(0, 3, 2), "kept": noise(4)}
    y = np.empty((3, 2), "float32")
    for step in range(3):
        x = noise(3, 3, 2)[step]
        assert net.predict([3, 2 * step, 3], x, y, state) is None
        feeds["seen"], feeds["kept"], wanted, feeds["h"] = net.session.run(None, feeds | {"x": x})
        assert_close([y], [wanted])
    assert_close([state], [np.concatenate([value.ravel() for value in feeds.values()])])
    assert net.predict([2, 0, 3], x, y, state)


APPENDS = """f (float[past, 2] old, float[2, 2] x) => (float[2, n] y, float[n, 2] new) {{
    new = Concat<axis = 0>(old, x)
    turned = Transpose(new)
    scaled = {scaling}
    y = MatMul(x, scaled)
}}"""


@pytest.mark.parametrize(
    "scaling", ["Mul(turned, c)", "Mul(c, turned)", "Div(turned, c)", "Div(c, turned)"]
)
@pytest.mark.parametrize("c", [3, [[3]], [[3], [5]]])
def test_run_takes_a_capacity_and_a_filled_length(scaling, c):
    model = parse(APPENDS.format(scaling=scaling), c=np.float32(c))
    old, x = noise(7, 2), noise(2, 2)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    y, new = session.run(None, {"old": old[:3], "x": x})
    outputs = run(model, {"old": old, "x": x}, "--state old=new --dim past=..7 --dim past=3")
    assert_close(outputs, [y, np.concatenate([new, old[5:]])])


def test_a_cache_may_be_of_halves():
    model = parse(
        APPENDS.format(scaling="Mul(turned, c)").replace("float", "float16"), c=np.float16(3)
    )
    old, x = np.float16(noise(7, 2)), np.float16(noise(2, 2))
    y, new = run(model, {"old": old, "x": x}, "--state old=new --dim past=..7 --dim past=3")
    np.testing.assert_array_equal(new, np.concatenate([old[:3], x, old[5:]]), strict=True)
    np.testing.assert_allclose(y, np.float32(x) @ np.float32(new[:5]).T * 3, atol=2e-2)


def test_the_importer_lists_the_states_last():
    data, graph = parse(APPENDS.format(scaling="Identity(turned)")).SerializeToString(), Graph()
    old, new, past = (ffi.new("char[]", name) for name in (b"old", b"new", b"past"))
    states, maxima = ffi.new("kt_onnx_state[]", [(old, new)]), ffi.new("kt_pin[]", [(past, 9)])
    options = ffi.new("kt_onnx_options *", {"size": ffi.sizeof("kt_onnx_options")})
    options.states, options.state_count, options.maxima, options.maximum_count = (
        states,
        1,
        maxima,
        1,
    )
    model = lib.kt_onnx_parse(graph.handle, ffi.from_buffer(data), len(data), options)
    assert lib.kt_onnx_state_count(model) == 1
    assert [text_of(model.input_names[i]) for i in range(2)] == ["x", "old"]
    assert text_of(lib.kt_tensor_type_text(model.outputs.items[1])) == "f32[9,2]"
    assert text_of(lib.kt_tensor_type_text(lib.kt_onnx_value(model, b"new"))) == "f32[past+2,2]"


MISFITS = """f (float[past, 2] a, float[3, 2] b, float[1, 2] x) =>
        (float[n, 2] after, float[n, 2] before, float[4, 2] longer, int64[3, 2] whole) {
    after = Concat<axis = 0>(a, x)
    before = Concat<axis = 0>(x, a)
    longer = Concat<axis = 0>(b, x)
    whole = Cast<to = 7>(b)
}"""


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--state 'p*=q*'", 1, "no input matches the state 'p*'; the model has a, b, x"),
        ("--state 'a*=next*'", 1, "no output 'next' for the state 'a'"),
        ("--state 'a*=after'", 1, "as many '*' on each side"),
        ("--state a=after --state a=before", 1, "'a' is a state twice"),
        ("--state a=after", 1, "give its size 'past' a maximum, with --dim NAME=..N"),
        ("--state a=after --dim past=4", 1, "the cache 'a' needs a capacity"),
        ("--state a=after --dim past=4 --dim past=..4", 1, "the cache 'a' is full"),
        ("--state a=before", 1, "'a' cannot be a state: it is f32[past,2], and 'before' is"),
        ("--state b=longer", 1, "the cache 'b' grows along axis 0, which the model has fixed"),
        ("--state b=whole", 1, "'b' cannot be a state"),
        ("--state x=longer", 1, "'x' cannot be a state"),
        ("--state a", 2, "--state takes IN=OUT, not 'a'"),
        ("--state a=after --train --loss mse", 2, "without --train"),
        ("--dim past=4 --dim past=..4", 2, "--dim gives 'past' twice"),
    ],
)
def test_a_bad_state_is_refused_by_name(options, status, message):
    onnx.save(parse(MISFITS), "model.onnx")
    assert message in keratin(f"inspect model.onnx {options}", status)
