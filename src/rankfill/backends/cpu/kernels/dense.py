"""A dense matrix times a thin block, and back, in one pass over the matrix.

A row of the block is one cache line, which each cell of the matrix multiplies whole. So the
matrix needs no alignment, and no sum runs across the lanes of a register.
"""

from typing import Any

from numba.core import cgutils
from numba.extending import intrinsic

from rankfill.backends.cpu.kernels.compiler import kernel
from rankfill.backends.cpu.kernels.simd import Panel, index, operation, prefetch
from rankfill.backends.cpu.kernels.tile_ops import TILE_ROWS
from rankfill.core.protocols import Array


class _Tile:
    """The code that reaches some rows of the matrix, the last repeated to make up TILE_ROWS."""

    def __init__(self, builder: Any, rows: Any) -> None:
        self.builder, self.line = builder, Panel.line(builder, rows.data.type.pointee)
        height, self.length = cgutils.unpack_tuple(builder, rows.shape)
        last = builder.sub(height, index(1))
        self.rows = []
        for k in map(index, range(TILE_ROWS)):
            row = builder.select(builder.icmp_signed("<", k, last), k, last)
            self.rows.append(builder.gep(rows.data, [builder.mul(row, self.length)]))
        self.next_tile = builder.gep(rows.data, [rows.nitems])

    def cells(self, column: Any) -> list[Any]:
        return [self.builder.load(self.builder.gep(row, [column])) for row in self.rows]

    def row_of(self, block: Any, position: Any) -> Any:
        offset = self.builder.mul(position, index(self.line.vector.count))
        return self.builder.gep(block.data, [offset])

    def fetch_ahead(self, column: Any, half: int) -> None:
        """Memory stays busy during the arithmetic, if each pass asks for half of the next tile."""
        step = self.builder.add(column, self.builder.mul(self.length, index(half)))
        offset = self.builder.mul(step, index(TILE_ROWS // 2))
        prefetch(self.builder, self.builder.gep(self.next_tile, [offset]), level=2)


def _multiply_tile(_: Any, rows: Any, block: Any, image: Any) -> Any:
    """image = rows block."""

    def emit(builder: Any, rows: Any, block: Any, image: Any) -> None:
        tile = _Tile(builder, rows)
        line = tile.line
        sums = [cgutils.alloca_once_value(builder, line.vector(None)) for _ in tile.rows]
        with cgutils.for_range(builder, tile.length) as loop:
            tile.fetch_ahead(loop.index, 0)
            across = line.load(tile.row_of(block, loop.index))
            for cell, total in zip(tile.cells(loop.index), sums, strict=True):
                builder.store(*line.add_multiple([builder.load(total)], cell, across), total)
        for k, total in enumerate(sums):
            line.store([builder.load(total)], tile.row_of(image, index(k)))

    return operation(emit, rows, block, image)


def _add_transposed_tile(_: Any, rows: Any, image: Any, back: Any) -> Any:
    """back += rowsᵀ image."""

    def emit(builder: Any, rows: Any, image: Any, back: Any) -> None:
        tile = _Tile(builder, rows)
        line = tile.line
        held = [line.load(tile.row_of(image, index(k))) for k in range(TILE_ROWS)]
        with cgutils.for_range(builder, tile.length) as loop:
            tile.fetch_ahead(loop.index, 1)
            target = tile.row_of(back, loop.index)
            total = line.load(target)
            for cell, vector in zip(tile.cells(loop.index), held, strict=True):
                total = line.add_multiple(total, cell, vector)
            line.store(total, target)

    return operation(emit, rows, image, back)


multiply_tile, add_transposed_tile = intrinsic(_multiply_tile), intrinsic(_add_transposed_tile)


@kernel
def multiply(panel: Array, strips: Array, image: Array, backs: Array, tile: Array) -> None:
    """image = panel block, then back += panelᵀ image unless `backs` is empty.

    The block and `back` come as strips, each one line wide. `tile` is scratch space.
    """
    lanes = tile.shape[1]
    for top in range(0, len(panel), TILE_ROWS):
        rows = panel[top : top + TILE_ROWS]
        for strip in range(len(strips)):
            multiply_tile(rows, strips[strip], tile)
            for row in range(len(rows)):
                target = image[top + row, strip * lanes : (strip + 1) * lanes]
                for column in range(len(target)):
                    target[column] = tile[row, column]
            for row in range(len(rows), TILE_ROWS):
                for column in range(lanes):
                    tile[row, column] = 0
            if len(backs):
                add_transposed_tile(rows, tile, backs[strip])
