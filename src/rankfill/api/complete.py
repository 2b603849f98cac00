"""`complete`: fill in the missing entries of a matrix."""

import math
import os
import warnings
import zlib
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from rankfill.api import capacity, options
from rankfill.api.devices import Device, pick_device, to_host
from rankfill.api.diagnosis import (
    fit_warnings,
    long_frame_warnings,
    pattern_warnings,
    weight_warnings,
)
from rankfill.api.entries import Entries
from rankfill.api.fit import Fit
from rankfill.api.inputs import read_source
from rankfill.api.new_rows import RowRule
from rankfill.api.predictor import Predictor
from rankfill.api.progress import Recorder, progress_line
from rankfill.api.side_features import SideFeatures
from rankfill.completion import auto, driver
from rankfill.completion.driver import Observer, Status, Step
from rankfill.completion.method import Method, Settings
from rankfill.completion.posterior import Posterior
from rankfill.completion.problem import Problem
from rankfill.completion.scaling import SIDES, Sides, resolve_sides
from rankfill.completion.survey import Survey
from rankfill.core import threads as pool
from rankfill.core.arrays import on_host
from rankfill.core.clock import Clock
from rankfill.core.errors import (
    ConvergenceWarning,
    DataWarning,
    InputError,
    check_count,
    check_positive,
    check_rank,
)
from rankfill.core.factors import Model
from rankfill.core.protocols import Array

_ADVICE = {
    Status.MAX_ITER: "Raise max_iter or tol.",
    Status.TIME_LIMIT: "Allow more time, or lower the rank.",
    Status.DIVERGED: "This is its best iterate. Leave the step at its default, or shorten it.",
    Status.INTERRUPTED: "This is its best iterate.",
}


def complete(
    data: Any,
    method: str | Settings = "auto",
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
    row_features: Any = None,
    col_features: Any = None,
    duplicates: str | None = None,
    init: Fit | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    checkpoint_every: float = 60,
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
    method: "auto", "bayes", "gauss-newton", "als", "soft-impute", "niht" or "svt", or a settings
        object such as `SVT()`. Its settings may also be given here: `complete(data, "als", lam=9)`.
    center, scale: False, True, "rows", "columns" or "both"; `center` may also be "mean".
    bounds: (lowest, highest) for predictions.
    validation: a share of the entries to hold out, or held-out data like `data`.
    weights: a matrix like `data`, for "als", "bayes" and "auto".
    row_features, col_features: numbers with one row for each, for "bayes" and "auto".
    duplicates: "mean" or "last", for a sparse matrix that gives a cell twice.
    init: an earlier fit to start from.
    checkpoint: a file that is renewed every `checkpoint_every` seconds. If it exists, the same
        call goes on from there, to the same result.
    device: "cpu" or "cuda"; by default, where `data` is.
    callback: called with each `Step`; returning True ends the run.
    """
    clock = Clock()
    chosen = options.resolve_method(
        method, {"rank": rank, "tol": tol, "max_iter": max_iter, **settings}
    )
    limits = options.check_bounds(bounds)
    place = pick_device(device, data)
    if getattr(chosen, "svd", None) == "arpack":
        place.refuse_on_gpu("ARPACK")
    check_positive("time_limit", time_limit)
    check_positive("checkpoint_every", checkpoint_every, or_zero=True)
    if checkpoint is not None:
        place.refuse_on_gpu("A fit with checkpoints")
    check_count("seed", seed, least=0)
    check_count("threads", threads)

    informed = Sides(row_features is not None, col_features is not None)
    if any(informed) and not chosen.takes_features:
        raise InputError(f"The method {chosen.name!r} takes no features. Use 'bayes'.")

    with pool.using(threads), place.running(), progress_line(progress) as show:
        source = read_source(data, duplicates)
        entries, row_encoding = source.entries, None
        if entries.is_on_cluster:
            capacity.check_cluster_job(chosen, weights, validation, place, checkpoint is not None)
        capacity.check_memory(entries, chosen)
        problem = _problem(entries, chosen, validation, weights, init, seed, place)
        problem = replace(problem, time_limit=time_limit or math.inf, clock=clock)
        if informed.rows:
            row_encoding, values = SideFeatures.fit(row_features, entries.row_labels)
            problem = replace(problem, row_features=place.put(values))
        if informed.cols:
            values = SideFeatures.fit(col_features, entries.col_labels)[1]
            problem = replace(problem, col_features=place.put(values))

        unit, keeper = problem.unit, None
        if checkpoint is not None:
            from rankfill.files.checkpoint import Checkpoint

            run = _fingerprint(problem, chosen, center, scale)
            keeper = Checkpoint(Path(checkpoint), run, checkpoint_every, clock)

        def observe(step: Step, model: Model) -> bool:
            show(step)
            if keeper:
                keeper.write_if_due()
            if isinstance(callback, Recorder):
                with clock.paused():
                    callback.record(step, model.times(unit))
            return callback is not None and bool(callback(step))

        # A diverging run may overflow before the driver sees it.
        with (
            np.errstate(over="ignore", invalid="ignore"),
            keeper.tape.running() if keeper else nullcontext(),
        ):
            choice = _run(chosen, problem, center, scale, observe)
        problem, outcome, last = choice.problem, choice.outcome, choice.outcome.iterate
        model = last.model.moved(_kept)
        posterior = last.state.moved(_kept) if isinstance(last.state, Posterior) else None
        notes = pattern_warnings(entries, informed) + fit_warnings(entries, choice)
        notes += long_frame_warnings(entries, source.other_columns)

    found: list[Warning] = [DataWarning(text) for text in notes]
    if advice := _ADVICE.get(outcome.status):
        found.append(ConvergenceWarning(f"The fit did not converge: {outcome.status}. {advice}"))
    for warning in found:
        warnings.warn(warning, stacklevel=2)
    if limits is None and choice.bounds:
        limits = choice.bounds[0] * problem.unit, choice.bounds[1] * problem.unit
    by_column = SIDES[problem.scale].cols
    again: dict[str, Any] = {"center": problem.center, "scale": problem.scale, "seed": seed}
    again |= {"weights": to_host(weights), "device": "cuda" if place.is_gpu else None}
    return Fit(
        source=source,
        predictor=Predictor(model, entries.matrix, problem.unit, limits, by_column, informed),
        method=choice.method.name,
        settings=last.settings,
        reason=choice.reason,
        center=problem.center,
        scale=problem.scale,
        status=outcome.status,
        history=outcome.history,
        search=outcome.search,
        residual=last.residual,
        objective=last.objective,
        gap=last.gap,
        heldout_rmse=last.heldout_rmse,
        baseline_rmse=outcome.baseline_rmse,
        seconds=clock.seconds(),
        warnings=[str(warning) for warning in found],
        posterior=posterior,
        errors=outcome.errors,
        rule=RowRule.of(problem, last, row_encoding),
        score_again=partial(complete, entries, choice.method, validation=0.1, **again),
    )


def _fingerprint(problem: Problem, *settings: object) -> str:
    matrices: list[Any] = [problem.data, problem.weights, problem.held_out]
    arrays = [
        problem.row_features,
        problem.col_features,
        *(problem.init.folded() if problem.init else ()),
    ]
    sums = [each and each.checksum() for each in matrices]
    sums += [None if each is None else zlib.crc32(each.tobytes()) for each in arrays]
    plain = (
        problem.data.shape,
        problem.unit,
        problem.seed,
        problem.held_out_share,
        problem.time_limit,
    )
    return repr((*settings, *plain, sums))


def _kept(array: Array) -> Array:
    """In the one memory order, so that a fit and its saved copy round alike."""
    return np.ascontiguousarray(on_host(array))


def _run(
    settings: Settings,
    problem: Problem,
    center: str | bool | None,
    scale: str | bool | None,
    observe: Observer,
) -> auto.Choice:
    if not isinstance(settings, Method):
        return auto.run(settings, problem, center, scale, observe)
    if scale is None and settings.needs_one_unit and getattr(settings, "lam", None) is None:
        scale = Survey.of(problem.data).is_mixed
    center, scale = resolve_sides(settings.fits_offsets if center is None else center, scale)
    problem = replace(problem, center=center, scale=scale, joint_offsets=settings.fits_offsets)
    return auto.Choice(settings, problem, driver.run(settings, problem, observe))


def _problem(
    entries: Entries,
    method: Settings,
    validation: Any,
    weights: Any,
    init: Fit | None,
    seed: int,
    device: Device,
) -> Problem:
    if not len(entries):
        raise InputError("Nothing is observed: every cell is missing, so there is nothing to fit.")
    check_rank(method.rank, entries.shape)
    matrix, weighted = entries.matrix, None
    if weights is not None:
        if not method.takes_weights:
            raise InputError(f"The method {method.name!r} takes no weights. Use 'als'.")
        weighted = options.weight_entries(weights, entries)
        counted = weighted.values > 0
        matrix, weighted = matrix.select(counted), weighted.select(counted)
        for text in weight_warnings(entries, matrix):
            warnings.warn(text, DataWarning, stacklevel=3)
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
