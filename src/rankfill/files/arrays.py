"""Files that hold a matrix and no names: NumPy's, SciPy's and Matrix Market."""

import io
import math
import warnings
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rankfill.api.entries import Entries, check_shape
from rankfill.api.inputs import read_source
from rankfill.core.errors import InputError
from rankfill.core.limits import check_fits
from rankfill.core.protocols import Array
from rankfill.files.table import File

FAULTS = (ValueError, EOFError, KeyError, zipfile.BadZipFile, zlib.error, NotImplementedError)
_MAPPED_BYTES = 2**25
_TOO_LARGE = "Save it as a sparse matrix or a long table, and use predict or recommend."


def read_array(stream: Any) -> Array:
    """One .npy array, without pickle, unless its header declares too much."""
    major, _ = np.lib.format.read_magic(stream)
    header = (
        np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
    )
    shape, _, dtype = header(stream)
    check_fits((shape[0] if shape else 1, math.prod(shape[1:])), dtype.itemsize, _TOO_LARGE)
    stream.seek(0)
    return np.lib.format.read_array(stream, allow_pickle=False)


def mapped_array(path: Path) -> Array | None:
    """A large .npy matrix, which is read from the disk as it is used. None for any other file."""
    if path.suffix.lower() != ".npy" or not path.is_file() or path.stat().st_size < _MAPPED_BYTES:
        return None
    with File(path).reading(".npy", *FAULTS):
        array = np.load(path, mmap_mode="r")
    check_shape(array.shape)
    return array


def _read_npz(file: File, name: str | None) -> Any:
    with zipfile.ZipFile(file.seekable()) as archive:
        names = [each.removesuffix(".npy") for each in archive.namelist()]
        if {"format", "shape", "data"} <= set(names):
            from scipy.sparse import load_npz

            check_fits((sum(each.file_size for each in archive.infolist()), 1), 1, "Use a part.")
            return load_npz(file.seekable())
        name = name or (names[0] if len(names) == 1 else "values")
        if name not in names:
            raise InputError(f"{file.name} holds {', '.join(names)}. Choose one with --sheet.")
        with archive.open(f"{name}.npy") as stream:
            return read_array(stream)


def _read_market(file: File) -> Any:
    """SciPy's reader would cut 3.5 to 3 under an integer header, and 1.5D+03 to 1.5."""
    from scipy.sparse import coo_array

    with file.open() as stream:
        banner, _, body = stream.read().lower().partition(b"\n")
    if len(words := banner.decode("utf-8-sig").split()) != 5 or words[0] != "%%matrixmarket":
        raise InputError(f"{file.name} does not start with a line %%MatrixMarket matrix ...")
    layout, field, symmetry = words[2:]
    if field == "complex":
        raise InputError(f"{file.name} holds complex numbers. Use rankfill.svds in Python.")
    lines = io.BytesIO(body.replace(b"d", b"e"))
    sizes = next((line for line in lines if line.strip() and line.lstrip()[:1] != b"%"), b"")
    rows, cols, *declared = map(int, sizes.split())
    shape, sign = check_shape((rows, cols)), -1 if symmetry.startswith("skew") else 1
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of an empty body
        cells = np.loadtxt(lines, comments="%", ndmin=2, encoding="latin-1")
    is_dense, mirrored = layout == "array", symmetry != "general"
    count = declared[0] if declared else rows * (rows + sign) // 2 if mirrored else rows * cols
    if cells.shape != (count, 1 if is_dense else 2 + (field != "pattern")):
        raise InputError(
            f"{file.name} declares {count:,} {field} entries, but has {len(cells):,} lines of "
            f"{cells.shape[1]} numbers. Check that it is whole."
        )
    if is_dense and not mirrored:
        return cells.reshape(cols, rows).T
    if is_dense:
        matrix, upper = np.zeros(shape), np.triu_indices(rows, int(sign < 0))
        matrix[upper], matrix[upper[::-1]] = sign * cells[:, 0], cells[:, 0]
        return matrix
    places, values = cells[:, :2], np.ones(count) if field == "pattern" else cells[:, 2]
    if (wrong := ((places < 1) | (places > shape) | (places % 1 != 0)).any(axis=1)).any():
        raise InputError(
            f"{file.name}, entry {wrong.argmax() + 1}: there is no such cell in {rows} x {cols}. "
            "Rows and columns count from 1."
        )
    i, j = places.T.astype(np.int64) - 1
    # A cell that is listed in both triangles becomes a repeat, and is not added to itself.
    other = (i != j) & mirrored
    both = np.append(i, j[other]), np.append(j, i[other])
    return coo_array((np.append(values, sign * values[other]), both), shape)


def read_matrix_file(
    file: File, suffix: str, name: str | None, markers: Sequence[float], duplicates: str | None
) -> tuple[Entries, bool]:
    """The entries, and whether the file lists them and no others."""
    with file.reading(suffix, *FAULTS):
        if suffix == ".npy":
            matrix = read_array(file.seekable())
        else:
            matrix = _read_market(file) if suffix == ".mtx" else _read_npz(file, name)
    try:
        source = read_source(matrix, duplicates)
    except InputError as error:
        raise InputError(f"{file.name}: {error}") from None
    entries = source.entries
    if len(markers):
        kept = entries.matrix.select(
            ~np.isin(entries.values, np.array(markers, entries.values.dtype))
        )
        entries = Entries.from_sorted(kept, entries.row_labels, entries.col_labels)
    return entries, source.is_sparse
