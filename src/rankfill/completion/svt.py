"""Singular value thresholding (Cai, Candès and Shen, 2010)."""

import math
from collections import deque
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
# A stable run may swing once or twice, while its rank leaps.
_MOST_SWINGS = 3
_LEAP = 5.0


@dataclass(frozen=True)
class SVT(Method):
    """Repeat X = shrink(Y, tau), Y += delta · P(M − X) until the residual is under `tol` (1e-4).

    tau: the threshold. By default five times an estimate of the full matrix's σ₁.
    delta: the step, used as given. By default 1.2/p, and adaptive once that overshoots.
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
        spare, rank, control = None, 0, None if self.delta else _StepControl(delta)
        while True:
            left, right = self._shrink(problem, engine, dual, tau, rank).factors()
            residual, rank = observed.residual(left, right, out=spare), left.shape[1]
            size = residual.norm()
            settings = {"tau": tau * unit, "delta": delta}
            model = problem.model(left, right)
            yield Iterate(model, size / problem.norm, size <= goal, settings=settings)

            shorter = control.judge(residual, size, previous, previous_size) if control else None
            if shorter is not None:
                dual = dual.add(previous, shorter - delta, out=dual)
                delta, spare = shorter, residual
            else:
                delta = control.step if control else delta
                dual = dual.add(residual, delta, out=dual)
                spare, previous, previous_size = previous, residual, size

    def _shrink(
        self, problem: Problem, engine: Engine, dual: Observed, tau: float, last_rank: int
    ) -> Triplets:
        if self.rank is not None:
            return engine.top(dual, self.rank).first(self.rank).shrink(tau)
        return engine.above(dual, tau, last_rank + 1, self.increment, problem.is_overdue).shrink(
            tau
        )


class _StepControl:
    """Keeps the usual step until it proves unstable, and then follows the local curvature.

    The residual is the dual's gradient. Too long a step lengthens it, or swings it round.
    """

    def __init__(self, usual: float) -> None:
        self.step = self.usual = usual
        self.swings = 0
        self.sizes: deque[float] = deque(maxlen=10)

    def judge(
        self, residual: Observed, size: float, previous: Observed, previous_size: float
    ) -> float | None:
        """A shorter step to take in place of the last one, or None to go on with `step`."""
        self.sizes.append(previous_size)
        if self.swings < _MOST_SWINGS and size < 0.98 * previous_size:
            return None
        overlap, leapt = residual.dot(previous), size > _LEAP * min(self.sizes)
        self.swings += _MOST_SWINGS if leapt else overlap < -0.5 * previous_size**2
        if self.swings < _MOST_SWINGS:
            return None
        # The step of Barzilai and Borwein, from the change of the gradient.
        slope, change = previous_size**2 - overlap, previous_size**2 - 2 * overlap + size**2
        taken, factor = self.step, slope / change if slope > 0 and change > 0 else 2.0
        self.step = min(max(taken * factor, _SAFE_STEP), self.usual)
        return self.step if leapt and self.step < 0.7 * taken else None
