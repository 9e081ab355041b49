"""libkeratin, through cffi's ABI mode, which releases the GIL during every call."""

from pathlib import Path
from typing import Any, TypeAlias

import cffi

from keratin._api import DECLARATIONS

CData: TypeAlias = Any
CType: TypeAlias = Any

ffi: Any = cffi.FFI()
ffi.cdef(DECLARATIONS)
lib: Any = ffi.dlopen(str(Path(__file__).with_name("libkeratin.so")))


def text_of(pointer: CData) -> str | None:
    return ffi.string(pointer).decode(errors="replace") if pointer else None
