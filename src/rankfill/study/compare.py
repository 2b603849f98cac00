"""`compare`: how the method, its settings and its SVD engine affect accuracy and time."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from rankfill.api.progress import progress_bar
from rankfill.completion.method import Settings
from rankfill.core import threads as pool
from rankfill.core.errors import InputError, check_choice, check_count, check_positive
from rankfill.generate import Sample
from rankfill.study import decompositions, grid, papers, thesis
from rankfill.study.comparison import Comparison
from rankfill.study.journal import Journal
from rankfill.study.measure import Scorer, measure
from rankfill.study.runs import Run, Study

STUDIES = ("thesis", "papers", "svd")


def compare(
    data: Any = None,
    methods: Sequence[str | Settings] | None = None,
    *,
    svd: Sequence[str] | None = None,
    params: Mapping[str, Any] | None = None,
    repeats: int | None = None,
    hide: float = 0.2,
    study: str | None = None,
    full: bool = False,
    time_limit: float | None = None,
    journal: str | os.PathLike[str] | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = False,
) -> Comparison:
    """Run every combination of methods, engines and parameter values, and score it on hidden cells.

    data: as for `complete`, and then the share `hide` of it is hidden anew for each repeat. Or a
        `Sample` from `rankfill.generate`, or a function that makes one from the keyword `seed`.
    methods: names or settings objects. svd: engines, for the methods that have one.
    params: lists of values, as in {"rank": [2, 5], "svt.tau": [100, 300]}.
    study: "thesis", "papers" or "svd" in place of such a grid, at the `full` size or a quick one.
    time_limit: the seconds for each run; 60 by default, or 600 at the full size.
    journal: a file that keeps each finished run. With it, the same call goes on where it stopped.
    """
    check_choice("study", study, (None, *STUDIES))
    check_count("repeats", repeats)
    check_count("threads", threads)
    check_count("seed", seed, least=0)
    check_positive("time_limit", time_limit)
    if study and (methods or svd or params):
        raise InputError(f"The study {study!r} sets its own methods, engines and parameters.")
    if study in ("papers", "svd") and data is not None:
        raise InputError(f"The study {study!r} generates its own matrices. Leave out the data.")
    if full and not study:
        raise InputError(f"`full` is a size of a study. Name one of {', '.join(STUDIES)}.")
    limit = time_limit or (600 if full else 60)
    with pool.using(threads):
        if study is None:
            plan = grid.plan(data, methods, svd, params or {}, repeats or 3, hide, seed)
        elif study == "thesis":
            plan = thesis.plan(data, full, repeats)
        else:
            plan = (papers.plan if study == "papers" else decompositions.plan)(full, repeats)
        kept = Journal(None if journal is None else Path(journal), limit, seed, threads)
        with progress_bar(progress, "runs") as report:
            return Comparison(_run(plan, kept, limit, seed, report), plan)


def _run(
    study: Study, journal: Journal, limit: float, seed: int, report: Callable[[int, int], None]
) -> list[Run]:
    import scipy.sparse.linalg  # noqa: F401  or the first run on ARPACK would pay for loading it

    runs: list[Run] = []
    made, problem = None, None
    for case in study.cases:
        report(len(runs), len(study.cases))
        if (run := journal.find(case)) is None:
            if made != (case.source, case.repeat):
                made, problem = (case.source, case.repeat), case.source.make(seed + case.repeat)
                problem = Scorer(problem) if isinstance(problem, Sample) else problem
            journal.add(case, run := measure(case, problem, limit, seed + case.repeat))
        runs.append(run)
    report(len(runs), len(runs))
    return runs
