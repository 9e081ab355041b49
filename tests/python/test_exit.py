"""The order in which Python finalizes things, at exit or in a cycle of garbage, does no harm."""

import gc
import subprocess
import sys
import weakref

import pytest

import keratin as K

START = """
import atexit, os, sys, threading
import numpy as np
import keratin as K
from keratin import extend
w = K.variable(np.ones(100000))
f = K.function([], [K.sum(w)])
module, array = extend.Module(f), K.eval(w)
"""
ENDINGS = {
    "held by a hook": "sys.excepthook = lambda *error: print(error); print(int(f()[0]))",
    "used by a handler": "atexit.register(lambda: print(int(module([])[0])))",
    "used by a finalizer": """
class Reporter:
    def __del__(self):
        self.write(1, b"%d\\n" % (self.module([])[0] * self.array[-1]))
reporter = Reporter()
vars(reporter).update(write=os.write, module=module, array=array, cycle=reporter)
""",
    "used by a daemon": """
def serve():
    x = y = K.placeholder((None, 64))
    for _ in range(12):
        y = K.softmax(y @ K.variable(np.ones((64, 64))))
    deep = K.function([x], y, expected_calls=10**9)
    for rows in range(1, 1000):
        deep([np.ones((rows, 64))])
        has_begun.set()
has_begun = threading.Event()
print(int(f()[0]))
threading.Thread(target=serve, daemon=True).start()
has_begun.wait()
threading.Event().wait(0.02)  # until it is inside LLVM again
""",
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_an_exit_with_everything_alive(ending):
    command = [sys.executable, "-c", START + ENDINGS[ending]]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "100000\n", "")


def test_a_finalizer_may_use_a_graph_that_dies_with_it():
    seen = []

    class Holder:
        def __del__(self):
            seen.append(float(self.total.numpy()))

    total = K.sum(K.variable([1, 2, 3]))
    handle, holder = weakref.ref(total.graph.handle), Holder()
    holder.total, holder.cycle = total, holder
    K.clear_session()
    del total, holder
    gc.collect()
    assert seen == [6]
    gc.collect()
    assert handle() is None
