"""Run a method: budgets, history, held-out scores, Ctrl-C and divergence."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from rankfill.completion.method import Iterate, Method
from rankfill.completion.problem import Problem
from rankfill.completion.scaling import standardised, unscaled
from rankfill.completion.tape import step
from rankfill.core.factors import Model, Scaling, Triplets
from rankfill.core.protocols import Array

# A fit this much worse than predicting zero will not come back.
_DIVERGED_RESIDUAL = 1e4
_QUANTILES, _SHOWN = 1001, 2000


class Status(StrEnum):
    CONVERGED = "converged"
    PEAKED = "stopped at the best held-out error"
    MAX_ITER = "reached max_iter"
    TIME_LIMIT = "reached time_limit"
    DIVERGED = "diverged"
    INTERRUPTED = "interrupted"
    GAVE_UP = "gave up"
    CALLBACK = "stopped by the callback"


class Step(NamedTuple):
    """One line of a fit's history. `iteration` is 0 while settings are being chosen."""

    iteration: int
    seconds: float
    rank: int
    residual: float
    objective: float | None
    gap: float | None
    heldout_rmse: float | None


type Observer = Callable[[Step, Model], bool]


class Errors(NamedTuple):
    """The sizes of `count` held-out errors, in the model's standardised units."""

    count: int  # type: ignore[assignment]
    quantiles: Array
    # Some held-out values and their predictions, in the units of the held-out RMSE.
    actual: Array
    predicted: Array


@dataclass(frozen=True)
class Outcome:
    iterate: Iterate
    status: Status
    history: list[Step]
    # The steps in which settings were chosen.
    search: list[Step]
    baseline_rmse: float | None = None
    errors: Errors | None = None


def _merit(iterate: Iterate) -> tuple[bool, float]:
    """Lower is better. Any iterate of the final fit beats those of the search."""
    known = (iterate.heldout_rmse, iterate.objective, iterate.residual)
    return iterate.searching, next(value for value in known if value is not None)


def run(method: Method, problem: Problem, observe: Observer) -> Outcome:
    """`observe` sees every step with its model, and ends the run by returning True."""
    if method.watches_heldout() or (problem.held_out_share and not method.searches()):
        problem = problem.training
    elif not problem.held_out_share and (share := method.held_out_share(problem.data.count)):
        problem = replace(problem, held_out_share=share)
    zero = Iterate(problem.model(*Triplets.none(problem.data).factors()), 1.0, searching=True)
    best: Iterate | None = None
    history: list[Step] = []
    search: list[Step] = []
    hurried, flat, status = False, False, Status.GAVE_UP
    try:
        # With nothing left to fit, every relative measure would divide by zero.
        flat = problem.norm <= problem.rounding * problem.data.norm() * (not problem.scale)
        exact = replace(zero, residual=0.0, converged=True, searching=False)
        for iterate in [exact] if flat else method.iterate(problem):
            if not iterate.residual < _DIVERGED_RESIDUAL:
                status = Status.DIVERGED
                break
            if problem.held_out is not None and not iterate.searching:
                iterate = replace(iterate, heldout_rmse=problem.score(iterate.model))
            if best is None or _merit(iterate) <= _merit(best):
                best = iterate
            line = Step(
                0 if iterate.searching else len(history) + 1,
                problem.seconds(),
                iterate.model.rank,
                iterate.residual,
                iterate.objective,
                iterate.gap,
                iterate.heldout_rmse,
            )
            if iterate.searching:
                search.append(line)
                hurried = problem.search_is_overdue()
            else:
                history.append(line)
            if stop := _reason_to_stop(
                method, problem, iterate, history, observe(line, iterate.model)
            ):
                status = stop
                if status in (Status.CONVERGED, Status.MAX_ITER, Status.CALLBACK):
                    best = iterate
                break
    except KeyboardInterrupt:
        if best is None:
            raise
        status = Status.INTERRUPTED
    if hurried and status == Status.CONVERGED:  # but perhaps with the wrong settings
        status = Status.TIME_LIMIT
    last, baseline, errors = _conclude(method, problem, best or zero, status, flat)
    return Outcome(last, status, history, search, baseline, errors)


@step
def _conclude(
    method: Method, problem: Problem, best: Iterate, status: Status, flat: bool
) -> tuple[Iterate, float | None, Errors | None]:
    """The finished iterate, the baseline's held-out RMSE, and the held-out errors."""
    best = method.finish(problem, best)
    if problem.held_out is not None:
        best = replace(best, heldout_rmse=problem.score(best.model))
    if status == Status.CONVERGED and flat and best.heldout_rmse is None:
        return best, None, Errors(1, *np.zeros((3, 1)))
    if best.heldout_rmse is None or status == Status.GAVE_UP:
        return best, None, None
    training = problem.training
    model = best.model if problem.held_out is not None else best.trial or best.model
    baseline = training.score(training.baseline)
    return best, baseline, _errors(training, model, problem.scaling)


def _errors(training: Problem, model: Model, scaling: Scaling) -> Errors | None:
    if training.held_out is None or not training.held_out.count:
        return None
    errors, actual = unscaled(training.errors(model), scaling), training.held_out
    if training.scale:
        actual = standardised(actual, scaling)
    shown, missed = (
        each.some(_SHOWN) * np.float64(training.setting_unit) for each in (actual, errors)
    )
    return Errors(errors.count, errors.magnitudes(_QUANTILES), shown, shown - missed)


def _reason_to_stop(
    method: Method, problem: Problem, iterate: Iterate, history: list[Step], asked: bool
) -> Status | None:
    if not iterate.searching:
        if iterate.converged:
            return Status.CONVERGED
        if method.watches_heldout() and method.has_peaked(
            [math.inf if line.heldout_rmse is None else line.heldout_rmse for line in history]
        ):
            return Status.PEAKED
        if len(history) >= (method.max_iter or method.default_max_iter):
            return Status.MAX_ITER
    if asked:
        return Status.CALLBACK
    return Status.TIME_LIMIT if problem.is_overdue() else None
