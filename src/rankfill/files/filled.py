"""Write a filled matrix in the form that it came in, with its mask and its intervals."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from rankfill.api.fit import Fit
from rankfill.core.errors import InputError
from rankfill.core.limits import check_fits
from rankfill.core.protocols import Array
from rankfill.files.document import Document
from rankfill.files.formats import MATRIX_FORMATS, PARQUET, format_of
from rankfill.files.ids import shown_ids
from rankfill.files.writers import MOST_CELLS, Piece, Style, check_table, compressing, write_table

_CELLS_AT_ONCE = 2**20
_REMEDY = "Save a model with --model, and use rankfill predict or rankfill recommend."


def _lists_cells(document: Document) -> bool:
    return document.is_long and document.entries.row_ids is not None


def check_writable(
    document: Document, output: Path | None, mask: Path | None, intervals: Path | None
) -> None:
    rows, cols = document.entries.shape
    if (output or mask or intervals) and rows * cols > MOST_CELLS:
        raise InputError(
            f"The filled table would have {rows * cols:,} cells, past the limit of "
            f"{MOST_CELLS:,}. {_REMEDY}"
        )
    width = len(document.grid.texts) if document.grid else cols
    for path in filter(None, (output, mask)):
        check_table(
            path, (rows * cols, 4) if _lists_cells(document) else (rows, width), _REMEDY, True
        )
        if format_of(path) in MATRIX_FORMATS:
            check_fits((rows, cols), 24, _REMEDY)
    if intervals:
        check_table(intervals, (rows * cols - len(document.entries), 5), _REMEDY)


def _panels(fit: Fit) -> Iterator[tuple[int, Array, Array]]:
    """The first row, the values, and which of them were filled."""
    height = max(_CELLS_AT_ONCE // fit.shape[1], 64)
    for top in range(0, fit.shape[0], height):
        yield top, fit.fill_rows(top, top + height), fit.filled_mask(top, top + height)


def _grid_pieces(document: Document, fit: Fit, as_mask: bool, as_text: bool) -> Iterator[Piece]:
    grid = document.grid
    for top, values, filled in _panels(fit):
        columns: list[Any] = list((filled.view(np.uint8) if as_mask else values).T)
        if grid is None:
            yield Piece(columns, dict(enumerate(filled.T)))
            continue
        rows, places = slice(top, top + len(values)), grid.value_columns
        for k, typed in sorted(grid.typed.items()):
            columns.insert(k, (grid.texts[k] if as_text or typed is None else typed)[rows])
        texts = {} if as_mask else {k: grid.texts[k][rows] for k in places}
        yield Piece(columns, dict(zip(places, filled.T, strict=True)), texts)


def _ids(fit: Fit) -> tuple[Any, Any]:
    entries = fit.source.entries
    return shown_ids(entries.row_labels), shown_ids(entries.col_labels)


def _long_pieces(fit: Fit, as_mask: bool) -> Iterator[Piece]:
    row_ids, col_ids = _ids(fit)
    for top, values, filled in _panels(fit):
        (i, j), flags = np.divmod(np.arange(values.size), fit.shape[1]), filled.ravel()
        columns = [row_ids.take(i + top), col_ids.take(j), values.ravel(), flags.view(np.uint8)]
        yield Piece([*columns[:2], columns[3]]) if as_mask else Piece(columns, {2: flags})


def _write_matrix(file: BinaryIO, path: Path, fit: Fit, as_mask: bool) -> None:
    filled = fit.filled_mask()
    values = filled.view(np.uint8) if as_mask else fit.fill_rows(0, fit.shape[0])
    if format_of(path) == ".npy":
        np.save(file, values)
    elif format_of(path) == ".npz":
        row_ids, col_ids = (np.array(ids.cast(pa.string()).to_pylist()) for ids in _ids(fit))
        np.savez(file, values=values, filled=filled, row_ids=row_ids, col_ids=col_ids)
    else:
        from scipy.io import mmwrite

        with compressing(file, path) as stream:
            mmwrite(text := io.BytesIO(), values.astype(np.float64), symmetry="general")
            stream.write(text.getbuffer())


def write_filled(document: Document, fit: Fit, path: Path, as_mask: bool, file: BinaryIO) -> None:
    """A grid keeps every cell but the holes. A long table lists every cell, flagged."""
    style = Style(document.delimiter, document.decimal_comma)
    if format_of(path) in MATRIX_FORMATS:
        _write_matrix(file, path, fit, as_mask)
    elif _lists_cells(document):
        names = [*document.names[: 2 if as_mask else 3], "filled"]
        write_table(file, path, names, _long_pieces(fit, as_mask), style)
    else:
        as_text = format_of(path) not in (".xlsx", *PARQUET)
        pieces = _grid_pieces(document, fit, as_mask, as_text)
        write_table(file, path, document.grid.header if document.grid else None, pieces, style)


def write_intervals(document: Document, fit: Fit, path: Path, level: float, file: BinaryIO) -> None:
    """One line for each filled cell."""
    row_ids, col_ids = _ids(fit)

    def pieces() -> Iterator[Piece]:
        for top, values, filled in _panels(fit):
            i, j = np.nonzero(filled)
            ends = fit.interval_at(i + top, j, level)
            yield Piece([row_ids.take(i + top), col_ids.take(j), values[filled], *ends])

    style = Style(document.delimiter, document.decimal_comma)
    write_table(file, path, [*document.names, "low", "high"], pieces(), style)
