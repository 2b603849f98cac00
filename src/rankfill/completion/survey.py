"""What kind of data this is, as far as that shows without a fit."""

import math
from dataclasses import dataclass

import numpy as np

from rankfill.core.arrays import on_host
from rankfill.core.protocols import Array, Observed

# Half stars from 0 to 10 are 21 levels.
_MOST_LEVELS = 25
# A column's spread can be estimated from this many entries.
_ENOUGH_FOR_A_SPREAD = 10
# In a sparse matrix, so rough an estimate hides more of the low rank than it reveals.
_ENOUGH_IF_SPARSE = 50


@dataclass(frozen=True)
class Survey:
    rating_scale: tuple[float, float] | None
    is_table: bool

    @classmethod
    def of(cls, data: Observed) -> "Survey":
        (least, greatest), counts = (
            map(on_host, data.extremes()),
            on_host(data.pattern().col_sums()),
        )
        ends = float(least.min()), float(greatest.max())
        if _has_levels(data, greatest - least, counts) or _share_both_ends(least, greatest, counts):
            return cls(ends, is_table=False)
        enough = min(_ENOUGH_FOR_A_SPREAD, 0.2 * data.shape[0])
        if data.count < 0.1 * math.prod(data.shape) and not _differ_vastly(least, greatest, counts):
            enough = _ENOUGH_IF_SPARSE
        return cls(None, is_table=bool(np.quantile(counts[counts > 0], 0.1) >= enough))

    @property
    def scale(self) -> str | bool:
        return self.is_table and "columns"

    @property
    def reason(self) -> str:
        if self.rating_scale:
            return "the values are noisy, and lie on one rating scale"
        if self.is_table:
            return "the values are noisy, and the columns may be in different units"
        return "the values are noisy, and many columns have too few entries to be scaled"


def _has_levels(data: Observed, spans: Array, counts: Array) -> bool:
    levels = data.levels(_MOST_LEVELS)
    if levels is None or data.count < 4 * len(levels):
        return False
    # Columns of flags beside a column of counts also have few levels, but share no scale.
    scale, varied = levels[-1] - levels[0], spans > 0
    full = spans[varied & (counts >= np.median(counts[counts > 0]))]
    flags = varied & (counts >= 30) & (spans < scale / 4)
    # Among thousands of films, a few are narrow by chance.
    return bool((not len(full) or np.quantile(full, 0.25) >= scale / 2) and flags.mean() < 0.005)


def _differ_vastly(least: Array, greatest: Array, counts: Array) -> bool:
    small, large = np.quantile(np.maximum(greatest, -least)[counts > 0], [0.05, 0.95])
    return bool(large > 300 * small)


def _share_both_ends(least: Array, greatest: Array, counts: Array) -> bool:
    """As the columns of a slider's ratings do, which have too many levels to count."""
    low, high, full = least.min(), greatest.max(), counts >= 100
    shortfalls = np.maximum(least[full] - low, high - greatest[full])
    return bool(full.sum() >= 10 and np.quantile(shortfalls, 0.9) < 0.05 * (high - low))
