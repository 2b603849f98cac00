"""Companions of Soft-Impute: the largest useful penalty, a path, and a full matrix's fit."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from rankfill.api import options
from rankfill.api.complete import complete
from rankfill.api.devices import is_on_gpu, pick_device
from rankfill.api.fit import Fit
from rankfill.api.inputs import read_source
from rankfill.api.svds import svds
from rankfill.completion.problem import Problem
from rankfill.completion.scaling import resolve_sides
from rankfill.core import threads
from rankfill.core.errors import check_count, check_positive
from rankfill.core.protocols import Array
from rankfill.linalg.engines import spectral_norm


def lambda_max(
    data: Any, *, center: str | bool = False, scale: str | bool = False, device: str | None = None
) -> float:
    """The least `lam` at which Soft-Impute's answer is zero: σ₁ of the observed entries."""
    place = pick_device(device, data)
    with threads.using(), place.running():
        matrix = place.hold(read_source(data).entries.matrix)
        unit = options.unit_of(matrix.values) if matrix.count else 1.0
        center, scale = resolve_sides(center, scale)
        problem = Problem(matrix.times(1 / unit), unit, 0, center, scale)
        top = spectral_norm(problem.observed, problem.rng, problem.rounding**0.5)
        return top * problem.setting_unit


def soft_impute_path(data: Any, lams: int | Iterable[float] = 10, **keywords: Any) -> list[Fit]:
    """One fit for each penalty, in the order given, each started from the next larger one's.

    A whole number asks for that many, evenly spaced in the logarithm from `lambda_max` down to a
    fiftieth of it. The keywords are those of `complete`.
    """
    options.refuse_checkpoint(keywords, "A path")
    keywords.setdefault("device", "cuda" if is_on_gpu(data) else None)
    source = read_source(data, keywords.pop("duplicates", None))
    if not isinstance(lams, Iterable):
        check_count("lams", lams)
        sides = {side: keywords[side] for side in ("center", "scale", "device") if side in keywords}
        lams = lambda_max(source, **sides) * np.geomspace(1, 1 / 50, lams)
    penalties = [float(lam) for lam in lams]
    fits, last = {}, keywords.pop("init", None)
    for lam in sorted(set(penalties), reverse=True):
        fits[lam] = last = complete(source, "soft-impute", lam=lam, init=last, **keywords)
    return [fits[lam] for lam in penalties]


def soft_svd(matrix: Any, lam: float, rank: int | None = None) -> tuple[Array, Array, Array]:
    """u, s, vt of a full matrix, with each singular value lowered by `lam` and dropped at zero.

    Here the cells that a sparse matrix does not store are zeros.
    """
    check_positive("lam", lam, or_zero=True)
    u, s, vt = svds(matrix, rank, threshold=lam)
    return u, s - lam, vt
