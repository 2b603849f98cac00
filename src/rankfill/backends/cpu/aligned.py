"""Dense blocks in the form that kernels need: with rows that start on a cache line."""

from typing import Any

import numpy as np

from rankfill.core.protocols import Array

LINE_BYTES = 64

# Once glibc has freed one large block, it keeps smaller ones for reuse in place of returning them
# to the system, where each iteration's temporaries would be faulted in afresh.
np.empty(2**25 - 2**16, np.uint8)


def padded_width(width: int, itemsize: int) -> int:
    """The next width at which no row straddles a cache line needlessly."""
    lanes = LINE_BYTES // itemsize
    return 1 << max(width - 1, 0).bit_length() if width <= lanes else -(-width // lanes) * lanes


def aligned_empty(rows: int, width: int, dtype: np.dtype[Any]) -> Array:
    size = rows * width * dtype.itemsize
    raw = np.empty(size + LINE_BYTES, np.uint8)
    skip = -raw.ctypes.data % LINE_BYTES
    return raw[skip : skip + size].view(dtype).reshape(rows, width)


def aligned_full(rows: int, width: int, dtype: np.dtype[Any], value: float) -> Array:
    block = aligned_empty(rows, width, dtype)
    block.fill(value)
    return block


def pack(block: Array, dtype: np.dtype[Any], least_bytes: int = 0) -> Array:
    """A copy of `block` in the form that kernels need: aligned, and padded with zeros."""
    rows, width = block.shape
    padded = padded_width(max(width, least_bytes // dtype.itemsize * (width > 1)), dtype.itemsize)
    packed = aligned_empty(rows, padded, dtype)
    packed[:, :width] = block
    packed[:, width:] = 0
    return packed


def side_by_side(block: Array) -> tuple[Array, Array]:
    """A copy of `block` and a block of zeros whose rows alternate, so that they share cache lines.

    Both are twice as wide as `block`, and only their first half is their own.
    """
    rows, width = block.shape
    both = aligned_full(rows + 1, 2 * width, block.dtype, 0)
    both[:rows, :width] = block
    return both[:rows], both.ravel()[width:-width].reshape(rows, 2 * width)
