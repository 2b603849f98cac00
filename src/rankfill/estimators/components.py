"""The arithmetic of `PCA`, on data that has been checked."""

from typing import Any

import numpy as np

from rankfill.api.inputs import read_source
from rankfill.api.svds import svds
from rankfill.core import threads
from rankfill.core.arrays import beside, on_host
from rankfill.core.protocols import Array
from rankfill.estimators.projection import check_components, project


class Components:
    def __init__(
        self,
        n_components: float | None = None,
        *,
        scale: bool = False,
        whiten: bool = False,
        method: str = "auto",
        tol: float = 1e-8,
        random_state: Any = None,
        device: str | None = None,
    ) -> None:
        self.n_components, self.scale, self.whiten = n_components, scale, whiten
        self.method, self.tol, self.random_state = method, tol, random_state
        self.device = device

    def find_components(self, X: Any, holes: bool, seed: int) -> Array | None:
        """Returns the scores, unless holes make them differ from those of `scores_of`."""
        wanted = self.n_components
        size: dict[str, Any] = {"k": min(X.shape) if wanted is None else wanted}
        if isinstance(wanted, float) and 0 < wanted < 1:
            size = {"variance": wanted}
        check_components(wanted, X.shape)
        if holes:
            from rankfill.api.complete import complete

            X = complete(X, seed=seed, device=self.device).fill()
        settings: dict[str, Any] = {"tol": self.tol, "method": self.method, "device": self.device}
        result = svds(X, center=True, scale=self.scale, seed=seed, **settings, **size)
        self.components_, self.singular_values_ = on_host(result.vt), on_host(result.s)
        self.mean_, self.scale_ = (
            on_host(result.center).astype(self.components_.dtype),
            on_host(result.scale),
        )
        self.n_components_, self.n_samples_ = len(result.s), X.shape[0]
        self.explained_variance_ = self.singular_values_**2 / (X.shape[0] - 1)
        self.explained_variance_ratio_ = shares = on_host(result.variance_shares)
        total = self.explained_variance_[0] / shares[0] if shares[0] else 0.0
        others = min(X.shape) - self.n_components_
        self.noise_variance_ = max(1 - shares.sum(), 0) * total / others if others else 0.0
        return None if holes else self._whitened(result.u * result.s)

    def _spreads(self) -> Array:
        """Of the scores. A component that is mere rounding error is not magnified."""
        spreads = np.sqrt(self.explained_variance_)
        means = np.linalg.norm(self.mean_ / (1 if self.scale_ is None else self.scale_))
        noise = (10 * spreads[0] + means) * np.finfo(spreads.dtype).eps
        return np.where(spreads > noise, spreads, 1)

    def _whitened(self, scores: Array) -> Array:
        if not self.whiten:
            return scores
        return scores / beside(scores, self._spreads().astype(scores.dtype))

    def scores_of(self, X: Any, holes: bool) -> Array:
        X = beside(X, self._fill(on_host(X))) if holes else X
        return self._whitened(project(X, self.components_.T, self.mean_, self.scale_, self.device))

    def _fill(self, data: Array) -> Array:
        """Regress each row's known cells on the loadings, under the prior that the fit implies."""
        rows, scale = np.isnan(data).any(axis=1), 1 if self.scale_ is None else self.scale_
        variances = self.explained_variance_.astype(np.float64)
        noise = max(float(self.noise_variance_), 1e-12 * variances[0])
        loadings = self.components_.T * np.sqrt(np.maximum(variances - noise, 0))
        rank, standard = loadings.shape[1], ((data[rows] - self.mean_) / scale).astype(np.float64)
        with threads.using():
            entries = read_source(standard).entries.matrix
            latent = entries.solve_rows(loadings, np.full(rank, noise)).means
        filled = data.copy()
        filled[rows] = np.where(
            np.isnan(standard), latent @ loadings.T * scale + self.mean_, data[rows]
        )
        return filled
