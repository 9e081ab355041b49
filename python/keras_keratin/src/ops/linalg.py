"""keras.ops: linalg."""

from typing import Any

import numpy as np

from keras_keratin.src.dispatch import host_op


@host_op
def qr(x: Any, mode: Any = "reduced") -> Any:
    return tuple(np.linalg.qr(np.asarray(x), mode))
