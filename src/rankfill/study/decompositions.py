"""The full SVD against the truncated one, by size, density and k, as in Yixuan Qiu's talk."""

from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from rankfill.study import plots
from rankfill.study.runs import Case, Decomposition, Run, Section, Source, Study
from rankfill.study.summary import figure, grouped, median

_ENGINES = {"gesdd": "full SVD", "arpack": "ARPACK", "randomized": "randomized", "auto": "ours"}


def _matrix(size: int, density: float, seed: int) -> Any:
    from scipy.sparse import random_array

    rng, shape = np.random.default_rng(seed), (2 * size, size)
    if density == 1:
        return rng.standard_normal(shape)
    return random_array(
        shape, density=density, format="csr", rng=rng, data_sampler=rng.standard_normal
    )


def _sections(runs: Sequence[Run]) -> list[Section]:
    table = [
        [
            "matrix",
            "k",
            *(f"{name} (s)" for name in _ENGINES.values()),
            "full over ours",
            "residual: randomized",
            "ours",
        ]
    ]
    lines: dict[str, dict[str, Any]] = {}
    for (problem, k), own in grouped(runs, lambda run: (run.problem, run.notes["k"])).items():
        engines = grouped(own, lambda run: run.svd)
        seconds = [median(engines[name], "seconds") for name in _ENGINES]
        residuals = (f"{median(engines[name], 'residual'):.0e}" for name in ("randomized", "auto"))
        table.append(
            [problem, str(k), *map(figure, seconds), f"{seconds[0] / seconds[-1]:.1f}x", *residuals]
        )
        for name, each in zip(_ENGINES.values(), seconds, strict=True):
            lines.setdefault(problem, {}).setdefault(name, []).append((k, each))
    points = {
        problem: {name: np.transpose(line) for name, line in own.items()}
        for problem, own in lines.items()
    }
    text = (
        "Gaussian entries, whose flat spectrum is the hardest case for a truncated SVD. "
        "Residuals are over σ₁."
    )
    return [
        Section("Seconds by size, density and k", [text], [table], [partial(plots.timings, points)])
    ]


def plan(full: bool, repeats: int | None) -> Study:
    cases = []
    for size, density in product(
        (500, 1000, 2000, 4000) if full else (250, 500, 1000), (1, 0.1, 0.01)
    ):
        name = f"{2 * size:,} x {size:,}, " + ("dense" if density == 1 else f"{density:.0%} stored")
        source = Source(name, partial(_matrix, size, density))
        for repeat, k, engine in product(
            range(repeats or (3 if full else 1)), (5, 20, 100), _ENGINES
        ):
            cases.append(
                Case("svd", source, Decomposition(engine, k), f"k={k}", repeat, notes={"k": k})
            )
    introduction = "LAPACK's full SVD beside three ways to find the k largest triplets alone."
    return Study("The full and the truncated SVD", introduction, cases, _sections)
