"""samples/chat, linked with a tiny decoder whose cache holds 48 tokens."""

import os
import subprocess

import pytest
from greedy import replies_of_onnxruntime, replies_of_sample
from tiny_decoder import tiny_decoder

MODEL = tiny_decoder().SerializeToString()
TURNS = [[5, 80, 13, 2, 44, 91, 7, 7, 30], [61], [0, 95, 18, 3]]


@pytest.fixture
def program():
    return os.environ["KERATIN_TINY_CHAT"]


def test_the_tokens_are_those_of_onnxruntime(program):
    expected = replies_of_onnxruntime(MODEL, TURNS, 10, 1000)
    assert len({token for reply in expected for token in reply}) > 10
    assert replies_of_sample(program, TURNS, 10, 1000) == expected


def test_a_reply_stops_at_the_end_token(program):
    end = replies_of_onnxruntime(MODEL, TURNS, 10, 1000)[0][3]
    replies = replies_of_sample(program, TURNS, 10, end)
    assert len(replies[0]) <= 4
    assert replies == replies_of_onnxruntime(MODEL, TURNS, 10, end)


@pytest.mark.parametrize(
    ("line", "message"),
    [("1 " * 49, "is full"), ("1 96", "out of range"), ("1 two", "expected a whole number")],
)
def test_a_failure_is_explained(program, line, message):
    done = subprocess.run([program, "1", "0"], input=line, capture_output=True, text=True)
    assert done.returncode == 1
    assert message in done.stderr
