"""Write a table, a piece at a time, in the format that its file name asks for."""

import datetime
import decimal
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rankfill.core.errors import InputError
from rankfill.core.protocols import Array
from rankfill.files.formats import COMPRESSIONS, MATRIX_FORMATS, PARQUET, format_of

MOST_CELLS = 200_000_000
_SHEET_SHAPE, _SHEET_TEXT = (1_048_575, 16_384), 32_767
_BINARY = (".xlsx", *PARQUET, ".npy", ".npz")
_REFUSED = (".xls", ".xlsm", ".ods", ".json", ".html", ".zip", ".pkl")


@dataclass(frozen=True)
class Piece:
    """Some rows of a table, as Arrow or NumPy columns."""

    columns: Sequence[Any]
    # For a column, which of its cells were filled.
    filled: dict[int, Array] = field(default_factory=dict)
    # For a column of numbers, the text of those that were not.
    texts: dict[int, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Style:
    """Of text, unless the file's name says otherwise."""

    delimiter: str = ","
    decimal_comma: bool = False


def check_table(path: Path, shape: tuple[int, int], remedy: str, matrix_too: bool = False) -> None:
    suffix, (rows, cols) = format_of(path), shape
    compressed = path.suffix.lower() in COMPRESSIONS
    is_matrix = suffix in MATRIX_FORMATS
    if suffix in _REFUSED or (compressed and suffix in _BINARY) or (is_matrix and not matrix_too):
        formats = ".csv, .tsv, .xlsx" + (
            ", .parquet, .mtx, .npy or .npz" if matrix_too else " or .parquet"
        )
        raise InputError(f"Cannot write {path} in that format. Name it {formats}.")
    if suffix == ".xlsx" and (rows > _SHEET_SHAPE[0] or cols > _SHEET_SHAPE[1]):
        raise InputError(f"{rows:,} rows of {cols:,} cells do not fit a sheet. {remedy}")


class _KeptOpen:
    """Arrow's compressed stream closes what it writes to."""

    closed = False

    def __init__(self, file: BinaryIO) -> None:
        self.write, self.flush, self.close = file.write, file.flush, file.flush


def compressing(file: BinaryIO, path: Path) -> Any:
    return pa.output_stream(
        pa.PythonFile(_KeptOpen(file), "w"), COMPRESSIONS.get(path.suffix.lower())
    )


def write_table(
    file: BinaryIO, path: Path, names: Sequence[str] | None, pieces: Iterable[Piece], style: Style
) -> None:
    suffix = format_of(path)
    if suffix == ".xlsx":
        _write_sheet(file, names, pieces)
    elif suffix in PARQUET:
        _write_parquet(file, names, pieces)
    else:
        delimiter = "\t" if suffix == ".tsv" else style.delimiter
        delimiter = "," if suffix == ".csv" and delimiter in "\t " else delimiter
        heading = [Piece([[name] for name in names])] if names else []
        with compressing(file, path) as stream:
            for piece in chain(heading, pieces):
                _write_text(stream, piece, Style(delimiter, style.decimal_comma))


def _arrow(column: Any) -> Any:
    if isinstance(column, np.ndarray) and column.dtype.kind in "cO":
        return pa.array([str(cell) for cell in column.tolist()], pa.string())
    return column if isinstance(column, pa.Array) else pa.array(column)


def _write_text(stream: Any, piece: Piece, style: Style) -> None:
    columns = []
    for k, column in enumerate(map(_arrow, piece.columns)):
        text = column.cast(pa.string())
        if style.decimal_comma and pa.types.is_floating(column.type):
            text = pc.replace_substring(text, ".", ",")
        columns.append(
            pc.if_else(piece.filled[k], text, piece.texts[k]) if k in piece.texts else text
        )
    special = f'["\r\n{style.delimiter}]'
    quoted = any(pc.any(pc.match_substring_regex(c, special)).as_py() for c in columns)
    options = pyarrow.csv.WriteOptions(
        include_header=False,
        delimiter=style.delimiter,
        quoting_style="needed" if quoted else "none",
    )
    pyarrow.csv.write_csv(pa.table(columns, [str(k) for k in range(len(columns))]), stream, options)


def _write_parquet(file: BinaryIO, names: Sequence[str] | None, pieces: Iterable[Piece]) -> None:
    from pyarrow.parquet import ParquetWriter

    writer = None
    for piece in pieces:
        titles = names or [f"column {k + 1}" for k in range(len(piece.columns))]
        if len(set(titles)) < len(titles):
            raise InputError("Parquet needs distinct column names. Rename them, or write CSV.")
        table = pa.table(list(map(_arrow, piece.columns)), list(titles))
        writer = writer or ParquetWriter(file, table.schema)
        writer.write_table(table)
    if writer:
        writer.close()


class _Exact(float):
    """XlsxWriter formats a number to sixteen digits, one too few to give it back exactly."""

    def __format__(self, _: str) -> str:
        return float.__repr__(self)


def _is_sheet_number(cell: Any) -> bool:
    """A sheet would round a long id."""
    if isinstance(cell, int | decimal.Decimal):
        return len(decimal.Decimal(cell).as_tuple().digits) <= 15
    return isinstance(cell, float) and math.isfinite(cell)


def _sheet_cells(column: Any) -> list[Any]:
    if column.type == pa.float32():  # whose 0.1 would show as 0.100000001
        column = column.cast(pa.string()).cast(pa.float64())
    elif getattr(column.type, "unit", None) == "ns":  # which Python's times cannot hold
        is_point = pa.types.is_timestamp(column.type)
        coarser = (
            pa.timestamp("us", column.type.tz)
            if is_point
            else pa.duration("us")
            if pa.types.is_duration(column.type)
            else pa.time64("us")
        )
        column = column.cast(coarser, safe=False)
    return column.to_pylist()


def _write_sheet(file: BinaryIO, names: Sequence[str] | None, pieces: Iterable[Piece]) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    book = Workbook(file, {"constant_memory": True, "remove_timezone": True, "use_zip64": True})
    sheet, top = book.add_worksheet(), int(bool(names))
    bold, shade = book.add_format({"bold": True}), book.add_format({"bg_color": "#FFF2CC"})
    dates = {
        datetime.date: book.add_format({"num_format": "yyyy-mm-dd"}),
        datetime.datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
    }

    def write(row: int, col: int, cell: Any, look: Any) -> None:
        if isinstance(cell, bool):
            sheet.write_boolean(row, col, cell)
        elif _is_sheet_number(cell):
            sheet.write_number(row, col, _Exact(cell), look)
        elif type(cell) in dates:
            sheet.write_datetime(row, col, cell, dates[type(cell)])
        elif len(text := "" if cell is None else str(cell)) > _SHEET_TEXT:
            raise InputError(f"The text in row {row + 1} is too long for a sheet. Write CSV.")
        elif text:
            sheet.write_string(row, col, text, look)  # never taken for a formula or a link

    for col, name in enumerate(names or ()):
        write(0, col, name, bold)
    sheet.freeze_panes(top, 0)
    for piece in pieces:
        columns = [_sheet_cells(_arrow(column)) for column in piece.columns]
        sheet.set_column(0, len(columns) - 1, 12)
        for row, cells in enumerate(zip(*columns, strict=True)):
            for col, cell in enumerate(cells):
                write(
                    top + row,
                    col,
                    cell,
                    shade if col in piece.filled and piece.filled[col][row] else None,
                )
        top += len(columns[0])
    try:
        book.close()
    except FileCreateError as error:
        raise error.args[0] from None
