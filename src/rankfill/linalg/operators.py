"""Operators that are built on other operators."""

from rankfill.core.dense import inner, product
from rankfill.core.protocols import Array, Operator


class Wrapper(Operator):
    def __init__(self, base: Operator) -> None:
        self.base, self.shape, self.dtype, self.xp = base, base.shape, base.dtype, base.xp


class Adjoint(Wrapper):
    def __init__(self, base: Operator) -> None:
        super().__init__(base)
        self.shape = base.shape[::-1]

    def matmul(self, block: Array) -> Array:
        return self.base.rmatmul(block)

    def rmatmul(self, block: Array) -> Array:
        return self.base.matmul(block)


class PlusLowRank(Wrapper):
    """factor · base + left rightᴴ."""

    def __init__(self, base: Operator, left: Array, right: Array, factor: float = 1.0) -> None:
        super().__init__(base)
        self.left, self.right, self.factor = left, right, factor

    def matmul(self, block: Array) -> Array:
        return self.factor * self.base.matmul(block) + product(self.left, inner(self.right, block))

    def rmatmul(self, block: Array) -> Array:
        return self.factor * self.base.rmatmul(block) + product(self.right, inner(self.left, block))

    def to_dense(self) -> Array:
        return self.factor * self.base.to_dense() + product(self.left, self.right.conj().T)


def project_out(block: Array, basis: Array) -> Array:
    """(I − basis basisᴴ) block, for an orthonormal basis."""
    return block - product(basis, inner(basis, block))


class Deflated(Wrapper):
    """(I − u uᴴ) base (I − v vᴴ), for orthonormal u and v."""

    def __init__(self, base: Operator, u: Array, v: Array) -> None:
        super().__init__(base)
        self.u, self.v = u, v

    def matmul(self, block: Array) -> Array:
        return project_out(self.base.matmul(project_out(block, self.v)), self.u)

    def rmatmul(self, block: Array) -> Array:
        return project_out(self.base.rmatmul(project_out(block, self.u)), self.v)
