"""A pattern of cells in compressed rows on the device, cut into pieces of bounded work."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from rankfill.backends.cell_hash import uniform_at
from rankfill.core.arrays import namespace
from rankfill.core.protocols import Array

_BATCH = 2**24


class Pieces(NamedTuple):
    """Row i's first piece sums into slot i, and its others into spares[i] to spares[i + 1] − 1."""

    # For each piece: its first entry, its end, its row and its slot. The rows' own come last.
    table: Array
    spares: Array
    long_rows: Array
    most_spares: int


class Layout:
    """Row i holds the entries starts[i] to starts[i + 1] − 1; `columns` gives their columns."""

    def __init__(self, shape: tuple[int, int], starts: Array, columns: Array) -> None:
        self.shape, self.count, self.xp = shape, len(columns), namespace(columns)
        self.starts = starts.astype(np.int64, copy=False)
        unsigned = columns.view(np.uint32) if columns.dtype == np.int32 else columns
        self.columns = self.xp.ascontiguousarray(unsigned, np.uint32)
        self._pieces: dict[int, Pieces] = {}

    @cached_property
    def row_counts(self) -> Array:
        return self.xp.diff(self.starts)

    @cached_property
    def col_counts(self) -> Array:
        return self._by_columns[0].row_counts

    def rows(self) -> Array:
        """The row of each entry."""
        marks = self.xp.zeros(self.count + 1, np.int32)
        self.xp.add.at(marks, self.starts[1:], 1)
        return self.xp.cumsum(marks[:-1], dtype=np.int32).view(np.uint32)

    def draw_uniform(self, key: np.uint64) -> Array:
        rows, draws = self.rows(), self.xp.empty(self.count, np.float32)
        for first in range(0, self.count, _BATCH):
            part = slice(first, first + _BATCH)
            cells = rows[part].astype(np.uint64), self.columns[part].astype(np.uint64)
            draws[part] = uniform_at(*cells, key)
        return draws

    def select(self, chosen: Array) -> Layout:
        """The layout of the entries at which the mask `chosen` is true."""
        chosen = self.xp.flatnonzero(chosen)
        return Layout(self.shape, self.xp.searchsorted(chosen, self.starts), self.columns[chosen])

    @cached_property
    def _by_columns(self) -> tuple[Layout, Array]:
        """The transposed layout, and where each of its entries stands in this one."""
        xp, cols = self.xp, self.shape[1]
        keys = self.columns.astype(np.uint16) if cols < 2**16 else self.columns
        order = xp.argsort(keys, kind="stable")
        order = order.astype(np.int32) if self.count < 2**31 else order
        starts = xp.searchsorted(keys[order], xp.arange(cols + 1, dtype=keys.dtype))
        layout = Layout(self.shape[::-1], starts, self.rows()[order])
        layout.col_counts = self.row_counts
        return layout, order

    def transpose(self, values: Array) -> tuple[Layout, Array]:
        layout, order = self._by_columns
        return layout, values[order]

    def pieces(self, longest: int) -> Pieces:
        if longest not in self._pieces:
            self._pieces[longest] = self._cut(longest)
        return self._pieces[longest]

    def _cut(self, longest: int) -> Pieces:
        xp, height = self.xp, self.shape[0]
        further = xp.maximum(self.row_counts - 1, 0) // longest
        spares = height + xp.concatenate([xp.zeros(1, np.int64), xp.cumsum(further)])
        slots = xp.arange(height, int(spares[-1]))
        rows = xp.searchsorted(spares, slots, side="right") - 1
        firsts = self.starts[rows] + longest * (slots - spares[rows] + 1)
        # Pieces that run together then read neighbouring rows of the block, which stay cached.
        order, own = xp.argsort(self.columns[firsts], kind="stable"), xp.arange(height)
        firsts = xp.concatenate([firsts[order], self.starts[:-1]])
        rows, slots = (xp.concatenate([each[order], own]) for each in (rows, slots))
        lasts = xp.minimum(firsts + longest, self.starts[rows + 1])
        table = xp.ascontiguousarray(xp.stack([firsts, lasts, rows, slots], axis=1))
        return Pieces(table, spares, xp.flatnonzero(further), int(further.max()))
