"""libkeratin, through cffi's ABI mode, which releases the GIL during every call."""

import ctypes
import os
import sys
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import cffi

from keratin._api import DECLARATIONS

CData: TypeAlias = Any
CType: TypeAlias = Any


def _load_newest_cxx_library() -> None:
    """A process gets the first libstdc++ that it loads, and LLVM would bring in the system's.

    The packages of a conda environment, such as torch, need that environment's newer one.
    """

    def newest(folder: str, pattern: str) -> int:
        versions = [path.suffix[1:] for path in Path(folder).glob(f"{pattern}/libstdc++.so.6.0.*")]
        return max((int(version) for version in versions if version.isdigit()), default=0)

    own = newest(sys.base_prefix, "lib")
    if own and own > max(newest("/usr", "lib*"), newest("/usr/lib", "*-linux-gnu")):
        ctypes.CDLL(f"{sys.base_prefix}/lib/libstdc++.so.6.0.{own}")


_load_newest_cxx_library()
ffi: Any = cffi.FFI()
ffi.cdef(DECLARATIONS)
# It is never unloaded, since at exit `lib` may go before the objects and threads that use its code.
lib: Any = ffi.dlopen(
    str(Path(__file__).with_name("libkeratin.so.0")), os.RTLD_NOW | os.RTLD_NODELETE
)


def owned(pointer: CData, free: Callable[[CData], None]) -> CData:
    """`pointer`, which is freed when the last reference to the result goes, but never at exit.

    With ffi.gc it could be freed while a `__del__` in the same cycle of garbage still needs it. A
    plain pointer is in no cycle.
    """
    handle = ffi.cast(ffi.typeof(pointer), pointer)
    weakref.finalize(handle, free, pointer).atexit = False  # type: ignore[misc]
    return handle


def text_of(pointer: CData) -> str | None:
    return ffi.string(pointer).decode(errors="replace") if pointer else None
