"""Open files of any format, find their layout, and join them into one matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from rankfill.api.activity import most_active
from rankfill.api.entries import Entries
from rankfill.core import threads
from rankfill.core.errors import InputError, check_choice, check_count
from rankfill.files.arrays import read_matrix_file
from rankfill.files.cells import Cells, Markers
from rankfill.files.formats import MATRIX_FORMATS, PARQUET, SHEET_FORMATS, format_of
from rankfill.files.grid import Grid, stacked
from rankfill.files.layouts import AmbiguousLayoutError, recognise
from rankfill.files.long import LongPart, long_entries, long_part
from rankfill.files.named import by_names
from rankfill.files.netflix import is_netflix, netflix_columns
from rankfill.files.options import ReadOptions
from rankfill.files.partitioned import read_on_cluster, with_folders_opened
from rankfill.files.table import File, Table
from rankfill.files.text import TextTable

Holes = Literal["expected", "allowed", "refused"]


@dataclass(frozen=True)
class Document:
    """A matrix from files, and what is needed to write it again filled."""

    entries: Entries
    # Whether the file lists its entries, and not a grid of cells.
    is_long: bool
    description: str
    grid: Grid | None = None
    # What a long table calls its rows, columns and values.
    names: Sequence[str] = ("row", "column", "value")
    delimiter: str = ","
    decimal_comma: bool = False


def open_table(path: Path, sheet: str | None = None) -> Table:
    file, suffix = File(path), format_of(path)
    if suffix in SHEET_FORMATS:
        from rankfill.files.workbook import SheetTable

        return SheetTable(file, sheet)
    if suffix in PARQUET:
        from rankfill.files.parquet import ParquetTable

        return ParquetTable(file)
    return TextTable(file)


def _read_table(
    table: Table, options: ReadOptions, holes: Holes
) -> tuple[Grid | LongPart, dict[str, Any]]:
    """Also returns the fields of the `Document`, less its entries."""
    markers = Markers.of(options.missing)
    if isinstance(table, TextTable) and is_netflix(table):
        part = long_part(table, netflix_columns(table), (0, 0, 1), 0, markers)
        return part, {"description": "the Netflix layout", "names": ("user", "movie", "rating")}
    texts, whole = table.head()
    header = table.has_header or options.header
    named = options.columns or options.names_long_columns

    def structure(cells: Cells, layout: str | None) -> Any:
        if named:
            return by_names(cells, options, header, holes == "expected")
        return recognise(cells, layout, header, holes == "expected")

    cells = Cells.of(table, texts, markers)
    try:
        found = structure(cells, options.layout)
    except AmbiguousLayoutError:
        if not options.is_square or len(cells.codes) <= len(texts) + 1:
            raise
        found = structure(cells, "long")
    if not (found.is_long or whole):
        found = structure(cells := Cells.of(table, table.texts(), markers), "grid")
    places = [*found.id_columns, *found.value_columns]
    others = ", ".join(map(repr, cells.names(found.header, found.other_columns)))
    ending = table.note + f"; not used: {others}" * bool(others)
    form: dict[str, Any] = {"delimiter": table.delimiter.replace(":", ",")}
    if found.is_long:
        names, skip = (
            cells.names(found.header, places),
            int(found.rows[0]) if len(found.rows) else len(cells.codes),
        )
        part = long_part(table, table.coded(places, skip, markers.texts), places, skip, markers)
        text = "a long table: rows from {!r}, columns from {!r}, values from {!r}".format(*names)
        form |= {"names": names} if found.header is not None else {}
        return part, form | {"description": text + ending, "decimal_comma": part.decimal_comma}
    grid = Grid.of(cells, found)
    for row, col in np.argwhere(np.isnan(grid.values))[:1] if holes == "refused" else ():
        problem = "is a hole. Fill it first, with rankfill complete."
        raise cells.fault(found.rows[row], found.value_columns[col], problem)
    text = f"a grid {'without' if found.header is None else 'with'} a header"
    text += ", and labels in its first column" * len(found.id_columns)
    text += "; its last row, of totals, is left out" * found.had_totals
    comma = bool(cells.has_comma[cells.codes[:, found.value_columns][found.rows]].any())
    return grid, form | {"description": text + ending, "decimal_comma": comma}


def _read_tables(paths: Sequence[Path], options: ReadOptions, holes: Holes) -> Document:
    parts, form = [], None
    for path in paths:
        part, own = _read_table(open_table(path, options.sheet), options, holes)
        parts.append(part)
        form, is_long = form or own, isinstance(parts[0], LongPart)
        if isinstance(part, LongPart) != is_long:
            raise InputError(f"Only one of {paths[0]} and {path} is a grid. Give --layout.")
        if is_long and own.get("names", form.get("names")) != form.get("names", own.get("names")):
            raise InputError(
                f"{path} has the columns {own['names']}, but {paths[0]} has {form['names']}. "
                "Name them alike, and choose them with --row, --col and --value."
            )
        options = replace(options, layout="long" if is_long else "grid")
    assert form is not None
    form["description"] += f"; {len(paths):,} files" * (len(paths) > 1)
    if longs := [part for part in parts if isinstance(part, LongPart)]:
        if holes != "expected" and any(np.isnan(part.values).any() for part in longs):
            raise InputError(
                f"{paths[0]} lists a cell without a value. Give it one, or drop its row."
            )
        del parts, part
        return Document(long_entries(longs, options.duplicates, options.dtype), True, **form)
    grid = stacked([part for part in parts if isinstance(part, Grid)], list(map(str, paths)))
    return Document(grid.entries(), False, grid=grid, **form)


def _filtered(document: Document, options: ReadOptions) -> Document:
    entries, rows, cols = most_active(
        document.entries, options.top_rows, options.top_cols, document.is_long
    )
    return replace(
        document,
        entries=entries,
        grid=document.grid and document.grid.select(rows, cols),
        description=f"{document.description}; the most active {len(rows):,} x {len(cols):,} kept",
    )


def read_document(
    paths: Sequence[Path], options: ReadOptions, holes: Holes = "expected"
) -> Document:
    check_choice("layout", options.layout, (None, "grid", "long"))
    check_count("top_rows", options.top_rows)
    check_count("top_cols", options.top_cols)
    if not paths:
        raise InputError("No file was named. Check the pattern that should have matched some.")
    check_choice("dtype", options.dtype, (None, "auto", "float32", "float64"))
    paths = with_folders_opened(paths, options)
    if options.on_cluster:
        entries, names = read_on_cluster(paths, options)
        text = "a long table on the cluster: rows from {!r}, columns from {!r}, values from {!r}"
        return Document(entries, True, text.format(*names), names=names)
    with threads.using():
        if matrices := [path for path in paths if format_of(path) in MATRIX_FORMATS]:
            if len(paths) > 1 or options.columns or options.names_long_columns:
                raise InputError(f"{matrices[0]} is a whole matrix without names. Give it alone.")
            file, numbers = File(paths[0]), Markers.of(options.missing).numbers
            found = read_matrix_file(
                file, format_of(paths[0]), options.sheet, numbers, options.duplicates
            )
            document = Document(*found, f"a {'sparse' if found[1] else 'dense'} matrix")
        else:
            document = _read_tables(paths, options, holes)
        return _filtered(document, options) if options.top_rows or options.top_cols else document
