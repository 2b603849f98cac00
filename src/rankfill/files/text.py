"""Delimited text, as columns of cells that are still text."""

import csv
import io
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import charset_normalizer
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rankfill.core.errors import InputError

_DELIMITERS = "\t;|, "
_SAMPLE_BYTES, _SAMPLE_ROWS = 2**22, 200


@dataclass(frozen=True)
class TextTable:
    path: Path
    columns: list[Any]  # Arrow arrays of text, stripped of spaces
    first_row: int  # where the table starts in the file, from 1
    delimiter: str


def _decode(path: Path) -> str:
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    # Columns of numbers look like noise to the detector, so none is turned down for that.
    found = charset_normalizer.from_bytes(
        raw, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=9
    )
    text = str(min(found, key=lambda match: match.encoding != "utf_8", default="\0"))
    if "\0" in text:
        raise InputError(f"{path} is not a text file. Save it as CSV, in UTF-8.")
    if not text.strip():
        raise InputError(f"{path} is empty.")
    return text


def _dialect(text: str) -> tuple[str, int, int]:
    """The delimiter that splits the rows most evenly, their width, and the lines of title above."""
    found = []
    for delimiter in _DELIMITERS:
        reader = csv.reader(io.StringIO(text[:_SAMPLE_BYTES], newline=""), delimiter=delimiter)
        try:
            rows = [(row, reader.line_num) for row in islice(reader, _SAMPLE_ROWS)]
        except csv.Error:  # one enormous field: not this delimiter
            continue
        widths = Counter(len(row) for row, _ in rows if len(row) > 1)
        if not widths:
            continue
        width, votes = widths.most_common(1)[0]
        title = 0
        for row, line in rows:
            cells = [cell for cell in row if cell.strip()]
            if len(cells) > 1 or (cells and len(row) == width):
                break
            title = title if len(row) == width else line
        # Spaces also occur within cells and titles, so they win only where nothing else is regular.
        found.append((votes * (0.5 if delimiter == " " else 1), delimiter, width, title))
    return max(found, key=lambda each: each[0])[1:] if found else (",", 1, 0)


def read_text(path: Path) -> TextTable:
    text = _decode(path)
    delimiter, width, title = _dialect(text)
    names, ragged = [str(k) for k in range(width)], []

    def on_ragged(row: Any) -> str:
        if row.text.strip(delimiter + " \t"):
            ragged.append(row)
        return "skip"

    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(text.encode()),
            pyarrow.csv.ReadOptions(
                column_names=names, skip_rows=title, block_size=2**24, use_threads=False
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, invalid_row_handler=on_ragged
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        raise InputError(f"{path} cannot be read as CSV: {error}") from None
    if ragged:
        raise InputError(
            f"{path}, row {ragged[0].number}: {ragged[0].actual_columns} cells where other rows "
            f"have {width}: {ragged[0].text[:60]!r}. Give it as many, or remove it."
        )
    columns = [pc.utf8_trim_whitespace(column.combine_chunks()) for column in table.columns]
    return TextTable(path, columns, title + 1, delimiter)


def write_text(file: BinaryIO, pieces: Iterable[list[Any]], delimiter: str) -> None:
    """Write pieces of rows, each given as columns of text."""
    for columns in pieces:
        special = f'["\r\n{delimiter}]'
        quoted = any(pc.any(pc.match_substring_regex(c, special)).as_py() for c in columns)
        options = pyarrow.csv.WriteOptions(
            include_header=False, delimiter=delimiter, quoting_style="needed" if quoted else "none"
        )
        table = pa.table(columns, names=[str(k) for k in range(len(columns))])
        pyarrow.csv.write_csv(table, file, options)
