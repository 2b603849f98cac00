"""Kernels for products with a matrix in compressed rows. Each handles rows first to last − 1."""

import numpy as np

from rankfill.backends.cpu.kernels.compiler import kernel
from rankfill.backends.cpu.kernels.row_ops import gather_sum, scatter_add, subtract_dots
from rankfill.core.protocols import Array

_LOOK_AHEAD = 32


@kernel
def multiply(
    starts: Array,
    columns: Array,
    values: Array,
    first: int,
    last: int,
    block: Array,
    image: Array,
    back: Array,
) -> None:
    """image = S block, then back += Sᵀ image. An empty `block` or `back` skips its half.

    An `image` of one row is scratch space, for when only `back` is wanted.
    """
    for row in range(first, last):
        entries = slice(starts[row], starts[row + 1])
        named, factors, vector = columns[entries], values[entries], image[min(row, len(image) - 1)]
        if len(block):
            later = min(starts[row] + _LOOK_AHEAD, len(columns) - len(named))
            gather_sum(named, block, vector, factors, columns[later:])
        if len(back):
            scatter_add(named, back, vector, factors)


@kernel
def subtract_product(
    starts: Array,
    columns: Array,
    values: Array,
    first: int,
    last: int,
    left: Array,
    right: Array,
    out: Array,
) -> None:
    """out = values − P(left rightᵀ)."""
    for row in range(first, last):
        entries = slice(starts[row], starts[row + 1])
        source, target = values[entries], out[entries]
        for position in range(len(target)):
            target[position] = source[position]
        subtract_dots(columns[entries], right, left[row], target)


@kernel
def expand(
    starts: Array, columns: Array, values: Array, first: int, last: int, panel: Array, add: bool
) -> None:
    """Add or write the entries into a dense panel whose top row is row `first`."""
    for row in range(first, last):
        entries = slice(starts[row], starts[row + 1])
        named, source, target = columns[entries], values[entries], panel[row - first]
        for position in range(len(named)):
            column, value = named[position], source[position]
            target[column] = target[column] + value if add else value


@kernel
def subtract_panel(
    starts: Array, columns: Array, values: Array, first: int, last: int, panel: Array, out: Array
) -> None:
    """out = values − P(panel), for a dense panel whose top row is row `first`."""
    for row in range(first, last):
        entries = slice(starts[row], starts[row + 1])
        named, source, target = columns[entries], values[entries], out[entries]
        dense = panel[row - first]
        for position in range(len(named)):
            target[position] = source[position] - dense[named[position]]


@kernel
def add_multiple(first: Array, second: Array, factor: float, out: Array) -> None:
    for position in range(len(out)):
        out[position] = first[position] + factor * second[position]


@kernel
def dot(first: Array, second: Array) -> float:
    total = 0.0
    for position in range(len(first)):
        total += np.float64(first[position]) * np.float64(second[position])
    return total


@kernel
def pair_dots(rows: Array, cols: Array, left: Array, right: Array, out: Array) -> None:
    """out[p] = left[rows[p]] · right[cols[p]]."""
    for position in range(len(out)):
        out[position] = dot(left[rows[position]], right[cols[position]])
