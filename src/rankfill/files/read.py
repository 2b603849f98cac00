"""`read`: from a file to `Entries`."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rankfill.api.entries import Entries, dense_entries
from rankfill.api.labels import Labels

if TYPE_CHECKING:
    from rankfill.files.cells import Cells
    from rankfill.files.layouts import Structure


@dataclass(frozen=True)
class Document:
    """A file's entries, and what is needed to write it again filled."""

    entries: Entries
    cells: "Cells"
    structure: "Structure"

    def names(self, columns: Any) -> list[str]:
        """From the header, or else by position from 1."""
        header = self.structure.header
        if header is None:
            return [f"column {column + 1}" for column in columns]
        return self.cells.texts.take(self.cells.codes[header, columns]).to_pylist()

    def describe(self) -> str:
        found = self.structure
        if found.is_long:
            names = self.names([*found.id_columns, *found.value_columns])
            text = "a long table: rows from {!r}, columns from {!r}, values from {!r}".format(
                *names
            )
        else:
            text = f"a grid {'without' if found.header is None else 'with'} a header"
            text += ", and labels in its first column" * len(found.id_columns)
        others = ", ".join(map(repr, self.names(found.other_columns)))
        return f"{text}; not used: {others}" if others else text


def read_document(
    path: Path,
    layout: str | None,
    header: bool | None,
    duplicates: str | None,
    expect_holes: bool = True,
) -> Document:
    from rankfill.files.cells import Cells
    from rankfill.files.layouts import recognise
    from rankfill.files.text import read_text

    cells = Cells.of(read_text(path))
    found = recognise(cells, layout, header, expect_holes)
    values = cells.numbers(found.rows, found.value_columns)
    for column in found.id_columns if found.is_long else ():
        if (blank := cells.is_blank[cells.codes[found.rows, column]]).any():
            raise cells.fault(found.rows[blank.argmax()], column, "is no id. Give this entry one.")
    ids = [cells.text(found.rows, column) for column in found.id_columns]
    if found.is_long:
        entries = Entries.from_ids(ids[0], ids[1], values[:, 0], duplicates=duplicates)
        return Document(entries, cells, found)

    row_ids = ids[0].to_numpy(zero_copy_only=False) if ids else None
    col_ids = None
    if found.header is not None:
        names = cells.texts.take(cells.codes[found.header, found.value_columns])
        col_ids = np.array(names.to_pylist(), dtype=object)
    labels = Labels("row", len(values), row_ids), Labels("column", values.shape[1], col_ids)
    return Document(dense_entries(values, *labels), cells, found)


def read(
    path: str | os.PathLike[str],
    *,
    layout: str | None = None,
    header: bool | None = None,
    duplicates: str | None = None,
) -> Entries:
    """Read a CSV file: a grid with empty cells, or rows of row id, column id and value.

    `layout` ("grid" or "long") and `header` are recognised unless given. Ids stay text.
    """
    return read_document(Path(path), layout, header, duplicates).entries
