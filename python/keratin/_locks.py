"""Locks that a fork and the exit wait for.

A child has only the thread that forked. A lock that another thread held would stay held for ever,
and what it guards would be half changed. So a fork first takes every lock.

The exit destroys LLVM's globals, so no daemon thread may be compiling by then.
"""

from __future__ import annotations

import atexit
import os
import threading
import time
from weakref import WeakSet, ref

# A host function may itself be waiting for the thread that forks.
_PATIENCE_SECONDS = 30.0
_TURN_SECONDS = 0.5

_all: set[ref[threading.RLock]] = set()
_abandoned: WeakSet[threading.RLock] = WeakSet()
_exiting_thread: int | None = None


class _Fork(threading.local):
    def __init__(self) -> None:
        self.held: list[threading.RLock] = []


_fork = _Fork()


def new_lock() -> threading.RLock:
    """A reentrant lock that is free in a forked child."""
    lock = threading.RLock()
    _all.add(ref(lock, _all.discard))
    return lock


def was_abandoned(lock: threading.RLock) -> bool:
    """Whether this process was forked while a thread that it does not have held the lock."""
    return bool(_abandoned) and lock in _abandoned


def end_thread_if_exiting() -> None:
    """Quietly ends a daemon thread that would begin a call while another thread ends Python."""
    if _exiting_thread is not None and _exiting_thread != threading.get_ident():
        raise SystemExit


def _living() -> list[threading.RLock]:
    return [lock for weak in _all.copy() if (lock := weak()) is not None]


def _release_all() -> None:
    while _fork.held:
        _fork.held.pop().release()


def _take_all() -> None:
    """Locks nest in no fixed order. So it backs off from one that stays held, and starts there."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    wanted = _living()
    while len(_fork.held) < len(wanted):
        lock = wanted[len(_fork.held)]
        if lock.acquire(timeout=_TURN_SECONDS):
            _fork.held.append(lock)
        elif time.monotonic() < deadline:
            _release_all()
            wanted = [lock, *(other for other in _living() if other is not lock)]
        else:
            wanted.remove(lock)


def _resume_in_child() -> None:
    _release_all()
    for lock in _living():
        if lock.acquire(blocking=False):
            lock.release()
        else:
            lock._at_fork_reinit()  # type: ignore[attr-defined]
            _abandoned.add(lock)


@atexit.register
def _wait_for_daemons() -> None:
    global _exiting_thread
    _exiting_thread = threading.get_ident()
    _take_all()
    _release_all()


os.register_at_fork(before=_take_all, after_in_parent=_release_all, after_in_child=_resume_in_child)
