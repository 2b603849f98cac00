"""`eigsh` and `eigs`: a few eigenpairs of a large square matrix."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Complex
from typing import Any

import numpy as np

from rankfill.api.devices import Outlet, is_on_gpu, pick_device
from rankfill.api.matrices import magnitude
from rankfill.api.matrix_inputs import as_matrix, start_vectors, stored_part
from rankfill.api.svds import attainable
from rankfill.core import threads as pool
from rankfill.core.arrays import on_host, times_columns
from rankfill.core.dense import column_norms
from rankfill.core.errors import (
    ConvergenceWarning,
    InputError,
    check_choice,
    check_count,
    check_positive,
)
from rankfill.core.factors import unit_phases
from rankfill.core.protocols import Array
from rankfill.linalg.eigen_problem import EigenProblem
from rankfill.linalg.general import apply
from rankfill.linalg.hermitian import GENERAL_RULES, HERMITIAN_RULES, is_hermitian
from rankfill.linalg.lanczos_svd import MAX_STEPS
from rankfill.linalg.operators import Counted


@dataclass(frozen=True, repr=False, eq=False)
class EigenResult:
    """Unpacks as `values, vectors`, most wanted first; under "BE", descending."""

    values: Array
    vectors: Array
    # ‖Ax − λx‖ for each pair, from products with the matrix.
    residuals: Array
    n_converged: int
    converged: bool
    n_iter: int
    n_products: int

    def __iter__(self) -> Iterator[Array]:
        return iter((self.values, self.vectors))

    def __getitem__(self, index: int) -> Array:
        return (self.values, self.vectors)[index]

    def __repr__(self) -> str:
        return (
            f"{self.n_converged} of {len(self.values)} eigenpairs converged, {self.n_iter:,} "
            f"iterations, {self.n_products:,} products, largest residual "
            f"{float(self.residuals.max()):.1e}\n"
            f"values = {np.array2string(on_host(self.values), threshold=10)}"
        )


def eigsh(matrix: Any, k: int | None = None, which: str = "LM", **keywords: Any) -> EigenResult:
    """k eigenpairs (six by default) of a symmetric or Hermitian matrix, to a residual of tol · ‖A‖.

    matrix: as for `svds`, or a function of one vector, with the size as `n`.
    which: "LM" or "SM" for the largest or smallest in magnitude, "LA" or "SA" for the largest or
        smallest, "BE" for half from each end.
    sigma: apply `which` to 1 / (λ − sigma), so that "LM" gives the values nearest sigma.
    method: "auto", "iterative" or "dense".
    init: a result for a similar matrix, or vectors as columns, to start from.
    The other keywords are tol, max_iter, seed, threads and device, as for `svds`.
    """
    return _solve(matrix, k, which, True, **keywords)


def eigs(matrix: Any, k: int | None = None, which: str = "LM", **keywords: Any) -> EigenResult:
    """k eigenpairs of any square matrix, as complex numbers. The keywords are those of `eigsh`.

    which: "LM" or "SM" by magnitude, "LR" or "SR" by real part, "LI" or "SI" by the magnitude of
        the imaginary part.
    """
    return _solve(matrix, k, which, False, **keywords)


def _solve(
    source: Any,
    k: int | None,
    which: str,
    hermitian: bool,
    *,
    sigma: complex | None = None,
    n: int | None = None,
    tol: float = 1e-8,
    method: str = "auto",
    init: Any = None,
    max_iter: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    device: str | None = None,
) -> EigenResult:
    check_choice("which", which, HERMITIAN_RULES if hermitian else GENERAL_RULES)
    check_choice(
        "method", method, ("auto", "iterative", "lanczos" if hermitian else "arpack", "dense")
    )
    check_positive("tol", tol, or_zero=True)
    place, outlet = pick_device(device, stored_part(source)), Outlet(is_on_gpu(stored_part(source)))
    if not hermitian or sigma is not None:
        place.refuse_on_gpu("The factorisation that `sigma` needs" if hermitian else "eigs")
    check_count("seed", seed, least=0)
    for name, count in (("k", k), ("max_iter", max_iter), ("threads", threads)):
        check_count(name, count)
    if sigma is not None:
        if not (isinstance(sigma, Complex) and np.isfinite(sigma)) or (hermitian and sigma.imag):
            raise InputError(f"sigma must be a finite {'real ' * hermitian}number, not {sigma!r}.")
        sigma = complex(sigma) if sigma.imag else float(sigma.real)

    with pool.using(threads), place.running():
        matrix, rng = as_matrix(source, place, size=n), np.random.default_rng(seed)
        size = matrix.shape[0]
        if matrix.shape[1] != size:
            raise InputError(f"Eigenvalues need a square matrix, not {matrix.shape}. Try svds.")
        if (k or 1) > size:
            raise InputError(f"k is {k}, but a matrix of size {size} has {size} eigenvalues.")
        unit, tol = magnitude(matrix, matrix.plain, rng), attainable(tol, matrix.dtype)
        operator = matrix.operator(None, None if unit == 1 else place.xp.full(size, unit))
        symmetric = is_hermitian(operator, tol, rng)
        if hermitian and not symmetric:
            raise InputError(
                "The matrix is not symmetric (Hermitian). Give both triangles, or use eigs "
                "with a rule such as 'LM' or 'LR'."
            )
        counted = Counted(operator.adjoint() if symmetric and matrix.by_columns else operator)
        stored = matrix.explicit()
        if sigma is not None and stored is None:
            raise InputError("sigma needs an array or a sparse matrix, which can be factorised.")
        problem = EigenProblem(
            counted,
            None if stored is None else lambda: stored.astype(matrix.dtype) / unit,
            symmetric,
            tol,
            max_iter or MAX_STEPS,
            rng,
            matrix.balancing_scales,
        )
        shift = None if sigma is None else sigma / unit
        given = init.vectors if isinstance(init, EigenResult) else init
        start = None if given is None else start_vectors(given, counted)
        found = problem.solve(k or min(6, size), which, shift, method, start)
        values, vectors = found.values, found.vectors
        if which == "BE":
            values, vectors = np.sort(values)[::-1], vectors[:, np.argsort(values)[::-1]]
        dtype = matrix.dtype if hermitian else np.result_type(matrix.dtype, np.complex64)
        vectors = times_columns(vectors, unit_phases(vectors)).astype(dtype)
        residuals = column_norms(apply(counted, vectors) - times_columns(vectors, values))

    good = int((residuals <= tol * problem.norm).sum())
    converged = found.converged and good == len(values)
    if not converged:
        warnings.warn(
            f"The eigenvalues did not converge: {good} of {len(values)} meet tol. "
            "Raise max_iter or tol, or give a sigma near the wanted values.",
            ConvergenceWarning,
            stacklevel=3,
        )
    values = (values * np.float64(unit)).astype(np.finfo(dtype).dtype if hermitian else dtype)
    return EigenResult(
        outlet(values),
        outlet(vectors),
        outlet(residuals * unit),
        good,
        converged,
        found.steps,
        counted.products,
    )
