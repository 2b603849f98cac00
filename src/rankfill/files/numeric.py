"""A file as a full matrix with named rows and columns, and named matrices as files."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from rankfill.api.matrix_inputs import as_scipy_sparse
from rankfill.core.errors import InputError
from rankfill.core.protocols import Array
from rankfill.files.arrays import mapped_array
from rankfill.files.document import Holes, read_document
from rankfill.files.grid import Grid
from rankfill.files.ids import shown_ids
from rankfill.files.options import ReadOptions
from rankfill.files.writers import Piece, Style, check_table, write_table


@dataclass(frozen=True)
class NamedMatrix:
    """From a grid, an array with NaN for its holes. From a long table, a sparse matrix."""

    values: Any
    row_names: list[str]
    col_names: list[str]
    description: str
    is_long: bool
    has_ids: bool = False
    grid: Grid | None = None

    def describe(self) -> str:
        return self.description + "; cells not listed are zero" * self.is_long

    def real(self) -> NamedMatrix:
        """A mapped file has passed no check on its way in."""
        if not self.is_long and self.values.dtype.kind not in "biuf":
            raise InputError(f"The values must be real numbers, not {self.values.dtype}.")
        return self

    def square(self) -> NamedMatrix:
        """A long table's row and column ids name the same things, as in a list of edges."""
        if not (self.is_long and self.has_ids):
            return self
        names = list(dict.fromkeys([*self.row_names, *self.col_names]))
        places, cells = {name: k for k, name in enumerate(names)}, self.values.tocoo()
        cols = np.array([places[name] for name in self.col_names])[cells.col]
        values = type(cells)((cells.data, (cells.row, cols)), (len(names),) * 2)
        return replace(self, values=values, row_names=names, col_names=names)


def read_matrix(paths: Sequence[Path], options: ReadOptions, holes: Holes) -> NamedMatrix:
    plain = len(paths) == 1 and options == ReadOptions(options.layout, is_square=options.is_square)
    if plain and (array := mapped_array(paths[0])) is not None:
        rows, cols = (list(map(str, range(1, size + 1))) for size in array.shape)
        return NamedMatrix(array, rows, cols, "a dense matrix, mapped from its file", False)
    document = read_document(paths, options, holes)
    entries, grid = document.entries, document.grid
    rows, cols = (
        shown_ids(labels).cast(pa.string()).to_pylist()
        for labels in (entries.row_labels, entries.col_labels)
    )
    values: Any
    if grid is not None:
        values, cols = grid.values, grid.names(grid.value_columns)
    elif document.is_long:
        values = entries if entries.is_on_cluster else as_scipy_sparse(entries)
    else:
        values = np.full(entries.shape, np.nan, entries.dtype)
        entries.matrix.write_into(values, 0)
    has_ids = entries.row_ids is not None
    return NamedMatrix(values, rows, cols, document.description, document.is_long, has_ids, grid)


def write_named(
    corner: str,
    row_names: Sequence[str],
    col_names: Sequence[str],
    values: Array,
    path: Path,
    file: BinaryIO,
) -> None:
    if path.suffix == ".npy":
        np.save(file, values)
    elif path.suffix == ".mtx":
        from scipy.io import mmwrite

        mmwrite(file, values, symmetry="general")
    else:
        check_table(path, (len(values), len(col_names) + 1), "Choose another --format.")
        columns = [pa.array(row_names, pa.string()), *values.T]
        write_table(file, path, [corner, *col_names], [Piece(columns)], Style())
