"""Singular value thresholding (Cai, Candès and Shen, 2010)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from rankfill.completion.method import Iterate, Method
from rankfill.completion.problem import Problem
from rankfill.core.errors import InputError, check_count, check_positive
from rankfill.core.factors import Triplets
from rankfill.core.protocols import Observed
from rankfill.linalg.engines import Engine, Randomized, check_engine, make_engine, spectral_norm

# Any step below 2 converges.
_SAFE_STEP = 1.2
_BACK_OFF = 0.6
_MOST_STRIKES = 3


@dataclass(frozen=True)
class SVT(Method):
    """Repeat X = shrink(Y, tau), Y += delta · P(M − X) until the residual is under `tol` (1e-4).

    tau: the threshold. By default five times an estimate of the full matrix's σ₁.
    delta: the step, used as given. By default 1.2/p, shortened whenever it overshoots.
    quick_start: skip the first iterations, in which X would be zero.
    increment: how many more triplets a partial SVD asks for until one is under `tau`.
    noise: the standard deviation of the noise; stop once the residual is no larger.
    svd: the engine's name, or `Randomized(...)`.
    rank: a cap on the rank.
    """

    tau: float | None = None
    delta: float | None = None
    quick_start: bool = True
    increment: int = 5
    noise: float | None = None
    svd: str | Randomized = "auto"

    name: ClassVar[str] = "svt"
    default_max_iter: ClassVar[int] = 1000

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive("tau", self.tau)
        check_positive("delta", self.delta)
        check_count("increment", self.increment)
        check_positive("noise", self.noise, or_zero=True)
        check_engine(self.svd)

    def iterate(self, problem: Problem) -> Iterator[Iterate]:
        if problem.init is not None:
            raise InputError("SVT iterates on Y, which a fit does not keep: leave out `init`.")
        observed, unit, density = problem.observed, problem.setting_unit, problem.density
        engine, top = make_engine(self.svd, problem.rng), spectral_norm(observed, problem.rng)
        # Both overestimate σ₁: the first on an uneven pattern, the second at a high rank.
        tau = self.tau / unit if self.tau else 5 * min(top / density, problem.norm / density**0.5)
        delta = self.delta or _SAFE_STEP / density
        noise_floor = (self.noise or 0) / unit * observed.count**0.5
        goal = max(self.tolerance(1e-4) * problem.norm, noise_floor)

        dual = observed.times(delta * math.ceil(tau / (delta * top)) * self.quick_start)
        previous, previous_size = observed.times(1.0), problem.norm
        spare, rank, strikes = None, 0, 0
        while True:
            left, right = self._shrink(engine, dual, tau, rank).factors()
            residual, rank = observed.residual(left, right, out=spare), left.shape[1]
            size = residual.norm()
            settings = {"tau": tau * unit, "delta": delta}
            model = problem.model(left, right)
            yield Iterate(model, size / problem.norm, size <= goal, settings=settings)

            if self.delta is None and delta > _SAFE_STEP:
                strikes += _strikes(residual, size, previous, previous_size)
            if strikes >= _MOST_STRIKES:
                shorter = max(_BACK_OFF * delta, _SAFE_STEP)
                dual, delta = dual.add(previous, shorter - delta, out=dual), shorter
                spare, strikes = residual, 0
            else:
                dual = dual.add(residual, delta, out=dual)
                spare, previous, previous_size = previous, residual, size

    def _shrink(self, engine: Engine, dual: Observed, tau: float, last_rank: int) -> Triplets:
        if self.rank is not None:
            return engine.top(dual, self.rank).first(self.rank).shrink(tau)
        return engine.above(dual, tau, last_rank + 1, self.increment).shrink(tau)


def _strikes(residual: Observed, size: float, previous: Observed, previous_size: float) -> int:
    """The residual is the dual's gradient. Too long a step lengthens it, or swings it round.

    A stable run may swing once or twice, while its rank leaps.
    """
    if size > 1.5 * previous_size:
        return _MOST_STRIKES
    return size > 0.98 * previous_size and residual.dot(previous) < -0.5 * previous_size**2
