"""`cross_validate`: a method's error on entries that it has not seen."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from rankfill.api.complete import complete
from rankfill.api.devices import is_on_gpu
from rankfill.api.entries import Entries
from rankfill.api.inputs import read_source
from rankfill.api.options import refuse_checkpoint
from rankfill.api.scores import Scores, both_predictions, column_spreads
from rankfill.completion.driver import Status
from rankfill.completion.method import Settings
from rankfill.completion.scaling import SIDES
from rankfill.core.errors import DataWarning, InputError, check_count
from rankfill.core.protocols import Array


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation(Scores):
    fold_rmse: Array
    # One for each entry, by row and then by column, from the fit that did not see it.
    predictions: Array

    def __repr__(self) -> str:
        low, high = self.fold_rmse.min(), self.fold_rmse.max()
        return f"{super().__repr__()}\n{len(self.fold_rmse)} folds: RMSE {low:.4g} to {high:.4g}"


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
    refuse_checkpoint(keywords, "Cross-validation")
    entries = read_source(data, keywords.pop("duplicates", None)).entries
    if folds > len(entries):
        raise InputError(f"There are {len(entries)} entries, too few for {folds} folds.")
    keywords.setdefault("device", "cuda" if is_on_gpu(data) else None)
    fold_of = np.random.default_rng(seed).permutation(len(entries)) % folds
    rows, cols, predictions, scaled = entries.rows, entries.cols, np.empty((2, len(entries))), False
    for fold in range(folds):
        held = fold_of == fold
        kept = Entries.from_sorted(
            entries.matrix.select(~held), entries.row_labels, entries.col_labels
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DataWarning)  # hiding entries empties some rows
            fit = complete(kept, method, seed=seed, **keywords)
        if fit.status == Status.INTERRUPTED:
            raise KeyboardInterrupt
        predictions[:, held] = both_predictions(fit, rows[held], cols[held])
        scaled |= SIDES[fit.scale].cols
    errors = predictions - entries.values
    errors /= column_spreads(entries, fit.unit)[cols] if scaled else 1
    fold_rmse = np.sqrt(np.bincount(fold_of, errors[0] ** 2) / np.bincount(fold_of))
    return CrossValidation.of(errors, scaled, fold_rmse=fold_rmse, predictions=predictions[0])
