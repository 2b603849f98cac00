"""Gauss-Newton steps on balanced factors, under a ridge that vanishes with the residual."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from rankfill.completion.problem import Problem
from rankfill.completion.tape import step
from rankfill.core.arrays import beside, times_columns
from rankfill.core.dense import column_dots
from rankfill.core.factors import Model, Triplets
from rankfill.core.protocols import Array, Observed
from rankfill.linalg.conjugate import conjugate_gradients
from rankfill.linalg.subspace import subspace_steps

# The ridge on a faint triplet, over the spectral norm of noise as large as the residual.
_RIDGE = 0.2
_CG_TOL, _CG_STEPS = 0.1, 30
_MOST_HALVINGS = 8
# Below this many entries for each degree of freedom, the entries are scarce.
_AMPLE = 3.0
_FEW_PER_LINE = 12
# A row's own normal equations cost rank² an entry, which pays up to about this rank.
_MOST_BLOCK_RANK = 30
# The largest system that every back end solves exactly.
_MOST_TESTED_RANK = 75
_FAINT = 1e-4


def freedom(shape: tuple[int, int], rank: int) -> int:
    return rank * (sum(shape) - rank)


class Newton:
    def __init__(self, problem: Problem, start: Triplets, cautious: bool = False) -> None:
        """`cautious` takes the entries for scarce, and so adds one rank at a time."""
        self.problem, self.data = problem, problem.observed
        self.cautious, self.has_leapt = cautious, False
        self.pattern = self.data.pattern()
        self.has_few_per_line = (
            self.data.count < _FEW_PER_LINE * sum(self.data.shape) and problem.density < 0.3
        )
        self.reset(start)

    @step
    def reset(self, triplets: Triplets) -> None:
        self.triplets, self.residual = triplets, self.data.residual(*triplets.factors())
        self.size = self.residual.norm()

    @property
    def rank(self) -> int:
        return len(self.triplets.s)

    @step
    def model(self) -> Model:
        return self.problem.model(*self.triplets.factors())

    def is_scarce(self, rank: int) -> bool:
        few = self.has_few_per_line or self.data.count < _AMPLE * freedom(self.data.shape, rank)
        return few or self.cautious

    @property
    def edge(self) -> float:
        """The spectral norm that the residual would have if it were noise."""
        return self.size * sum(side**-0.5 for side in self.data.shape)

    @step
    def grow(self, most_rank: int) -> None:
        """Add the residual's leading triplet, and any others that stand clear of the noise."""
        residual, squares = self.residual, self.residual.times(self.residual)
        # Unweighted, a few heavy rows or columns would pass for leading vectors.
        rows, cols = (
            (sums + self.size**2 / len(sums))[:, None] ** -0.5 * (self.size / len(sums) ** 0.5)
            for sums in (squares.row_sums(), squares.col_sums())
        )
        even = residual.times(residual.sample(rows, cols))
        start = even.random(
            self.problem.rng, even.shape[1], min(max(16, self.rank + 8), *even.shape)
        )
        found = subspace_steps(even, start, 6 if self.is_scarce(self.rank + 1) else 3)
        least = max(1.1 * self.edge * even.norm() / self.size, found.s[0] / 3)
        count = min(len(found.above(least).s), most_rank - self.rank)
        while count > 1 and self.is_scarce(self.rank + count):
            count -= 1
        self.has_leapt |= count > 1
        u, s, v = found.first(max(count, 1))
        new = Triplets(u * rows, s, v * cols)
        sampled = residual.sample(*new.factors())
        length = sampled.dot(residual) / (sampled.dot(sampled) or 1.0)
        both = zip(self.triplets.factors(), new._replace(s=length * new.s).factors(), strict=True)
        self.reset(Triplets.of_product(*map(np.hstack, both)).above(0))

    @step
    def prune(self) -> None:
        """Drop the triplets that are no larger than the residual could explain."""
        kept = self.triplets.above(min(self.edge / self.problem.density, self.triplets.s[0] / 2))
        if len(kept.s) < self.rank:
            self.reset(kept)

    @step
    def advance(self) -> None:
        (u, s, v), rows, faint = self.triplets, self.data.shape[0], self.edge / self.problem.density
        left, right = times_columns(u, np.sqrt(s)), times_columns(v, np.sqrt(s))
        # The slope of log(s + faint): strong triplets go nearly free, as under a rank limit.
        ridge = np.maximum(
            _RIDGE * self.edge * faint / (s + faint), self.problem.rounding**2 * s[0]
        )
        point, pull = np.vstack([left, right]), beside(left, ridge.astype(s.dtype))

        def gradient(values: Observed) -> Array:
            return np.vstack([values.matmul(right), values.rmatmul(left)])

        def normal_equations(move: Array) -> Array:
            factors = np.hstack([move[:rows], left]), np.hstack([right, move[rows:]])
            return gradient(self.data.sample(*factors)) + pull * move

        target, precondition = gradient(self.residual) - pull * point, self._inverse(point, pull)
        move = conjugate_gradients(normal_equations, target, precondition, _CG_TOL, _CG_STEPS)
        before = self.size**2 + ridge @ column_dots(point, point)
        for halving in range(_MOST_HALVINGS):
            moved = point + move / 2**halving
            residual = self.data.residual(moved[:rows], moved[rows:])
            if (size := residual.norm()) ** 2 + ridge @ column_dots(moved, moved) <= before:
                self.triplets = Triplets.of_product(moved[:rows], moved[rows:])
                self.residual, self.size = residual, size
                return

    @step
    def loose_share(self) -> float:
        """The share of rows or of columns that have enough entries, and yet are not determined.

        A rank too many shows so: it has room to vary in the cells that are not observed.
        """
        (u, _, v), shares = self.triplets, []
        if not 0 < self.rank <= _MOST_TESTED_RANK:
            return 0.0
        for zeros, other in zip(self._zeros, (v, u), strict=True):
            counts = zeros.pattern().row_sums()
            # Under a faint ridge, a row keeps of its centre only what its entries do not fix.
            centre = zeros.random(self.problem.rng, len(counts), self.rank)
            faint = np.full(self.rank, _FAINT * self.problem.density)
            kept = zeros.solve_rows(other, faint, centre=centre).means
            loose = ((kept * kept).sum(axis=1) > 0.01) & (counts > self.rank + 1)
            shares.append(float(loose.mean()))
        return max(shares)

    @cached_property
    def _zeros(self) -> tuple[Observed, Observed]:
        zeros = self.data.times(0.0)
        return zeros, zeros.transpose()

    def _inverse(self, point: Array, ridge: Array) -> Callable[[Array], Array]:
        """Of each row's own normal equations if its entries are few, or else of their diagonal."""
        rows = self.data.shape[0]
        left, right = point[:rows], point[rows:]
        if not self.is_scarce(self.rank) or self.rank > _MOST_BLOCK_RANK:
            diagonal = np.vstack([self.pattern.matmul(right**2), self.pattern.rmatmul(left**2)])
            diagonal += ridge
            return lambda block: block / diagonal

        def by_rows(block: Array) -> Array:
            # With no data to fit, a ridge regression about `centre` applies the inverse.
            (by_row, by_column), centre = self._zeros, block / ridge
            upper = by_row.solve_rows(right, ridge, centre=centre[:rows]).means
            return np.vstack([upper, by_column.solve_rows(left, ridge, centre=centre[rows:]).means])

        return by_rows
