"""Values on a `Layout`: the CPU's implementation of `Observed`."""

import zlib
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from rankfill.backends.compressed import CompressedRows, RowSystems
from rankfill.backends.cpu import kernels
from rankfill.backends.cpu.aligned import (
    LINE_BYTES,
    aligned_empty,
    aligned_full,
    pack,
    padded_width,
    side_by_side,
)
from rankfill.backends.cpu.banded import BandedMatrix, suits_bands
from rankfill.backends.cpu.fused import Fused
from rankfill.backends.cpu.layout import Layout
from rankfill.core import threads
from rankfill.core.protocols import Array, Operator

_PANEL_CELLS = 2**18
_CACHED_CELLS = 2**19
# Fetching an entry costs about as much as this many multiply-adds.
_ENTRY_COST = 8
_STAGED_ENTRIES = 64
_TILE_BYTES, _TILED_ROWS, _LEAST_PER_TILE = 2**23, 1024, 32


def typical_squares(layout: Any, right: Array) -> Array:
    """The mean over the entries of the squares of their rows of `right`."""
    shares = (layout.col_counts / max(layout.count, 1)).astype(right.dtype)
    return np.einsum("i,ij,ij->j", shares, right, right)


class SparseMatrix(CompressedRows[Layout], Fused):
    @property
    def _csr(self) -> tuple[Array, Array, Array]:
        return self.layout.starts, self.layout.columns, self.values

    def _blas_is_faster(self, width: int) -> bool:
        """Whether to expand panels of rows and hand them to BLAS, zeros and all."""
        density = self.count / (self.shape[0] * self.shape[1])
        return density * width >= 0.3 * width + 10

    def _panels(self, first: int, last: int) -> Iterator[tuple[int, int]]:
        height = max(_PANEL_CELLS // self.shape[1], 16)
        return ((top, min(top + height, last)) for top in range(first, last, height))

    def _expand(self, first: int, last: int) -> Array:
        panel = np.zeros((last - first, self.shape[1]), self.dtype)
        # Added, as the other kernels do with a cell that a SciPy matrix repeats.
        kernels.products.expand(*self._csr, first, last, panel, True)
        return panel

    def write_into(self, panel: Array, first: int) -> None:
        """Put the entries into a dense panel whose top row is row `first`."""
        kernels.products.expand(*self._csr, first, first + len(panel), panel, False)

    def to_dense(self) -> Array:
        return self._expand(0, self.shape[0])

    def checksum(self) -> int:
        return hash(tuple(zlib.crc32(array.data) for array in self._csr))

    def for_products(self, transposed: bool) -> Operator:
        if not suits_bands(self.layout, transposed):
            return super().for_products(transposed)
        return BandedMatrix(self.layout, self.values, transposed)

    def _multiply(
        self, block: Array, *, forward: bool, backward: bool, keep_image: bool = True
    ) -> tuple[Array, Array]:
        (rows, cols), wanted = self.shape, block.shape[1]
        by_blas, strip = self._blas_is_faster(wanted), 2 * LINE_BYTES // self.dtype.itemsize
        if backward and not by_blas and wanted > strip and cols * wanted > _CACHED_CELLS:
            # Scattering is slow once its target has left the cache.
            strips = [
                self._multiply(
                    block[:, k : k + strip], forward=forward, backward=True, keep_image=keep_image
                )
                for k in range(0, wanted, strip)
            ]
            images, backs = zip(*strips, strict=True)
            return np.hstack(images) if forward else block, np.hstack(backs)
        block = block.astype(self.dtype, copy=False) if by_blas else pack(block, self.dtype)
        width = block.shape[1]
        image = aligned_empty(rows * keep_image, width, self.dtype) if forward else block

        def task(first: int, last: int) -> Array:
            source = block if forward else block[:0]
            if forward and backward and not by_blas and 2 * block.strides[0] <= LINE_BYTES:
                source, back = side_by_side(block)
            else:
                back = aligned_full(cols * backward, width, self.dtype, 0)
            if not by_blas:
                target = image if keep_image else aligned_empty(1, width, self.dtype)
                kernels.products.multiply(*self._csr, first, last, source, target, back)
                return back[:, :width]
            for top, bottom in self._panels(first, last):
                panel, part = self._expand(top, bottom), image[top:bottom] if keep_image else None
                if forward:
                    part = np.matmul(panel, block, out=part)
                if backward:
                    back += panel.T @ part
            return back

        total, *others = self.layout.over_rows(task, (width + _ENTRY_COST) * (forward + backward))
        for other in others:
            total += other
        return image[:, :wanted], total[:, :wanted]

    def residual(self, left: Array, right: Array, out: Self | None = None) -> Self:
        values, width = self._space(out), left.shape[1]
        by_blas = self._blas_is_faster(width)
        left, right = (
            factor.astype(self.dtype, copy=False) if by_blas else pack(factor, self.dtype)
            for factor in (left, right)
        )

        def task(first: int, last: int) -> None:
            if not by_blas:
                kernels.products.subtract_product(*self._csr, first, last, left, right, values)
                return
            for top, bottom in self._panels(first, last):
                panel = left[top:bottom] @ right.T
                kernels.products.subtract_panel(*self._csr, top, bottom, panel, values)

        self.layout.over_rows(task, width + _ENTRY_COST)
        return self.with_values(values)

    def add(self, other: Self, factor: float, out: Self | None = None) -> Self:
        values, factor = self._space(out), self.dtype.type(factor)
        threads.over_range(
            lambda part: kernels.products.add_multiple(
                self.values[part], other.values[part], factor, values[part]
            ),
            self.count,
            2 * self.count,
        )
        return self.with_values(values)

    def dot(self, other: Self) -> float:
        parts = threads.over_range(
            lambda part: kernels.products.dot(self.values[part], other.values[part]),
            self.count,
            self.count,
        )
        return sum(parts)

    def extremes(self) -> tuple[Array, Array]:
        least, greatest = np.full((2, self.shape[1]), [[np.inf], [-np.inf]], self.dtype)
        kernels.patterns.column_extremes(self.layout.columns, self.values, least, greatest)
        return least, greatest

    def _blank_design(self, width: int) -> Array:
        lanes = LINE_BYTES // self.dtype.itemsize
        return aligned_full(self.shape[1], -(-width // lanes) * lanes, self.dtype, 0)

    def _solve_systems(self, systems: RowSystems) -> None:
        rank, width, dtype = len(systems.prior), systems.design.shape[1], self.dtype
        # An odd stride keeps the lines of one column from competing for a place in the cache.
        stride, rounding = (rank + 1) | 1, float(np.finfo(dtype).eps)

        def task(first: int, last: int) -> None:
            scratch = (
                aligned_empty(_STAGED_ENTRIES, width, dtype),
                np.empty(_STAGED_ENTRIES, dtype),
                aligned_empty(width, width, dtype),
                aligned_full((rank + 3) * stride + 2, LINE_BYTES // dtype.itemsize, dtype, 1),
            )
            arguments: tuple[Any, ...] = (*self._csr, first, last, *systems, rounding, *scratch)
            kernels.cholesky.solve_systems(*arguments)

        self.layout.over_rows(task, width * width / 8 + _ENTRY_COST, row_cost=width)

    def improve_rows(
        self,
        right: Array,
        prior: Array,
        start: Array,
        *,
        steps: int,
        excess: float = 0.0,
        shift: Array | None = None,
        weights: Self | None = None,
        mean_squares: Array | None = None,
    ) -> tuple[Array, float, float]:
        rank, nothing = right.shape[1], self.values[:0]
        width = padded_width(rank, self.dtype.itemsize)
        right, solutions = pack(right, self.dtype), pack(start, self.dtype)
        if mean_squares is None:
            mean_squares = typical_squares(self.layout, right[:, :rank])
        fixed = (
            nothing if weights is None else weights.values,
            nothing if shift is None else np.require(shift, self.dtype, ["C", "W"]),
            right,
            pack(prior[None], self.dtype)[0],
            pack(mean_squares[None], self.dtype)[0],
            steps,
            float(excess),
            float(np.finfo(self.dtype).eps),
            solutions,
        )

        # Long rows would each fetch a large `right` from memory, once a pass. A group shares that.
        tile, group = max(_TILE_BYTES // max(right.strides[0], 1), 1), _TILED_ROWS
        if (
            self.count < _LEAST_PER_TILE * self.shape[0] * len(right) / tile
            or len(right) < 2 * tile
        ):
            tile, group = len(right), 1

        def task(first: int, last: int) -> tuple[float, float]:
            vectors = aligned_full(group * kernels.gradients.VECTORS, width, self.dtype, 0)
            scratch = (
                vectors.reshape(group, kernels.gradients.VECTORS, width),
                np.zeros((group, kernels.gradients.SUMS)),
                np.ones((2, self.layout.longest_row), self.dtype),
            )
            arguments: tuple[Any, ...] = (*self._csr, first, last, *fixed, tile, *scratch)
            return kernels.gradients.conjugate_gradients(*arguments)

        losses = self.layout.over_rows(task, 2 * (width + _ENTRY_COST) * (steps + 1))
        misfit, penalty = map(sum, zip(*losses, strict=True))
        return solutions[:, :rank], misfit, penalty
