"""How to read a file. Anything left out is recognised from its contents."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    layout: str | None = None
    header: bool | None = None
    row: str | None = None
    col: str | None = None
    value: str | None = None
    columns: Sequence[str] | None = None
    sheet: str | None = None
    missing: Sequence[str | float] | None = None
    duplicates: str | None = None
    top_rows: int | None = None
    top_cols: int | None = None
    # Of a long table's values. "auto" takes float32 for millions of ratings.
    dtype: str | None = None
    on_cluster: bool = False
    # Whether the matrix must be square, so that a tall table is no grid.
    is_square: bool = False

    @property
    def names_long_columns(self) -> bool:
        return (self.row, self.col, self.value) != (None, None, None)
