"""Errors on entries that a fit has not seen, beside the baseline's."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np

from rankfill.api.entries import Entries
from rankfill.api.fit import Fit
from rankfill.api.labels import UNSEEN, warn_of_unseen
from rankfill.api.options import values_at
from rankfill.completion.scaling import SIDES, fit_scaling
from rankfill.core import threads
from rankfill.core.errors import DataWarning, InputError
from rankfill.core.protocols import Array


@dataclass(frozen=True, repr=False, eq=False)
class Scores:
    """In standard deviations of their columns, if `standardised`."""

    count: int
    rmse: float
    mae: float
    baseline_rmse: float
    baseline_mae: float
    standardised: bool

    @classmethod
    def of(cls, errors: Array, standardised: bool, **others: Array) -> Self:
        """From a row of the fit's errors and a row of the baseline's."""
        rmse, mae = (
            np.sqrt(np.mean(errors**2, axis=1)).tolist(),
            np.abs(errors).mean(axis=1).tolist(),
        )
        return cls(errors.shape[1], rmse[0], mae[0], rmse[1], mae[1], standardised, **others)

    def __repr__(self) -> str:
        units = " standard deviations" * self.standardised
        return (
            f"{self.count:,} entries: RMSE {self.rmse:.4g}, MAE {self.mae:.4g}{units}\n"
            f"the baseline: RMSE {self.baseline_rmse:.4g}, MAE {self.baseline_mae:.4g}"
        )


def both_predictions(fit: Fit, rows: Array, cols: Array) -> Array:
    """A row of the fit's, and a row of the baseline's."""
    with threads.using():
        baseline = fit.predictor.in_user_units(fit.predictor.from_baseline(rows, cols))
    return np.array([fit.predict_at(rows, cols), baseline], np.float64)


def column_spreads(entries: Entries, unit: float) -> Array:
    with threads.using():
        return fit_scaling(entries.matrix.times(1 / unit), "columns", "columns").col_scale * unit


def score_fit(fit: Fit, test: Entries) -> Scores:
    """Cells that the fit was given are left out, since their errors would flatter it."""
    known, scaled = fit.source.entries, SIDES[fit.scale].cols
    row_places = test.row_labels.positions_in(known.row_labels.numbered())
    col_places = test.col_labels.positions_in(known.col_labels.numbered())
    if row_places is None or col_places is None:
        raise InputError(f"The test data has shape {test.shape}, but the model {known.shape}.")
    rows, cols = row_places[test.rows], col_places[test.cols]
    unseen = (rows == UNSEEN) | (cols == UNSEEN)
    fresh = unseen | np.isnan(values_at(known.matrix, rows, cols))
    if not fresh.any():
        raise InputError("The model was fitted on all of these entries. Test it on others.")
    warn_of_unseen(rows, cols, stacklevel=2)
    if fitted := int((~fresh).sum()):
        message = f"{fitted:,} of {len(rows):,} entries were fitted, and are left out."
        warnings.warn(message, DataWarning, stacklevel=2)
    errors = both_predictions(fit, rows[fresh], cols[fresh]) - test.values[fresh]
    if scaled:
        spreads = column_spreads(known, fit.unit)
        errors /= np.append(spreads, np.median(spreads))[cols[fresh]]
    return Scores.of(errors, scaled)
