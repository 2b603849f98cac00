"""A model's values in the user's units, with the baseline where a row or column is empty."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rankfill.backends.cpu.pairs import predict_pairs
from rankfill.backends.cpu.sparse import SparseMatrix
from rankfill.completion import fold_in
from rankfill.completion.scaling import Sides, fit_baseline
from rankfill.core import threads
from rankfill.core.dense import BLAS_COST, product
from rankfill.core.factors import Model, Scaling
from rankfill.core.protocols import Array

_PANEL_CELLS = 2**16


@dataclass(frozen=True, eq=False)
class Predictor:
    """Positions must be in range, or be UNSEEN, which indexes an extra last row or column."""

    model: Model
    data: SparseMatrix
    unit: float
    bounds: tuple[float, float] | None
    by_column: bool
    # The sides whose features let the model speak for a line without entries.
    informed: Sides
    # For new rows: the predictor of the fit, whose columns they share.
    parent: Predictor | None = None

    @cached_property
    def _folded(self) -> tuple[Array, Array]:
        return self.model.folded()

    @cached_property
    def axes(self) -> fold_in.Axes:
        return fold_in.Axes(self.model)

    @cached_property
    def baseline(self) -> Scaling:
        if self.parent is not None:
            rows, cols = np.zeros(self.data.shape[0] + 1), self.parent.baseline.col_offset
        else:
            scaling = fit_baseline(self.data.times(1 / self.unit), self.by_column)
            typical = np.average(scaling.col_offset, weights=self.data.layout.col_counts)
            rows, cols = np.append(scaling.row_offset, 0.0), np.append(scaling.col_offset, typical)
        return Scaling(rows, cols, np.ones_like(rows), np.ones_like(cols))

    @cached_property
    def empty(self) -> tuple[Array, Array]:
        layout = self.data.layout
        rows, cols = (
            np.append((counts == 0) & (not informed), True)
            for counts, informed in zip(
                (layout.row_counts, layout.col_counts), self.informed, strict=True
            )
        )
        return rows, cols if self.parent is None else self.parent.empty[1]

    def from_baseline(self, rows: Array, cols: Array) -> Array:
        return self.baseline.row_offset[rows] + self.baseline.col_offset[cols]

    def at(self, rows: Array, cols: Array) -> Array:
        """At pairs, in the model's units."""
        values = predict_pairs(np.maximum(rows, 0), np.maximum(cols, 0), *self._folded)
        if (cold := self.empty[0][rows] | self.empty[1][cols]).any():
            values[cold] = self.from_baseline(rows[cold], cols[cold])
        return values

    def across(self, rows: Array, part: slice = slice(None), out: Array | None = None) -> Array:
        """Whole rows, or a part of them, in the model's units."""
        (left, right), cols = self._folded, np.arange(*part.indices(self.data.shape[1]))
        left, right = left[rows], right[part].T
        values = product(left, right) if out is None else np.matmul(left, right, out)
        if (cold := self.empty[0][rows]).any():
            values[cold] = self.from_baseline(rows[cold, None], cols)
        if (cold := self.empty[1][:-1][part]).any():
            values[:, cold] = self.from_baseline(rows[:, None], cols[cold])
        return values

    def in_user_units(self, values: Array) -> Array:
        values *= self.unit
        if self.bounds is not None:
            np.clip(values, *self.bounds, out=values)
        return values.astype(self.data.dtype, copy=False)

    def with_entries(self, values: Array, first: int) -> Array:
        """Whole rows from row `first` on, in the user's units, with the observed cells put back."""
        values = self.in_user_units(values)
        self.data.write_into(values, first)
        return values

    def filled(self, rows: range) -> Array:
        """A panel at a time, so that each cell is finished while it is in the cache."""
        cols = self.data.shape[1]
        cells, height = np.empty((len(rows), cols), self.data.dtype), max(_PANEL_CELLS // cols, 64)
        in_place = cells.dtype == self._folded[0].dtype

        def task(part: slice) -> None:
            for top in range(part.start, part.stop, height):
                own = np.arange(top, min(top + height, part.stop))
                panel = cells[top : top + len(own)]
                values = self.across(own + rows.start, out=panel if in_place else None)
                panel[:] = self.with_entries(values, top + rows.start)

        threads.over_range(task, len(rows), cells.size * (4 + self.model.rank * BLAS_COST))
        return cells
