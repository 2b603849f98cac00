"""`PCA`."""

from typing import Any, Self

import numpy as np
from sklearn.utils import assert_all_finite

from rankfill.api.complete import complete
from rankfill.api.inputs import is_sparse, read_source
from rankfill.api.svds import svds
from rankfill.core import threads
from rankfill.core.arrays import beside, on_host, times_columns
from rankfill.core.protocols import Array
from rankfill.estimators.base import (
    Decomposition,
    check_components,
    is_streamed,
    project,
    seed_from,
)


def _has_holes(data: Any) -> bool:
    """One pass settles the usual case, in which every value is finite."""
    if is_streamed(data):
        return False
    values = data.data if is_sparse(data) else data
    with np.errstate(all="ignore"):
        if np.isfinite(values.sum()):
            return False
    assert_all_finite(on_host(values), allow_nan=not is_sparse(data), input_name="X")
    return bool(np.isnan(values).any())


class PCA(Decomposition):
    """Principal components of dense data, which may have NaN, or of sparse data, kept sparse.

    n_components: a count, a share of the variance to reach (between 0 and 1), or None for all.
    scale: divide each column by its standard deviation (with n − 1), kept in `scale_`.
    whiten: give the scores unit variance.

    `method`, `tol` and `device` are those of `rankfill.svds`. The attributes are scikit-learn's.
    `fit` fills holes with `rankfill.complete`. `transform` fills them with their expectation under
    the fitted components, as in probabilistic PCA.
    """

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

    def fit(self, X: Any, y: Any = None) -> Self:
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        scores = self._fit(X)
        return self.transform(X) if scores is None else self._whitened(scores)

    def _fit(self, X: Any) -> Array | None:
        """Returns the scores, unless holes make them differ from those of `transform`."""
        X = self._check(X, reset=True, ensure_all_finite=False, ensure_min_samples=2)
        holes, seed, wanted = _has_holes(X), seed_from(self.random_state), self.n_components
        size: dict[str, Any] = {"k": min(X.shape) if wanted is None else wanted}
        if isinstance(wanted, float) and 0 < wanted < 1:
            size = {"variance": wanted}
        check_components(wanted, X.shape)
        data = complete(X, seed=seed, device=self.device).fill() if holes else X
        settings: dict[str, Any] = {"tol": self.tol, "method": self.method, "device": self.device}
        result = svds(data, center=True, scale=self.scale, seed=seed, **settings, **size)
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
        return None if holes else result.u * result.s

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

    def transform(self, X: Any) -> Array:
        X = self._check(X, reset=False, ensure_all_finite=False)
        if _has_holes(X):
            X = beside(X, self._fill(on_host(X)))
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

    def inverse_transform(self, X: Any) -> Array:
        scores = self._check_scores(X)
        data = times_columns(scores, self._spreads()) if self.whiten else scores
        data = data @ beside(data, self.components_)
        if self.scale_ is not None:
            data *= beside(data, self.scale_)
        return data + beside(data, self.mean_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
