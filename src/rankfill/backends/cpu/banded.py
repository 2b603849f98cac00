"""A sparse matrix rearranged for many products with thin blocks.

Compressed rows pay a mispredicted branch a row, and a cache miss an entry. Here a band of rows
stays in the first-level cache while its entries sweep across the columns, with no branch at all.
"""

import numpy as np

from rankfill.backends.cpu import band_kernels
from rankfill.backends.cpu.fused import Fused
from rankfill.backends.cpu.layout import Layout
from rankfill.backends.cpu.simd import LINE_BYTES, aligned_full, pack
from rankfill.core import threads
from rankfill.core.protocols import Array

_LEAST_BITS, _MOST_BITS = 9, 13
# Within a band, the entries are in order of their column over 2^this, at the least.
_GROUP_BITS = 6
_ENTRY_COST = 6


def suits_bands(layout: Layout) -> bool:
    """Whether a band that fits the cache meets each column about once, and a cell fits its word."""
    rows, cols = layout.shape
    return rows * cols <= layout.count << _MOST_BITS and max(rows, cols) <= 2**26


def _row_bits(rows: int, cols: int, count: int) -> int:
    """Enough rows to meet each column about once, and enough bands to share among threads."""
    wanted = min(max((rows * cols // max(count, 1)).bit_length(), _LEAST_BITS), _MOST_BITS)
    return min(wanted, (rows // 128).bit_length(), 32 - (cols - 1).bit_length())


class BandedMatrix(Fused):
    def __init__(self, layout: Layout, values: Array, transposed: bool) -> None:
        self.shape, self.dtype = layout.shape[::-1] if transposed else layout.shape, values.dtype
        self.cost, self.free_width = 2 * layout.count, 32 // values.itemsize
        (rows, cols), count = self.shape, layout.count
        self.bits = bits = _row_bits(rows, cols, count)
        self.cells, self.values = np.empty(count, np.uint32), np.empty_like(values)
        self.starts = np.append(layout.starts[: -1 : 1 << bits], count)

        def sort(first: int, last: int, shift: int, cursors: Array) -> None:
            source, target = (layout.starts, layout.columns, values), (self.cells, self.values)
            band_kernels.sort_into_bands(
                *source, first, last, bits, shift, transposed, cursors, *target
            )

        def sort_bands(first: int, last: int) -> None:
            shift = max(_GROUP_BITS, (cols >> 10).bit_length())
            cursors = np.empty((cols >> shift) + 1, np.int64)
            for top in range(first << bits, last << bits, 1 << bits):
                sort(top, min(top + (1 << bits), rows), shift, cursors)

        if transposed:
            self.starts = np.zeros(((rows - 1) >> bits) + 2, np.int64)
            sort(0, cols, bits, self.starts[1:])
        else:
            threads.over_runs(sort_bands, self.starts, 2 * _ENTRY_COST)

    def _multiply(
        self, block: Array, *, forward: bool, backward: bool, keep_image: bool = True
    ) -> tuple[Array, Array]:
        (rows, cols), width, dtype = self.shape, block.shape[1], self.dtype
        if forward:
            image = np.empty((rows * keep_image, width), dtype)
        else:
            image = np.require(block, dtype, ["C", "W"])
        back, lanes = np.empty((cols * backward, width), dtype), LINE_BYTES // dtype.itemsize
        for left in range(0, width, lanes):
            source = pack(block[: cols * forward, left : left + lanes], dtype)
            target = back[:, left : left + lanes]
            total = self._multiply_strip(source, image, left, backward)
            target[:] = total[:, : target.shape[1]]
        return image, back

    def _multiply_strip(self, source: Array, image: Array, left: int, backward: bool) -> Array:
        """For as many columns as fill one cache line."""
        entries, width = (self.starts, self.cells, self.values, self.bits), source.shape[1]

        def task(first: int, last: int) -> Array:
            back = aligned_full(self.shape[1] * backward, width, self.dtype, 0)
            band = aligned_full(1 << self.bits, width, self.dtype, 0)
            band_kernels.multiply(*entries, first, last, source, image, left, back, band)
            return back

        total, *others = threads.over_runs(task, self.starts, _ENTRY_COST * (1 + backward))
        for other in others:
            total += other
        return total
