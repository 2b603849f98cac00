"""What the cells of a text table hold: numbers, holes or words."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankfill.core.errors import InputError
from rankfill.core.protocols import Array
from rankfill.files.table import Table

_HOLES = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", ".")
_NUMBER = r"^[+-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|inf|infinity)$"
_GROUPINGS = ((",", r"\."), (r"\.", ","), ("[ '\u00a0\u202f]", "[.,]"))
_THOUSANDS = r"^[+-]?[1-9]\d{0,2},\d{3}$"


class Markers(NamedTuple):
    """What stands for a hole: texts in lower case, and numbers however they are written."""

    texts: list[str]
    numbers: list[float]

    @classmethod
    def of(cls, extra: Sequence[str | float] | None) -> Markers:
        texts = [str(marker).strip().lower() for marker in extra or ()]
        numbers = [float(text.replace(",", ".")) for text in texts if re.match(_NUMBER, text)]
        return cls([*_HOLES, *texts], numbers)


def _matches(text: Any, pattern: str) -> Array:
    return pc.match_substring_regex(text, pattern).to_numpy(zero_copy_only=False)


def _ungrouped(texts: Any) -> Any:
    """Without thousands marks that cannot be decimal ones, as in 1,234.5, 1.234,5 and 1 234."""
    for mark, decimal in _GROUPINGS:
        grouped = _matches(texts, rf"^[+-]?[1-9]\d{{0,2}}({mark}\d{{3}})+({decimal}\d+)?$")
        texts = pc.if_else(grouped, pc.replace_substring_regex(texts, mark, ""), texts)
    return texts


@dataclass(frozen=True)
class Cells:
    """Arrays of one element a cell, rows by columns. Each distinct text is examined once."""

    table: Table
    # The row and column of the table at which `codes` starts.
    origin: tuple[int, int]
    codes: Array
    texts: Any
    # One element for each distinct text.
    is_blank: Array
    is_hole: Array
    is_number: Array
    is_whole: Array
    is_padded: Array
    has_comma: Array
    has_point: Array
    may_be_thousands: Array
    values: Array

    @classmethod
    def of(cls, table: Table, columns: list[Any], markers: Markers) -> Cells:
        encoded = pc.dictionary_encode(pa.chunked_array(columns)).combine_chunks()
        codes = encoded.indices.to_numpy().reshape(len(columns), -1).T
        return cls.of_codes(table, codes, encoded.dictionary, markers, (0, 0))

    @classmethod
    def of_codes(
        cls, table: Table, codes: Array, texts: Any, markers: Markers, origin: tuple[int, int]
    ) -> Cells:
        plain = pc.replace_substring(pc.utf8_lower(texts), "−", "-")
        is_number = _matches(plain, _NUMBER)
        grouped = ~is_number
        grouped[grouped] = _matches(plain.filter(grouped), r"^[+-]?\d{1,3}\D\d{3}")
        if grouped.any():
            plain = pc.replace_with_mask(plain, grouped, _ungrouped(plain.filter(grouped)))
            is_number[grouped] = _matches(plain.filter(grouped), _NUMBER)
        digits = pc.if_else(is_number, pc.replace_substring(plain, ",", "."), "nan")
        values = pc.cast(digits, pa.float64()).to_numpy()
        is_hole = pc.is_in(plain, pa.array(markers.texts)).to_numpy(zero_copy_only=False)
        is_hole |= np.isin(values, markers.numbers)
        is_number, values = is_number & ~is_hole, np.where(is_hole, np.nan, values)
        is_whole, has_comma = (values >= 0) & (values == np.round(values)), _matches(plain, ",")

        def rare(pattern: str, among: Array) -> Array:
            found = np.zeros(len(plain), bool)
            found[among] = _matches(plain.filter(among), pattern)
            return found

        return cls(
            table,
            origin,
            codes,
            texts,
            is_blank=rare("^$", is_hole),
            is_hole=is_hole,
            is_number=is_number,
            is_whole=is_whole,
            is_padded=rare(r"^0\d+$", is_whole),
            has_comma=is_number & has_comma,
            has_point=is_number & _matches(plain, r"\."),
            may_be_thousands=rare(_THOUSANDS, has_comma),
            values=values,
        )

    @property
    def is_word(self) -> Array:
        return ~(self.is_hole | self.is_number)

    def text(self, rows: Any, column: int) -> Any:
        return self.texts.take(self.codes[rows, column])

    def names(self, row: int | None, columns: Iterable[int]) -> list[str]:
        """The texts of a header, or else positions from 1."""
        if row is None:
            return [f"column {column + 1}" for column in columns]
        return self.texts.take(self.codes[row, list(columns)]).to_pylist()

    def fault(self, row: int, column: int, problem: str) -> InputError:
        text = self.texts[self.codes[row, column]].as_py()
        row, column = row + self.origin[0], column + self.origin[1]
        place = f"{self.table.name}, row {self.table.line_of(row)}, column {column + 1}"
        return InputError(f"{place}: {text[:40]!r} {problem}")

    def numbers(self, rows: Array, columns: Array) -> Array:
        """The values of a block of cells, with NaN for its holes."""
        codes = self.codes[:, columns][rows]
        used = np.zeros(len(self.values), bool)
        used[codes] = True

        def refuse(wrong: Array, problem: str) -> None:
            if (wrong & used).any():
                row, column = np.argwhere(wrong[codes])[0]
                raise self.fault(rows[row], columns[column], problem)

        refuse(
            self.is_word, "is not a number. Correct it, or name it with --missing if it is a hole."
        )
        refuse(
            np.isinf(self.values), "is infinite. Correct it, or empty the cell to have it filled."
        )
        if (self.has_point & used).any():
            refuse(self.has_comma, "has a comma where other numbers have a point. Use one of them.")
        decimal_comma = (self.has_comma & ~self.may_be_thousands & used).any()
        if not decimal_comma and self.table.delimiter != ";":
            refuse(self.has_comma, "may be thousands or a decimal. Save it without that comma.")
        return self.values[codes]
