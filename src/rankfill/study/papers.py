"""The tables of the SVT and NIHT papers, and where each method recovers a matrix."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from rankfill import generate
from rankfill.api.options import METHODS
from rankfill.completion.niht import NIHT
from rankfill.completion.svt import SVT
from rankfill.study import plots
from rankfill.study.runs import Case, Run, Section, Source, Study
from rankfill.study.summary import endings, figure, grouped, median

# Size, rank, oversampling, iterations and error (Cai, Candès and Shen, 2008 preprint).
SVT_TABLE = (
    (1_000, 10, 6, 117, 1.64e-4),
    (1_000, 50, 4, 114, 1.59e-4),
    (1_000, 100, 3, 129, 1.68e-4),
    (5_000, 10, 6, 123, 1.73e-4),
    (5_000, 50, 5, 108, 1.61e-4),
    (10_000, 10, 6, 123, 1.73e-4),
    (10_000, 50, 5, 110, 1.65e-4),
    (30_000, 10, 6, 125, 1.73e-4),
)
# Noise over signal, iterations and error, for the first of those.
_SVT_NOISE = ((0.01, 51, 0.0078), (0.1, 19, 0.072), (1, 3, 0.52))
# The largest rank recovered at sizes 200, 400 and 800, by share observed (Tanner and Wei, 2013).
NIHT_TABLE = {0.2: (9, 36, 78), 0.3: (27, 58, 119), 0.5: (52, 108, 218), 0.7: (84, 170, 343)}
_RECOVERED = 2e-3
_TOLD_THE_RANK = ("niht", "als", "gauss-newton")


def _source(size: int, rank: int, share: float, noise: float = 0.0) -> Source:
    name = f"n = {size:,}, rank {rank}, {share:.1%} observed" + f", noise {noise}" * bool(noise)
    return Source(
        name,
        lambda seed: generate.low_rank((size, size), rank, observed=share, noise=noise, seed=seed),
    )


def _svt_cases(full: bool, repeats: int) -> Iterator[Case]:
    rows = [(*row, 0.0) for row in SVT_TABLE[: None if full else 4]]
    rows += [
        (*SVT_TABLE[0][:3], iterations, error, noise) for noise, iterations, error in _SVT_NOISE
    ]
    for size, rank, oversampling, iterations, error, noise in rows:
        source = _source(size, rank, oversampling * rank * (2 * size - rank) / size**2, noise)
        task = SVT(5 * size, noise=noise * rank**0.5)
        notes = {"published_iterations": iterations, "published_error": error}
        for repeat in range(repeats):
            yield Case("SVT", source, task, "", repeat, notes=notes, traced=False)


def _niht_cases(full: bool, repeats: int) -> Iterator[Case]:
    for column, size in enumerate((200, 400, 800) if full else (200,)):
        for share, ranks in NIHT_TABLE.items():
            source, task = _source(size, ranks[column], share), NIHT(rank=ranks[column])
            for repeat in range(repeats):
                yield Case("NIHT", source, task, "", repeat, traced=False)


def _phase_cases(full: bool, repeats: int) -> Iterator[Case]:
    size, shares = (100, np.arange(1, 10) / 10) if full else (50, np.arange(1, 10, 2) / 10)
    for share in shares.tolist():
        for rank in range(2, 63, 6) if full else range(1, 27, 5):
            # Past one degree of freedom an entry nothing can recover, so nothing is run.
            if rank * (2 * size - rank) > share * size**2:
                continue
            source, notes = (
                _source(size, rank, share),
                {"size": size, "share": share, "true_rank": rank},
            )
            for repeat in range(repeats):
                for name, method in METHODS.items():
                    task = method(rank=rank if name in _TOLD_THE_RANK else None, max_iter=1000)
                    yield Case("phases", source, task, "", repeat, notes=notes, traced=False)


def _recovered(runs: Sequence[Run]) -> int:
    return sum(run.relative_error <= _RECOVERED for run in runs)


def _phase_section(runs: Sequence[Run]) -> Section:
    shares, ranks = (sorted({run.notes[name] for run in runs}) for name in ("share", "true_rank"))
    grids, size = {}, int(runs[0].notes["size"])
    table = [["largest rank always recovered", *(f"{share:.0%} observed" for share in shares)]]
    for method, own in grouped(runs, lambda run: run.method).items():
        grid = grids[method] = np.zeros((len(ranks), len(shares)))
        for (rank, share), cell in grouped(
            own, lambda run: (run.notes["true_rank"], run.notes["share"])
        ).items():
            grid[ranks.index(rank), shares.index(share)] = _recovered(cell) / len(cell)
        table.append(
            [method, *(f"{max([0, *np.compress(column == 1, ranks)]):g}" for column in grid.T)]
        )
    text = (
        f"Gaussian factors, {size} x {size}, with default settings and up to 1,000 "
        "iterations. NIHT, ALS "
        f"and Gauss-Newton are told the rank. A run recovers at a relative error of {_RECOVERED}."
    )
    draw = partial(plots.phases, grids, shares, list(map(int, ranks)), size)
    return Section("Where each method recovers the matrix", [text], [table], [draw])


def _sections(runs: Sequence[Run]) -> list[Section]:
    parts = grouped(runs, lambda run: run.experiment)
    svt = [["problem", "its iterations", "ours", "its error", "ours", "seconds", "ended"]]
    for problem, own in grouped(parts["SVT"], lambda run: run.problem).items():
        iterations = own[0].notes["published_iterations"], median(own, "iterations")
        errors = own[0].notes["published_error"], median(own, "relative_error")
        svt.append(
            [
                problem,
                *map(figure, iterations),
                *(f"{each:.2e}" for each in errors),
                figure(median(own, "seconds")),
                endings(own),
            ]
        )
    niht = [["problem", "its recovered", "ours", "error", "iterations", "seconds", "ended"]]
    for problem, own in grouped(parts["NIHT"], lambda run: run.problem).items():
        medians = (
            figure(median(own, name)) for name in ("relative_error", "iterations", "seconds")
        )
        niht.append(
            [problem, "10 of 10", f"{_recovered(own)} of {len(own)}", *medians, endings(own)]
        )
    return [
        Section(
            "SVT, beside Cai, Candès and Shen (2008 preprint)",
            ["Gaussian factors, tau = 5n and the usual step. Theirs are means of five."],
            [svt],
        ),
        Section(
            "NIHT, beside Tanner and Wei (2013)",
            ["The largest ranks that they recovered in every trial."],
            [niht],
        ),
        _phase_section(parts["phases"]),
    ]


def plan(full: bool, repeats: int | None) -> Study:
    svt, niht, phases = (repeats or usual for usual in ((5, 10, 5) if full else (1, 1, 1)))
    cases = [*_svt_cases(full, svt), *_niht_cases(full, niht), *_phase_cases(full, phases)]
    introduction = (
        "The published tables of SVT and NIHT beside our medians, and each method's range."
    )
    return Study("The papers' tables", introduction, cases, _sections)
