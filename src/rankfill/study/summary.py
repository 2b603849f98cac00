"""Runs as ranked tables and as the sections of a page."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial

import numpy as np

from rankfill.study import plots
from rankfill.study.runs import FAILED, Run, Section, Table

_MOST_CURVES, _MOST_BOXES = 10, 40
# Errors this close count as equal, and the quicker run ranks first.
_TIE = 1.001


def grouped[K: Hashable](runs: Iterable[Run], key: Callable[[Run], K]) -> dict[K, list[Run]]:
    groups: dict[K, list[Run]] = {}
    for run in runs:
        groups.setdefault(key(run), []).append(run)
    return groups


def median(runs: Sequence[Run], name: str) -> float:
    values = [getattr(run, name) for run in runs if not run.status.startswith(FAILED)]
    return float(np.median(values)) if values else math.nan


def figure(value: float, digits: int = 3) -> str:
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if 10 ** (digits - 1) <= value < 1e7 else f"{value:.{digits}g}"


def endings(runs: Sequence[Run]) -> str:
    counts = Counter(run.status for run in runs).most_common()
    return (
        counts[0][0]
        if len(counts) == 1
        else ", ".join(f"{count} {status}" for status, count in counts)
    )


def ranked(runs: Iterable[Run]) -> list[list[Run]]:
    """The repeats of each case, by their median held-out error and then by time."""

    def merit(repeats: list[Run]) -> tuple[float, float]:
        error = median(repeats, "rmse")
        step = round(math.log(max(error, 1e-300), _TIE)) if math.isfinite(error) else math.inf
        return step, median(repeats, "seconds")

    return sorted(grouped(runs, lambda run: run.label).values(), key=merit)


def ranking(runs: Iterable[Run]) -> Table:
    table = [
        [
            "method",
            "settings",
            "svd",
            "held-out RMSE",
            "all-cell RMSE",
            "residual",
            "rank",
            "seconds",
            "ended",
        ]
    ]
    for repeats in ranked(runs):
        errors = [figure(median(repeats, name), 4) for name in ("rmse", "all_rmse")]
        others = [figure(median(repeats, name)) for name in ("residual", "rank", "seconds")]
        table.append(
            [
                repeats[0].method,
                repeats[0].settings,
                repeats[0].svd,
                *errors,
                *others,
                endings(repeats),
            ]
        )
    return table


def _by_engine(runs: Sequence[Run]) -> list[Table]:
    """Where several settings ran on several engines: the time of each engine's whole sweep."""
    sweeps = grouped((run for run in runs if run.svd), lambda run: (run.method, run.svd))
    cases = {key: ranked(own) for key, own in sweeps.items()}
    if len({engine for _, engine in cases}) < 2 or max(map(len, cases.values())) < 2:
        return []
    table = [["method", "svd", "settings tried", "seconds for all", "best held-out RMSE", "ended"]]
    for key, own in cases.items():
        total = sum(median(repeats, "seconds") for repeats in own)
        table.append(
            [
                *key,
                str(len(own)),
                figure(total),
                figure(median(own[0], "rmse"), 4),
                endings(sweeps[key]),
            ]
        )
    return [table]


def _typical(repeats: Sequence[Run]) -> Run:
    return sorted(repeats, key=lambda run: run.rmse)[(len(repeats) - 1) // 2]


def section(title: str, texts: Sequence[str], runs: Sequence[Run]) -> Section:
    """For the runs on one problem."""
    scored = [run for run in runs if math.isfinite(run.rmse)]
    order, best = [run.label for run in scored], ranked(scored)
    shown = [_typical(repeats) for repeats in best]
    if len(shown) > _MOST_CURVES:
        shown = [own[0] for own in grouped(shown, lambda run: (run.method, run.svd)).values()]
    shown = sorted(shown[:_MOST_CURVES], key=lambda run: order.index(run.label))
    boxes = sorted(best[:_MOST_BOXES], key=lambda repeats: order.index(repeats[0].label))
    drawn = [partial(plots.curves, shown, len(best)), partial(plots.boxes, boxes, len(best))]
    return Section(title, texts, [*_by_engine(runs), ranking(runs)], drawn if scored else [])
