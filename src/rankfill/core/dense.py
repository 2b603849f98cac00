"""Products of tall dense blocks, spread over the thread pool."""

from collections.abc import Iterator

import numpy as np

from rankfill.core import threads
from rankfill.core.protocols import Array

# BLAS does a multiply-add in about a tenth of the time that a sparse kernel needs.
BLAS_COST = 0.1
# Below this many multiply-adds OpenBLAS does not repack its operands, which on a thin product
# costs three times as much as the product itself.
_UNPACKED_WORK = 2**19
_THIN = 16


def _work(tall: Array, width: int) -> float:
    if not isinstance(tall, np.ndarray):
        return 0.0  # on a device, which has its own parallelism
    # A thin product is bound by reading `tall`, not by arithmetic.
    return tall.size * max(width, 8) * BLAS_COST


def _stacks(rows: slice, work_per_row: int, thin: bool, *arrays: Array) -> Iterator[list[Array]]:
    """Views of the arrays' `rows`: a stack of short panels if that pays, and then the rest."""
    height = _UNPACKED_WORK // max(work_per_row, 1)
    panels = (rows.stop - rows.start) // height if thin and height >= 32 else 0
    middle = rows.start + panels * height
    if panels:
        yield [a[rows.start : middle].reshape(panels, height, a.shape[1]) for a in arrays]
    yield [a[None, middle : rows.stop] for a in arrays]


def product(tall: Array, small: Array, subtract_from: Array | None = None) -> Array:
    """tall @ small, or subtract_from − tall @ small, in the dtype of `tall`."""
    small, width = small.astype(tall.dtype, copy=False), small.shape[1]
    out = np.empty((len(tall), width), tall.dtype, like=tall)

    def task(rows: slice) -> None:
        for panels, target in _stacks(rows, small.size, width <= _THIN, tall, out):
            np.matmul(panels, small, out=target)
        if subtract_from is not None:
            np.subtract(subtract_from[rows], out[rows], out=out[rows])

    threads.over_range(task, len(tall), _work(tall, width))
    return out


def inner(first: Array, second: Array) -> Array:
    """firstᴴ @ second, returned in double precision."""
    width, double = second.shape[1], np.result_type(first, second, np.float64)

    def task(rows: slice) -> Array:
        stacks = _stacks(rows, first.shape[1] * width, width <= _THIN, first, second)
        return np.add.reduce([(a.mT @ b.conj()).sum(axis=0, dtype=double) for a, b in stacks])

    return np.add.reduce(threads.over_range(task, len(first), _work(first, width))).conj()


def column_dots(first: Array, second: Array) -> Array:
    """The diagonal of firstᴴ @ second, accumulated in double precision."""
    return np.einsum("ij,ij->j", first.conj(), second, dtype=np.result_type(first, np.float64))


def column_norms(block: Array) -> Array:
    return np.sqrt(column_dots(block, block).real)
