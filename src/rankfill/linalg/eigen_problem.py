"""Send an eigenproblem to LAPACK, Lanczos or ARPACK, on the matrix or on its shifted inverse."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rankfill.core import threads
from rankfill.core.arrays import on_host
from rankfill.core.dense import column_norms
from rankfill.core.limits import check_fits
from rankfill.core.protocols import Array, Operator
from rankfill.linalg.general import invariant_basis, ritz_pairs
from rankfill.linalg.hermitian import GENERAL_RULES, HERMITIAN_RULES, is_hermitian
from rankfill.linalg.lanczos import Eigenpairs, Goal, lanczos
from rankfill.linalg.operators import Counted, Similar
from rankfill.linalg.shift_invert import shifted_inverse

_DENSE_BELOW = 150
_LEAST_TOL = 1e-13
_IRRATIONAL = 0.5**0.5  # so that a moved shift does not land on another round eigenvalue
_RULES = {**GENERAL_RULES, **HERMITIAN_RULES}
# Every real value has the same imaginary part, so those two rules are free to choose.
_WHEN_REAL = {"LR": "LA", "SR": "SA", "LI": "LM", "SI": "LM"}


@dataclass
class EigenProblem:
    operator: Operator
    # Returns the operator as an array or a sparse matrix, if it has such a form.
    explicit: Callable[[], Any] | None
    hermitian: bool
    tol: float
    max_steps: int
    rng: np.random.Generator
    # Returns a diagonal D with which D⁻¹ A D may be symmetric, as for an undirected random walk.
    balancing_scales: Callable[[], Array | None] = lambda: None
    # A lower bound on ‖A‖₂, near it once `solve` has run.
    norm: float = 0.0

    def solve(
        self, count: int, which: str, shift: complex | None, method: str, start: Array | None
    ) -> Eigenpairs:
        may_balance = not self.hermitian and shift is None and which != "SM" and method != "arpack"
        if may_balance and (balanced := self._balanced(count, which, method)):
            return balanced
        self.hermitian &= not isinstance(shift, complex)
        which, size = (
            _WHEN_REAL.get(which, which) if self.hermitian else which,
            self.operator.shape[0],
        )
        if which == "SM" and shift is None and self.explicit:
            which, shift = "LM", 0.0
        elif which == "SM" and shift is not None:  # the farthest from the shift lie at the ends
            method = "dense"
        if which == "SI" and (self.operator.dtype.kind == "c" or isinstance(shift, complex)):
            method = "dense"  # ARPACK has no such rule for a complex matrix

        def order(values: Array) -> Array:
            if shift is None:
                return _RULES[which](values)
            return _RULES[which](1 / np.where(values == shift, 1e-300, values - shift))

        small = size < max(_DENSE_BELOW, 5 * count) if method == "auto" else size < 2 * count + 8
        if method == "dense" or small:
            return self._dense(count, order)
        if shift is None and self.hermitian:
            found = self._lanczos(self.operator, count, which, start, self._allowed)
            self.norm = found.norm
            return found

        import scipy.linalg  # noqa: F401  so that its BLAS is held too

        self._estimate_norm()
        with threads.using():
            if shift is None:
                basis, converged, steps = self._arpack(self.operator, count, which, self.norm)
            else:
                basis, converged, steps = self._inverted(count, which, shift, start)
        if (lacking := count - basis.shape[1]) > 0:
            basis = np.linalg.qr(np.hstack([basis, self.operator.random(self.rng, size, lacking)]))[
                0
            ]
        values, vectors = ritz_pairs(self.operator, basis, order, self.hermitian)
        return Eigenpairs(values[:count], vectors[:, :count], converged, steps)

    def _balanced(self, count: int, which: str, method: str) -> Eigenpairs | None:
        """From D⁻¹ A D, if that is symmetric. D multiplies residuals by its spread."""
        if (scales := self.balancing_scales()) is None:
            return None
        similar, tol = Similar(self.operator, scales), self.tol * float(scales.min() / scales.max())
        if tol < _LEAST_TOL or not is_hermitian(similar, tol, self.rng):
            return None
        symmetric = EigenProblem(similar, None, True, tol, self.max_steps, self.rng)
        found = symmetric.solve(count, which, None, method, None)
        vectors, self.norm = found.vectors * scales[:, None], symmetric.norm
        return found._replace(vectors=vectors / column_norms(vectors))

    def _dense(self, count: int, order: Callable[[Array], Array]) -> Eigenpairs:
        check_fits(self.operator.shape, 48, "Ask for fewer values, or for those nearest a sigma.")
        dense = self.operator.to_dense()
        with threads.lent_to_blas(4 * len(dense) ** 3):
            values, vectors = np.linalg.eigh(dense) if self.hermitian else np.linalg.eig(dense)
        values = on_host(values)
        self.norm = max(float(np.abs(values).max()), float(column_norms(dense).max()))
        wanted = order(values)[:count]
        return Eigenpairs(values[wanted], vectors[:, wanted], True, 1)

    def _allowed(self, values: Array, norm: float) -> Array:
        return np.full(len(values), 0.8 * self.tol * norm)

    def _lanczos(
        self,
        operator: Operator,
        count: int,
        which: str,
        start: Array | None,
        allowed: Callable[[Array, float], Array],
    ) -> Eigenpairs:
        goal = Goal(count, HERMITIAN_RULES[which], allowed, self.max_steps, which == "LM")
        return lanczos(operator, goal, self.rng, start=start)

    def _arpack(
        self, operator: Operator, count: int, which: str, norm: float
    ) -> tuple[Array, bool, int]:
        counted, restarts = Counted(operator), max(self.max_steps // 10, 1)
        basis, converged = invariant_basis(
            counted, count, which, self.tol, norm, self.rng, restarts
        )
        return basis, converged, counted.products

    def _estimate_norm(self) -> None:
        block = self.operator.random(self.rng, self.operator.shape[0], 2)
        for _ in range(8):
            block = self.operator.matmul(block / np.maximum(column_norms(block), 1e-30))
            self.norm = max(self.norm, float(column_norms(block).max()))

    def _inverted(
        self, count: int, which: str, shift: complex, start: Array | None
    ) -> tuple[Array, bool, int]:
        """A shift on an eigenvalue would drown out all others, so then it is moved a little."""
        assert self.explicit is not None
        matrix, nudge = self.explicit(), 0.0
        inverse, size = shifted_inverse(matrix, shift, self.rng)
        if size * self.norm > 1e9 or size == np.inf:
            # A moved shift may rank near ties otherwise.
            nudge, count = _IRRATIONAL * 1e-8 * (self.norm or 1), count + 2
        for _ in range(3):
            if nudge:
                inverse, size = shifted_inverse(matrix, shift - nudge, self.rng)
            if self.hermitian:
                _, basis, converged, steps, _ = self._lanczos(
                    inverse, count, which, start, self._apart
                )
            else:
                basis, converged, steps = self._arpack(inverse, count, which, size)
            values = ritz_pairs(self.operator, basis, np.argsort)[0]
            reach = float(np.abs(values - (shift - nudge)).max(initial=0))
            are_all_at_shift = np.abs(values - shift).max(initial=0) <= 1e-14 * self.norm
            if are_all_at_shift or nudge <= max(1e-3 * reach, 1e-14 * self.norm):
                break
            nudge = _IRRATIONAL * max(1e-5 * reach, 1e-15 * self.norm)
        return basis, converged, steps

    def _apart(self, values: Array, norm: float) -> Array:
        """Beside ‖A‖, the inverse's residual is small long before close values are told apart."""
        return np.maximum(1e-2 * self.tol * np.abs(values), 1e-15 * norm)
