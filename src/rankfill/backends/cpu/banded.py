"""A sparse matrix rearranged for many products with thin blocks.

Compressed rows pay a mispredicted branch a row, and a cache miss an entry. Here a band of rows
stays in the cache while its entries sweep across the columns, with no branch at all.
"""

import numpy as np

from rankfill.backends.cpu import kernels
from rankfill.backends.cpu.aligned import LINE_BYTES, aligned_full, pack
from rankfill.backends.cpu.fused import Fused
from rankfill.backends.cpu.layout import Layout
from rankfill.core import threads
from rankfill.core.protocols import Array

_LEAST_BITS, _MOST_BITS = 9, 13
_ENTRY_COST = 6


def _spare_bits(cols: int) -> int:
    """What a column leaves of a cell's word."""
    return 32 - (cols - 1).bit_length()


def suits_bands(layout: Layout, transposed: bool) -> bool:
    """Whether a band that fits the cache, and a cell's word, meets each column about once."""
    rows, cols = layout.shape[::-1] if transposed else layout.shape
    return rows * cols <= layout.count << min(_MOST_BITS, _spare_bits(cols) + 2)


def _row_bits(rows: int, cols: int, count: int) -> int:
    """Enough rows to meet each column twice or more, and enough bands to share among threads."""
    wanted = min(max((2 * rows * cols // max(count, 1)).bit_length(), _LEAST_BITS), _MOST_BITS)
    parts = threads.parts_for(2 * _ENTRY_COST * count)
    return min(wanted, (rows // (16 * parts - 15)).bit_length(), _spare_bits(cols))


class BandedMatrix(Fused):
    def __init__(self, layout: Layout, values: Array, transposed: bool) -> None:
        self.shape, self.dtype = layout.shape[::-1] if transposed else layout.shape, values.dtype
        self.cost, self.free_width = 2 * layout.count, kernels.bands.LEAST_BYTES // values.itemsize
        (rows, cols), count = self.shape, layout.count
        self.bits = bits = _row_bits(rows, cols, count)
        self.cells = np.empty(count + kernels.bands.SPARE_CELLS, np.uint32)
        self.cells[count:], self.values = 0, np.empty_like(values)

        def deal(first: int, last: int, cursors: Array) -> None:
            source, target = (layout.starts, layout.columns, values), (self.cells, self.values)
            kernels.bands.deal_into_bands(*source, first, last, bits, transposed, cursors, *target)

        def sort(first: int, last: int) -> None:
            plan = np.empty((cols, 3), np.uint32)
            for band in range(first, last):
                if not transposed:
                    deal(band << bits, min((band + 1) << bits, rows), self.starts)
                own = slice(*self.starts[band : band + 2])
                cells, values = self.cells[own], self.values[own]
                kernels.bands.sort_into_runs(
                    cells.copy(), values.copy(), bits, plan, self.bounds[band], cells, values
                )

        if transposed:
            self.starts = layout.over_groups_of_columns(deal, bits)
        else:
            self.starts = np.append(layout.starts[: -1 : 1 << bits], count)
        self.bounds = np.repeat(self.starts[:-1, None], kernels.bands.LONGEST_RUN + 1, axis=1)
        self.bounds[:, -1] = self.starts[1:]
        threads.over_runs(sort, self.starts, 2 * _ENTRY_COST)

    def _multiply(
        self, block: Array, *, forward: bool, backward: bool, keep_image: bool = True
    ) -> tuple[Array, Array]:
        (rows, cols), width, dtype = self.shape, block.shape[1], self.dtype
        if forward:
            image = np.empty((width, rows * keep_image), dtype)
        else:
            image = np.require(block.T, dtype, ["C", "W"])
        lanes = LINE_BYTES // dtype.itemsize

        def strip(left: int) -> Array:
            source = pack(
                block[: cols * forward, left : left + lanes], dtype, kernels.bands.LEAST_BYTES
            )
            total = self._multiply_strip(source, image[left : left + lanes], backward)
            return total[:, : width - left]

        if 0 < width <= lanes:
            return image.T, strip(0)
        back = np.empty((cols * backward, width), dtype)
        for left in range(0, width, lanes):
            back[:, left : left + lanes] = strip(left)
        return image.T, back

    def _multiply_strip(self, source: Array, image: Array, backward: bool) -> Array:
        """For as many columns as fill one cache line."""
        entries, width = (self.bounds, self.cells, self.values, self.bits), source.shape[1]

        def task(first: int, last: int) -> Array:
            back = aligned_full(self.shape[1] * backward, width, self.dtype, 0)
            band = aligned_full(1 << self.bits, width, self.dtype, 0)
            kernels.bands.multiply(*entries, first, last, source, image, back, band)
            return back

        total, *others = threads.over_runs(task, self.starts, _ENTRY_COST * (1 + backward))
        for other in others:
            total += other
        return total
