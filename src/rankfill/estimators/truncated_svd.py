"""`TruncatedSVD`."""

from typing import Any, Self

import numpy as np

from rankfill.api.devices import pick_device
from rankfill.api.matrix_inputs import as_matrix
from rankfill.api.svds import svds
from rankfill.core import threads
from rankfill.core.arrays import beside, on_host, times_columns
from rankfill.core.protocols import Array
from rankfill.estimators.base import Decomposition, seed_from
from rankfill.estimators.projection import check_components, project


class TruncatedSVD(Decomposition):
    """Reduce dense or sparse data to its leading singular directions, without centring it.

    `method`, `tol` and `device` are those of `rankfill.svds`. The attributes are scikit-learn's.
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        method: str = "auto",
        tol: float = 1e-8,
        random_state: Any = None,
        device: str | None = None,
    ) -> None:
        self.n_components, self.method, self.tol = n_components, method, tol
        self.random_state, self.device = random_state, device

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        X, seed = self._check(X, reset=True), seed_from(self.random_state)
        check_components(self.n_components, X.shape)
        u, s, vt = svds(
            X, self.n_components, tol=self.tol, method=self.method, seed=seed, device=self.device
        )
        place, s, self.components_ = pick_device(self.device, X), on_host(s), on_host(vt)
        with threads.using(), place.running():
            matrix = as_matrix(X, place, once=True)
            total = float(matrix.column_squares(matrix.column_means(), 1.0).sum()) / X.shape[0]
        scores = times_columns(u, s)
        self.singular_values_, self.explained_variance_ = s, on_host(scores.var(axis=0))
        self.explained_variance_ratio_ = self.explained_variance_ / s.dtype.type(total or np.inf)
        return scores

    def transform(self, X: Any) -> Array:
        return project(self._check(X, reset=False), self.components_.T, device=self.device)

    def inverse_transform(self, X: Any) -> Array:
        scores = self._check_scores(X)
        return scores @ beside(scores, self.components_)
