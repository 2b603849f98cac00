"""Kernels that sort, split and survey the entries."""

from typing import Any

import numpy as np

from rankfill.backends.cell_hash import uniform_at
from rankfill.backends.cpu.kernels.compiler import inlined, kernel
from rankfill.core.protocols import Array

_uniform_at = inlined(uniform_at)


@kernel
def count_keys(keys: Array, shift: int, counts: Array) -> None:
    for position in range(len(keys)):
        counts[keys[position] >> np.uint32(shift)] += 1


@kernel
def distribute(
    keys: Array, labels: Array, values: Array, cursors: Array, new_labels: Array, new_values: Array
) -> None:
    """The second half of a stable counting sort: move each entry to its key's cursor."""
    for position in range(len(keys)):
        place = cursors[keys[position]]
        cursors[keys[position]] = place + 1
        new_labels[place] = labels[position]
        new_values[place] = values[position]


@kernel
def distribute_cells(
    rows: Array, cols: Array, values: Array, shift: int, cursors: Array, moved: tuple[Array, ...]
) -> None:
    """As `distribute`, with row >> shift for a key, and both positions kept."""
    for position in range(len(rows)):
        key = rows[position] >> np.uint32(shift)
        place = np.uint64(cursors[key])
        cursors[key] += 1
        moved[0][place], moved[1][place] = rows[position], cols[position]
        moved[2][place] = values[position]


@kernel
def is_increasing(starts: Array, columns: Array) -> bool:
    """Whether every row names its columns in order, each once."""
    for row in range(len(starts) - 1):
        named = columns[starts[row] : starts[row + 1]]
        faults = 0
        for position in range(len(named) - 1):
            faults += named[position] >= named[position + 1]
        if faults:
            return False
    return True


@kernel
def draw_uniform(starts: Array, columns: Array, seed: np.uint64, out: Array) -> None:
    for row in range(len(starts) - 1):
        for position in range(starts[row], starts[row + 1]):
            out[position] = _uniform_at(np.uint64(row), np.uint64(columns[position]), seed)


@kernel
def column_extremes(columns: Array, values: Array, least: Array, greatest: Array) -> None:
    for position in range(len(columns)):
        column, value = columns[position], values[position]
        if value < least[column]:
            least[column] = value
        if value > greatest[column]:
            greatest[column] = value


@kernel
def link_blocks(starts: Array, columns: Array, roots: Array) -> None:
    """Union-find: give the same root to columns that a chain of shared rows connects."""
    for row in range(len(starts) - 1):
        joined = -1
        for position in range(starts[row], starts[row + 1]):
            root: Any = np.int64(columns[position])
            while roots[root] != root:
                roots[root] = roots[roots[root]]
                root = roots[root]
            if joined >= 0 and root != joined:
                roots[max(root, joined)] = min(root, joined)
            joined = root if joined < 0 else min(root, joined)
    for column in range(len(roots)):
        roots[column] = roots[roots[column]]
