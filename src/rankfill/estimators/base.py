"""What the estimators share: input checks and seeds."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from rankfill.api.devices import is_on_gpu, pick_device
from rankfill.api.entries import Entries, is_dask
from rankfill.api.inputs import is_sparse
from rankfill.core.errors import InputError
from rankfill.core.protocols import Array

FLOATS = (np.float64, np.float32)


def seed_from(random_state: Any) -> int:
    """None is a fixed seed too: results repeat unless asked not to."""
    if random_state is None or isinstance(random_state, int | np.integer):
        return int(random_state or 0)
    return int(check_random_state(random_state).randint(2**31))


def is_streamed(data: Any) -> bool:
    """scikit-learn's checks would bring such data into memory."""
    return (
        isinstance(data, Entries)
        or is_dask(data)
        or (isinstance(data, np.memmap) and data.ndim == 2 and data.dtype.kind in "iu")
    )


def checked(estimator: Any, data: Any, *, reset: bool, **keywords: Any) -> Any:
    """As `validate_data`, which asks each column of a frame its type, several times over."""
    kinds = set(data.dtypes) if hasattr(data, "iloc") and data.ndim == 2 else set()
    if len(kinds) == 1 and kinds <= set(map(np.dtype, FLOATS)):
        validate_data(estimator, data, reset=reset, skip_check_array=True)
        return check_array(np.asarray(data), input_name="X", estimator=estimator, **keywords)
    return validate_data(estimator, data, reset=reset, dtype=FLOATS, **keywords)


def _gpu_floats(data: Any) -> Any:
    """scikit-learn's checks would refuse data on a GPU."""
    data = data if is_sparse(data) else pick_device("cuda").put(data)
    if data.ndim != 2 or data.dtype.kind == "c":
        raise InputError(f"Expected a real matrix, not {data.dtype} of shape {data.shape}.")
    return data if data.dtype in FLOATS else data.astype(np.float64)


class Decomposition(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    components_: Array

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _check(self, data: Any, *, reset: bool, **keywords: Any) -> Any:
        if not reset:
            check_is_fitted(self)
        if is_streamed(data):
            data = data.to_dask_array(lengths=True) if hasattr(data, "to_dask_array") else data
            return validate_data(self, data, reset=reset, skip_check_array=True)
        if is_on_gpu(data):
            return validate_data(self, _gpu_floats(data), reset=reset, skip_check_array=True)
        return checked(self, data, reset=reset, accept_sparse=("csr", "csc"), **keywords)

    def _check_scores(self, scores: Any) -> Array:
        check_is_fitted(self)
        scores = _gpu_floats(scores) if is_on_gpu(scores) else check_array(scores, dtype=FLOATS)
        if scores.shape[1] != len(self.components_):
            raise ValueError(
                f"Expected {len(self.components_)} scores a row, not {scores.shape[1]}."
            )
        return scores

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
