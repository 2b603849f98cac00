"""Products of tall dense blocks, on the thread pool or a device. Small results are on the host."""

from collections.abc import Iterator

import numpy as np

from rankfill.core import threads
from rankfill.core.arrays import beside, is_on_device, namespace, on_host
from rankfill.core.protocols import Array

# BLAS does a multiply-add in about a tenth of the time that a sparse kernel needs.
BLAS_COST = 0.1
# Below this many multiply-adds OpenBLAS does not repack its operands, which on a thin product
# costs three times as much as the product itself.
_UNPACKED_WORK = 2**19
_THIN = 16
_CACHED_CELLS = 2**16


def _work(tall: Array, width: int) -> float:
    # A thin product is bound by reading `tall`, not by arithmetic.
    return tall.size * max(width, 16) * BLAS_COST


def _stacks(rows: slice, work_per_row: int, thin: bool, *arrays: Array) -> Iterator[list[Array]]:
    """Views of the arrays' `rows`: a stack of short panels if that pays, and then the rest."""
    height = _UNPACKED_WORK // max(work_per_row, 1)
    panels = (rows.stop - rows.start) // height if thin and height >= 32 else 0
    middle = rows.start + panels * height
    if panels:
        yield [a[rows.start : middle].reshape(panels, height, a.shape[1]) for a in arrays]
    yield [a[None, middle : rows.stop] for a in arrays]


def product(
    tall: Array, small: Array, subtract_from: Array | None = None, out: Array | None = None
) -> Array:
    """tall @ small, or subtract_from − tall @ small, in the dtype of `tall`.

    `out` may be `subtract_from`, or share its rows' memory with those of `tall`.
    """
    small, width = small.astype(tall.dtype, copy=False), small.shape[1]
    if is_on_device(tall) or tall.size * width < _UNPACKED_WORK:
        whole = tall @ beside(tall, small)
        whole = whole if subtract_from is None else subtract_from - whole
        if out is not None:
            out[...] = whole
        return whole if out is None else out
    direct = out is None and subtract_from is None
    target = np.empty((len(tall), width), tall.dtype) if out is None else out
    by_columns = target.strides[0] < target.strides[1]
    # Anything that follows the product is done a piece at a time, while that is in the cache.
    height = len(tall) if direct else max(_CACHED_CELLS // max(width, 1), 256)

    def task(rows: slice) -> None:
        for top in range(rows.start, rows.stop, height):
            piece = slice(top, min(top + height, rows.stop))
            source = tall[piece]
            shape, order = (len(source), width), "F" if by_columns else "C"
            result = target[piece] if direct else np.empty_like(source, shape=shape, order=order)  # type: ignore[call-overload]
            for panels, part in _stacks(
                slice(0, len(source)), small.size, width <= _THIN, source, result
            ):
                np.matmul(panels, small, out=part)
            if subtract_from is not None:
                np.subtract(subtract_from[piece], result, out=target[piece])
            elif not direct:
                target[piece] = result

    threads.over_range(task, len(tall), _work(tall, width))
    return target


def inner(first: Array, second: Array) -> Array:
    """firstᴴ @ second, returned in double precision."""
    width, double = second.shape[1], np.result_type(first.dtype, second.dtype, np.float64)
    if is_on_device(first) or first.size * width < _UNPACKED_WORK:
        return on_host(first.conj().T @ second).astype(double, copy=False)

    def task(rows: slice) -> Array:
        stacks = _stacks(rows, first.shape[1] * width, width <= _THIN, first, second)
        return np.add.reduce([(a.mT @ b.conj()).sum(axis=0, dtype=double) for a, b in stacks])

    return np.add.reduce(threads.over_range(task, len(first), _work(first, width))).conj()


def take_out(basis: Array, block: Array) -> tuple[Array, Array]:
    """basisᴴ block, and (I − basis basisᴴ) block."""
    shared = inner(basis, block)
    return shared, product(basis, shared, subtract_from=block)


def column_dots(first: Array, second: Array) -> Array:
    """The diagonal of firstᴴ @ second, accumulated in double precision."""
    if is_on_device(first):
        return on_host(column_sums(first.conj() * second))
    return np.einsum("ij,ij->j", first.conj(), second, dtype=np.result_type(first, np.float64))


def column_sums(block: Array) -> Array:
    """In double precision, and beside `block`. On a device, a product is quicker than a sum."""
    double = np.result_type(block.dtype, np.float64)
    if is_on_device(block):
        return namespace(block).ones(len(block), double) @ block.astype(double, copy=False)
    return block.sum(axis=0, dtype=double)


def column_norms(block: Array) -> Array:
    return np.sqrt(column_dots(block, block).real)
