"""Emit LLVM vector code for loops that gather rows of a dense block.

Numba does not keep a row of run-time length in registers. So each loop is emitted once for every
panel width, and a switch picks the one to run. One compiled kernel then serves every rank.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from rankfill.backends.cpu.aligned import LINE_BYTES

# The widest panel that leaves registers for a second row beside it.
MAX_PANEL_BYTES = LINE_BYTES * (14 if binding.get_host_cpu_features().get("avx512f") else 4)
_INDEX = ir.IntType(64)
_FAST = ("reassoc", "contract", "nsz")


def index(value: int) -> Any:
    return ir.Constant(_INDEX, value)


def operation(emit: Callable[..., None], *kinds: Any) -> tuple[Any, Callable[..., Any]]:
    """Type and lower an intrinsic on contiguous arrays and whole numbers: emit(builder, *them)."""
    kinds = tuple(kind if isinstance(kind, types.Array) else types.int64 for kind in kinds)
    if any(getattr(kind, "layout", "C") != "C" for kind in kinds):
        raise TypeError("Vector operations need contiguous arrays.")

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = [
            context.make_array(kind)(context, builder, value)
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(kinds, values, strict=True)
        ]
        emit(builder, *arguments)
        return context.get_dummy_value()

    return types.void(*kinds), generate


def _lanes(scalar: Any) -> int:
    return LINE_BYTES // (8 if isinstance(scalar, ir.DoubleType) else 4)


def prefetch(builder: Any, address: Any, level: int = 1) -> None:
    """A hint for the cache of that level, which is harmless at any address."""
    word = ir.IntType(32)
    signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    builder.call(
        function, [builder.bitcast(address, cgutils.voidptr_t), word(0), word(4 - level), word(1)]
    )


class Panel:
    """Arithmetic on a fixed number of adjacent columns, held as a list of vector registers."""

    def __init__(self, builder: Any, scalar: Any, first: Any, lanes: int, registers: int) -> None:
        self.builder, self.scalar, self.first = builder, scalar, first
        self.vector = ir.VectorType(scalar, lanes)
        self.registers = registers

    @classmethod
    def line(cls, builder: Any, scalar: Any) -> Panel:
        """As many columns as fill one cache line."""
        return cls(builder, scalar, index(0), _lanes(scalar), 1)

    def _addresses(self, row: Any) -> list[Any]:
        start = self.builder.gep(row, [self.first])
        vectors = self.builder.bitcast(start, self.vector.as_pointer())
        return [self.builder.gep(vectors, [index(k)]) for k in range(self.registers)]

    def load(self, row: Any) -> list[Any]:
        return [self.builder.load(at, align=4, typ=self.vector) for at in self._addresses(row)]

    def prefetch(self, row: Any, most_lines: int = 2) -> None:
        """Start loading a narrow panel. A wide one streams well enough by itself."""
        for address in self._addresses(row) if self.registers <= most_lines else ():
            prefetch(self.builder, address)

    def store(self, values: Sequence[Any], row: Any) -> None:
        for value, at in zip(values, self._addresses(row), strict=True):
            self.builder.store(value, at, align=4)

    def add(self, first: Any, second: Any) -> Any:
        return self.builder.fadd(first, second, flags=_FAST)

    def subtract(self, first: Any, second: Any) -> Any:
        return self.builder.fsub(first, second, flags=_FAST)

    def multiply(self, first: Any, second: Any) -> Any:
        return self.builder.fmul(first, second, flags=_FAST)

    def spread(self, scalar: Any) -> Any:
        blank = ir.Constant(self.vector, None)
        first_lane = self.builder.insert_element(blank, scalar, ir.IntType(32)(0))
        everywhere = ir.Constant(ir.VectorType(ir.IntType(32), self.vector.count), None)
        return self.builder.shuffle_vector(first_lane, blank, everywhere)

    def add_multiple(self, total: Sequence[Any], factor: Any, row: Sequence[Any]) -> list[Any]:
        """total + factor · row, for a scalar factor."""
        spread = self.spread(factor)
        return [self.add(t, self.multiply(spread, r)) for t, r in zip(total, row, strict=True)]

    def dots(self, held: Sequence[Any], rows: Sequence[Sequence[Any]]) -> Any:
        """held · row for each of 2ᵏ rows, as one vector. The rows share the sums across lanes."""
        vectors = [reduce(self.add, map(self.multiply, held, row, strict=True)) for row in rows]
        count, size = 1, self.vector.count  # each vector holds `count` runs of `size` terms
        while size > 1:
            pairs = list(zip(vectors[::2], vectors[1::2], strict=False)) or [(vectors[0],) * 2]
            count, size = count * len(vectors) // len(pairs), size // 2
            lower = [2 * size * run + k for run in range(count) for k in range(size)]
            masks = [
                ir.VectorType(ir.IntType(32), len(lower))([lane + half for lane in lower])
                for half in (0, size)
            ]
            vectors = [
                self.add(*(self.builder.shuffle_vector(*pair, mask) for mask in masks))
                for pair in pairs
            ]
        return vectors[0]

    def sum_over(self, count: Any, term: Callable[[Any], tuple[Any, list[Any]]]) -> list[Any]:
        """Σ factor · row over term(0) to term(count − 1)."""
        builder, zero = self.builder, ir.Constant(self.vector, None)
        # Narrow panels keep several running sums, or each addition would wait for the last.
        ways = max(1, 4 // self.registers)
        sums = [
            [cgutils.alloca_once_value(builder, zero) for _ in range(self.registers)]
            for _ in range(ways)
        ]

        def accumulate(slots: list[Any], position: Any) -> None:
            total = self.add_multiple([builder.load(slot) for slot in slots], *term(position))
            for value, slot in zip(total, slots, strict=True):
                builder.store(value, slot)

        whole = builder.and_(count, index(-ways))
        with cgutils.for_range_slice(builder, index(0), whole, index(ways)) as (position, _):
            for way, slots in enumerate(sums):
                accumulate(slots, builder.add(position, index(way)))
        if ways > 1:
            with cgutils.for_range_slice(builder, whole, count, index(1)) as (position, _):
                accumulate(sums[0], position)
        totals = [builder.load(slot) for slot in sums[0]]
        for slots in sums[1:]:
            totals = [self.add(t, builder.load(s)) for t, s in zip(totals, slots, strict=True)]
        return totals


def for_each_panel(
    builder: Any,
    scalar: Any,
    width: Any,
    body: Callable[[Panel], None],
    most_lines: int = MAX_PANEL_BYTES // LINE_BYTES,
    least_bytes: int = 0,
) -> None:
    """Emit `body` over the columns of a block whose width came from `pack`."""
    line = _lanes(scalar)
    widest = line * most_lines
    shapes = [(1 << power, 1) for power in range(line.bit_length() - 1)]
    shapes = [each for each in shapes if not 1 < each[0] < line * least_bytes // LINE_BYTES]
    shapes += [(line, registers) for registers in range(1, most_lines + 1)]

    with cgutils.for_range_slice(builder, index(0), width, index(widest)) as (first, _):
        left = builder.sub(width, first)
        columns = builder.select(builder.icmp_signed("<", left, index(widest)), left, index(widest))
        done = builder.append_basic_block("panel.done")
        switch = builder.switch(columns, done)
        for lanes, registers in shapes:
            case = builder.append_basic_block(f"panel.{lanes * registers}")
            switch.add_case(index(lanes * registers), case)
            builder.position_at_end(case)
            body(Panel(builder, scalar, first, lanes, registers))
            builder.branch(done)
        builder.position_at_end(done)
