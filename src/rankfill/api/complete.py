"""`complete`: fill in the missing entries of a matrix."""

import math
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from rankfill.api import options
from rankfill.api.devices import Device, pick_device
from rankfill.api.diagnosis import pattern_warnings
from rankfill.api.entries import Entries
from rankfill.api.fit import Fit
from rankfill.api.inputs import read_source
from rankfill.api.progress import progress_line
from rankfill.completion import auto, driver
from rankfill.completion.driver import Status, Step
from rankfill.completion.method import Method
from rankfill.completion.problem import Problem
from rankfill.core import threads as pool
from rankfill.core.arrays import on_host
from rankfill.core.errors import (
    ConvergenceWarning,
    DataWarning,
    InputError,
    check_count,
    check_positive,
)

_ADVICE = {
    Status.MAX_ITER: "Raise max_iter or tol.",
    Status.TIME_LIMIT: "Allow more time, or lower the rank.",
    Status.DIVERGED: "This is its best iterate. Leave the step at its default, or shorten it.",
    Status.INTERRUPTED: "This is its best iterate.",
}


def complete(
    data: Any,
    method: str | Method = "auto",
    *,
    rank: int | None = None,
    tol: float | None = None,
    max_iter: int | None = None,
    time_limit: float | None = None,
    center: str | bool | None = None,
    scale: str | bool | None = None,
    bounds: tuple[float | None, float | None] | None = None,
    validation: Any = None,
    weights: Any = None,
    duplicates: str | None = None,
    init: Fit | None = None,
    seed: int = 0,
    threads: int | None = None,
    device: str | None = None,
    progress: bool = False,
    callback: Callable[[Step], bool | None] | None = None,
    **settings: Any,
) -> Fit:
    """Fit a low-rank model to the observed cells of `data`, which is never changed.

    data: an array with NaN, a masked array, a SciPy sparse matrix (its stored entries are the
        observed ones), a wide pandas or Polars frame, or `Entries`.
    method: "auto", "svt", "niht", "soft-impute" or "als", or a settings object such as `SVT()`.
        A method's own settings may also be given here, as in `complete(data, "als", lam=10)`.
    center, scale: False, True, "rows", "columns" or "both"; `center` may also be "mean".
    bounds: (lowest, highest) for predictions.
    validation: a share of the entries to hold out, or held-out data like `data`.
    weights: a matrix like `data`, for "als" and "auto".
    duplicates: "mean" or "last", for a sparse matrix that gives a cell twice.
    init: an earlier fit to start from.
    device: "cpu" or "cuda"; by default, where `data` is.
    callback: called with each `Step`; returning True ends the run.
    """
    started = time.perf_counter()
    chosen = options.resolve_method(
        method, {"rank": rank, "tol": tol, "max_iter": max_iter, **settings}
    )
    limits = options.check_bounds(bounds)
    place = pick_device(device, data)
    if getattr(chosen, "svd", None) == "arpack":
        place.refuse_on_gpu("ARPACK")
    check_positive("time_limit", time_limit)
    check_count("seed", seed, least=0)
    check_count("threads", threads)

    with pool.using(threads), place.running(), progress_line(progress) as show:
        source = read_source(data, duplicates)
        problem = _problem(source.entries, chosen, validation, weights, init, seed, place)
        reason = None
        if method == "auto":
            plan = auto.plan(problem.data, chosen)
            chosen, reason = plan.method, plan.reason
            scale = plan.scale if scale is None else scale
            if limits is None and plan.bounds:
                limits = plan.bounds[0] * problem.unit, plan.bounds[1] * problem.unit
        center, scale = options.resolve_sides(
            chosen.fits_offsets if center is None else center, scale
        )
        problem = replace(
            problem,
            center=center,
            scale=scale,
            joint_offsets=chosen.fits_offsets,
            time_limit=time_limit or math.inf,
            started=started,
        )

        def observe(step: Step) -> bool:
            show(step)
            return callback is not None and bool(callback(step))

        notes = [DataWarning(text) for text in pattern_warnings(source.entries)]
        # A diverging run may overflow before the driver sees it.
        with np.errstate(over="ignore", invalid="ignore"):
            outcome = driver.run(chosen, problem, observe)
        model = outcome.iterate.model.moved(on_host)

    found: list[Warning] = [*notes]
    if advice := _ADVICE.get(outcome.status):
        found.append(ConvergenceWarning(f"The fit did not converge: {outcome.status}. {advice}"))
    for warning in found:
        warnings.warn(warning, stacklevel=2)
    last = outcome.iterate
    return Fit(
        source=source,
        model=model,
        unit=problem.unit,
        method=chosen.name,
        settings=last.settings,
        reason=reason,
        center=center,
        scale=scale,
        bounds=limits,
        status=outcome.status,
        history=outcome.history,
        residual=last.residual,
        objective=last.objective,
        gap=last.gap,
        heldout_rmse=last.heldout_rmse,
        baseline_rmse=outcome.baseline_rmse,
        seconds=time.perf_counter() - started,
        warnings=[str(warning) for warning in found],
    )


def _problem(
    entries: Entries,
    method: Method,
    validation: Any,
    weights: Any,
    init: Fit | None,
    seed: int,
    device: Device,
) -> Problem:
    if not len(entries):
        raise InputError("Nothing is observed: every cell is missing, so there is nothing to fit.")
    if (method.rank or 0) > min(entries.shape):
        raise InputError(
            f"rank is {method.rank}, but a {entries.shape[0]} x {entries.shape[1]} matrix has rank "
            f"{min(entries.shape)} at the most. Lower it, or leave it out."
        )
    matrix, weighted = entries.matrix, None
    if weights is not None:
        if not method.takes_weights:
            raise InputError(f"The method {method.name!r} takes no weights. Use 'als'.")
        weighted = options.weight_entries(weights, entries)
        counted = weighted.values > 0
        matrix, weighted = matrix.select(counted), weighted.select(counted)
    held = device.hold(matrix)
    unit = options.unit_of(held.values)
    problem = Problem(held.times(1 / unit), unit, seed)
    if weighted is not None:
        problem = replace(problem, weights=held.with_values(device.put(weighted.values)))
    if init is not None:
        problem = replace(
            problem, init=options.initial_model(init, entries, unit).moved(device.put)
        )
    if isinstance(validation, Real):
        if not 0 < float(validation) < 1:
            raise InputError(f"validation must be a share between 0 and 1, not {validation!r}.")
        return replace(problem, held_out_share=float(validation))
    if validation is not None:
        held_out = device.hold(options.held_out_entries(validation, entries)).times(1 / unit)
        return replace(problem, held_out=held_out)
    return problem
