"""NIHT's rank: raise it while the held-out error falls, each rank starting from the last."""

from collections.abc import Generator
from dataclasses import replace

from rankfill.completion.hard_threshold import HardThreshold
from rankfill.completion.method import Iterate
from rankfill.completion.problem import Problem
from rankfill.completion.tape import step
from rankfill.core.factors import Triplets
from rankfill.linalg.engines import Randomized, make_engine

_STEPS_PER_RANK = 200
# A rank has shown what it can do once the residual falls more slowly than this.
_SLOW = 0.01
# A higher rank must lower the held-out error by this factor.
_GAIN = 0.998
_PATIENCE = 2


@step
def _at_steepest_drop(triplets: Triplets) -> int:
    s, lowest = triplets.s, max(1, 2 * len(triplets.s) // 3)
    return lowest + int((s[lowest:] / s[lowest - 1 : -1]).argmin())


def search_rank(
    training: Problem, svd: str | Randomized, tol: float
) -> Generator[Iterate, None, Iterate]:
    """Yield the models tried, and return the one with the best rank."""
    most, engine = min(training.data.shape), make_engine(svd, training.rng)

    def fit(rank: int, start: Triplets) -> tuple[Iterate, float]:
        solver = HardThreshold(training, engine, "conjugate", True, rank, start)
        for _ in range(_STEPS_PER_RANK):
            solver.advance()
            done = solver.relative_residual <= tol or training.search_is_overdue()
            if done or solver.pace() < _SLOW:
                break
        model, residual = solver.model(), solver.relative_residual
        error = training.score(model)
        return Iterate(model, residual, heldout_rmse=error, searching=True), error

    best, least = latest, _ = fit(1, training.start())
    yield best
    failures = 0
    while failures < _PATIENCE and latest.residual > tol and latest.model.rank < most:
        if training.search_is_overdue():
            return best
        rank = latest.model.rank
        latest, error = fit(min(rank + max(1, rank // 3), most), training.start(latest.model))
        yield latest
        failures += 1
        if error < _GAIN * least:
            best, least, failures = latest, error, 0

    # The last stride may have passed the true rank: cut where the values drop most, and compare.
    while best.model.rank > 1 and not training.search_is_overdue():
        start = training.start(best.model)
        latest, error = fit(_at_steepest_drop(start), start)
        yield latest
        if _GAIN * error > least and latest.residual > tol:
            break
        best, least = latest, error
    return replace(best, heldout_rmse=least)
