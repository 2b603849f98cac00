"""The best unobserved columns of some rows."""

import numpy as np

from rankfill.api.labels import UNSEEN
from rankfill.api.predictor import Predictor
from rankfill.core import threads
from rankfill.core.protocols import Array

_PANEL_CELLS = 2**18


def best_columns(predictor: Predictor, rows: Array, count: int) -> list[Array]:
    """Positions, best first. Values are compared before the bounds would make them tie."""
    layout, cols = predictor.data.layout, predictor.data.shape[1]
    count, height = min(count, cols), max(_PANEL_CELLS // cols, 16)

    def of_panel(panel: Array) -> list[Array]:
        scores, lengths = predictor.across(panel), layout.row_counts[panel] * (panel != UNSEEN)
        firsts = np.repeat(layout.starts[panel] - np.cumsum(lengths) + lengths, lengths)
        seen = layout.columns[firsts + np.arange(len(firsts))]
        scores[np.repeat(np.arange(len(panel)), lengths), seen] = -np.inf
        best = np.argpartition(scores, cols - count, axis=1)[:, cols - count :]
        best.sort(axis=1)  # so that ties go to the first column
        order = np.argsort(-np.take_along_axis(scores, best, axis=1), axis=1, kind="stable")
        best = np.take_along_axis(best, order, axis=1)
        return [row[:free] for row, free in zip(best, cols - lengths, strict=True)]

    def task(part: slice) -> list[Array]:
        own = rows[part]
        return [
            row for top in range(0, len(own), height) for row in of_panel(own[top : top + height])
        ]

    return [
        row for part in threads.over_range(task, len(rows), 10 * len(rows) * cols) for row in part
    ]
