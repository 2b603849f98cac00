"""What the data leaves undetermined."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rankfill.api.entries import Entries
from rankfill.api.labels import Labels
from rankfill.backends.cpu.sparse import SparseMatrix
from rankfill.completion.auto import Choice
from rankfill.completion.driver import Status
from rankfill.completion.gauss_newton import GaussNewton
from rankfill.completion.newton_step import freedom
from rankfill.completion.scaling import Sides
from rankfill.core.protocols import Array

_LEAST_OVERSAMPLING = 1.5
_LEAST_GAIN, _FAR_WORSE = 0.995, 1.5


def _sides(entries: Entries) -> list[tuple[Labels, Array]]:
    layout = entries.matrix.layout
    return [(entries.row_labels, layout.row_counts), (entries.col_labels, layout.col_counts)]


def pattern_warnings(entries: Entries, informed: Sides) -> list[str]:
    layout, found = entries.matrix.layout, []
    for (labels, counts), has_features in zip(_sides(entries), informed, strict=True):
        if not has_features and len(empty := np.flatnonzero(counts == 0)):
            found.append(f"Nothing is observed in {labels.describe(empty)}: the baseline is used.")

    blocks = np.unique(layout.block_of_columns()[layout.col_counts > 0])
    if len(blocks) > 1:
        first, second = (entries.col_labels.name(column) for column in blocks[:2])
        found.append(
            f"The entries form {len(blocks):,} disconnected blocks that share no row or column "
            f"(columns {first} and {second} lie in different ones), so the cells between them are "
            "not determined."
        )
    return found


def long_frame_warnings(entries: Entries, other_columns: Sequence[Any]) -> list[str]:
    rows, cols = entries.shape
    if len(other_columns) < 2 or cols > 2 or len(entries) < rows * cols:
        return []
    return [
        "No number is missing. If each row is two ids and a value, pass Entries.from_frame(it)."
    ]


def off_scale_warnings(entries: Entries, bounds: tuple[float, float] | None) -> list[str]:
    if bounds is None:
        return []
    low, high = bounds
    if not (far := np.abs(entries.values - entries.values.clip(low, high)) > high - low).any():
        return []
    place = int(far.argmax())
    return [
        f"The value {entries.values[place]:g} at {entries.place(place)} lies far outside the fit's "
        f"scale of {low:g} to {high:g}. Check it."
    ]


def weight_warnings(entries: Entries, counted: SparseMatrix) -> list[str]:
    left = counted.layout.row_counts, counted.layout.col_counts
    return [
        f"Every weight is zero in {labels.describe(lost)}, so the filled values there are guesses."
        for (labels, counts), kept in zip(_sides(entries), left, strict=True)
        if len(lost := np.flatnonzero((counts > 0) & (kept == 0)))
    ]


def short_lines(labels: Labels, counts: Array, rank: int) -> list[str]:
    if not len(short := np.flatnonzero((counts > 0) & (counts < rank))):
        return []
    return [
        f"The few entries of {labels.describe(short)} do not determine rank {rank}: "
        "their filled values are guesses."
    ]


def fit_warnings(entries: Entries, choice: Choice) -> list[str]:
    found, outcome = [], choice.outcome
    rank, error = outcome.iterate.model.rank, outcome.iterate.heldout_rmse
    rows, cols = (int((counts > 0).sum()) for _, counts in _sides(entries))
    if len(entries) == rows * cols:
        return []
    if isinstance(choice.method, GaussNewton):
        (row_labels, counts), (col_labels, col_counts) = _sides(entries)
        # A column with just `rank` entries needs them all, and tells its rows nothing.
        spare = entries.matrix.pattern().row_sums((col_counts > rank).astype(float))
        counts = np.where(
            counts < entries.shape[1], np.minimum(counts, np.maximum(spare, 0.5)), rank
        )
        found += short_lines(row_labels, counts, rank) + short_lines(col_labels, col_counts, rank)
        if outcome.iterate.loose:
            found.append(
                f"The entries do not determine the fit at rank {rank}: others would meet them as "
                "well. Look for outliers, or use the method 'bayes'."
            )
    elif choice.reason and outcome.iterate.residual:
        if len(entries) < _LEAST_OVERSAMPLING * freedom((rows, cols), 1):
            found.append(
                f"{len(entries):,} entries are too few to determine even rank 1 for {rows:,} rows "
                f"and {cols:,} columns. The filled values are little more than averages."
            )
        elif error and outcome.baseline_rmse and error >= _LEAST_GAIN * outcome.baseline_rmse:
            found.append(
                f"Low rank does not beat the baseline on held-out entries (RMSE {error:.4g} "
                f"against {outcome.baseline_rmse:.4g}). Expect no more than of averages."
            )
    elif outcome.status == Status.CONVERGED and (error or 0) > _FAR_WORSE * (
        outcome.baseline_rmse or np.inf
    ):
        found.append(
            f"On held-out entries this fit is far worse than averages (RMSE {error:.4g} against "
            f"{outcome.baseline_rmse:.4g}). Try center=True and scale=True, or the method 'auto'."
        )
    return found
