"""What is known of a row before its values are read: which cells it has, and given features."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from rankfill.core.arrays import beside, on_host
from rankfill.core.dense import column_norms, column_sums
from rankfill.core.protocols import Array, Observed
from rankfill.linalg.subspace import subspace_steps


@dataclass(frozen=True)
class Features:
    """Maps rows, fitted or new, to a constant and to columns of mean zero and length one."""

    # Leading right singular vectors of the pattern. With none, the pattern is not used.
    directions: Array
    means: Array
    lengths: Array

    @classmethod
    def fit(
        cls, pattern: Observed, given: Array | None, width: int, rng: np.random.Generator
    ) -> Self:
        (rows, cols), xp = pattern.shape, pattern.xp
        directions = xp.zeros((cols, 0), pattern.dtype)
        if width := min(width, min(rows, cols) // 2):
            # Unweighted, the vectors would describe the fullest rows and columns alone.
            weights = (pattern.col_sums()[:, None] + 1) ** -0.25
            weighted = pattern.sample((pattern.row_sums()[:, None] + 1) ** -0.5, weights)
            found = subspace_steps(weighted, pattern.random(rng, cols, width), 3)
            directions = weights * found.fix_signs().v
        raw = _raw(pattern, directions, given)
        means = on_host(column_sums(raw)) / rows
        means[0] = 0
        lengths, sizes = column_norms(raw - beside(raw, means.astype(raw.dtype))), column_norms(raw)
        # A feature that varies by rounding alone is switched off.
        return cls(directions, means, np.where(lengths > 1e-4 * sizes.max(), lengths, np.inf))

    def of(self, pattern: Observed, given: Array | None) -> Array:
        raw = _raw(pattern, self.directions.astype(pattern.dtype, copy=False), given)
        raw -= beside(raw, self.means.astype(raw.dtype))
        return raw / beside(raw, self.lengths.astype(raw.dtype))

    def moved(self, move: Callable[[Array], Array]) -> Self:
        return type(self)(move(self.directions), self.means, self.lengths)


def _raw(pattern: Observed, directions: Array, given: Array | None) -> Array:
    counts = pattern.row_sums()[:, None] + 1
    parts = [np.ones_like(counts)]
    if directions.shape[1]:
        parts += [np.log(counts), pattern.matmul(directions) / np.sqrt(counts)]
    return np.hstack(parts if given is None else [*parts, given.astype(pattern.dtype)])
