"""One process, without MPI. tests/distributed has the rest."""

import subprocess
import sys

import numpy as np
import pytest

import keratin as K
from keratin import _distributed


def test_collectives_are_identities():
    x = K.constant([[1.0, 2.0]])
    rows, count = K.allgather(x, 2)
    assert K.eval(rows).tolist() == [[1, 2], [0, 0]]
    assert [K.eval(n) for n in (count, K.communicator_rank(), K.communicator_size())] == [1, 0, 1]
    for y in K.allreduce(x, mean=True), K.broadcast(x), *K.average_gradients([x], 3):
        assert K.eval(y).tolist() == [[1, 2]]


def test_a_distributed_optimizer_takes_the_usual_step():
    x, w = K.placeholder((None, 2)), K.variable([1.0, 1.0])
    step = K.function([x], [], K.sgd(K.mean(x * w), learning_rate=1, distributed=True))
    step([np.float32([[2, 4], [6, 8]])])
    assert K.eval(w).tolist() == [-1, -2]


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda x: K.allreduce(x > 0), "cannot add bools"),
        (lambda x: K.allgather(x, 1), "maximum"),
        (lambda x: K.allgather(x[0], 1), "a scalar has no rows"),
        (lambda x: K.broadcast(x, -1), "the root must be a rank"),
        (lambda x: K.sgd(x, shard_size=x[0]), "only if it is distributed"),
    ],
)
def test_misuse_is_named(misuse, message):
    with pytest.raises(K.Error, match=message):
        misuse(K.variable([1.0, 2.0]))


def test_importing_loads_no_mpi():
    code = "import keratin; print(open('/proc/self/maps').read())"
    libraries = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "libkeratin.so" in libraries
    assert "libmpi" not in libraries


def test_use_mpi_says_what_is_missing(tmp_path, monkeypatch):
    monkeypatch.setattr(_distributed, "__file__", str(tmp_path / "_distributed.py"))
    with pytest.raises(K.Error, match="built without MPI"):
        K.use_mpi()
    (tmp_path / "libkeratin-mpi.so").write_text("no library")
    with pytest.raises(K.Error, match="is Open MPI installed"):
        K.use_mpi()
