"""Write a filled table in the form that it came in."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankfill.api.fit import Fit
from rankfill.core.errors import InputError
from rankfill.core.protocols import Array
from rankfill.files.atomic import replacing
from rankfill.files.read import Document
from rankfill.files.text import write_text

MOST_CELLS = 200_000_000
_CELLS_AT_ONCE = 2**20


def check_writable(document: Document, *paths: Path | None) -> None:
    rows, cols = document.entries.shape
    for path in filter(None, paths):
        if path.suffix.lower() in (".xlsx", ".xls", ".parquet", ".npy", ".npz", ".mtx", ".gz"):
            raise InputError(f"Cannot write {path}: the output is plain text. Name it .csv.")
        if rows * cols > MOST_CELLS:
            raise InputError(
                f"The filled table would have {rows * cols:,} cells, past the limit of "
                f"{MOST_CELLS:,}. Leave out -o, or use predict() in Python for the cells you need."
            )


def _formatter(document: Document) -> Callable[[Array], Any]:
    """Numbers as text, with the file's own decimal mark."""
    cells = document.cells
    commas = cells.has_comma[cells.codes[:, document.structure.value_columns]].any()

    def as_text(values: Array) -> Any:
        text = pc.cast(pa.array(values), pa.string())
        return pc.replace_substring(text, ".", ",") if commas else text

    return as_text


def _with_grid(document: Document, texts: Any, replaced: Array) -> list[Any]:
    """The file's columns, with the cells marked in `replaced` taken from `texts`, row by row."""
    cells, found = document.cells, document.structure
    codes, (rows, cols) = cells.codes.copy(), np.nonzero(replaced)
    codes[found.rows[rows], found.value_columns[cols]] = len(cells.texts) + np.arange(len(rows))
    every = pa.concat_arrays([cells.texts, texts])
    return [every.take(column) for column in codes.T]


def _long_pieces(document: Document, fit: Fit) -> Iterator[list[Any]]:
    found, entries = document.structure, document.entries
    names = document.names([*found.id_columns, *found.value_columns])
    names = ["row", "column", "value"] if found.header is None else names
    yield [pa.array([name]) for name in (*names, "filled")]
    (rows, cols), flags = entries.shape, pa.array(["0", "1"])
    row_ids, col_ids = pa.array(entries.row_ids), pa.array(entries.col_ids)
    height, as_text = max(_CELLS_AT_ONCE // cols, 1), _formatter(document)
    for top in range(0, rows, height):
        values = fit.fill_rows(top, top + height)
        i, j = np.divmod(np.arange(values.size), cols)
        filled = flags.take(fit.filled_mask(top, top + height).ravel().view(np.uint8))
        yield [row_ids.take(i + top), col_ids.take(j), as_text(values.ravel()), filled]


def write_filled(document: Document, fit: Fit, path: Path, mask_path: Path | None = None) -> None:
    """A grid keeps every cell's text but the holes'. A long table lists every cell, flagged."""
    delimiter = document.cells.table.delimiter
    with replacing(path) as file:
        if document.structure.is_long:
            write_text(file, _long_pieces(document, fit), delimiter)
            return
        holes = fit.filled_mask()
        texts = _formatter(document)(fit.fill()[holes])
        write_text(file, [_with_grid(document, texts, holes)], delimiter)
        if mask_path is not None:
            flags = pa.array(["0", "1"]).take(holes.ravel().view(np.uint8))
            with replacing(mask_path) as mask_file:
                write_text(mask_file, [_with_grid(document, flags, np.ones_like(holes))], delimiter)
