"""An operator whose four products are all one pass over its entries."""

from abc import abstractmethod

from rankfill.backends.cpu import basis
from rankfill.core.protocols import Array, Operator


class Fused(Operator):
    take_out = staticmethod(basis.take_out)

    @abstractmethod
    def _multiply(
        self, block: Array, *, forward: bool, backward: bool, keep_image: bool = True
    ) -> tuple[Array, Array]:
        """A X if `forward`, and then the adjoint's product with that, or with X, if `backward`."""

    def matmul(self, block: Array) -> Array:
        return self._multiply(block, forward=True, backward=False)[0]

    def rmatmul(self, block: Array) -> Array:
        return self._multiply(block, forward=False, backward=True)[1]

    def round_trip(self, block: Array) -> tuple[Array, Array]:
        return self._multiply(block, forward=True, backward=True)

    def gram(self, block: Array) -> Array:
        return self._multiply(block, forward=True, backward=True, keep_image=False)[1]
