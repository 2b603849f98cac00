"""One pass over the entries, each of which meets a row of a dense block. A warp takes a piece.

The warp's lanes form groups. Each lane reads an entry, and hands it round its group in turn. Each
lane then holds a few packs of its block row. Below, bₚ is block[columns[p]], and x the piece's
row of `points`.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import cuda

from rankfill.backends.cuda.compiler import PACK_BYTES, WARP, Kernel, from_member, move, sum_lanes
from rankfill.backends.cuda.layout import Pieces
from rankfill.core.protocols import Array

_THREADS = 128
# Loads that one lane has under way at a time.
_IN_FLIGHT = 4
_SPARES_A_LANE = 64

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
    @cache
    def of(cls, width: int, itemsize: int) -> Geometry:
        pack = min(PACK_BYTES // itemsize, _power_of_two(width))
        count = -(-width // pack)
        lanes = min(_power_of_two(count if count <= 4 else -(-count // 2)), WARP)
        return cls(pack, lanes, _power_of_two(-(-count // lanes)))


def _power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()


@cache
def row_pass(mode: int, dtype: np.dtype[Any], geometry: Geometry) -> Kernel:
    """Indices are cast to 32 bits. Numba would make them 64, which a GPU adds in two steps."""
    real, (pack, lanes, packs) = dtype.type, geometry
    groups, held, turns = WARP // lanes, pack * packs, _power_of_two(-(-_IN_FLIGHT // packs))
    # The warp reads `rounds` entries a lane, and takes them in `steps`, `turns` at a time.
    rounds = max(turns // lanes, 1)
    fetched, steps = turns * held, rounds * lanes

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
        thread = np.uint32(cuda.threadIdx.x)
        piece = 4 * (cuda.blockIdx.x * (_THREADS // WARP) + thread // WARP)
        if piece >= len(pieces):
            return
        first, count = pieces[piece], np.int32(pieces[piece + 1] - pieces[piece])
        row, slot = pieces[piece + 2], pieces[piece + 3]
        group, member = thread % WARP // lanes, thread % lanes
        own = member * pack
        point = cuda.local.array(held, real, alignment=16)
        total = cuda.local.array(held, real, alignment=16)
        gathered = cuda.local.array(fetched, real, alignment=16)
        places = cuda.local.array(rounds, np.int32)
        errors = cuda.local.array(rounds, real)
        factors = cuda.local.array(rounds, real)
        for k in range(held):
            point[k] = total[k] = 0
        for k in range(packs):
            if mode != GATHER and own + k * lanes * pack < width:
                move(points, row * width + own + k * lanes * pack, point, k * pack, pack)

        square = real(0)
        while count > 0:
            # Past the end a lane reads the last entry again, so that no load waits on a branch.
            for r in range(rounds):
                entry = np.int32(r * WARP + member * groups + group)
                position = np.uint64(first + np.uint32(min(entry, np.int32(count - 1))))
                places[r] = columns[position]
                errors[r] = values[position] if mode != DESCEND or len(values) else real(0)
                if mode == DESCEND:
                    errors[r] -= shift[np.uint32(places[r])] if len(shift) else real(0)
                factor = weights[position] if mode == DESCEND and len(weights) else real(1)
                factors[r] = factor if entry < count else real(0)
            for batch in range(steps // turns):
                if batch * turns * groups >= count:
                    continue
                for turn in range(turns):
                    r, holder = divmod(batch * turns + turn, lanes)
                    column = np.uint32(from_member(places[r], holder, lanes))
                    for k in range(packs):
                        # Past the width it reads the last pack again, which counts for nothing.
                        offset = np.uint32(min(int(own) + k * lanes * pack, width - pack))
                        start = np.int64(column) * np.uint32(width) + offset
                        move(block, start, gathered, turn * held + k * pack, pack)
                for turn in range(turns):
                    r, holder = divmod(batch * turns + turn, lanes)
                    if mode == GATHER:
                        factor = from_member(errors[r] * factors[r], holder, lanes)
                    else:
                        error = errors[r] if member == holder else real(0)
                        for k in range(held):
                            error -= point[k] * gathered[turn * held + k]
                        error = sum_lanes(error, 1, lanes)
                        if mode == SUBTRACT:
                            errors[r] = error if member == holder else errors[r]
                            continue
                        factor = error * from_member(factors[r], holder, lanes)
                        square += factor * error
                    for k in range(held):
                        total[k] += factor * gathered[turn * held + k]
            for r in range(rounds):
                if mode == SUBTRACT and factors[r]:
                    out[np.uint64(first + r * WARP + member * groups + group)] = errors[r]
            first, count = first + rounds * WARP, np.int32(count - rounds * WARP)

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


def _add_spares(long_rows: Array, spares: Array, width: int, lanes: int, sums: Array) -> None:
    """A group of `lanes` takes a cell."""
    cell, member = divmod(cuda.grid(1), lanes)
    index, column = divmod(cell, width)
    row, total = long_rows[min(index, len(long_rows) - 1)], 0.0
    for slot in range(spares[row] + member, spares[row + 1], lanes):
        total += sums[slot * width + column]
    total = sum_lanes(total, 1, lanes)
    if member == 0 and index < len(long_rows):
        sums[row * width + column] += total


_folder = Kernel(_add_spares, _THREADS)


def fold(pieces: Pieces, sums: Array) -> None:
    """Add to each long row's sums those of its further pieces, in a fixed order."""
    width, lanes = sums.shape[1], min(_power_of_two(pieces.most_spares // _SPARES_A_LANE), WARP)
    threads = len(pieces.long_rows) * width * lanes
    _folder(threads, pieces.long_rows, pieces.spares, width, lanes, sums)
