"""The smallest singular triplets of a matrix that is too large for LAPACK."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from rankfill.core.factors import Triplets
from rankfill.core.protocols import Array, Operator
from rankfill.linalg.lanczos import Goal, lanczos, largest_first
from rankfill.linalg.lanczos_svd import Solution, rayleigh_ritz
from rankfill.linalg.operators import Deflated, FromFunctions
from rankfill.linalg.orthogonal import orthonormalise
from rankfill.linalg.shift_invert import factorise

# Plain Lanczos suits a well-conditioned matrix. If it takes longer, factorising is the better bet.
_STEPS_BEFORE_FACTORISING = 600


def smallest_svd(
    tall: Operator,
    explicit: Callable[[], Any] | None,
    count: int,
    tol: float,
    norm: float,
    rng: np.random.Generator,
    max_steps: int,
) -> Solution:
    """`explicit` returns `tall` as a sparse matrix, where it has such a form."""
    rounding = float(np.finfo(tall.dtype).eps)

    def allowed(squares: Array, _: float) -> Array:
        return norm * np.maximum(0.5 * tol * np.sqrt(np.abs(squares)), 4 * rounding * norm)

    budget = max_steps if explicit is None else min(max_steps, _STEPS_BEFORE_FACTORISING)
    stage = lanczos(tall.gram_operator(), Goal(count, np.argsort, allowed, budget), rng)
    triplets, residuals = rayleigh_ritz(tall, stage.vectors, rng)
    if explicit is None or (stage.converged and residuals.max() <= tol * norm):
        return Solution(triplets, stage.converged, stage.steps, residuals)
    solution = _by_inverse(tall, explicit(), count, tol, norm, rng, max_steps)
    return solution._replace(steps=solution.steps + stage.steps)


def _by_inverse(
    tall: Operator,
    matrix: Any,
    count: int,
    tol: float,
    norm: float,
    rng: np.random.Generator,
    max_steps: int,
) -> Solution:
    """The inverse of [[δI, A], [Aᴴ, −δI]] has the blocks δ(AAᴴ + δ²I)⁻¹ and −δ(AᴴA + δ²I)⁻¹.

    It exists whatever the rank of A, and its condition is that of A, not of AᴴA.
    """
    from scipy.sparse import block_array, eye_array

    (rows, cols), delta = tall.shape, 1e-7 * norm
    upper, lower = delta * eye_array(rows), -delta * eye_array(cols)
    solve = factorise(block_array([[upper, matrix], [matrix.conj().T, lower]]))

    def on_right(block: Array) -> Array:
        return -delta * solve(np.pad(block, ((rows, 0), (0, 0))))[rows:]

    def on_left(block: Array) -> Array:
        return delta * solve(np.pad(block, ((0, cols), (0, 0))))[:rows]

    inverse = FromFunctions((cols, cols), np.result_type(tall.dtype, np.float64), on_right)
    right, steps, converged = np.zeros((cols, 0), inverse.dtype), 0, True
    while right.shape[1] < count:
        # Values far under the inverse's largest are blurred by it, and wait until it is deflated.
        rest, wanted = Deflated(inverse, right, right), count - right.shape[1]
        stage = lanczos(rest, Goal(wanted, largest_first, _allowed_in_inverse, max_steps), rng)
        steps, converged = steps + stage.steps, converged and stage.converged
        vectors = stage.vectors[:, np.abs(stage.values) >= 1e-3 * stage.values[0]]
        # One more solve damps the large values' vectors, to which A is most sensitive.
        right = np.linalg.qr(np.hstack([right, rest.matmul(vectors)]))[0]
    (u, s, v), residuals = rayleigh_ritz(tall, right.astype(tall.dtype), rng)
    # For a tiny σ, Av/σ is mostly rounding error. The same solves filter that out.
    if (rough := (residuals > tol * norm) & (s < 10 * delta)).any():
        filtered = on_left(on_left(u[:, rough])).astype(u.dtype)
        basis, core = orthonormalise(filtered, partial(tall.random, rng), u[:, ~rough])
        outer, _, inner = np.linalg.svd(core)
        u[:, rough] = basis @ (outer @ inner)
    return Solution(Triplets(u, s, v), converged, steps)


def _allowed_in_inverse(values: Array, _: float) -> Array:
    return np.maximum(1e-11 * values, 1e-14 * values[0])
