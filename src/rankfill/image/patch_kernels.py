"""Kernels on groups of square patches.

A picture is `planes`: one flat row for each channel, with `stride` pixels to a line. A patch is
known by the position of its top left corner.
"""

from typing import Any

import numpy as np
from numba.extending import intrinsic

from rankfill.backends.cpu.kernels.compiler import inlined, kernel
from rankfill.backends.cpu.kernels.simd import Panel, index, operation
from rankfill.core.protocols import Array

# Loops of a constant length are unrolled into whole vector registers.
SIDE, GROUP, WINDOW = 6, 48, 32
_CANDIDATES = WINDOW * WINDOW


def _patch_operation(scatter: bool) -> Any:
    """Copy a patch of one plane into `flat`, or add `flat` to that patch."""

    def emit(builder: Any, plane: Any, corner: Any, stride: Any, flat: Any) -> None:
        line = Panel(builder, plane.data.type.pointee, index(0), SIDE, 1)
        for row in range(SIDE):
            there = builder.gep(plane.data, [builder.add(corner, builder.mul(stride, index(row)))])
            here = builder.gep(flat.data, [index(row * SIDE)])
            if scatter:
                line.store([line.add(*line.load(there), *line.load(here))], there)
            else:
                line.store(line.load(there), here)

    def typed(_: Any, plane: Any, corner: Any, stride: Any, flat: Any) -> Any:
        return operation(emit, plane, corner, stride, flat)

    return intrinsic(typed)


_copy_patch, _add_patch = _patch_operation(scatter=False), _patch_operation(scatter=True)


def _line_distances(_: Any, plane: Any, corner: Any, first: Any, stride: Any, sums: Any) -> Any:
    """Add to `sums` the squared distances from one patch to WINDOW others, from `first` on."""

    def emit(builder: Any, plane: Any, corner: Any, first: Any, stride: Any, sums: Any) -> None:
        wide = Panel(builder, plane.data.type.pointee, index(0), WINDOW, 1)
        totals = [*wide.load(sums.data), wide.vector(None), wide.vector(None)]
        for row, col in np.ndindex(SIDE, SIDE):
            offset = builder.add(builder.mul(stride, index(row)), index(col))
            own, others = (
                builder.gep(plane.data, [builder.add(at, offset)]) for at in (corner, first)
            )
            gap = wide.subtract(wide.load(others)[0], wide.spread(builder.load(own)))
            totals[col % 3] = wide.add(totals[col % 3], wide.multiply(gap, gap))
        wide.store([wide.add(wide.add(*totals[:2]), totals[2])], sums.data)

    return operation(emit, plane, corner, first, stride, sums)


_add_distances = intrinsic(_line_distances)


@inlined
def _limit_of_least(keys: Array) -> np.uint32:
    """A number that exactly GROUP of the distinct `keys` are under, found a bit at a time."""
    limit = np.uint32(0)
    for bit in range(30, -1, -1):
        trial, count = np.uint32(limit | 1 << bit), np.int32(0)
        for k in range(_CANDIDATES):
            count = np.int32(count + np.int32(keys[k] < trial))
        limit = trial if count <= GROUP else limit
        if count == GROUP:
            break
    return limit


@kernel
def match(
    planes: Array,
    stride: int,
    handicap: Array,
    corners: Array,
    groups: Array,
    distances: Array,
    keys: Array,
) -> None:
    """The GROUP nearby patches most like each of `corners`, itself among them.

    A candidate's distance is multiplied by its `handicap`. `distances` is scratch space, and
    `keys` the same memory as whole numbers, which sort alike.
    """
    last_top, last_left = planes.shape[1] // stride - SIDE - WINDOW + 1, stride - SIDE - WINDOW + 1
    for number in range(len(corners)):
        corner = corners[number]
        row, col = divmod(corner, stride)
        top = min(max(row - WINDOW // 2, 0), last_top)
        left = min(max(col - WINDOW // 2, 0), last_left)
        for k in range(_CANDIDATES):
            distances[k] = 0
        for channel in range(len(planes)):
            for down in range(WINDOW):
                first, sums = (top + down) * stride + left, distances[down * WINDOW :]
                _add_distances(planes[channel], corner, first, stride, sums)
        for down in range(WINDOW):
            factors, sums = handicap[(top + down) * stride + left :], distances[down * WINDOW :]
            for across in range(WINDOW):
                sums[across] *= factors[across]
        # The low bits give way to the place, so that no two keys are equal.
        for k in range(_CANDIDATES):
            keys[k] = (keys[k] | np.uint32(_CANDIDATES - 1)) + np.uint32(1 + k)
        keys[(row - top) * WINDOW + col - left] = 0
        limit, found = _limit_of_least(keys), 0
        for k in range(_CANDIDATES):
            if keys[k] < limit:
                groups[number, found] = (top + k // WINDOW) * stride + left + k % WINDOW
                found += 1


@kernel
def gather(planes: Array, stride: int, groups: Array, stacks: Array, mean: Array) -> None:
    """Each group as a matrix with one patch a row, less its mean patch. `mean` is scratch."""
    for number in range(len(groups)):
        for k in range(len(mean)):
            mean[k] = 0
        for member in range(GROUP):
            corner, flat = groups[number, member], stacks[number, member]
            for channel in range(len(planes)):
                _copy_patch(planes[channel], corner, stride, flat[channel * SIDE * SIDE :])
        for member in range(GROUP):
            for k in range(len(mean)):
                mean[k] += stacks[number, member, k]
        for member in range(GROUP):
            for k in range(len(mean)):
                stacks[number, member, k] -= mean[k] * np.float32(1 / GROUP)


@kernel
def scatter(sums: Array, stride: int, groups: Array, stacks: Array, ones: Array) -> None:
    """Add each row of each matrix to its patch. The last plane of `sums` counts them."""
    for number in range(len(groups)):
        for member in range(GROUP):
            corner, flat = groups[number, member], stacks[number, member]
            for channel in range(len(sums) - 1):
                _add_patch(sums[channel], corner, stride, flat[channel * SIDE * SIDE :])
            _add_patch(sums[len(sums) - 1], corner, stride, ones)


def _eliminate_column(_: Any, matrix: Any, pivot: Any, pivot_row: Any) -> Any:
    """Take from each row its entry at `pivot` times `pivot_row`."""

    def emit(builder: Any, matrix: Any, pivot: Any, pivot_row: Any) -> None:
        wide = Panel(builder, matrix.data.type.pointee, index(0), 16, GROUP // 16)
        held = wide.load(pivot_row.data)
        for row in range(GROUP):
            target = builder.gep(matrix.data, [index(row * GROUP)])
            factor = builder.fneg(builder.load(builder.gep(target, [pivot])))
            wide.store(wide.add_multiple(wide.load(target), factor, held), target)

    return operation(emit, matrix, pivot, pivot_row)


_eliminate = intrinsic(_eliminate_column)


@kernel
def invert_shifted(matrices: Array, row: Array) -> None:
    """Replace each positive semidefinite M by (I + M)⁻¹, by Gauss-Jordan. `row` is scratch."""
    for number in range(len(matrices)):
        matrix = matrices[number]
        for k in range(GROUP):
            matrix[k, k] += 1
        for pivot in range(GROUP):
            scale = np.float32(1) / matrix[pivot, pivot]
            for k in range(GROUP):
                row[k] = matrix[pivot, k] * scale
            # With this, the elimination leaves the pivot's column as the inverse needs it.
            row[pivot] = 1 + scale
            _eliminate(matrix, pivot, row)
            for k in range(GROUP):
                matrix[pivot, k] = row[k]
            matrix[pivot, pivot] = scale
