"""A decoder's replies to some turns of tokens, by samples/chat and by ONNX Runtime."""

import subprocess

import numpy as np
import onnxruntime


def replies_of_sample(program, turns, most_tokens, end_token):
    lines = "".join(" ".join(map(str, turn)) + "\n" for turn in turns)
    command = [program, str(most_tokens), str(end_token)]
    output = subprocess.check_output(command, input=lines, text=True)
    return [[int(token) for token in line.split()] for line in output.splitlines()]


def replies_of_onnxruntime(model, turns, most_tokens, end_token):
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    past = {
        x.name: np.zeros([size if isinstance(size, int) else 0 for size in x.shape], "float32")
        for x in session.get_inputs()[1:]
    }
    waiting, replies = [], []
    for turn in turns:
        waiting, reply = [*waiting, *turn], []
        while len(reply) < most_tokens and end_token not in reply:
            logits, *present = session.run(None, {"input_ids": np.array([waiting]), **past})
            past = dict(zip(past, present, strict=True))
            waiting = [int(logits.argmax())]
            reply += waiting
        replies.append(reply)
    return replies
