"""A low-rank matrix as singular triplets, and a fitted model as factors, offsets and scales."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from rankfill.core.arrays import beside, on_host, times_columns
from rankfill.core.dense import inner, product
from rankfill.core.protocols import Array, Operator


def unit_phases(vectors: Array) -> Array:
    """For each column, the unit factor that makes its largest entry real and positive."""
    peaks = on_host(vectors[np.abs(vectors).argmax(axis=0), np.arange(vectors.shape[1])])
    return np.where(peaks == 0, 1, np.sign(peaks).conj())


class Triplets(NamedTuple):
    """u diag(s) vᴴ, with s descending."""

    u: Array
    s: Array
    v: Array

    @classmethod
    def none(cls, like: Operator) -> Self:
        u, v = (like.xp.zeros((length, 0), like.dtype) for length in like.shape)
        return cls(u, np.zeros(0, np.finfo(like.dtype).dtype), v)

    @classmethod
    def of_product(cls, left: Array, right: Array) -> Self:
        """The SVD of left rightᵀ, which is never formed."""
        (left_basis, left_core), (right_basis, right_core) = map(np.linalg.qr, (left, right))
        u, s, vt = np.linalg.svd(on_host(left_core @ right_core.T), full_matrices=False)
        return cls(product(left_basis, u), s, product(right_basis, vt.T))

    @classmethod
    def of_product_quickly(cls, left: Array, right: Array) -> Self:
        """By Gram matrices, which lose the values under about √rounding of the largest."""
        squares, basis = np.linalg.eigh(inner(right, right))
        kept = squares > np.finfo(right.dtype).eps * squares.max(initial=0)
        lengths, basis = np.sqrt(squares[kept]), basis[:, kept]
        core = basis * lengths
        squares, rotation = np.linalg.eigh(core.T @ inner(left, left) @ core)
        kept = np.flatnonzero(squares > np.finfo(left.dtype).eps * squares.max(initial=0))[::-1]
        s, rotation = np.sqrt(squares[kept]), rotation[:, kept]
        u, v = product(left, core @ rotation / s), product(right, basis / lengths @ rotation)
        return cls(u, s.astype(left.dtype), v)

    def first(self, count: int) -> Triplets:
        return Triplets(self.u[:, :count], self.s[:count], self.v[:, :count])

    def above(self, threshold: float) -> Triplets:
        return self.first(int((self.s > threshold).sum()))

    def shrink(self, threshold: float) -> Triplets:
        """Lower each value by `threshold`, and drop those that reach zero."""
        u, s, v = self.above(threshold)
        return Triplets(u, s - threshold, v)

    def fix_signs(self) -> Triplets:
        """Make the largest entry of each right vector real and positive, in place."""
        phases = beside(self.v, unit_phases(self.v))
        for vectors in (self.u, self.v):
            vectors *= phases
        return self

    def swap(self) -> Triplets:
        return Triplets(self.v, self.s, self.u)

    def factors(self) -> tuple[Array, Array]:
        return times_columns(self.u, self.s), self.v


@dataclass(frozen=True)
class Scaling:
    """valueᵢⱼ = row_offsetᵢ + col_offsetⱼ + row_scaleᵢ · col_scaleⱼ · standardisedᵢⱼ."""

    row_offset: Array
    col_offset: Array
    row_scale: Array
    col_scale: Array

    @classmethod
    def identity(cls, like: Operator) -> Self:
        (rows, cols), xp = like.shape, like.xp
        return cls(xp.zeros(rows), xp.zeros(cols), xp.ones(rows), xp.ones(cols))

    def moved(self, move: Callable[[Array], Array]) -> Self:
        return type(self)(*map(move, vars(self).values()))

    def offset_factors(self) -> tuple[Array, Array]:
        """Two columns a side whose product is the offsets."""
        return (
            np.column_stack([self.row_offset, np.ones_like(self.row_offset)]),
            np.column_stack([np.ones_like(self.col_offset), self.col_offset]),
        )


@dataclass(frozen=True)
class Model:
    """A prediction for every cell: `scaling` applied to left rightᵀ."""

    left: Array
    right: Array
    scaling: Scaling

    @property
    def rank(self) -> int:
        return self.left.shape[1]

    def scaled_factors(self) -> tuple[Array, Array]:
        """The low-rank part in the data's units."""
        scaling = self.scaling
        return self.left * scaling.row_scale[:, None], self.right * scaling.col_scale[:, None]

    def folded(self) -> tuple[Array, Array]:
        """Two factors whose product is the whole prediction."""
        (left, right), (rows, cols) = self.scaled_factors(), self.scaling.offset_factors()
        return np.hstack([left, rows]), np.hstack([right, cols])

    def moved(self, move: Callable[[Array], Array]) -> Model:
        """The model with `move` applied to each array, such as to another device."""
        return Model(move(self.left), move(self.right), self.scaling.moved(move))

    def times(self, factor: float) -> Model:
        """The model of factor · data."""
        old = self.scaling
        scaling = Scaling(
            old.row_offset * factor, old.col_offset * factor, old.row_scale, old.col_scale * factor
        )
        return replace(self, scaling=scaling)
