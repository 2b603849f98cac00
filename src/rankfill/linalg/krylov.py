"""The basis of block Lanczos: extending it, keeping it orthogonal, and restarting it."""

from functools import partial

import numpy as np

from rankfill.core.dense import inner, product, take_out
from rankfill.core.protocols import Array, Operator
from rankfill.linalg.drift import Drift
from rankfill.linalg.orthogonal import orthonormalise

# A pass over a basis this small costs no more than finding out whether one is needed.
_CHEAP_BASIS_CELLS = 2**18


def blurred(start: Array, noise: Array) -> Array:
    """A warm start keeps some noise, or one on the wrong vectors would never leave them."""
    return start + noise * (1e-3 / len(noise) ** 0.5)


class Krylov:
    """Keeps A Q = Q T + next · coupling · Eᴴ, where E picks the last block of the basis Q."""

    def __init__(
        self,
        operator: Operator,
        block: int,
        capacity: int,
        rng: np.random.Generator,
        start: Array | None,
    ) -> None:
        self.operator, self.block, self.capacity = operator, block, capacity
        self.random, self.take_out = partial(operator.random, rng), operator.take_out or take_out
        length, xp = operator.shape[0], operator.xp
        self.basis = xp.empty((capacity, length), operator.dtype).T
        # The lower triangle of T, and under it the coupling to `next`.
        double = np.result_type(operator.dtype, np.float64)
        self.projected = np.zeros((capacity + block, capacity), double)
        first = self.random(length, block)
        if start is not None:
            first = blurred(product(start, self.random(start.shape[1], block)), first)
        self.next = orthonormalise(first, self.random).basis
        self.size = self.coupled_from = 0
        self.drift = Drift(self.basis, rng) if self.basis.size > _CHEAP_BASIS_CELLS else None
        # Whether any block of the basis, and whether `next`, skipped its pass over the basis.
        self.has_drifted = self.skipped = self.owes_pass = False

    def extend(self) -> Array:
        """Take `next` into the basis, find the block after it, and return their coupling."""
        new = slice(self.size, self.size + self.block)
        self.basis[:, new] = self.next
        if self.drift:
            self.drift.take_in(self.next)
        image = self.operator.matmul(self.next)
        recent = self.basis[:, self.coupled_from : new.stop]
        local, image = self.take_out(recent, image)
        self.coupled_from, self.size = new.start, new.stop
        coupling = self.advance(image)
        self.projected[new.start : new.stop + self.block, new] = np.vstack(
            [local[-self.block :], coupling]
        )
        return coupling

    def advance(self, image: Array) -> Array:
        """Make `next` from what the recurrence left of an image."""
        basis, core = self.basis[:, : self.size], np.eye(self.block)
        self.has_drifted |= self.skipped
        if self.drift and not self.owes_pass and not self.is_full:
            image, core = orthonormalise(image, self.random)
            if self.drift.is_small(image):
                self.next, self.skipped = image, True
                return core
        # A block inherits the overlaps of the two before it, so passes come in pairs.
        self.owes_pass, self.skipped = self.skipped, False
        self.next, second = orthonormalise(image, self.random, basis, self.take_out)
        return second @ core

    def combine(self, weights: Array, out: Array | None = None) -> Array:
        """Q weights. T belongs to the basis as Gram-Schmidt would leave it, so that one is used."""
        basis = self.basis[:, : self.size]
        if self.has_drifted:
            weights = np.linalg.solve(np.linalg.cholesky(inner(basis, basis), upper=True), weights)
        return product(basis, weights, out=out)

    @property
    def is_full(self) -> bool:
        return self.size + self.block > self.capacity

    def ritz_pairs(self) -> tuple[Array, Array]:
        return np.linalg.eigh(self.projected[: self.size, : self.size])

    def restart(self, values: Array, vectors: Array, count: int) -> None:
        """Keep the wanted Ritz vectors and the runners-up."""
        keep = count + (self.capacity - count) // 3
        kept = self.combine(vectors[:, :keep], out=self.basis[:, :keep])
        coupling = (
            self.projected[self.size : self.size + self.block, : self.size] @ vectors[:, :keep]
        )
        self.projected[:] = 0
        self.projected[: keep + self.block, :keep] = np.vstack([np.diag(values[:keep]), coupling])
        self.size, self.coupled_from = keep, 0
        self.has_drifted = self.owes_pass = False
        if self.drift:
            self.drift.restart(kept)
