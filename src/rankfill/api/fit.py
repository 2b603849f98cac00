"""The result of `complete`."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rankfill.api import uncertainty
from rankfill.api.devices import to_host
from rankfill.api.diagnosis import off_scale_warnings, short_lines
from rankfill.api.inputs import Source
from rankfill.api.labels import UNSEEN, warn_of_unseen
from rankfill.api.new_rows import RowRule, read_new_rows
from rankfill.api.predictor import Predictor
from rankfill.api.recommend import best_columns
from rankfill.completion.driver import Errors, Status, Step
from rankfill.completion.posterior import Posterior
from rankfill.completion.scaling import SIDES
from rankfill.core import threads
from rankfill.core.errors import DataWarning, InputError, RankfillWarning, check_count
from rankfill.core.factors import Model, Triplets
from rankfill.core.limits import check_fits
from rankfill.core.protocols import Array

_CUT_SHORT = (Status.INTERRUPTED, Status.TIME_LIMIT, Status.DIVERGED)


@dataclass(frozen=True, repr=False, eq=False)
class Fit:
    """A completed matrix, held as factors.

    The prediction for cell (i, j) is row_offset[i] + col_offset[j] + row_scale[i] · col_scale[j] ·
    (u diag(s) vt)[i, j], cut to `bounds`. Where its row or column is empty, it is the baseline's.
    """

    source: Source
    predictor: Predictor
    method: str
    # The values that the run used for lam, tau or delta, and why `auto` chose as it did.
    settings: Mapping[str, float]
    reason: str | None
    center: str | bool
    scale: str | bool
    status: Status
    history: Sequence[Step]
    search: Sequence[Step]
    residual: float
    objective: float | None
    gap: float | None
    # In the data's units, or in standard deviations where the data was scaled.
    heldout_rmse: float | None
    baseline_rmse: float | None
    seconds: float
    warnings: Sequence[str]
    posterior: Posterior | None
    errors: Errors | None
    rule: RowRule
    # Repeats the run with entries held out.
    score_again: Callable[..., Fit] | None

    @property
    def model(self) -> Model:
        """In units of `unit`."""
        return self.predictor.model

    @property
    def unit(self) -> float:
        """A power of two."""
        return self.predictor.unit

    @property
    def bounds(self) -> tuple[float, float] | None:
        return self.predictor.bounds

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.entries.shape

    @property
    def row_ids(self) -> Array | None:
        return self.source.entries.row_ids

    @property
    def col_ids(self) -> Array | None:
        return self.source.entries.col_ids

    @property
    def converged(self) -> bool:
        return self.status in (Status.CONVERGED, Status.PEAKED)

    @property
    def n_iter(self) -> int:
        return len(self.history)

    @property
    def rank(self) -> int:
        return self.model.rank

    @cached_property
    def _triplets(self) -> Triplets:
        with threads.using():
            u, s, v = Triplets.of_product(self.model.left, self.model.right)
        return Triplets(u, s if self.scale else s * self.unit, v).fix_signs()

    @property
    def u(self) -> Array:
        return self.source.outlet(self._triplets.u)

    @property
    def s(self) -> Array:
        return self.source.outlet(self._triplets.s)

    @property
    def vt(self) -> Array:
        return self.source.outlet(self._triplets.v.T)

    @property
    def row_offset(self) -> Array:
        return self.source.outlet(self.model.scaling.row_offset * self.unit)

    @property
    def col_offset(self) -> Array:
        return self.source.outlet(self.model.scaling.col_offset * self.unit)

    @property
    def row_scale(self) -> Array:
        return self.source.outlet(
            self.model.scaling.row_scale * (self.unit if self.scale == "rows" else 1)
        )

    @property
    def col_scale(self) -> Array:
        return self.source.outlet(
            self.model.scaling.col_scale * (self.unit if SIDES[self.scale].cols else 1)
        )

    def _pairs(self, rows: ArrayLike, cols: ArrayLike) -> tuple[Array, Array, tuple[int, ...]]:
        entries = self.source.entries
        i, j = entries.row_labels.find(to_host(rows)), entries.col_labels.find(to_host(cols))
        try:
            shape = np.broadcast_shapes(i.shape, j.shape)
        except ValueError:
            raise InputError(
                f"Rows and columns must pair up, but their shapes are {i.shape} and {j.shape}."
            ) from None
        i, j = (np.broadcast_to(side, shape).astype(np.int64).ravel() for side in (i, j))
        warn_of_unseen(i, j, stacklevel=3)
        return i, j, shape

    def predict(self, rows: ArrayLike, cols: ArrayLike) -> Array:
        """The model's value for each pair, observed or not: ids if the data had them, or positions.

        `rows` and `cols` broadcast. An unseen id gets the baseline, and a warning gives the count.
        """
        i, j, shape = self._pairs(rows, cols)
        return self.source.outlet(self.predict_at(i, j).reshape(shape)[()])

    def predict_at(self, i: Array, j: Array) -> Array:
        """At flat positions that have been checked."""
        with threads.using():
            return self.predictor.in_user_units(self.predictor.at(i, j))

    def interval(self, rows: ArrayLike, cols: ArrayLike, level: float = 0.9) -> tuple[Array, Array]:
        """(low, high) for each pair, to hold a new observation with the probability `level`.

        A fit that held out no entries is run once more, on the first call, to learn its errors.
        """
        i, j, shape = self._pairs(rows, cols)
        low, high = self.interval_at(i, j, level)
        return self.source.outlet(low.reshape(shape)[()]), self.source.outlet(
            high.reshape(shape)[()]
        )

    def interval_at(self, i: Array, j: Array, level: float) -> tuple[Array, Array]:
        """At flat positions that have been checked."""
        uncertainty.check_level(level)
        source = self.posterior or self._scored.errors
        with threads.using():
            reach = uncertainty.reach(source, self.predictor, i, j, level, self._is_unpenalised)
            values = self.predictor.at(i, j)
        low, high = map(self.predictor.in_user_units, (values - reach, values + reach))
        return low, high

    @property
    def _is_unpenalised(self) -> bool:
        return self.posterior is None and not self.rule.lam

    def scored(self, **keywords: Any) -> Fit:
        """This fit with held-out errors, from one more run if it held out no entries."""
        if self.errors is not None or self.score_again is None:
            return self
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RankfillWarning)
            trial = self.score_again(**keywords)
        if trial.status != self.status and trial.status in _CUT_SHORT:
            return replace(self, score_again=None)
        scores = {"heldout_rmse": trial.heldout_rmse, "baseline_rmse": trial.baseline_rmse}
        return replace(self, errors=trial.errors, score_again=None, **scores)  # type: ignore[arg-type]

    @cached_property
    def _scored(self) -> Fit:
        return self.scored()

    def recommend(self, rows: ArrayLike | None = None, n: int = 10) -> Any:
        """A row's n best unobserved columns, best first. Several rows, or all, give a list."""
        check_count("n", n)
        labels = self.source.entries.row_labels
        places = (
            np.arange(labels.size) if rows is None else labels.find(to_host(rows)).astype(np.int64)
        )
        if unseen := int((places == UNSEEN).sum()):
            message = f"{unseen:,} of {places.size:,} rows are unseen, and get the baseline's best."
            warnings.warn(message, DataWarning, stacklevel=2)
        found, ids = self.recommend_at(places.ravel(), n), self.col_ids
        if ids is not None:
            found = [ids[best] for best in found]
        elif self.source.outlet.to_gpu:
            found = list(map(self.source.outlet, found))
        return found if places.ndim else found[0]

    def recommend_at(self, rows: Array, n: int) -> list[Array]:
        """For positions that have been checked, as positions."""
        with threads.using():
            return best_columns(self.predictor, rows, n)

    def fold_in(self, new_rows: Any, row_features: Any = None) -> Fit:
        """The fit of rows that this one has not seen, with the columns held as they are.

        new_rows: data as for `complete`, or one row: flat, or a mapping from column to value.
        """
        return self._folded_in(new_rows, row_features, draw=True)

    def _folded_in(self, new_rows: Any, row_features: Any, draw: bool) -> Fit:
        source = read_new_rows(new_rows, self.source.entries.col_labels)
        fitted = self.predictor.parent or self.predictor
        with threads.using():
            found = self.rule.apply(fitted, self.posterior, source.entries, row_features, draw)
        lines = source.entries.row_labels, source.entries.matrix.layout.row_counts
        notes = short_lines(*lines, self.rank) if self._is_unpenalised else []
        notes += off_scale_warnings(source.entries, self.bounds)
        for note in notes:
            warnings.warn(note, DataWarning, stacklevel=3)
        return replace(self, source=source, predictor=found[0], posterior=found[1], warnings=notes)

    def transform(self, new_rows: Any, row_features: Any = None) -> Any:
        """New rows with their holes filled, in their own type, without refitting."""
        return self._folded_in(new_rows, row_features, draw=False).fill()

    def fill(self) -> Any:
        """The data with its holes filled, in its own type. Sparse input gives an array."""
        return self._restored(self.fill_rows(0, self.shape[0]))

    def _restored(self, filled: Array) -> Any:
        return self.source.restore(filled, self.predictor.data.layout.col_counts < self.shape[0])

    def fill_rows(self, first: int, last: int) -> Array:
        """Rows first to last − 1 of the filled matrix, as an array."""
        rows = range(self.shape[0])[first:last]
        check_fits((len(rows), self.shape[1]), 12, "Use predict() for the cells that you need.")
        with threads.using():
            return self.source.outlet(self.predictor.filled(rows))

    def imputations(self, n: int = 5, seed: int = 0) -> list[Any]:
        """n tables like `fill()`, each from its own noisy draw, for multiple imputation."""
        check_count("n", n)
        check_count("seed", seed, least=0)
        if self.posterior is None or n > len(self.posterior.draws):
            kept = len(self.posterior.draws) if self.posterior else 0
            raise InputError(
                f"{n} imputations need as many draws, and this {self.method} fit has {kept}. "
                f"Fit with rf.Bayes(keep={max(n, 16)})."
            )
        check_fits(self.shape, 8 * (n + 3), "Ask for fewer imputations.")
        draws, rng = self.posterior.draws, np.random.default_rng(seed)
        with threads.using():
            tables = (
                uncertainty.drawn_table(
                    self.posterior, self.predictor, draws[len(draws) * k // n], rng
                )
                for k in range(n)
            )
            return [
                self._restored(self.source.outlet(self.predictor.with_entries(table, 0)))
                for table in tables
            ]

    def filled_mask(self, first: int = 0, last: int | None = None) -> Array:
        """True for the cells that `fill` supplies, and False for the observed ones."""
        rows, matrix = range(self.shape[0])[first:last], self.source.entries.matrix
        check_fits((len(rows), self.shape[1]), 9, "Ask for a range of rows.")
        cells = np.full((len(rows), self.shape[1]), np.nan, matrix.dtype)
        matrix.write_into(cells, rows.start)
        return self.source.outlet(np.isnan(cells))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file for `rankfill.load`. It holds the observed entries too."""
        from rankfill.files.atomic import write_together
        from rankfill.files.model import write_model

        write_together({Path(path): partial(write_model, self._scored)})

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained web page on the data, the run and its errors."""
        from rankfill.files.atomic import write_together
        from rankfill.report.page import write_page

        write_together({Path(path): partial(write_page, self._scored, "")})

    def _repr_html_(self) -> str:
        from rankfill.report.page import fragment

        return fragment(self)

    def __repr__(self) -> str:
        from rankfill.api.summary import summarise

        return summarise(self)
