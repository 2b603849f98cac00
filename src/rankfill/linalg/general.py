"""A few eigenvalues of a general operator: ARPACK, and then a search for any that it missed."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rankfill.core.dense import inner
from rankfill.core.protocols import Array, Operator
from rankfill.linalg.hermitian import GENERAL_RULES
from rankfill.linalg.operators import Deflated, FromFunctions, as_scipy, by_parts


def invariant_basis(
    operator: Operator,
    count: int,
    which: str,
    tol: float,
    norm: float,
    rng: np.random.Generator,
    max_restarts: int,
) -> tuple[Array, bool]:
    """An orthonormal basis that holds the wanted eigenvectors, and whether ARPACK converged."""
    # ARPACK cannot see an eigenvalue of zero, and deflation puts some there. Move the wanted away.
    shift = {"LR": 2 * norm, "SR": -2 * norm, "SI": 2 * norm}.get(which, 0.0)
    shifted = FromFunctions(
        operator.shape, operator.dtype, lambda x: operator.matmul(x) + shift * x
    )
    moved = shifted if shift else operator
    basis, converged = _arpack(moved, count, which, tol, rng, max_restarts)
    # One Krylov vector sees one copy of a repeated value. (Zero would rank first under these two.)
    for _ in range(count * (which not in ("SM", "SI"))):
        if not converged or basis.shape[1] + 4 >= len(basis):
            break
        more, converged = _arpack(Deflated(moved, basis, basis), 1, which, tol, rng, max_restarts)
        grown = _span(np.hstack([basis, more]), operator.dtype)
        old, new = (ritz_pairs(operator, each, GENERAL_RULES[which])[0] for each in (basis, grown))
        if len(old) >= count and _distance(old[:count], new[:count]) <= 10 * tol * norm:
            return basis, True
        basis = grown
    return basis, converged


def _distance(first: Array, second: Array) -> float:
    """Between two lists of values as multisets, up to conjugation."""
    parts = (np.real, lambda w: np.abs(w.imag))
    return max(float(np.abs(np.sort(part(first)) - np.sort(part(second))).max()) for part in parts)


def _arpack(
    operator: Operator,
    count: int,
    which: str,
    tol: float,
    rng: np.random.Generator,
    max_restarts: int,
) -> tuple[Array, bool]:
    from scipy.sparse.linalg import ArpackError, eigs

    size = operator.shape[0]
    start, width = operator.random(rng, size), min(max(2 * count + 1, 30), size)
    # For a complex matrix ARPACK ranks by the signed imaginary part, so ask for both ends.
    rules = ("LI", "SI") if which == "LI" and operator.dtype.kind == "c" else (which,)
    options = {"v0": start, "ncv": width, "maxiter": max_restarts, "tol": 0.1 * tol, "rng": rng}
    try:
        found = [eigs(as_scipy(operator), count, which=rule, **options)[1] for rule in rules]
    except ArpackError as error:
        return _span(getattr(error, "eigenvectors", start[:, None]), operator.dtype), False
    return _span(np.hstack(found), operator.dtype), True


def _span(vectors: Array, dtype: np.dtype[Any]) -> Array:
    """An orthonormal basis in `dtype`. A real one takes in the conjugates too."""
    if dtype.kind != "c":
        vectors = np.hstack([vectors.real, vectors.imag])
    basis, s, _ = np.linalg.svd(vectors.astype(dtype), full_matrices=False)
    return basis[:, s > np.finfo(dtype).eps ** 0.7]


def apply(operator: Operator, block: Array) -> Array:
    """The product with a block that may be complex where the operator is not."""
    return (
        operator.matmul(block) if operator.dtype.kind == "c" else by_parts(operator.matmul, block)
    )


def ritz_pairs(
    operator: Operator, basis: Array, order: Callable[[Array], Array], hermitian: bool = False
) -> tuple[Array, Array]:
    """The eigenpairs of the operator within the span of `basis`, most wanted first."""
    projected = inner(basis, apply(operator, basis))
    values, vectors = np.linalg.eigh(projected) if hermitian else np.linalg.eig(projected)
    places = order(values)
    return values[places], basis @ vectors[:, places]
