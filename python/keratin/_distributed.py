"""Collectives, and joining an MPI job."""

import atexit
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import cffi

from keratin._call import call, op
from keratin._graph import Error, Graph, current_graph
from keratin._library import CData, ffi, lib, text_of
from keratin._tensor import Tensor, TensorLike


class Job(NamedTuple):
    rank: int
    size: int


_opened_by: dict[int, CData] = {}  # the MPI library, by the id of the process that opened it


def use_mpi(comm_address: int | None = None) -> Job:
    """Makes this session's collectives, and every later one's, span the ranks of an MPI job.

    Every rank calls it. `comm_address` is the address of an MPI_Comm, by default MPI_COMM_WORLD's.
    When a rank ends, the calls that the others make after it raise Error.
    """
    if Graph.communicator is None:
        _open(comm_address)
    elif comm_address is not None:
        raise Error("use_mpi has chosen a communicator already")
    call("set_communicator", Graph.communicator, graph=current_graph())
    assert Graph.communicator is not None
    return Job(Graph.communicator.rank, Graph.communicator.rank_count)


def _open(comm_address: int | None) -> None:
    path = Path(__file__).with_name("libkeratin-mpi.so")
    if not path.exists():
        raise Error("this keratin was built without MPI: install Open MPI, then build it again")
    mpi_ffi = cffi.FFI()
    mpi_ffi.cdef("void *kt_mpi_open(void *, void *); void kt_mpi_close(void *);")
    try:
        # MPI's plug-ins look for its symbols among the global ones.
        library = mpi_ffi.dlopen(str(path), os.RTLD_NOW | os.RTLD_GLOBAL | os.RTLD_NODELETE)
    except OSError as error:
        raise Error(f"cannot load MPI; is Open MPI installed? {error}") from None
    message = ffi.new("kt_message *")
    communicator = library.kt_mpi_open(ffi.cast("void *", comm_address or 0), message)
    if not communicator:
        raise Error(text_of(message.text))
    Graph.communicator = ffi.cast("kt_communicator *", communicator)
    _opened_by[os.getpid()] = library


@atexit.register  # on import, so that a program's own handlers run first and may still use MPI
def _close() -> None:
    if library := _opened_by.get(os.getpid()):  # a forked worker is no rank
        library.kt_mpi_close(Graph.communicator)


@contextmanager
def failing_together() -> Iterator[None]:
    """For the work before a call that every rank makes: an exception fails the others' call."""
    try:
        yield
    except Exception as error:
        reason = f"{type(error).__name__}: {error}".encode(errors="replace")
        lib.kt_abandon_call(Graph.communicator or ffi.NULL, reason)
        raise


@op
def communicator_rank() -> Tensor: ...
@op
def communicator_size() -> Tensor: ...
@op
def allreduce(x: TensorLike, mean: bool = False) -> Tensor: ...
@op
def allreduce_list(tensors: Sequence[Tensor], mean: bool = False) -> list[Tensor]: ...
@op
def allgather(x: TensorLike, maximum: int) -> tuple[Tensor, Tensor]: ...
@op
def broadcast(x: TensorLike, root: int = 0) -> Tensor: ...
@op
def average_gradients(gradients: Sequence[Tensor], shard_size: TensorLike) -> list[Tensor]: ...
