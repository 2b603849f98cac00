"""Orthonormalise a block, whatever its rank, with matrix products alone."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rankfill.core import dense
from rankfill.core.arrays import beside
from rankfill.core.dense import column_norms, inner, product
from rankfill.core.protocols import Array, TakeOut

# One round loses about this many units of rounding at the most. Beyond it, another follows.
_AMPLIFICATION = 30.0
_MOST_ROUNDS = 8


class Orthonormal(NamedTuple):
    """basis @ core is the block, less its part in the span of `against`."""

    basis: Array
    core: Array


def orthonormalise(
    block: Array,
    random: Callable[[int, int], Array],
    against: Array | None = None,
    take_out: TakeOut = dense.take_out,
) -> Orthonormal:
    """A basis as wide as `block` and orthogonal to `against`. `random` replaces lost directions."""
    length, width = block.shape
    against = block[:, :0] if against is None else against
    rounding = float(np.finfo(block.dtype).eps)
    core = np.eye(width)
    for _ in range(_MOST_ROUNDS):
        removed = 0.0
        if against.shape[1]:
            shared, block = take_out(against, block)
            removed = float(np.linalg.norm(shared)) ** 2
        squares, rotation = np.linalg.eigh(inner(block, block))
        size = float(squares[-1]) + removed
        core = rotation.conj().T @ core
        if squares[0] * _AMPLIFICATION > size:
            norms = np.sqrt(squares)
            return Orthonormal(product(block, rotation / norms), norms[:, None] * core)
        # The Gram matrix does not resolve short directions, so measure them afresh.
        block = product(block, rotation)
        norms = column_norms(block)
        lost = norms <= rounding * size**0.5
        core = np.where(lost, 0, norms)[:, None] * core
        block /= beside(block, np.where(lost, 1, norms).astype(block.dtype))
        if lost.any():
            block[:, np.flatnonzero(lost)] = random(length, int(lost.sum())) / length**0.5
    raise np.linalg.LinAlgError("A block could not be orthonormalised.")


def whitener(gram: Array, least_sine: float) -> Array | None:
    """W with Wᴴ gram W = I, or None if some column lies too near the span of the others."""
    try:
        lower = np.linalg.cholesky(gram)
    except np.linalg.LinAlgError:
        return None
    sines = lower.diagonal().real / np.sqrt(gram.diagonal().real)
    return np.linalg.inv(lower).conj().T if sines.min() > least_sine else None
