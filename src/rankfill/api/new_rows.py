"""Rows that a fit has not seen: read them into its columns, and fit them."""

import warnings
from dataclasses import dataclass, replace
from numbers import Number
from typing import Any

import numpy as np

from rankfill.api.devices import is_on_gpu
from rankfill.api.entries import Entries
from rankfill.api.inputs import Restore, Source, is_sparse, read_source
from rankfill.api.labels import UNSEEN, Labels
from rankfill.api.predictor import Predictor
from rankfill.api.side_features import SideFeatures
from rankfill.completion import fold_in
from rankfill.completion.method import Iterate
from rankfill.completion.newton_step import freedom
from rankfill.completion.posterior import Posterior
from rankfill.completion.problem import Problem
from rankfill.completion.scaling import SIDES, Sides
from rankfill.core.errors import DataWarning, InputError
from rankfill.core.protocols import Array


@dataclass(frozen=True)
class RowRule:
    """How the fit treated its own rows. See `fold_in.by_ridge`."""

    own: Sides
    lam: float | None
    noise: float
    offset_penalty: float | None
    features: SideFeatures | None
    seed: int

    @classmethod
    def of(cls, problem: Problem, last: Iterate, features: SideFeatures | None) -> RowRule:
        data, lam = problem.data, last.settings.get("lam")
        spare = max(data.count - freedom(data.shape, last.model.rank), 0.1 * data.count)
        beforehand = bool(problem.scale) or not problem.joint_offsets
        return cls(
            Sides(SIDES[problem.center].rows and beforehand, SIDES[problem.scale].rows),
            lam and lam / problem.setting_unit,
            (last.residual * problem.norm) ** 2 / spare,
            last.offset_penalty,
            features,
            problem.seed,
        )

    def apply(
        self,
        fitted: Predictor,
        posterior: Posterior | None,
        entries: Entries,
        features: Any,
        draw: bool,
    ) -> tuple[Predictor, Posterior | None]:
        if features is not None and self.features is None:
            raise InputError("The fit had no row features, so it cannot use these.")
        data, axes = entries.matrix.astype(np.float64).times(1 / fitted.unit), fitted.axes
        if posterior is None:
            model = fold_in.by_ridge(
                axes, data, self.own, self.lam, self.noise, self.offset_penalty
            )
        else:
            given = self.features.of(features, entries.row_labels) if self.features else None
            model, posterior = fold_in.by_posterior(
                axes, posterior, data, self.own, given, self.seed if draw else None
            )
        model = model.moved(np.ascontiguousarray)
        return replace(fitted, model=model, data=entries.matrix, parent=fitted), posterior


@dataclass(frozen=True)
class _InOwnColumns:
    restore: Restore
    places: Array

    def __call__(self, matrix: Array, has_holes: Array) -> Any:
        return self.restore(matrix[:, self.places], has_holes[self.places])


def _only_row(matrix: Array, has_holes: Array) -> Array:
    return matrix[0]


def read_new_rows(data: Any, columns: Labels) -> Source:
    """Columns are matched by id where both have ids. A frame gets back the columns that it had."""
    if isinstance(data, dict) or (hasattr(data, "items") and np.ndim(data) == 1):
        # A row of a frame brings its text and dates along.
        cells = {key: cell for key, cell in data.items() if isinstance(cell, Number)}
        wrong = [key for key, cell in data.items() if isinstance(cell, str) and columns.has(key)]
        if wrong:
            raise InputError(f"The value for the column {wrong[0]!r} is text. Make it a number.")
        order, values = np.arange(len(cells)), np.array(list(cells.values()), np.float64)
        row = Entries(0 * order, order, values, (1, len(cells)))
        return Source(_moved(row, columns.find(list(cells)), columns), _only_row)
    flat = not (is_sparse(data) or isinstance(data, Entries) or hasattr(data, "columns"))
    if flat and (data.ndim if is_on_gpu(data) else np.ndim(data)) == 1:
        source = read_new_rows(data[None] if hasattr(data, "ndim") else [data], columns)
        return replace(source, restore=_only_row)
    source = read_source(data)
    entries, places = source.entries, source.entries.col_labels.positions_in(columns)
    if not entries.shape[0]:
        raise InputError("There are no new rows: the data is empty.")
    if places is None:
        raise InputError(
            f"The new rows have {entries.shape[1]} columns, but the fit {columns.size}."
        )
    if isinstance(data, Entries):
        return Source(_moved(entries, places, columns))
    if len(unknown := np.flatnonzero(places == UNSEEN)):
        raise InputError(f"The fit has no {entries.col_labels.describe(unknown)}. Drop it first.")
    restore = _InOwnColumns(source.restore, places)
    return replace(source, entries=_moved(entries, places, columns), restore=restore)


def _moved(entries: Entries, places: Array, columns: Labels) -> Entries:
    matrix = entries.matrix
    if not np.array_equal(places, np.arange(columns.size)):
        cols = places[entries.cols]
        known = cols != UNSEEN
        if unseen := int((~known).sum()):
            message = (
                f"{unseen:,} of {len(cols):,} entries have an unseen column, and are not used."
            )
            warnings.warn(message, DataWarning, stacklevel=5)
        shape = entries.shape[0], columns.size
        matrix = Entries(entries.rows[known], cols[known], entries.values[known], shape).matrix
    return Entries.from_sorted(matrix, entries.row_labels, columns)
