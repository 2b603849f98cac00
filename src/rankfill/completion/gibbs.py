"""The Gibbs chain of value = offsets + u · v + noise, whose level varies by row and by column."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rankfill.completion.features import Features
from rankfill.completion.priors import FactorPrior, NoiseLevels, normal_block
from rankfill.completion.problem import Problem
from rankfill.completion.scaling import Sides, mean_of, shrunk_offsets
from rankfill.completion.tape import step
from rankfill.core.arrays import namespace, times_columns
from rankfill.core.dense import product
from rankfill.core.protocols import Array, Observed
from rankfill.linalg.subspace import subspace_steps

# Each draw overshoots its mean by this much (Adler, 1981), so that the chain moves faster.
_EXCESS = 0.6
# A row's own factors can absorb about this many errors, so fewer say little of its noise.
_LEAST_ROW_STRENGTH, _LEAST_COLUMN_STRENGTH = 30, 4
_STRENGTH_EVERY = 4
# Adding this in float32 and taking it off again rounds a value to a few millionths.
_ROUNDER = 16.0
# So few keep their own precision. A second set of kernels would double a first run's compiling.
_FEW_ENTRIES = 5000


class Unknowns(NamedTuple):
    """For each side: its factors, and then its offsets if it has any."""

    rows: Array
    cols: Array


@dataclass(frozen=True)
class Form:
    """How to read a side's unknowns."""

    rank: int
    offsets: Sides

    def design(self, other: Array, for_rows: bool) -> tuple[Array, Array | None]:
        """What one side is regressed on, and what is taken from its values first."""
        own, theirs = self.offsets if for_rows else self.offsets[::-1]
        factor = other[:, : self.rank]
        design = with_ones(factor) if own else factor
        return design, other[:, self.rank] if theirs else None

    def folded(self, unknowns: Unknowns) -> tuple[Array, Array]:
        """Two factors whose product is the prediction."""
        design, shift = self.design(unknowns.cols, for_rows=True)
        if shift is None:
            return unknowns.rows, design
        return with_ones(unknowns.rows), np.column_stack([design, shift])


def with_ones(block: Array) -> Array:
    return np.column_stack([block, namespace(block).ones(len(block), block.dtype)])


class _Side:
    """The rows, or the columns."""

    def __init__(self, entries: Observed, given: Array | None, width: int, chain: Chain) -> None:
        self.given, self.features = given, Features.fit(entries.pattern(), given, width, chain.rng)
        self.prior = FactorPrior(self.features.of(entries.pattern(), given))
        self.draw = self.mean = entries.xp.zeros((entries.shape[0], 0), entries.dtype)

    def take(self, entries: Observed, weights: Observed | None, least_strength: int) -> None:
        self.entries, self.weights, pattern = entries, weights, entries.pattern()
        self.counts = pattern.row_sums()
        self.noise = NoiseLevels(self.counts, least_strength)
        self.prior.use(self.features.of(pattern, self.given))


class Chain:
    """Its values are the problem's, divided by `spread`, which may be negative.

    It runs in float32 as a rule, since its random error far exceeds rounding. It can magnify a
    change in the last bit, so its values are brought to a form that does not depend on their units.
    """

    def __init__(self, problem: Problem, rank: int, pattern_width: int) -> None:
        self.rng, observed = problem.rng, problem.observed
        skew = observed.dot(observed.times(observed))
        self.spread = math.copysign(problem.norm / observed.count**0.5 or 1.0, skew)
        self.dtype = observed.dtype if observed.count <= _FEW_ENTRIES else np.dtype(np.float32)
        data = self._values(problem)
        turned = data.transpose()
        self.rows = _Side(data, problem.row_features, pattern_width, self)
        self.cols = _Side(turned, problem.col_features, pattern_width, self)
        self._use(data, turned, problem.weights)
        self.form, self.precision, self.sweeps = Form(0, problem.joint_sides), 1.5, 0
        offsets = shrunk_offsets(data, self.form.offsets)[:2]
        for side, offset, has in zip(self.sides, offsets, self.form.offsets, strict=True):
            side.draw = offset[:, None].astype(self.dtype) if has else side.draw
        self.widen(rank)

    @property
    def sides(self) -> tuple[_Side, _Side]:
        return self.rows, self.cols

    @property
    def draws(self) -> Unknowns:
        return Unknowns(self.rows.draw, self.cols.draw)

    @property
    def means(self) -> Unknowns:
        """Each side's mean given the other's draw, which varies less than its own draw."""
        return Unknowns(self.rows.mean, self.cols.mean)

    def _values(self, problem: Problem) -> Observed:
        values = problem.observed.times(1 / self.spread).astype(np.float32)
        ones = values.pattern()
        rounded = values.add(ones, _ROUNDER, out=values).add(ones, -_ROUNDER, out=values)
        return rounded.astype(self.dtype)

    def take(self, problem: Problem) -> None:
        """Go on with this problem's entries."""
        del self.rows.entries, self.cols.entries  # before their successors take as much again
        data = self._values(problem)
        self._use(data, data.transpose(), problem.weights)

    def _use(self, data: Observed, turned: Observed, weights: Observed | None) -> None:
        weights = weights and weights.times(1 / mean_of(weights)).astype(self.dtype)
        self.rows.take(data, weights, _LEAST_ROW_STRENGTH)
        self.cols.take(turned, weights and weights.transpose(), _LEAST_COLUMN_STRENGTH)

    @step
    def widen(self, rank: int) -> None:
        """Start the further factors from the residual's leading triplets."""
        rest, old = self.rows.entries, self.form.rank
        if self.cols.draw.size or self.rows.draw.size:
            rest = rest.residual(*self.form.folded(self.draws))
        start = rest.random(self.rng, rest.shape[1], rank - old)
        u, s, v = subspace_steps(rest, start, 2).fix_signs()
        sampled = rest.sample(times_columns(u, s), v)
        root = np.sqrt(s * max(sampled.dot(rest), 0) / (sampled.dot(sampled) or 1.0))
        for side, new in zip(self.sides, (u, v), strict=True):
            parts = side.draw[:, :old], times_columns(new, root), side.draw[:, old:]
            side.draw = side.mean = np.hstack(parts)
        self.form = Form(rank, self.form.offsets)

    @step
    def sweep(self) -> None:
        self._draw(self.cols, self.rows)
        self._draw(self.rows, self.cols)
        self.sweeps += 1

    def _draw(self, side: _Side, other: _Side) -> None:
        rng, entries, prior = self.rng, side.entries, side.prior
        prior.draw(side.draw, rng)
        design, shift = self.form.design(other.draw, side is self.rows)
        # The start is no draw from the posterior, so it is not worth overshooting from.
        excess = _EXCESS if self.sweeps > 2 else 0.0
        side.mean, side.draw, misfits = entries.solve_rows(
            design,
            prior.precisions,
            centre=product(prior.features, prior.slopes),
            noise=normal_block(rng, entries, *side.draw.shape) * (1 - excess**2) ** 0.5,
            start=side.draw,
            excess=excess,
            shift=shift,
            weights=side.weights,
            row_weights=side.noise.weights * self.precision,
            col_weights=other.noise.weights,
        )
        # Exact data would drive the noise below what the misfits can resolve.
        misfits += side.counts * (100 * float(np.finfo(np.float32).eps))
        if self.sweeps % _STRENGTH_EVERY == 0:
            side.noise.draw_strength(misfits * self.precision, rng)
        side.noise.draw(misfits * self.precision, rng)
        total = float(misfits @ side.noise.weights) + 1e-3
        self.precision = 2 * rng.standard_gamma((1 + entries.count) / 2) / total
