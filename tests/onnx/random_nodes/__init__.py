"""A generator of random nodes for each op. Importing a module registers its generators."""

from . import (
    classic,
    control,
    elementwise,
    fused,
    indexing,
    layers,
    reductions,
    sampling,
    shapes,
    sliding,
)
from .draw import GENERATORS, Draw

__all__ = [
    "GENERATORS",
    "Draw",
    "classic",
    "control",
    "elementwise",
    "fused",
    "indexing",
    "layers",
    "reductions",
    "sampling",
    "shapes",
    "sliding",
]
