"""Options that several commands share."""

import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from rankfill.cli.console import Console
from rankfill.files.options import ReadOptions

Sources = Annotated[
    list[Path],
    Argument(
        metavar="IN...",
        help="CSV or other text, xlsx, Parquet, .mtx, .npy or .npz; - for standard input.",
        show_default=False,
    ),
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="From rankfill complete --model.")]
TableOut = Annotated[
    Path | None, Option("--output", "-o", help="A .csv, .tsv, .xlsx or .parquet file to write.")
]
Count = Annotated[int | None, Option("-k", "--rank", help="How many to find.")]
Scale = Annotated[
    bool, Option("--scale", help="Divide each column by its spread about the centre.")
]
Tolerance = Annotated[float, Option(help="The residual allowed, over the matrix's norm.")]
MaxIter = Annotated[int | None, Option(help="The most iterations.")]
Device = Annotated[str, Option(help="cpu, or cuda for an NVIDIA GPU.")]
Threads = Annotated[int | None, Option(help="By default, every core.")]
PictureIn = Annotated[Path, Argument(metavar="IN", help="PNG, JPEG, TIFF, WebP, BMP, GIF or .npy.")]
PictureOut = Annotated[Path, Option("--output", "-o", help="A .png, .tif, .jpg, .webp or .npy.")]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="A Dask scheduler, whose workers read Parquet files."),
]
Seed = Annotated[int, Option(help="Seeds every random choice.")]


def _reading(text: str) -> Any:
    return Option(help=text, rich_help_panel="Reading")


def _fitting(text: str) -> Any:
    return Option(help=text, rich_help_panel="Fitting")


Header = Annotated[bool | None, _reading("Whether the first row holds names.")]
RowColumn = Annotated[str | None, _reading("A long table's column of row ids: a name or number.")]
ColColumn = Annotated[str | None, _reading("Its column of column ids.")]
Sheet = Annotated[str | None, _reading("The sheet of a workbook, or the array of an .npz.")]


@dataclass(frozen=True)
class Reading:
    layout: Annotated[str | None, _reading("grid or long, if the file is ambiguous.")] = None
    header: Header = None
    row: RowColumn = None
    col: ColColumn = None
    value: Annotated[str | None, _reading("Its column of values.")] = None
    columns: Annotated[str | None, _reading("The columns of a grid to use, between commas.")] = None
    sheet: Sheet = None
    missing: Annotated[list[str] | None, _reading("One more marker of a hole, such as -999.")] = (
        None
    )
    duplicates: Annotated[str | None, _reading("mean or last, for a cell given twice.")] = None
    top_rows: Annotated[int | None, _reading("Keep so many of the most active rows.")] = None
    top_cols: Annotated[int | None, _reading("Keep so many of the most active columns.")] = None

    def options(self, **changes: Any) -> ReadOptions:
        columns = self.columns and [name.strip() for name in self.columns.split(",")]
        given: dict[str, Any] = vars(self) | {"columns": columns} | changes
        return ReadOptions(**given)


@dataclass(frozen=True)
class Fitting:
    method: Annotated[
        str, _fitting("auto, bayes, gauss-newton, als, soft-impute, niht or svt.")
    ] = "auto"
    rank: Annotated[int | None, _fitting("The rank, or a cap on it.")] = None
    lam: Annotated[float | None, _fitting("The penalty of als and soft-impute.")] = None
    svd: Annotated[str | None, _fitting("The SVD engine of svt, niht and soft-impute.")] = None
    tol: Annotated[float | None, _fitting("The method's tolerance.")] = None
    max_iter: Annotated[int | None, _fitting("The most iterations.")] = None
    time_limit: Annotated[float | None, _fitting("The most seconds for a fit.")] = None
    center: Annotated[str | None, _fitting("none, mean, rows, columns or both.")] = None
    scale: Annotated[str | None, _fitting("none, rows, columns or both.")] = None
    seed: Annotated[int, _fitting("Seeds every random choice.")] = 0
    threads: Annotated[int | None, _fitting("By default, every core.")] = None
    device: Annotated[str, _fitting("cpu, or cuda for an NVIDIA GPU.")] = "cpu"

    def keywords(self) -> dict[str, Any]:
        sides = {"center": self.center, "scale": self.scale}
        return vars(self) | {name: given != "none" and given for name, given in sides.items()}


def _cluster(address: str | None) -> AbstractContextManager[None]:
    if not address:
        return nullcontext()
    from rankfill.backends.cluster.runtime import connected

    return connected(address)


def as_command(function: Callable[..., None]) -> Callable[..., None]:
    """Spread each parameter that is a dataclass into its fields, and run inside the `Console`."""
    own = inspect.signature(function).parameters
    groups: dict[str, Any] = {
        name: each.annotation for name, each in own.items() if is_dataclass(each.annotation)
    }
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @wraps(function)
    def command(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field: given.pop(field) for field in fields[name]})
        console: Console = given["console"]
        with console.session(), _cluster(given.get("scheduler")):
            function(**given)

    flat = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, each in own.items()
        for parameter in (fields[name].values() if name in groups else [each])
    ]
    command.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return command
