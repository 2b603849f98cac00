"""A product of two factors, at chosen cells."""

import numpy as np

from rankfill.backends.cpu import kernels
from rankfill.core import threads
from rankfill.core.protocols import Array

# NumPy takes under a millisecond for so many, and loading a kernel takes two hundred.
_FEW_TERMS = 2**18


def predict_pairs(rows: Array, cols: Array, left: Array, right: Array) -> Array:
    """left[rows[k]] · right[cols[k]] for each k. The positions must be in range."""
    if len(rows) * left.shape[1] < _FEW_TERMS:
        return np.einsum("ij,ij->i", left[rows], right[cols], dtype=np.float64)
    out, left, right = np.empty(len(rows)), *map(np.ascontiguousarray, (left, right))
    threads.over_range(
        lambda part: kernels.products.pair_dots(rows[part], cols[part], left, right, out[part]),
        len(rows),
        len(rows) * (left.shape[1] + 20),
    )
    return out
