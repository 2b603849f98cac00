"""Run one case, with scoring and compiling off the clock."""

import math
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numba.core.event import install_timer

from rankfill.api.complete import complete
from rankfill.api.progress import Recorder
from rankfill.api.scores import column_spreads
from rankfill.api.svds import svds
from rankfill.completion.driver import Status, Step
from rankfill.completion.survey import Survey
from rankfill.core.clock import Clock
from rankfill.core.errors import InputError, RankfillWarning
from rankfill.core.factors import Model
from rankfill.core.protocols import Array
from rankfill.generate import Sample
from rankfill.study.runs import FAILED, Case, Decomposition, Point, Run

# After the first twenty iterates, only so much later a one is scored.
_SPARSER = 1.05


class Scorer:
    """Errors are in standard deviations of their columns where those differ in units."""

    def __init__(self, sample: Sample) -> None:
        self.sample, (rows, cols) = sample, sample.observed.shape
        seen, hidden = sample.observed.matrix, sample.held_out.matrix
        self.spreads: Any = np.ones(cols)
        if sample.factors is None and Survey.of(seen).is_mixed:
            self.spreads = column_spreads(sample.observed, 1.0)
        self.truths = [seen if sample.factors is None else seen.sample(*sample.factors), hidden]
        # Held-out cells may be a sample of the hidden ones.
        self.counts = (
            seen.count,
            hidden.count if sample.factors is None else rows * cols - seen.count,
        )
        self.size = self.of_factors(np.zeros((rows, 1)), np.zeros((cols, 1)))[1]

    def _both(self, errors: list[Any]) -> tuple[float, float]:
        squares = [each.times(each).col_sums() @ self.spreads**-2 / each.count for each in errors]
        return math.sqrt(squares[1]), math.sqrt(np.average(squares, weights=self.counts))

    def of_factors(self, left: Array, right: Array) -> tuple[float, float]:
        """The RMSE on held-out cells, and on all."""
        return self._both([truth.residual(left, right) for truth in self.truths])

    def of_fit(self, fit: Any) -> tuple[float, float]:
        """As a user would get its predictions: within bounds, and the baseline's in empty lines."""
        sides = zip(self.truths, (self.sample.observed, self.sample.held_out), strict=True)
        return self._both(
            [
                truth.with_values(truth.values - fit.predict_at(cells.rows, cells.cols))
                for truth, cells in sides
            ]
        )


class _Curve(Recorder):
    def __init__(self, scorer: Scorer) -> None:
        self.scorer, self.steps, self.due = scorer, 0, 0.0
        self.points: list[Point] = []

    def record(self, step: Step, model: Model) -> None:
        self.steps += 1
        if self.steps >= self.due:
            self.due, errors = _SPARSER * self.steps, self.scorer.of_factors(*model.folded())
            self.points.append(Point(step.seconds, step.rank, step.residual, *errors))


def _complete(case: Case, scorer: Scorer, run: Run, **keywords: Any) -> Run:
    assert not isinstance(case.task, Decomposition)
    curve = _Curve(scorer)
    keywords |= {"callback": curve if case.traced else None, **case.keywords}
    fit = complete(scorer.sample.observed, case.task, **keywords)
    if fit.status == Status.INTERRUPTED:
        raise KeyboardInterrupt
    last = Point(fit.seconds, fit.rank, fit.residual, *scorer.of_fit(fit))
    return replace(
        run,
        status=str(fit.status),
        iterations=fit.n_iter,
        **last._asdict(),
        relative_error=last.all_rmse / (scorer.size or 1.0),
        curve=[*curve.points, last],
    )


def _decompose(task: Decomposition, matrix: Any, run: Run, seed: int) -> Run:
    clock = Clock()
    result = svds(matrix, task.k, method=task.svd, seed=seed)
    return replace(
        run,
        seconds=clock.seconds(),
        status=str(Status.CONVERGED) if result.converged else "not converged",
        iterations=result.n_iter,
        rank=task.k,
        residual=float(result.residuals.max() / result.s[0]),
    )


def measure(case: Case, problem: Any, time_limit: float, seed: int) -> Run:
    """`problem` is a `Scorer`, or the matrix of a decomposition."""
    task = case.task
    method, engine = (
        "svd" if isinstance(task, Decomposition) else task.name,
        getattr(task, "svd", ""),
    )
    names = (
        case.experiment,
        case.source.name,
        method,
        engine if isinstance(engine, str) else "randomized",
    )
    blank = Run(*names, case.settings, case.repeat, FAILED, notes=case.notes)
    for _ in range(2):
        compiling: list[float] = []
        with (
            warnings.catch_warnings(action="ignore", category=RankfillWarning),
            np.errstate(all="ignore"),
            install_timer("numba:compiler_lock", compiling.append),
        ):
            try:
                if isinstance(task, Decomposition):
                    run = _decompose(task, problem, blank, seed)
                else:
                    run = _complete(case, problem, blank, time_limit=time_limit, seed=seed)
            except (InputError, ArithmeticError, MemoryError, np.linalg.LinAlgError) as error:
                return replace(blank, status=f"{FAILED}: {str(error) or 'out of memory'}")
        # A run that had to load or compile a kernel is repeated.
        if not any(compiling):
            break
    return run
