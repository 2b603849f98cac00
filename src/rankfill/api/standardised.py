"""A matrix with its columns centred and scaled implicitly, and brought to a safe magnitude."""

from functools import cached_property
from typing import Any

import numpy as np

from rankfill.api.devices import to_host
from rankfill.api.matrices import Dense, Matrix, magnitude
from rankfill.core.errors import InputError
from rankfill.core.protocols import Array


class Standardised:
    """`operator` is (A − center) / scale / unit."""

    def __init__(self, matrix: Matrix, center: Any, scale: Any, rng: np.random.Generator) -> None:
        self.matrix, cols = matrix, matrix.shape[1]
        self._raw_unit = self.unit = magnitude(matrix, matrix.plain, rng)
        self.center = (
            matrix.column_means() if _is(center, True) else _vector("center", center, matrix)
        )
        self.scale = self._spreads() if _is(scale, True) else _vector("scale", scale, matrix)
        if self.scale is not None and not (self.scale > 0).all():
            raise InputError("Every element of `scale` must be positive.")
        if _is(scale, True):
            self.unit = 1.0
        elif self.scale is not None:
            self.unit = magnitude(matrix, matrix.operator(self.center, self.scale), rng)
        divisor = self.scale
        if self.unit != 1:
            divisor = self.unit * (
                matrix.device.xp.ones(cols) if self.scale is None else self.scale
            )
        self.operator = matrix.operator(self.center, divisor)

    @cached_property
    def _squares(self) -> Array:
        return self.matrix.column_squares(self.center, self._raw_unit)

    def _spreads(self) -> Array:
        """The root mean square about the centre, with n − 1. A constant column is not magnified."""
        spreads = np.sqrt(self._squares / max(self.matrix.shape[0] - 1, 1)) * self._raw_unit
        size = np.zeros_like(spreads) if self.center is None else np.abs(self.center)
        # The mean of a constant column is exact if dense, and else has the errors of a long sum.
        terms = 0 if isinstance(self.matrix, Dense) else self.matrix.shape[0]
        varies = spreads > size * np.finfo(np.float64).eps * (4 + terms)
        return np.where(varies, spreads, np.maximum(size, 1))

    @cached_property
    def total_squares(self) -> float:
        """The sum of the operator's squared singular values."""
        scale = 1.0 if self.scale is None else self.scale
        return float((self._squares * (self._raw_unit / self.unit / scale) ** 2).sum())

    @property
    def is_explicit(self) -> bool:
        return self.center is None and self.matrix.explicit() is not None

    def explicit(self) -> Any:
        """The operator as a sparse matrix, if it `is_explicit`."""
        from scipy.sparse import csr_array

        scale = np.ones(self.matrix.shape[1]) if self.scale is None else self.scale
        return csr_array(self.matrix.explicit()).multiply(1 / (scale * self.unit))


def _is(value: Any, flag: bool) -> bool:
    return isinstance(value, bool | np.bool_) and value == flag


def _vector(name: str, value: Any, matrix: Matrix) -> Array | None:
    if value is None or _is(value, False):
        return None
    vector, length = np.asarray(to_host(value)), matrix.shape[1]
    if (
        vector.shape != (length,)
        or vector.dtype.kind not in "iufc"
        or not np.isfinite(vector).all()
    ):
        raise InputError(f"{name} must be True, False, or {length} finite numbers, one a column.")
    return matrix.device.put(vector.astype(np.result_type(vector, np.float64)))
