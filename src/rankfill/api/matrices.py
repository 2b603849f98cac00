"""A full matrix in any supported form, as an operator. Here a cell that is not stored is zero."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from rankfill.api.devices import CPU, Device, to_host
from rankfill.api.entries import check_shape
from rankfill.api.inputs import checked_layout
from rankfill.backends.compressed import CompressedRows
from rankfill.backends.cpu import kernels
from rankfill.backends.dense import DenseMatrix
from rankfill.core.arrays import as_kernels_need, on_host
from rankfill.core.dense import column_dots
from rankfill.core.errors import InputError
from rankfill.core.protocols import Array, Operator
from rankfill.linalg.operators import Complex, PlusLowRank, ScaledColumns

# Without entries to read, each column's norm takes one product.
_MOST_PROBED_COLUMNS = 20_000
# A dense copy of this many cells counts as small.
SMALL_CELLS = 2**22


def working_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Single precision stays single, and whole numbers become double."""
    if dtype.kind not in "biufc":
        raise InputError(f"The matrix must hold numbers, but its type is {dtype}.")
    if dtype.kind == "c":
        return np.dtype(np.complex64 if dtype.itemsize <= 8 else np.complex128)
    return np.dtype(np.float32 if dtype.kind == "f" and dtype.itemsize <= 4 else np.float64)


class Matrix(ABC):
    shape: tuple[int, int]
    dtype: np.dtype[Any]
    device: Device

    @property
    @abstractmethod
    def plain(self) -> Operator: ...

    @property
    def by_columns(self) -> bool:
        """Whether A Aᴴ is quicker to apply than AᴴA."""
        return self.shape[0] < self.shape[1]

    def explicit(self) -> Any:
        """An array or a SciPy sparse matrix that the CPU can factorise, or None."""
        return None

    def first_fault(self) -> tuple[int, int, Any] | None:
        """The row, column and value of a cell that is not finite."""
        return None

    def balancing_scales(self) -> Array | None:
        """For a square matrix, a positive diagonal D with which D⁻¹ A D may be symmetric."""
        return None

    def operator(self, shift: Array | None = None, scale: Array | None = None) -> Operator:
        """(A − shift) / scale, with one shift and one scale a column."""
        result = self.plain
        if shift is not None:
            ones = result.xp.ones((self.shape[0], 1), result.dtype)
            result = PlusLowRank(result, ones, -shift.conj().astype(result.dtype)[:, None])
        return result if scale is None else ScaledColumns(result, scale)

    def column_means(self) -> Array:
        shares = self.device.xp.full((self.shape[0], 1), 1 / self.shape[0], self.dtype)
        return self.plain.rmatmul(shares)[:, 0].conj()

    def column_squares(self, shift: Array | None, unit: float) -> Array:
        """Σ |(A − shift) / unit|² down each column."""
        cols, xp = self.shape[1], self.device.xp
        if cols > _MOST_PROBED_COLUMNS:
            raise InputError(
                "Column norms of this operator would take a product each. "
                "Pass `scale` as a vector, and `k` in place of `variance`."
            )
        operator = self.operator(shift, xp.full(cols, unit))
        images = (
            operator.matmul(xp.eye(cols, min(16, cols - first), -first, self.dtype))
            for first in range(0, cols, 16)
        )
        return xp.asarray(np.concatenate([column_dots(image, image).real for image in images]))


class Dense(Matrix):
    def __init__(self, array: Array, device: Device = CPU) -> None:
        self.shape, self.dtype = check_shape(array.shape), working_dtype(array.dtype)
        self.array, self.device = device.put(array), device

    @property
    def plain(self) -> Operator:
        return self.operator()

    @property
    def by_columns(self) -> bool:
        return abs(self.array.strides[0]) < abs(self.array.strides[1])

    def explicit(self) -> Any:
        return None if self.device.is_gpu else self.array

    def first_fault(self) -> tuple[int, int, Any] | None:
        for top in range(0, self.shape[0], 256):
            panel = on_host(self.array[top : top + 256])
            for row, col in np.argwhere(~np.isfinite(panel)):
                return top + row, col, panel[row, col]
        return None

    def operator(self, shift: Array | None = None, scale: Array | None = None) -> DenseMatrix:
        # Each panel is centred before it is multiplied, so a large mean costs no digits.
        shift = None if shift is None else shift.astype(self.dtype)
        scale = None if scale is None else scale.astype(np.finfo(self.dtype).dtype)
        return self._standardised(shift, scale)

    def _standardised(self, shift: Array | None, scale: Array | None) -> Any:
        operator = DenseMatrix(self.array, self.dtype, shift, scale)
        if operator.as_stored or self.array.size > SMALL_CELLS:
            return operator
        # Converted once, and not in every product.
        return DenseMatrix(operator.to_dense(), self.dtype)

    def _first_row(self) -> Array:
        return self.array[0]

    def column_means(self) -> Array:
        # From the first row, so that a constant column comes out exact.
        origin = self._first_row().astype(self.dtype)
        return origin + self.operator(origin).column_sums(lambda panel: panel) / self.shape[0]

    def column_squares(self, shift: Array | None, unit: float) -> Array:
        operator = self.operator(shift, None if unit == 1 else self.device.put(unit))
        return operator.column_sums(lambda panel: panel * panel.conj()).real


class Sparse(Matrix):
    def __init__(
        self, matrix: Any, dtype: np.dtype[Any], device: Device = CPU, once: bool = False
    ) -> None:
        self.shape, self.dtype, self.device = check_shape(matrix.shape), dtype, device
        self._once = once
        matrix = matrix if device.is_gpu else to_host(matrix)
        self.matrix = matrix if matrix.format in ("csr", "csc") else self._compress(matrix)
        self._flipped = self.matrix.format == "csc"

    def _compress(self, matrix: Any) -> Any:
        """In floating point first: repeated cells are added, and small integers would wrap."""
        cells = matrix.tocoo()
        values = cells.data.astype(self.dtype, copy=False)
        cells = type(cells)((values, (cells.row, cells.col)), self.shape)
        return cells.tocsc() if self.shape[0] < self.shape[1] else cells.tocsr()

    @cached_property
    def _parts(self) -> list[CompressedRows[Any]]:
        """The real and imaginary parts of A, or of Aᵀ if it is stored by columns."""
        stored, device, real = self.matrix, self.device, np.finfo(self.dtype).dtype
        count = int(stored.indptr[-1])
        shape = self.shape[::-1] if self._flipped else self.shape
        layout = checked_layout(shape, stored.indptr, stored.indices[:count], device)
        data = device.put(stored.data[:count])
        values = (data.real, data.imag) if self.dtype.kind == "c" else (data,)
        return [device.matrix(layout, as_kernels_need(each, real)) for each in values]

    @cached_property
    def plain(self) -> Operator:
        # Each part is held as it stands, or as its transpose if `turned`.
        turned = self._flipped if self._once else self.by_columns
        held = (
            part if self._once else part.for_products(turned != self._flipped)
            for part in self._parts
        )
        parts = [part.adjoint() if turned else part for part in held]
        return Complex(*parts) if len(parts) == 2 else parts[0]

    def explicit(self) -> Any:
        return None if self.device.is_gpu else self.matrix

    def first_fault(self) -> tuple[int, int, Any] | None:
        cells = to_host(self.matrix).tocoo()
        for place in np.flatnonzero(~np.isfinite(cells.data)):
            return cells.row[place], cells.col[place], cells.data[place]
        return None

    def balancing_scales(self) -> Array | None:
        if self.dtype != np.float64:  # single precision has no digits to spare for D
            return None
        part, scales = self._parts[0], np.zeros(self.shape[0])
        entries = part.layout.starts, part.layout.columns, part.values
        if not kernels.balancing.scales_along_forest(*entries, np.empty(len(scales), int), scales):
            return None
        return 1 / scales if self._flipped else scales

    def column_squares(self, shift: Array | None, unit: float) -> Array:
        if not self.matrix.has_canonical_format:  # a repeated cell must be added before squaring
            merged = self.matrix.astype(self.dtype)
            merged.sum_duplicates()
            return Sparse(merged, self.dtype, self.device).column_squares(shift, unit)
        total = self.device.xp.zeros(self.shape[1])
        shift = total.copy() if shift is None else shift
        for part, centre in zip(self._parts, (shift.real, shift.imag), strict=False):
            factors = part.xp.ones((self.shape[0], 1)), centre[:, None]
            rest = part.residual(*(factors[::-1] if self._flipped else factors))
            np.square(np.divide(rest.values, unit, out=rest.values), out=rest.values)
            stored = part.layout.row_counts if self._flipped else part.layout.col_counts
            total += rest.row_sums() if self._flipped else rest.col_sums()
            total += (self.shape[0] - stored) * (centre / unit) ** 2
        return total


class DenseOnCluster(Dense):
    def __init__(self, array: Any) -> None:
        from rankfill.backends.cluster.blocks import DenseBlocks

        array = array.compute_chunk_sizes() if np.isnan(array.shape).any() else array
        self.shape, self.dtype = check_shape(array.shape), working_dtype(array.dtype)
        self.blocks, self.device = DenseBlocks.of(array), CPU

    @property
    def by_columns(self) -> bool:
        return False

    def explicit(self) -> Any:
        return None

    def first_fault(self) -> tuple[int, int, Any] | None:
        faults = self.blocks.map(lambda own: Dense(own).first_fault())
        tops = zip(self.blocks.partition.bounds, faults, strict=False)
        return next(((top + fault[0], *fault[1:]) for top, fault in tops if fault), None)

    def _first_row(self) -> Array:
        return self.blocks.first_rows()[0]

    def _standardised(self, shift: Array | None, scale: Array | None) -> Any:
        return self.blocks.standardised(self.dtype, shift, scale)


class SparseOnCluster(Matrix):
    def __init__(self, entries: Any) -> None:
        self.entries, self.shape, self.dtype, self.device = (
            entries,
            entries.shape,
            entries.dtype,
            CPU,
        )

    @cached_property
    def plain(self) -> Operator:
        operator = self.entries.for_products(self.by_columns)
        return operator.adjoint() if self.by_columns else operator

    def column_squares(self, shift: Array | None, unit: float) -> Array:
        centre, (rows, _) = np.zeros(self.shape[1]) if shift is None else shift, self.shape
        rest = self.entries.residual(np.ones((rows, 1)), centre[:, None]).times(1 / unit)
        unlisted = rows - self.entries.layout.col_counts
        return rest.times(rest).col_sums() + unlisted * (centre / unit) ** 2


class Implicit(Matrix):
    """Known by its products alone."""

    def __init__(self, operator: Operator, device: Device) -> None:
        self._plain, self.shape, self.dtype = operator, operator.shape, operator.dtype
        self.device = device

    @property
    def plain(self) -> Operator:
        return self._plain


def magnitude(matrix: Matrix, operator: Operator, rng: np.random.Generator) -> float:
    """A power of two to divide by, or 1 if none is needed. This also finds any NaN or infinity."""
    with np.errstate(all="ignore"):
        size = float(np.abs(operator.matmul(operator.random(rng, matrix.shape[1], 1))).max())
    if np.isfinite(size):
        # Lanczos on AᴴA takes fourth powers, and ARPACK has absolute thresholds.
        return 1.0 if size == 0 or 2.0**-6 < size < 2.0**16 else 2.0 ** int(np.log2(size))
    if (fault := matrix.first_fault()) is None:
        raise InputError("A product with the matrix is not finite. Check it, or scale it down.")
    row, col, value = fault
    remedy = "Use rankfill.complete for a matrix with holes." if np.isnan(value) else "Correct it."
    kind = "NaN" if np.isnan(value) else "infinite"
    raise InputError(f"The value at row {row}, column {col} is {kind}. {remedy}")
