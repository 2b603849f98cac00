"""`SVDRegressor`."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from rankfill.core.protocols import Array
from rankfill.estimators.base import seed_from
from rankfill.estimators.regression import Regression


class SVDRegressor(Regression, MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Least squares, principal-component regression and ridge regression, from one SVD.

    n_components: how many components to regress on; None for all, which gives the least-squares
        solution of least norm. A list of counts, or "cv" for every count, is cross-validated.
    alpha: the ridge penalty on the squared coefficients. A list, or "cv", is cross-validated.
    scale: standardise the columns first. Coefficients are always in the original units.
    cv: the number of shuffled folds, or a scikit-learn splitter. Each fold takes one SVD.

    Fitted: `coef_`, `intercept_`, `rank_`, `singular_values_`, and the chosen `n_components_` and
    `alpha_`. The path is `coef_path_[i, j]`, for `components_path_[i]` and `alphas_[j]`, with the
    cross-validated mean squared errors in `cv_errors_` if there was a choice to make.
    """

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(
            self, X, y, accept_sparse="csr", dtype=np.float64, multi_output=True, y_numeric=True
        )
        self.find_coefficients(X, y, seed_from(self.random_state))
        return self

    @property
    def coef_path_(self) -> Array:
        check_is_fitted(self, "coef_")
        return np.array(
            [
                [self._coefficients(k, alpha) for alpha in self.alphas_]
                for k in self.components_path_
            ]
        )

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, accept_sparse=("csr", "csc"), dtype=np.float64)
        return self.predictions(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
