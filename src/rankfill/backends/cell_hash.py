"""A random number for each cell, which every back end must draw alike."""

from typing import Any

import numpy as np


def uniform_at(row: Any, column: Any, key: np.uint64) -> Any:
    """A number in [0, 1), from the SplitMix64 hash. Takes uint64 scalars or arrays."""
    state = ((row << np.uint64(32)) | column) * np.uint64(0x9E3779B97F4A7C15) + key
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (state >> np.uint64(40)) / 2.0**24


def split_key(seed: int) -> np.uint64:
    return np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]


def is_held_out(draws: Any, share: float, least: Any, greatest: Any) -> Any:
    """However few the entries, one is held out and one is kept."""
    return (draws <= max(share, float(least))) & (draws < greatest)
