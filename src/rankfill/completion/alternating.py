"""Over-relaxed alternating ridge regressions, for ½‖P(UVᵀ − M)‖² + lam/2 · (‖U‖² + ‖V‖²).

With U and V balanced, the penalty equals lam · ‖UVᵀ‖*. So ALS and Soft-Impute share this solver,
and differ in whether the rank may grow until the convex optimum is reached.
"""

import math
from dataclasses import replace

import numpy as np

from rankfill.completion.problem import Problem
from rankfill.completion.scaling import SIDES, Sides, mean_of, shrunk_offsets
from rankfill.core.dense import column_dots, inner, product
from rankfill.core.factors import Model, Triplets
from rankfill.core.protocols import Array, Observed
from rankfill.linalg.operators import Deflated
from rankfill.linalg.subspace import subspace_steps

_MOST_EXCESS = 0.9
_BALANCE_EVERY = 3


class _Side:
    """The rows, or the columns: their entries, factors and offsets, and their last moves."""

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
        self.before: tuple[Array, Array] | None = None

    def overshoot(self, excess: float) -> None:
        """Carry the last solve's move further, by `excess` of itself."""
        if self.before is not None and excess:
            factor, offset = self.before
            move = self.factor - factor
            move *= excess
            move += self.factor
            self.factor, self.offset = move, self.offset + excess * (self.offset - offset)
        self.before = None

    def prior(self, lam: float, most_penalty: float) -> Array:
        """The penalty on each column of the factor and then, if it is fitted, on the offset."""
        prior = self.entries.xp.full(self.factor.shape[1], lam)
        if self.offset_penalty is None:
            return prior
        return np.append(prior, min(self.offset_penalty, most_penalty))

    def penalty(self, prior: Array) -> float:
        squares = column_dots(self.factor, self.factor)
        offsets = float(prior[len(squares) :].sum() * (self.offset @ self.offset))
        return float(prior[: len(squares)] @ squares) + offsets

    def solve(self, other: "_Side", prior: Array) -> float:
        """Refit this side. Returns the weighted squared error plus this side's penalty."""
        self.before = self.factor, self.offset
        design, start, rank = other.factor, self.factor, self.factor.shape[1]
        if self.offset_penalty is not None:
            design = np.column_stack([design, np.ones_like(other.offset)])
            start = np.column_stack([start, self.offset])
        shift = None if other.offset_penalty is None else other.offset
        solution, loss = self.entries.solve_rows(
            design, prior, start, steps=self._steps(rank), shift=shift, weights=self.weights
        )
        self.factor = solution[:, :rank]
        if self.offset_penalty is not None:
            self.offset = solution[:, rank].copy()
        return loss

    def _steps(self, rank: int) -> int:
        """A row that meets most columns has nearly diagonal normal equations: one step will do."""
        rows, cols = self.entries.shape
        return 1 if self.entries.count / rows > max(cols / 2, 2 * rank) else 2

    def transform(self, matrix: Array) -> None:
        self.factor = product(self.factor, matrix)
        if self.before is not None:
            self.before = product(self.before[0], matrix), self.before[1]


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
        centers, scales = SIDES[problem.center], SIDES[problem.scale]
        # Under scaled columns a row's offset would no longer add to the values, and vice versa.
        joint = Sides(
            problem.joint_offsets and centers.rows and not scales.cols,
            problem.joint_offsets and centers.cols and not scales.rows,
        )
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

    def reset(self, triplets: Triplets) -> None:
        root, self.s = np.sqrt(triplets.s), triplets.s
        self.rows.factor, self.cols.factor = triplets.u * root, triplets.v * root
        self.cols.before, self.objective, self.unbalanced_sweeps = None, math.inf, 0

    def triplets(self) -> Triplets:
        if self.unbalanced_sweeps:
            self._balance()
        root = np.sqrt(self.s)
        return Triplets(self.rows.factor / root, self.s, self.cols.factor / root)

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

    def sweep(self, lam: float) -> None:
        if self.unbalanced_sweeps >= _BALANCE_EVERY:
            self._balance()
        rows, cols, excess = self.rows, self.cols, self.relaxation.excess
        # The offsets' penalty has no units, and must vanish with lam for exact data to be met.
        most_penalty = lam * self.problem.data.count**0.5 / self.problem.norm
        row_prior, col_prior = rows.prior(lam, most_penalty), cols.prior(lam, most_penalty)
        cols.overshoot(excess)
        rows.solve(cols, row_prior)
        rows.overshoot(excess)
        loss = cols.solve(rows, col_prior)
        self.misfit = max(loss - cols.penalty(col_prior), 0.0)
        before, self.objective = self.objective, (loss + rows.penalty(row_prior)) / 2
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
        self.rows.transform(np.linalg.solve(lower.T, rotation) * np.sqrt(s))
        self.cols.transform(lower @ rotation / np.sqrt(s))
        self.s = s.astype(left.dtype)

    def review(self, lam: float, most_rank: int, most_new: int) -> None:
        """Drop the triplets that no longer pay their penalty, and add those that would."""
        (u, s, v), residual = self.triplets(), self.residual()
        # Along one triplet, the objective has slope lam − pull at zero.
        pull = column_dots(u, residual.matmul(v)) + s * column_dots(u * u, self.weights.matmul(v * v))
        keep = pull > lam
        u, s, v = u[:, keep], s[keep], v[:, keep]

        room = min(most_rank - len(s), most_new)
        new = self._outside(residual, u, v, room).shrink(lam * (1 + 8 * self.problem.rounding))
        new = new.first(room).above(8 * self.problem.rounding * self.problem.norm)
        if not keep.all():
            self.s, chosen = s, residual.xp.eye(len(keep))[:, keep]
            self.rows.transform(chosen)
            self.cols.transform(chosen)
        if len(new.s):
            self.add(new, residual)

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
        found = subspace_steps(Deflated(residual, u, v) if u.size else residual, probes, 2)
        self.probes = found.v
        return found
