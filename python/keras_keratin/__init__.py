"""The Keratin backend of Keras 3. Importing this before Keras selects it."""

import os
import sys
from typing import Any

import _keratin_hook

if "keras" not in sys.modules:
    os.environ["KERAS_BACKEND"] = _keratin_hook.NAME
    import keras  # noqa: F401  # which imports keras_keratin.src in the order that it needs

# Keras is still being imported, under the borrowed name, when it is the one that asks for us.
_backend = sys.modules["keras.src.backend.config"].backend()
if _backend != _keratin_hook.NAME and not _keratin_hook.finder.is_borrowing:
    raise ImportError(
        f"Keras is already loaded with the {_backend} backend: "
        "import keras_keratin first, or set KERAS_BACKEND=keratin"
    )

# Each public name, and its module. They load on first use, since Keras may be half imported now.
_HOMES = {
    "TensorBoard": "tensorboard",
    "distribute": "distributed",
    "export": "export",
    "function": "function",
    "load_checkpoint": "checkpoint",
    "set_data_max": "data_sizes",
    "value_and_grad": "gradients",
}
__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(__import__(f"{__name__}.src.{_HOMES[name]}", fromlist=[name]), name)
