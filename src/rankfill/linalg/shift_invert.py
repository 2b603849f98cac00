"""(A − shift · I)⁻¹, whose largest eigenvalues belong to those of A nearest the shift."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from rankfill.core import threads
from rankfill.core.protocols import Array, Operator
from rankfill.linalg.operators import FromFunctions


def factorise(matrix: Any, shift: complex = 0.0) -> Callable[[Array], Array]:
    """A solver for matrix − shift · I, in double precision. `matrix` is an array or is sparse."""
    dtype = np.result_type(matrix.dtype, type(shift), np.float64)
    if not isinstance(matrix, np.ndarray):
        from scipy.sparse import eye_array
        from scipy.sparse.linalg import splu

        try:
            factors = splu((matrix.astype(dtype) - shift * eye_array(matrix.shape[0])).tocsc())
        except RuntimeError:  # exactly singular
            return lambda block: np.full(block.shape, np.inf)
        return lambda block: factors.solve(block.astype(dtype))
    import scipy.linalg

    shifted = matrix.astype(dtype, order="F")
    shifted[np.diag_indices(len(shifted))] -= shift
    with threads.lent_to_blas(len(shifted) ** 3), warnings.catch_warnings():
        warnings.simplefilter("ignore", scipy.linalg.LinAlgWarning)
        lu = scipy.linalg.lu_factor(shifted, overwrite_a=True, check_finite=False)
    return lambda block: scipy.linalg.lu_solve(lu, block, check_finite=False)


def shifted_inverse(
    matrix: Any, shift: complex, rng: np.random.Generator
) -> tuple[Operator, float]:
    """The inverse, and an estimate of its norm that is infinite if it does not exist."""
    solve = factorise(matrix, shift)
    response = solve(rng.standard_normal((matrix.shape[0], 1)))
    size = float(np.nan_to_num(np.abs(response), nan=np.inf, posinf=np.inf).max())
    return FromFunctions(matrix.shape, response.dtype, solve), size
