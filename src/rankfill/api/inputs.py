"""Turn any supported input into `Entries`, and remember how to give it back filled."""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rankfill.api.devices import CPU, Device, Outlet, is_on_gpu, to_host
from rankfill.api.entries import Entries, as_floats, check_shape, dense_entries, is_dask
from rankfill.api.labels import Labels
from rankfill.backends.cpu.sparse import SparseMatrix
from rankfill.core.errors import InputError
from rankfill.core.protocols import Array

# Takes the filled matrix and which of its columns had holes; returns the input's own type.
type Restore = Callable[[Array, Array], Any]


def _as_array(matrix: Array, has_holes: Array) -> Array:
    return matrix


def _as_masked(matrix: Array, has_holes: Array) -> Array:
    return np.ma.MaskedArray(matrix, mask=False)


@dataclass(frozen=True)
class Source:
    entries: Entries
    restore: Restore = _as_array
    other_columns: Sequence[Any] = ()
    is_sparse: bool = False
    outlet: Outlet = field(default_factory=Outlet)


def is_sparse(data: object) -> bool:
    modules = (sys.modules.get(name) for name in ("scipy.sparse", "cupyx.scipy.sparse"))
    return any(module is not None and module.issparse(data) for module in modules)


def _unlabelled(shape: tuple[int, ...]) -> tuple[Labels, Labels]:
    rows, cols = check_shape(shape)
    return Labels("row", rows), Labels("column", cols)


def read_source(data: Any, duplicates: str | None = None) -> Source:
    if isinstance(data, Source):
        return data
    if isinstance(data, Entries):
        return Source(data)
    if isinstance(data, str | os.PathLike):
        raise InputError(f"Expected data, not the path {str(data)!r}. Read it with rankfill.read.")
    if is_dask(data):
        raise InputError(
            "To complete on a cluster, make a long Dask frame, and pass Entries.from_frame(it)."
        )
    if is_on_gpu(data):
        return replace(read_source(to_host(data), duplicates), outlet=Outlet(to_gpu=True))
    if is_sparse(data):
        return Source(_sparse_entries(data, duplicates), is_sparse=True)
    if hasattr(data, "columns"):
        return _frame_source(data)
    masked = isinstance(data, np.ma.MaskedArray)
    array = as_floats(data.data if masked else data)
    if masked:
        array = np.where(np.ma.getmaskarray(data), np.nan, array)
    entries = dense_entries(array, *_unlabelled(array.shape))
    return Source(entries, _as_masked if masked else _as_array)


def _sparse_entries(matrix: Any, duplicates: str | None) -> Entries:
    """SciPy's own conversions add repeated cells together, so none is used but `tocoo`."""
    labels = _unlabelled(matrix.shape)
    if matrix.format == "csr":
        count = matrix.indptr[-1]
        layout = checked_layout(matrix.shape, matrix.indptr.copy(), matrix.indices[:count].copy())
        if layout.is_increasing():
            values = as_floats(matrix.data[:count]).copy()
            return Entries.from_sorted(SparseMatrix(layout, values), *labels)
    cells = matrix.tocoo(copy=False)
    return Entries(cells.row, cells.col, cells.data, matrix.shape, duplicates=duplicates)


def checked_layout(
    shape: tuple[int, int], starts: Array, columns: Array, device: Device = CPU
) -> Any:
    """SciPy lets a matrix hold any indices, and kernels do not check them."""
    starts, columns = device.put(starts), device.put(columns)
    inside = not len(columns) or 0 <= columns.min() <= columns.max() < shape[1]
    ordered = starts[0] == 0 and starts[-1] == len(columns) and (starts[1:] >= starts[:-1]).all()
    if not (inside and ordered and len(starts) == shape[0] + 1):
        raise InputError("The sparse matrix's indices do not fit its shape. Build it afresh.")
    return device.layout(shape, starts, columns)


def _frame_source(data: Any) -> Source:
    from rankfill.api.frames import wide_frame

    frame = wide_frame(data)
    array = frame.numbers()
    rows, cols = array.shape
    if not cols:
        raise InputError("The frame has no numeric column. Convert its numbers from text first.")
    labels = Labels("row", rows, frame.row_ids), Labels("column", cols, frame.col_ids)
    return Source(dense_entries(array, *labels), frame.filled, frame.other_columns)
