"""Choose the penalty and the rank on held-out entries, along a warm-started path."""

import math
from collections.abc import Generator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from rankfill.completion.alternating import Alternating
from rankfill.completion.descent import descend
from rankfill.completion.method import Iterate
from rankfill.completion.problem import Problem
from rankfill.completion.tape import step
from rankfill.core.factors import Model, Triplets
from rankfill.linalg.engines import spectral_norm

DEFAULT_RANK = 32
_SWEEPS_PER_PENALTY = 30
_PATIENCE = 2
# A smaller penalty, and a doubled rank, must lower the held-out error by these factors.
_PENALTY_GAIN, _RANK_GAIN = 0.999, 0.99


class Choice(NamedTuple):
    """`lam` is ready for the fit on all entries."""

    lam: float
    rank: int
    start: Model
    heldout_rmse: float


class _Point(NamedTuple):
    error: float
    lam: float
    most_rank: int
    model: Model


@step
def _top(solver: Alternating) -> float:
    return spectral_norm(solver.residual(), solver.problem.rng, 1e-2)


def search_penalty(problem: Problem, most_rank: int | None) -> Generator[Iterate, None, Choice]:
    """Yield the models tried. Without `most_rank`, the rank is chosen too."""
    training, full_rank = problem.training, min(problem.data.shape)
    if not training.norm:
        return Choice(problem.norm, 0, training.baseline, training.score(training.baseline))
    solver = Alternating(training, Triplets.none(training.data))
    top = _top(solver) or training.norm
    least_lam = top * training.rounding**0.6
    cap = most_rank or min(DEFAULT_RANK, full_rank)
    best = _Point(training.score(solver.model()), top, cap, solver.model())
    best = yield from _follow(solver, best, least_lam, may_cut=most_rank is None)

    while most_rank is None and best.model.rank == best.most_rank < full_rank:
        wider = best._replace(most_rank=min(2 * best.most_rank, full_rank))
        wider = yield from _follow(solver, wider, least_lam, may_cut=True)
        if wider.error > _RANK_GAIN * best.error:
            break
        best = wider

    # The penalty that matches the noise grows as the root of the number of entries.
    lam = best.lam * (problem.data.count / training.data.count) ** 0.5
    return Choice(lam, most_rank or best.model.rank, best.model, best.error)


def _follow(
    solver: Alternating, best: _Point, least_lam: float, may_cut: bool
) -> Generator[Iterate, None, _Point]:
    """Lower the penalty from `best` for as long as that helps."""
    training, lam, cap = solver.problem, best.lam, best.most_rank
    solver.resume(best.model, cap)
    ratio, failures, previous = 0.7, 0, math.inf
    while failures < _PATIENCE and lam > least_lam and not training.search_is_overdue():
        lam *= ratio
        for iterate in islice(descend(solver, lam, cap, 1e-3), _SWEEPS_PER_PENALTY):
            if iterate.converged or training.search_is_overdue():
                break
        rank = len(solver.triplets().s)  # which also puts the columns in order
        ranks = sorted({rank, *(range(1, rank) if may_cut else [])}, reverse=True)
        errors = training.scores_by_rank(solver.model(), ranks)
        yield replace(iterate, heldout_rmse=errors[0], searching=True)

        error, best_rank = min(zip(errors, ranks, strict=True))
        if best_rank < rank and error < min(_PENALTY_GAIN * errors[0], best.error):
            cap = best_rank
            solver.reset(solver.triplets().first(cap))
        else:
            error = errors[0]
        # Until the factors take hold, a flat error says nothing.
        waiting = rank == 0 or (error < best.error and best.model.rank < rank <= 2)
        failures = 0 if waiting or error < _PENALTY_GAIN * best.error else failures + 1
        # An error that falls with the penalty is all bias: the data is exact so far.
        ratio = max(ratio**2, 0.2) if error < previous * ratio**0.6 < math.inf else 0.7
        previous = error
        if error < best.error:
            best = _Point(error, lam, cap, solver.model())
    return best
