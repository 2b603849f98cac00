"""What a method is given: the entries, how to standardise them, and how to score a model."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from rankfill.completion.scaling import (
    SIDES,
    Sides,
    fit_baseline,
    fit_scaling,
    standardised,
    unscaled,
)
from rankfill.completion.tape import Given, step
from rankfill.core.clock import Clock
from rankfill.core.factors import Model, Scaling, Triplets
from rankfill.core.protocols import Array, Observed

# More held-out entries than this sharpen no choice, and are better spent on the fit.
_ENOUGH_HELD_OUT = 200_000
# The share of a time limit that may go to choosing settings.
_SEARCH_SHARE = 0.7


@dataclass(frozen=True)
class Problem(Given):
    # The user's values divided by `unit`, a power of two that keeps squares within range.
    data: Observed
    unit: float
    seed: int
    center: str | bool = False
    scale: str | bool = False
    # Whether the method fits the offsets of `center` itself, jointly with the factors.
    joint_offsets: bool = False
    weights: Observed | None = None
    row_features: Array | None = None
    col_features: Array | None = None
    held_out: Observed | None = None
    held_out_share: float | None = None
    init: Model | None = None
    time_limit: float = math.inf
    clock: Clock = field(default_factory=Clock)
    # Held-out errors are divided by these scales; by the problem's own if there are none.
    yardstick: Scaling | None = None

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    @cached_property
    def scaling(self) -> Scaling:
        only_mean = self.joint_offsets and self.center and not self.scale
        return fit_scaling(self.data, "mean" if only_mean else self.center, self.scale)

    @cached_property
    def observed(self) -> Observed:
        """The standardised entries, which are what a method fits."""
        return standardised(self.data, self.scaling)

    @cached_property
    def norm(self) -> float:
        return self.observed.norm()

    @cached_property
    def baseline(self) -> Model:
        scaling = fit_baseline(self.data, by_column=SIDES[self.scale].cols)
        return Model(*Triplets.none(self.data).factors(), scaling)

    @property
    def joint_sides(self) -> Sides:
        """Under scaled columns a row's offset would no longer add to the values, and vice versa."""
        centers, scales = SIDES[self.center], SIDES[self.scale]
        return Sides(
            self.joint_offsets and centers.rows and not scales.cols,
            self.joint_offsets and centers.cols and not scales.rows,
        )

    @property
    def density(self) -> float:
        return self.data.count / math.prod(self.data.shape)

    @property
    def rounding(self) -> float:
        return float(np.finfo(self.data.dtype).eps)

    @property
    def setting_unit(self) -> float:
        """Divides a setting such as `lam`. Scaled values have no units, and nor has it then."""
        return 1.0 if self.scale else self.unit

    @property
    def typical_size(self) -> float:
        """The root mean square of the entries, in the units of a held-out RMSE."""
        return self.norm / self.data.count**0.5 * self.setting_unit

    def parts(self) -> tuple[Any, ...]:
        return self.data, self.rng

    @step
    def seconds(self) -> float:
        return self.clock.seconds()

    def is_overdue(self) -> bool:
        return self.seconds() >= self.time_limit

    def search_is_overdue(self) -> bool:
        return self.seconds() > _SEARCH_SHARE * self.time_limit

    def model(self, left: Array, right: Array) -> Model:
        return Model(left, right, self.scaling)

    @step
    def start(self, model: Model | None = None) -> Triplets:
        """The low-rank part of `model`, or else of `init`, in standardised units."""
        model = model or self.init
        if model is None:
            return Triplets.none(self.data)
        (left, right), scaling, dtype = model.scaled_factors(), self.scaling, self.data.dtype
        left, right = left / scaling.row_scale[:, None], right / scaling.col_scale[:, None]
        return Triplets.of_product(left.astype(dtype), right.astype(dtype)).above(0)

    @cached_property
    def training(self) -> Problem:
        """This problem with held-out entries: those given, or else a random share of its own."""
        if self.held_out is not None:
            return self
        count = self.data.count
        share = self.held_out_share or min(0.2 if count < 2000 else 0.1, _ENOUGH_HELD_OUT / count)
        kept, held_out = self.data.split(share, self.seed)
        weights = self.weights and self.weights.split(share, self.seed)[0]
        yardstick = None
        if self.scale:
            # A column with hardly an entry has no spread to measure errors by. It is not scored.
            known = (kept.pattern().col_sums() >= 3) | (count < 3 * kept.shape[1] / (1 - share))
            scaling = self.yardstick or self.scaling
            yardstick = replace(scaling, col_scale=np.where(known, scaling.col_scale, np.inf))
        return replace(self, data=kept, held_out=held_out, weights=weights, yardstick=yardstick)

    def errors(self, model: Model) -> Observed:
        """The held-out values less the predictions."""
        assert self.held_out is not None
        return self.held_out.residual(*model.folded())

    def rms(self, errors: Observed) -> float:
        """In the user's units, or in standard deviations where the data is scaled."""
        errors = unscaled(errors, self.yardstick or self.scaling)
        return errors.norm() / max(errors.count, 1) ** 0.5 * self.setting_unit

    @step
    def score(self, model: Model) -> float:
        return self.rms(self.errors(model))

    @step
    def scores_by_rank(self, model: Model, ranks: list[int]) -> list[float]:
        """The score of the model cut to each of the descending `ranks`."""
        (left, right), errors, scores = model.scaled_factors(), self.errors(model), []
        for upper, rank in zip([model.rank, *ranks], ranks, strict=False):
            errors = errors.residual(left[:, rank:upper], -right[:, rank:upper], out=errors)
            scores.append(self.rms(errors))
        return scores
