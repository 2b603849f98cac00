"""The best unobserved columns of some rows."""

import numpy as np

from rankfill.api.labels import UNSEEN
from rankfill.api.predictor import Predictor
from rankfill.backends.cpu import kernels
from rankfill.core import threads
from rankfill.core.protocols import Array

_TILE_CELLS = 2**18
# A heap repays its loading on a large job, and beats NumPy where few columns ever enter it.
_MANY_CELLS, _LEAST_COLUMNS_PER_PLACE = 2**21, 64


def _in_order(scores: Array, cols: Array) -> Array:
    """Ties go to the first column. The sort that sees to that is slow, and seldom needed."""
    ranked = np.sort(scores)
    # Columns that are left out tie at minus infinity, and are cut off later.
    tied = ((ranked[:, 1:] == ranked[:, :-1]) & (ranked[:, 1:] > -np.inf)).any()
    return np.take_along_axis(cols, np.lexsort((cols, -scores)) if tied else np.argsort(-scores), 1)


def best_columns(predictor: Predictor, rows: Array, count: int) -> list[Array]:
    """Positions, best first. Values are compared before the bounds would make them tie."""
    layout, cols = predictor.data.layout, predictor.data.shape[1]
    count, lengths = min(count, cols), layout.row_counts[rows] * (rows != UNSEEN)
    starts = layout.starts[rows].astype(np.int64)

    def by_partition(part: slice) -> tuple[Array, Array]:
        scores, own = predictor.across(rows[part]), lengths[part]
        seen = np.repeat(starts[part] - np.cumsum(own) + own, own) + np.arange(own.sum())
        scores[np.repeat(np.arange(len(own)), own), layout.columns[seen]] = -np.inf
        best = np.argpartition(scores, -count, axis=1)[:, -count:]
        return np.take_along_axis(scores, best, axis=1), best

    def by_heaps(part: slice) -> tuple[Array, Array]:
        panel, cursors, ends = rows[part], starts[part], starts[part] + lengths[part]
        scores, best = np.full((len(panel), count), -np.inf), np.zeros((len(panel), count), int)
        for first in range(0, cols, width := _TILE_CELLS // len(panel)):
            tile = predictor.across(panel, slice(first, first + width))
            kernels.ranking.keep_best(tile, first, layout.columns, cursors, ends, scores, best)
        return scores, best

    is_large = len(rows) * cols >= _MANY_CELLS and cols >= _LEAST_COLUMNS_PER_PLACE * count
    select, height = (by_heaps, 128) if is_large else (by_partition, 16)
    height = max(_TILE_CELLS // cols, height)

    def task(part: slice) -> list[Array]:
        found: list[Array] = []
        for top in range(part.start, part.stop, height):
            found.extend(_in_order(*select(slice(top, min(top + height, part.stop)))))
        return found

    found = [
        row for part in threads.over_range(task, len(rows), 10 * len(rows) * cols) for row in part
    ]
    for full in np.flatnonzero(cols - lengths < count):
        found[full] = found[full][: cols - lengths[full]]
    return found
