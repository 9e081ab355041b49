"""TensorBoard's event files, through libkeratin-summary."""

import functools
import os
from pathlib import Path
from typing import Any

import cffi

from keratin import _arrays
from keratin._graph import Error
from keratin._library import ffi, owned, text_of
from keratin._store import DTYPE_CODES


@functools.cache
def _library() -> Any:
    own = cffi.FFI()
    own.cdef(
        """void *kt_summary_open(const char *, void *);
        int kt_summary_scalar(void *, const char *, int64_t, double, void *);
        int kt_summary_histogram(void *, const char *, int64_t, void *, void *);
        void kt_summary_close(void *);"""
    )
    path = Path(__file__).with_name("libkeratin-summary.so")
    return own.dlopen(str(path), os.RTLD_NOW | os.RTLD_NODELETE)


class Summary:
    """A new event file in `folder`. Each event is in it at once, and it closes with this object."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._error = ffi.new("kt_message *")
        handle = _library().kt_summary_open(os.fsencode(folder), self._error)
        self._check(not handle)
        self._handle = owned(handle, _library().kt_summary_close)

    def _check(self, has_failed: Any) -> None:
        if has_failed:
            raise Error(text_of(self._error.text))

    def scalar(self, tag: str, step: int, value: float) -> None:
        write = _library().kt_summary_scalar
        self._check(write(self._handle, tag.encode(), step, value, self._error))

    def histogram(self, tag: str, step: int, values: _arrays.Array) -> None:
        dtype = _arrays.dtype_name(values.dtype)
        shape = ffi.new("int64_t[]", values.shape)
        data = ffi.from_buffer(_arrays.dense(values, dtype))
        buffer = ffi.new("kt_buffer *", (DTYPE_CODES[dtype], values.ndim, shape, data))
        write = _library().kt_summary_histogram
        self._check(write(self._handle, tag.encode(), step, buffer, self._error))
