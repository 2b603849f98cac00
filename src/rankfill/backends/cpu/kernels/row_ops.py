"""The inner loops of every sparse kernel: one sparse row against a packed dense block.

Below, bₚ is block[columns[p]], and p runs over the entries of the row.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from rankfill.backends.cpu.kernels.simd import Panel, for_each_panel, index, operation

_CACHED_BYTES, _LOOK_AHEAD, _MOST_FETCHED_LINES = 2**23, 16, 8
_MOST_SHARING = 4


class _Row:
    """The code that reaches the entries of one sparse row and the block rows that they name."""

    def __init__(self, builder: Any, columns: Any, block: Any) -> None:
        self.builder, self.columns, self.block = builder, columns.data, block.data
        self.count = columns.nitems
        self.stride = builder.extract_value(block.shape, 1)
        self.is_large = builder.icmp_signed(
            ">", builder.mul(block.nitems, block.itemsize), index(_CACHED_BYTES)
        )

    def item(self, vector: Any, position: Any) -> Any:
        return self.builder.load(self.builder.gep(vector, [position]))

    def block_row(self, position: Any, columns: Any = None) -> Any:
        column = self.builder.zext(self.item(columns or self.columns, position), index(0).type)
        return self.builder.gep(self.block, [self.builder.mul(column, self.stride)])

    def fetched(self, panel: Panel, *positions: Any) -> list[Any]:
        """Each `block_row`. In a block too large for the cache, later ones are asked for too."""
        builder = self.builder
        with builder.if_then(self.is_large):
            for position in positions:
                later = builder.add(position, index(_LOOK_AHEAD))
                later = builder.select(builder.icmp_signed("<", later, self.count), later, position)
                panel.prefetch(self.block_row(later), most_lines=_MOST_FETCHED_LINES)
        return [self.block_row(position) for position in positions]

    def items(self, vector: Any, position: Any, count: int) -> Any:
        """The address of `count` adjacent items, as one vector."""
        kind = ir.VectorType(vector.type.pointee, count)
        return self.builder.bitcast(self.builder.gep(vector, [position]), kind.as_pointer())

    def subtract_dots(
        self, panel: Panel, vector: Any, errors: Any, then: Callable[..., None] | None = None
    ) -> None:
        """errors[p] −= vector · bₚ. `then` gets each run's first place, its errors and its bₚ."""
        builder, held = self.builder, panel.load(vector)
        # Summing across lanes is the slow part, and four narrow rows can share it.
        most = 4 if panel.registers <= _MOST_SHARING and panel.vector.count >= 4 else 1
        whole = builder.and_(self.count, index(-most))
        for first, last, size in [(index(0), whole, most), (whole, self.count, 1)][
            : 1 + (most > 1)
        ]:
            with cgutils.for_range_slice(builder, first, last, index(size)) as (position, _):
                places = [builder.add(position, index(k)) for k in range(size)]
                rows = [panel.load(address) for address in self.fetched(panel, *places)]
                at = self.items(errors, position, size)
                own = panel.subtract(builder.load(at, align=4), panel.dots(held, rows))
                builder.store(own, at, align=4)
                if then:
                    then(position, own, rows)

    def positions(self) -> Any:
        return cgutils.for_range(self.builder, self.count)


def _operation(emit: Callable[..., None], *arrays: Any) -> tuple[Any, Callable[..., Any]]:
    """Type and lower an operation whose arguments are columns, block, a dense row, and others."""

    def on_panels(builder: Any, columns: Any, block: Any, *vectors: Any) -> None:
        row, pointers = _Row(builder, columns, block), [vector.data for vector in vectors]
        scalar, width = block.data.type.pointee, vectors[0].nitems
        for_each_panel(builder, scalar, width, lambda panel: emit(panel, row, *pointers))

    return operation(on_panels, *arrays)


def _gather_sum(_: Any, columns: Any, block: Any, out: Any, factors: Any, ahead: Any) -> Any:
    """out = Σ factors[p] · bₚ. The block rows in `ahead`, as many, are fetched for later."""

    def emit(panel: Panel, row: _Row, out: Any, factors: Any, ahead: Any) -> None:
        def term(position: Any) -> tuple[Any, list[Any]]:
            panel.prefetch(row.block_row(position, ahead))
            return row.item(factors, position), panel.load(row.block_row(position))

        panel.store(panel.sum_over(row.count, term), out)

    return _operation(emit, columns, block, out, factors, ahead)


def _gather_rows(_: Any, columns: Any, block: Any, out: Any, factors: Any) -> Any:
    """Row p of the block that starts with the row `out` becomes factors[p] · bₚ."""

    def emit(panel: Panel, row: _Row, out: Any, factors: Any) -> None:
        zeros, builder = [panel.vector(None)] * panel.registers, row.builder
        with row.positions() as loop:
            gathered, factor = (
                panel.load(*row.fetched(panel, loop.index)),
                row.item(factors, loop.index),
            )
            target = builder.gep(out, [builder.mul(loop.index, row.stride)])
            panel.store(panel.add_multiple(zeros, factor, gathered), target)

    return _operation(emit, columns, block, out, factors)


def _scatter_add(_: Any, columns: Any, block: Any, vector: Any, factors: Any) -> Any:
    """bₚ += factors[p] · vector."""

    def emit(panel: Panel, row: _Row, vector: Any, factors: Any) -> None:
        held = panel.load(vector)
        with row.positions() as loop:
            target, factor = row.block_row(loop.index), row.item(factors, loop.index)
            panel.store(panel.add_multiple(panel.load(target), factor, held), target)

    return _operation(emit, columns, block, vector, factors)


def _subtract_dots(_: Any, columns: Any, block: Any, vector: Any, out: Any) -> Any:
    """out[p] −= vector · bₚ."""

    def emit(panel: Panel, row: _Row, vector: Any, out: Any) -> None:
        row.subtract_dots(panel, vector, out)

    return _operation(emit, columns, block, vector, out)


def _subtract_and_gather(
    _: Any, columns: Any, block: Any, vector: Any, errors: Any, weights: Any, out: Any
) -> Any:
    """errors[p] −= vector · bₚ and out = Σ weights[p] · errors[p] · bₚ, for a single panel."""

    def emit(panel: Panel, row: _Row, vector: Any, errors: Any, weights: Any, out: Any) -> None:
        builder, zeros = row.builder, [panel.vector(None)] * panel.registers
        sums = [cgutils.alloca_once_value(builder, zero) for zero in zeros]

        def gather(position: Any, own: Any, rows: list[Any]) -> None:
            shares = builder.load(row.items(weights, position, len(rows)), align=4)
            factors, part = panel.multiply(own, shares), zeros
            for k, gathered in enumerate(rows):
                part = panel.add_multiple(
                    part, builder.extract_element(factors, index(k)), gathered
                )
            for slot, value in zip(sums, part, strict=True):
                builder.store(builder.fadd(builder.load(slot), value), slot)

        row.subtract_dots(panel, vector, errors, gather)
        panel.store([builder.load(slot) for slot in sums], out)

    return _operation(emit, columns, block, vector, errors, weights, out)


gather_sum = intrinsic(_gather_sum)
gather_rows = intrinsic(_gather_rows)
scatter_add = intrinsic(_scatter_add)
subtract_dots = intrinsic(_subtract_dots)
subtract_and_gather = intrinsic(_subtract_and_gather)
