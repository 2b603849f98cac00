"""One ridge regression a row, solved exactly. Each vector lane holds the system of another row.

With the targets as a last column of the design, one Gram matrix holds A, b and the targets' sum of
squares. Its Cholesky factor then has L⁻¹b as its last row, and the least loss as its last pivot.
"""

import math

from rankfill.backends.cpu.kernels.compiler import inlined, kernel
from rankfill.backends.cpu.kernels.row_ops import gather_rows
from rankfill.backends.cpu.kernels.tile_ops import TILE_ROWS, add_gram_tile, eliminate
from rankfill.core.protocols import Array


@inlined
def _form_gram(
    columns: Array,
    values: Array,
    weights: Array,
    design: Array,
    roots: Array,
    rank: int,
    stage: Array,
    factors: Array,
    gram: Array,
    lanes: int,
) -> None:
    """The lower triangle, for one row's entries."""
    for first in range(0, max(len(columns), 1), len(stage)):
        named = columns[first : first + len(stage)]
        for p in range(len(named)):
            root = roots[named[p]]
            factors[p] = root * math.sqrt(weights[first + p]) if len(weights) else root
        gather_rows(named, design, stage[0], factors)
        for p in range(len(named)):
            stage[p, rank] += factors[p] * values[first + p]
        for top in range(0, rank + 1, TILE_ROWS):
            for left in range(0, top + 1, lanes):
                add_gram_tile(gram, stage, len(named), top, left, first)


@inlined
def _factorise(lines: Array, rank: int, stride: int, rounding: float) -> None:
    """In place, with the pivots' inverse roots on the diagonal. The last line holds ones.

    An unknown whose pivot is mere rounding error is left at zero.
    """
    real, ones, floors = lines.dtype.type, len(lines) - 1, lines[len(lines) - 2]
    for j in range(rank + 1):
        pivot = j * stride + j
        pivots = lines[pivot]
        for lane in range(len(pivots)):
            floors[lane] = real(rounding * rank) * pivots[lane] + real(1e-30)
        eliminate(lines, pivot, j * stride, j * stride, 1, j, ones)
        if j < rank:
            for lane in range(len(pivots)):
                inverse = real(1) / math.sqrt(max(pivots[lane], floors[lane]))
                pivots[lane] = inverse if pivots[lane] > floors[lane] else real(0)
        for i in range(j + 1, rank + 1):
            eliminate(lines, i * stride + j, i * stride, j * stride, 1, j, pivot)


@inlined
def _overshoot(lines: Array, rank: int, stride: int, excess: float) -> None:
    """Add excess · Lᵀ(solution − previous) to the noise. `previous` is where the means will be."""
    real, ones = lines.dtype.type, len(lines) - 1
    for k in range(rank):
        pivot, old = k * stride + k, (rank + 1) * stride + k
        for lane in range(lines.shape[1]):
            own = lines[old, lane] / lines[pivot, lane] if lines[pivot, lane] else real(0)
            lines[old, lane] = lines[rank * stride + k, lane] - own
        eliminate(lines, old, old + 1, pivot + stride, stride, rank - 1 - k, ones)
        for lane in range(lines.shape[1]):
            lines[old + stride, lane] += real(excess) * lines[old, lane]


@kernel
def solve_systems(
    starts: Array,
    columns: Array,
    values: Array,
    first: int,
    last: int,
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
    rounding: float,
    stage: Array,
    factors: Array,
    gram: Array,
    lines: Array,
) -> None:
    """See `RowSystems`. The last four arrays are scratch, and `lines` starts as ones."""
    rank, lanes, real = len(prior), lines.shape[1], values.dtype.type
    stride = (len(lines) - 2) // (rank + 3)
    target, mean, draw = rank * stride, (rank + 1) * stride, (rank + 2) * stride
    for top in range(first, last, lanes):
        used = min(lanes, last - top)
        for lane in range(lanes):
            # Spare lanes repeat the last row, so that they hold no stray infinities.
            row = top + min(lane, used - 1)
            if lane < used:
                entries = slice(starts[row], starts[row + 1])
                named, targets, own = columns[entries], values[entries], weights[entries]
                _form_gram(named, targets, own, design, roots, rank, stage, factors, gram, lanes)
            weight, centre, pull = row_weights[row], means[row], real(0)
            for i in range(rank + 1):
                source, into = gram[i], lines[i * stride :]
                for j in range(i + 1):
                    into[j, lane] = weight * source[j]
            for k in range(rank):
                lines[k * stride + k, lane] += prior[k]
                lines[target + k, lane] += prior[k] * centre[k]
                lines[draw + k, lane] = draws[row, k]
                lines[mean + k, lane] = previous[row, k] if excess else 0
                pull += prior[k] * centre[k] * centre[k]
            lines[target + rank, lane] += pull
        _factorise(lines, rank, stride, rounding)
        if excess:
            _overshoot(lines, rank, stride, excess)
        losses = lines[target + rank]
        for k in range(rank - 1, -1, -1):
            for lane in range(lanes):
                lines[mean + k, lane] = lines[target + k, lane]
                losses[lane] += lines[draw + k, lane] * lines[draw + k, lane]
            pivot = k * stride + k
            for unknown in (mean + k, draw + k):
                eliminate(lines, unknown, unknown + 1, pivot + stride, stride, rank - 1 - k, pivot)
        for lane in range(used):
            centre, noise, loss = means[top + lane], draws[top + lane], losses[lane]
            for k in range(rank):
                best = lines[mean + k, lane]
                drawn = best + lines[draw + k, lane]
                loss -= prior[k] * (drawn - centre[k]) * (drawn - centre[k])
                centre[k], noise[k] = best, drawn
            misfits[top + lane] = max(loss, real(0)) / row_weights[top + lane]
