"""Run a solver of the penalised problem at one `lam` until it is optimal."""

import math
from collections.abc import Iterator
from itertools import count
from typing import TypeAlias

from rankfill.completion.alternating import Alternating
from rankfill.completion.certificate import Certificate, outside_norm
from rankfill.completion.classic import Classic
from rankfill.completion.method import Iterate

Solver: TypeAlias = Alternating | Classic


def snapshot(solver: Solver, lam: float, converged: bool, gap: float | None = None) -> Iterate:
    problem, unit = solver.problem, solver.problem.setting_unit
    return Iterate(
        solver.model(),
        solver.misfit**0.5 / problem.norm,
        converged,
        objective=solver.objective * unit * unit,
        settings={"lam": lam * unit},
        gap=gap,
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
            review_at = sweep + (1 if growing else max(4, sweep // 2))
        before = solver.objective
        solver.sweep(lam)
        yield abs(before - solver.objective) / (solver.objective or 1.0)


def _is_exact(solver: Solver) -> bool:
    return solver.objective <= (10 * solver.problem.rounding * solver.problem.norm) ** 2


def descend(
    solver: Solver, lam: float, most_rank: int, tol: float, first_stride: int = 16
) -> Iterator[Iterate]:
    """Converges when two sweeps running change the objective by less than `tol` of itself."""
    previous = math.inf
    for change in _sweeps(solver, lam, most_rank, first_stride):
        yield snapshot(solver, lam, max(previous, change) < tol or _is_exact(solver))
        previous = change


def descend_certified(solver: Solver, lam: float, most_rank: int, tol: float) -> Iterator[Iterate]:
    """Converges when the duality gap is under `tol`, or would be but for the cap on the rank."""
    problem = solver.problem
    # The gap is of first order in the error, and the objective's change of second order.
    floor, check_at = 10 * problem.rounding, 0
    threshold = max(tol**2, floor)
    for sweep, change in enumerate(_sweeps(solver, lam, most_rank, 16)):
        if change > threshold or sweep < check_at:
            yield snapshot(solver, lam, False)
            continue
        solver.review(lam, solver.rank, 0)
        triplets, residual = solver.triplets(), solver.residual()
        certificate, gap = Certificate.of(residual, triplets), None
        converged, check_at = False, sweep + max(3, sweep // 10)
        if certificate.gap(lam, 0.0) <= tol:
            outside, leading = outside_norm(residual, triplets, lam, tol / 4, problem.rng)
            gap = certificate.gap(lam, outside)
            capped = solver.rank >= most_rank
            converged = (certificate.gap(lam, min(outside, lam)) if capped else gap) <= tol
            missing = leading.shrink(lam)
            if len(missing.s) and not (converged or capped):
                yield snapshot(solver, lam, False, gap)
                solver.add(missing, residual)
                continue
        yield snapshot(solver, lam, converged, gap)
