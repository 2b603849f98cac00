"""Outputs that appear whole or not at all."""

import os
import secrets
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from rankfill.core.errors import InputError
from rankfill.files.formats import files_of


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Before the work starts, refuse what could not be written, or would replace other data."""
    taken, piped = [each for path in inputs for each in files_of(path)], False
    for path in filter(None, outputs):
        if str(path) == "-":
            if piped:
                raise InputError("Only one output can go to standard output. Name a file.")
            piped = True
            continue
        for other in taken:
            both_exist = path.exists() and other.exists()
            if path.resolve() == other.resolve() or (both_exist and path.samefile(other)):
                raise InputError(f"Writing {path} would replace {other}. Choose another name.")
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a plain file. Name a file to write.")
        folder = path.resolve().parent
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise InputError(f"Cannot write {path}: {folder} is missing or read-only.")
        taken.append(path)


def check_room(path: Path, size: float) -> None:
    if str(path) != "-" and size > (free := shutil.disk_usage(path.resolve().parent).free):
        raise InputError(
            f"{path} needs at least {size / 2**20:,.0f} MB, and its disk has {free / 2**20:,.0f} "
            "free. Make room, or choose another place."
        )


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """The path "-" is standard output."""
    if str(path) == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
    finally:
        draft.unlink(missing_ok=True)


def write_together(writers: Mapping[Path, Callable[[BinaryIO], None]]) -> None:
    """No file takes its place until all have been written."""
    with ExitStack() as drafts:
        for path, write in writers.items():
            file = drafts.enter_context(replacing(path))
            write(file)
            file.flush()


def check_folder_name(folder: Path) -> None:
    if (
        folder.suffix.lower() in (".csv", ".png", ".xlsx", ".parquet")
        or folder.is_file()
        or str(folder) == "-"
    ):
        raise InputError(f"This command writes several files, so -o names a folder, not {folder}.")


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create {folder}: {error.strerror}.") from None
