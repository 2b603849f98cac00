"""The default: look at the data, and decide how to standardise it and what to run."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rankfill.completion.method import Method
from rankfill.core.arrays import on_host
from rankfill.core.protocols import Observed

# Half stars from 0 to 10 are 21 levels.
_MOST_LEVELS = 25
# A column's spread can be estimated from this many entries.
_ENOUGH_FOR_A_SPREAD = 10


class Plan(NamedTuple):
    method: Method
    scale: str | bool
    bounds: tuple[float, float] | None
    reason: str


@dataclass(frozen=True)
class Survey:
    """What kind of data this is. No test here depends on the units of a table's columns."""

    rating_scale: tuple[float, float] | None
    is_table: bool

    @classmethod
    def of(cls, data: Observed) -> "Survey":
        levels, (least, greatest) = data.levels(_MOST_LEVELS), map(on_host, data.extremes())
        counts = on_host(data.pattern().col_sums())
        seen, varied = counts > 0, greatest > least
        if levels is not None and data.count >= 4 * len(levels):
            # Columns of flags beside a column of counts also have few levels, but share no scale.
            spans = (greatest - least)[varied & (counts >= np.median(counts[seen]))]
            scale = levels[-1] - levels[0]
            flags = varied & (counts >= 30) & (greatest - least < scale / 4)
            shared = not len(spans) or np.quantile(spans, 0.25) >= scale / 2
            # Among thousands of films, a few are narrow by chance.
            if shared and flags.mean() < 0.005:
                return cls((float(levels[0]), float(levels[-1])), is_table=False)
        enough = min(_ENOUGH_FOR_A_SPREAD, 0.2 * data.shape[0])
        return cls(None, is_table=bool(np.quantile(counts[seen], 0.1) >= enough))


def plan(data: Observed, method: Method) -> Plan:
    survey = Survey.of(data)
    if survey.rating_scale:
        return Plan(method, False, survey.rating_scale, "the values lie on one rating scale")
    if survey.is_table:
        return Plan(method, "columns", None, "the columns may be in different units")
    return Plan(method, False, None, "many columns have too few entries to be scaled")
