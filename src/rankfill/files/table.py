"""A file of rows and columns, whatever its format, as cells that are still text."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from rankfill.core.errors import InputError
from rankfill.core.protocols import Array
from rankfill.files.coding import Coded
from rankfill.files.formats import COMPRESSIONS

STANDARD_STREAM = "-"


class File:
    """A path or standard input, which can be opened more than once."""

    def __init__(self, path: Path) -> None:
        self.path, piped = path, str(path) == STANDARD_STREAM
        self.name = "standard input" if piped else str(path)
        self.held = sys.stdin.buffer.read() if piped else None
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name the files in it, as in {path / '*'}.")
        if not piped and not path.is_file():  # missing, or a pipe
            with self.reading():
                self.held = path.read_bytes()

    def open(self) -> Any:
        if self.held is not None:
            return pa.BufferReader(self.held)
        return pa.input_stream(self.path, COMPRESSIONS.get(self.path.suffix.lower()))

    def seekable(self) -> Any:
        stream = self.open()
        return stream if stream.seekable() else pa.BufferReader(stream.read())

    @contextmanager
    def reading(self, kind: str = "", *faults: type[Exception]) -> Iterator[None]:
        """Turn a library's errors into ours."""
        try:
            yield
        except InputError:
            raise
        except (OSError, pa.ArrowException, *faults) as error:
            cause = getattr(error, "strerror", None) or str(error).splitlines()[0].rstrip(".")
            remedy = f" Check that it is a whole {kind} file." if kind else ""
            raise InputError(f"Cannot read {self.name}: {cause}.{remedy}") from None


class Table(ABC):
    name: str
    # Where the table starts in the file, from 1.
    first_row = 1
    delimiter = ","
    # None if that must be told from the cells.
    has_header: bool | None = None
    # Whether empty rows and columns around the cells are mere margins.
    has_margins = False
    # Anything to say of how it was read.
    note = ""

    @abstractmethod
    def texts(self) -> list[Any]:
        """Every column, as an Arrow array of text that is stripped of spaces."""

    def head(self) -> tuple[list[Any], bool]:
        """Enough of `texts` to tell the layout by, and whether that is all of it."""
        return self.texts(), True

    def coded(self, columns: Sequence[int], skip: int, holes: Sequence[str]) -> list[Any]:
        """`Coded` columns less their first rows. A third may be numbers, with NaN for `holes`."""
        texts = self.texts()
        return [Coded.of(texts[k][skip:]) for k in columns]

    def line_of(self, row: int) -> int:
        """What the user would call a row of `texts`."""
        return self.first_row + row

    def typed(self, column: int, rows: Array) -> Any:
        """Some cells of a column in the file's own type, or None if it has none."""
        return None
