"""Rank-growing Gauss-Newton, for exact or nearly exact data."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

from rankfill.completion.method import Iterate, Method
from rankfill.completion.newton_step import Newton, freedom
from rankfill.completion.problem import Problem
from rankfill.core.factors import Model, Triplets

_STEPS_PER_RANK = 40
# A rank is spent once a step leaves this share of the residual, with ample and with scarce entries.
_SPENT, _SPENT_IF_SCARCE = 0.8, 0.97
# A higher rank must lower the held-out error by this factor.
_GAIN = 0.98
_PATIENCE = 2
_LOOSE = 0.02
# A search starts again if its held-out error is this small, yet so many times its residual.
_CLOSE, _OVERFIT = 0.1, 3
_ENOUGH_TO_PROVE = 150
# Few entries a line may show no gain until the true rank. Small problems then try every rank.
_SMALL = 100_000


@dataclass(frozen=True)
class GaussNewton(Method):
    """Fit U Vᵀ to the entries, adding rank until the residual is under `tol` (1e-11).

    On noisy data it keeps the rank with the best held-out error, and ends when the residual stands
    still.

    rank: a cap on the rank. With it, no entries are held out.
    """

    name: ClassVar[str] = "gauss-newton"
    default_max_iter: ClassVar[int] = 1000

    def searches(self) -> bool:
        return self.rank is None

    def held_out_share(self, count: int) -> float | None:
        """Little, because near the limit of recovery every entry counts."""
        return min(max(200 / count, 0.01), 0.1)

    def _goal(self, problem: Problem) -> float:
        return max(self.tolerance(1e-11), 4 * problem.rounding) * problem.norm

    def iterate(self, problem: Problem) -> Iterator[Iterate]:
        scores: tuple[float | None, Model | None]
        if self.searches():
            chosen = yield from self._search(problem.training)
            if not self._is_promising(problem.training, chosen):
                return
            solver = Newton(problem, problem.start(chosen.model))
            most, scores = max(solver.rank, 1), (chosen.heldout_rmse, chosen.model)
        else:
            most, scores = self.rank or 1, (None, None)
            solver = Newton(problem, problem.start().first(most))
        for iterate in self._fit(solver, most):
            loose = iterate.loose and not (
                self.searches() and _is_proven(problem.training, scores[0])
            )
            yield replace(iterate, heldout_rmse=scores[0], trial=scores[1], loose=loose)

    def _is_promising(self, training: Problem, chosen: Iterate) -> bool:
        """Whether to go on to a fit on all entries."""
        return True

    def _is_hopeless(self, training: Problem, before: float, after: float) -> bool:
        """Whether to end the search, given the residuals around the last growth of the rank."""
        return False

    def _fit(self, solver: Newton, most_rank: int) -> Iterator[Iterate]:
        problem, goal = solver.problem, self._goal(solver.problem)
        grow = not solver.rank
        while True:
            if grow and solver.rank < most_rank:
                solver.grow(most_rank)
            for change in _steps(solver, goal):
                settled = solver.rank >= most_rank and abs(change) < 1e-4
                done = solver.size <= goal or settled
                loose = done and _shed_spare_rank(solver, goal)
                yield Iterate(solver.model(), solver.size / problem.norm, done, loose=loose)
            grow = True

    def _search(self, training: Problem) -> Generator[Iterate, None, Iterate]:
        """Yield the model of each rank that is tried, and return the best."""
        solver = Newton(training, Triplets.none(training.data))
        best = yield from self._climb(solver)
        # Under one dominant triplet, sampling error can pass for several more, which then stay.
        if solver.has_leapt and _is_overfitted(training, best) and not training.search_is_overdue():
            other = yield from self._climb(Newton(training, Triplets.none(training.data), True))
            return min(best, other, key=lambda each: each.heldout_rmse or 0)
        return best

    def _climb(self, solver: Newton) -> Generator[Iterate, None, Iterate]:
        training = solver.problem
        (rows, cols), count = training.data.shape, training.data.count
        ranks = range(1, min(rows, cols, self.rank or rows) + 1)
        most = max(sum(freedom((rows, cols), rank) < count for rank in ranks), 1)
        thorough = solver.has_few_per_line and count < _SMALL
        best = Iterate(solver.model(), 1.0, searching=True)
        best = replace(best, heldout_rmse=(least := training.score(best.model)))
        goal, failures = self._goal(training), 0
        for _ in range(2 * most):  # pruning could otherwise undo growth for ever
            if (
                solver.size <= goal
                or solver.rank >= most
                or (failures >= _PATIENCE and not thorough)
            ):
                break
            before = solver.size
            solver.grow(most)
            for _ in _steps(solver, goal):
                if training.search_is_overdue():
                    break
            error = training.score(model := solver.model())
            yield (
                latest := Iterate(
                    model, solver.size / training.norm, heldout_rmse=error, searching=True
                )
            )
            failures += 1
            if error < _GAIN * least or solver.size <= goal:
                best, least, failures = latest, error, 0
            if training.search_is_overdue() or self._is_hopeless(training, before, solver.size):
                break
        solver.reset(training.start(best.model))
        rank, loose = solver.rank, _shed_spare_rank(solver, goal)
        if solver.rank < rank:
            error, residual = training.score(solver.model()), solver.size / training.norm
            best = replace(best, model=solver.model(), residual=residual, heldout_rmse=error)
        return replace(best, loose=loose and not _is_proven(training, best.heldout_rmse))


def _is_proven(training: Problem, heldout_rmse: float | None) -> bool:
    """Whether many held-out entries are met exactly. Weakly determined rows only look loose."""
    many = training.held_out is not None and training.held_out.count >= _ENOUGH_TO_PROVE
    return many and (heldout_rmse or 0) / training.typical_size < training.rounding**0.5


def _is_overfitted(training: Problem, iterate: Iterate) -> bool:
    error = (iterate.heldout_rmse or 0) / training.typical_size
    return error < _CLOSE and (
        iterate.loose or error > max(_OVERFIT * iterate.residual, training.rounding**0.5)
    )


def _shed_spare_rank(solver: Newton, goal: float) -> bool:
    """Lower the rank while the fit is loose and stays as close. Returns whether it still is."""
    while solver.loose_share() > _LOOSE:
        before, size = solver.triplets, max(solver.size, goal)
        solver.reset(before.first(solver.rank - 1))
        for _ in range(_STEPS_PER_RANK * bool(solver.rank)):
            last = solver.size
            solver.advance()
            if solver.size <= goal or solver.size > 0.99 * last:
                break
        if solver.size > 1.5 * size:
            solver.reset(before)
            return True
    return False


def _steps(solver: Newton, goal: float) -> Iterator[float]:
    """Step until this rank is spent, and yield the share by which each step cuts the residual."""
    for _ in range(_STEPS_PER_RANK):
        before = solver.size
        if before > goal and solver.rank:
            solver.advance()
        # A rank too many would slow the convergence that has set in.
        if solver.size < before / 3:
            solver.prune()
        yield 1 - solver.size / before if before else 0.0
        spent = _SPENT_IF_SCARCE if solver.is_scarce(solver.rank) else _SPENT
        if solver.size <= goal or solver.size > spent * before:
            return
