"""A dense matrix times a thin block, and back, in one pass over the matrix.

A row of the block is one cache line, which each cell of the matrix multiplies whole. So the
matrix needs no alignment, and no sum runs across the lanes of a register.
"""

from collections.abc import Callable
from typing import Any

from numba.core import cgutils
from numba.extending import intrinsic

from rankfill.backends.cpu.aligned import LINE_BYTES
from rankfill.backends.cpu.kernels.compiler import inlined, kernel
from rankfill.backends.cpu.kernels.simd import Panel, for_each_panel, index, operation, prefetch
from rankfill.backends.cpu.kernels.tile_ops import TILE_ROWS
from rankfill.core.protocols import Array

# So many rows of a block stay in the cache while all of a basis passes over them.
_PIECE = 1024


class _Tile:
    """The code that reaches some rows of the matrix, the last repeated to make up TILE_ROWS."""

    def __init__(self, line: Panel, rows: Any, origin: Any, first: Any, block: Any) -> None:
        """As many columns from `first` on as `block` has rows. `rows` is `origin`, or a copy."""
        self.line, self.builder = line, (builder := line.builder)
        height, self.stride = cgutils.unpack_tuple(builder, rows.shape)
        self.length, last = builder.extract_value(block.shape, 0), builder.sub(height, index(1))
        corner, self.rows = builder.gep(rows.data, [first]), []
        for k in map(index, range(TILE_ROWS)):
            row = builder.select(builder.icmp_signed("<", k, last), k, last)
            self.rows.append(builder.gep(corner, [builder.mul(row, self.stride)]))
        self.next_tile = builder.gep(origin.data, [builder.add(first, rows.nitems)])

    def cells(self, column: Any) -> list[Any]:
        return [self.builder.load(self.builder.gep(row, [column])) for row in self.rows]

    def row_of(self, block: Any, position: Any) -> Any:
        offset = self.builder.mul(position, index(self.line.vector.count))
        return self.builder.gep(block.data, [offset])

    def fetch_ahead(self, column: Any, half: int | None) -> None:
        """Memory stays busy during the arithmetic, if two passes each ask for half of the next
        tile, or one for all of it."""
        builder = self.builder
        if half is None:
            row = builder.and_(column, index(TILE_ROWS - 1))
            offset = builder.add(builder.mul(row, self.stride), column)
        else:
            step = builder.add(column, builder.mul(self.length, index(half)))
            offset = builder.mul(step, index(TILE_ROWS // 2))
        prefetch(builder, builder.gep(self.next_tile, [offset]), level=2)


def _emit_product(tile: _Tile, block: Any, image: Any, half: int | None) -> None:
    """image = rows block."""
    builder, line = tile.builder, tile.line
    sums = [cgutils.alloca_once_value(builder, line.vector(None)) for _ in tile.rows]
    with cgutils.for_range(builder, tile.length) as loop:
        tile.fetch_ahead(loop.index, half)
        across = line.load(tile.row_of(block, loop.index))
        for cell, total in zip(tile.cells(loop.index), sums, strict=True):
            builder.store(*line.add_multiple([builder.load(total)], cell, across), total)
    for k, total in enumerate(sums):
        line.store([builder.load(total)], tile.row_of(image, index(k)))


def _emit_transposed(tile: _Tile, block: Any, image: Any, half: int | None) -> None:
    """block += rowsᵀ image."""
    builder, line = tile.builder, tile.line
    held = [line.load(tile.row_of(image, index(k))) for k in range(TILE_ROWS)]
    with cgutils.for_range(builder, tile.length) as loop:
        tile.fetch_ahead(loop.index, half)
        target = tile.row_of(block, loop.index)
        total = line.load(target)
        for cell, vector in zip(tile.cells(loop.index), held, strict=True):
            total = line.add_multiple(total, cell, vector)
        line.store(total, target)


def _on_tile(emit_loop: Callable[..., None], half: int | None) -> Any:
    """With `half`, it takes whole rows and a block one line wide. Otherwise half a line will do."""

    def emit(builder: Any, rows: Any, origin: Any, first: Any, block: Any, image: Any) -> None:
        def body(line: Panel) -> None:
            emit_loop(_Tile(line, rows, origin, first, block), block, image, half)

        scalar, width = rows.data.type.pointee, builder.extract_value(block.shape, 1)
        if half is None:
            for_each_panel(builder, scalar, width, body, 1, LINE_BYTES // 2)
        else:
            body(Panel.line(builder, scalar))

    def typed(_: Any, rows: Any, origin: Any, first: Any, block: Any, image: Any) -> Any:
        return operation(emit, rows, origin, first, block, image)

    return intrinsic(typed)


multiply_tile, add_transposed_tile = _on_tile(_emit_product, 0), _on_tile(_emit_transposed, 1)
multiply_piece, add_transposed_piece = (
    _on_tile(emit_loop, None) for emit_loop in (_emit_product, _emit_transposed)
)


@inlined
def _stage(rows: Array, top: int, standard: Array, by_row: bool, staged: Array) -> None:
    shifts, factors = standard[0], standard[1]
    for row in range(len(rows)):
        source, target = rows[row], staged[row]
        if by_row:
            shift, factor = shifts[top + row], factors[top + row]
            for column in range(len(target)):
                target[column] = (source[column] - shift) * factor
        else:
            for column in range(len(target)):
                target[column] = (source[column] - shifts[column]) * factors[column]


@kernel
def multiply(
    panel: Array,
    standard: Array,
    by_row: bool,
    strips: Array,
    image: Array,
    backs: Array,
    tile: Array,
    staged: Array,
) -> None:
    """image = panel block, then back += panelᵀ image unless `backs` is empty.

    Unless `standard` is empty, a cell counts as (cell − standard[0]) · standard[1], at its row or
    its column. The block and `back` come as strips, each one line wide. The rest is scratch space.
    """
    lanes = tile.shape[1]
    for top in range(0, len(panel), TILE_ROWS):
        rows = origin = panel[top : top + TILE_ROWS]
        if len(standard):
            _stage(origin, top, standard, by_row, staged)
            rows = staged[: len(origin)]
        for strip in range(len(strips)):
            multiply_tile(rows, origin, 0, strips[strip], tile)
            for row in range(len(rows)):
                target = image[top + row, strip * lanes : (strip + 1) * lanes]
                for column in range(len(target)):
                    target[column] = tile[row, column]
            for row in range(len(rows), TILE_ROWS):
                for column in range(lanes):
                    tile[row, column] = 0
            if len(backs):
                add_transposed_tile(rows, origin, 0, backs[strip], tile)


@kernel
def over_basis(
    vectors: Array, first: int, last: int, block: Array, weights: Array, tile: Array, add: bool
) -> None:
    """block += vectorsᵀ weights if `add`, or else weights += vectors block, over some rows.

    `weights` has spare rows up to a whole tile. `tile` is scratch space.
    """
    for start in range(first, last, _PIECE):
        piece = block[start : min(start + _PIECE, last)]
        for top in range(0, len(vectors), TILE_ROWS):
            rows, own = vectors[top : top + TILE_ROWS], weights[top : top + TILE_ROWS]
            if add:
                add_transposed_piece(rows, rows, start, piece, own)
            else:
                multiply_piece(rows, rows, start, piece, tile)
                for position in range(len(rows) * tile.shape[1]):
                    own.flat[position] += tile.flat[position]
