"""Tell when a Lanczos block must be orthogonalised against the whole basis.

Overlaps under √rounding do no harm (Simon, 1984), and rounding errors take many steps to grow that
large. They are measured, not predicted, so an operator's own errors count too.
"""

import numpy as np

from rankfill.core.dense import inner, product
from rankfill.core.protocols import Array

# Two probes understate an overlap a hundredfold once in 10,000 times, which the limit allows for.
_PROBES = 2


class Drift:
    """Keeps random mixtures of the basis vectors. A block that leans on those leans on these."""

    def __init__(self, basis: Array, rng: np.random.Generator) -> None:
        self.weights = rng.standard_normal((basis.shape[1], _PROBES))
        self.limit = 0.05 * float(np.finfo(basis.dtype).eps) ** 0.5
        self.restart(basis[:, :0])

    def restart(self, kept: Array) -> None:
        self.probes, self.size = product(kept, self.weights[: kept.shape[1]]), kept.shape[1]

    def take_in(self, block: Array) -> None:
        weights, self.size = self.weights[self.size :][: block.shape[1]], self.size + block.shape[1]
        product(block, -weights, subtract_from=self.probes, out=self.probes)

    def is_small(self, block: Array) -> bool:
        """For an orthonormal block."""
        return bool(np.linalg.norm(inner(self.probes, block)) < self.limit)
