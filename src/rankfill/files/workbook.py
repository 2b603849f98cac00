"""Spreadsheets."""

import re
import zipfile
from functools import cached_property
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from rankfill.core.errors import InputError
from rankfill.core.limits import check_fits
from rankfill.core.protocols import Array
from rankfill.files.table import File, Table


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return str(cell).upper() if isinstance(cell, bool) else str(cell).strip()


def _check_declared_sizes(file: File) -> None:
    """A sheet is read into a full grid, so one stray cell far out could exhaust the memory."""
    if not zipfile.is_zipfile(stream := file.seekable()):
        return
    with zipfile.ZipFile(stream) as archive:
        for name in archive.namelist():
            with archive.open(name) as part:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4096))
            if corner:
                width = sum((letter - 64) * 26**k for k, letter in enumerate(corner[1][::-1]))
                check_fits((int(corner[2]), width), 48, f"Clear the far cells of {file.name}.")


def _first_with_numbers(book: Any, names: list[str]) -> tuple[str, list[Any]]:
    """Or, since numbers may be stored as text, the first sheet that holds anything."""
    fallback: tuple[str, list[Any]] = names[0], []
    for name in names:
        found = book.get_sheet_by_name(name, load_merged_cells=False)
        rows = found.to_python(skip_empty_area=False)
        if any(type(cell) in (int, float) for row in rows for cell in row):
            return name, rows
        fallback = (name, rows) if rows and not fallback[1] else fallback
    return fallback


class SheetTable(Table):
    """The named sheet, or the first that holds a number."""

    has_margins = True

    def __init__(self, file: File, sheet: str | None) -> None:
        self.name = file.name
        with file.reading("spreadsheet", CalamineError, zipfile.BadZipFile):
            _check_declared_sizes(file)
            book = CalamineWorkbook.from_filelike(file.seekable())
            names = book.sheet_names
            if sheet is not None and sheet not in names:
                raise InputError(f"{self.name} has no sheet {sheet!r}. It has {', '.join(names)}.")
            name, self.rows = _first_with_numbers(book, names if sheet is None else [sheet])
        if not self.rows:
            raise InputError(
                f"The sheet {name!r} of {self.name} is empty. Choose one with --sheet."
            )
        self.note = f", from the sheet {name!r} (one of {len(names)})" * (len(names) > 1)

    @cached_property
    def _texts(self) -> list[Any]:
        columns = zip(*self.rows, strict=True)
        return [pa.array(list(map(_text, column)), pa.string()) for column in columns]

    def texts(self) -> list[Any]:
        return self._texts

    def typed(self, column: int, rows: Array) -> Any:
        cells = [None if (cell := self.rows[row][column]) == "" else cell for row in rows]
        return pa.array(cells) if len({type(cell) for cell in cells} - {type(None)}) == 1 else None
