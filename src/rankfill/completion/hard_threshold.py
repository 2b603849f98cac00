"""The iteration of NIHT."""

import math
from collections import deque

import numpy as np

from rankfill.completion.problem import Problem
from rankfill.completion.tape import step
from rankfill.core.arrays import times_columns
from rankfill.core.dense import column_dots, inner, product
from rankfill.core.factors import Model, Triplets
from rankfill.core.protocols import Array, Observed
from rankfill.linalg.engines import Engine
from rankfill.linalg.operators import PlusLowRank, project_out

STEP_RULES = ("mu1", "mu2", "mu3", "conjugate")
_MOST_HALVINGS = 12
_PACE_WINDOW = 5


class HardThreshold:
    triplets: Triplets
    residual: Observed

    @step
    def __init__(
        self,
        problem: Problem,
        engine: Engine,
        rule: str | float,
        safeguard: bool,
        rank: int,
        start: Triplets,
    ) -> None:
        self.problem, self.engine, self.rule, self.rank = problem, engine, rule, rank
        self.safeguard = safeguard and isinstance(rule, str)
        self.direction: Observed | None = None
        self.sizes: deque[float] = deque(maxlen=_PACE_WINDOW + 2)
        self._move_to(start.first(rank))
        if len(start.s) < rank:
            # From zero, this is the published start: the best rank-r approximation of P(M).
            self._move_to(self._threshold(self.triplets, self.residual, 1.0))

    @property
    def relative_residual(self) -> float:
        return self.sizes[-1] / (self.problem.norm or 1.0)

    @step
    def model(self) -> Model:
        return self.problem.model(*self.triplets.factors())

    def pace(self) -> float:
        """The relative change of the residual in one iteration, over the last few."""
        recent = list(self.sizes)[-_PACE_WINDOW - 1 :]
        if len(recent) <= _PACE_WINDOW:
            return math.inf
        return (max(recent) - min(recent)) / (_PACE_WINDOW * max(recent) or 1.0)

    @step
    def advance(self, damping: float = 1.0) -> None:
        current, residual, size = self.triplets, self.residual, self.sizes[-1]
        direction, length, back = self._plan()
        for halving in range(_MOST_HALVINGS):
            self._move_to(self._threshold(current, direction, damping * length / 2**halving, back))
            if not self.safeguard or self.sizes[-1] <= size:
                return
            self.sizes.pop()
            self.direction = None
        self.triplets, self.residual = current, residual
        self.sizes.append(size)

    def _threshold(
        self, point: Triplets, direction: Observed, length: float, back: Array | None = None
    ) -> Triplets:
        moved = PlusLowRank(direction, *point.factors(), factor=length)
        if back is None:
            return self.engine.top(moved, self.rank).first(self.rank)
        back = length * back
        back[:, : len(point.s)] += times_columns(point.v, point.s)
        return self.engine.top_given(moved, self.rank, back).first(self.rank)

    def _move_to(self, triplets: Triplets) -> None:
        self.triplets = triplets
        self.residual = self.problem.observed.residual(*triplets.factors())
        self.sizes.append(self.residual.norm())

    def _plan(self) -> tuple[Observed, float, Array | None]:
        """The direction, and the step ‖G‖² / ‖P(G)‖² that is best for its projection G.

        Where that takes the direction's product with the left vectors, the engine gets it too.
        """
        residual, (u, _, v), back = self.residual, self.triplets, None
        if not isinstance(self.rule, str):
            return residual, self.rule, None
        if self.rule == "conjugate":
            return *self._plan_conjugate(), None
        if self.rule == "mu1":
            left, back = u, residual.rmatmul(self.engine.with_spares(u))
            right = free = back[:, : u.shape[1]]
        else:
            free = residual.matmul(v)
            if self.rule == "mu3":
                free = product(u, inner(u, free))
            left, right = free, v
        curvature = residual.sample(left, right).norm() ** 2
        return residual, _squares(free) / curvature if curvature else 0.0, back

    def _plan_conjugate(self) -> tuple[Observed, float]:
        """Make the direction's tangent part conjugate to the last one's, and search that line."""
        direction, sampled = self.residual, self._tangent_sample(self.residual)
        if self.direction is not None:
            last = self._tangent_sample(self.direction)
            carry = -sampled.dot(last) / (last.dot(last) or 1.0)
            direction, sampled = direction.add(self.direction, carry), sampled.add(last, carry)
        self.direction = direction
        return direction, sampled.dot(self.residual) / (sampled.dot(sampled) or 1.0)

    def _tangent_sample(self, matrix: Observed) -> Observed:
        """P(G), where G projects `matrix` onto the matrices of the form u Aᵀ + B vᵀ."""
        u, _, v = self.triplets
        left = np.hstack([u, project_out(matrix.matmul(v), u)])
        return matrix.sample(left, np.hstack([matrix.rmatmul(u), v]))


def _squares(block: Array) -> float:
    return float(column_dots(block, block).sum())
