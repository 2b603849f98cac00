"""A pattern of cells in compressed rows: building it, and sharing its rows out among threads."""

from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

import numpy as np

from rankfill.backends.cpu import pattern_kernels
from rankfill.core import threads
from rankfill.core.protocols import Array

T = TypeVar("T")

# Starting a row costs about as much as this many entries.
_ROW_COST = 8
# Moving one entry to a random place costs about as much as this many multiply-adds.
_SORT_COST = 20
_BATCH = 2**17


class Layout:
    """Row i holds the entries starts[i] to starts[i + 1] − 1; `columns` gives their columns."""

    def __init__(self, shape: tuple[int, int], starts: Array, columns: Array) -> None:
        self.shape = shape
        self.starts = np.require(starts, np.int64, ["C", "W"])
        unsigned = columns.view(np.uint32) if columns.dtype == np.int32 else columns
        self.columns = np.require(unsigned, np.uint32, ["C", "W"])
        self.count = len(columns)
        self._work: dict[int, Array] = {}

    @cached_property
    def row_counts(self) -> Array:
        return np.diff(self.starts)

    @cached_property
    def col_counts(self) -> Array:
        return _count(self.columns, self.shape[1]).sum(axis=0)

    @cached_property
    def longest_row(self) -> int:
        return int(self.row_counts.max(initial=0))

    def rows(self) -> Array:
        """The row of each entry."""
        return np.repeat(np.arange(self.shape[0], dtype=np.uint32), self.row_counts)

    def is_increasing(self) -> bool:
        return pattern_kernels.is_increasing(self.starts, self.columns)

    def draw_uniform(self, key: np.uint64) -> Array:
        draws = np.empty(self.count, np.float32)
        pattern_kernels.draw_uniform(self.starts, self.columns, key, draws)
        return draws

    def over_rows(
        self, task: Callable[[int, int], T], work_per_entry: float, row_cost: int = _ROW_COST
    ) -> list[T]:
        """Call task(first, last) side by side, on runs of rows that hold equal work."""
        if row_cost not in self._work:
            self._work[row_cost] = self.starts + row_cost * np.arange(len(self.starts))
        return threads.over_runs(task, self._work[row_cost], work_per_entry)

    def select(self, chosen: Array) -> "Layout":
        """The layout of the entries at the increasing positions `chosen`."""
        return Layout(self.shape, np.searchsorted(chosen, self.starts), self.columns[chosen])

    def transpose(self, values: Array) -> tuple["Layout", Array]:
        def labels(piece: slice) -> Array:
            """The rows of a piece's entries. All at once they would take a third more memory."""
            first, last = np.searchsorted(self.starts, [piece.start, piece.stop - 1], "right") - 1
            counts = np.diff(self.starts[first : last + 2].clip(piece.start, piece.stop))
            return np.repeat(np.arange(first, last + 1, dtype=np.uint32), counts)

        return group_by_row(self.shape[::-1], self.columns, labels, values)

    def block_of_columns(self) -> Array:
        """A label for each column. No row has entries under two different labels."""
        roots = np.arange(self.shape[1])
        pattern_kernels.link_blocks(self.starts, self.columns, roots)
        return roots


def _pieces(count: int) -> list[slice]:
    return threads.over_range(lambda piece: piece, count, count * _SORT_COST)


def _count(keys: Array, size: int) -> Array:
    """How often each key occurs, one row for each piece of `keys`."""
    pieces = _pieces(len(keys))
    counts = np.zeros((len(pieces), size), np.int64)
    threads.run(lambda k: pattern_kernels.count_keys(keys[pieces[k]], counts[k]), len(pieces))
    return counts


def group_by_row(
    shape: tuple[int, int], rows: Array, cols_of: Callable[[slice], Array], values: Array
) -> tuple[Layout, Array]:
    """Sort entries by row. Those of one row keep their order."""
    pieces, counts = _pieces(len(rows)), _count(rows, shape[0])
    starts = np.concatenate([[0], np.cumsum(counts.sum(axis=0))])
    cursors = starts[:-1] + np.cumsum(counts, axis=0) - counts
    columns, moved = np.empty_like(rows), np.empty_like(values)

    def move(part: int) -> None:
        for first in range(pieces[part].start, pieces[part].stop, _BATCH):
            batch = slice(first, min(first + _BATCH, pieces[part].stop))
            pattern_kernels.distribute(
                rows[batch], cols_of(batch), values[batch], cursors[part], columns, moved
            )

    threads.run(move, len(pieces))
    return Layout(shape, starts, columns), moved


def sort_entries(
    shape: tuple[int, int], rows: Array, cols: Array, values: Array
) -> tuple[Layout, Array]:
    """Sort entries by row and then by column. Repeats of a cell keep their order."""
    by_column, moved = group_by_row(shape[::-1], cols, rows.__getitem__, values)
    return by_column.transpose(moved)
