"""Every principal-component and ridge regression of one data set, from one SVD."""

from typing import Any

import numpy as np

from rankfill.api.inputs import is_sparse
from rankfill.api.svds import svds
from rankfill.core.protocols import Array
from rankfill.estimators.base import project


class RegressionPath:
    """β = V diag(σ / (σ² + α)) Uᵀy, over the first k components."""

    def __init__(
        self, data: Any, targets: Array, most: int | None, center: bool, scale: bool, seed: int
    ) -> None:
        count = min(most or min(data.shape), *data.shape)
        full = count == min(data.shape)
        # Coefficients divide by σ, so they need more digits than the default tolerance gives.
        method = "gesdd" if full and not is_sparse(data) else "auto"
        svd = svds(data, count, center=center, scale=scale, tol=1e-11, method=method, seed=seed)
        # Centring leaves rounding errors in proportion to the means, which are no part of the rank.
        means = 0 if svd.center is None else svd.center / (1 if svd.scale is None else svd.scale)
        size = max(data.shape) * svd.s[0] + np.abs(means).max() * data.shape[0] ** 0.5
        self.rank = int((svd.s > size * np.finfo(np.float64).eps).sum())
        self.s, self.v = svd.s[: self.rank], svd.vt[: self.rank].T
        self.center, self.scale = svd.center, svd.scale
        self.target_mean = targets.mean(axis=0) * center
        self.projections = svd.u[:, : self.rank].T @ (targets - self.target_mean)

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
