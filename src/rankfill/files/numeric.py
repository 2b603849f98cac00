"""A file as a full matrix with named rows and columns, and named matrices as files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from rankfill.core.protocols import Array
from rankfill.files.document import Document, Holes, read_document
from rankfill.files.ids import shown_ids
from rankfill.files.options import ReadOptions
from rankfill.files.writers import Piece, Style, check_table, write_table


@dataclass(frozen=True)
class NamedMatrix:
    """From a grid, an array with NaN for its holes. From a long table, a sparse matrix."""

    values: Any
    row_names: list[str]
    col_names: list[str]
    document: Document

    def describe(self) -> str:
        return self.document.description + "; cells not listed are zero" * self.document.is_long

    def square(self) -> "NamedMatrix":
        """A long table's row and column ids name the same things, as in a list of edges."""
        if not self.document.is_long or self.document.entries.row_ids is None:
            return self
        names = list(dict.fromkeys([*self.row_names, *self.col_names]))
        places, cells = {name: k for k, name in enumerate(names)}, self.values.tocoo()
        cols = np.array([places[name] for name in self.col_names])[cells.col]
        values = type(cells)((cells.data, (cells.row, cols)), (len(names),) * 2)
        return NamedMatrix(values, names, names, self.document)


def read_matrix(paths: Sequence[Path], options: ReadOptions, holes: Holes) -> NamedMatrix:
    document = read_document(paths, options, holes)
    entries, grid, layout = document.entries, document.grid, document.entries.matrix.layout
    rows, cols = (
        shown_ids(labels).cast(pa.string()).to_pylist()
        for labels in (entries.row_labels, entries.col_labels)
    )
    if grid is not None:
        return NamedMatrix(grid.values, rows, grid.names(grid.value_columns), document)
    if document.is_long:
        from scipy.sparse import csr_array

        parts = entries.matrix.values, layout.columns.view(np.int32), layout.starts
        return NamedMatrix(csr_array(parts, entries.shape), rows, cols, document)
    values = np.full(entries.shape, np.nan, entries.values.dtype)
    entries.matrix.write_into(values, 0)
    return NamedMatrix(values, rows, cols, document)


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
