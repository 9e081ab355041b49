"""The compiler's primitives: `prim.NAME` is kt_prim_NAME, with the parameters of keratin/prim.h."""

import functools
from collections.abc import Callable

from keratin._api import COMMENTS
from keratin._call import call
from keratin._tensor import Tensor

# kt_prim_constant trusts the length of its data, so keratin.constant stands in for it.
_NAMES = [
    name.removeprefix("kt_prim_")
    for name in COMMENTS
    if name.startswith("kt_prim_") and name != "kt_prim_constant"
]


def __dir__() -> list[str]:
    return _NAMES


def __getattr__(name: str) -> Callable[..., Tensor]:
    if name not in _NAMES:
        raise AttributeError(f"there is no primitive {name!r}")
    primitive = functools.partial(call, f"prim_{name}")
    primitive.__doc__ = COMMENTS[f"kt_prim_{name}"]
    return primitive
