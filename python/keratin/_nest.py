"""Nests: lists, tuples and dicts, to any depth. None is a nest with no leaves."""

from collections.abc import Iterable, Iterator
from typing import Any


def flatten(nest: Any) -> list[Any]:
    if isinstance(nest, dict):
        nest = [nest[key] for key in sorted(nest)]
    if isinstance(nest, list | tuple):
        return [leaf for part in nest for leaf in flatten(part)]
    return [] if nest is None else [nest]


def pack(like: Any, leaves: Iterable[Any]) -> Any:
    """The inverse of `flatten`, for a nest with the structure of `like`."""
    return _pack(like, iter(leaves))


def _pack(like: Any, leaves: Iterator[Any]) -> Any:
    if isinstance(like, dict):
        parts = {key: _pack(like[key], leaves) for key in sorted(like)}
        return {key: parts[key] for key in like}
    if isinstance(like, list | tuple):
        return getattr(like, "_make", type(like))([_pack(part, leaves) for part in like])
    return None if like is None else next(leaves)
