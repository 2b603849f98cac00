"""Choose an engine for one matrix, and get k triplets from it with their true residuals."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rankfill.api.matrices import SMALL_CELLS, Dense
from rankfill.api.standardised import Standardised
from rankfill.core.arrays import times_columns
from rankfill.core.dense import column_norms
from rankfill.core.errors import InputError
from rankfill.core.factors import Triplets
from rankfill.core.limits import check_fits
from rankfill.core.protocols import Array
from rankfill.linalg.engines import Randomized, make_engine, spectral_norm
from rankfill.linalg.krylov import blurred
from rankfill.linalg.lanczos_svd import Route, Solution, lanczos_svd
from rankfill.linalg.operators import Counted
from rankfill.linalg.smallest import smallest_svd
from rankfill.linalg.subspace import subspace_steps

_LAPACK = ("gesdd", "gesvd")


@dataclass
class SvdSolver:
    matrix: Standardised
    method: str | Randomized
    tol: float
    max_steps: int
    rng: np.random.Generator

    def __post_init__(self) -> None:
        self.operator = Counted(self.matrix.operator)
        self.steps, self.used = 0, ""

    def _choose(self, count: int, smallest: bool) -> str | Randomized:
        if self.method != "auto":
            return self.method
        short, long = sorted(self.operator.shape)
        small = short * long <= SMALL_CELLS
        if smallest:
            return "gesdd" if small or type(self.matrix.matrix) is Dense else "lanczos"
        tiny = short * short * long <= 50**3
        # The Gram matrix's eigenvectors are quicker than LAPACK's SVD until most are wanted.
        return "gesdd" if tiny or (count > 0.7 * short and long < 2 * short) else "lanczos"

    def _route(self, count: int) -> Route:
        matrix, (short, long) = self.matrix.matrix, sorted(self.operator.shape)
        wide, automatic = matrix.shape[0] < matrix.shape[1], self.method == "auto"
        dense_below = max(150, 5 * count) * automatic
        # Forming AᴴA costs about as much as short/40 passes over A. Lanczos needs 8 + 0.35 k
        # passes, or as many over AᴴA.
        pays = short < 40 * (8 + 0.35 * count) * (1 - short / (2 * long))
        affordable = short**2 <= max(SMALL_CELLS, 4 * count * (short + long))
        if automatic and isinstance(matrix, Dense) and affordable and pays:
            return Route(wide, form_gram=True, dense_below=dense_below)
        near_square = long <= 30 * short and short > 4 * count + 100
        return Route(matrix.by_columns if near_square else wide, dense_below=dense_below)

    def _record(self, name: str, solution: Solution) -> Solution:
        self.used, self.steps = name, self.steps + solution.steps
        if solution.residuals is not None:
            return solution
        return solution._replace(residuals=self._residuals(solution.triplets))

    def _residuals(self, triplets: Triplets) -> Array:
        u, s, v = triplets
        forward = self.operator.matmul(v) - times_columns(u, s)
        backward = self.operator.rmatmul(u) - times_columns(v, s)
        return np.maximum(column_norms(forward), column_norms(backward))

    def largest(self, count: int, start: Triplets | None, known: Triplets | None) -> Solution:
        check_fits((sum(self.operator.shape), count), 3 * self.operator.dtype.itemsize, "Lower k.")
        method = self._choose(count, smallest=False)
        if method == "lanczos":
            route = self._route(count)
            name = "gram" if route.form_gram and known is None else "lanczos"
            return self._record(name, self._lanczos(count, start, known))
        if method == "subspace":
            return self._record("subspace", self._subspace(count, start or known))
        triplets = make_engine(method, self.rng).top(self.operator, count).first(count)
        solution = Solution(triplets, True, 1)
        # ARPACK can miss copies of a repeated value. Any that it missed leads what remains.
        while method == "arpack" and count < min(self.operator.shape):
            more = self._lanczos(count + 1, None, solution.triplets).triplets
            if (more.s[:count] - solution.triplets.s).max() <= self.tol * more.s[0]:
                break
            solution = Solution(more.first(count), True, solution.steps + 1)
        return self._record(method if isinstance(method, str) else "randomized", solution)

    def _lanczos(self, count: int, start: Triplets | None, known: Triplets | None) -> Solution:
        return lanczos_svd(
            self.operator,
            count,
            self.tol,
            self.rng,
            route=self._route(count),
            max_steps=self.max_steps,
            start=start,
            known=known,
        )

    def _subspace(self, count: int, start: Triplets | None) -> Solution:
        width, steps = min(2 * count + 8, *self.operator.shape), 0
        right = self.operator.random(self.rng, self.operator.shape[1], width)
        if start is not None:
            given = right[:, : min(len(start.s), count)]
            given[:] = blurred(start.v[:, :count], given)
        while True:
            stride = min(1 + steps // 4, self.max_steps - steps)
            triplets, steps = subspace_steps(self.operator, right, stride), steps + stride
            right, wanted = triplets.v, triplets.first(count)
            converged = self._residuals(wanted).max() <= self.tol * triplets.s[0]
            if converged or steps >= self.max_steps:
                return Solution(wanted, converged, steps)

    def smallest(self, count: int) -> tuple[Solution, float]:
        """Also returns σ₁, against which the residuals are judged."""
        method = self._choose(count, smallest=True)
        if method in _LAPACK:
            u, s, v = make_engine(method, self.rng).top(self.operator, count)
            last = Triplets(u[:, -count:], s[-count:], v[:, -count:])
            return self._record(str(method), Solution(last, True, 1)), float(s[0])
        if method != "lanczos":
            raise InputError("The smallest values need the method 'auto', 'lanczos' or LAPACK's.")
        wide, norm = (
            self.operator.shape[0] < self.operator.shape[1],
            spectral_norm(self.operator, self.rng),
        )
        tall = self.operator.adjoint() if wide else self.operator

        def explicit() -> Any:
            return self.matrix.explicit().conj().T if wide else self.matrix.explicit()

        factorable = explicit if self.matrix.is_explicit else None
        solution = smallest_svd(tall, factorable, count, self.tol, norm, self.rng, self.max_steps)
        if wide:
            solution = solution._replace(triplets=solution.triplets.swap())
        return self._record("lanczos", solution), norm
