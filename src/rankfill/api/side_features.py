"""Features that a user gives for the rows or the columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rankfill.api.inputs import read_source
from rankfill.api.labels import UNSEEN, Labels
from rankfill.core.errors import InputError
from rankfill.core.limits import check_fits
from rankfill.core.protocols import Array

# Each sweep factorises a matrix of this size.
MOST_FEATURES = 2000


@dataclass(frozen=True)
class SideFeatures:
    """Standardises features by those of the fit. One that is missing gets the mean."""

    names: Labels
    means: Array
    spreads: Array

    @classmethod
    def fit(cls, given: Any, lines: Labels) -> tuple[SideFeatures, Array]:
        values, names = _aligned(given, lines)
        known = np.maximum((~np.isnan(values)).sum(axis=0), 1)
        means = np.nansum(values, axis=0) / known
        spreads = np.sqrt(np.nansum((values - means) ** 2, axis=0) / known)
        fitted = cls(names, means, np.where(spreads > 1e-12 * np.abs(means), spreads, np.inf))
        return fitted, fitted._standardised(values)

    def _standardised(self, values: Array) -> Array:
        return np.nan_to_num((values - self.means) / self.spreads)

    def of(self, given: Any, lines: Labels) -> Array:
        if given is None:
            return np.zeros((lines.size, self.names.size))
        values, names = _aligned(given, lines)
        places = self.names.positions_in(names)
        if places is None or (places == UNSEEN).any():
            raise InputError(f"The features must be the {self.names.size} that the fit was given.")
        return self._standardised(values[:, places])


def _aligned(given: Any, lines: Labels) -> tuple[Array, Labels]:
    """One row for each line: matched by id if both have ids, and otherwise by position."""
    if hasattr(given, "to_frame"):
        given = given.to_frame()
    elif (
        not hasattr(given, "columns") and len(getattr(given, "shape", None) or np.shape(given)) == 1
    ):
        given = np.reshape(given, (-1, 1))
    source, what = read_source(given), f"The {lines.noun} features"
    entries = source.entries
    if source.other_columns:
        raise InputError(
            f"{what} must be numbers, but {source.other_columns[0]!r} is not. Encode it first, "
            "and put ids in the index."
        )
    if entries.shape[1] > MOST_FEATURES:
        raise InputError(f"{what} are past the limit of {MOST_FEATURES:,}. Reduce them, as by PCA.")
    try:
        places = lines.positions_in(entries.row_labels)
    except InputError:
        raise InputError(
            f"{what} need an index of distinct ids like {lines.name(0)}, but it starts with "
            f"{entries.row_labels.name(0)}. Set the index, or pass an array in the data's order."
        ) from None
    if places is None:
        raise InputError(f"{what} have {entries.shape[0]} rows, but need {lines.size}.")
    check_fits(entries.shape, 24, "Use fewer features.")
    values = np.full((entries.shape[0] + 1, entries.shape[1]), np.nan)
    values[:-1] = 0 if source.is_sparse else np.nan
    values[entries.rows, entries.cols] = entries.values
    return values[places], entries.col_labels
