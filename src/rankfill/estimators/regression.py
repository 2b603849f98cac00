"""The arithmetic of `SVDRegressor`, on data that has been checked."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from rankfill.core import threads
from rankfill.core.errors import check_count, check_positive
from rankfill.core.protocols import Array
from rankfill.estimators.projection import check_components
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


class Regression:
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

    def find_coefficients(self, X: Any, y: Array, seed: int) -> None:
        counts = _candidates("n_components", self.n_components, Integral, check_count)
        alphas = _candidates("alpha", self.alpha, Real, _check_alpha)
        check_components(None if counts is None else counts[-1], X.shape)
        targets = y.reshape(len(y), -1).astype(np.float64)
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

    def _splitter(self, seed: int) -> Any:
        from sklearn.model_selection import KFold, check_cv

        if isinstance(self.cv, Integral):
            return KFold(self.cv, shuffle=True, random_state=seed % 2**32)
        return check_cv(self.cv)

    def _coefficients(self, components: int, alpha: float) -> Array:
        beta = self._path.coefficients(components, alpha)
        beta = self._path.shortest(beta) if self._shortest else beta
        return beta[:, 0] if self._flat else beta.T

    def predictions(self, X: Any) -> Array:
        return X @ self.coef_.T + self.intercept_


def _check_alpha(name: str, value: Any) -> None:
    check_positive(name, value, or_zero=True)


def _ridge_grid(s: Array) -> Array:
    """From a penalty that barely touches the least component to one that flattens the largest."""
    return np.geomspace(1e-2 * s[-1] ** 2, 1e2 * s[0] ** 2, 60) if len(s) else np.ones(1)
