"""Operators that are built on other operators, or on functions."""

from collections.abc import Callable
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np

from rankfill.core.dense import column_norms, inner, product, take_out
from rankfill.core.protocols import Array, Operator

_MOST_CANCELLED = 30


class Wrapper(Operator):
    def __init__(self, base: Operator) -> None:
        self.base, self.shape, self.dtype, self.xp = base, base.shape, base.dtype, base.xp
        self.cost, self.free_width, self.take_out = base.cost, base.free_width, base.take_out


class FromFunctions(Operator):
    """Without `backward`, it is taken to be Hermitian."""

    def __init__(
        self,
        shape: tuple[int, int],
        dtype: np.dtype[Any],
        forward: Callable[[Array], Array],
        backward: Callable[[Array], Array] | None = None,
        xp: ModuleType = np,
    ) -> None:
        self.shape, self.dtype, self.xp = shape, dtype, xp
        self.forward, self.backward = forward, backward or forward

    def matmul(self, block: Array) -> Array:
        return self.forward(block)

    def rmatmul(self, block: Array) -> Array:
        return self.backward(block)


def by_parts(apply: Callable[[Array], Array], block: Array) -> Array:
    """A real map applied to a block that may be complex."""
    if block.dtype.kind != "c":
        return apply(block)
    both, width = apply(np.hstack([block.real, block.imag])), block.shape[1]
    return both[:, :width] + 1j * both[:, width:]


class Complex(Wrapper):
    """real + i · imaginary, from two real operators."""

    def __init__(self, real: Operator, imaginary: Operator) -> None:
        super().__init__(real)
        self.imaginary, self.dtype = imaginary, np.result_type(real.dtype, np.complex64)

    def matmul(self, block: Array) -> Array:
        return by_parts(self.base.matmul, block) + 1j * by_parts(self.imaginary.matmul, block)

    def rmatmul(self, block: Array) -> Array:
        return by_parts(self.base.rmatmul, block) - 1j * by_parts(self.imaginary.rmatmul, block)


class PlusLowRank(Wrapper):
    """factor · base + left rightᴴ."""

    def __init__(self, base: Operator, left: Array, right: Array, factor: float = 1.0) -> None:
        super().__init__(base)
        self.left, self.right, self.factor = left, right, factor
        self._largest_gain = 0.0

    def adjoint(self) -> Operator:
        return PlusLowRank(self.base.adjoint(), self.right, self.left, self.factor)

    @cached_property
    def _cross_terms(self) -> tuple[Array, Array]:
        """[C, right] and M, with which AᴴA = factor² baseᴴ base + [C, right] M [C, right]ᴴ."""
        crossed, rank = self._times_factor(self.base.rmatmul(self.left)), self.left.shape[1]
        core = np.block(
            [[0 * np.eye(rank), np.eye(rank)], [np.eye(rank), inner(self.left, self.left)]]
        )
        return np.hstack([crossed, self.right]), core

    def gram(self, block: Array) -> Array:
        """In one pass over the base, unless the two parts cancel and would lose digits."""
        (sides, core), whole = self._cross_terms, self.base.gram(block) * self.factor**2
        result = product(sides, -core @ inner(sides, block), subtract_from=whole)
        size, before, after = (float(column_norms(each).max()) for each in (block, whole, result))
        if before > _MOST_CANCELLED * max(after, self._largest_gain * size):
            return super().gram(block)
        self._largest_gain = max(self._largest_gain, after / (size or 1.0))
        return result

    def _times_factor(self, block: Array) -> Array:
        return block if self.factor == 1 else self.factor * block

    def matmul(self, block: Array) -> Array:
        sparse = self.base.matmul(self._times_factor(block))
        return product(self.left, -inner(self.right, block), subtract_from=sparse)

    def rmatmul(self, block: Array) -> Array:
        sparse = self._times_factor(self.base.rmatmul(block))
        return product(self.right, -inner(self.left, block), subtract_from=sparse)

    def to_dense(self) -> Array:
        sparse = self._times_factor(self.base.to_dense())
        return product(self.left, -self.right.conj().T, subtract_from=sparse)


class ScaledColumns(Wrapper):
    """base / scale, for one real scale a column."""

    def __init__(self, base: Operator, scale: Array) -> None:
        super().__init__(base)
        self.scale = scale.astype(np.finfo(base.dtype).dtype)[:, None]

    def matmul(self, block: Array) -> Array:
        return self.base.matmul(block / self.scale)

    def rmatmul(self, block: Array) -> Array:
        return self.base.rmatmul(block) / self.scale

    def gram(self, block: Array) -> Array:
        return self.base.gram(block / self.scale) / self.scale


class Similar(Wrapper):
    """D⁻¹ base D, for a real diagonal D."""

    def __init__(self, base: Operator, diagonal: Array) -> None:
        super().__init__(base)
        self.diagonal = diagonal[:, None]

    def matmul(self, block: Array) -> Array:
        return self.base.matmul(block * self.diagonal) / self.diagonal

    def rmatmul(self, block: Array) -> Array:
        return self.base.rmatmul(block / self.diagonal) * self.diagonal


def project_out(block: Array, basis: Array) -> Array:
    """(I − basis basisᴴ) block, for an orthonormal basis."""
    return take_out(basis, block)[1]


class Deflated(Wrapper):
    """(I − u uᴴ) base (I − v vᴴ), for orthonormal u and v."""

    def __init__(self, base: Operator, u: Array, v: Array) -> None:
        super().__init__(base)
        self.u, self.v = u, v

    def matmul(self, block: Array) -> Array:
        return project_out(self.base.matmul(project_out(block, self.v)), self.u)

    def rmatmul(self, block: Array) -> Array:
        return project_out(self.base.rmatmul(project_out(block, self.u)), self.v)


class Counted(Wrapper):
    """Counts the products of the matrix, or of its adjoint, with one vector."""

    def __init__(self, base: Operator, tally: list[int] | None = None) -> None:
        super().__init__(base)
        self.tally = [0] if tally is None else tally

    @property
    def products(self) -> int:
        return self.tally[0]

    def _count(self, vectors: int) -> Operator:
        self.tally[0] += vectors
        return self.base

    def matmul(self, block: Array) -> Array:
        return self._count(block.shape[1]).matmul(block)

    def rmatmul(self, block: Array) -> Array:
        return self._count(block.shape[1]).rmatmul(block)

    def round_trip(self, block: Array) -> tuple[Array, Array]:
        return self._count(2 * block.shape[1]).round_trip(block)

    def gram(self, block: Array) -> Array:
        return self._count(2 * block.shape[1]).gram(block)

    def gram_operator(self, formed: bool = False) -> Operator:
        return self._count(self.shape[1]).gram_operator(True) if formed else super().gram_operator()

    def to_dense(self) -> Array:
        return self.base.to_dense()

    def adjoint(self) -> Operator:
        return Counted(self.base.adjoint(), self.tally)


def as_scipy(operator: Operator) -> Any:
    """For ARPACK, which multiplies one vector at a time."""
    from scipy.sparse.linalg import LinearOperator

    return LinearOperator(
        operator.shape,
        matvec=lambda x: operator.matmul(x.reshape(-1, 1)),
        rmatvec=lambda x: operator.rmatmul(x.reshape(-1, 1)),
        matmat=operator.matmul,
        rmatmat=operator.rmatmul,
        dtype=operator.dtype,
    )
