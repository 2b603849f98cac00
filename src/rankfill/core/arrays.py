"""Arrays on the host and on a device.

One rule holds throughout: a block with a row for each row or column of the matrix stays on the
device, and anything whose size depends on the rank alone, singular values included, is on the host.
"""

import sys
from types import ModuleType
from typing import Any

import numpy as np

from rankfill.core.protocols import Array


def is_on_device(array: object) -> bool:
    return hasattr(array, "__cuda_array_interface__")


def namespace(array: Array) -> ModuleType:
    """The module that creates arrays like this one."""
    return sys.modules[type(array).__module__.partition(".")[0]] if is_on_device(array) else np


def on_host(array: Any) -> Any:
    return array.get() if is_on_device(array) else array


def beside(tall: Array, small: Any) -> Array:
    """`small` as an array on the device of `tall`."""
    return namespace(tall).asarray(small)


def as_kernels_need(array: Array, dtype: Any) -> Array:
    """Contiguous and, since Numba would compile anew for a read-only array, writable."""
    return namespace(array).require(array, dtype, ["C"] if is_on_device(array) else ["C", "W"])


def times_columns(tall: Array, factors: Array) -> Array:
    return tall * beside(tall, factors)
