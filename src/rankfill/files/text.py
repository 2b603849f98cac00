"""Delimited text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import charset_normalizer
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rankfill.core.errors import InputError
from rankfill.files.coding import coded_columns
from rankfill.files.table import File, Table

_SAMPLE_BYTES, _SAMPLE_ROWS, _HEAD_ROWS = 2**22, 200, 10_000
_BLOCK_BYTES = 2**19
# Columns that are lined up with runs of spaces.
_ALIGNED = "  "
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?")


class Dialect(NamedTuple):
    delimiter: str
    width: int
    title_lines: int


def _encoding(file: File) -> str:
    """Judged by the first block that is more than ASCII, with the bytes that follow it."""
    with file.reading(), file.open() as stream:
        while (block := stream.read(2**20)).isascii() and b"\0" not in block:
            if not block:
                return "utf8"
        # Whole characters only: a line feed and its partner in UTF-16 end on an even byte.
        more = stream.read(2**16)
        block += more[: (more.rfind(b"\n") + 2) // 2 * 2] if len(more) == 2**16 else more
    block = block[:-1] if len(more) == 2**16 and block[-1] > 127 else block
    # Columns of numbers look like noise to the detector, so none is turned down for that.
    found = charset_normalizer.from_bytes(
        block, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=9
    )
    best = min(found, key=lambda match: match.encoding != "utf_8", default=None)
    if best is None or "\0" in str(best):
        raise InputError(f"{file.name} is not a text file. Save it as CSV, in UTF-8.")
    return best.encoding.replace("utf_8", "utf8")


def _dialect(text: str) -> Dialect:
    """The delimiter that splits the rows most evenly, their width, and the lines of title above."""
    found = []
    # MovieLens has "::", which reads as colons with empty columns between them.
    colons = [":"] if re.match(r"[^,;\t\n]+::", text) else []
    text = "".join(islice(_lines(text), 2 * _SAMPLE_ROWS))
    for delimiter in [*colons, *"\t;|,", _ALIGNED, " "]:
        if delimiter[0] not in text:
            continue
        sample = _squeezed(text) if delimiter == _ALIGNED else text
        reader = csv.reader(io.StringIO(sample, newline=""), delimiter=delimiter[0])
        try:
            rows = [(row, reader.line_num) for row in islice(reader, _SAMPLE_ROWS)]
        except csv.Error:  # one enormous field: not this delimiter
            continue
        widths = Counter(len(row) for row, _ in rows if len(row) > 1)
        if not widths or (delimiter == _ALIGNED and sample == text):
            continue
        width, votes = widths.most_common(1)[0]
        title = 0
        for row, line in rows:
            cells = [cell for cell in row if cell.strip()]
            remark = len(row) != width and row[:1] and row[0].startswith("#")
            if not remark and (len(cells) > 1 or (cells and len(row) == width)):
                break
            title = title if len(row) == width else line
        # Spaces also occur within cells and titles, so they must part numbers to win a tie.
        weight = 1.0
        if " " in delimiter:
            weight = 1.1 if all(map(_NUMBER.fullmatch, rows[-1][0] or [""])) else 0.5
        found.append((votes * weight, Dialect(delimiter, width, title)))
    return max(found, key=lambda each: each[0])[1] if found else Dialect(",", 1, 0)


def _lines(text: str) -> Iterator[str]:
    return (line[0] for line in re.finditer(r"[^\r\n]*(\r\n|\r|\n)|[^\r\n]+", text))


def _squeezed(text: str) -> str:
    return re.sub(r"(?m)^ +| +(?=\r?$)|(?<= ) +", "", text) if " " in text else text


class TextTable(Table):
    def __init__(self, file: File) -> None:
        self.file, self.name, self.encoding = file, file.name, _encoding(file)
        with file.reading(), file.open() as stream:
            self.start = stream.read(_SAMPLE_BYTES).decode(self.encoding, "ignore").lstrip("\ufeff")
        if not self.start.strip():
            raise InputError(f"{self.name} is empty.")
        self.delimiter, self.width, title = _dialect(self.start)
        self.first_row = title + 1
        # A block must hold many rows, however wide.
        self.block_bytes = max(_BLOCK_BYTES, min(2**10 * self.width, 2**28))
        if self.delimiter == _ALIGNED:
            with file.reading("text", UnicodeError), file.open() as stream:
                file.held = _squeezed(stream.read().decode(self.encoding)).encode()
            self.delimiter, self.encoding, self.start = " ", "utf8", _squeezed(self.start)

    def _line(self, index: int, counts: Callable[[list[str]], bool]) -> int:
        """Where the file has row `index` of those that count. Arrow passes over empty lines."""
        with self.file.open() as stream:
            lines = io.TextIOWrapper(io.BufferedReader(stream), self.encoding, "replace", "")
            reader = csv.reader(islice(lines, self.first_row - 1, None), delimiter=self.delimiter)
            with suppress(csv.Error):  # an enormous field, which is then near the fault
                next(islice(filter(counts, reader), index, None), None)
            return self.first_row - 1 + reader.line_num

    def line_of(self, row: int) -> int:
        return self._line(row, lambda cells: len(cells) == self.width)

    def is_blank(self, text: str) -> bool:
        return not text.strip(self.delimiter + " \t\x1a")

    def _refuse_ragged(self, skipped: list[Any]) -> None:
        for row in skipped:
            if not self.is_blank(row.text):
                line = self._line(
                    0, lambda c: len(c) != self.width and not self.is_blank("".join(c))
                )
                raise InputError(
                    f"{self.name}, row {line}: {row.actual_columns} cells where other rows have "
                    f"{self.width}: {row.text[:60]!r}. Give it as many, or remove it."
                )

    def parse(
        self,
        types: dict[int, Any],
        *,
        skip: int = 0,
        holes: Sequence[str] = (),
        gather: Callable[[Any], Any] = coded_columns,
        block_bytes: int | None = None,
    ) -> tuple[Any, list[Any]]:
        """What `gather` makes of batches of the columns in `types`, and rows of another length."""
        names, ragged = [str(k) for k in range(self.width)], []

        def on_ragged(row: Any) -> str:
            ragged.append(row)
            return "skip"

        with self.file.open() as stream:
            batches = pyarrow.csv.open_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    column_names=names,
                    skip_rows=self.first_row - 1 + skip,
                    block_size=block_bytes or self.block_bytes,
                    use_threads=False,
                    encoding=self.encoding,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.delimiter, newlines_in_values=True, invalid_row_handler=on_ragged
                ),
                pyarrow.csv.ConvertOptions(
                    column_types={str(k): kind for k, kind in types.items()},
                    include_columns=[str(k) for k in types],
                    null_values=list(holes),
                ),
            )
            with batches:
                return gather(batches), ragged

    @cached_property
    def _texts(self) -> list[Any]:
        return self._as_texts(lambda batches: batches.read_all())

    def _as_texts(self, gather: Callable[[Any], Any], block_bytes: int | None = None) -> list[Any]:
        types = dict.fromkeys(range(self.width), pa.string())
        with self.file.reading("text", UnicodeError):
            table, ragged = self.parse(types, gather=gather, block_bytes=block_bytes)
        self._refuse_ragged(ragged)
        return [pc.utf8_trim_whitespace(column.combine_chunks()) for column in table.columns]

    def texts(self) -> list[Any]:
        return self._texts

    def head(self) -> tuple[list[Any], bool]:
        if len(self.start) < _SAMPLE_BYTES // 8:
            return self.texts(), True
        line_bytes = 2**16 // max(self.start.count("\n", 0, 2**16), 1) + 1
        enough = min(max(line_bytes * _HEAD_ROWS, 2**17), self.block_bytes)
        return self._as_texts(
            lambda batches: pa.table(batches.read_next_batch()[:_HEAD_ROWS]), enough
        ), False

    def coded(self, columns: Sequence[int], skip: int, holes: Sequence[str]) -> list[Any]:
        if "_texts" in vars(self):
            return super().coded(columns, skip, holes)
        types = dict.fromkeys(columns, pa.string())
        lines = self._lines_of_first(skip)
        with self.file.reading("text", UnicodeError):
            try:
                numeric = types | dict.fromkeys(columns[2:], pa.float64())
                found, ragged = self.parse(numeric, skip=lines, holes=holes)
            except pa.ArrowInvalid:  # decimal commas or a word, which the cells' text will show
                found, ragged = self.parse(types, skip=lines)
        self._refuse_ragged(ragged)
        return found

    def _lines_of_first(self, rows: int) -> int:
        """Arrow skips by lines, of which an empty one is no row."""
        lines = islice(_lines(self.start), self.first_row - 1, None)
        reader = csv.reader(lines, delimiter=self.delimiter)
        for _ in islice((row for row in reader if len(row) == self.width), rows):
            pass
        return reader.line_num
