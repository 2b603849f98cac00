"""How far X is, at the most, from minimising ½‖P(X − M)‖² + lam · ‖X‖*."""

from dataclasses import dataclass

import numpy as np

from rankfill.core.dense import inner, product
from rankfill.core.factors import Triplets
from rankfill.core.protocols import Array, Observed
from rankfill.linalg.lanczos_svd import lanczos_svd
from rankfill.linalg.operators import Deflated


@dataclass(frozen=True)
class Certificate:
    """Measures of R = P(M − X), split into four blocks by the singular vectors of X."""

    misfit: float  # ‖R‖²
    nuclear: float  # ‖X‖*
    alignment: float  # ⟨R, X⟩
    inside: float  # ‖uᵀ R v‖₂
    beside: tuple[float, float]  # the two mixed blocks

    @classmethod
    def of(cls, triplets: Triplets, residual: Observed) -> Certificate:
        u, s, v = triplets
        by_v, by_u = residual.matmul(v), residual.rmatmul(u)
        core, s = inner(u, by_v), s.astype(np.float64)
        beside = _norm(by_v - product(u, core)), _norm(by_u - product(v, core.T))
        misfit = residual.dot(residual)
        return cls(misfit, float(s.sum()), float(s @ core.diagonal()), _norm(core), beside)

    def objective(self, lam: float) -> float:
        return self.misfit / 2 + lam * self.nuclear

    def spectral_bound(self, outside: float) -> float:
        """‖R‖₂ is at most the norm of the matrix of its blocks' norms."""
        return float(np.linalg.norm([[self.inside, self.beside[1]], [self.beside[0], outside]], 2))

    def gap(self, lam: float, outside: float) -> float:
        """The duality gap over the objective. The dual point is R, scaled to a norm of lam."""
        shrink = min(1.0, lam / (self.spectral_bound(outside) or lam))
        gap = (1 - shrink) ** 2 * self.misfit / 2 + lam * self.nuclear - shrink * self.alignment
        return max(gap, 0.0) / self.objective(lam)


def _norm(block: Array) -> float:
    return float(np.linalg.eigvalsh(inner(block, block))[-1]) ** 0.5 if block.any() else 0.0


def outside_norm(
    residual: Observed, triplets: Triplets, lam: float, tol: float, rng: np.random.Generator
) -> tuple[float, Triplets]:
    """The fourth block's norm, rounded up by the error of its estimate, and its leading triplet."""
    if len(triplets.s) == min(residual.shape):
        return 0.0, Triplets.none(residual)
    rest, accuracy, found = Deflated(residual, triplets.u, triplets.v), 1e-3, None
    while True:
        found = lanczos_svd(rest, 1, accuracy, rng, start=found).triplets
        value = float(found.s[0])
        # Only a value so near lam that it could lie on either side needs more digits.
        if accuracy <= tol or abs(value - lam) > accuracy * value:
            return value * (1 + accuracy), found
        accuracy /= 10
