"""When Lanczos must orthogonalise against its whole basis."""

import numpy as np

from rankfill.core.protocols import Array


class Drift:
    """A bound on how far the newest block is from orthogonal to the basis.

    The recurrence alone keeps it so but for rounding, which each step magnifies by about
    2‖A‖ / σ_min(coupling). A pass over the whole basis, the dearest part of a step on a very sparse
    matrix, is needed only when that nears the tolerance, and then for two blocks running.
    """

    def __init__(self, rounding: float) -> None:
        self.rounding = self.loss = rounding
        self.norm, self.limit, self.growth, self.owed = 0.0, 0.0, 1.0, False

    def calibrate(self, norm: float, allowed: float) -> None:
        self.norm, self.limit = norm, min(1e-11, 1e-4 * allowed / (norm or 1))

    def is_due(self) -> bool:
        return self.owed or self.loss * self.growth > self.limit

    def admits(self, coupling: Array, thorough: bool) -> bool:
        """Record a step. False if it has turned out to need the pass after all."""
        if self.limit > self.rounding:
            least = float(np.linalg.svd(coupling, compute_uv=False)[-1])
            self.growth = 1 + 2 * self.norm / max(least, self.rounding * self.norm)
        clean = not thorough and self.loss * self.growth <= self.limit
        self.owed = not clean and self.loss > self.rounding
        self.loss = self.loss * self.growth if clean else self.rounding
        return thorough or clean
