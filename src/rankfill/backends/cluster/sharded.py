"""The cluster's implementation of `Observed`: each primitive is the CPU's, on every shard."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise, repeat
from typing import Any, Self

import numpy as np

from rankfill.backends.cell_hash import is_held_out, split_key, uniform_at
from rankfill.backends.cluster import runtime, shuffle
from rankfill.backends.cluster.blocks import Partition, RowBlocks
from rankfill.backends.cluster.pattern import Pattern, RemoteVector
from rankfill.backends.compressed import evenly_spaced
from rankfill.backends.cpu.layout import Layout, group_by_row
from rankfill.backends.cpu.sparse import SparseMatrix, typical_squares
from rankfill.core.protocols import Array, Observed, Operator, RowSolutions

# Quantiles of more values than this come from a sample.
_MOST_SORTED = 2**22


def _draws(shard: SparseMatrix, top: int, used: Array, key: np.uint64) -> Array:
    rows = shard.layout.rows().astype(np.uint64) + np.uint64(top)
    return uniform_at(rows, used.astype(np.uint64)[shard.layout.columns], key).astype(np.float32)


def _turned(shard: SparseMatrix, top: int, used: Array, bounds: list[int]) -> list[shuffle.Cells]:
    cells = (
        used.astype(np.uint32)[shard.layout.columns],
        shard.layout.rows() + np.uint32(top),
        shard.values,
    )
    return shuffle.cut(cells, bounds)


def _grouped(shape: tuple[int, int], cells: shuffle.Cells) -> SparseMatrix:
    return SparseMatrix(*group_by_row(shape, cells[0], cells[1].__getitem__, cells[2]))


class Sharded(RowBlocks, Observed):
    """No task changes its input, so `out` is not used."""

    def __init__(
        self, partition: Partition, shards: list[Any], layout: Pattern | list[int], dtype: Any
    ) -> None:
        if not isinstance(layout, Pattern):
            layout = Pattern(RowBlocks(partition, shards, np.dtype(dtype), 0), layout)
        super().__init__(partition, shards, np.dtype(dtype), 2 * layout.count)
        # As on one machine, or a method would take other steps.
        self.layout, self.count, self.free_width = layout, layout.count, SparseMatrix.free_width

    def __reduce__(self) -> Any:
        raise TypeError("Entries on a cluster cannot be pickled. Use fit.save().")

    def _derive(
        self, function: Callable[..., SparseMatrix], *columns: Iterable[Any], dtype: Any = None
    ) -> Self:
        return type(self)(
            self.partition, self.submit(function, *columns), self.layout, dtype or self.dtype
        )

    def _factors(self, left: Array, right: Array) -> tuple[Iterable[Any], Iterable[Any]]:
        left, right = (factor.astype(self.dtype, copy=False) for factor in (left, right))
        return self.partition.by_rows(left), self.partition.by_columns(right)

    @property
    def values(self) -> RemoteVector:
        return RemoteVector(self, self.layout.counts, self.dtype, lambda own: own.values)

    def for_products(self, transposed: bool) -> Operator:
        source = self.transpose() if transposed else self
        blocks = source.submit(SparseMatrix.for_products, repeat(False))
        return RowBlocks(source.partition, blocks, self.dtype, self.cost)

    def checksum(self) -> int:
        return hash(tuple(self.map(SparseMatrix.checksum)))

    def write_into(self, panel: Array, first: int) -> None:
        starts = self.layout.starts[first : first + len(panel) + 1]
        places = np.arange(starts[0], starts[-1])
        layout = Layout(
            (len(panel), self.shape[1]), starts - starts[0], self.layout.columns[places]
        )
        SparseMatrix(layout, self.values[places]).write_into(panel, 0)

    def sample(self, left: Array, right: Array) -> Self:
        return self._derive(SparseMatrix.sample, *self._factors(left, right))

    def residual(self, left: Array, right: Array, out: Self | None = None) -> Self:
        return self._derive(SparseMatrix.residual, *self._factors(left, right))

    def add(self, other: Self, factor: float, out: Self | None = None) -> Self:
        return self._derive(SparseMatrix.add, other.blocks, repeat(factor))

    def times(self, other: Self | float) -> Self:
        return self._derive(
            SparseMatrix.times, other.blocks if isinstance(other, Sharded) else repeat(other)
        )

    def dot(self, other: Self) -> float:
        return sum(self.map(SparseMatrix.dot, other.blocks))

    def pattern(self) -> Self:
        return self._derive(SparseMatrix.pattern)

    def astype(self, dtype: Any) -> Self:
        return self._derive(SparseMatrix.astype, repeat(dtype), dtype=dtype)

    def transpose(self) -> Self:
        partition, (rows, cols) = self.partition, self.shape
        bounds = shuffle.even_bounds(self.layout.col_counts, runtime.capacity(partition.client)[0])
        cuts = self.submit(_turned, partition.bounds, partition.used, repeat(bounds))
        builders = [partial(_grouped, (bottom - top, rows)) for top, bottom in pairwise(bounds)]
        return type(self)(
            *shuffle.deal(partition.client, (cols, rows), bounds, cuts, builders), self.dtype
        )

    def split(self, share: float, seed: int) -> tuple[Self, Self]:
        partition = self.partition
        draws = self.submit(_draws, partition.bounds, partition.used, repeat(split_key(seed)))
        ends = np.array(self.map(lambda _, own: (own.min(initial=1), own.max(initial=0)), draws))
        rule = partial(is_held_out, share=share, least=ends[:, 0].min(), greatest=ends[:, 1].max())
        parts = []
        for held in (False, True):
            shards = self.submit(
                lambda own, drawn, side: own.select(rule(drawn) == side), draws, repeat(held)
            )
            counts = runtime.gather(
                partition.client, runtime.submit(partition.client, lambda own: own.count, shards)
            )
            parts.append(type(self)(partition, shards, counts, self.dtype))
        return parts[0], parts[1]

    def extremes(self) -> tuple[Array, Array]:
        least, greatest = zip(*self.map(SparseMatrix.extremes), strict=True)
        combined = self.partition.combined
        return combined(least, np.minimum, np.inf), combined(greatest, np.maximum, -np.inf)

    def levels(self, most: int) -> Array | None:
        parts = self.map(SparseMatrix.levels, repeat(most))
        found = None if any(part is None for part in parts) else np.unique(np.concatenate(parts))
        return found if found is not None and len(found) <= most else None

    def some(self, count: int) -> Array:
        return self.values[evenly_spaced(self.count, count)]

    def magnitudes(self, count: int) -> Array:
        sizes = np.sort(np.abs(self.some(_MOST_SORTED)))
        return sizes[evenly_spaced(len(sizes), count)]

    def _with_keywords(
        self,
        function: Callable[..., Any],
        right: Array,
        weights: Self | None,
        rows: dict[str, Any],
        cols: dict[str, Any],
    ) -> list[Any]:
        """Each shard gets its own part of the keywords that go by row and by column."""
        names, partition = ("weights", *rows, *cols), self.partition
        return self.map(
            lambda own, design, *given: function(
                own, design, **dict(zip(names, given, strict=True))
            ),
            partition.by_columns(right.astype(self.dtype, copy=False)),
            repeat(None) if weights is None else weights.blocks,
            *map(partition.by_rows, rows.values()),
            *map(partition.by_columns, cols.values()),
        )

    def solve_rows(
        self,
        right: Array,
        prior: Array,
        *,
        excess: float = 0.0,
        shift: Array | None = None,
        weights: Self | None = None,
        col_weights: Array | None = None,
        **by_row: Any,
    ) -> RowSolutions:
        solve = partial(SparseMatrix.solve_rows, prior=prior, excess=excess)
        parts = self._with_keywords(
            solve, right, weights, by_row, {"shift": shift, "col_weights": col_weights}
        )
        return RowSolutions(*map(np.concatenate, zip(*parts, strict=True)))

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
        # The preconditioner must be the whole matrix's, or sharding would change the steps.
        squares = typical_squares(self.layout, right.astype(self.dtype, copy=False))
        improve = partial(
            SparseMatrix.improve_rows, prior=prior, steps=steps, excess=excess, mean_squares=squares
        )
        parts = self._with_keywords(improve, right, weights, {"start": start}, {"shift": shift})
        solutions, misfits, penalties = zip(*parts, strict=True)
        return np.vstack(solutions), sum(misfits), sum(penalties)
