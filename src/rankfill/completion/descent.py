"""Run a solver of the penalised problem at one `lam` until it is optimal."""

import math
from collections.abc import Iterator
from itertools import count, islice

from rankfill.completion.alternating import Alternating
from rankfill.completion.certificate import Certificate, outside_norm
from rankfill.completion.classic import Classic
from rankfill.completion.method import Iterate
from rankfill.completion.tape import step
from rankfill.linalg.subspace import subspace_steps

type Solver = Alternating | Classic
_SWEEPS_PER_STAGE = 60
_NARROW = 128


def snapshot(
    solver: Solver,
    lam: float,
    converged: bool,
    gap: float | None = None,
    solved_at: float | None = None,
) -> Iterate:
    problem, unit, data_term = solver.problem, solver.problem.setting_unit, solver.misfit / 2
    objective = data_term + (solver.objective - data_term) * (lam / solved_at if solved_at else 1)
    return Iterate(
        solver.model(),
        solver.misfit**0.5 / problem.norm,
        converged,
        objective=objective * unit * unit,
        settings={"lam": lam * unit},
        gap=gap,
        offset_penalty=solver.row_offset_penalty(lam) if isinstance(solver, Alternating) else None,
    )


def _sweeps(solver: Solver, lam: float, most_rank: int, first_stride: int) -> Iterator[float]:
    """Sweep, mind the rank, and yield the relative change of the objective."""
    review_at = 0
    for sweep in count():
        if sweep >= review_at:
            rank = solver.rank
            stride = max(first_stride, rank) if sweep < 6 else max(8, rank // 4)
            solver.review(lam, most_rank, stride)
            growing = solver.rank > rank + stride // 2 and solver.rank < most_rank
            review_at = sweep + (1 if growing else min(max(4, sweep // 2), 16))
        before = solver.objective
        solver.sweep(lam)
        noise = solver.problem.rounding * solver.problem.norm * solver.misfit**0.5
        yield max(abs(before - solver.objective) - noise, 0) / (solver.objective or 1.0)


def _is_exact(solver: Solver) -> bool:
    return solver.objective <= (10 * solver.problem.rounding * solver.problem.norm) ** 2


def descend(
    solver: Solver, lam: float, most_rank: int, tol: float, first_stride: int = 16
) -> Iterator[Iterate]:
    """Converges when two sweeps running change the objective by less than `tol` of itself."""
    previous = math.inf
    for change in _sweeps(solver, lam, most_rank, first_stride):
        yield snapshot(solver, lam, max(previous, change) <= tol or _is_exact(solver))
        previous = change


@step
def _rough_norm(solver: Solver) -> float:
    residual = solver.residual()
    start = residual.random(solver.problem.rng, residual.shape[1], min(4, *residual.shape))
    return float(subspace_steps(residual, start, 2).s[0])


@step
def _inner_gap(solver: Solver, lam: float) -> float:
    return Certificate.of(solver.triplets(), solver.residual()).gap(lam, 0.0)


@step
def _certify(solver: Solver, lam: float, most_rank: int, tol: float) -> Iterate:
    """The present iterate with its gap. The solver then takes in any triplet that it lacks."""
    # A fading triplet would pass, but is no part of the answer.
    solver.review(lam, solver.rank, 0)
    triplets, residual = solver.triplets(), solver.residual()
    certificate = Certificate.of(triplets, residual)
    outside, leading = outside_norm(residual, triplets, lam, tol / 4, solver.problem.rng)
    solver.misfit, solver.objective = certificate.misfit, certificate.objective(lam)
    gap, capped = certificate.gap(lam, outside), solver.rank >= most_rank
    converged = (certificate.gap(lam, min(outside, lam)) if capped else gap) <= tol
    iterate = snapshot(solver, lam, converged, gap)
    if len((missing := leading.shrink(lam)).s) and not (capped or converged):
        solver.add(missing, residual)
    return iterate


def approach(solver: Solver, lam: float, most_rank: int, certified: bool) -> Iterator[Iterate]:
    """Come down to a small `lam` through larger ones.

    Started cold, the factors would fit every entry with needless rank, and shed it only at a rate
    proportional to lam.
    """
    stage = first = _rough_norm(solver) / 16
    while stage > max(2 * lam, first * solver.problem.rounding**0.5):
        iterates = (
            descend_certified(solver, stage, most_rank, 1e-2)
            if certified
            else descend(solver, stage, most_rank, 0.02, most_rank)
        )
        for iterate in islice(iterates, _SWEEPS_PER_STAGE):
            yield snapshot(solver, lam, False, solved_at=stage)
            if iterate.converged:
                break
        stage /= 4


def descend_certified(solver: Solver, lam: float, most_rank: int, tol: float) -> Iterator[Iterate]:
    """Converges when the duality gap is under `tol`, or would be but for the cap on the rank."""
    problem = solver.problem
    # The residual's norm is to match lam, and has rounding errors of its own.
    tol = max(tol, 10 * problem.rounding * problem.norm / lam)
    # The gap is of first order in the error, and the objective's change of second order.
    floor, check_at = 10 * problem.rounding, 0
    threshold = max(tol**2, floor)
    # A narrow matrix's whole SVD costs no more than the reviews that would grow the rank to it.
    first_stride = _NARROW if min(problem.data.shape) <= _NARROW else 16
    for sweep, change in enumerate(_sweeps(solver, lam, most_rank, first_stride)):
        if change > threshold or sweep < check_at:
            yield snapshot(solver, lam, False)
            continue
        check_at = sweep + max(3, sweep // 10)
        near = _inner_gap(solver, lam) <= tol
        yield _certify(solver, lam, most_rank, tol) if near else snapshot(solver, lam, False)
