"""Soft-Impute (Mazumder, Hastie and Tibshirani, 2010), penalised or constrained."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import ClassVar

from rankfill.completion.alternating import Alternating
from rankfill.completion.classic import Classic
from rankfill.completion.constrained import descend_constrained
from rankfill.completion.descent import Solver, approach, descend, descend_certified
from rankfill.completion.method import Iterate, Method
from rankfill.completion.penalty_search import search_penalty
from rankfill.completion.problem import Problem
from rankfill.core.arrays import times_columns
from rankfill.core.dense import column_dots
from rankfill.core.errors import InputError, check_positive
from rankfill.core.protocols import Array
from rankfill.linalg.conjugate import conjugate_gradients
from rankfill.linalg.engines import Randomized, check_engine, make_engine


@dataclass(frozen=True)
class SoftImpute(Method):
    """Minimise ½‖P(X − M)‖² + lam · ‖X‖*, until the relative duality gap is under `tol`.

    lam: the penalty. By default it is chosen on held-out entries.
    tau: in place of `lam`, minimise ½‖P(X − M)‖² subject to ‖X‖* ≤ tau.
    debias: at the end, refit the singular values by least squares.
    svd: "auto" takes accelerated alternating regressions, which need no SVD. An engine's name, or
        `Randomized(...)`, takes the published iteration on that engine.
    rank: a cap on the rank. Where it binds, the result is a stationary point, and `gap` says how
        far from the convex optimum it may be.
    tol: by default 1e-4. The objective's true excess is about the square of the gap.
    """

    lam: float | None = None
    tau: float | None = None
    debias: bool = False
    svd: str | Randomized = "auto"

    name: ClassVar[str] = "soft-impute"
    default_max_iter: ClassVar[int] = 5000

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive("lam", self.lam, or_zero=True)
        check_positive("tau", self.tau)
        if self.lam is not None and self.tau is not None:
            raise InputError("Give Soft-Impute the penalty `lam` or the bound `tau`, not both.")
        check_engine(self.svd)

    def searches(self) -> bool:
        return self.lam is None and self.tau is None

    def iterate(self, problem: Problem) -> Iterator[Iterate]:
        rank, unit = self.rank or min(problem.data.shape), problem.setting_unit
        lam, start, heldout_rmse = (self.lam or 0) / unit, problem.start().first(rank), None
        found = None
        if self.searches():
            lam, _, found, heldout_rmse = yield from search_penalty(problem, rank)
            # A tiny penalty would be too weak to mend what the search left unfinished.
            start = problem.start(found).first(rank if lam > 1e-3 * problem.norm else 0)
        solver: Solver = (
            Alternating(problem, start)
            if self.svd == "auto"
            else Classic(problem, start, make_engine(self.svd, problem.rng), rank)
        )
        tol = self.tolerance(1e-4)
        if self.tau is not None:
            iterates = descend_constrained(solver, self.tau / unit, rank, tol)
        else:
            # Without a penalty there is no dual to certify with.
            iterates = (descend_certified if lam else descend)(solver, lam, rank, tol)
            if self.svd == "auto" and not len(start.s):
                iterates = chain(approach(solver, lam, rank, certified=True), iterates)
        for iterate in iterates:
            yield replace(iterate, heldout_rmse=heldout_rmse, trial=found)

    def finish(self, problem: Problem, iterate: Iterate) -> Iterate:
        if not (self.debias and iterate.model.rank):
            return iterate
        observed, (u, _, v) = problem.observed, problem.start(iterate.model)

        def normal_equations(values: Array) -> Array:
            return column_dots(u, observed.sample(times_columns(u, values), v).matmul(v))

        diagonal = column_dots(u * u, observed.pattern().matmul(v * v))
        target, tol = column_dots(u, observed.matmul(v)), problem.rounding**0.7
        s = conjugate_gradients(normal_equations, target, lambda r: r / diagonal, tol, 200)
        left = times_columns(u, s.astype(u.dtype))
        residual = observed.residual(left, v).norm() / problem.norm
        return replace(iterate, model=problem.model(left, v), residual=residual)
