"""Kept draws of the Bayesian model: enough for intervals, imputations and new rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from rankfill.completion.features import Features
from rankfill.completion.gibbs import Chain, Form, Unknowns
from rankfill.core.factors import Scaling
from rankfill.core.protocols import Array


class Draw(NamedTuple):
    rows: Array
    cols: Array
    # The noise of cell (i, j) has the precision · row_weights[i] · col_weights[j].
    row_weights: Array
    col_weights: Array
    precision: float
    # The prior of a row's unknowns, on the host.
    prior_precisions: Array
    prior_slopes: Array

    @classmethod
    def of(cls, chain: Chain) -> Self:
        rows, cols = chain.sides
        noise = rows.noise.weights, cols.noise.weights, chain.precision
        return cls(rows.draw, cols.draw, *noise, rows.prior.precisions, rows.prior.slopes)

    @property
    def unknowns(self) -> Unknowns:
        return Unknowns(self.rows, self.cols)


@dataclass(frozen=True)
class Posterior:
    """The draws describe the values after `scaling`, divided by `spread`."""

    form: Form
    scaling: Scaling
    spread: float
    row_features: Features
    # How many entries the prior of a row's noise level counts as.
    row_strength: float
    draws: tuple[Draw, ...]

    def moved(self, move: Callable[[Array], Array]) -> Self:
        draws = tuple(Draw._make([*map(move, draw[:4]), *draw[4:]]) for draw in self.draws)
        features = self.row_features.moved(move)
        return replace(self, scaling=self.scaling.moved(move), row_features=features, draws=draws)
