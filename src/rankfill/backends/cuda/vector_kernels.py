"""Kernels on whole value sets, and on the vectors of conjugate gradients."""

import numpy as np
from numba import cuda

from rankfill.backends.cuda.compiler import WARP, Kernel, sum_lanes
from rankfill.core.protocols import Array

THREADS = 128
# What `conjugate_step` keeps of each row.
SIZE, LOSS, FALL, PENALTY = range(4)


def _add_multiple(first: Array, second: Array, factor: float, out: Array) -> None:
    for position in range(cuda.grid(1), len(out), cuda.gridsize(1)):
        out[position] = first[position] + factor * second[position]


def _partial_dots(first: Array, second: Array, out: Array) -> None:
    """One sum for each warp, in float64."""
    thread, total = cuda.grid(1), 0.0
    if thread // WARP >= len(out):
        return
    for position in range(thread, len(first), len(out) * WARP):
        total += np.float64(first[position]) * second[position]
    total = sum_lanes(total, 1, WARP)
    if thread % WARP == 0:
        out[thread // WARP] = total


def _column_extremes(columns: Array, values: Array, least: Array, greatest: Array) -> None:
    """CuPy's `minimum.at` rounds float64 to float32."""
    for position in range(cuda.grid(1), len(values), cuda.gridsize(1)):
        column, value = columns[position], values[position]
        if value < least[column]:
            cuda.atomic.min(least, column, value)
        if value > greatest[column]:
            cuda.atomic.max(greatest, column, value)


def _conjugate_step(
    step: int,
    stretch: float,
    negligible: float,
    prior: Array,
    mean_squares: Array,
    masses: Array,
    responses: Array,
    squares: Array,
    points: Array,
    directions: Array,
    residuals: Array,
    state: Array,
) -> None:
    """Take in a pass along `directions`, which in step 0 are the points. A warp takes a row."""
    row, lane, rows, width = cuda.grid(1) // WARP, cuda.threadIdx.x % WARP, len(masses), len(prior)
    if row >= rows:
        return
    first, size, loss = row * width, state[SIZE * rows + row], state[LOSS * rows + row]
    quadratic = 0.0
    for k in range(lane, width, WARP):
        quadratic += prior[k] * directions[first + k] * directions[first + k]
    quadratic = sum_lanes(quadratic, 1, WARP) + squares[row]
    if step and not (size > negligible * loss and quadratic > 0):
        return

    length, new_size, penalty = size / quadratic if step else 0.0, 0.0, 0.0
    for k in range(lane, width, WARP):
        place = first + k
        response = responses[place] - prior[k] * directions[place]
        residuals[place] = residuals[place] + length * response if step else response
        points[place] += stretch * length * directions[place]
        diagonal = max(masses[row] * mean_squares[k] + prior[k], 1e-30)
        responses[place] = residuals[place] / diagonal
        new_size += responses[place] * residuals[place]
        penalty += prior[k] * points[place] * points[place]
    new_size, penalty = sum_lanes(new_size, 1, WARP), sum_lanes(penalty, 1, WARP)
    carry = new_size / size if step else 0.0
    for k in range(lane, width, WARP):
        directions[first + k] = responses[first + k] + carry * directions[first + k]
    if lane == 0:
        state[SIZE * rows + row], state[PENALTY * rows + row] = new_size, penalty
        state[LOSS * rows + row] = loss if step else quadratic
        state[FALL * rows + row] += length * size


add_multiple = Kernel(_add_multiple, THREADS)
partial_dots = Kernel(_partial_dots, THREADS)
conjugate_step = Kernel(_conjugate_step, THREADS)
column_extremes = Kernel(_column_extremes, THREADS)
