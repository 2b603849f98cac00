"""What kind of data this is, as far as that shows without a fit."""

import math
from dataclasses import dataclass

import numpy as np

from rankfill.core.arrays import on_host
from rankfill.core.protocols import Array, Observed

# Half stars from 0 to 10 are 21 levels.
_MOST_LEVELS = 25
_TABLE_DENSITY = 0.1
# In a sparser matrix, scales from fewer entries hide more of the low rank than they reveal.
_ENOUGH_IF_SPARSE = 50
# Ratios of columns: in magnitude, however few their entries, and in range.
_VASTLY, _CLEARLY = 300, 50


@dataclass(frozen=True)
class Survey:
    rating_scale: tuple[float, float] | None
    is_table: bool
    # Whether it is plain that the columns differ in their units.
    is_mixed: bool = False

    @classmethod
    def of(cls, data: Observed) -> Survey:
        (least, greatest), counts = (
            map(on_host, data.extremes()),
            on_host(data.pattern().col_sums()),
        )
        ends = float(least.min()), float(greatest.max())
        if _has_levels(data, greatest - least, counts) or _share_both_ends(least, greatest, counts):
            return cls(ends, is_table=False)
        small, large = np.quantile(np.maximum(greatest, -least)[counts > 0], [0.05, 0.95])
        is_table = (
            data.count >= _TABLE_DENSITY * math.prod(data.shape)
            or np.median(counts[counts > 0]) >= _ENOUGH_IF_SPARSE
            or large > _VASTLY * small
        )
        # The widest of many columns is wider by chance, and the narrowest narrower.
        spans = (greatest - least)[(greatest > least) & (counts >= 5)]
        narrow, wide = np.quantile(spans, [0.02, 0.98]) if len(spans) else (0, 0)
        return cls(None, bool(is_table), bool(is_table and wide > _CLEARLY * narrow))

    @property
    def scale(self) -> str | bool:
        return self.is_table and "columns"

    @property
    def reason(self) -> str:
        if self.rating_scale:
            return "the values are noisy, and lie on one rating scale"
        if self.is_table:
            return "the values are noisy, and the columns may be in different units"
        return "the values are noisy, and the columns have too few entries to be scaled"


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


def _share_both_ends(least: Array, greatest: Array, counts: Array) -> bool:
    """As the columns of a slider's ratings do, which have too many levels to count."""
    low, high, full = least.min(), greatest.max(), counts >= 100
    shortfalls = np.maximum(least[full] - low, high - greatest[full])
    return bool(full.sum() >= 10 and np.quantile(shortfalls, 0.9) < 0.05 * (high - low))
