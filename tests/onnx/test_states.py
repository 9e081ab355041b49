"""Inputs and outputs that --state pairs, called through an object and checked by ONNX Runtime."""

import ctypes
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_helpers import assert_close, keratin, noise, parse, run
from tiny_decoder import DEPTH, KEY_HEADS, NAMES, STATES, VOCABULARY, tiny_decoder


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
