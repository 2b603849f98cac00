"""`LowRankImputer`."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from rankfill.api.complete import complete
from rankfill.completion.method import Settings
from rankfill.core.errors import DataWarning
from rankfill.core.protocols import Array
from rankfill.estimators.base import checked, seed_from


class LowRankImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Fill NaN from a low-rank model. `transform` uses each row and the fit, and nothing else.

    add_indicator: append a column of 0 and 1 for each feature that had holes in `fit`.

    The other parameters are those of `rankfill.complete`, whose result is kept in `fit_`. For
    frames out, use `set_output`.
    """

    def __init__(
        self,
        method: str | Settings = "auto",
        *,
        rank: int | None = None,
        center: str | bool | None = None,
        scale: str | bool | None = None,
        bounds: tuple[float | None, float | None] | None = None,
        add_indicator: bool = False,
        random_state: Any = None,
        device: str | None = None,
    ) -> None:
        self.method, self.rank, self.center, self.scale = method, rank, center, scale
        self.bounds, self.add_indicator = bounds, add_indicator
        self.random_state, self.device = random_state, device

    def _check(self, X: Any, reset: bool) -> Array:
        return checked(self, X, reset=reset, ensure_all_finite="allow-nan")

    def fit(self, X: Any, y: Any = None) -> Self:
        X, names = self._check(X, reset=True), ("rank", "center", "scale", "bounds", "device")
        with warnings.catch_warnings():
            if not (holes := np.isnan(X)).any():  # there is nothing yet to be wrong about
                warnings.simplefilter("ignore", DataWarning)
            settings = {name: getattr(self, name) for name in names}
            self.fit_ = complete(X, self.method, seed=seed_from(self.random_state), **settings)
        self.indicated_ = np.flatnonzero(holes.any(axis=0) & self.add_indicator)
        return self

    def transform(self, X: Any) -> Array:
        check_is_fitted(self)
        X = self._check(X, reset=False)
        holes, filled = np.isnan(X), X.copy()
        if (rows := holes.any(axis=1)).any():
            filled[rows] = self.fit_.transform(X[rows])
        return np.hstack([filled, holes[:, self.indicated_]]) if len(self.indicated_) else filled

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        names = super().get_feature_names_out(input_features)
        flags = [f"missingindicator_{name}" for name in names[self.indicated_]]
        return np.array([*names, *flags], dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
