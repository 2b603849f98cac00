"""Check the arguments of `complete`, and put them in the form that methods use."""

import math
from dataclasses import fields, replace
from typing import Any

import numpy as np

from rankfill.api.devices import to_host
from rankfill.api.entries import Entries
from rankfill.api.fit import Fit
from rankfill.api.inputs import is_sparse, read_source
from rankfill.backends.cpu.sparse import SparseMatrix
from rankfill.completion.als import ALS
from rankfill.completion.auto import Auto
from rankfill.completion.bayes import Bayes
from rankfill.completion.gauss_newton import GaussNewton
from rankfill.completion.method import Settings
from rankfill.completion.niht import NIHT
from rankfill.completion.soft_impute import SoftImpute
from rankfill.completion.svt import SVT
from rankfill.core.errors import InputError, check_choice
from rankfill.core.factors import Model, Scaling
from rankfill.core.protocols import Array

METHODS: dict[str, type[Settings]] = {
    method.name: method for method in (Auto, SVT, NIHT, SoftImpute, ALS, GaussNewton, Bayes)
}


def resolve_method(method: str | Settings, settings: dict[str, Any]) -> Settings:
    if not isinstance(method, Settings):
        check_choice("method", method, METHODS)
        method = METHODS[method]()
    given = {name: value for name, value in settings.items() if value is not None}
    known = [field.name for field in fields(method)]
    if unknown := [name for name in given if name not in known]:
        raise InputError(
            f"The method {method.name!r} has no setting {unknown[0]!r}. It has {', '.join(known)}."
        )
    return replace(method, **given)


def refuse_checkpoint(keywords: dict[str, Any], job: str) -> None:
    if keywords.get("checkpoint") is not None:
        raise InputError(f"{job} is several fits, and a checkpoint holds one. Leave it out.")


def check_bounds(bounds: Any) -> tuple[float, float] | None:
    if bounds is None:
        return None
    try:
        low, high = bounds
        low, high = (
            float(-math.inf if low is None else low),
            float(math.inf if high is None else high),
        )
    except TypeError, ValueError:
        low = high = math.nan
    if not low <= high:
        raise InputError(f"bounds must be (lowest, highest), not {bounds!r}.")
    return low, high


def unit_of(values: Any) -> float:
    """A power of two near the largest value. Dividing by it is exact."""
    largest, limit = float(max(values.max(), -values.min())), np.finfo(values.dtype).maxexp - 2
    return 2.0 ** min(max(math.frexp(largest)[1], -limit), limit)


def values_at(source: SparseMatrix, rows: Array, cols: Array) -> Array:
    """The values of `source` at these cells, and NaN where it has none."""
    width = np.int64(source.shape[1])
    cells, asked = source.layout.rows() * width + source.layout.columns, rows * width + cols
    places = np.searchsorted(cells, asked)
    return np.where(
        np.append(cells, -1)[places] == asked, np.append(source.values, 0)[places], np.nan
    )


def held_out_entries(validation: Any, entries: Entries) -> SparseMatrix:
    """Less any cell that is in the data, whose error would flatter the fit."""
    given = read_source(validation).entries.aligned_to(entries, "validation")
    held_out = given.select(
        np.isnan(values_at(entries.matrix, given.layout.rows(), given.layout.columns))
    )
    if not held_out.count:
        raise InputError("`validation` has no entry at a cell that the data lacks.")
    return held_out


def weight_entries(weights: Any, entries: Entries) -> SparseMatrix:
    """One weight for each entry, from a matrix like the data. Its other cells are ignored."""
    if (
        not is_sparse(weights)
        and not hasattr(weights, "columns")
        and np.ndim(to_host(weights)) == 1
    ):
        raise InputError("`weights` must be a matrix or Entries like the data, not a flat list.")
    given, layout = (
        read_source(weights).entries.aligned_to(entries, "weights"),
        entries.matrix.layout,
    )
    values = values_at(given, layout.rows(), layout.columns)
    if (wrong := ~(values >= 0)).any():
        raise InputError(
            f"The weight at {entries.place(int(wrong.argmax()))} is missing or negative. "
            "Every observed cell needs a weight of zero or more."
        )
    if not values.any():
        raise InputError("Every weight is zero, which leaves nothing to fit.")
    return SparseMatrix(layout, values.astype(given.dtype))


def initial_model(init: Any, entries: Entries, unit: float) -> Model:
    """An earlier fit as a model of this data, matched by id where both have ids."""
    if not isinstance(init, Fit):
        raise InputError(
            f"`init` must be an earlier result of complete(), not {type(init).__name__}."
        )
    old, model = init.source.entries, init.model.times(init.unit / unit)
    parts = []
    for factor, offset, known, wanted in zip(
        model.scaled_factors(),
        (model.scaling.row_offset, model.scaling.col_offset),
        (old.row_labels, old.col_labels),
        (entries.row_labels, entries.col_labels),
        strict=True,
    ):
        places = wanted.positions_in(known)
        if places is None:
            raise InputError(f"`init` has shape {old.shape}, but the data {entries.shape}.")
        # A new id starts with no factor, and the usual offset.
        factor, offset = np.pad(factor, ((0, 1), (0, 0))), np.append(offset, offset.mean())
        parts.append((factor[places], offset[places]))
    (left, row_offset), (right, col_offset) = parts
    scaling = Scaling.identity(entries.matrix)
    return Model(left, right, replace(scaling, row_offset=row_offset, col_offset=col_offset))
