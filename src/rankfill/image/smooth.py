"""The smoothest fill: a thin plate under slight tension, pinned at the known pixels."""

import numpy as np

from rankfill.backends.cpu.kernels.compiler import inlined, kernel
from rankfill.core import threads
from rankfill.core.protocols import Array
from rankfill.linalg.conjugate import conjugate_gradients

# A plate without tension overshoots in a wide hole.
_TENSION = 0.1
_TOL, _MOST_STEPS = 0.01, 60


@inlined
def _laplacian(plane: Array, row: int, col: int) -> np.float32:
    """With the edge repeated beyond the picture."""
    up, down = max(row - 1, 0), min(row + 1, plane.shape[0] - 1)
    left, right = max(col - 1, 0), min(col + 1, plane.shape[1] - 1)
    around = plane[up, col] + plane[down, col] + plane[row, left] + plane[row, right]
    return np.float32(4) * plane[row, col] - around


@kernel
def _bend(plane: Array, rows: Array, cols: Array, tension: float, out: Array) -> None:
    """(Δ² + tension · Δ) plane, at some pixels."""
    for k in range(len(out)):
        row, col = rows[k] + 0, cols[k] + 0  # widened, like their neighbours
        up, down = max(row - 1, 0), min(row + 1, plane.shape[0] - 1)
        left, right = max(col - 1, 0), min(col + 1, plane.shape[1] - 1)
        around = np.float32(0)
        for y, x in ((up, col), (down, col), (row, left), (row, right)):
            around += _laplacian(plane, y, x)
        out[k] = (4 + tension) * _laplacian(plane, row, col) - around


def _halved(plane: Array) -> Array:
    """Sums over squares of four."""
    height, width = plane.shape
    even = np.pad(plane, ((0, height % 2), (0, width % 2))) if height % 2 or width % 2 else plane
    pairs = even[::2] + even[1::2]
    return pairs[:, ::2] + pairs[:, 1::2]


def _fill(plane: Array, missing: Array, tension: float) -> None:
    """From the same fill at half the size, since conjugate gradients cross a wide hole slowly."""
    rows, cols = (
        side.astype(np.int32) for side in np.divmod(np.flatnonzero(missing), plane.shape[1])
    )
    if not len(rows):
        return
    plane[rows, cols] = 0
    counts = _halved((~missing).view(np.uint8))
    coarse = _halved(plane) / np.maximum(counts, 1)
    _fill(coarse, counts == 0, 4 * tension)
    plane[rows, cols] = coarse[rows // 2, cols // 2]
    scratch = np.zeros(plane.shape, plane.dtype)

    def bend(whole: Array) -> Array:
        out = np.empty(len(rows), np.float32)
        _bend(whole, rows, cols, tension, out)
        return out

    def apply(change: Array) -> Array:
        scratch[rows, cols] = change
        return bend(scratch)

    plane[rows, cols] -= conjugate_gradients(apply, bend(plane), lambda x: x, _TOL, _MOST_STEPS)


def fill_smoothly(planes: Array, missing: Array) -> None:
    def task(channels: slice) -> None:
        for plane in planes[channels]:
            _fill(plane, missing, _TENSION)

    threads.over_range(task, len(planes), 100 * planes.size)
