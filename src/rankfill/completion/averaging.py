"""The running mean of a chain's predictions, as factors."""

from dataclasses import replace

import numpy as np

from rankfill.completion.gibbs import Chain, Form, Unknowns
from rankfill.completion.posterior import Draw, Posterior
from rankfill.completion.problem import Problem
from rankfill.completion.tape import step
from rankfill.core.arrays import times_columns
from rankfill.core.factors import Model, Scaling, Triplets

# Factors drift round, so their own mean is right only over a short window of sweeps.
WINDOW = 8
# In multiples of the chain's rank: the windows are compressed from the first width to the second.
_WIDEST, _KEPT = 6, 3


def model_of(unknowns: Unknowns, form: Form, scaling: Scaling, spread: float) -> Model:
    (rows, cols), rank = unknowns, form.rank
    if form.offsets.rows:
        offset = scaling.row_offset + spread * scaling.row_scale * rows[:, rank]
        scaling = replace(scaling, row_offset=offset)
    if form.offsets.cols:
        offset = scaling.col_offset + spread * scaling.col_scale * cols[:, rank]
        scaling = replace(scaling, col_offset=offset)
    return Model(rows[:, :rank] * spread, cols[:, :rank], scaling)


def _blend(old: Model, new: Model, share: float) -> Model:
    """They must have the same scales."""
    ours, theirs = old.scaling, new.scaling
    rows = ours.row_offset + share * (theirs.row_offset - ours.row_offset)
    cols = ours.col_offset + share * (theirs.col_offset - ours.col_offset)
    return Model(
        np.hstack([old.left * (1 - share), new.left * share]),
        np.hstack([old.right, new.right]),
        replace(ours, row_offset=rows, col_offset=cols),
    )


def compressed(model: Model, most_rank: int, negligible: float = 0.0) -> Model:
    """Less the last triplets, as far as their squares add up to `negligible` a cell."""
    found = Triplets.of_product_quickly(model.left, model.right)
    tails = np.cumsum(found.s[::-1].astype(np.float64) ** 2)
    needed = int((tails > negligible * len(model.left) * len(model.right)).sum())
    u, s, v = found.first(min(most_rank, needed))
    return replace(model, left=times_columns(u, s), right=v)


class Average:
    """Also keeps up to `keep` draws, evenly spaced."""

    def __init__(self, chain: Chain, problem: Problem, keep: int) -> None:
        self.chain, self.form, self.scaling, self.keep = chain, chain.form, problem.scaling, keep
        self.draws: dict[int, Draw] = {}
        self.mean: Model | None = None
        self.count = 0  # the sweeps in `mean`
        self._window: tuple[int, Unknowns] | None = None

    @step
    def add(self) -> Model | None:
        """Take in the chain's state. Returns the mean of a window that this completes."""
        chain, (count, sums) = self.chain, self._window or (0, None)
        means = chain.means
        sums = means if sums is None else Unknowns(sums.rows + means.rows, sums.cols + means.cols)
        self._window = count + 1, sums
        self.draws[chain.sweeps] = Draw.of(chain)
        if len(self.draws) > self.keep:
            sweeps = np.array(list(self.draws))
            crowded = 1 + (sweeps[2:] - sweeps[:-2]).argmin()
            del self.draws[int(sweeps[crowded])]
        return self.close_window() if count + 1 == WINDOW else None

    @step
    def close_window(self) -> Model | None:
        if self._window is None:
            return None
        (count, sums), rank = self._window, self.form.rank
        means = Unknowns(sums.rows / count, sums.cols / count)
        mean = window = model_of(means, self.form, self.scaling, self.chain.spread)
        if self.mean is not None:
            mean = _blend(self.mean, window, count / (self.count + count))
        if mean.rank > _WIDEST * rank:
            mean = compressed(mean, _KEPT * rank)
        self.mean, self.count, self._window = mean, self.count + count, None
        return window

    def posterior(self) -> Posterior:
        rows, draws = self.chain.rows, tuple(self.draws.values())
        return Posterior(
            self.form, self.scaling, self.chain.spread, rows.features, rows.noise.strength, draws
        )
