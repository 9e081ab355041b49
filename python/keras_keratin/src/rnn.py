"""Recurrent layers."""

from typing import Any


def cudnn_ok(*args: Any, **kwargs: Any) -> bool:
    return False


def _unfused(*args: Any, **kwargs: Any) -> Any:
    raise NotImplementedError


rnn = lstm = gru = bidirectional_lstm = bidirectional_gru = _unfused
