"""`SVDRegressor`."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.model_selection import KFold, check_cv
from sklearn.utils.validation import check_is_fitted, validate_data

from rankfill.core import threads
from rankfill.core.errors import check_count, check_positive
from rankfill.core.protocols import Array
from rankfill.estimators.base import check_components, seed_from
from rankfill.estimators.regression_path import RegressionPath


def _candidates(name: str, value: Any, kind: type, check: Any) -> Array | None:
    """The sorted values that a parameter names, or None if it leaves them to us."""
    if value is None or (isinstance(value, str) and value == "cv"):
        return None
    values: list[Any] = (
        [value] if isinstance(value, kind | str) or not np.iterable(value) else list(value)
    )
    for each in values or [""]:
        check(name, each)
    return np.unique(values)


class SVDRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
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

    def __init__(
        self,
        n_components: Any = None,
        *,
        alpha: Any = 0.0,
        fit_intercept: bool = True,
        scale: bool = False,
        cv: Any = 5,
        random_state: Any = None,
    ) -> None:
        self.n_components, self.alpha, self.fit_intercept = n_components, alpha, fit_intercept
        self.scale, self.cv, self.random_state = scale, cv, random_state

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(
            self, X, y, accept_sparse="csr", dtype=np.float64, multi_output=True, y_numeric=True
        )
        counts = _candidates("n_components", self.n_components, Integral, check_count)
        alphas = _candidates("alpha", self.alpha, Real, _check_alpha)
        check_components(None if counts is None else counts[-1], X.shape)
        targets, seed = y.reshape(len(y), -1).astype(np.float64), seed_from(self.random_state)
        # Plain least squares does not depend on units, so no small column need be lost.
        plain = self.n_components is None and alphas is not None and not alphas.any()

        def path_of(rows: Any) -> RegressionPath:
            most, scale = None if counts is None else int(counts[-1]), bool(self.scale or plain)
            return RegressionPath(X[rows], targets[rows], most, self.fit_intercept, scale, seed)

        with threads.using():
            self._path = path = path_of(slice(None))
            self._shortest, self._flat = plain and not self.scale, y.ndim == 1
            every = np.arange(1, max(path.rank, 1) + 1)
            default = every[-1:] if self.n_components is None else every
            self.components_path_ = default if counts is None else counts
            self.alphas_ = _ridge_grid(path.s) if alphas is None else alphas
            best: Any = (0, 0)
            if len(self.components_path_) * len(self.alphas_) > 1:
                self.cv_errors_ = np.mean(
                    [
                        path_of(train).errors(
                            X[test], targets[test], self.components_path_, self.alphas_
                        )
                        for train, test in self._splitter(seed).split(X, y)
                    ],
                    axis=0,
                )
                best = np.unravel_index(self.cv_errors_.argmin(), self.cv_errors_.shape)
        self.n_components_ = min(int(self.components_path_[best[0]]), path.rank)
        self.alpha_, self.rank_ = float(self.alphas_[best[1]]), path.rank
        self.singular_values_ = path.s
        self.coef_ = self._coefficients(self.n_components_, self.alpha_)
        intercepts = path.intercepts(np.atleast_2d(self.coef_).T)
        self.intercept_ = float(intercepts[0]) if self._flat else intercepts
        return self

    def _splitter(self, seed: int) -> Any:
        if isinstance(self.cv, Integral):
            return KFold(self.cv, shuffle=True, random_state=seed)
        return check_cv(self.cv)

    def _coefficients(self, components: int, alpha: float) -> Array:
        beta = self._path.coefficients(components, alpha)
        beta = self._path.shortest(beta) if self._shortest else beta
        return beta[:, 0] if self._flat else beta.T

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
        return X @ self.coef_.T + self.intercept_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _check_alpha(name: str, value: Any) -> None:
    check_positive(name, value, or_zero=True)


def _ridge_grid(s: Array) -> Array:
    """From a penalty that barely touches the least component to one that flattens the largest."""
    return np.geomspace(1e-2 * s[-1] ** 2, 1e2 * s[0] ** 2, 60) if len(s) else np.ones(1)
