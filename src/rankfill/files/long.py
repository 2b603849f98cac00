"""Long tables: a row id, a column id and a value on each line."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankfill.api.entries import Entries
from rankfill.api.labels import Labels
from rankfill.core.errors import InputError
from rankfill.core.protocols import Array
from rankfill.files.cells import Cells, Markers
from rankfill.files.table import Table


class Coded(NamedTuple):
    """Cell k holds texts[codes[k]]. The texts are distinct, in the order of their first use."""

    codes: Array
    texts: Any

    @classmethod
    def of(cls, column: Any) -> "Coded":
        if not len(column):
            return cls(np.zeros(0, np.int32), pa.array([], pa.string()))
        whole = column.combine_chunks()
        trimmed = pc.utf8_trim_whitespace(whole.dictionary).dictionary_encode()
        codes = whole.indices.to_numpy()
        if len(trimmed.dictionary) < len(trimmed):
            codes = trimmed.indices.to_numpy()[codes]
        return cls(codes, trimmed.dictionary)

    def select(self, chosen: Array) -> "Coded":
        found = pa.array(self.codes[chosen]).dictionary_encode()
        return Coded(found.indices.to_numpy(), self.texts.take(found.dictionary))

    def is_among(self, texts: Sequence[str]) -> Array:
        found = pc.is_in(pc.utf8_lower(self.texts), pa.array(texts)).to_numpy(zero_copy_only=False)
        return found[self.codes] if found.any() else np.zeros(len(self.codes), bool)


class LongPart(NamedTuple):
    rows: Coded
    cols: Coded
    values: Array
    decimal_comma: bool = False


def long_part(
    table: Table, columns: list[Any], places: Sequence[int], skip: int, markers: Markers
) -> LongPart:
    """From the columns of `Table.coded`, which are freed as they are used."""
    rows, cols, comma = Coded.of(columns.pop(0)), Coded.of(columns.pop(0)), False
    if pa.types.is_floating(columns[0].type):
        values = columns.pop().to_numpy()
        if markers.numbers:
            values = np.where(np.isin(values, markers.numbers), np.nan, values)
    else:
        codes, texts = Coded.of(columns.pop())
        cells = Cells.of_codes(table, codes[:, None], texts, markers, (skip, places[2]))
        values = cells.numbers(np.arange(len(codes)), np.arange(1))[:, 0]
        comma = bool(cells.has_comma.any())
    pa.default_memory_pool().release_unused()
    kept = ~(np.isnan(values) & rows.is_among(markers.texts) & cols.is_among(markers.texts))
    for ids, place in zip((rows, cols), places, strict=False):
        if (blank := ids.is_among([""]) & kept).any():
            where = (
                f"{table.name}, row {table.first_row + skip + blank.argmax()}, column {place + 1}"
            )
            raise InputError(f"{where}: the id is blank. Give this entry one.")
    if kept.all():
        return LongPart(rows, cols, values, comma)
    return LongPart(rows.select(kept), cols.select(kept), values[kept], comma)


def _joined(noun: str, parts: Sequence[Coded]) -> tuple[Labels, Array]:
    arrays = [pa.DictionaryArray.from_arrays(*part) for part in parts]
    codes, texts = parts[0] if len(parts) == 1 else Coded.of(pa.chunked_array(arrays))
    return Labels(noun, len(texts), texts.to_numpy(zero_copy_only=False)), codes.view(np.uint32)


def long_entries(parts: Sequence[LongPart], duplicates: str | None) -> Entries:
    values = parts[0].values if len(parts) == 1 else np.concatenate([p.values for p in parts])
    if not len(values):
        raise InputError("Nothing is observed: the table has no rows.")
    row_labels, rows = _joined("row", [part.rows for part in parts])
    col_labels, cols = _joined("column", [part.cols for part in parts])
    return Entries.from_codes(rows, cols, values, row_labels, col_labels, duplicates)
