"""`cross_validate`: a method's error on entries that it has not seen."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from rankfill.api.complete import complete
from rankfill.api.devices import is_on_gpu
from rankfill.api.entries import Entries
from rankfill.api.inputs import read_source
from rankfill.completion.method import Settings
from rankfill.completion.scaling import SIDES, fit_scaling
from rankfill.core import threads
from rankfill.core.errors import DataWarning, InputError, check_count
from rankfill.core.protocols import Array


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation:
    """Errors over all entries. In standard deviations of their columns, if `standardised`."""

    rmse: float
    mae: float
    baseline_rmse: float
    baseline_mae: float
    fold_rmse: Array
    fold_mae: Array
    standardised: bool
    # One for each entry, by row and then by column, from the fit that did not see it.
    predictions: Array

    def __repr__(self) -> str:
        units = " standard deviations" * self.standardised
        return (
            f"{len(self.fold_rmse)} folds: RMSE {self.rmse:.4g} (folds {self.fold_rmse.min():.4g} "
            f"to {self.fold_rmse.max():.4g}), MAE {self.mae:.4g}{units}\n"
            f"baseline: RMSE {self.baseline_rmse:.4g}, MAE {self.baseline_mae:.4g}"
        )


def cross_validate(
    data: Any, method: str | Settings = "auto", *, folds: int = 5, seed: int = 0, **keywords: Any
) -> CrossValidation:
    """Deal the entries into folds at random, and predict each fold from the others.

    The keywords are those of `complete`. Every choice that it makes is made anew for each fold.
    """
    check_count("folds", folds, least=2)
    check_count("seed", seed, least=0)
    if keywords.get("init") is not None:
        raise InputError("`init` has seen the entries that are to be held out. Leave it out.")
    entries = read_source(data, keywords.pop("duplicates", None)).entries
    if folds > len(entries):
        raise InputError(f"There are {len(entries)} entries, too few for {folds} folds.")
    keywords.setdefault("device", "cuda" if is_on_gpu(data) else None)
    fold_of = np.random.default_rng(seed).permutation(len(entries)) % folds
    rows, cols, (predictions, baseline) = entries.rows, entries.cols, np.empty((2, len(entries)))
    scaled = False
    for fold in range(folds):
        held = fold_of == fold
        kept = Entries.from_sorted(
            entries.matrix.select(~held), entries.row_labels, entries.col_labels
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DataWarning)  # hiding entries empties some rows
            fit = complete(kept, method, seed=seed, **keywords)
        predictor, scaled = fit.predictor, scaled or SIDES[fit.scale].cols
        with threads.using():
            for out, of in ((predictions, predictor.at), (baseline, predictor.from_baseline)):
                out[held] = predictor.in_user_units(of(rows[held], cols[held]))
    scales = np.ones(1)
    if scaled:
        with threads.using():
            matrix = entries.matrix.times(1 / fit.unit)
            scales = fit_scaling(matrix, "columns", "columns").col_scale[cols] * fit.unit
    ours, theirs = (np.abs(each - entries.values) / scales for each in (predictions, baseline))
    sizes = np.bincount(fold_of)
    return CrossValidation(
        rmse=float(np.sqrt(np.mean(ours**2))),
        mae=float(ours.mean()),
        baseline_rmse=float(np.sqrt(np.mean(theirs**2))),
        baseline_mae=float(theirs.mean()),
        fold_rmse=np.sqrt(np.bincount(fold_of, ours**2) / sizes),
        fold_mae=np.bincount(fold_of, ours) / sizes,
        standardised=scaled,
        predictions=predictions,
    )
