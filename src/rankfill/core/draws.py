"""Random numbers for tall blocks. The host draws them, so that every device has the same."""

import math
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MANY = 2**18


def random_bits(rng: np.random.Generator, count: int) -> NDArray[np.uint16]:
    return rng.bit_generator.random_raw(count // 4 + 1).view(np.uint16)[:count]


def standard_draws(
    rng: np.random.Generator, shape: tuple[int, ...], dtype: np.dtype[Any], xp: ModuleType
) -> NDArray[Any]:
    """Mean 0 and variance 1."""
    if (count := math.prod(shape)) < _MANY:
        return xp.asarray(rng.standard_normal(shape), dtype=dtype)
    # A sum over so many is Gaussian even if each is uniform, which is far quicker to draw.
    numbers = xp.asarray(random_bits(rng, count).view(np.int16)).astype(dtype)
    numbers *= 12**0.5 / 2**16
    return numbers.reshape(shape)
