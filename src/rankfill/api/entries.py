"""`Entries`: the observed cells of a matrix, checked, sorted and labelled."""

from itertools import chain
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from rankfill.api.labels import UNSEEN, Labels, check_positions
from rankfill.backends.cpu.layout import Layout, sort_entries
from rankfill.backends.cpu.sparse import SparseMatrix
from rankfill.core import threads
from rankfill.core.arrays import as_kernels_need
from rankfill.core.errors import ClusterError, InputError, check_choice, check_count
from rankfill.core.protocols import Array

# Factors take memory for every row and column, observed or not.
MOST_LINES = 2**28


def is_dask(data: object) -> bool:
    return hasattr(data, "__dask_graph__")


def as_floats(values: Any, what: str = "values") -> Array:
    """float32 stays float32, and every other real type becomes float64."""
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"their type is {array.dtype}")
        single = array.dtype.kind == "f" and array.itemsize <= 4
        return array.astype(np.float32 if single else np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The {what} must be real numbers, with NaN for a hole: {error}."
        ) from None


class Entries:
    """The observed cells of a matrix: `values[k]` stands at `(rows[k], cols[k])`.

    A NaN value is no observation. A cell that is given twice with different values is an error,
    unless `duplicates` is "mean" or "last". The arrays are copied.
    """

    matrix: SparseMatrix
    row_labels: Labels
    col_labels: Labels

    def __init__(
        self,
        rows: ArrayLike,
        cols: ArrayLike,
        values: ArrayLike,
        shape: tuple[int, int] | None = None,
        *,
        duplicates: str | None = None,
    ) -> None:
        for size in shape or ():
            check_count("Each side of shape", size, least=0)
        positions = [
            check_positions(noun, given, size)
            for noun, given, size in zip(
                ("row", "column"), (rows, cols), shape or (MOST_LINES,) * 2, strict=True
            )
        ]
        height, width = shape or (int(given.max(initial=0)) + 1 for given in positions)
        labels = Labels("row", int(height)), Labels("column", int(width))
        self._build(positions[0], positions[1], as_floats(values), *labels, duplicates)

    @classmethod
    def from_ids(
        cls, row_ids: Any, col_ids: Any, values: ArrayLike, *, duplicates: str | None = None
    ) -> Self:
        """From three columns: a row id, a column id and a value. Ids may be numbers or text."""
        values = as_floats(values)
        if not values.size:
            raise InputError("Nothing is observed: the table has no rows.")
        sides = ("row", row_ids), ("column", col_ids)
        with threads.using():
            parts = threads.over_range(
                lambda own: [Labels.encode(*side) for side in sides[own]], 2, 20 * values.size
            )
        (row_labels, rows), (col_labels, cols) = chain(*parts)
        return cls.from_codes(rows, cols, values, row_labels, col_labels, duplicates)

    @classmethod
    def from_codes(
        cls,
        rows: Array,
        cols: Array,
        values: Array,
        row_labels: Labels,
        col_labels: Labels,
        duplicates: str | None,
    ) -> Self:
        """From positions that are known to lie within the labels."""
        entries = cls.__new__(cls)
        entries._build(rows, cols, values, row_labels, col_labels, duplicates)
        return entries

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        row: Any = None,
        col: Any = None,
        value: Any = None,
        *,
        duplicates: str | None = None,
    ) -> Self:
        """From a long pandas, Polars or Arrow table: its first three columns, unless named.

        Those of a Dask frame stay on the cluster.
        """
        if is_dask(frame):
            from rankfill.api.cluster_inputs import from_dask_frame

            return cast(Self, from_dask_frame(frame, (row, col, value), duplicates))
        from rankfill.api.frames import long_columns

        return cls.from_ids(*long_columns(frame, row, col, value), duplicates=duplicates)

    @classmethod
    def from_sorted(cls, matrix: SparseMatrix, row_labels: Labels, col_labels: Labels) -> Self:
        """Adopt a matrix whose rows name their columns in order, each once."""
        entries = cls.adopting(matrix, row_labels, col_labels)
        entries._drop_holes()
        return entries

    @classmethod
    def adopting(cls, matrix: SparseMatrix, row_labels: Labels, col_labels: Labels) -> Self:
        """From a matrix that is known to be sorted and finite."""
        entries = cls.__new__(cls)
        entries.matrix, entries.row_labels, entries.col_labels = matrix, row_labels, col_labels
        return entries

    def _build(
        self,
        rows: Array,
        cols: Array,
        values: Array,
        row_labels: Labels,
        col_labels: Labels,
        duplicates: str | None,
    ) -> None:
        check_choice("duplicates", duplicates, (None, "mean", "last"))
        if not (values.ndim == 1 and rows.shape == cols.shape == values.shape):
            raise InputError(
                "Rows, columns and values must be flat and equally long, but their shapes are "
                f"{rows.shape}, {cols.shape} and {values.shape}."
            )
        shape = check_shape((row_labels.size, col_labels.size))
        if (holes := np.isnan(values)).any():
            rows, cols, values = rows[~holes], cols[~holes], values[~holes]
        rows, cols = (as_kernels_need(positions, np.uint32) for positions in (rows, cols))
        with threads.using():
            layout, values = sort_entries(shape, rows, cols, as_kernels_need(values, None))
        self.matrix = SparseMatrix(layout, values)
        self.row_labels, self.col_labels = row_labels, col_labels
        self._drop_holes()
        if not layout.is_increasing():
            self.matrix = self._merge_repeats(duplicates)

    def _drop_holes(self) -> None:
        matrix = self.matrix
        if not (finite := np.isfinite(matrix.values)).all():
            if (infinite := np.isinf(matrix.values)).any():
                raise InputError(
                    f"The value at {self.place(int(infinite.argmax()))} is infinite. "
                    "Correct it, or make it NaN to have it filled."
                )
            self.matrix = matrix.select(finite)

    def _merge_repeats(self, duplicates: str | None) -> SparseMatrix:
        rows, cols, values = self.rows, self.cols, self.values
        repeats = (rows[1:] == rows[:-1]) & (cols[1:] == cols[:-1])
        if duplicates is None and (clashes := repeats & (values[1:] != values[:-1])).any():
            first = int(clashes.argmax())
            raise InputError(
                f"The cell at {self.place(first)} is given twice, as {values[first]} and "
                f"{values[first + 1]}. Set duplicates to 'mean' or 'last' to choose."
            )
        merged = self.matrix.select(np.append(~repeats, True))
        if duplicates != "mean":
            return merged
        cells = np.cumsum(np.insert(~repeats, 0, False))
        means = np.bincount(cells, values) / np.bincount(cells)
        return SparseMatrix(merged.layout, means.astype(values.dtype))

    def place(self, entry: int) -> str:
        row = int(np.searchsorted(self.matrix.layout.starts, entry, side="right")) - 1
        return f"row {self.row_labels.name(row)}, column {self.col_labels.name(self.cols[entry])}"

    def aligned_to(self, other: Entries, what: str) -> SparseMatrix:
        """These entries in the rows and columns of `other`, less those that it does not have."""
        row_places = self.row_labels.positions_in(other.row_labels)
        col_places = self.col_labels.positions_in(other.col_labels)
        if row_places is None or col_places is None:
            raise InputError(f"`{what}` has shape {self.shape}, but the data {other.shape}.")
        rows, cols = row_places[self.rows], col_places[self.cols]
        known = (rows != UNSEEN) & (cols != UNSEEN)
        values = self.values[known].astype(other.values.dtype)
        return Entries(rows[known], cols[known], values, other.shape).matrix

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.matrix.dtype

    @property
    def is_on_cluster(self) -> bool:
        return not isinstance(self.matrix, SparseMatrix)

    def _here(self) -> SparseMatrix:
        if self.is_on_cluster:
            raise ClusterError("This needs the entries on one machine. Read them without Dask.")
        return self.matrix

    @property
    def rows(self) -> Array:
        return self._here().layout.rows().astype(np.int64)

    @property
    def cols(self) -> Array:
        return self._here().layout.columns.astype(np.int64)

    @property
    def values(self) -> Array:
        view = self._here().values.view()
        view.flags.writeable = False
        return view

    @property
    def row_ids(self) -> Array | None:
        return self.row_labels.ids

    @property
    def col_ids(self) -> Array | None:
        return self.col_labels.ids

    def __len__(self) -> int:
        return self.matrix.count

    def __repr__(self) -> str:
        rows, cols = self.shape
        return f"Entries({rows:,} x {cols:,}, {len(self):,} observed, {self.matrix.dtype})"


def check_shape(shape: tuple[int, ...]) -> tuple[int, int]:
    if len(shape) != 2:
        raise InputError(f"The data must have two dimensions, but its shape is {shape}.")
    if max(shape) > MOST_LINES:
        raise InputError(
            f"The shape {shape} is past the limit of {MOST_LINES:,} rows or columns. "
            "If the positions are really ids, use Entries.from_ids."
        )
    return shape[0], shape[1]


def dense_entries(array: Array, row_labels: Labels, col_labels: Labels) -> Entries:
    """The cells of a float array that are not NaN."""
    height, width = array.shape
    cells = np.flatnonzero(~np.isnan(array))
    starts = np.searchsorted(cells, np.arange(height + 1) * width)
    values = array.ravel()[cells]
    cells -= np.repeat(np.arange(height) * width, np.diff(starts))
    matrix = SparseMatrix(Layout((height, width), starts, cells), values)
    return Entries.from_sorted(matrix, row_labels, col_labels)
