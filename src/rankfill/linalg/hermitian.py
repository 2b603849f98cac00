"""Eigenpairs of a Hermitian operator by a selection rule, and the test for being Hermitian."""

from collections.abc import Callable

import numpy as np

from rankfill.core.dense import column_norms, inner
from rankfill.core.protocols import Array, Operator
from rankfill.linalg.lanczos import largest_first


def _both_ends(values: Array) -> Array:
    """Alternately from the top and the bottom."""
    places = np.argsort(values)
    return np.column_stack([places[::-1], places]).ravel()[: len(places)]


def _by(key: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """Least key first. Of a conjugate pair, the one above the real axis comes first."""
    return lambda values: np.lexsort((-values.real, -values.imag, key(values)))


HERMITIAN_RULES: dict[str, Callable[[Array], Array]] = {
    "LM": _by(lambda w: -np.abs(w)),
    "SM": _by(np.abs),
    "LA": largest_first,
    "SA": np.argsort,
    "BE": _both_ends,
}
GENERAL_RULES = {
    "LM": HERMITIAN_RULES["LM"],
    "SM": HERMITIAN_RULES["SM"],
    "LR": _by(lambda w: -w.real),
    "SR": _by(np.real),
    "LI": _by(lambda w: -np.abs(w.imag)),
    "SI": _by(lambda w: np.abs(w.imag)),
}


def is_hermitian(operator: Operator, tol: float, rng: np.random.Generator) -> bool:
    """For Gaussian x and y, xᴴ(A − Aᴴ)y is about ‖A − Aᴴ‖ in the Frobenius norm."""
    probes = operator.random(rng, operator.shape[0], 4)
    image = operator.matmul(probes)
    projected = inner(probes, image)
    # Rounding errors grow with the root of a sum's length, and long sums are taken in pieces.
    units = 30 + 2 * min(len(probes), 2**15) ** 0.5
    allowed = max(0.01 * tol, units * float(np.finfo(operator.dtype).eps))
    return bool(np.abs(projected - projected.conj().T).max() <= allowed * column_norms(image).max())
