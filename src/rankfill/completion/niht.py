"""Normalised iterative hard thresholding (Tanner and Wei, 2013): the settings and the stops."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, pairwise
from typing import ClassVar

from rankfill.completion.hard_threshold import STEP_RULES, HardThreshold
from rankfill.completion.method import Iterate, Method
from rankfill.completion.problem import Problem
from rankfill.completion.rank_search import search_rank
from rankfill.core.errors import check_choice, check_count, check_positive
from rankfill.linalg.engines import Randomized, check_engine, make_engine


@dataclass(frozen=True)
class Damping:
    """Multiply the step of iteration i by b · dⁱ / rankˢ."""

    b: float = 0.11
    s: float = 0.4
    d: float = 0.98

    def __post_init__(self) -> None:
        check_positive("b", self.b)
        check_positive("s", self.s, or_zero=True)
        check_positive("d", self.d)

    def factor(self, iteration: int, rank: int) -> float:
        return self.b * self.d**iteration / rank**self.s


@dataclass(frozen=True)
class NIHT(Method):
    """Repeat X = best_rank_r(X + μ · P(M − X)).

    It converges when the residual is under `tol` (1e-5) or, on noisy data, stands still.

    rank: r. By default it is chosen on held-out entries.
    step: "mu1", "mu2" or "mu3" for the published rules, "conjugate" for conjugate directions,
        which need far fewer iterations, or a number for a constant step (plain IHT).
    safeguard: halve a step that would raise the residual. A constant step is never changed.
    damping: True or `Damping(...)`.
    stop_on_rise: stop when the held-out RMSE has risen this many times running.
    stop_on_plateau: stop when it has stood still to five decimals this many times running.
    svd: the engine's name, or `Randomized(...)`.
    """

    step: str | float = "mu1"
    safeguard: bool = True
    damping: Damping | bool = False
    stop_on_rise: int | None = None
    stop_on_plateau: int | None = None
    svd: str | Randomized = "auto"

    name: ClassVar[str] = "niht"
    default_max_iter: ClassVar[int] = 10_000

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.step, str):
            check_choice("step", self.step, STEP_RULES)
        else:
            check_positive("step", self.step)
        check_count("stop_on_rise", self.stop_on_rise)
        check_count("stop_on_plateau", self.stop_on_plateau)
        check_engine(self.svd)

    def searches(self) -> bool:
        return self.rank is None

    def watches_heldout(self) -> bool:
        return bool(self.stop_on_rise or self.stop_on_plateau)

    def has_peaked(self, heldout_rmses: Sequence[float]) -> bool:
        def running(times: int | None, verdicts: list[bool]) -> bool:
            return times is not None and len(verdicts) >= times and all(verdicts[-times:])

        pairs = list(pairwise(heldout_rmses))
        return running(self.stop_on_rise, [new > old for old, new in pairs]) or running(
            self.stop_on_plateau, [round(new, 5) == round(old, 5) for old, new in pairs]
        )

    def iterate(self, problem: Problem) -> Iterator[Iterate]:
        tol, rank, start, heldout_rmse = self.tolerance(1e-5), self.rank, problem.start(), None
        trial = None
        if rank is None:
            chosen = yield from search_rank(problem.training, self.svd, tol)
            rank, heldout_rmse = chosen.model.rank, chosen.heldout_rmse
            start, trial = problem.start(chosen.model), chosen.model

        engine = make_engine(self.svd, problem.rng)
        solver = HardThreshold(problem, engine, self.step, self.safeguard, rank, start)
        damping = Damping() if self.damping is True else self.damping
        for iteration in count():
            solver.advance(damping.factor(iteration, rank) if damping else 1.0)
            # Exact problems at the limit of recovery still gain about 1e-3 an iteration.
            converged = solver.relative_residual <= tol or solver.pace() < 10 * tol
            yield Iterate(
                solver.model(),
                solver.relative_residual,
                converged,
                heldout_rmse=heldout_rmse,
                trial=trial,
            )
