"""How far a new observation may lie from a prediction, and completed tables that show it."""

import math
from numbers import Real

import numpy as np

from rankfill.api.predictor import Predictor
from rankfill.backends.cpu.pairs import predict_pairs
from rankfill.completion.averaging import model_of
from rankfill.completion.driver import Errors
from rankfill.completion.posterior import Draw, Posterior
from rankfill.completion.scaling import Sides, centred
from rankfill.core.errors import InputError
from rankfill.core.protocols import Array


def check_level(level: object) -> None:
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise InputError(f"level must be a share between 0 and 1, not {level!r}.")


def reach(
    source: Posterior | Errors | None,
    predictor: Predictor,
    rows: Array,
    cols: Array,
    level: float,
    unpenalised: bool,
) -> Array:
    """Half the width of each pair's interval, in the model's units."""
    if source is None:
        raise InputError("This fit has no held-out errors to give intervals by. Let it run longer.")
    known = predictor, np.maximum(rows, 0), np.maximum(cols, 0), level
    found = (
        _reach_of_errors(source, *known)
        if isinstance(source, Errors)
        else _reach_of_posterior(source, *known)
    )
    cold = predictor.empty[0][rows] | predictor.empty[1][cols]
    if (vague := cold | _is_short(predictor, rows, cols) if unpenalised else cold).any():
        least = np.where(cold, 0, found)[vague]
        found[vague] = np.maximum(_reach_of_baseline(predictor, cols[vague], level), least)
    return found


def _scales(predictor: Predictor, rows: Array, cols: Array) -> Array:
    return predictor.model.scaling.row_scale[rows] * predictor.model.scaling.col_scale[cols]


def _reach_of_errors(
    errors: Errors, predictor: Predictor, rows: Array, cols: Array, level: float
) -> Array:
    """The split-conformal quantile. Past the largest held-out error, it grows as a Gaussian's."""
    from scipy.special import ndtri

    highest = errors.count / (errors.count + 1)
    shares = np.linspace(1 / (errors.count + 1), highest, len(errors.quantiles))
    size = float(np.interp(level, shares, errors.quantiles))
    stretch = max(ndtri(0.5 + level / 2) / ndtri(0.5 + highest / 2), 1)
    return size * stretch * _scales(predictor, rows, cols)


def _reach_of_posterior(
    posterior: Posterior, predictor: Predictor, rows: Array, cols: Array, level: float
) -> Array:
    """From the draws' variance plus the noise's, with Student's allowance for so few draws."""
    from scipy.special import ndtri, stdtrit

    count, (total, squares, noise) = len(posterior.draws), np.zeros((3, len(rows)))
    for draw in posterior.draws:
        values = predict_pairs(rows, cols, *posterior.form.folded(draw.unknowns))
        total += values
        squares += values**2
        noise += 1 / (draw.precision * count * draw.row_weights[rows] * draw.col_weights[cols])
    doubt = np.maximum(squares - total**2 / count, 0) / max(count - 1, 1)
    # The degrees of freedom of Welch and Satterthwaite. Quantiles are slow, so interpolate them.
    shares = np.linspace(0, 1, 9)
    quantiles = stdtrit(max(count - 1, 1) / np.maximum(shares**2, 1e-9), 0.5 + level / 2)
    factor = np.interp(doubt / (doubt + noise), shares, quantiles)
    if predictor.by_column:
        # The chain takes each column's mean and spread as known, though few entries gave them.
        seen = np.maximum((predictor.parent or predictor).data.layout.col_counts, 2)
        wider = stdtrit(seen - 1, 0.5 + level / 2) / ndtri(0.5 + level / 2)
        factor *= (wider * np.sqrt(seen / (seen - 1)))[cols]
    return factor * np.sqrt(doubt + noise) * abs(posterior.spread) * _scales(predictor, rows, cols)


def _is_short(predictor: Predictor, rows: Array, cols: Array) -> Array:
    """Whether a cell's row or column has fewer entries than the model has factors."""
    counts = (
        predictor.data.layout.row_counts,
        (predictor.parent or predictor).data.layout.col_counts,
    )
    return np.minimum(counts[0][rows], counts[1][cols]) < predictor.model.rank


def _reach_of_baseline(predictor: Predictor, cols: Array, level: float) -> Array:
    """For a cell of an empty row or column: from the spread of the entries about their column's."""
    from scipy.special import ndtri

    fitted = predictor.parent or predictor
    data, baseline = fitted.data.times(1 / fitted.unit), fitted.baseline
    offsets = np.zeros(data.shape[0]), baseline.col_offset[:-1]
    rest = centred(data, type(baseline)(*offsets, *offsets))
    counts, ratio = data.layout.col_counts, ndtri(0.5 + level / 2)
    within = rest.dot(rest) / max(data.count - 1, 1)
    unknown = within + float(
        np.average((offsets[1] - baseline.col_offset[-1]) ** 2, weights=counts)
    )
    own = rest.times(rest).col_sums() / np.maximum(counts - 1, 1) if fitted.by_column else within
    return ratio * np.sqrt(np.append(np.where(counts > 1, own, unknown), unknown))[cols]


def drawn_table(
    posterior: Posterior, predictor: Predictor, draw: Draw, rng: np.random.Generator
) -> Array:
    """One draw's value of every cell, plus its noise, in the model's units."""
    model = model_of(draw.unknowns, posterior.form, posterior.scaling, posterior.spread)
    # The draws of an empty line come from the prior, which is what an imputation should show.
    drawn = Predictor(model, predictor.data, 1.0, None, False, Sides(True, True))
    values = drawn.across(np.arange(predictor.data.shape[0]))
    noise = rng.standard_normal(values.shape) * (posterior.spread / math.sqrt(draw.precision))
    noise *= (model.scaling.row_scale / np.sqrt(draw.row_weights))[:, None]
    values += noise * (model.scaling.col_scale / np.sqrt(draw.col_weights))
    return values
