"""One pass over the entries, each of which meets a row of a dense block. A warp takes a piece.

The warp's lanes form groups. A group takes one entry at a time, and each of its lanes holds a few
packs of that entry's block row. Below, bₚ is block[columns[p]], and x the piece's row of `points`.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import cuda

from rankfill.backends.cuda.compiler import PACK_BYTES, WARP, Kernel, move, sum_lanes
from rankfill.core.protocols import Array

_THREADS = 128
# Loads that one lane has under way at a time.
_IN_FLIGHT = 4

# out = Σ valueₚ · bₚ.
GATHER = 0
# outₚ = valueₚ − x · bₚ.
SUBTRACT = 1
# out = Σ weightₚ · eₚ · bₚ and squares = Σ weightₚ · eₚ², for eₚ = valueₚ − shiftₚ − x · bₚ.
# An empty array of values, shifts or weights stands for zeros, zeros or ones.
DESCEND = 2


class Geometry(NamedTuple):
    pack: int  # numbers in one load
    lanes: int  # in a group
    packs: int  # that a lane holds

    @classmethod
    def of(cls, width: int, itemsize: int) -> "Geometry":
        pack = min(PACK_BYTES // itemsize, _power_of_two(width))
        count = -(-width // pack)
        lanes = min(_power_of_two(count if count <= 4 else -(-count // 2)), WARP)
        return cls(pack, lanes, _power_of_two(-(-count // lanes)))


def _power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()


@cache
def row_pass(mode: int, dtype: np.dtype[Any], geometry: Geometry) -> Kernel:
    real, (pack, lanes, packs) = dtype.type, geometry
    groups, held, turns = WARP // lanes, pack * packs, max(_IN_FLIGHT // packs, 1)
    fetched = turns * held

    def over_entries(
        pieces: Array,
        columns: Array,
        values: Array,
        weights: Array,
        shift: Array,
        block: Array,
        width: int,
        points: Array,
        out: Array,
        squares: Array,
    ) -> None:
        piece = 4 * (cuda.blockIdx.x * (_THREADS // WARP) + cuda.threadIdx.x // WARP)
        if piece >= len(pieces):
            return
        first, last = pieces[piece], pieces[piece + 1]
        row, slot = pieces[piece + 2], pieces[piece + 3]
        group, own = cuda.threadIdx.x % WARP // lanes, cuda.threadIdx.x % lanes * pack
        point = cuda.local.array(held, real, alignment=16)
        total = cuda.local.array(held, real, alignment=16)
        gathered = cuda.local.array(fetched, real, alignment=16)
        errors = cuda.local.array(turns, real)
        factors = cuda.local.array(turns, real)
        for k in range(held):
            point[k] = total[k] = 0
        for k in range(fetched):
            gathered[k] = 0
        for k in range(packs):
            if mode != GATHER and own + k * lanes * pack < width:
                move(points, row * width + own + k * lanes * pack, point, k * pack, pack)

        square = real(0)
        for base in range(first, last, turns * groups):
            # Past the end a group reads the last entry again, so that no load waits on a branch.
            for turn in range(turns):
                position = np.uint64(min(base + turn * groups + group, last - 1))
                column = columns[position]
                errors[turn] = values[position] if mode != DESCEND or len(values) else real(0)
                if mode == DESCEND:
                    errors[turn] -= shift[column] if len(shift) else real(0)
                    factors[turn] = weights[position] if len(weights) else real(1)
                for k in range(packs):
                    if own + k * lanes * pack < width:
                        start = np.int64(column) * width + own + k * lanes * pack
                        move(block, start, gathered, turn * held + k * pack, pack)
            for turn in range(turns):
                entry, error = base + turn * groups + group, errors[turn]
                if mode != GATHER:
                    dot = real(0)
                    for k in range(held):
                        dot += point[k] * gathered[turn * held + k]
                    error -= sum_lanes(dot, 1, lanes)
                if mode == SUBTRACT:
                    if entry < last and own == 0:
                        out[np.uint64(entry)] = error
                    continue
                factor = error * factors[turn] if mode == DESCEND else error
                factor = factor if entry < last else real(0)
                square += factor * error
                for k in range(held):
                    total[k] += factor * gathered[turn * held + k]

        if mode == SUBTRACT:
            return
        for k in range(held):
            total[k] = sum_lanes(total[k], lanes, WARP)
        for k in range(packs):
            if group == 0 and own + k * lanes * pack < width:
                move(total, k * pack, out, slot * width + own + k * lanes * pack, pack)
        if mode == DESCEND:
            square = sum_lanes(square, lanes, WARP)
            if group == 0 and own == 0:
                squares[slot] = square

    return Kernel(over_entries, _THREADS, mode, real.__name__, *geometry)


def _fold(long_rows: Array, spares: Array, width: int, sums: Array) -> None:
    """Add to a long row's sums those of its further pieces, in a fixed order. A warp takes one."""
    item, lane = cuda.grid(1) // WARP, cuda.threadIdx.x % WARP
    if item >= len(long_rows) * width:
        return
    row, column = long_rows[item // width], item % width
    total = 0.0
    for slot in range(spares[row] + lane, spares[row + 1], WARP):
        total += sums[slot * width + column]
    total = sum_lanes(total, 1, WARP)
    if lane == 0:
        sums[row * width + column] += total


fold = Kernel(_fold, _THREADS)
