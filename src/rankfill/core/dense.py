"""Products of tall dense blocks, spread over the thread pool."""

import numpy as np

from rankfill.core import threads
from rankfill.core.protocols import Array

# BLAS does a multiply-add in about a tenth of the time that a sparse kernel needs.
BLAS_COST = 0.1


def _work(tall: Array, width: int) -> float:
    if not isinstance(tall, np.ndarray):
        return 0.0  # on a device, which has its own parallelism
    # A thin product is bound by reading `tall`, not by arithmetic.
    return tall.size * max(width, 8) * BLAS_COST


def product(tall: Array, small: Array) -> Array:
    """tall @ small, in the dtype of `tall`."""
    small = small.astype(tall.dtype, copy=False)
    out = np.empty((len(tall), small.shape[1]), tall.dtype, like=tall)
    threads.over_range(
        lambda rows: np.matmul(tall[rows], small, out=out[rows]),
        len(tall),
        _work(tall, small.shape[1]),
    )
    return out


def inner(first: Array, second: Array) -> Array:
    """firstᴴ @ second, returned in double precision."""
    parts = threads.over_range(
        lambda rows: first[rows].conj().T @ second[rows], len(first), _work(first, second.shape[1])
    )
    return sum(parts[1:], parts[0].astype(np.result_type(parts[0], np.float64), copy=False))


def column_dots(first: Array, second: Array) -> Array:
    """The diagonal of firstᴴ @ second, accumulated in double precision."""
    return np.einsum("ij,ij->j", first.conj(), second, dtype=np.result_type(first, np.float64))


def column_norms(block: Array) -> Array:
    return np.sqrt(column_dots(block, block).real)
