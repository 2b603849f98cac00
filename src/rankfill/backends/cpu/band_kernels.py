"""Kernels for a sparse matrix in bands of 2^bits rows.

An entry's cell is one word: its column, shifted left by `bits`, and then its row within the band.
"""

from typing import Any

import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic

from rankfill.backends.cpu.compiler import inlined, kernel
from rankfill.backends.cpu.simd import Panel, for_each_panel, index, operation, prefetch
from rankfill.core.protocols import Array

# Entries that follow each other often share a row or a column, and would wait for each other's
# sums. So a band is walked in several places at once.
_STREAMS = 4


def _accumulate(to_columns: bool) -> Any:
    """by_row[row] += value · by_column[column] for each entry, or the other way round."""

    def emit(builder: Any, values: Any, cells: Any, bits: Any, by_row: Any, by_column: Any) -> None:
        mask = builder.sub(builder.shl(index(1), bits), index(1))
        share = builder.udiv(values.nitems, index(_STREAMS))

        def body(panel: Panel) -> None:
            def add(position: Any) -> None:
                cell, value = (
                    builder.load(builder.gep(a.data, [position])) for a in (cells, values)
                )
                cell, width = builder.zext(cell, mask.type), index(panel.vector.count)
                row = builder.gep(by_row.data, [builder.mul(builder.and_(cell, mask), width)])
                col = builder.gep(by_column.data, [builder.mul(builder.lshr(cell, bits), width)])
                source, target = (row, col) if to_columns else (col, row)
                panel.store(
                    panel.add_multiple(panel.load(target), value, panel.load(source)), target
                )

            with cgutils.for_range(builder, share) as loop:
                # Memory stays busy if each direction asks for half of the next band.
                ahead = builder.mul(loop.index, index(_STREAMS // 2))
                ahead = builder.add(ahead, builder.mul(share, index(_STREAMS + 2 * to_columns)))
                for array in (cells, values):
                    prefetch(builder, builder.gep(array.data, [ahead]), level=2)
                for stream in range(_STREAMS):
                    add(builder.add(loop.index, builder.mul(share, index(stream))))
            done = builder.mul(share, index(_STREAMS))
            with cgutils.for_range_slice(builder, done, values.nitems, index(1)) as (position, _):
                add(position)

        width = builder.extract_value(by_row.shape, 1)
        for_each_panel(builder, values.data.type.pointee, width, body, most_lines=1)

    def typed(_: Any, values: Any, cells: Any, bits: Any, by_row: Any, by_column: Any) -> Any:
        return operation(emit, values, cells, bits, by_row, by_column)

    return intrinsic(typed)


_add_to_rows, _add_to_columns = _accumulate(to_columns=False), _accumulate(to_columns=True)


@kernel
def multiply(
    starts: Array,
    cells: Array,
    values: Array,
    bits: int,
    first: int,
    last: int,
    block: Array,
    image: Array,
    left: int,
    back: Array,
    band: Array,
) -> None:
    """image = S block, then back += Sᵀ image, over bands first to last − 1.

    An empty `block` or `back` skips its half, and an empty `image` is not written. The columns
    of `image` from `left` on are used. `band` is scratch space, as wide as `block` and `back`.
    """
    width = min(band.shape[1], image.shape[1] - left)
    for number in range(first, last):
        entries = slice(starts[number], starts[number + 1])
        rows = image[number << bits : (number + 1) << bits]
        if len(block):
            for position in range(band.size):
                band.flat[position] = 0
            _add_to_rows(values[entries], cells[entries], bits, band, block)
        for row in range(len(rows)):
            outer, inner = rows[row, left:], band[row]
            source, target = (inner, outer) if len(block) else (outer, inner)
            for column in range(width):
                target[column] = source[column]
        if len(back):
            _add_to_columns(values[entries], cells[entries], bits, band, back)


@inlined
def _find_cursors(keys: Array, shift: int, first: int, cursors: Array) -> None:
    """Where each group of 2^shift keys starts, once they are sorted."""
    for group in range(len(cursors)):
        cursors[group] = 0
    for position in range(len(keys)):
        cursors[keys[position] >> np.uint32(shift)] += 1
    for group in range(len(cursors)):
        first, cursors[group] = first + cursors[group], first


@kernel
def sort_into_bands(
    starts: Array,
    columns: Array,
    values: Array,
    first: int,
    last: int,
    bits: int,
    shift: int,
    transposed: bool,
    cursors: Array,
    cells: Array,
    moved: Array,
) -> None:
    """Sort the entries of rows first to last − 1 by column >> shift. `cursors` gets their ends.

    The rows are one band, or with `transposed` they are all the columns of the banded matrix.
    """
    _find_cursors(columns[starts[first] : starts[last]], shift, starts[first], cursors)
    mask = (1 << bits) - 1
    for row in range(first, last):
        for position in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            column = columns[position]
            group = column >> np.uint32(shift)
            place = np.uint64(cursors[group])
            cursors[group] += 1
            cells[place] = (
                (row << bits | column & mask) if transposed else (column << bits | row & mask)
            )
            moved[place] = values[position]
