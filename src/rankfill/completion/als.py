"""Alternating least squares with offsets and weights."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import ClassVar

from rankfill.completion.alternating import Alternating
from rankfill.completion.descent import approach, descend
from rankfill.completion.method import Iterate, Method
from rankfill.completion.penalty_search import DEFAULT_RANK, search_penalty
from rankfill.completion.problem import Problem
from rankfill.core.errors import check_positive
from rankfill.core.factors import Model, Triplets


@dataclass(frozen=True)
class ALS(Method):
    """Minimise ½ Σ w (M − offsets − UVᵀ)² + lam/2 · (‖U‖² + ‖V‖²), with shrunk offsets.

    It converges when a sweep changes the objective by less than `tol` (1e-5) of itself.

    lam: the penalty. By default it is chosen on held-out entries.
    rank: the most columns that U and V may have. By default 32, or chosen along with `lam`.
    """

    lam: float | None = None

    name: ClassVar[str] = "als"
    default_max_iter: ClassVar[int] = 500
    needs_one_unit: ClassVar[bool] = True
    fits_offsets: ClassVar[bool] = True
    takes_weights: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive("lam", self.lam, or_zero=True)

    def searches(self) -> bool:
        return self.lam is None

    def iterate(self, problem: Problem) -> Iterator[Iterate]:
        start: Model | None
        if self.lam is None:
            lam, rank, start, heldout_rmse = yield from search_penalty(problem, self.rank)
        else:
            rank = self.rank or min(DEFAULT_RANK, *problem.data.shape)
            lam, start, heldout_rmse = self.lam / problem.setting_unit, problem.init, None
        solver = Alternating(problem, Triplets.none(problem.data))
        if start is not None:
            solver.resume(start, rank)
        way_in = () if start else approach(solver, lam, rank, certified=False)
        for iterate in chain(way_in, descend(solver, lam, rank, self.tolerance(1e-5), rank)):
            yield replace(
                iterate, heldout_rmse=heldout_rmse, trial=start if self.searches() else None
            )
