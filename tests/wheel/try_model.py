"""What a user does after installing: a plain Keras program, and then its model from C."""

import importlib.util
import subprocess
from pathlib import Path

import keras
import numpy as np

PROGRAM = """
#include "net.h"
#include <stdio.h>

int main(void) {
    net *m = net_open(NULL);
    float y;
    if (!m || net_predict(m, (float[]){1, 1, 1}, &y)) return 1;
    printf("%f", y);
}
"""

assert keras.backend.backend() == "keratin"
assert not any(importlib.util.find_spec(name) for name in ("jax", "tensorflow", "torch"))

x = np.random.default_rng(0).normal(size=(256, 3))
model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
model.compile(keras.optimizers.SGD(0.1), "mse")
model.fit(x, x @ [1, 2, 3], epochs=10, verbose=0)
model.export("out/net", format="keratin", with_runtime=True)

Path("out/main.c").write_text(PROGRAM)
subprocess.run(["cc", "main.c", "net.o", "keratin_rt.c", "-lm"], cwd="out", check=True)
answer = float(subprocess.check_output("out/a.out"))
assert abs(answer - 6) < 1e-3, answer
print(f"1 + 2 + 3 = {answer:.3f}, as learned in Keras and computed in C")
