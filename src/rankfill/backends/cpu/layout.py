"""A pattern of cells in compressed rows: building it, and sharing its rows out among threads."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from rankfill.backends.cpu import kernels
from rankfill.core import threads
from rankfill.core.protocols import Array

# Starting a row costs about as much as this many entries.
_ROW_COST = 8
# Moving one entry to a random place costs about as much as this many multiply-adds.
_SORT_COST = 20
_BATCH = 2**17
_MOST_BANDS = 256
# NumPy counts so many in a few milliseconds, and then using a saved model may need no kernel.
_FEW = 2**20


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
        if self.count < _FEW:
            return np.bincount(self.columns, minlength=self.shape[1])
        return _count(self.columns, self.shape[1]).sum(axis=0)

    @cached_property
    def longest_row(self) -> int:
        return int(self.row_counts.max(initial=0))

    def rows(self) -> Array:
        """The row of each entry."""
        return np.repeat(np.arange(self.shape[0], dtype=np.uint32), self.row_counts)

    def is_increasing(self) -> bool:
        return kernels.patterns.is_increasing(self.starts, self.columns)

    def draw_uniform(self, key: np.uint64) -> Array:
        draws = np.empty(self.count, np.float32)
        kernels.patterns.draw_uniform(self.starts, self.columns, key, draws)
        return draws

    def over_rows[T](
        self, task: Callable[[int, int], T], work_per_entry: float, row_cost: int = _ROW_COST
    ) -> list[T]:
        """Call task(first, last) side by side, on runs of rows that hold equal work."""
        if row_cost not in self._work:
            self._work[row_cost] = self.starts + row_cost * np.arange(len(self.starts))
        return threads.over_runs(task, self._work[row_cost], work_per_entry)

    def over_groups_of_columns(self, move: Callable[[int, int, Array], None], shift: int) -> Array:
        """Sort the entries by column >> shift, and return where each group starts.

        Calls move(first, last, cursors) side by side, with the places for those rows' entries.
        """
        runs = self.over_rows(lambda first, last: (first, last), _SORT_COST)
        pieces = [slice(self.starts[first], self.starts[last]) for first, last in runs]
        groups = ((self.shape[1] - 1) >> shift) + 1
        starts, cursors = _places(_count(self.columns, groups, shift, pieces))
        threads.run(lambda part: move(*runs[part], cursors[part]), len(runs))
        return starts

    def select(self, chosen: Array) -> Layout:
        """The layout of the entries at which the mask `chosen` is true."""
        # Positions take eight bytes each, so list those of the smaller part.
        most = 2 * np.count_nonzero(chosen) > len(chosen)
        before = np.searchsorted(np.flatnonzero(~chosen if most else chosen), self.starts)
        return Layout(self.shape, self.starts - before if most else before, self.columns[chosen])

    def transpose(self, values: Array) -> tuple[Layout, Array]:
        def labels(piece: slice) -> Array:
            """The rows of a piece's entries. All at once they would take a third more memory."""
            first, last = np.searchsorted(self.starts, [piece.start, piece.stop - 1], "right") - 1
            counts = np.diff(self.starts[first : last + 2].clip(piece.start, piece.stop))
            return np.repeat(np.arange(first, last + 1, dtype=np.uint32), counts)

        return group_by_row(self.shape[::-1], self.columns, labels, values)

    def block_of_columns(self) -> Array:
        """A label for each column. No row has entries under two different labels."""
        roots = np.arange(self.shape[1])
        kernels.patterns.link_blocks(self.starts, self.columns, roots)
        return roots


def _pieces(count: int) -> list[slice]:
    return threads.over_range(lambda piece: piece, count, count * _SORT_COST)


def _count(keys: Array, size: int, shift: int = 0, pieces: list[slice] | None = None) -> Array:
    """How often each key >> shift occurs, one row for each piece of `keys`."""
    pieces = pieces or _pieces(len(keys))
    counts = np.zeros((len(pieces), size), np.int64)
    threads.run(
        lambda k: kernels.patterns.count_keys(keys[pieces[k]], shift, counts[k]), len(pieces)
    )
    return counts


def _places(counts: Array) -> tuple[Array, Array]:
    """Where each key starts once sorted, and where each piece's share of it starts."""
    starts = np.concatenate([[0], np.cumsum(counts.sum(axis=0))])
    return starts, starts[:-1] + np.cumsum(counts, axis=0) - counts


def group_by_row(
    shape: tuple[int, int], rows: Array, cols_of: Callable[[slice], Array], values: Array
) -> tuple[Layout, Array]:
    """Sort entries by row. Those of one row keep their order."""
    pieces, (starts, cursors) = _pieces(len(rows)), _places(_count(rows, shape[0]))
    columns, moved = np.empty_like(rows), np.empty_like(values)

    def move(part: int) -> None:
        for first in range(pieces[part].start, pieces[part].stop, _BATCH):
            batch = slice(first, min(first + _BATCH, pieces[part].stop))
            kernels.patterns.distribute(
                rows[batch], cols_of(batch), values[batch], cursors[part], columns, moved
            )

    threads.run(move, len(pieces))
    return Layout(shape, starts, columns), moved


def sort_entries(
    shape: tuple[int, int], rows: Array, cols: Array, values: Array
) -> tuple[Layout, Array]:
    """Sort entries by row and then by column. Repeats of a cell keep their order."""
    bands = min(len(rows) // max(4 * shape[1], _BATCH), _MOST_BANDS, shape[0])
    if bands >= 4:
        return _sort_in_bands(shape, (rows, cols, values), (shape[0] // bands).bit_length() - 1)
    by_column, moved = group_by_row(shape[::-1], cols, rows.__getitem__, values)
    return by_column.transpose(moved)


def _sort_in_bands(
    shape: tuple[int, int], given: tuple[Array, Array, Array], shift: int
) -> tuple[Layout, Array]:
    """Into bands of 2^shift rows first, so that the rest is done in the cache, and in place."""
    bands, pieces = ((shape[0] - 1) >> shift) + 1, _pieces(len(given[0]))
    bounds, cursors = _places(_count(given[0], bands, shift))
    rows, cols, values = moved = tuple(map(np.empty_like, given))
    starts = np.empty((bands << shift) + 1, np.int64)

    def move(part: int) -> None:
        some_rows, some_cols, some_values = (each[pieces[part]] for each in given)
        kernels.patterns.distribute_cells(
            some_rows, some_cols, some_values, shift, cursors[part], moved
        )

    def finish(first: int, last: int) -> None:
        for band in range(first, last):
            own, top = slice(bounds[band], bounds[band + 1]), band << shift
            within = rows[own] - np.uint32(top)
            by_column, sorted_values = group_by_row(
                (shape[1], 1 << shift), cols[own], within.__getitem__, values[own]
            )
            layout, values[own] = by_column.transpose(sorted_values)
            cols[own], starts[top : top + len(layout.starts)] = (
                layout.columns,
                layout.starts + own.start,
            )

    threads.run(move, len(pieces))
    threads.over_runs(finish, bounds, _SORT_COST)
    return Layout(shape, starts[: shape[0] + 1], cols), values
