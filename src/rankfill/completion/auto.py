"""The default: tell exact low rank from noisy ratings and tables, and run the method that suits."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, ClassVar, NamedTuple

from rankfill.completion import driver
from rankfill.completion.bayes import Bayes
from rankfill.completion.driver import Observer, Outcome, Status
from rankfill.completion.gauss_newton import GaussNewton
from rankfill.completion.method import Iterate, Method, Settings
from rankfill.completion.newton_step import freedom
from rankfill.completion.problem import Problem
from rankfill.completion.scaling import resolve_sides
from rankfill.completion.survey import Survey
from rankfill.completion.svt import SVT

# Shares of the baseline's held-out error. Under the first, the data counts as nearly exact. Under
# the second, it may be exact in a way that draws are slow to reach.
_NEARLY_EXACT, _SUSPICIOUS = 0.03, 0.15
# Bayes spans any rank that this few columns can show, and does so quickly.
_NARROW = 64
# Rivals differ by tens of percent on tables, and by tenths on ratings.
_TABLE_TOL = 0.02
# Above this share of the baseline's error, a low rank has found next to nothing.
_FRUITLESS = 0.97
_STOPPED = (Status.INTERRUPTED, Status.CALLBACK)


@dataclass(frozen=True)
class Auto(Settings):
    """`rank` is a cap, and `tol` and `max_iter` go to the method that is chosen."""

    name: ClassVar[str] = "auto"
    takes_weights: ClassVar[bool] = True
    takes_features: ClassVar[bool] = True


class Choice(NamedTuple):
    method: Method
    problem: Problem
    outcome: Outcome
    reason: str | None = None
    # In the problem's units.
    bounds: tuple[float, float] | None = None


@dataclass(frozen=True)
class _Trial(GaussNewton):
    """Ends without a fit unless the data is exact, or its held-out error is under `hurdle`."""

    hurdle: float = _NEARLY_EXACT
    hasty: bool = False

    def searches(self) -> bool:
        return True

    def _is_hopeless(self, training: Problem, before: float, after: float) -> bool:
        return self.hasty and after > before / 3

    def _is_promising(self, training: Problem, chosen: Iterate) -> bool:
        baseline, data = training.score(training.baseline), training.data
        rms = training.typical_size
        close = chosen.residual * rms <= training.rounding**0.6 * min(baseline, rms)
        # Only a fit with fewer unknowns than entries proves anything by meeting them.
        proven = freedom(data.shape, chosen.model.rank) < 0.95 * data.count and close
        return not chosen.loose and (proven or (chosen.heldout_rmse or 0) < self.hurdle * baseline)


@dataclass(frozen=True)
class _HighRank(SVT):
    """Ends without a fit unless its held-out error is under `hurdle`."""

    hurdle: float = 0.0

    def searches(self) -> bool:
        return True

    def iterate(self, problem: Problem) -> Iterator[Iterate]:
        training = problem.training
        for trial in islice(super().iterate(training), 100):
            yield replace(trial, searching=True)
            if trial.converged:
                break
        if (error := training.score(trial.model)) < self.hurdle:
            for final in super().iterate(problem):
                yield replace(final, heldout_rmse=error, trial=trial.model)


def _may_have_high_rank(problem: Problem) -> bool:
    """Whether there are entries enough to show one, and few enough cells to fit one quickly."""
    shape = problem.data.shape
    return problem.density >= 0.4 and min(shape) > _NARROW and math.prod(shape) <= 2**22


def _try_high_rank(
    settings: Settings, problem: Problem, rival: Iterate, observe: Observer
) -> Choice:
    """The exact fit of small norm gains a little from many weak directions, which Bayes drops."""
    training = problem.training
    assert training.held_out is not None
    # Near σ₁ of pure noise. A larger threshold overfits, and a smaller one predicts zero.
    tau = 0.85 * sum(map(math.sqrt, problem.data.shape)) * problem.typical_size
    method = SVT(tau, tol=settings.tol or 1e-2, max_iter=settings.max_iter)
    # It must win by more than chance would let it.
    margin = 0.2 / max(training.held_out.count, 1) ** 0.5
    hurdle = training.score(rival.trial or rival.model) * (1 - margin)
    outcome = driver.run(_HighRank(**vars(method), hurdle=hurdle), problem, observe)
    return Choice(method, problem, outcome, "no low rank fits, and a high one does a little better")


def run(
    settings: Settings,
    problem: Problem,
    center: str | bool | None,
    scale: str | bool | None,
    observe: Observer,
) -> Choice:
    survey, data = Survey.of(problem.data), problem.data
    shared: dict[str, Any] = vars(settings)
    sides = resolve_sides(
        True if center is None else center, survey.scale if scale is None else scale
    )
    noisy = replace(problem, center=sides[0], scale=sides[1], joint_offsets=True, init=None)
    sides = resolve_sides(center, noisy.scale)
    exact = replace(problem, center=sides[0], scale=sides[1])
    if exact.scale:
        exact = replace(exact, yardstick=noisy.scaling)

    def try_exact(form: Problem, hurdle: float, hasty: bool) -> Choice:
        outcome = driver.run(_Trial(hurdle=hurdle, hasty=hasty, **shared), form, observe)
        reason = "the entries fit a low rank exactly, or nearly so"
        method = GaussNewton(**{**shared, "rank": max(outcome.iterate.model.rank, 1)})
        return Choice(method, form, outcome, reason, survey.rating_scale)

    plain = problem.weights is None and problem.row_features is problem.col_features is None
    hasty = min(data.shape) <= _NARROW
    if plain and not survey.rating_scale:
        first = try_exact(exact, _NEARLY_EXACT, hasty)
        if first.outcome.history or first.outcome.status in _STOPPED:
            return first

    bayes = Bayes(**shared)
    if survey.is_table:
        bayes = replace(bayes, pattern=0, tol=bayes.tolerance(_TABLE_TOL))
    outcome = driver.run(bayes, noisy, observe)
    share = (outcome.iterate.heldout_rmse or 0) / (outcome.baseline_rmse or 1.0)
    if plain and outcome.status == Status.CONVERGED and 0 < share < _SUSPICIOUS:
        if hasty or survey.rating_scale:
            second = try_exact(exact, share / 2, False)
            if second.outcome.status == Status.CONVERGED:
                return second
        # Column scales can hide weak directions. Without them, only an exact fit counts, and only
        # one that also meets the small columns.
        if exact.scale and scale is None and share < _NEARLY_EXACT:
            second = try_exact(replace(problem, center=resolve_sides(center, False)[0]), 0, False)
            is_exact, model = (
                second.outcome.status == Status.CONVERGED,
                second.outcome.iterate.model,
            )
            if is_exact and noisy.training.score(model) < 1e-3 * share:
                return second
    is_open = (
        plain and outcome.status == Status.CONVERGED and not (settings.rank or survey.rating_scale)
    )
    if is_open and share > _FRUITLESS and _may_have_high_rank(problem):
        sides = resolve_sides(
            "mean" if center is None else center, survey.is_mixed if scale is None else scale
        )
        wide = replace(problem, center=sides[0], scale=sides[1], init=None)
        third = _try_high_rank(settings, wide, outcome.iterate, observe)
        if third.outcome.status == Status.CONVERGED:
            return third
    return Choice(bayes, noisy, outcome, survey.reason, survey.rating_scale)
