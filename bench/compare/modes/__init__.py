"""The reports that a flag of scripts/bench chooses, any number of them in one run."""

from compare.modes import against, busy, cache, decoding, full_size, halves, simulated
from compare.modes.mode import Mode

# What --full runs.
FULL: list[Mode] = [
    full_size.INFERENCE,
    full_size.INT8,
    full_size.TRAINING,
    decoding.MODE,
    halves.MODE,
    busy.MODE,
    simulated.MODE,
    cache.MODE,
]
AGAINST = against.MODE
