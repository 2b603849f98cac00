"""Orthogonalise a thin block against a tall basis, which BLAS would repack for each product."""

import numpy as np

from rankfill.backends.cpu import kernels
from rankfill.backends.cpu.aligned import LINE_BYTES, aligned_empty
from rankfill.core import dense, threads
from rankfill.core.protocols import Array

_LEAST_CELLS = 2**16


def take_out(basis: Array, block: Array) -> tuple[Array, Array]:
    """As `core.dense.take_out`."""
    (length, count), width, dtype = basis.shape, block.shape[1], basis.dtype
    fills_lanes = dtype.kind == "f" and width * dtype.itemsize in (LINE_BYTES // 2, LINE_BYTES)
    if basis.size < _LEAST_CELLS or not (fills_lanes and basis.flags.f_contiguous):
        return dense.take_out(basis, block)
    rest, height = aligned_empty(length, width, dtype), kernels.tile_ops.TILE_ROWS

    def sweep(rows: slice, weights: Array, add: bool) -> Array:
        tile = np.empty((height, width), dtype)
        kernels.dense.over_basis(basis.T, rows.start, rows.stop, rest, weights, tile, add)
        return weights

    def overlaps(rows: slice) -> Array:
        if block.flags.f_contiguous:  # NumPy would copy it in loops as short as a row
            for column in range(width):
                rest[rows, column] = block[rows, column]
        else:
            rest[rows] = block[rows]
        return sweep(rows, np.zeros((count + height, width), dtype), False)

    weights = np.add.reduce(threads.over_range(overlaps, length, basis.size))
    threads.over_range(lambda rows: sweep(rows, -weights, True), length, basis.size)
    return weights[:count].astype(np.float64), rest
