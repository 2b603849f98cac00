"""Experiments A to F of Andersson, Fernstedt and Gustafsson (Chalmers and Gothenburg, 2025)."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from rankfill import generate
from rankfill.api.activity import most_active
from rankfill.api.entries import Entries
from rankfill.api.inputs import read_source
from rankfill.completion.auto import Auto
from rankfill.completion.method import Settings
from rankfill.completion.niht import NIHT
from rankfill.completion.svt import SVT
from rankfill.linalg.engines import Randomized
from rankfill.study import summary
from rankfill.study.grid import digest_of
from rankfill.study.runs import Case, Run, Section, Source, Study

type Tasks = Iterator[tuple[Settings, str]]

ENGINES = ("gesvd", "gesdd", "arpack", "randomized", "auto")
# Each experiment's question, and what the thesis found.
_TEXTS = {
    "A": (
        "the step",
        "NIHT's mu3 is the worst and mu1 slightly the best. SVT's delta matters little.",
    ),
    "B": ("SVT's threshold", "The error is least near tau = 3√n, and the rank falls as tau grows."),
    "C": ("NIHT's rank", "The true rank is best, and too low a rank is worse than too high a one."),
    "D": (
        "SVT's engine",
        "LAPACK wins when small, and ARPACK is slow at a high rank. The randomized SVD "
        "diverged at n = 1,000 until delta · p = 0.1 and tau = 0.2n.",
    ),
    "E": ("NIHT's engine, over a sweep of ranks", "gesdd and the randomized SVD win when large."),
    "F": ("ratings", "SVT beats NIHT in error and in time, and damping steadies NIHT."),
}
_BEYOND = "rank n/2"
_CAVEAT = (
    "No method can recover this matrix: rank n/2 has 0.75n² degrees of freedom, and fewer "
    "cells are "
    "observed. Predicting zero has an RMSE of about 0.95. The next section has a recoverable one."
)


def _published_niht(rank: int, **settings: Any) -> NIHT:
    return NIHT(rank=rank, safeguard=False, tol=1e-4, **settings)


def _steps(size: int, rank: int, share: float) -> Tasks:
    for rule in ("mu1", "mu2", "mu3"):
        yield _published_niht(rank, step=rule, max_iter=100), f"step={rule}"
    for step in (1, 1.25, 1.5, 1.75, 2):
        yield SVT(30, step / share, max_iter=100), f"delta={step}/p"


def _thresholds(size: int, rank: int, share: float) -> Tasks:
    for factor in (0.3, 1, 3, 10, 30, 100):
        yield SVT(factor * size**0.5, 1.2 / share, tol=1e-2, max_iter=100), f"tau={factor}√n"


def _ranks(size: int, rank: int, share: float) -> Tasks:
    for tried in sorted({max(round(factor * rank), 1) for factor in (0.2, 0.6, 1, 1.4, 1.8)}):
        yield _published_niht(tried, max_iter=100), f"rank={tried}"


def _svt_engines(size: int, rank: int, share: float) -> Tasks:
    step, factor, most = {10: (0.6, 3, 40), 100: (1, 3, 70)}.get(size, (1.2, 5, 100))
    for engine in ENGINES:
        yield SVT(factor * size, step / share, svd=engine, max_iter=most), ""
    if size > 100:
        yield SVT(0.2 * size, 0.1 / share, svd="randomized", max_iter=most), "delta=0.1/p tau=0.2n"


def _niht_engines(size: int, rank: int, share: float) -> Tasks:
    for engine in ENGINES:
        svd = Randomized(oversampling=2, power_steps=1) if engine == "randomized" else engine
        for tried in sorted({max(rank // 5, 1), max(rank // 2, 1), rank}):
            yield (
                _published_niht(tried, svd=svd, max_iter=50 if size > 100 else 30),
                f"rank={tried}",
            )


def _on_matrices(
    letter: str, tasks: Callable[[int, int, float], Tasks], share: float, sizes: dict[int, int]
) -> Iterator[Case]:
    """`sizes` gives the repeats at each."""
    for size, repeats in sizes.items():
        for rank, name in ((size // 2, _BEYOND), (size // 10, "rank n/10")):

            def make(seed: int, size: int = size, rank: int = rank) -> generate.Sample:
                return generate.thesis(size, rank, observed=share, seed=seed)

            source = Source(f"n = {size:,}, {name}", make)
            for repeat in range(repeats):
                for task, words in (*tasks(size, rank, share), (Auto(), "")):
                    yield Case(letter, source, task, words, repeat)


def _on_ratings(entries: Entries, noun: str, ranks: Sequence[int], repeats: int) -> Iterator[Case]:
    """Going from 28% to 64% missing, as the thesis did, hides half of the entries."""
    entries = most_active(entries, 100, None, drop_empty=True)[0]
    (rows, cols), name = (
        entries.shape,
        "{}, the most active {:,} x {:,}".format(noun, *entries.shape),
    )
    source = Source(name, lambda seed: generate.hide(entries, 0.5, seed=seed), digest_of(entries))
    # The thesis's step, 0.6/p, was 1.67. On sparser ratings that is past the stable limit of 2.
    tau, delta = 3.3 * (rows * cols) ** 0.5, 0.6 / max(len(entries) / 2 / (rows * cols), 0.36)
    tasks: list[tuple[Settings, str]] = [
        (SVT(tau, delta, svd=engine, max_iter=40), "") for engine in ENGINES
    ]
    stops = {"stop_on_rise": 2, "stop_on_plateau": 5, "max_iter": 50}
    tasks += [
        (
            _published_niht(rank, svd=engine, damping=damped, **stops),
            f"rank={rank}{' damped' * damped}",
        )
        for damped in (False, True)
        for engine in ENGINES
        for rank in ranks
        if rank <= min(rows, cols)
    ]
    for repeat in range(repeats):
        for task, words in (*tasks, (Auto(), "")):
            yield Case("F", source, task, words, repeat)


def _sections(runs: Sequence[Run]) -> list[Section]:
    sections = []
    for (letter, problem), own in summary.grouped(
        runs, lambda run: (run.experiment, run.problem)
    ).items():
        topic, finding = _TEXTS[letter]
        texts = [f"The thesis found: {finding}", *[_CAVEAT] * problem.endswith(_BEYOND)]
        sections.append(
            summary.section(f"{letter}. {topic[0].upper()}{topic[1:]}: {problem}", texts, own)
        )
    return sections


def plan(data: Any, full: bool, repeats: int | None) -> Study:
    usual = repeats or (10 if full else 3)
    sizes = {10: usual, 100: usual} | ({1000: usual} if full else {})
    timed = sizes | ({1000: repeats or 3} if full else {})
    noun = "generated ratings" if data is None else "your ratings"
    ratings = (
        generate.ratings((1000, 1500), observed=0.07).observed
        if data is None
        else read_source(data).entries
    )
    ranks = (1, 3, 5, 7, 10, 20, 50, 75, 90) if full else (1, 3, 10, 50)
    cases = [
        *_on_matrices("A", _steps, 0.5, {100: usual}),
        *_on_matrices("B", _thresholds, 0.6, sizes),
        *_on_matrices("C", _ranks, 0.6, sizes),
        *_on_matrices("D", _svt_engines, 0.5, timed),
        *_on_matrices("E", _niht_engines, 0.5, timed),
        *_on_ratings(ratings, noun, ranks, repeats or (3 if full else 1)),
    ]
    introduction = (
        "The experiments of Andersson, Fernstedt and Gustafsson (2025) on SVT and NIHT, with auto "
        f"beside them. F is on {noun}. The thesis's RMSE is the all-cell one, which flatters."
    )
    return Study(
        "The thesis's study" + ", at the quick size" * (not full), introduction, cases, _sections
    )
