"""One ridge regression a row, solved exactly in shared memory. A block of threads takes a piece.

Each thread sums one square tile of the Gram matrix's lower triangle. The targets are the design's
last column, so the Cholesky factor has L⁻¹b as its last row, and the least loss as its last pivot.
"""

import math
from functools import cache
from typing import Any

import numpy as np
from numba import cuda

from rankfill.backends.cuda.compiler import PACK_BYTES, WARP, Kernel, move
from rankfill.core.protocols import Array

TILE = 4
TILE_CELLS = TILE * TILE
_STAGED_ENTRIES = 32
_SHARED_BYTES = 48 * 1024


def tile_count(side: int) -> int:
    return side // TILE * (side // TILE + 1) // 2


def _shared_cells(side: int) -> int:
    return max((side + 3) * (side + 1), _STAGED_ENTRIES * side)


def widest_side(itemsize: int) -> int:
    return max(s for s in range(TILE, 256, TILE) if _shared_cells(s) * itemsize <= _SHARED_BYTES)


@cache
def row_solver(dtype: np.dtype[Any], side: int) -> Kernel:
    """A piece with a spare slot leaves its sums in `spare_sums`. A row's own piece solves it."""
    tiles, pack, cells = tile_count(side), PACK_BYTES // dtype.itemsize, _shared_cells(side)
    threads, stride, packs = -(-tiles // WARP) * WARP, side + 1, side // pack
    real, rounding = dtype.type, float(np.finfo(dtype).eps)
    mean, draw, floors = side * stride, (side + 1) * stride, (side + 2) * stride

    def solve_pieces(
        pieces: Array,
        spares: Array,
        spare_sums: Array,
        columns: Array,
        values: Array,
        weights: Array,
        design: Array,
        roots: Array,
        row_weights: Array,
        prior: Array,
        means: Array,
        draws: Array,
        misfits: Array,
        previous: Array,
        excess: float,
    ) -> None:
        piece, thread, rank, rows = 4 * cuda.blockIdx.x, cuda.threadIdx.x, len(prior), len(misfits)
        if piece >= len(pieces):
            return
        first, last = pieces[piece], pieces[piece + 1]
        row, slot = pieces[piece + 2], pieces[piece + 3]
        shared = cuda.shared.array(cells, real, alignment=16)
        sums = cuda.local.array(TILE_CELLS, real, alignment=16)
        down = cuda.local.array(TILE, real, alignment=16)
        across = cuda.local.array(TILE, real, alignment=16)
        top, left = 0, min(thread, tiles - 1) * TILE
        while left > top:
            top, left = top + TILE, left - top - TILE
        for k in range(TILE_CELLS):
            sums[k] = 0

        for base in range(first, last, _STAGED_ENTRIES):
            count = min(_STAGED_ENTRIES, last - base)
            for item in range(thread, count * packs, threads):
                entry = np.uint32(item) // np.uint32(packs)
                position, own = (
                    np.uint64(base + np.int64(entry)),
                    (item - np.int64(entry) * packs) * pack,
                )
                column = columns[position]
                factor, value = roots[column], values[position]
                if len(weights):
                    factor *= math.sqrt(weights[position])
                move(design, np.int64(column) * side + own, across, 0, pack)
                for k in range(pack):
                    across[k] = factor * (across[k] + value if own + k == rank else across[k])
                move(across, 0, shared, item * pack, pack)
            cuda.syncthreads()
            for staged in range(count):
                for k in range(TILE // pack):
                    move(shared, staged * side + top + k * pack, down, k * pack, pack)
                    move(shared, staged * side + left + k * pack, across, k * pack, pack)
                for k in range(TILE_CELLS):
                    sums[k] += down[k // TILE] * across[k % TILE]
            cuda.syncthreads()

        if slot >= rows:
            if thread < tiles:
                for k in range(TILE_CELLS):
                    spare_sums[((slot - rows) * TILE_CELLS + k) * tiles + thread] = sums[k]
            return
        if thread < tiles:
            for spare in range(spares[row] - rows, spares[row + 1] - rows):
                for k in range(TILE_CELLS):
                    sums[k] += spare_sums[(spare * TILE_CELLS + k) * tiles + thread]
            for k in range(TILE_CELLS):
                shared[(top + k // TILE) * stride + left + k % TILE] = row_weights[row] * sums[k]
        cuda.syncthreads()

        # Outside the elimination, thread i takes unknown i.
        diagonal, place, target = thread * stride + thread, row * rank + thread, rank * stride
        centre = noise = real(0)
        if thread < rank:
            centre, noise = means[place], draws[place]
            shared[diagonal] += prior[thread]
            shared[target + thread] += prior[thread] * centre
            shared[mean + thread] = previous[place] if excess else real(0)
            shared[floors + thread] = real(rounding * rank) * shared[diagonal] + real(1e-30)
        cuda.syncthreads()

        # Tiles stay in registers. Column j goes to shared memory when it is done, as L · √pivot.
        if thread < tiles:
            for k in range(TILE_CELLS):
                sums[k] = shared[np.uint64((top + k // TILE) * stride + left + k % TILE)]
        for corner in range(0, rank, TILE):
            is_live = thread < tiles and left >= corner
            for c in range(TILE):
                j = corner + c
                if is_live and left == corner and j < rank:
                    for k in range(TILE):
                        shared[np.uint64((top + k) * stride + j)] = sums[k * TILE + c]
                cuda.syncthreads()
                pivot = shared[np.uint64(j * stride + j)]
                if is_live and j < rank and pivot > shared[np.uint64(floors + j)]:
                    scale = real(1) / pivot
                    for k in range(TILE):
                        down[k] = scale * shared[np.uint64((top + k) * stride + j)]
                        across[k] = shared[np.uint64((left + k) * stride + j)]
                    for k in range(TILE_CELLS):
                        sums[k] -= down[k // TILE] * across[k % TILE]

        inverse = solved = real(0)
        if thread < rank and shared[diagonal] > shared[floors + thread]:
            inverse = real(1) / math.sqrt(shared[diagonal])
            solved = inverse * shared[target + thread]
            if excess:
                way = real(0)
                for j in range(thread, rank):
                    way += shared[np.uint64(j * stride + thread)] * shared[np.uint64(mean + j)]
                noise += real(excess) * (solved - inverse * way)  # Lᵀ(solution − previous)
        cuda.syncthreads()
        best, offset = solved, noise
        for j in range(rank - 1, -1, -1):
            if thread == j:
                best, offset = best * inverse, offset * inverse
                shared[np.uint64(mean + j)], shared[np.uint64(draw + j)] = best, offset
            cuda.syncthreads()
            if thread < j:
                factor = inverse * shared[np.uint64(j * stride + thread)]
                best -= factor * shared[np.uint64(mean + j)]
                offset -= factor * shared[np.uint64(draw + j)]
        if thread < rank:
            means[place], draws[place] = best, best + offset
            moved = best + offset - centre
            pull = prior[thread] * (centre * centre - moved * moved)
            shared[floors + thread] = pull + noise * noise - solved * solved
        cuda.syncthreads()
        if thread == 0:
            loss = shared[target + rank]
            for k in range(rank):
                loss += shared[floors + k]
            misfits[row] = max(loss, real(0)) / row_weights[row]

    return Kernel(solve_pieces, threads, real.__name__, side)
