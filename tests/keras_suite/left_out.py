"""Which failures say nothing about the backend. Every test runs, and is judged by how it failed."""

import re

TENSORFLOW, TORCH = "uses TensorFlow", "uses PyTorch"

# By the message of the error, or of one that led to it.
ERRORS = {
    r"(?i)(No module named '|requires (the |installing )?)tensorflow": TENSORFLOW,
    r"No module named 'torch": TORCH,
    r"No module named 'openvino": "uses OpenVINO",
    r"`sparse=True` is not supported|does not support sparse": "uses sparse tensors",
    r"`ragged=True` is not supported|does not support ragged": "uses ragged tensors",
    r"keratin backend has no (tensors of )?complex": "uses complex tensors",
    r"keratin backend has no (tensors of )?(str|bytes)": "uses string tensors",
}

# By the test's id, where the error does not tell.
TESTS = {
    r"^backend/(jax|numpy|openvino|tensorflow|torch)/": "tests another backend",
}


def reason(test, error):
    """Why a test that failed with `error` is left out, or None if it counts."""
    messages = []
    while error:
        messages.append(str(error))
        error = error.__cause__ or error.__context__
    for text, patterns in (test, TESTS), ("\n".join(messages), ERRORS):
        for pattern, why in patterns.items():
            if re.search(pattern, text):
                return why
    return None
