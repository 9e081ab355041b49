"""The backend in a long-lived process, and in one that holds other compilers."""

import gc
import resource
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
from keras import ops

USES = {
    "keratin": """
import numpy as np, keras_keratin, keras
assert float(keras_keratin.function(keras.ops.sum)(np.ones(100))) == 100
""",
    "jax": "import jax; assert jax.jit(jax.numpy.sum)(jax.numpy.ones(100)) == 100",
    "torch": "import torch; assert torch.ones(100000).sum() == 100000",
}


@pytest.mark.parametrize("other", ["jax", "torch"])
@pytest.mark.parametrize("is_first", [False, True])
def test_beside_another_framework(other, is_first):
    order = [other, "keratin", other] if is_first else ["keratin", other, "keratin"]
    subprocess.run([sys.executable, "-c", "\n".join(USES[name] for name in order)], check=True)


def test_switching_from_jax():
    code = """
import os, _keratin_hook
os.environ["KERAS_BACKEND"] = "jax"
import keras
try:
    import keras_keratin
except ImportError as error:
    assert "already loaded with the jax backend" in str(error)
else:
    raise AssertionError
for name, module in ("keratin", "keras_keratin"), ("jax", "jax"):
    keras.config.set_backend(name)
    import keras
    assert type(keras.layers.Dense(1)(keras.ops.ones((1, 1)))).__module__.startswith(module)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def resident_megabytes():
    gc.collect()
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * resource.getpagesize() / 2**20


def test_memory_stays_level_over_100_000_eager_ops():
    total = keras.Variable(np.zeros(256))

    def run(rounds):
        for i in range(rounds):  # of four ops each
            part = ops.tanh(ops.ones(256) * (i + 0.5))
            total.assign(total + part)

    run(12000)  # until every op has been compiled, which pages LLVM in
    before = resident_megabytes()
    run(25000)
    assert resident_megabytes() - before < 2  # 21 bytes an op
    assert float(total[0]) == pytest.approx(37000, abs=2)


def test_memory_stays_level_over_ever_new_ops():
    def run(numbers):
        assert all(int(ops.add(ops.ones((), "int32"), i)) == i + 1 for i in numbers)

    run(range(3000))
    before = resident_megabytes()
    run(range(3000, 9000))
    assert resident_megabytes() - before < 4
