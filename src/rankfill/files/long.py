"""Long tables: a row id, a column id and a value on each line."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from rankfill.api.entries import Entries
from rankfill.api.labels import Labels
from rankfill.core.errors import InputError
from rankfill.core.protocols import Array
from rankfill.files.cells import Cells, Markers
from rankfill.files.coding import Coded
from rankfill.files.table import Table

_MANY = 5_000_000


class LongPart(NamedTuple):
    rows: Coded
    cols: Coded
    values: Array
    decimal_comma: bool = False


def long_part(
    table: Table, columns: list[Any], places: Sequence[int], skip: int, markers: Markers
) -> LongPart:
    """From the columns of `Table.coded`."""
    rows, cols, comma = columns[0], columns[1], False
    if not isinstance(columns[2], Coded):
        values = columns[2]
        if markers.numbers:
            values = np.where(np.isin(values, markers.numbers), np.nan, values)
    else:
        codes, texts = columns[2]
        cells = Cells.of_codes(table, codes[:, None], texts, markers, (skip, places[2]))
        values = cells.numbers(np.arange(len(codes)), np.arange(1))[:, 0]
        comma = bool(cells.has_comma.any())
    kept = ~(np.isnan(values) & rows.is_among(markers.texts) & cols.is_among(markers.texts))
    for ids, place in zip((rows, cols), places, strict=False):
        if (blank := ids.is_among([""]) & kept).any():
            where = (
                f"{table.name}, row {table.line_of(skip + int(blank.argmax()))}, column {place + 1}"
            )
            raise InputError(f"{where}: the id is blank. Give this entry one.")
    if kept.all():
        return LongPart(rows, cols, values, comma)
    return LongPart(rows.select(kept), cols.select(kept), values[kept], comma)


def _joined(noun: str, parts: Sequence[Coded]) -> tuple[Labels, Array]:
    codes, texts = parts[0]
    if len(parts) > 1:
        merged, texts = Coded.of(pa.concat_arrays([part.texts for part in parts]))
        own = np.split(merged, np.cumsum([len(part.texts) for part in parts])[:-1])
        codes = np.concatenate([new[part.codes] for new, part in zip(own, parts, strict=True)])
    return Labels(noun, len(texts), texts), codes.view(np.uint32)


def _suits_single(parts: Sequence[LongPart]) -> bool:
    """Whether they are very many, and as coarse as ratings."""
    pieces = (
        part.values[k : k + 2**16] for part in parts for k in range(0, len(part.values), 2**16)
    )
    with np.errstate(all="ignore"):
        coarse = (
            ((own * 2 == np.rint(own * 2)) & (np.abs(own) <= 100) | np.isnan(own)).all()
            for own in pieces
        )
        return sum(len(part.values) for part in parts) >= _MANY and all(coarse)


def long_entries(parts: list[LongPart], duplicates: str | None, dtype: str | None) -> Entries:
    """`parts` is emptied, so that its memory is free for the sorting."""
    single = dtype == "float32" or (dtype == "auto" and _suits_single(parts))
    values = parts[0].values
    if single or len(parts) > 1:
        values = np.concatenate(
            [part.values for part in parts], dtype=np.float32 if single else None
        )
    if not len(values):
        raise InputError("Nothing is observed: the table has no rows.")
    row_labels, rows = _joined("row", [part.rows for part in parts])
    col_labels, cols = _joined("column", [part.cols for part in parts])
    parts.clear()
    return Entries.from_codes(rows, cols, values, row_labels, col_labels, duplicates)
