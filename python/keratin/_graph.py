"""The graph behind the module's functions, its lock and its errors."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, ClassVar
from weakref import WeakValueDictionary

from keratin._library import CData, ffi, lib, owned, text_of
from keratin._locks import end_thread_if_exiting, new_lock, was_abandoned

if TYPE_CHECKING:
    from keratin._tensor import Tensor


class Error(ValueError):
    """What libkeratin refused, in its words. The session is as usable as it was before."""


def _user_cache_folder() -> CData:
    """By the XDG rules. NULL for a user without a home."""
    base = os.environ.get("XDG_CACHE_HOME", "")
    if not os.path.isabs(base):
        base = os.path.expanduser("~/.cache")
    return os.fsencode(os.path.join(base, "keratin")) if os.path.isabs(base) else ffi.NULL


_CACHE_FOLDER = _user_cache_folder()


class Graph:
    """Owns a kt_graph. Tensors and functions refer to it, so it lasts as long as any of them."""

    communicator: ClassVar[CData | None] = None  # of this process, once it has joined a job

    def __init__(self, store: CData | None = None) -> None:
        handle = lib.kt_graph_new_with_store(store) if store else lib.kt_graph_new()
        if not handle:
            raise MemoryError
        self.handle = owned(handle, lib.kt_graph_free)
        lib.kt_set_communicator(handle, self.communicator or ffi.NULL)
        lib.kt_set_cache_folder(handle, _CACHE_FOLDER)
        self.tensors: WeakValueDictionary[CData, Tensor] = WeakValueDictionary()
        self.callbacks: list[CData] = []
        self.phase_tensor: Tensor | None = None
        self.phase_is_set = False
        self.in_kernel = threading.local()
        self.callback_exception: BaseException | None = None  # of a kernel
        self.building_exception: BaseException | None = None  # which also failed the graph
        self._lock = new_lock()
        self._names: set[str] = set()
        self._suffixes: dict[str, int] = {}

    @contextmanager
    def use(self) -> Iterator[None]:
        """Keeps other threads out, and turns a failure of the C calls inside into an exception."""
        if getattr(self.in_kernel, "active", False):
            raise Error("a host function or a kernel may not use the graph that is running it")
        if was_abandoned(self._lock):
            raise Error("this process was forked while another thread was using the graph")
        with self._lock:
            end_thread_if_exiting()
            try:
                yield
            finally:
                self.raise_failure()

    def raise_failure(self) -> None:
        message = text_of(lib.kt_graph_error(self.handle))
        exception, self.callback_exception = self.callback_exception, None
        building, self.building_exception = self.building_exception, None
        # A save clears the error of a gradient rule, and goes on without that rule.
        if building is not None and (message is not None or not isinstance(building, Exception)):
            exception = building
        if exception is not None or message is not None:
            lib.kt_graph_clear_error(self.handle)
            raise Error(message) if exception is None else exception

    def reserve_name(self, name: str) -> None:
        """Takes a name that a file brought, so that `unique_name` passes over it."""
        with self._lock:
            self._names.add(name)

    def unique_name(self, wanted: str) -> str:
        """For functions and unknown sizes, whose names libkeratin leaves to the caller."""
        with self._lock:
            name = wanted
            while name in self._names:
                self._suffixes[wanted] = self._suffixes.get(wanted, 0) + 1
                name = f"{wanted}_{self._suffixes[wanted]}"
            self._names.add(name)
            return name


class _Thread(threading.local):
    graph: Graph | None = None


_session = Graph()
_thread = _Thread()


def current_graph() -> Graph:
    return _thread.graph or _session


@contextmanager
def building(graph: Graph) -> Iterator[None]:
    """Puts `graph` in the place of the session's, for this thread alone."""
    outer, _thread.graph = _thread.graph, graph
    try:
        yield
    finally:
        _thread.graph = outer


def clear_session() -> None:
    """Starts a new graph with the same floatx, epsilon and image data format.

    Older tensors and functions still work with each other, and are freed with the last of them.
    """
    global _session
    old, new = _session, Graph()
    with old.use():
        lib.kt_set_floatx(new.handle, lib.kt_floatx(old.handle))
        lib.kt_set_epsilon(new.handle, lib.kt_epsilon(old.handle))
        lib.kt_set_image_data_format(new.handle, lib.kt_image_data_format(old.handle))
        _session = new
