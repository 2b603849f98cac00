"""The three hottest kernels, beside the machine's memory bandwidth and its arithmetic."""

from functools import partial

import numpy as np

from benchmarks.datasets import skewed_ratings
from benchmarks.timing import Table, timed
from rankfill.api.inputs import read_source
from rankfill.core import threads


def _seconds(call):
    call()
    return timed(call, most=7)[1]


def _peaks():
    """Bytes a second in reading 1 GB, and operations a second in BLAS's product, by precision."""
    cells, rates = np.ones((2**15, 2**12)), {}
    for dtype in (np.float32, np.float64):
        square = np.ones((3000, 3000), dtype)
        rates[dtype] = 2 * 3000**3 / _seconds(partial(np.matmul, square, square))
    return cells.nbytes / _seconds(partial(np.matmul, cells, cells[0])), rates


def kernels():
    bandwidth, rates = _peaks()
    double = read_source(skewed_ratings((70_000, 10_000), 10_000_000, seed=51).coo()).entries.matrix
    single, rng = double.astype(np.float32), np.random.default_rng(52)
    (rows, cols), count, rank = double.shape, double.count, 31
    left, right = (rng.normal(0, 0.3, (side, rank)).astype(np.float32) for side in double.shape)
    table = Table(
        f"Beside {bandwidth / 1e9:.0f} GB/s, and {rates[np.float32] / 1e9:.0f} GFLOP/s in float32 "
        f"or {rates[np.float64] / 1e9:.0f} in float64",
        *("kernel", "ns an entry", "of the bandwidth", "of the arithmetic"),
    )
    prior = np.ones(rank)
    with threads.using():
        # Each with the bytes and the operations that it cannot do without.
        for name, call, dtype, moved, operations in (
            (
                "AᵀA times 8 vectors, in bands",
                partial(double.for_products(False).gram, rng.normal(size=(cols, 8))),
                *(np.float64, 12 * count, 4 * 8 * count),
            ),
            (
                "two conjugate-gradient steps a row",
                partial(single.improve_rows, right, prior, left, steps=2),
                *(np.float32, 8 * (count + rows * rank), 10 * rank * count),
            ),
            (
                "one exact solve a row",
                partial(single.solve_rows, right, prior, noise=left),
                *(
                    np.float32,
                    8 * count + 16 * rows * rank,
                    rank * (rank + 3) * count + rows * rank**3 / 3,
                ),
            ),
        ):
            seconds = _seconds(call)
            shares = moved / bandwidth / seconds, operations / rates[dtype] / seconds
            table.row(name, 1e9 * seconds / count, *(f"{share:.0%}" for share in shares))
