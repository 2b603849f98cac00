"""Kernels for a sparse matrix in bands of 2^bits rows.

An entry's cell is one word: its column, shifted left by `bits`, and then its row within the band.
The entries of one column go in runs of up to four, which reach that column's row of a block once.
A band holds its runs of four first, then those of three, two and one, each in order of column.
"""

from typing import Any

import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic

from rankfill.backends.cpu.kernels.compiler import kernel
from rankfill.backends.cpu.kernels.simd import Panel, for_each_panel, index, operation, prefetch
from rankfill.core.protocols import Array

LONGEST_RUN = 4
# Several columns are padded to this, or to a line. Each width takes time to compile.
LEAST_BYTES = 32
# Runs that follow each other often share a column, and would wait for each other's sums. So a
# band is walked in several places at once.
_STREAMS = 2
# A run asks for the column of the run this far ahead. So `cells` must have spare words at its end.
_RUNS_AHEAD = 32
SPARE_CELLS = _RUNS_AHEAD * LONGEST_RUN


def _accumulate(to_columns: bool) -> Any:
    """by_row[row] += value · by_column[column] for each entry, or the other way round."""

    def emit(
        builder: Any, bounds: Any, values: Any, cells: Any, bits: Any, by_row: Any, by_column: Any
    ) -> None:
        mask = builder.sub(builder.shl(index(1), bits), index(1))

        def item(array: Any, position: Any) -> Any:
            return builder.load(builder.gep(array.data, [position]))

        def add_run(panel: Panel, first: Any, length: int) -> None:
            def row_of(block: Any, row: Any) -> Any:
                return builder.gep(block.data, [builder.mul(row, index(panel.vector.count))])

            places = [builder.add(first, index(k)) for k in (*range(length), _RUNS_AHEAD * length)]
            *words, later = (builder.zext(item(cells, place), mask.type) for place in places)
            prefetch(builder, row_of(by_column, builder.lshr(later, bits)))
            rows = [row_of(by_row, builder.and_(word, mask)) for word in words]
            column = row_of(by_column, builder.lshr(words[0], bits))
            held = panel.load(column)
            for row, value in zip(rows, [item(values, at) for at in places[:-1]], strict=True):
                if to_columns:
                    held = panel.add_multiple(held, value, panel.load(row))
                else:
                    panel.store(panel.add_multiple(panel.load(row), value, held), row)
            if to_columns:
                panel.store(held, column)

        def add_runs(panel: Panel, first: Any, last: Any, length: int) -> None:
            size = builder.sub(last, first)
            share = builder.mul(builder.udiv(size, index(_STREAMS * length)), index(length))
            # Memory stays busy if each direction asks for half of the next band.
            band = builder.sub(item(bounds, index(LONGEST_RUN)), item(bounds, index(0)))
            ahead = builder.add(band, builder.mul(share, index(int(to_columns))))
            end, step = builder.add(first, share), index(length)
            with cgutils.for_range_slice(builder, first, end, step) as (position, _):
                for array in (cells, values):
                    prefetch(builder, builder.gep(array.data, [builder.add(position, ahead)]), 2)
                for stream in range(_STREAMS):
                    add_run(panel, builder.add(position, builder.mul(share, index(stream))), length)
            done = builder.add(first, builder.mul(share, index(_STREAMS)))
            with builder.if_then(builder.icmp_signed("<", done, last)):
                add_run(panel, done, length)

        def body(panel: Panel) -> None:
            for part in range(LONGEST_RUN):
                first, last = item(bounds, index(part)), item(bounds, index(part + 1))
                add_runs(panel, first, last, LONGEST_RUN - part)

        width = builder.extract_value(by_row.shape, 1)
        for_each_panel(builder, values.data.type.pointee, width, body, 1, LEAST_BYTES)

    def typed(
        _: Any, bounds: Any, values: Any, cells: Any, bits: Any, by_row: Any, by_column: Any
    ) -> Any:
        return operation(emit, bounds, values, cells, bits, by_row, by_column)

    return intrinsic(typed)


_add_to_rows, _add_to_columns = _accumulate(to_columns=False), _accumulate(to_columns=True)


@kernel
def multiply(
    bounds: Array,
    cells: Array,
    values: Array,
    bits: int,
    first: int,
    last: int,
    block: Array,
    image: Array,
    back: Array,
    band: Array,
) -> None:
    """image = S block, then back += Sᵀ image, over bands first to last − 1.

    An empty `block` or `back` skips its half, and an empty `image` is not written. `image` is held
    transposed. `band` is scratch space, as wide as `block` and `back`.
    """
    for number in range(first, last):
        if len(block):
            for position in range(band.size):
                band.flat[position] = 0
            _add_to_rows(bounds[number], values, cells, bits, band, block)
        for column in range(len(image)):
            part = image[column, number << bits : (number + 1) << bits]
            for row in range(len(part)):
                if len(block):
                    part[row] = band[row, column]
                else:
                    band[row, column] = part[row]
        if len(back):
            _add_to_columns(bounds[number], values, cells, bits, band, back)


@kernel
def deal_into_bands(
    starts: Array,
    columns: Array,
    values: Array,
    first: int,
    last: int,
    bits: int,
    transposed: bool,
    cursors: Array,
    cells: Array,
    moved: Array,
) -> None:
    """Move rows first to last − 1, each entry to its band's cursor."""
    mask = (1 << bits) - 1
    for line in range(first, last):
        for position in range(np.uint64(starts[line]), np.uint64(starts[line + 1])):
            # Adding zero makes an unsigned word an int64.
            row, column, place = line, columns[position] + 0, np.uint64(position)
            if transposed:
                row, column, band = column, row, np.uint64(column >> bits)
                place = np.uint64(cursors[band])
                cursors[band] += 1
            cells[place], moved[place] = column << bits | row & mask, values[position]


@kernel
def sort_into_runs(
    given_cells: Array,
    given_values: Array,
    bits: int,
    plan: Array,
    bounds: Array,
    cells: Array,
    values: Array,
) -> None:
    """Sort one band. `bounds` gets where each length of run ends. `plan` is scratch space.

    For each column it holds the next place, the end of the longest runs, and the place of the rest.
    """
    for column in range(len(plan)):
        plan[column, 0] = 0
    for position in range(len(cells)):
        plan[given_cells[position] >> np.uint32(bits), 0] += 1
    threes = twos = ones = 0
    for column in range(len(plan)):
        rest = plan[column, 0] & 3
        threes, twos, ones = threes + 3 * (rest == 3), twos + 2 * (rest == 2), ones + (rest == 1)
    ones = len(cells) - ones
    twos = ones - twos
    threes, fours = twos - threes, 0
    for column in range(len(plan)):
        count = plan[column, 0] + 0
        rest = count & 3
        later = threes * (rest == 3) + twos * (rest == 2) + ones * (rest == 1)
        threes, twos, ones = threes + 3 * (rest == 3), twos + 2 * (rest == 2), ones + (rest == 1)
        plan[column, 0] = fours if count > rest else later
        fours += count - rest
        plan[column, 1], plan[column, 2] = fours, later
    bounds[1], bounds[2], bounds[3] = bounds[0] + fours, bounds[0] + threes, bounds[0] + twos
    for position in range(len(cells)):
        column = given_cells[position] >> np.uint32(bits)
        place, after = plan[column, 0], plan[column, 0] + np.uint32(1)
        plan[column, 0] = plan[column, 2] if after == plan[column, 1] else after
        cells[place], values[place] = given_cells[position], given_values[position]
