"""Soft-Impute's published iteration, X = shrink(X + P(M − X), lam), on any SVD engine."""

import math

import numpy as np

from rankfill.completion.problem import Problem
from rankfill.completion.tape import step
from rankfill.core.factors import Model, Triplets
from rankfill.core.protocols import Observed
from rankfill.linalg.engines import Engine
from rankfill.linalg.operators import PlusLowRank


class Classic:
    """Offers what `descend` needs, as `Alternating` does."""

    def __init__(self, problem: Problem, start: Triplets, engine: Engine, most_rank: int) -> None:
        self.problem, self.engine, self.most_rank = problem, engine, most_rank
        self.reset(start)

    @property
    def rank(self) -> int:
        return len(self._triplets.s)

    @step
    def reset(self, triplets: Triplets) -> None:
        self._triplets = triplets
        self._residual = self.problem.observed.residual(*triplets.factors())
        self.misfit, self.objective = self._residual.dot(self._residual), math.inf

    def triplets(self) -> Triplets:
        return self._triplets

    @step
    def model(self) -> Model:
        return self.problem.model(*self._triplets.factors())

    def residual(self) -> Observed:
        return self._residual

    @step
    def sweep(self, lam: float) -> None:
        filled = PlusLowRank(self._residual, *self._triplets.factors())
        if self.most_rank < min(filled.shape):
            found = self.engine.top(filled, self.most_rank).first(self.most_rank)
        else:
            found = self.engine.above(
                filled, lam, self.rank + 1, max(5, self.rank // 2), self.problem.is_overdue
            )
        self.reset(found.shrink(lam))
        self.objective = self.misfit / 2 + lam * float(self._triplets.s.sum(dtype=np.float64))

    def review(self, lam: float, most_rank: int, most_new: int) -> None:
        """Every sweep sets the rank."""

    @step
    def add(self, new: Triplets, residual: Observed) -> None:
        """Append triplets that an inexact engine has missed."""
        self.reset(Triplets(*map(np.hstack, zip(self._triplets, new, strict=True))))
