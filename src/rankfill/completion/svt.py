"""Singular value thresholding (Cai, Candès and Shen, 2010)."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from rankfill.completion.method import Iterate, Method
from rankfill.completion.problem import Problem
from rankfill.completion.tape import step
from rankfill.core.errors import InputError, check_count, check_positive
from rankfill.core.factors import Model
from rankfill.core.protocols import Observed
from rankfill.linalg.engines import Randomized, check_engine, make_engine, spectral_norm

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
        solver = _Ascent(self, problem)
        noise_floor = (self.noise or 0) / problem.setting_unit * problem.data.count**0.5
        goal = max(self.tolerance(1e-4) * problem.norm, noise_floor)
        while True:
            model = solver.shrink()
            settings = {"tau": solver.tau * problem.setting_unit, "delta": solver.delta}
            yield Iterate(model, solver.size / problem.norm, solver.size <= goal, settings=settings)
            solver.ascend()


class _Ascent:
    """Gradient ascent on the dual variable Y."""

    @step
    def __init__(self, settings: SVT, problem: Problem) -> None:
        self.settings, self.problem, self.rank = settings, problem, 0
        observed, density = problem.observed, problem.density
        self.engine, top = (
            make_engine(settings.svd, problem.rng),
            spectral_norm(observed, problem.rng),
        )
        # Both overestimate σ₁: the first on an uneven pattern, the second at a high rank.
        usual = 5 * min(top / density, problem.norm / density**0.5)
        self.tau = settings.tau / problem.setting_unit if settings.tau else usual
        self.delta = delta = settings.delta or _SAFE_STEP / density
        self.dual = observed.times(
            delta * math.ceil(self.tau / (delta * top)) * settings.quick_start
        )
        self.previous, self.previous_size = observed.times(1.0), problem.norm
        self.control = None if settings.delta else _StepControl(delta)
        self.residual = observed.times(1.0)

    @step
    def shrink(self) -> Model:
        problem, cap = self.problem, self.settings.rank
        if cap is None:
            wanted = self.tau, self.rank + 1, self.settings.increment, problem.is_overdue
            found = self.engine.above(self.dual, *wanted)
        else:
            found = self.engine.top(self.dual, cap).first(cap)
        left, right = found.shrink(self.tau).factors()
        self.residual = problem.observed.residual(left, right, out=self.residual)
        self.rank, self.size = left.shape[1], self.residual.norm()
        return problem.model(left, right)

    @step
    def ascend(self) -> None:
        control, residual, previous = self.control, self.residual, self.previous
        shorter = (
            control.judge(residual, self.size, previous, self.previous_size) if control else None
        )
        if shorter is not None:
            self.dual = self.dual.add(previous, shorter - self.delta, out=self.dual)
            self.delta = shorter
        else:
            self.delta = control.step if control else self.delta
            self.dual = self.dual.add(residual, self.delta, out=self.dual)
            self.residual, self.previous, self.previous_size = previous, residual, self.size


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
