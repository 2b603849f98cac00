"""Where the commands' tables go."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO

from typer import Option

from rankfill.cli.console import Console
from rankfill.core.errors import check_choice
from rankfill.files.atomic import check_folder_name, check_outputs, make_folder, write_together

if TYPE_CHECKING:
    from rankfill.files.writers import Piece

_FORMATS = ("csv", "tsv", "xlsx", "parquet", "npy", "mtx")


def numbered(stem: str, count: int) -> list[str]:
    return [f"{stem}{k + 1}" for k in range(count)]


@dataclass(frozen=True)
class Folder:
    output: Annotated[Path | None, Option("--output", "-o", help="A folder for the results.")] = (
        None
    )
    format: Annotated[str, Option(help=f"Of its tables: {', '.join(_FORMATS)}.")] = "csv"

    def __post_init__(self) -> None:
        check_choice("--format", self.format, _FORMATS)
        if self.output is not None:
            check_folder_name(self.output)

    def write(
        self,
        console: Console,
        sources: Sequence[Path],
        tables: Mapping[str, tuple[str, Sequence[str], Sequence[str], Any]],
        pictures: Mapping[str, Callable[[BinaryIO], None]] | None = None,
    ) -> None:
        """Each table is its corner, its row names, its column names and its values."""
        from rankfill.files.numeric import write_named

        if self.output is None:
            return
        make_folder(self.output)
        writers = {self.output / f"{name}.png": write for name, write in (pictures or {}).items()}
        for name, table in tables.items():
            path = self.output / f"{name}.{self.format}"
            writers[path] = partial(write_named, *table, path)
        check_outputs(writers, sources)
        write_together(writers)
        console.wrote(sorted(writers))


def deliver(
    console: Console, output: Path | None, key: str, names: Sequence[str], pieces: Iterable[Piece]
) -> None:
    """To a file, or else to standard output: as CSV, or as the JSON field `key`."""
    from rankfill.files.writers import Style, write_table

    if output is None and console.json:
        lines = (
            dict(zip(names, cells, strict=True))
            for piece in pieces
            for cells in zip(*(column.tolist() for column in piece.columns), strict=True)
        )
        return console.say(None, **{key: list(lines)})
    path = output or Path("-")
    console.piping = str(path) == "-"
    write_together({path: lambda file: write_table(file, path, names, pieces, Style())})
    return console.wrote([path])
