"""The largest singular triplets, by Lanczos on AᴴA."""

from functools import partial
from typing import NamedTuple

import numpy as np

from rankfill.core.arrays import times_columns
from rankfill.core.dense import column_norms, inner, product
from rankfill.core.factors import Triplets
from rankfill.core.protocols import Array, Operator
from rankfill.linalg.lanczos import Goal, lanczos, largest_first
from rankfill.linalg.operators import Deflated
from rankfill.linalg.orthogonal import orthonormalise, whitener

MAX_STEPS = 10_000


class Solution(NamedTuple):
    triplets: Triplets
    converged: bool
    steps: int
    # ‖Aᴴu − σv‖ where the solver has measured it, and ‖Av − σu‖ is zero by construction.
    residuals: Array | None = None


class Route(NamedTuple):
    """How to run Lanczos on one matrix."""

    flip: bool  # work on A Aᴴ
    form_gram: bool = False
    dense_below: int = 0  # a Gram matrix smaller than this goes to LAPACK


def lanczos_svd(
    operator: Operator,
    count: int,
    tol: float,
    rng: np.random.Generator,
    *,
    route: Route | None = None,
    max_steps: int = MAX_STEPS,
    start: Triplets | None = None,
    known: Triplets | None = None,
) -> Solution:
    """Triplets whose residuals are at most tol · σ₁. `start` is a guess, and `known` is kept.

    AᴴA blurs values far below σ₁. So each stage accepts only those within `reach` of its own
    largest, and the next stage works on A with them deflated.
    """
    route = route or Route(flip=operator.shape[0] < operator.shape[1])
    if route.flip:
        operator, start, known = operator.adjoint(), start and start.swap(), known and known.swap()
    rounding, random = float(np.finfo(operator.dtype).eps), partial(operator.random, rng)
    reach = min(max(10 * rounding / tol, rounding**0.25), 0.3)
    found, steps, converged, residuals = known or Triplets.none(operator), 0, True, None
    while len(found.s) < count:
        first = not len(found.s)
        rest = operator if first else Deflated(operator, found.u, found.v)
        noise = 0.0 if first else 4 * rounding * float(found.s[0])
        allowed = partial(_allowed, tol=max(tol, 4 * rounding), reach=reach, noise=noise)
        goal = Goal(count - len(found.s), largest_first, allowed, max_steps - steps)
        stage = lanczos(
            rest.gram_operator(formed=first and route.form_gram),
            goal,
            rng,
            start=start.v if start and first else None,
            dense_below=route.dense_below,
        )
        steps, converged, vectors = steps + stage.steps, stage.converged, stage.vectors
        if converged and stage.values[0] > noise**2:
            vectors = vectors[:, stage.values >= stage.values[0] * reach**2]
        if not first:
            vectors = np.hstack([found.v, orthonormalise(vectors, random, found.v).basis])
        before, (found, residuals) = len(found.s), rayleigh_ritz(operator, vectors, rng)
        # One at the edge of reach may yet be blurred. It and those after it go to the next stage.
        blurred = (residuals > tol * found.s[0]) & (found.s < found.s[before] / 2)
        if converged and blurred.any():
            found = found.first(int(blurred.argmax()))
    return Solution(found.swap() if route.flip else found, converged, steps, residuals)


def _allowed(squares: Array, _: float, tol: float, reach: float, noise: float) -> Array:
    """‖AᴴAv − σ²v‖ is σ times the triplet's residual. Values out of reach wait for their stage."""
    values = np.sqrt(np.maximum(squares, 0))
    allowed = values[0] * np.maximum(0.8 * tol * values, noise)
    return np.where(values >= reach * values[0], allowed, np.inf)


def rayleigh_ritz(
    operator: Operator, right: Array, rng: np.random.Generator
) -> tuple[Triplets, Array]:
    """The SVD of A on the span of the orthonormal block `right`, and ‖Aᴴu − σv‖ for each."""
    image, back = operator.round_trip(right)
    gram, info = inner(image, image), np.finfo(operator.dtype)
    lengths = np.sqrt(gram.diagonal().real)
    # A short image is mostly rounding error along the long ones, which Aᴴ magnifies.
    even = lengths.min() > lengths.max() * info.eps**0.3
    if even and _is_descending_diagonal(gram, lengths, 100 * info.eps):
        s = lengths.astype(info.dtype)
        u, back, v = times_columns(image, 1 / s), times_columns(back, 1 / s), right
    else:
        whiten = whitener(gram, 0.5) if even else None
        if whiten is None:
            basis, core = orthonormalise(image, partial(operator.random, rng))
            rotation, s, vh = np.linalg.svd(core)
            u = product(basis, rotation)
            back = operator.rmatmul(u)
        else:
            rotation, s, vh = np.linalg.svd(np.linalg.inv(whiten))
            u, back = (product(each, whiten @ rotation, out=each) for each in (image, back))
        s, v = s.astype(info.dtype), product(right, vh.conj().T)
    back -= times_columns(v, s)
    return Triplets(u, s, v), column_norms(back)


def _is_descending_diagonal(gram: Array, lengths: Array, most_cosine: float) -> bool:
    """As it is for Ritz vectors of AᴴA, unless their values lie far apart."""
    cosines = gram / lengths / lengths[:, None] - np.eye(len(gram))
    return bool(np.abs(cosines).max() < most_cosine and (lengths[:-1] >= lengths[1:]).all())
