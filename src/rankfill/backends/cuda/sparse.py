"""Values on a `Layout`: the GPU's implementation of `Observed`."""

from functools import cached_property
from typing import Self

import numpy as np

from rankfill.backends.compressed import CompressedRows, RowSystems
from rankfill.backends.cuda import cholesky_kernels, row_kernels, vector_kernels
from rankfill.backends.cuda.cholesky_kernels import TILE, TILE_CELLS
from rankfill.backends.cuda.compiler import WARP, is_aligned
from rankfill.backends.cuda.layout import Layout
from rankfill.backends.cuda.row_kernels import DESCEND, GATHER, SUBTRACT, Geometry
from rankfill.core.arrays import on_host
from rankfill.core.errors import DeviceError
from rankfill.core.protocols import Array

# The most entries that one warp takes in a pass, and one block in an exact solve.
_PASS_PIECE, _SOLVE_PIECE = 512, 4096
# Enough to fill a large card.
_MOST_WARPS = 2**14


class SparseMatrix(CompressedRows[Layout]):
    batch = 2**24
    free_width = 8

    def _packed(self, block: Array) -> Array:
        """The block, or a copy, with rows that are a whole number of packs."""
        rows, width = block.shape
        pack = Geometry.of(width, self.dtype.itemsize).pack
        if width % pack == 0 and block.dtype == self.dtype and is_aligned(block):
            return block
        packed = self.xp.empty((rows, -(-width // pack) * pack), self.dtype)
        packed[:, :width] = block
        if width % pack:
            packed[:, width:] = 0
        return packed

    def _pass(
        self,
        mode: int,
        block: Array,
        points: Array,
        out: Array,
        *,
        values: Array | None = None,
        weights: Array | None = None,
        shift: Array | None = None,
        squares: Array | None = None,
    ) -> None:
        """See `row_kernels`. Sums have a row for each piece, and end up in those of the rows."""
        pieces, width, nothing = self.layout.pieces(_PASS_PIECE), block.shape[1], self.values[:0]
        given = [nothing if array is None else array for array in (values, weights, shift, squares)]
        run = row_kernels.row_pass(mode, self.dtype, Geometry.of(width, self.dtype.itemsize))
        entries = pieces.table, self.layout.columns, *given[:3]
        run(WARP * len(pieces.table), *entries, block, width, points, out, given[3])
        for sums in () if mode == SUBTRACT or not len(pieces.long_rows) else (out, squares):
            if sums is not None:
                row_kernels.fold(pieces, sums)

    def _sums(self, width: int) -> Array:
        return self.xp.empty((len(self.layout.pieces(_PASS_PIECE).table), width), self.dtype)

    def matmul(self, block: Array) -> Array:
        packed = self._packed(block)
        sums = self._sums(packed.shape[1])
        if block.size:
            self._pass(GATHER, packed, packed, sums, values=self.values)
        return sums[: self.shape[0], : block.shape[1]]

    @cached_property
    def _transposed(self) -> Self:
        return self.transpose()

    def rmatmul(self, block: Array) -> Array:
        """By a copy held by columns. Atomic additions would be slower, and vary from run to run."""
        return self._transposed.matmul(block)

    def to_dense(self) -> Array:
        dense = self.xp.zeros(self.shape, self.dtype)
        self.xp.add.at(dense, (self.layout.rows(), self.layout.columns), self.values)
        return dense

    def residual(self, left: Array, right: Array, out: Self | None = None) -> Self:
        values = self._space(out)
        if left.size:
            self._pass(
                SUBTRACT, self._packed(right), self._packed(left), values, values=self.values
            )
        else:
            values[:] = self.values
        return self.with_values(values)

    @property
    def _warps(self) -> int:
        return min(self.count // (4 * WARP) + 1, _MOST_WARPS)

    def add(self, other: Self, factor: float, out: Self | None = None) -> Self:
        values, factor = self._space(out), self.dtype.type(factor)
        vector_kernels.add_multiple(
            16 * WARP * self._warps, self.values, other.values, factor, values
        )
        return self.with_values(values)

    def dot(self, other: Self) -> float:
        parts = self.xp.empty(self._warps)
        vector_kernels.partial_dots(WARP * len(parts), self.values, other.values, parts)
        return float(parts.sum())

    def extremes(self) -> tuple[Array, Array]:
        least, greatest = (
            self.xp.full(self.shape[1], end, self.dtype) for end in (np.inf, -np.inf)
        )
        vector_kernels.column_extremes(
            WARP * self._warps, self.layout.columns, self.values, least, greatest
        )
        return least, greatest

    def _blank_design(self, width: int) -> Array:
        if width > (widest := cholesky_kernels.widest_side(self.dtype.itemsize)):
            raise DeviceError(
                f"On a GPU, a row's system may have {widest - 1} unknowns in {self.dtype}, and "
                f"this has {width - 1}. Lower the rank, or use device='cpu'."
            )
        return self.xp.zeros((self.shape[1], -(-width // TILE) * TILE), self.dtype)

    def _solve_systems(self, systems: RowSystems) -> None:
        side, (table, spares, *_) = systems.design.shape[1], self.layout.pieces(_SOLVE_PIECE)
        run, further = (
            cholesky_kernels.row_solver(self.dtype, side),
            len(table) - self.shape[0],
        )
        sums = self.xp.empty(further * cholesky_kernels.tile_count(side) * TILE_CELLS, self.dtype)
        for part in (table[:further], table[further:]):
            if len(part):
                entries = self.layout.columns, self.values
                run(run.threads * len(part), part, spares, sums, *entries, *systems)

    def improve_rows(
        self,
        right: Array,
        prior: Array,
        start: Array,
        *,
        steps: int,
        excess: float = 0.0,
        shift: Array | None = None,
        weights: Self | None = None,
    ) -> tuple[Array, float, float]:
        xp, rows, rank = self.xp, self.shape[0], right.shape[1]
        right, points = self._packed(right), self._packed(start)
        points = points.copy() if points is start else points
        shares = (self.layout.col_counts / max(self.count, 1)).astype(self.dtype)
        masses = self.layout.row_counts if weights is None else weights.row_sums()
        fixed = (
            1.0 + excess,
            float(np.finfo(self.dtype).eps) ** 2,
            self._packed(xp.asarray(prior)[None])[0],
            shares @ (right * right),
            masses.astype(self.dtype),
        )
        responses, squares, state = self._sums(right.shape[1]), self._sums(1), xp.zeros((4, rows))
        directions, residuals = points.copy(), xp.empty_like(points)
        for step in range(steps + 1):
            self._pass(
                DESCEND,
                right,
                directions,
                responses,
                values=None if step else self.values,
                weights=None if weights is None else weights.values,
                shift=None if step or shift is None else xp.ascontiguousarray(shift, self.dtype),
                squares=squares,
            )
            vectors = responses, squares, points, directions, residuals, state
            vector_kernels.conjugate_step(WARP * rows, step, *fixed, *vectors)
        _, loss, fall, penalty = map(float, on_host(state @ xp.ones(rows)))
        # The loss is a parabola along the whole move, with its lowest point at excess = 0.
        return points[:, :rank], max(loss - (1 - excess**2) * fall - penalty, 0.0), penalty
