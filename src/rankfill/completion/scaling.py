"""Row and column centres and scales of a matrix with holes."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rankfill.core.errors import check_choice
from rankfill.core.factors import Scaling
from rankfill.core.protocols import Array, Observed

_MOST_ROUNDS = 150


class Sides(NamedTuple):
    rows: bool
    cols: bool


SIDES = {
    False: Sides(False, False),
    "mean": Sides(False, False),
    "rows": Sides(True, False),
    "columns": Sides(False, True),
    "both": Sides(True, True),
}


def resolve_sides(center: str | bool | None, scale: str | bool | None) -> tuple[str | bool, ...]:
    """True scales the columns, and centres every side that has one unit."""
    check_choice("center", center, (None, False, True, "mean", "rows", "columns", "both"))
    check_choice("scale", scale, (None, False, True, "rows", "columns", "both"))
    scale = scale if isinstance(scale, str) else "columns" if scale else False
    return center if isinstance(center, str) else (scale or "both") if center else False, scale


def _ratio(numerator: Array, denominator: Array) -> Array:
    """numerator / denominator in float64, and zero for an empty row or column."""
    return numerator / np.where(denominator > 0, denominator, np.inf).astype(np.float64)


def centred(data: Observed, scaling: Scaling) -> Observed:
    if not (scaling.row_offset.any() or scaling.col_offset.any()):
        return data
    return data.residual(*scaling.offset_factors())


def unscaled(data: Observed, scaling: Scaling) -> Observed:
    if (scaling.row_scale == 1).all() and (scaling.col_scale == 1).all():
        return data
    return data.times(data.sample(1 / scaling.row_scale[:, None], 1 / scaling.col_scale[:, None]))


def standardised(data: Observed, scaling: Scaling) -> Observed:
    return unscaled(centred(data, scaling), scaling)


def mean_of(data: Observed) -> float:
    return data.dot(data.pattern()) / data.count


def fit_scaling(data: Observed, center: str | bool, scale: str | bool) -> Scaling:
    """Offsets and scales that give the chosen sides mean 0 and mean square 1 on their entries.

    This is the model of `biScale` (Hastie, Mazumder, Lee and Zadeh, 2015), by alternating moments.
    """
    scaling, centers, scales = Scaling.identity(data), SIDES[center], SIDES[scale]
    if center:
        scaling = replace(scaling, col_offset=scaling.col_offset + mean_of(data))
    if not any(centers + scales):
        return scaling

    for _ in range(_MOST_ROUNDS):
        old = scaling
        scaling = _refit(data, scaling, centers, scales)
        # The moments of a single side need no second round.
        if not all(np.logical_or(centers, scales)):
            break
        if _change(old, scaling, centred(data, scaling)) < np.finfo(data.dtype).eps ** 0.5:
            break
    return scaling


def fit_rows(data: Observed, fitted: Scaling, center: bool, scale: bool) -> Scaling:
    """The scaling of new rows, under the columns of `fitted`."""
    start = replace(
        Scaling.identity(data), col_offset=fitted.col_offset, col_scale=fitted.col_scale
    )
    return _refit(data, start, Sides(center, False), Sides(scale, False))


def _refit(data: Observed, scaling: Scaling, centers: Sides, scales: Sides) -> Scaling:
    """One round of moments."""
    pattern, rounding = data.pattern(), float(np.finfo(data.dtype).eps)
    # A second pass removes the rounding error of the first, which a constant line would keep.
    for _ in range(2):
        if centers.cols:
            by = 1 / scaling.row_scale
            step = _ratio(centred(data, scaling).col_sums(by), pattern.col_sums(by))
            scaling = replace(scaling, col_offset=scaling.col_offset + step)
        if centers.rows:
            by = 1 / scaling.col_scale
            step = _ratio(centred(data, scaling).row_sums(by), pattern.row_sums(by))
            scaling = replace(scaling, row_offset=scaling.row_offset + step)
    if not any(scales):
        return scaling
    rest = centred(data, scaling)
    squares, sizes = rest.times(rest), data.times(data)
    if scales.cols:
        by, counts = scaling.row_scale**-2, pattern.col_sums()
        moments = _ratio(squares.col_sums(by), counts), _ratio(sizes.col_sums(by), counts)
        scaling = replace(scaling, col_scale=_spread(*moments, rounding))
    if scales.rows:
        by, counts = scaling.col_scale**-2, pattern.row_sums()
        moments = _ratio(squares.row_sums(by), counts), _ratio(sizes.row_sums(by), counts)
        scaling = replace(scaling, row_scale=_spread(*moments, rounding))
    return scaling


def _spread(variance: Array, mean_square: Array, rounding: float) -> Array:
    """The standard deviation. A constant line gets its own size, which keeps its units."""
    square = np.where(variance > (8 * rounding) ** 2 * mean_square, variance, mean_square)
    return np.sqrt(np.where(square > 0, square, 1))


def _change(old: Scaling, new: Scaling, rest: Observed) -> float:
    spread = rest.norm() / rest.count**0.5 or 1.0
    changes = (
        (new.row_offset - old.row_offset) / spread,
        (new.col_offset - old.col_offset) / spread,
        new.row_scale / old.row_scale - 1,
        new.col_scale / old.col_scale - 1,
    )
    return max(float(np.abs(change).max()) for change in changes)


class ShrunkOffsets(NamedTuple):
    """Offsets, and for each side the ridge penalty, in entries, that the data supports."""

    rows: Array
    cols: Array
    row_penalty: float
    col_penalty: float


def shrunk_offsets(data: Observed, sides: Sides) -> ShrunkOffsets:
    """Empirical-Bayes offsets of data with mean zero: a line with few entries stays near zero."""
    pattern, (rows, cols) = data.pattern(), data.shape
    row_counts, col_counts = pattern.row_sums(), pattern.col_sums()
    row_sums, col_sums, total = data.row_sums(), data.col_sums(), data.dot(data)
    found = ShrunkOffsets(data.xp.zeros(rows), data.xp.zeros(cols), 0.0, 0.0)
    for _ in range(3 if all(sides) else 1):
        if sides.cols:
            squares = total + float(found.rows @ (row_counts * found.rows - 2 * row_sums))
            offsets, penalty = _shrink(col_sums - pattern.col_sums(found.rows), col_counts, squares)
            found = found._replace(cols=offsets, col_penalty=penalty)
        if sides.rows:
            squares = total + float(found.cols @ (col_counts * found.cols - 2 * col_sums))
            offsets, penalty = _shrink(row_sums - pattern.row_sums(found.cols), row_counts, squares)
            found = found._replace(rows=offsets, row_penalty=penalty)
    return found


def _shrink(sums: Array, counts: Array, squares: float) -> tuple[Array, float]:
    """The penalty is the variance within lines over the variance between them."""
    entries, lines = float(counts.sum()), int((counts > 0).sum())
    explained = float(sums @ _ratio(sums, counts))
    within = max(squares - explained, 0) / (entries - lines) if entries > lines else squares / lines
    between = (explained - lines * within) / entries
    penalty = min(within / between, entries) if between > 0 else entries
    return _ratio(sums, counts + penalty), penalty


def fit_baseline(data: Observed, by_column: bool) -> Scaling:
    """What one would predict without low rank: column means, or shrunk row and column offsets."""
    if by_column:
        return fit_scaling(data, "columns", False)
    scaling = fit_scaling(data, "mean", False)
    offsets = shrunk_offsets(centred(data, scaling), SIDES["both"])
    return replace(scaling, row_offset=offsets.rows, col_offset=scaling.col_offset + offsets.cols)
