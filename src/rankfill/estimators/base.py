"""What the estimators share: input checks, seeds, and projection on components."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from rankfill.api.devices import Outlet, is_on_gpu, pick_device
from rankfill.api.entries import Entries, is_dask
from rankfill.api.inputs import is_sparse
from rankfill.api.matrices import working_dtype
from rankfill.api.matrix_inputs import as_matrix
from rankfill.core import threads
from rankfill.core.errors import InputError
from rankfill.core.protocols import Array

FLOATS = (np.float64, np.float32)


def seed_from(random_state: Any) -> int:
    """None is a fixed seed too: results repeat unless asked not to."""
    if random_state is None or isinstance(random_state, int | np.integer):
        return int(random_state or 0)
    return int(check_random_state(random_state).randint(2**31))


def project(
    data: Any,
    onto: Array,
    mean: Array | None = None,
    scale: Array | None = None,
    device: str | None = None,
) -> Array:
    """((data − mean) / scale) @ onto, without forming the centred matrix."""
    place = pick_device(device, data)
    with threads.using(), place.running():
        matrix = as_matrix(data, place, double=mean is not None, once=True)
        mean, scale = (None if part is None else place.put(part) for part in (mean, scale))
        result = matrix.operator(mean, scale).matmul(place.put(onto.astype(matrix.dtype)))
        return Outlet(is_on_gpu(data))(
            place.xp.ascontiguousarray(result, working_dtype(data.dtype))
        )


def is_streamed(data: Any) -> bool:
    """scikit-learn's checks would bring such data into memory."""
    return (
        isinstance(data, Entries)
        or is_dask(data)
        or (isinstance(data, np.memmap) and data.ndim == 2 and data.dtype.kind in "iu")
    )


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
        return validate_data(
            self, data, reset=reset, accept_sparse=("csr", "csc"), dtype=FLOATS, **keywords
        )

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


def check_components(count: Any, shape: tuple[int, int]) -> None:
    if isinstance(count, int | np.integer) and count > min(shape):
        raise InputError(
            f"{count} components were asked for, but the data has n_samples={shape[0]} and "
            f"n_features={shape[1]}. Ask for fewer."
        )
