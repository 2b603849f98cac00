"""What solvers and methods may ask of a matrix. Back ends implement these two classes."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rankfill.core.draws import standard_draws

type Array = NDArray[Any]
type TakeOut = Callable[[Array, Array], tuple[Array, Array]]


class Operator(ABC):
    """A matrix A that is known by its products with blocks of column vectors."""

    shape: tuple[int, int]
    dtype: np.dtype[Any]
    # About how many numbers one product reads. Zero if that is not known.
    cost: int = 0
    # The widest block whose product costs little more than a single vector's.
    free_width: int = 1
    xp: ModuleType = np  # the module that creates arrays on this operator's device
    # A back end's quicker form of `dense.take_out`, if it has one.
    take_out: TakeOut | None = None

    @abstractmethod
    def matmul(self, block: Array) -> Array:
        """A X."""

    @abstractmethod
    def rmatmul(self, block: Array) -> Array:
        """Aᴴ X."""

    def round_trip(self, block: Array) -> tuple[Array, Array]:
        """A X and Aᴴ A X, which a back end can form in one pass over A."""
        image = self.matmul(block)
        return image, self.rmatmul(image)

    def gram(self, block: Array) -> Array:
        """Aᴴ A X."""
        return self.round_trip(block)[1]

    def gram_operator(self, formed: bool = False) -> Operator:
        """Aᴴ A. With `formed`, a back end that can do so quickly computes it in full."""
        return _Gram(self)

    def adjoint(self) -> Operator:
        return _Adjoint(self)

    def to_dense(self) -> Array:
        rows, cols = self.shape
        if cols <= rows:
            return self.matmul(self.xp.eye(cols, dtype=self.dtype))
        return self.rmatmul(self.xp.eye(rows, dtype=self.dtype)).conj().T

    def random(self, rng: np.random.Generator, *shape: int) -> Array:
        return standard_draws(rng, shape, self.dtype, self.xp)


class _Adjoint(Operator):
    def __init__(self, base: Operator) -> None:
        self.base, self.shape, self.dtype, self.xp = base, base.shape[::-1], base.dtype, base.xp
        self.cost, self.free_width, self.take_out = base.cost, base.free_width, base.take_out

    def matmul(self, block: Array) -> Array:
        return self.base.rmatmul(block)

    def rmatmul(self, block: Array) -> Array:
        return self.base.matmul(block)

    def to_dense(self) -> Array:
        return self.base.to_dense().conj().T

    def adjoint(self) -> Operator:
        return self.base


class _Gram(Operator):
    def __init__(self, base: Operator) -> None:
        side = base.shape[1]
        self.base, self.shape, self.dtype, self.xp = base, (side, side), base.dtype, base.xp
        self.cost, self.free_width, self.take_out = 2 * base.cost, base.free_width, base.take_out

    def matmul(self, block: Array) -> Array:
        return self.base.gram(block)

    rmatmul = matmul

    def to_dense(self) -> Array:
        """A few columns at a time, or A times the identity would be A made dense."""
        identity, side = self.xp.eye(self.shape[0], dtype=self.dtype), self.shape[0]
        return np.hstack([self.matmul(identity[:, k : k + 16]) for k in range(0, side, 16)])


class RowSolutions(NamedTuple):
    means: Array
    draws: Array
    # Each row's Σⱼ wᵢⱼ · col_weightsⱼ · errorᵢⱼ², at its draw.
    misfits: Array


class Observed(Operator):
    """Values on a fixed pattern of cells. As an operator it is zero off the pattern.

    Two value sets can be combined when one was derived from the other. `out` names a value set
    whose memory may be reused for the result.
    """

    count: int

    @abstractmethod
    def sample(self, left: Array, right: Array) -> Self:
        """P(left rightᵀ)."""

    @abstractmethod
    def residual(self, left: Array, right: Array, out: Self | None = None) -> Self:
        """self − P(left rightᵀ)."""

    @abstractmethod
    def add(self, other: Self, factor: float, out: Self | None = None) -> Self:
        """self + factor · other."""

    @abstractmethod
    def times(self, other: Self | float) -> Self:
        """The product cell by cell."""

    @abstractmethod
    def dot(self, other: Self) -> float:
        """The sum of the products cell by cell, accumulated in float64."""

    @abstractmethod
    def pattern(self) -> Self:
        """Ones in place of the values."""

    @abstractmethod
    def astype(self, dtype: Any) -> Self: ...

    @abstractmethod
    def transpose(self) -> Self:
        """A copy held by columns."""

    @abstractmethod
    def split(self, share: float, seed: int) -> tuple[Self, Self]:
        """The kept and the held-out cells. The choice depends on position and seed alone."""

    @abstractmethod
    def extremes(self) -> tuple[Array, Array]:
        """The least and the greatest value of each column; +inf and −inf for an empty one."""

    @abstractmethod
    def levels(self, most: int) -> Array | None:
        """The distinct values, on the host, or None if there are more than `most`."""

    @abstractmethod
    def some(self, count: int) -> Array:
        """Up to `count` values, evenly spaced among the entries, on the host."""

    @abstractmethod
    def magnitudes(self, count: int) -> Array:
        """Up to `count` evenly spaced quantiles of the absolute values, on the host."""

    @abstractmethod
    def solve_rows(
        self,
        right: Array,
        prior: Array,
        *,
        centre: Array | None = None,
        noise: Array | None = None,
        start: Array | None = None,
        excess: float = 0.0,
        shift: Array | None = None,
        weights: Self | None = None,
        row_weights: Array | None = None,
        col_weights: Array | None = None,
    ) -> RowSolutions:
        """One ridge regression a row, solved exactly.

        Row i minimises Σⱼ wᵢⱼ (valueᵢⱼ − shiftⱼ − x·rightⱼ)² + Σₖ priorₖ (xₖ − centreᵢₖ)², where
        w is the product of the three weights. With L Lᵀ its normal equations, its draw is the
        solution, plus L⁻ᵀ noiseᵢ, plus `excess` of the move from `start` to the solution. For
        Gaussian noise of variance 1 − excess², that leaves the row's posterior invariant.
        """

    @abstractmethod
    def improve_rows(
        self,
        right: Array,
        prior: Array,
        start: Array,
        *,
        steps: int,
        excess: float = 0.0,
        shift: Array | None = None,
        weights: Self | None = None,
    ) -> tuple[Array, float, float]:
        """One ridge regression a row, by `steps` conjugate-gradient steps from `start`.

        Row i minimises Σⱼ wᵢⱼ (valueᵢⱼ − shiftⱼ − x·rightⱼ)² + Σₖ priorₖ xₖ², and is carried
        further by `excess` of its move. Returns the solutions, and both sums over all rows.
        """

    def norm(self) -> float:
        return self.dot(self) ** 0.5

    def row_sums(self, factors: Array | None = None) -> Array:
        """Σⱼ valueᵢⱼ · factorsⱼ."""
        return self.matmul(self._as_column(factors, self.shape[1]))[:, 0]

    def col_sums(self, factors: Array | None = None) -> Array:
        """Σᵢ valueᵢⱼ · factorsᵢ."""
        return self.rmatmul(self._as_column(factors, self.shape[0]))[:, 0]

    def _as_column(self, factors: Array | None, length: int) -> Array:
        return self.xp.ones((length, 1), self.dtype) if factors is None else factors[:, None]
