"""Data on components: how many there can be, and the scores."""

from typing import Any

import numpy as np

from rankfill.api.devices import Outlet, is_on_gpu, pick_device
from rankfill.api.matrices import working_dtype
from rankfill.api.matrix_inputs import as_matrix
from rankfill.core import threads
from rankfill.core.errors import InputError
from rankfill.core.protocols import Array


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


def check_components(count: Any, shape: tuple[int, int]) -> None:
    if isinstance(count, int | np.integer) and count > min(shape):
        raise InputError(
            f"{count} components were asked for, but the data has n_samples={shape[0]} and "
            f"n_features={shape[1]}. Ask for fewer."
        )
