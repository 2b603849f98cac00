"""A long table in several Parquet files, read here or by the workers of a cluster."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rankfill.core.errors import InputError
from rankfill.files.formats import PARQUET, files_of, format_of
from rankfill.files.options import ReadOptions


def with_folders_opened(paths: Sequence[Path], options: ReadOptions) -> list[Path]:
    found = []
    for path in paths:
        inside = files_of(path)
        keyed = any("=" in part for each in inside for part in each.relative_to(path).parts[:-1])
        if keyed and None in (options.row, options.col, options.value):
            raise InputError(
                f"{path} keeps a column in its folders' names, where it is not read. Name three "
                "columns of its files with --row, --col and --value."
            )
        found += inside
    return found


def read_on_cluster(paths: Sequence[Path], options: ReadOptions) -> tuple[Any, list[str]]:
    """The entries, and the names of their three columns."""
    from rankfill.backends.cluster.runtime import current_client
    from rankfill.files.parquet import ParquetTable, as_text
    from rankfill.files.table import File

    for name in ("columns", "sheet", "missing", "top_rows", "top_cols"):
        if getattr(options, name) is not None:
            raise InputError(
                f"--{name.replace('_', '-')} does not work with --scheduler. Leave one out."
            )
    if options.layout == "grid" or any(format_of(path) not in PARQUET for path in paths):
        raise InputError("--scheduler reads a long table from Parquet files. Convert it first.")
    table, given = ParquetTable(File(paths[0])), [options.row, options.col, options.value]
    known = [name for name in table.names if name not in table.ranges and not name.startswith("__")]
    numbered = {str(k + 1): name for k, name in enumerate(known)}
    given = [name if name in known else numbered.get(str(name), name) for name in given]
    others = [name for name in known if name not in given]
    if not set(given) <= {None, *known} or len(others) < given.count(None):
        raise InputError(
            f"{table.name} has the columns {', '.join(known)}. Name three with --row, --col "
            "and --value."
        )
    names = [name or others.pop(0) for name in given]
    current_client()
    import dask.dataframe as dd

    from rankfill.api.cluster_inputs import from_dask_frame

    with table.file.reading("Parquet"):
        files = [str(path.resolve()) for path in paths]
        frame = dd.read_parquet(files, columns=names, index=False, dataset={"partitioning": None})
        if options.dtype in ("float32", "float64"):
            frame = frame.astype({names[2]: options.dtype})
        return from_dask_frame(frame, tuple(names), options.duplicates, as_text), names
