"""Fit rows that a model has not seen, with its columns held fixed."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from rankfill.completion.averaging import model_of
from rankfill.completion.gibbs import Unknowns, with_ones
from rankfill.completion.posterior import Draw, Posterior
from rankfill.completion.priors import normal_block
from rankfill.completion.scaling import Sides, fit_rows, standardised
from rankfill.core.dense import inner, product
from rankfill.core.factors import Model, Triplets
from rankfill.core.protocols import Array, Observed, RowSolutions


class Axes:
    """What new rows need of a model's factors. It is found once, and not for each new row."""

    def __init__(self, model: Model) -> None:
        self.model = model

    @cached_property
    def principal(self) -> tuple[Array, Array]:
        """The singular values s, and the right vectors times √s."""
        _, s, v = Triplets.of_product(self.model.left, self.model.right).above(0)
        return s.astype(np.float64), v * np.sqrt(s)

    @cached_property
    def basis(self) -> Array:
        return np.linalg.qr(self.model.right)[0]


def by_ridge(
    axes: Axes, data: Observed, own: Sides, lam: float | None, noise: float, offset: float | None
) -> Model:
    """The regression that the fit's own rows satisfy.

    own: whether a row is centred and scaled by its own entries.
    lam: the method's penalty. Without one, the prior is the spread of the fitted rows, against
        errors of variance `noise`.
    offset: the penalty on a row's offset, if that is fitted jointly.
    """
    scaling, (s, right) = fit_rows(data, axes.model.scaling, *own), axes.principal
    values, rows = standardised(data, scaling), len(axes.model.left)
    prior = np.full(len(s), lam) if lam else max(noise * rows, 1e-13 * (s @ s) / len(right)) / s
    if offset is None:
        return Model(values.solve_rows(right, prior).means, right, scaling)
    design = with_ones(right)
    found = values.solve_rows(design, np.append(prior, offset)).means
    offsets = scaling.row_offset + scaling.row_scale * found[:, -1]
    return Model(found[:, :-1], right, replace(scaling, row_offset=offsets))


def by_posterior(
    axes: Axes,
    posterior: Posterior,
    data: Observed,
    own: Sides,
    given: Array | None,
    seed: int | None,
) -> tuple[Model, Posterior]:
    """The mean over the kept draws of each row's mean. With a seed, the rows are drawn too."""
    form, spread = posterior.form, posterior.spread
    rng = None if seed is None else np.random.default_rng(seed)
    scaling = fit_rows(data, posterior.scaling, *own)
    values = standardised(data, scaling).times(1 / spread)
    values = values.astype(posterior.draws[0].cols.dtype)
    pattern, basis = values.pattern(), axes.basis
    features = posterior.row_features.of(pattern, given)
    left, offsets, draws = np.zeros((data.shape[0], basis.shape[1])), [], []
    weights, counts = np.ones(data.shape[0], values.dtype), pattern.row_sums()

    def solve(draw: Draw, rng: np.random.Generator | None = None) -> RowSolutions:
        design, shift = form.design(draw.cols, for_rows=True)
        return values.solve_rows(
            design,
            draw.prior_precisions,
            centre=product(features, draw.prior_slopes),
            noise=normal_block(rng, values, len(counts), design.shape[1]) if rng else None,
            shift=shift,
            row_weights=weights,
            col_weights=draw.col_weights * draw.precision,
        )

    # A row that fits badly is noisy. This takes no random numbers, so no row affects another.
    spare = counts - np.minimum(counts, form.rank) / 2
    for draw in posterior.draws[-3:]:
        misfits = solve(draw).misfits
        weights = (posterior.row_strength + spare) / (posterior.row_strength + misfits)
    for draw in posterior.draws:
        means, drawn, _ = solve(draw, rng)
        one = model_of(Unknowns(means, draw.cols), form, scaling, spread)
        if len(left) < min(form.rank, len(basis)):  # the cheaper order of the two products
            left += inner(product(one.right, one.left.T), basis)
        else:
            left += product(one.left, inner(one.right, basis))
        offsets.append((one.scaling.row_offset, one.scaling.col_offset))
        if rng:
            draws.append(draw._replace(rows=drawn, row_weights=weights))
    rows, cols = (np.mean(side, axis=0) for side in zip(*offsets, strict=True))
    mean = Model(left / len(offsets), basis, replace(scaling, row_offset=rows, col_offset=cols))
    return mean, replace(posterior, scaling=scaling, draws=tuple(draws))
