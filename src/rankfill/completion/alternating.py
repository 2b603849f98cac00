"""Over-relaxed alternating ridge regressions, for ½‖P(UVᵀ − M)‖² + lam/2 · (‖U‖² + ‖V‖²).

With U and V balanced, the penalty equals lam · ‖UVᵀ‖*. So ALS and Soft-Impute share this solver,
and differ in whether the rank may grow until the convex optimum is reached.
"""

import math
from dataclasses import replace

import numpy as np

from rankfill.completion.problem import Problem
from rankfill.completion.scaling import mean_of, shrunk_offsets
from rankfill.completion.tape import step
from rankfill.core.arrays import beside, on_host, times_columns
from rankfill.core.dense import column_dots, column_sums, inner, product
from rankfill.core.factors import Model, Triplets
from rankfill.core.protocols import Array, Observed
from rankfill.linalg.operators import Deflated
from rankfill.linalg.subspace import subspace_steps

_MOST_EXCESS = 0.9
_BALANCE_EVERY = 4
# A triplet is weak if its own part in the fit is this small beside the penalty's.
_WEAK = 0.02


class _Side:
    """The rows, or the columns: their entries, factors and offsets."""

    def __init__(
        self,
        entries: Observed,
        weights: Observed | None,
        offset: Array,
        offset_penalty: float | None,
    ) -> None:
        self.entries, self.weights = entries, weights
        self.offset = offset.astype(entries.dtype)
        self.offset_penalty = offset_penalty  # None where no offsets are fitted
        self.factor = entries.xp.zeros((len(offset), 0), entries.dtype)

    def solve(
        self, other: _Side, lam: float, most_penalty: float, excess: float
    ) -> tuple[float, float]:
        """Refit this side. Returns the weighted squared error, and this side's penalty."""
        design, start, rank = other.factor, self.factor, self.factor.shape[1]
        prior = np.full(rank, lam)
        if self.offset_penalty is not None:
            design = np.column_stack([design, np.ones_like(other.offset)])
            start = np.column_stack([start, self.offset])
            prior = np.append(prior, min(self.offset_penalty, most_penalty))
        solution, misfit, penalty = self.entries.improve_rows(
            design,
            prior,
            start,
            steps=self._steps(rank),
            excess=excess,
            shift=None if other.offset_penalty is None else other.offset,
            weights=self.weights,
        )
        self.factor = solution[:, :rank]
        if self.offset_penalty is not None:
            self.offset = solution[:, rank].copy()
        return misfit, penalty

    def move_mean_to(self, other: _Side, lam: float, most_penalty: float) -> None:
        """A row shared by this whole factor acts as an offset of `other`: split it at least cost.

        The fit does not change, which is why sweeps alone are slow to do it.
        """
        penalty, design = min(other.offset_penalty or 0, most_penalty) / lam, other.factor
        system = penalty * inner(design, design)
        system[np.diag_indices(len(system))] += len(self.factor)
        target = on_host(column_sums(self.factor) - penalty * (other.offset @ design))
        shared = beside(design, np.linalg.solve(system, target).astype(design.dtype))
        self.factor, other.offset = self.factor - shared, other.offset + design @ shared

    def _steps(self, rank: int) -> int:
        """A row that meets most columns has nearly diagonal normal equations: one step will do."""
        rows, cols = self.entries.shape
        return 1 if self.entries.count / rows > max(cols / 2, 2 * rank) else 2


class _Relaxation:
    """Adaptive successive over-relaxation (Young's formula). Any excess under 1 still descends."""

    def __init__(self) -> None:
        self.excess, self.fall = 0.0, math.inf

    def learn(self, fall: float) -> None:
        """Take in by how much the last sweep lowered the objective."""
        if 0 < fall < math.inf and 0 < self.fall < math.inf:
            rate, excess = min(math.sqrt(fall / self.fall), 0.99), self.excess
            if rate > excess**0.75:
                plain_rate = (rate + excess) ** 2 / ((1 + excess) ** 2 * rate)
                best = 2 / (1 + math.sqrt(1 - plain_rate)) - 1
                self.excess = min(best, _MOST_EXCESS)
            elif rate < excess * 1.05:  # the excess itself sets the pace, so it may be too large
                self.excess *= 0.95
        self.fall = fall


class Alternating:
    """Every few sweeps the factors are balanced, to u √s and v √s."""

    def __init__(self, problem: Problem, start: Triplets) -> None:
        self.problem, observed, weights = problem, problem.observed, problem.weights
        joint = problem.joint_sides
        offsets, weight = shrunk_offsets(observed, joint), mean_of(weights) if weights else 1.0
        self.rows = _Side(
            observed, weights, offsets.rows, weight * offsets.row_penalty if joint.rows else None
        )
        self.cols = _Side(
            observed.transpose(),
            weights and weights.transpose(),
            offsets.cols,
            weight * offsets.col_penalty if joint.cols else None,
        )
        self.weights, self.probes = weights or observed.pattern(), self.cols.factor
        self.misfit, self.relaxation = problem.norm**2, _Relaxation()
        self.reset(start)

    @property
    def rank(self) -> int:
        return self.rows.factor.shape[1]

    @step
    def reset(self, triplets: Triplets) -> None:
        root, self.s = np.sqrt(triplets.s), triplets.s
        self.rows.factor = times_columns(triplets.u, root)
        self.cols.factor = times_columns(triplets.v, root)
        self.objective, self.unbalanced_sweeps = math.inf, 0
        self.before: tuple[Array, Array] | None = None  # the columns, ahead of their last solve

    @step
    def resume(self, model: Model, most_rank: int) -> None:
        """Go on from a model's factors, and from its offsets where these are fitted."""
        ours, theirs = self.problem.scaling, model.scaling
        for side, offset in (
            (self.rows, (theirs.row_offset - ours.row_offset) / ours.row_scale),
            (self.cols, (theirs.col_offset - ours.col_offset) / ours.col_scale),
        ):
            if side.offset_penalty is not None:
                # A model that never saw a scaled column may put its offset anywhere.
                limit = 10 if self.problem.scale else np.inf
                side.offset = offset.clip(-limit, limit).astype(side.offset.dtype)
        self.reset(self.problem.start(model).first(most_rank))

    @step
    def triplets(self) -> Triplets:
        if self.unbalanced_sweeps:
            self._balance()
        root = beside(self.rows.factor, np.sqrt(self.s))
        return Triplets(self.rows.factor / root, self.s, self.cols.factor / root)

    @step
    def model(self) -> Model:
        scaling = self.problem.scaling
        scaling = replace(
            scaling,
            row_offset=scaling.row_offset + scaling.row_scale * self.rows.offset,
            col_offset=scaling.col_offset + scaling.col_scale * self.cols.offset,
        )
        return Model(self.rows.factor, self.cols.factor, scaling)

    def residual(self) -> Observed:
        """Weighted, so that it is minus the gradient of the data term."""
        rows, cols = self.rows, self.cols
        left, right = rows.factor, cols.factor
        if self.problem.joint_offsets:
            left = np.column_stack([left, rows.offset, np.ones_like(rows.offset)])
            right = np.column_stack([right, np.ones_like(cols.offset), cols.offset])
        return self._weighted(rows.entries.residual(left, right))

    def _weighted(self, values: Observed) -> Observed:
        return values if self.rows.weights is None else values.times(self.rows.weights)

    def _most_penalty(self, lam: float) -> float:
        """The offsets' penalty has no units, and must vanish with lam for exact data to be met."""
        return lam * self.problem.data.count**0.5 / self.problem.norm

    def row_offset_penalty(self, lam: float) -> float | None:
        penalty = self.rows.offset_penalty
        return None if penalty is None else min(penalty, self._most_penalty(lam))

    @step
    def sweep(self, lam: float) -> None:
        rows, cols, excess = self.rows, self.cols, self.relaxation.excess
        most_penalty = self._most_penalty(lam)
        if self.unbalanced_sweeps >= _BALANCE_EVERY:
            for side, other in ((rows, cols), (cols, rows)):
                if lam and other.offset_penalty is not None:
                    side.move_mean_to(other, lam, most_penalty)
                    self.before = None
            self._balance()
        # The columns overshoot only now, so that the model between sweeps has them at their best.
        if self.before is not None:
            cols.factor = cols.factor + excess * (cols.factor - self.before[0])
            cols.offset = cols.offset + excess * (cols.offset - self.before[1])
        self.before = cols.factor, cols.offset
        _, row_penalty = rows.solve(cols, lam, most_penalty, excess)
        self.misfit, col_penalty = cols.solve(rows, lam, most_penalty, 0.0)
        before, self.objective = self.objective, (self.misfit + row_penalty + col_penalty) / 2
        self.relaxation.learn(before - self.objective)
        self.unbalanced_sweeps += 1

    def _balance(self) -> None:
        """Change basis so that UᵀU = VᵀV = diag(s), and drop the columns that have vanished."""
        self.unbalanced_sweeps = 0
        if not self.rank:
            return
        left, right = self.rows.factor, self.cols.factor
        gram, rounding = inner(left, left), self.problem.rounding
        ridge = len(gram) * rounding * gram.diagonal() + np.finfo(np.float64).tiny ** 0.5
        lower = np.linalg.cholesky(gram + np.diag(ridge))
        squares, rotation = np.linalg.eigh(lower.T @ inner(right, right) @ lower)
        floor = max(1e-15 * float(squares[-1]), (rounding * self.problem.norm) ** 2)
        alive = np.flatnonzero(squares > floor)[::-1]
        s, rotation = np.sqrt(squares[alive]), rotation[:, alive]
        self.rows.factor = product(left, np.linalg.solve(lower.T, rotation) * np.sqrt(s))
        change = lower @ rotation / np.sqrt(s)
        self.cols.factor = product(right, change)
        self.before = self.before and (product(self.before[0], change), self.before[1])
        self.s = s.astype(left.dtype)

    @step
    def review(self, lam: float, most_rank: int, most_new: int) -> None:
        """Drop the triplets that no longer pay their penalty, and add those that would."""
        (u, s, v), residual = self.triplets(), self.residual()
        # Sweeps move a weak triplet's value very slowly, so set it by a Newton step.
        curvature = column_dots(u * u, self.weights.matmul(v * v))
        best = s + (column_dots(u, residual.matmul(v)) - lam) / curvature
        weak = (np.maximum(s, best) * curvature < _WEAK * lam) | (best <= 0)
        s = np.where(weak, best, s).astype(s.dtype)
        kept = np.flatnonzero(s > 0)
        u, s, v = u[:, kept], s[kept], v[:, kept]
        if weak.any():
            self.reset(Triplets(u, s, v))

        room = min(most_rank - len(s), most_new)
        new = self._outside(residual, u, v, room).shrink(lam * (1 + 8 * self.problem.rounding))
        new = new.first(room).above(8 * self.problem.rounding * self.problem.norm)
        if len(new.s):
            self.add(new, residual)

    @step
    def add(self, new: Triplets, residual: Observed) -> None:
        """Append triplets of the shrunk residual, as far as they lower the objective."""
        sampled = residual.sample(*new.factors())
        length = float(new.s @ new.s) / (sampled.dot(self._weighted(sampled)) or 1.0)
        both = zip(self.triplets(), new._replace(s=length * new.s), strict=True)
        self.reset(Triplets(*map(np.hstack, both)))

    def _outside(self, residual: Observed, u: Array, v: Array, count: int) -> Triplets:
        """Estimates of the residual's leading triplets outside the span of u and v."""
        if count <= 0:
            return Triplets.none(residual)
        width = min(-(-count // 8) * 8, min(residual.shape) - u.shape[1])
        probes = residual.random(self.problem.rng, residual.shape[1], width) / len(v) ** 0.5
        known = min(width, self.probes.shape[1])
        probes[:, :known] = 0.1 * probes[:, :known] + self.probes[:, :known]
        steps = 1 if width == residual.shape[1] else 2  # the whole space needs no iteration
        found = subspace_steps(Deflated(residual, u, v) if u.size else residual, probes, steps)
        self.probes = found.v
        return found
