"""Options and output that several commands share."""

import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, BinaryIO

from typer import Argument, Option

from rankfill.core.errors import RankfillWarning

Source = Annotated[Path, Argument(metavar="IN", help="A CSV file.", show_default=False)]
Folder = Annotated[Path | None, Option("--output", "-o", help="A folder for the results.")]
Count = Annotated[int | None, Option("-k", "--rank", help="How many to find.")]
Layout = Annotated[str | None, Option(help="grid or long, if the file is ambiguous.")]
Header = Annotated[bool | None, Option(help="Whether the first row holds names.")]
Scale = Annotated[
    bool, Option("--scale", help="Divide each column by its spread about the centre.")
]
Tolerance = Annotated[float, Option(help="The residual allowed, over the matrix's norm.")]
MaxIter = Annotated[int | None, Option(help="The most iterations.")]
Device = Annotated[str, Option(help="cpu, or cuda for an NVIDIA GPU.")]
Seed = Annotated[int, Option(help="Seeds every random choice.")]

Writers = Mapping[str, Callable[[BinaryIO], None]]


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Show rankfill's warnings without Python's file and line."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", RankfillWarning)
        yield
    for message in dict.fromkeys(str(each.message) for each in caught):
        print(f"warning: {message}", file=sys.stderr)


def print_table(names: Sequence[str], *columns: Any) -> None:
    cells = [
        [name, *(f"{cell:.10g}" if hasattr(cell, "real") else cell for cell in column)]
        for name, column in zip(names, columns, strict=True)
    ]
    widths = [max(map(len, column)) for column in cells]
    for row in zip(*cells, strict=True):
        print(
            "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        )


def numbered(stem: str, count: int) -> list[str]:
    return [f"{stem}{k + 1}" for k in range(count)]


def write_results(folder: Path | None, source: Path, writers: Writers) -> None:
    from rankfill.files.atomic import write_folder

    if folder is not None:
        write_folder(folder, writers, [source])
        print(f"wrote {', '.join(writers)} in {folder}")
