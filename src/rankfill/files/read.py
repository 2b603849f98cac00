"""`read`: from files to `Entries`."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from rankfill.api.entries import Entries
from rankfill.files.options import ReadOptions

type PathName = str | os.PathLike[str]


def read(
    path: PathName | Iterable[PathName],
    *,
    layout: str | None = None,
    header: bool | None = None,
    row: str | None = None,
    col: str | None = None,
    value: str | None = None,
    columns: Sequence[str] | None = None,
    sheet: str | None = None,
    missing: Sequence[str | float] | str | float | None = None,
    duplicates: str | None = None,
    top_rows: int | None = None,
    top_cols: int | None = None,
    dtype: str | None = None,
) -> Entries:
    """Read text, a spreadsheet, Parquet, Matrix Market, .npy or .npz. Ids stay text.

    path: one file, several to be read as one table, a folder of Parquet files, or "-" for
        standard input.
    layout, header: "grid" or "long", and whether the first row holds names. Recognised by default.
    row, col, value: the columns of a long table. columns: those of a grid that form the matrix.
    sheet: of a workbook, or the array of an .npz file.
    missing: more markers of a hole, such as -999.
    duplicates: "mean" or "last", for a cell that is given twice.
    top_rows, top_cols: keep only so many, those with the most entries.
    dtype: "float32" halves the memory of a long table's values, and of fits to them.
    """
    from rankfill.files.document import read_document

    paths = [Path(path)] if isinstance(path, str | os.PathLike) else list(map(Path, path))
    markers = [missing] if isinstance(missing, str | int | float) else missing
    row, col, value = (None if name is None else str(name) for name in (row, col, value))
    chosen = (
        [columns]
        if isinstance(columns, str)
        else None
        if columns is None
        else list(map(str, columns))
    )
    options = ReadOptions(
        layout,
        header,
        row,
        col,
        value,
        chosen,
        sheet,
        markers,
        duplicates,
        top_rows,
        top_cols,
        dtype,
    )
    return read_document(paths, options).entries
