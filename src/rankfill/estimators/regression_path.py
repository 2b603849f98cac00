"""Every principal-component and ridge regression of one data set, from one SVD."""

from typing import Any, NamedTuple

import numpy as np

from rankfill.api.inputs import is_sparse
from rankfill.api.matrix_inputs import as_matrix
from rankfill.api.standardised import Standardised
from rankfill.api.svds import svds
from rankfill.core import threads
from rankfill.core.protocols import Array
from rankfill.estimators.projection import project

# XᵀX keeps about ten digits of the least σ up to this condition number.
_MOST_CONDITION = 1e3


class _Spectrum(NamedTuple):
    s: Array
    v: Array
    projections: Array  # Uᵀy
    center: Array | None
    scale: Array | None


def _by_gram(data: Any, targets: Array, center: bool, scale: bool, seed: int) -> _Spectrum | None:
    """Without ever forming U. None if the columns are too near dependence for that."""
    standard = Standardised(as_matrix(data), center, scale, np.random.default_rng(seed))
    operator = standard.operator
    gram = operator.gram_operator(formed=True).to_dense()
    with threads.lent_to_blas(len(gram) ** 3):
        squares, v = np.linalg.eigh(gram)
    if not squares[0] * _MOST_CONDITION**2 > squares[-1]:
        return None
    s, v = np.sqrt(squares[::-1, None]), np.ascontiguousarray(v[:, ::-1])
    projections = v.T @ operator.rmatmul(targets) / s
    # One step of refinement gives least squares its remaining digits.
    projections += v.T @ operator.rmatmul(targets - operator.matmul(v @ (projections / s))) / s
    return _Spectrum(s[:, 0] * standard.unit, v, projections, standard.center, standard.scale)


def _by_svd(
    data: Any, targets: Array, center: bool, scale: bool, seed: int, count: int
) -> _Spectrum:
    # Coefficients divide by σ, so they need more digits than the default tolerance gives.
    method = "gesdd" if count == min(data.shape) and not is_sparse(data) else "auto"
    svd = svds(data, count, center=center, scale=scale, tol=1e-11, method=method, seed=seed)
    return _Spectrum(svd.s, svd.vt.T, svd.u.T @ targets, svd.center, svd.scale)


class RegressionPath:
    """β = V diag(σ / (σ² + α)) Uᵀy, over the first k components."""

    def __init__(
        self, data: Any, targets: Array, most: int | None, center: bool, scale: bool, seed: int
    ) -> None:
        (rows, cols), self.target_mean = data.shape, targets.mean(axis=0) * center
        count, job = (
            min(most or cols, rows, cols),
            (data, targets - self.target_mean, center, scale, seed),
        )
        found = _by_gram(*job) if count == cols < rows else None
        s, v, projections, self.center, self.scale = found or _by_svd(*job, count)
        # Centring leaves rounding errors in proportion to the means, which are no part of the rank.
        means = (
            0 if self.center is None else self.center / (1 if self.scale is None else self.scale)
        )
        size = max(rows, cols) * s[0] + np.abs(means).max() * rows**0.5
        self.rank = rank = int((s > size * np.finfo(np.float64).eps).sum())
        self.s, self.v, self.projections = s[:rank], v[:, :rank], projections[:rank]

    def _weights(self, alpha: float) -> Array:
        return self.projections / (self.s + alpha / self.s)[:, None]

    def coefficients(self, components: int, alpha: float) -> Array:
        """One column a target, in the data's own units."""
        beta = self.v[:, :components] @ self._weights(alpha)[:components]
        return beta if self.scale is None else beta / self.scale[:, None]

    def shortest(self, beta: Array) -> Array:
        """Of the coefficients that fit as `beta` does, those of least norm in the data's units."""
        if self.scale is None or self.rank == len(beta):
            return beta
        row_space = np.linalg.qr(self.v * self.scale[:, None])[0]
        short = row_space @ (row_space.T @ beta)
        # Among columns in wildly different units, rounding in that projection can spoil the fit.
        before, after = (self.v.T @ (each * self.scale[:, None]) for each in (beta, short))
        return (
            short
            if np.abs(after - before).max(initial=0) <= 1e-9 * np.abs(before).max(initial=0)
            else beta
        )

    def intercepts(self, beta: Array) -> Array:
        return self.target_mean if self.center is None else self.target_mean - self.center @ beta

    def errors(self, data: Any, targets: Array, components: Array, alphas: Array) -> Array:
        """The mean squared error on other rows, for each count of components and each alpha."""
        scores = project(data, self.v, self.center, self.scale) if self.rank else targets[:, :0]
        rest = targets - self.target_mean
        errors = np.zeros((len(components), len(alphas)))
        for column, alpha in enumerate(alphas):
            weights, residual, used = self._weights(alpha), rest, 0
            for row, count in enumerate(components):
                residual, used = residual - scores[:, used:count] @ weights[used:count], count
                errors[row, column] = np.mean(residual**2)
        return errors
