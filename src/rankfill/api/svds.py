"""`svds`: a few singular triplets of a large matrix."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rankfill.api.devices import Outlet, is_on_gpu, pick_device
from rankfill.api.entries import Entries
from rankfill.api.matrices import working_dtype
from rankfill.api.matrix_inputs import as_matrix, start_vectors, stored_part
from rankfill.api.standardised import Standardised
from rankfill.api.svd_solver import SvdSolver
from rankfill.core import threads as pool
from rankfill.core.arrays import on_host
from rankfill.core.errors import (
    ConvergenceWarning,
    InputError,
    check_choice,
    check_count,
    check_positive,
)
from rankfill.core.factors import Triplets
from rankfill.core.protocols import Array
from rankfill.linalg.engines import Randomized, check_engine
from rankfill.linalg.lanczos_svd import MAX_STEPS, Solution


def attainable(tol: float, dtype: np.dtype[Any]) -> float:
    return max(tol, 100 * float(np.finfo(dtype).eps))


@dataclass(frozen=True)
class _Request:
    nu: int | None
    nv: int | None
    smallest: bool
    threads: int | None
    dtype: np.dtype[Any]
    outlet: Outlet


@dataclass(frozen=True, repr=False, eq=False)
class SVDResult:
    """Unpacks as `u, s, vt`, with s descending and each row of vt's largest entry positive."""

    u: Array
    s: Array
    vt: Array
    # For each triplet the larger of ‖Av − σu‖ and ‖Aᴴu − σv‖, from products with the matrix.
    residuals: Array
    n_converged: int
    converged: bool
    n_iter: int
    n_products: int
    method: str
    _solver: SvdSolver
    _request: _Request
    _triplets: Triplets

    def __iter__(self) -> Iterator[Array]:
        return iter((self.u, self.s, self.vt))

    def __getitem__(self, index: int) -> Array:
        return (self.u, self.s, self.vt)[index]

    @property
    def center(self) -> Array | None:
        return self._request.outlet(self._solver.matrix.center)

    @property
    def scale(self) -> Array | None:
        return self._request.outlet(self._solver.matrix.scale)

    @property
    def variance_shares(self) -> Array:
        """Each σ² over the sum of all of the matrix's."""
        with pool.using(self._request.threads), self._solver.matrix.matrix.device.running():
            return self._request.outlet(_shares(self._solver, self._triplets))

    def extend(self, k: int) -> SVDResult:
        """The result for a larger k, without finding these triplets again."""
        check_count("k", k, least=len(self.s) + 1)
        solver = replace(self._solver, rng=np.random.default_rng(k))
        _check_k(k, solver)
        with pool.using(self._request.threads), self._solver.matrix.matrix.device.running():
            if self._request.smallest:
                return _result(solver, self._request, *solver.smallest(k))
            known = self._triplets if self.converged and len(self.s) else None
            return _result(solver, self._request, solver.largest(k, None, known))

    def __repr__(self) -> str:
        rows, cols = self._solver.operator.shape
        values = np.array2string(on_host(self.s), precision=6, threshold=10)
        return (
            f"SVD of {rows:,} x {cols:,} by {self.method}: {self.n_converged} of {len(self.s)} "
            f"converged, {self.n_iter:,} iterations, {self.n_products:,} products, largest "
            f"residual {on_host(self.residuals).max(initial=0):.1e}\ns = {values}"
        )


def svds(
    matrix: Any,
    k: int | None = None,
    *,
    tol: float = 1e-8,
    method: str | Randomized = "auto",
    which: str = "largest",
    nu: int | None = None,
    nv: int | None = None,
    center: Any = False,
    scale: Any = False,
    variance: float | None = None,
    threshold: float | None = None,
    init: Any = None,
    max_iter: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    device: str | None = None,
) -> SVDResult:
    """The k largest singular triplets (six by default), each to a residual of tol · σ₁.

    matrix: an array, a Dask array, a SciPy sparse matrix or `LinearOperator`, `SparsePlusLowRank`,
        or `Entries`, in which a cell that is not listed is zero.
    method: "auto", "lanczos", "subspace", "randomized", "arpack", "gesvd" or "gesdd".
    which: "largest" or "smallest".
    nu, nv: how many left and right vectors to return; k by default.
    center, scale: True for column means and standard deviations (with n − 1), or a vector.
    variance: choose the least k whose σ² add up to this share of the total. `k` is then a cap.
    threshold: choose k so as to get every value above it. `k` is then a cap.
    init: a result for a similar matrix, or right vectors as columns, to start from.
    device: "cpu" or "cuda"; by default, where the matrix is.
    """
    check_engine(method, "method")
    check_choice("which", which, ("largest", "smallest", "LM", "SM"))
    place = pick_device(device, stored_part(matrix))
    if method == "arpack":
        place.refuse_on_gpu("ARPACK")
    for name, count in (("k", k), ("max_iter", max_iter), ("threads", threads)):
        check_count(name, count)
    for name, count in (("nu", nu), ("nv", nv), ("seed", seed)):
        check_count(name, count, least=0)
    check_positive("tol", tol, or_zero=True)
    check_positive("threshold", threshold, or_zero=True)
    check_positive("variance", variance)
    smallest, open_ended = which in ("smallest", "SM"), (variance, threshold) != (None, None)
    if (variance or 0) > 1:
        raise InputError(f"variance is a share, above 0 and at most 1, not {variance!r}.")
    if open_ended and (smallest or None not in (variance, threshold)):
        raise InputError("Give at most one of `variance`, `threshold` and which='smallest'.")

    with pool.using(threads), place.running():
        # Implicit centring cancels digits, which single precision cannot spare.
        given = as_matrix(matrix, place, double=center is not False)
        rng, outlet = np.random.default_rng(seed), Outlet(is_on_gpu(stored_part(matrix)))
        dtype = (
            working_dtype(matrix.dtype)
            if hasattr(matrix, "nnz") or isinstance(matrix, Entries)
            else given.dtype
        )
        standardised, steps = Standardised(given, center, scale, rng), max_iter or MAX_STEPS
        solver = SvdSolver(standardised, method, attainable(tol, dtype), steps, rng)
        request, most = _Request(nu, nv, smallest, threads, dtype, outlet), min(given.shape)
        _check_k(k or 1, solver)
        if smallest:
            return _result(solver, request, *solver.smallest(k or min(6, most)))
        start = None if init is None else _start(init, solver)
        if open_ended:
            return _result(solver, request, _enough(solver, k or most, start, variance, threshold))
        return _result(solver, request, solver.largest(k or min(6, most), start, None))


def _check_k(k: int, solver: SvdSolver) -> None:
    rows, cols = solver.operator.shape
    if k > min(rows, cols):
        raise InputError(
            f"k is {k}, but a {rows} x {cols} matrix has {min(rows, cols)} singular values."
        )


def _start(init: Any, solver: SvdSolver) -> Triplets:
    operator = solver.operator
    right = start_vectors(init._triplets.v if isinstance(init, SVDResult) else init, operator)
    return Triplets(np.linalg.qr(operator.matmul(right))[0], np.ones(right.shape[1]), right)


def _shares(solver: SvdSolver, triplets: Triplets) -> Array:
    return triplets.s.astype(np.float64) ** 2 / (solver.matrix.total_squares or np.inf)


def _enough(
    solver: SvdSolver,
    most: int,
    start: Triplets | None,
    variance: float | None,
    threshold: float | None,
) -> Solution:
    """Double k, keeping what has been found, until the rule is met."""
    solution = solver.largest(min(16, most), start, None)
    while True:
        found = solution.triplets
        if variance is not None:
            short = np.cumsum(_shares(solver, found)) < variance - solver.tol * 1e-2
            count = 1 + int((short & (found.s > solver.tol * found.s[0])).sum())
            needed = count
        else:
            count = len(found.above((threshold or 0) / solver.matrix.unit).s)
            needed = count + 1
        if needed <= len(found.s) or len(found.s) == most or not solution.converged:
            assert solution.residuals is not None
            return solution._replace(
                triplets=found.first(count), residuals=solution.residuals[:count]
            )
        solution = solver.largest(min(2 * len(found.s), most), None, found)


def _result(
    solver: SvdSolver, request: _Request, solution: Solution, norm: float | None = None
) -> SVDResult:
    assert solution.residuals is not None
    triplets, unit, dtype = solution.triplets.fix_signs(), solver.matrix.unit, request.dtype
    norm = float(triplets.s.max(initial=0)) if norm is None else norm
    good, count = int((solution.residuals <= solver.tol * norm).sum()), len(triplets.s)
    converged = solution.converged and good == count
    if not converged:
        worst = solution.residuals.max(initial=0) / (norm or 1)
        warnings.warn(
            f"svds did not converge: {good} of {count} triplets meet tol, and the worst residual "
            f"is {worst:.1e} of σ₁. Raise max_iter or tol, or leave method at 'auto'.",
            ConvergenceWarning,
            stacklevel=3,
        )
    return SVDResult(
        u=request.outlet(triplets.u[:, : request.nu].astype(dtype, copy=False)),
        s=request.outlet((triplets.s * np.float64(unit)).astype(np.finfo(dtype).dtype)),
        vt=request.outlet(triplets.v[:, : request.nv].conj().T.astype(dtype, copy=False)),
        residuals=request.outlet(solution.residuals * unit),
        n_converged=good,
        converged=converged,
        n_iter=solver.steps,
        n_products=solver.operator.products,
        method=solver.used,
        _solver=solver,
        _request=request,
        _triplets=triplets,
    )
