"""Least squares subject to ‖X‖* ≤ tau, by finding the penalty whose optimum has that norm."""

import math
from collections.abc import Iterator
from dataclasses import replace

from rankfill.completion.descent import Solver, descend_certified
from rankfill.completion.method import Iterate
from rankfill.completion.problem import Problem
from rankfill.completion.tape import step
from rankfill.core.factors import Model, Triplets
from rankfill.linalg.engines import spectral_norm


@step
def _top(problem: Problem) -> float:
    return spectral_norm(problem.observed, problem.rng)


@step
def _within(solver: Solver, model: Model, tau: float) -> tuple[float, Model]:
    """Its nuclear norm, and the model shrunk so that it is feasible."""
    solver.triplets()  # which balances the factors, so that their norm settles sooner
    nuclear = float(Triplets.of_product(model.left, model.right).s.sum())
    return nuclear, replace(model, left=model.left * (tau / max(nuclear, tau)))


def descend_constrained(solver: Solver, tau: float, rank: int, tol: float) -> Iterator[Iterate]:
    """Converges when the norm is within `tol` of tau, or the bound is slack and the fit exact."""
    problem, unit = solver.problem, solver.problem.setting_unit
    # The norm falls with the penalty, to zero at lam = σ₁. Points are (lam, norm − tau).
    last = high = (_top(problem), -tau)
    top = high[0]
    low, lam, accuracy = None, top / 2, max(tol, 1e-3)
    while True:
        for iterate in descend_certified(solver, lam, rank, accuracy):
            nuclear, model = _within(solver, iterate.model, tau)
            # Under a cap on the rank, noisy data is never met, however small the penalty.
            spent = iterate.converged and lam < 1e-2 * tol * top
            slack = nuclear < tau and (iterate.residual <= tol or spent)
            met = abs(nuclear - tau) <= tol * tau and accuracy <= tol
            yield replace(
                iterate,
                model=model,
                converged=slack or (iterate.converged and met),
                objective=(iterate.residual * problem.norm * unit) ** 2 / 2,
                settings={**iterate.settings, "tau": float(tau * unit)},
            )
            if iterate.converged:
                break
        point = (lam, nuclear - tau)
        # An inexact solve close to the root cannot say on which side it lies.
        if abs(point[1]) > 10 * accuracy * tau:
            low, high = (point, high) if point[1] > 0 else (low, point)
        accuracy = max(tol, min(accuracy, 0.01 * abs(point[1]) / tau))
        lam, last = _next_penalty(point, last, low and low[0], high[0]), point


def _next_penalty(
    point: tuple[float, float], last: tuple[float, float], low: float | None, high: float
) -> float:
    """A secant step if it stays within the bracket, and otherwise a step towards the root."""
    (lam, excess), slope = point, (point[1] - last[1]) / (point[0] - last[0] or math.inf)
    guess, floor = lam - excess / slope if slope < 0 else math.nan, low or lam / 4
    if floor < guess < high:
        return guess
    return math.sqrt(lam * high) if excess > 0 else math.sqrt(lam * low) if low else floor
