"""Grids: one row of the matrix a line, beside any labels and text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from rankfill.api.entries import Entries, dense_entries
from rankfill.api.labels import Labels
from rankfill.core.errors import InputError
from rankfill.core.protocols import Array
from rankfill.files.cells import Cells
from rankfill.files.layouts import Structure


@dataclass(frozen=True)
class Grid:
    """The body of a table, with all that is needed to write it again."""

    header: list[str] | None
    texts: list[Any]
    # For each column that is not of the matrix: its cells in the file's own type, or None.
    typed: dict[int, Any]
    label_column: int | None
    values: Array
    # Of each column in the file, from 1.
    numbers: Array

    @classmethod
    def of(cls, cells: Cells, found: Structure) -> Grid:
        columns = np.sort([*found.id_columns, *found.value_columns, *found.other_columns])
        others = np.flatnonzero(~np.isin(columns, found.value_columns))
        labels = np.searchsorted(columns, found.id_columns)
        return cls(
            None if found.header is None else cells.names(found.header, columns),
            [cells.text(found.rows, column) for column in columns],
            {int(k): cells.table.typed(columns[k], found.rows) for k in others},
            int(labels[0]) if len(labels) else None,
            cells.numbers(found.rows, found.value_columns),
            columns + 1,
        )

    @property
    def value_columns(self) -> list[int]:
        return [k for k in range(len(self.texts)) if k not in self.typed]

    def names(self, columns: Sequence[int]) -> list[str]:
        """From the header, or else by position from 1."""
        return [self.header[k] if self.header else f"column {self.numbers[k]}" for k in columns]

    def entries(self) -> Entries:
        row_ids = col_ids = None
        if self.label_column is not None:
            row_ids = self.texts[self.label_column].to_numpy(zero_copy_only=False)
        if self.header:
            col_ids = np.array(self.names(self.value_columns), dtype=object)
        rows, cols = self.values.shape
        return dense_entries(
            self.values, Labels("row", rows, row_ids), Labels("column", cols, col_ids)
        )

    def select(self, rows: Array, cols: Array) -> Grid:
        """These rows and columns of the matrix."""
        kept = sorted([*self.typed, *np.array(self.value_columns)[cols].tolist()])
        return Grid(
            self.header and self.names(kept),
            [self.texts[k].take(rows) for k in kept],
            {kept.index(k): cells and cells.take(rows) for k, cells in self.typed.items()},
            None if self.label_column is None else kept.index(self.label_column),
            self.values[rows][:, cols],
            self.numbers[kept],
        )


def stacked(grids: Sequence[Grid], names: Sequence[str]) -> Grid:
    first = grids[0]
    for grid, name in zip(grids, names, strict=True):
        if (grid.header, grid.value_columns) != (first.header, first.value_columns):
            raise InputError(
                f"{name} has other columns than {names[0]}. To be read together, grids need the "
                "same header, and numbers in the same columns."
            )
    if len(grids) == 1:
        return first

    def typed(column: int) -> Any:
        parts = [grid.typed[column] for grid in grids]
        alike = all(part is not None and part.type == parts[0].type for part in parts)
        return pa.concat_arrays(parts) if alike else None

    return replace(
        first,
        texts=[pa.concat_arrays(parts) for parts in zip(*(g.texts for g in grids), strict=True)],
        typed={column: typed(column) for column in first.typed},
        values=np.vstack([grid.values for grid in grids]),
    )
