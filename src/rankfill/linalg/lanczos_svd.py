"""The largest singular triplets, by Lanczos on AᴴA."""

from functools import partial
from typing import NamedTuple

import numpy as np

from rankfill.core.dense import product
from rankfill.core.factors import Triplets
from rankfill.core.protocols import Array, Operator
from rankfill.linalg.lanczos import Goal, lanczos
from rankfill.linalg.operators import Adjoint, Deflated, Wrapper
from rankfill.linalg.orthogonal import orthonormalise


class Gram(Wrapper):
    """baseᴴ base."""

    def __init__(self, base: Operator) -> None:
        super().__init__(base)
        self.shape = (base.shape[1], base.shape[1])

    def matmul(self, block: Array) -> Array:
        return self.base.gram(block)

    rmatmul = matmul


class Solution(NamedTuple):
    triplets: Triplets
    converged: bool
    steps: int


def lanczos_svd(
    operator: Operator,
    count: int,
    tol: float,
    rng: np.random.Generator,
    *,
    max_steps: int = 5000,
    start: Triplets | None = None,
) -> Solution:
    """Triplets whose residuals are at most tol · σ₁.

    AᴴA blurs values far below σ₁. So each stage accepts only those within `reach` of its own
    largest, and the next stage works on A with them deflated.
    """
    if operator.shape[0] < operator.shape[1]:
        swapped = None if start is None else start.swap()
        flipped = lanczos_svd(
            Adjoint(operator), count, tol, rng, max_steps=max_steps, start=swapped
        )
        return flipped._replace(triplets=flipped.triplets.swap())

    rounding, random = float(np.finfo(operator.dtype).eps), partial(operator.random, rng)
    reach = min(max(10 * rounding / tol, rounding**0.25), 0.3)
    found, steps, converged, noise = Triplets.none(operator), 0, True, 0.0
    while len(found.s) < count:
        rest = Deflated(operator, found.u, found.v) if len(found.s) else operator
        allowed = partial(_allowed, tol=max(tol, 4 * rounding), reach=reach, noise=noise)
        goal = Goal(count - len(found.s), _largest_first, allowed, max_steps - steps)
        guess = start.v if start is not None and not len(found.s) else None
        stage = lanczos(Gram(rest), goal, 2 if count < 4 else 4, rng, guess)
        steps, converged, vectors = steps + stage.steps, stage.converged, stage.vectors
        if converged and stage.values[0] > noise**2:
            vectors = vectors[:, stage.values >= stage.values[0] * reach**2]
        if len(found.s):
            vectors = np.hstack([found.v, orthonormalise(vectors, random, found.v).basis])
        found = rayleigh_ritz(operator, vectors, rng)
        noise = 4 * rounding * float(found.s[0])
    return Solution(found, converged, steps)


def _largest_first(values: Array) -> Array:
    return np.argsort(-values)


def _allowed(squares: Array, tol: float, reach: float, noise: float) -> Array:
    """‖AᴴAv − σ²v‖ is σ times the triplet's residual. Values out of reach wait for their stage."""
    values = np.sqrt(np.maximum(squares, 0))
    allowed = values[0] * np.maximum(0.5 * tol * values, noise)
    return np.where(values >= reach * values[0], allowed, np.inf)


def rayleigh_ritz(operator: Operator, right: Array, rng: np.random.Generator) -> Triplets:
    """The SVD of A on the span of the orthonormal block `right`."""
    basis, core, _ = orthonormalise(operator.matmul(right), partial(operator.random, rng))
    u, s, vh = np.linalg.svd(core)
    real = np.finfo(operator.dtype).dtype
    return Triplets(product(basis, u), s.astype(real), product(right, vh.conj().T))
