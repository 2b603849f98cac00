"""A dense array as an operator. It is read in panels of rows, and never copied whole."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from rankfill.backends.cpu import basis, kernels
from rankfill.backends.cpu.aligned import LINE_BYTES, aligned_empty, aligned_full
from rankfill.core import threads
from rankfill.core.arrays import is_on_device, namespace
from rankfill.core.dense import BLAS_COST, column_sums
from rankfill.core.protocols import Array, Operator

type Panels = Iterator[tuple[slice, Array]]

_PANEL_CELLS, _CACHED_CELLS = 2**16, 2**20
_DEVICE_PANEL_CELLS = 2**25
# From this many bytes to a row of the block, BLAS is the quicker.
_THIN_BYTES = 4 * LINE_BYTES


def _total(parts: list[Any]) -> Array:
    return sum(parts[1:], parts[0])


class DenseMatrix(Operator):
    """(array − shift) / scale in `dtype`, with one shift and one scale a row, or a column."""

    def __init__(
        self,
        array: Array,
        dtype: np.dtype[Any],
        shift: Array | None = None,
        scale: Array | None = None,
    ) -> None:
        self.array, self.shape, self.dtype = array, (array.shape[0], array.shape[1]), dtype
        self.shift, self.scale = (
            None if part is None else np.broadcast_to(part, array.shape) for part in (shift, scale)
        )
        self.xp, self.on_device = namespace(array), is_on_device(array)
        self.cost = array.size // 2
        self.free_width = 8 if self.on_device or dtype.kind == "c" else LINE_BYTES // dtype.itemsize
        if not self.on_device and array.size >= _CACHED_CELLS // 2:
            self.take_out = basis.take_out
        contiguous = array.flags.c_contiguous or array.flags.f_contiguous
        self.as_stored = contiguous and array.dtype == dtype and shift is None and scale is None

    def adjoint(self) -> Operator:
        if self.dtype.kind == "c":
            return super().adjoint()
        return self._transposed()

    @property
    def _prefers_columns(self) -> bool:
        """Whether it is stored by columns, so short that panels of rows would cut them to bits."""
        (rows, cols), (down, across) = self.shape, map(abs, self.array.strides)
        return not self.on_device and down < across and rows < min(8 * cols, _CACHED_CELLS // 32)

    def _transposed(self) -> DenseMatrix:
        shift, scale = (None if part is None else part.T for part in (self.shift, self.scale))
        return DenseMatrix(self.array.T, self.dtype, shift, scale)

    def _panel(self, rows: slice) -> Array:
        panel = self.array[rows]
        if self.shift is None:
            panel = panel.astype(self.dtype, copy=not self.as_stored)
        else:
            panel = np.subtract(panel, self.shift[rows], dtype=self.dtype)
        if self.scale is not None:
            panel /= self.scale[rows]
        return panel

    def _over_panels[T](self, task: Callable[[Panels], T], width: int) -> list[T]:
        """Each thread's task gets its own run of panels."""
        # A converted panel should stay in the cache, yet be high enough to repay a wide product.
        cells = (_DEVICE_PANEL_CELLS if self.on_device else _PANEL_CELLS) * (
            256 if self.as_stored else 1
        )
        height = -(-max(cells // self.shape[1], 2 * width) // 8) * 8  # whole tiles of the kernel

        def panels(part: slice) -> Panels:
            for top in range(part.start, part.stop, height):
                rows = slice(top, min(top + height, part.stop))
                yield rows, self._panel(rows)

        work = 0 if self.on_device else self.array.size * max(width, 16) * BLAS_COST
        return threads.over_range(lambda part: task(panels(part)), self.shape[0], work)

    def to_dense(self) -> Array:
        return self._panel(slice(None))

    def matmul(self, block: Array) -> Array:
        is_thin = self.dtype.kind == "f" and block.shape[1] * self.dtype.itemsize <= _THIN_BYTES
        if is_thin and self._prefers_columns and not self.as_stored:
            return self._transposed().rmatmul(block)
        return self._multiply(block, backward=False)[0]

    def round_trip(self, block: Array) -> tuple[Array, Array]:
        return self._multiply(block, backward=True)

    def _multiply(self, block: Array, backward: bool) -> tuple[Array, Array]:
        (height, length), width = self.shape, block.shape[1]
        block = block.astype(self.dtype, copy=False)
        image = self.xp.empty((height, width), self.dtype)
        if self._suits_kernel(width):
            return image, self._multiply_thin(block, image, backward)

        def task(panels: Panels) -> Array:
            back = self.xp.zeros((width * backward, length), self.dtype)
            for rows, panel in panels:
                np.matmul(panel, block, out=image[rows])
                if backward:
                    back += image[rows].conj().T @ panel
            return back

        return image, _total(self._over_panels(task, width)).conj().T

    def _suits_kernel(self, width: int) -> bool:
        size = width * self.dtype.itemsize
        if self.on_device or self.dtype.kind != "f" or width < 2 or size > _THIN_BYTES:
            return False
        # The kernel works on whole lines. Half-empty ones are free only while it waits on memory.
        least = _PANEL_CELLS if 2 * size > LINE_BYTES else _CACHED_CELLS
        return self.array.size >= least and abs(self.array.strides[1]) < abs(self.array.strides[0])

    def _multiply_thin(self, block: Array, image: Array, backward: bool) -> Array:
        """Fills `image`, and returns the product of the adjoint with that if `backward`."""
        (length, width), lanes = block.shape, LINE_BYTES // self.dtype.itemsize

        def blank(count: int) -> Array:
            return aligned_full(count * length, lanes, self.dtype, 0).reshape(count, length, lanes)

        strips = blank(-(-width // lanes))
        for strip, left in zip(strips, range(0, width, lanes), strict=True):
            strip[:, : width - left] = block[:, left : left + lanes]

        source, standard, by_row = self._for_kernel()

        def task(panels: Panels) -> Array:
            backs, height = blank(len(strips) * backward), kernels.tile_ops.TILE_ROWS
            tile = aligned_empty(height, lanes, self.dtype)
            staged = aligned_empty(height if len(standard) else 0, length, self.dtype)
            for rows, panel in panels:
                panel = np.ascontiguousarray(panel).view()
                panel.flags.writeable = False  # one compiled form serves read-only input too
                own = np.ascontiguousarray(standard[:, rows]) if by_row else standard
                kernels.dense.multiply(panel, own, by_row, strips, image[rows], backs, tile, staged)
            return backs

        backs = _total(source._over_panels(task, width))
        return backs.swapaxes(0, 1).reshape(length, -1)[:, :width]

    def _for_kernel(self) -> tuple[DenseMatrix, Array, bool]:
        """The cells to give it, the shifts and factors that it is to apply, and whether by row.

        It centres a few rows while it fetches the next, which a converted panel cannot.
        """
        stored = DenseMatrix(self.array, self.dtype)
        parts = [part for part in (self.shift, self.scale) if part is not None]
        by_row = any(part.strides[0] for part in parts)
        if parts and stored.as_stored:
            line = np.s_[:, 0] if by_row else np.s_[0]
            standard = np.empty((2, self.shape[not by_row]), self.dtype)
            standard[0] = 0 if self.shift is None else self.shift[line]
            with np.errstate(over="ignore"):
                standard[1] = 1 if self.scale is None else 1 / self.scale[line]
            if np.isfinite(standard).all():
                return stored, standard, by_row
        return self, np.empty((0, 0), self.dtype), False

    def rmatmul(self, block: Array) -> Array:
        block = block.astype(self.dtype, copy=False).conj()
        parts: list[Any] = self._over_panels(
            lambda panels: sum(block[rows].T @ panel for rows, panel in panels), block.shape[1]
        )
        return _total(parts).conj().T

    def gram_operator(self, formed: bool = False) -> Operator:
        if not formed:
            return super().gram_operator()
        parts = self._over_panels(
            lambda panels: sum(panel.conj().T @ panel for _, panel in panels), self.shape[1]
        )
        return DenseMatrix(self.xp.ascontiguousarray(_total(parts)), self.dtype)

    def column_sums(self, of: Callable[[Array], Array]) -> Array:
        """The sum of `of(cell)` down each column, in double precision."""
        if self._prefers_columns:
            runs = self._transposed()._over_panels(
                lambda panels: [column_sums(of(panel.T)) for _, panel in panels], 1
            )
            return np.concatenate([sums for run in runs for sums in run])
        parts = self._over_panels(
            lambda panels: sum(column_sums(of(panel)) for _, panel in panels), 1
        )
        return _total(parts)
