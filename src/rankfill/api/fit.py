"""The result of `complete`."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rankfill.api.devices import to_host
from rankfill.api.inputs import Source
from rankfill.api.labels import UNSEEN
from rankfill.backends.cpu.pairs import predict_pairs
from rankfill.completion.driver import Status, Step
from rankfill.completion.scaling import SIDES, fit_baseline
from rankfill.core import threads
from rankfill.core.dense import product
from rankfill.core.errors import DataWarning, InputError
from rankfill.core.factors import Model, Scaling, Triplets
from rankfill.core.limits import check_fits
from rankfill.core.protocols import Array


@dataclass(frozen=True, repr=False, eq=False)
class Fit:
    """A completed matrix, held as factors.

    The prediction for cell (i, j) is row_offset[i] + col_offset[j] + row_scale[i] · col_scale[j] ·
    (u diag(s) vt)[i, j], cut to `bounds`. Where its row or column is empty, it is the baseline's.
    """

    source: Source
    # In units of `unit`, a power of two.
    model: Model
    unit: float
    method: str
    # The values that the run used for lam, tau or delta, and why `auto` chose as it did.
    settings: Mapping[str, float]
    reason: str | None
    center: str | bool
    scale: str | bool
    bounds: tuple[float, float] | None
    status: Status
    history: Sequence[Step]
    residual: float
    objective: float | None
    gap: float | None
    # In the data's units, or in standard deviations where the data was scaled.
    heldout_rmse: float | None
    baseline_rmse: float | None
    seconds: float
    warnings: Sequence[str]

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.entries.shape

    @property
    def row_ids(self) -> Array | None:
        return self.source.entries.row_ids

    @property
    def col_ids(self) -> Array | None:
        return self.source.entries.col_ids

    @property
    def converged(self) -> bool:
        return self.status in (Status.CONVERGED, Status.PEAKED)

    @property
    def n_iter(self) -> int:
        return len(self.history)

    @property
    def rank(self) -> int:
        return self.model.rank

    @cached_property
    def _triplets(self) -> Triplets:
        with threads.using():
            u, s, v = Triplets.of_product(self.model.left, self.model.right)
        return Triplets(u, s if self.scale else s * self.unit, v).with_fixed_signs()

    @property
    def u(self) -> Array:
        return self.source.outlet(self._triplets.u)

    @property
    def s(self) -> Array:
        return self.source.outlet(self._triplets.s)

    @property
    def vt(self) -> Array:
        return self.source.outlet(self._triplets.v.T)

    @property
    def row_offset(self) -> Array:
        return self.source.outlet(self.model.scaling.row_offset * self.unit)

    @property
    def col_offset(self) -> Array:
        return self.source.outlet(self.model.scaling.col_offset * self.unit)

    @property
    def row_scale(self) -> Array:
        return self.source.outlet(
            self.model.scaling.row_scale * (self.unit if self.scale == "rows" else 1)
        )

    @property
    def col_scale(self) -> Array:
        return self.source.outlet(
            self.model.scaling.col_scale * (self.unit if SIDES[self.scale].cols else 1)
        )

    @cached_property
    def _folded(self) -> tuple[Array, Array]:
        return self.model.folded()

    @cached_property
    def _baseline(self) -> Scaling:
        """With one more row and column, last, which stand for any unseen id."""
        data = self.source.entries.matrix
        scaling = fit_baseline(data.times(1 / self.unit), by_column=SIDES[self.scale].cols)
        typical = np.average(scaling.col_offset, weights=data.layout.col_counts)
        offsets = np.append(scaling.row_offset, 0.0), np.append(scaling.col_offset, typical)
        return Scaling(*offsets, *(np.ones_like(offset) for offset in offsets))

    @cached_property
    def _empty(self) -> tuple[Array, Array]:
        """Which rows and columns have no entries; UNSEEN indexes the extra last one."""
        layout = self.source.entries.matrix.layout
        return np.append(layout.row_counts == 0, True), np.append(layout.col_counts == 0, True)

    def _from_baseline(self, rows: Array, cols: Array) -> Array:
        return self._baseline.row_offset[rows] + self._baseline.col_offset[cols]

    def _in_user_units(self, values: Array) -> Array:
        values *= self.unit
        if self.bounds is not None:
            np.clip(values, *self.bounds, out=values)
        return values.astype(self.source.entries.matrix.dtype, copy=False)

    def predict(self, rows: ArrayLike, cols: ArrayLike) -> Array:
        """The model's value for each pair, observed or not: ids if the data had them, or positions.

        `rows` and `cols` broadcast. An unseen id gets the baseline, and a warning gives the count.
        """
        entries = self.source.entries
        i, j = entries.row_labels.find(to_host(rows)), entries.col_labels.find(to_host(cols))
        try:
            shape = np.broadcast_shapes(i.shape, j.shape)
        except ValueError:
            raise InputError(
                f"Rows and columns must pair up, but their shapes are {i.shape} and {j.shape}."
            ) from None
        i, j = (np.broadcast_to(side, shape).astype(np.int64).ravel() for side in (i, j))
        if unseen := int(((i == UNSEEN) | (j == UNSEEN)).sum()):
            message = f"{unseen:,} of {len(i):,} pairs have an unseen id, and get the baseline."
            warnings.warn(message, DataWarning, stacklevel=2)
        with threads.using():
            values = predict_pairs(np.maximum(i, 0), np.maximum(j, 0), *self._folded)
            if (cold := self._empty[0][i] | self._empty[1][j]).any():
                values[cold] = self._from_baseline(i[cold], j[cold])
        return self.source.outlet(self._in_user_units(values).reshape(shape)[()])

    def fill(self) -> Any:
        """The data with its holes filled, in its own type. Sparse input gives a NumPy array."""
        layout = self.source.entries.matrix.layout
        return self.source.restore(
            self.fill_rows(0, self.shape[0]), layout.col_counts < self.shape[0]
        )

    def fill_rows(self, first: int, last: int) -> Array:
        """Rows first to last − 1 of the filled matrix, as an array."""
        matrix, (left, right) = self.source.entries.matrix, self._folded
        rows, cols = np.arange(self.shape[0])[first:last], np.arange(self.shape[1])
        check_fits((len(rows), len(cols)), 12, "Use predict() for the cells that you need.")
        with threads.using():
            values = product(left[rows], right.T)
            if (cold := self._empty[0][rows]).any():
                values[cold] = self._from_baseline(rows[cold, None], cols)
            if (cold := self._empty[1][cols]).any():
                values[:, cold] = self._from_baseline(rows[:, None], cols[cold])
        values = self._in_user_units(values)
        if len(rows):
            matrix.write_into(values, int(rows[0]))
        return self.source.outlet(values)

    def filled_mask(self, first: int = 0, last: int | None = None) -> Array:
        """True for the cells that `fill` supplies, and False for the observed ones."""
        rows, matrix = range(self.shape[0])[first:last], self.source.entries.matrix
        check_fits((len(rows), self.shape[1]), 9, "Ask for a range of rows.")
        cells = np.full((len(rows), self.shape[1]), np.nan, matrix.dtype)
        matrix.write_into(cells, rows.start)
        return self.source.outlet(np.isnan(cells))

    def __repr__(self) -> str:
        from rankfill.api.summary import summarise

        return summarise(self)
