"""Parquet files."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from rankfill.core.errors import InputError
from rankfill.core.limits import check_fits
from rankfill.core.protocols import Array
from rankfill.files.coding import Coded
from rankfill.files.table import File, Table

_HEAD_ROWS = 20_000
_UNNAMED_INDEX = ("__index_level_", "__null_dask_index__")


def as_text(column: Any) -> Any:
    """Numbers get the shortest text that reads back as the same number."""
    if pa.types.is_nested(column.type):
        column = pa.array(
            [None if cell is None else str(cell) for cell in column.to_pylist()], "string"
        )
    return pc.utf8_trim_whitespace(column.cast(pa.string())).fill_null("")


class ParquetTable(Table):
    has_header = True
    first_row = 0  # so that the first row of data is row 1

    def __init__(self, file: File) -> None:
        self.file, self.name = file, file.name
        with file.reading("Parquet"):
            self.parquet = pyarrow.parquet.ParquetFile(file.seekable())
        schema = self.parquet.schema_arrow
        # pandas stores a frame's index after its columns.
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        if len(set(schema.names)) < len(schema.names):
            raise InputError(f"{self.name} gives two columns the same name. Rename one.")
        # Of a range it stores only the ends, and an unnamed one from zero says nothing.
        self.ranges = {
            each["name"] or "__index_level_0__": np.arange(
                each["start"], each["stop"], each["step"]
            )
            for each in index
            if isinstance(each, dict)
            and (each["name"] or each["start"])
            and each["name"] not in schema.names
            and len(range(each["start"], each["stop"], each["step"]))
            == self.parquet.metadata.num_rows
        }
        self.names = [*self.ranges, *sorted(schema.names, key=lambda name: name not in index)]

    def _with_ranges(self, table: Any) -> Any:
        for name, numbers in self.ranges.items():
            table = table.append_column(name, pa.array(numbers[: len(table)]))
        return table

    def _read(self, names: Sequence[str]) -> Any:
        check_fits((self.parquet.metadata.num_rows, len(names)), 16, "Use a part of the file.")
        with self.file.reading("Parquet"):
            return self._with_ranges(self.parquet.read([n for n in names if n not in self.ranges]))

    @cached_property
    def _whole(self) -> Any:
        return self._read(self.names).combine_chunks()

    def _with_header(self, table: Any) -> list[Any]:
        titles = ("" if name.startswith(_UNNAMED_INDEX) else name for name in self.names)
        with self.file.reading("Parquet"):
            return [
                pa.concat_arrays([pa.array([title]), as_text(table[name].combine_chunks())])
                for title, name in zip(titles, self.names, strict=True)
            ]

    def texts(self) -> list[Any]:
        return self._with_header(self._whole)

    def head(self) -> tuple[list[Any], bool]:
        if self.parquet.metadata.num_rows <= _HEAD_ROWS:
            return self.texts(), True
        with self.file.reading("Parquet"):
            first = pa.table(next(self.parquet.iter_batches(_HEAD_ROWS)))
        return self._with_header(self._with_ranges(first)), False

    def coded(self, columns: Sequence[int], skip: int, holes: Sequence[str]) -> list[Any]:
        table, found = self._read([self.names[k] for k in columns]), []
        for place, k in enumerate(columns):
            column = table[self.names[k]][max(skip - 1, 0) :]
            if place == 2 and (pa.types.is_integer(column.type) or column.type == pa.float64()):
                found.append(column.cast(pa.float64(), safe=False).to_numpy())
                continue
            if pa.types.is_dictionary(column.type):
                column = column.cast(column.type.value_type)
            coded = pc.dictionary_encode(column, null_encoding="encode").combine_chunks()
            found.append(
                Coded(coded.indices.to_numpy(), coded.dictionary).renamed(as_text(coded.dictionary))
            )
        return found

    def typed(self, column: int, rows: Array) -> Any:
        return self._whole[self.names[column]].combine_chunks().take(rows - 1)
