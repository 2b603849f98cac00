"""What the cells of a text table hold: numbers, holes or words."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankfill.core.errors import InputError
from rankfill.core.protocols import Array
from rankfill.files.text import TextTable

_HOLES = pa.array(["", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "."])
_NUMBER = r"^[+-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|inf|infinity)$"
_THOUSANDS = r"^[+-]?[1-9]\d{0,2},\d{3}$"


def _matches(text: Any, pattern: str) -> Array:
    return pc.match_substring_regex(text, pattern).to_numpy(zero_copy_only=False)


@dataclass(frozen=True)
class Cells:
    """Arrays of one element a cell, rows by columns. Each distinct text is examined once."""

    table: TextTable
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
    def of(cls, table: TextTable) -> "Cells":
        encoded = pc.dictionary_encode(pa.chunked_array(table.columns)).combine_chunks()
        codes = encoded.indices.to_numpy().reshape(len(table.columns), -1).T
        plain = pc.replace_substring(pc.utf8_lower(encoded.dictionary), "−", "-")
        is_number = _matches(plain, _NUMBER)
        digits = pc.if_else(is_number, pc.replace_substring(plain, ",", "."), "nan")
        values = pc.cast(digits, pa.float64()).to_numpy()
        return cls(
            table,
            codes,
            encoded.dictionary,
            is_blank=_matches(plain, "^$"),
            is_hole=pc.is_in(plain, _HOLES).to_numpy(zero_copy_only=False),
            is_number=is_number,
            is_whole=(values >= 0) & (values == np.round(values)),
            is_padded=_matches(plain, r"^0\d+$"),
            has_comma=is_number & _matches(plain, ","),
            has_point=is_number & _matches(plain, r"\."),
            may_be_thousands=_matches(plain, _THOUSANDS),
            values=values,
        )

    @property
    def is_word(self) -> Array:
        return ~(self.is_hole | self.is_number)

    def text(self, rows: Any, column: int) -> Any:
        return self.texts.take(self.codes[rows, column])

    def fault(self, row: int, column: int, problem: str) -> InputError:
        text = self.texts[self.codes[row, column]].as_py()
        place = f"{self.table.path}, row {self.table.first_row + row}, column {column + 1}"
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

        refuse(self.is_word, "is not a number. Correct it, or empty the cell to have it filled.")
        refuse(
            np.isinf(self.values), "is infinite. Correct it, or empty the cell to have it filled."
        )
        if (self.has_point & used).any():
            refuse(self.has_comma, "has a comma where other numbers have a point. Use one of them.")
        decimal_comma = (self.has_comma & ~self.may_be_thousands & used).any()
        if not decimal_comma and self.table.delimiter != ";":
            refuse(self.has_comma, "may be thousands or a decimal. Save it without that comma.")
        return self.values[codes]
