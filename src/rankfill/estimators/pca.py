"""`PCA`."""

from typing import Any, Self

import numpy as np
from sklearn.utils import assert_all_finite

from rankfill.api.inputs import is_sparse
from rankfill.core.arrays import beside, on_host, times_columns
from rankfill.core.protocols import Array
from rankfill.estimators.base import Decomposition, is_streamed, seed_from
from rankfill.estimators.components import Components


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


class PCA(Components, Decomposition):
    """Principal components of dense data, which may have NaN, or of sparse data, kept sparse.

    n_components: a count, a share of the variance to reach (between 0 and 1), or None for all.
    scale: divide each column by its standard deviation (with n − 1), kept in `scale_`.
    whiten: give the scores unit variance.

    `method`, `tol` and `device` are those of `rankfill.svds`. The attributes are scikit-learn's.
    `fit` fills holes with `rankfill.complete`. `transform` fills them with their expectation under
    the fitted components, as in probabilistic PCA.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        scores = self._fit(X)
        return self.transform(X) if scores is None else scores

    def _fit(self, X: Any) -> Array | None:
        X = self._check(X, reset=True, ensure_all_finite=False, ensure_min_samples=2)
        return self.find_components(X, _has_holes(X), seed_from(self.random_state))

    def transform(self, X: Any) -> Array:
        X = self._check(X, reset=False, ensure_all_finite=False)
        with np.errstate(invalid="ignore"):
            scores = self.scores_of(X, holes=False)
        # A hole spoils its row's scores, which are far fewer to search than the cells.
        if np.isfinite(scores).all() or not _has_holes(X):
            return scores
        return self.scores_of(X, holes=True)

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
