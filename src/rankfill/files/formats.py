"""What a file's name says of its format."""

from pathlib import Path

PARQUET = (".parquet", ".pq")
MATRIX_FORMATS = (".npy", ".npz", ".mtx")
SHEET_FORMATS = (".xlsx", ".xlsm", ".xls", ".ods")
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}


def format_of(path: Path) -> str:
    """The suffix, less that of any compression."""
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path).suffix.lower()


def files_of(path: Path) -> list[Path]:
    """A folder stands for the Parquet files under it, in the order of their numbers."""
    inside = [
        each
        for each in path.rglob("*")
        if format_of(each) in PARQUET
        and each.is_file()
        # Spark and Delta keep drafts and logs under such names.
        and not any(part[0] in "._" for part in each.relative_to(path).parts)
    ]
    return sorted(inside, key=lambda each: (len(str(each)), each)) or [path]
