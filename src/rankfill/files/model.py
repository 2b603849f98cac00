"""The model file: a zip of `model.json` and .npy arrays, as docs/model-file.md describes."""

import json
import os
import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from rankfill.api.entries import Entries, check_shape
from rankfill.api.fit import Fit
from rankfill.api.inputs import Source, checked_layout
from rankfill.api.labels import Labels, id_text
from rankfill.api.new_rows import RowRule
from rankfill.api.predictor import Predictor
from rankfill.api.side_features import SideFeatures
from rankfill.backends.cpu.sparse import SparseMatrix
from rankfill.completion.driver import Errors, Status, Step
from rankfill.completion.features import Features
from rankfill.completion.gibbs import Form
from rankfill.completion.posterior import Draw, Posterior
from rankfill.completion.scaling import SIDES, Sides
from rankfill.core.errors import InputError
from rankfill.core.factors import Model, Scaling
from rankfill.core.protocols import Array
from rankfill.files.archive import Archive, write_archive

FORMAT, VERSION = "rankfill model", 1
_RUN = (
    *("method", "settings", "reason", "center", "scale", "residual", "objective", "gap"),
    *("heldout_rmse", "baseline_rmse", "seconds", "warnings"),
)


def _ids(labels: Labels) -> Any:
    """An id that JSON has no type for is stored as the text by which it is matched."""
    if labels.ids is None or labels.ids.dtype != object:
        return labels.ids
    return [each if type(each) in (str, int) else id_text(each) for each in labels.ids]


def _predictor(predictor: Predictor) -> dict[str, Any]:
    data, model = predictor.data, predictor.model
    return {
        "shape": data.shape,
        "starts": data.layout.starts,
        "columns": data.layout.columns,
        "values": data.values,
        "left": model.left,
        "right": model.right,
        "scaling": vars(model.scaling),
        "unit": predictor.unit,
        "bounds": predictor.bounds and [repr(end) for end in map(float, predictor.bounds)],
        "informed": predictor.informed,
        "parent": predictor.parent and _predictor(predictor.parent),
    }


def _posterior(posterior: Posterior) -> dict[str, Any]:
    return {
        "rank": posterior.form.rank,
        "offsets": posterior.form.offsets,
        "scaling": vars(posterior.scaling),
        "spread": posterior.spread,
        "row_features": vars(posterior.row_features),
        "row_strength": posterior.row_strength,
        "draws": [draw._asdict() for draw in posterior.draws],
    }


def write_model(fit: Fit, file: BinaryIO) -> None:
    entries, rule, features = fit.source.entries, vars(fit.rule), fit.rule.features
    contents = {
        "format": FORMAT,
        "version": VERSION,
        "run": {name: getattr(fit, name) for name in _RUN} | {"status": fit.status.name},
        "history": np.array([*fit.search, *fit.history], np.float64).reshape(-1, len(Step._fields)),
        "row_ids": _ids(entries.row_labels),
        "col_ids": _ids(entries.col_labels),
        "other_columns": list(map(str, fit.source.other_columns)),
        "predictor": _predictor(fit.predictor),
        "errors": fit.errors and fit.errors._asdict(),
        "rule": rule
        | {"features": features and asdict(features) | {"names": _ids(features.names)}},
        "posterior": fit.posterior and _posterior(fit.posterior),
    }
    write_archive(file, contents)


def _floats(array: Any, *shape: int | None) -> Array:
    """Kernels check no bounds, so a file must not be able to bring an array of another shape."""
    fits = all(size in (None, found) for size, found in zip(shape, array.shape, strict=True))
    if not fits or array.dtype not in (np.float32, np.float64):
        raise ValueError(f"an array has the shape {array.shape} and the type {array.dtype}")
    return array


def _read_labels(noun: str, size: int, ids: Any) -> Labels:
    if ids is not None and len(ids) != size:
        raise ValueError(f"it has {len(ids)} ids for {size} {noun}s")
    return Labels(noun, size, np.array(ids, dtype=object) if isinstance(ids, list) else ids)


def _read_scaling(stored: dict[str, Any], shape: tuple[int, int]) -> Scaling:
    return Scaling(
        **{name: _floats(a, shape[name.startswith("col")]) for name, a in stored.items()}
    )


def _read_predictor(stored: dict[str, Any], by_column: bool) -> Predictor:
    shape = check_shape(tuple(stored["shape"]))
    layout = checked_layout(shape, stored["starts"], stored["columns"])
    left = _floats(stored["left"], shape[0], None)
    right = _floats(stored["right"], shape[1], left.shape[1])
    parent = stored["parent"] and _read_predictor(stored["parent"], by_column)
    if parent and parent.data.shape[1] != shape[1]:
        raise ValueError("its parts have different columns")
    return Predictor(
        Model(left, right, _read_scaling(stored["scaling"], shape)),
        SparseMatrix(layout, _floats(stored["values"], layout.count)),
        float(stored["unit"]),
        stored["bounds"] and (float(stored["bounds"][0]), float(stored["bounds"][1])),
        by_column,
        Sides(*stored["informed"]),
        parent,
    )


def _read_posterior(stored: dict[str, Any], shape: tuple[int, int]) -> Posterior:
    form, features = (
        Form(stored["rank"], Sides(*stored["offsets"])),
        Features(**stored["row_features"]),
    )
    _floats(features.directions, shape[1], None)
    (rows, cols), draws = shape, tuple(Draw(**draw) for draw in stored["draws"])
    width = form.rank + form.offsets.rows
    for draw in draws:
        _floats(draw.rows, rows, width)
        _floats(draw.cols, cols, form.rank + form.offsets.cols)
        _floats(draw.row_weights, rows)
        _floats(draw.col_weights, cols)
        _floats(draw.prior_precisions, width)
        _floats(draw.prior_slopes, len(features.means), width)
    scaling = _read_scaling(stored["scaling"], shape)
    return Posterior(form, scaling, stored["spread"], features, stored["row_strength"], draws)


def _read_fit(stored: dict[str, Any]) -> Fit:
    run, rule = stored["run"], stored["rule"]
    predictor = _read_predictor(stored["predictor"], SIDES[run["scale"]].cols)
    rows, cols = shape = predictor.data.shape
    labels = (
        _read_labels("row", rows, stored["row_ids"]),
        _read_labels("column", cols, stored["col_ids"]),
    )
    if features := rule["features"]:
        names = _read_labels("column", len(features["means"]), features["names"])
        features = SideFeatures(names, features["means"], features["spreads"])
    history = [
        Step(int(i), seconds, int(rank), residual, *(None if x != x else x for x in others))
        for i, seconds, rank, residual, *others in stored["history"].tolist()
    ]
    return Fit(
        source=Source(
            Entries.from_sorted(predictor.data, *labels), other_columns=stored["other_columns"]
        ),
        predictor=predictor,
        status=Status[run["status"]],
        history=[step for step in history if step.iteration],
        search=[step for step in history if not step.iteration],
        posterior=stored["posterior"] and _read_posterior(stored["posterior"], shape),
        errors=stored["errors"] and Errors(**stored["errors"]),
        rule=RowRule(**rule | {"own": Sides(*rule["own"]), "features": features}),
        score_again=None,
        **{name: run[name] for name in _RUN},
    )


def load(path: str | os.PathLike[str]) -> Fit:
    """A fit that `Fit.save` or `rankfill complete --model` wrote. Its `fill()` gives an array."""
    from rankfill.files.arrays import FAULTS

    try:
        with zipfile.ZipFile(Path(path)) as zipped:
            archive = Archive(zipped)
            if archive.index["format"] != FORMAT:
                raise ValueError("it is of another format")
            if (version := archive.index["version"]) <= VERSION:
                return _read_fit(archive.contents())
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (
        *FAULTS,
        OSError,
        TypeError,
        IndexError,
        AttributeError,
        RuntimeError,
        json.JSONDecodeError,
    ) as error:
        raise InputError(
            f"{path} is damaged, or is no rankfill model ({error}). Copy it again, or fit it anew."
        ) from None
    raise InputError(
        f"{path} has format version {version}, and this rankfill reads up to {VERSION}. Upgrade it."
    )
