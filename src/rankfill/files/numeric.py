"""A file as a full matrix with named rows and columns, and named matrices as files."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from rankfill.core.errors import InputError
from rankfill.core.protocols import Array
from rankfill.files.read import Document, read_document


@dataclass(frozen=True)
class NamedMatrix:
    """From a grid, an array with NaN for its holes. From a long table, a sparse matrix."""

    values: Any
    row_names: list[str]
    col_names: list[str]
    document: Document

    def describe(self) -> str:
        zeros = "; cells not listed are zero" * self.document.structure.is_long
        return f"read {self.document.describe()}{zeros}"

    def without_holes(self) -> "NamedMatrix":
        found = self.document.structure
        if not found.is_long:
            for row, col in np.argwhere(np.isnan(self.values)):
                problem = "is a hole. Fill it first, with rankfill complete."
                raise self.document.cells.fault(found.rows[row], found.value_columns[col], problem)
        return self

    def square(self) -> "NamedMatrix":
        """A long table's row and column ids name the same things, as in a list of edges."""
        if not self.document.structure.is_long:
            return self
        names = list(dict.fromkeys([*self.row_names, *self.col_names]))
        places, cells = {name: k for k, name in enumerate(names)}, self.values.tocoo()
        cols = np.array([places[name] for name in self.col_names])[cells.col]
        values = type(cells)((cells.data, (cells.row, cols)), (len(names),) * 2)
        return NamedMatrix(values, names, names, self.document)


def read_matrix(path: Path, layout: str | None, header: bool | None) -> NamedMatrix:
    document = read_document(path, layout, header, None, expect_holes=False)
    entries, found = document.entries, document.structure
    ids = entries.row_ids
    rows = [str(k + 1) for k in range(entries.shape[0])] if ids is None else list(ids)
    if found.is_long:
        from scipy.sparse import coo_array

        if (
            len(entries) < len(found.rows)
            and np.isnan(document.cells.numbers(found.rows, found.value_columns)).any()
        ):
            raise InputError(f"{path} lists a cell without a value. Give it one, or drop its row.")
        assert entries.col_ids is not None
        values = coo_array((entries.values, (entries.rows, entries.cols)), entries.shape)
        return NamedMatrix(values, rows, list(entries.col_ids), document)
    values = np.full(entries.shape, np.nan)
    entries.matrix.write_into(values, 0)
    return NamedMatrix(values, rows, document.names(found.value_columns), document)


def write_named(
    corner: str, row_names: Sequence[Any], col_names: Sequence[str], values: Array, file: BinaryIO
) -> None:
    text = io.TextIOWrapper(file, "utf-8", newline="")
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([corner, *col_names])
    writer.writerows([name, *row.tolist()] for name, row in zip(row_names, values, strict=True))
    text.detach()
