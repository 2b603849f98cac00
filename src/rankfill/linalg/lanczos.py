"""Thick-restart block Lanczos for a few eigenpairs of a Hermitian operator."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rankfill.core import threads
from rankfill.core.arrays import on_host
from rankfill.core.protocols import Array, Operator
from rankfill.linalg.krylov import Krylov

_SMALL_BASIS_CELLS = 2**25


@dataclass(frozen=True)
class Goal:
    count: int
    # The positions of ascending Ritz values, most wanted first.
    order: Callable[[Array], Array]
    # The residual allowed for each Ritz value, given all of them in that order, and the norm.
    allowed: Callable[[Array, float], Array]
    max_steps: int
    # Whether the wanted values may lie at either end of the spectrum.
    by_magnitude: bool = False


class Eigenpairs(NamedTuple):
    values: Array
    vectors: Array
    converged: bool
    steps: int
    # The largest Ritz value in magnitude, which is a lower bound on the norm.
    norm: float = 0.0


def largest_first(values: Array) -> Array:
    return np.argsort(-values)


def lanczos(
    operator: Operator,
    goal: Goal,
    rng: np.random.Generator,
    *,
    start: Array | None = None,
    dense_below: int = 0,
) -> Eigenpairs:
    """The wanted eigenpairs, each as often as it is repeated."""
    steps, block = 0, _block_size(goal.count, operator.free_width)
    while True:
        capacity = max(2 * goal.count, goal.count + 10 * block, 24)
        size = operator.shape[0]
        if size <= max(capacity + block, dense_below):
            dense = operator.to_dense()
            with threads.lent_to_blas(len(dense) ** 3):
                values, vectors = np.linalg.eigh(dense)
            values = on_host(values)
            wanted, norm = goal.order(values)[: goal.count], float(np.abs(values).max())
            return Eigenpairs(values[wanted], vectors[:, wanted], True, steps + 1, norm)
        # Restarts slow convergence, so keep more vectors where they cost little time or memory.
        spare = max(operator.cost // (4 * size), min(goal.count + 80, _SMALL_BASIS_CELLS // size))
        capacity = max(capacity, min(spare, goal.count + 160, size // 3))
        found, allowed = _solve(Krylov(operator, block, capacity, rng, start), goal)
        steps += found.steps
        # A block of b random vectors sees at most b copies of a value, so b copies may mean more.
        if not found.converged or not _has_copies(found.values, allowed, block):
            return found._replace(steps=steps)
        block, start = 2 * block, None


def _block_size(count: int, free_width: int) -> int:
    """A wider block takes fewer steps, but more products and more orthogonalisation."""
    if count < 3:
        return 2 if free_width < 8 else 4
    if free_width >= 16 and count >= 10:
        return 16
    return 8 if free_width >= 8 or (free_width >= 4 and count >= 40) else 4


def _has_copies(values: Array, allowed: Array, copies: int) -> bool:
    """Whether a value other than the last appears `copies` times, as far as one can tell."""
    # A Ritz value is far more accurate than its residual, so a loose tolerance blurs it little.
    blur = np.minimum(4 * allowed, np.maximum(1e-3 * np.abs(values), 1e-7 * np.abs(values).max()))
    blur = np.where(np.isfinite(allowed), blur, -1)
    near = np.abs(values[:, None] - values) <= blur[:, None]
    return bool(((near.sum(axis=1) >= copies) & ~near[:, -1]).any())


def _has_rival(values: Array, residuals: Array, count: int, allowed: float) -> bool:
    """Whether the other end, converging more slowly, may yet overtake the last wanted value."""
    last, values, residuals = values[count - 1], values[count:], residuals[count:]
    rivals = np.flatnonzero(values * last < 0)[:1]
    return bool((np.abs(values) + 4 * residuals > abs(last) + 4 * allowed)[rivals].any())


def _steps_to_wait(before: tuple[int, float], steps: int, digits: float, goal: Goal) -> int:
    """How long the residuals should need, at the least, to gain the `digits` that they lack."""
    # A step seldom gains over a digit (half of one for many values), or thrice the last pace.
    fastest, pace = 1 if goal.count < 40 else 0.5, (before[1] - digits) / (steps - before[0])
    # Near the end the pace has settled, and a check can cost more than a step.
    if digits < 2.5:
        return max(1, math.ceil(digits / min(fastest, max(1.3 * pace, 0.25))))
    # An isolated value can gain far more, and early checks cost next to nothing.
    return min(int(digits / min(fastest, max(3 * pace, 0.25))), 2 * steps + 1)


def _solve(krylov: Krylov, goal: Goal) -> tuple[Eigenpairs, Array]:
    steps, norm, enough = 0, 0.0, -(-goal.count // krylov.block)
    checked, digits = 0, math.inf
    check_at = max(min(3 * enough // 2, goal.max_steps), enough)
    while True:
        coupling = krylov.extend()
        steps += 1
        if steps < check_at and not krylov.is_full:
            continue
        values, vectors = krylov.ritz_pairs()
        order = goal.order(values)
        values, vectors = values[order], vectors[:, order]
        wanted = vectors[:, : goal.count]
        every = np.linalg.norm(coupling @ vectors[-krylov.block :], axis=0)
        residuals = every[: goal.count]
        norm = max(norm, float(np.abs(values).max()))
        allowed = goal.allowed(values, norm)[: goal.count]
        converged = bool((residuals <= allowed).all())
        if converged and goal.by_magnitude:
            converged = not _has_rival(values, every, goal.count, float(allowed[-1]))
        if converged or steps >= goal.max_steps:
            ritz = krylov.combine(wanted)
            return Eigenpairs(values[: goal.count], ritz, converged, steps, norm), allowed
        excess = float((residuals / np.maximum(allowed, np.finfo(float).tiny ** 0.5)).max())
        before, (checked, digits) = (checked, digits), (steps, math.log10(max(excess, 1)))
        check_at = min(steps + _steps_to_wait(before, checked, digits, goal), goal.max_steps)
        if krylov.is_full:
            krylov.restart(values, vectors, goal.count)
