"""Values in compressed rows: what the CPU's and the GPU's `Observed` have in common."""

from abc import abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np

from rankfill.backends.cell_hash import is_held_out, split_key
from rankfill.core.arrays import as_kernels_need, is_on_device, namespace, on_host
from rankfill.core.protocols import Array, Observed, Operator, RowSolutions


def evenly_spaced(length: int, count: int) -> Array:
    return np.linspace(0, length - 1, min(count, length)).round().astype(np.int64)


class RowSystems(NamedTuple):
    """The arguments of `solve_rows` as kernels take them."""

    weights: Array  # one an entry, or empty
    design: Array  # right, then −shift, then zeros
    roots: Array  # of the columns' weights
    row_weights: Array
    prior: Array
    means: Array  # written; the prior's centre on the way in
    draws: Array  # written; the noise on the way in
    misfits: Array  # written
    previous: Array
    excess: float


class CompressedRows[L: Any](Observed):
    # How many values `levels` takes in at a time, at the most.
    batch = 2**16

    def __init__(self, layout: L, values: Array) -> None:
        self.layout, self.values = layout, values
        if is_on_device(values):  # a fit holds the CPU's, and a module cannot be pickled
            self.xp = namespace(values)
        self.shape, self.dtype, self.count = layout.shape, values.dtype, layout.count
        self.cost = 2 * self.count

    def with_values(self, values: Array) -> Self:
        return type(self)(self.layout, values)

    def _space(self, out: Self | None) -> Array:
        return self.xp.empty_like(self.values) if out is None else out.values

    def sample(self, left: Array, right: Array) -> Self:
        zeros = self.with_values(self.xp.zeros_like(self.values))
        return zeros.residual(left, -right, out=zeros)

    def times(self, other: Self | float) -> Self:
        factor = other.values if isinstance(other, CompressedRows) else self.dtype.type(other)
        return self.with_values(self.values * factor)

    def pattern(self) -> Self:
        return self.with_values(self.xp.ones_like(self.values))

    def astype(self, dtype: Any) -> Self:
        return self.with_values(self.values.astype(dtype, copy=False))

    def transpose(self) -> Self:
        return type(self)(*self.layout.transpose(self.values))

    def for_products(self, transposed: bool) -> Operator:
        """The matrix or its transpose, in the form that suits many products with thin blocks."""
        return self.transpose() if transposed else self

    def select(self, chosen: Array) -> Self:
        """The entries at which the mask `chosen` is true."""
        return type(self)(self.layout.select(chosen), self.values[chosen])

    def split(self, share: float, seed: int) -> tuple[Self, Self]:
        draws = self.layout.draw_uniform(split_key(seed))
        held = is_held_out(draws, share, draws.min(), draws.max())
        del draws
        return self.select(~held), self.select(held)

    def levels(self, most: int) -> Array | None:
        found, first = self.values[:0], 0
        while first < self.count:
            last = first + min(max(first, 1024), self.batch)
            found, first = self.xp.union1d(found, self.values[first:last]), last
            if len(found) > most:
                return None
        return on_host(found)

    def some(self, count: int) -> Array:
        return on_host(self.values[evenly_spaced(self.count, count)])

    def magnitudes(self, count: int) -> Array:
        return self.with_values(self.xp.sort(self.xp.abs(self.values))).some(count)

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
        xp, (rows, cols), rank = self.xp, self.shape, right.shape[1]

        def own(given: Array | None, shape: tuple[int, ...], default: float) -> Array:
            if given is None:
                return xp.full(shape, default, self.dtype)
            return xp.array(given, dtype=self.dtype, order="C")

        design = self._blank_design(rank + 1)
        design[:, :rank] = right
        if shift is not None:
            design[:, rank] = -shift
        systems = RowSystems(
            self.values[:0] if weights is None else weights.values,
            design,
            xp.sqrt(own(col_weights, (cols,), 1)),
            own(row_weights, (rows,), 1),
            own(prior, (rank,), 0),
            own(centre, (rows, rank), 0),
            own(noise, (rows, rank), 0),
            xp.empty(rows, self.dtype),
            design if start is None else as_kernels_need(start, self.dtype),
            0.0 if start is None else float(excess),
        )
        self._solve_systems(systems)
        return RowSolutions(systems.means, systems.draws, systems.misfits)

    @abstractmethod
    def _blank_design(self, width: int) -> Array:
        """Zeros, a row for each column of the matrix, padded as `_solve_systems` needs."""

    @abstractmethod
    def _solve_systems(self, systems: RowSystems) -> None: ...
