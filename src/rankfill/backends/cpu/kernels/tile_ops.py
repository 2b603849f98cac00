"""The inner loops of exact row solves, on lines: runs of numbers that fill one cache line."""

from collections.abc import Callable
from typing import Any

from numba.core import cgutils
from numba.extending import intrinsic

from rankfill.backends.cpu.aligned import LINE_BYTES
from rankfill.backends.cpu.kernels.simd import MAX_PANEL_BYTES, Panel, index, operation

# As many lines of running sums as the registers hold with ease.
TILE_ROWS = 8 if MAX_PANEL_BYTES > 8 * LINE_BYTES else 4


def _operation(emit: Callable[..., None], *kinds: Any) -> tuple[Any, Callable[..., Any]]:
    """Type and lower an operation on contiguous arrays and then positions."""

    def on_lines(builder: Any, first: Any, *others: Any) -> None:
        emit(Panel.line(builder, first.data.type.pointee), first, *others)

    return operation(on_lines, *kinds)


def _add_gram_tile(_: Any, gram: Any, stage: Any, count: Any, top: Any, left: Any, add: Any) -> Any:
    """One tile of gram = stage[:count]ᵀ stage[:count], or += if `add`: TILE_ROWS lines."""

    def emit(line: Panel, gram: Any, stage: Any, count: Any, top: Any, left: Any, add: Any) -> None:
        builder = line.builder
        stride = builder.extract_value(stage.shape, 1)

        def at(array: Any, row: Any, column: Any) -> Any:
            return builder.gep(array.data, [builder.add(builder.mul(row, stride), column)])

        rows = [builder.add(top, index(k)) for k in range(TILE_ROWS)]
        sums = [cgutils.alloca_once_value(builder, line.vector(None)) for _ in rows]
        with builder.if_then(cgutils.is_true(builder, add), likely=False):
            for k, total in zip(rows, sums, strict=True):
                builder.store(*line.load(at(gram, k, left)), total)
        with cgutils.for_range(builder, count) as loop:
            across = line.load(at(stage, loop.index, left))
            for k, total in zip(rows, sums, strict=True):
                factor = builder.load(at(stage, loop.index, k))
                builder.store(*line.add_multiple([builder.load(total)], factor, across), total)
        for k, total in zip(rows, sums, strict=True):
            line.store([builder.load(total)], at(gram, k, left))

    return _operation(emit, gram, stage, count, top, left, add)


def _eliminate(
    _: Any, lines: Any, target: Any, first: Any, second: Any, step: Any, count: Any, scale: Any
) -> Any:
    """target = (target − Σₖ (first + k) · (second + k · step)) · scale, each naming a line."""

    def emit(
        line: Panel,
        lines: Any,
        target: Any,
        first: Any,
        second: Any,
        step: Any,
        count: Any,
        scale: Any,
    ) -> None:
        builder = line.builder

        def at(position: Any) -> Any:
            return builder.gep(lines.data, [builder.mul(position, index(line.vector.count))])

        total = cgutils.alloca_once_value(builder, *line.load(at(target)))
        with cgutils.for_range(builder, count) as loop:
            (a,) = line.load(at(builder.add(first, loop.index)))
            (b,) = line.load(at(builder.add(second, builder.mul(step, loop.index))))
            builder.store(line.subtract(builder.load(total), line.multiply(a, b)), total)
        line.store([line.multiply(builder.load(total), *line.load(at(scale)))], at(target))

    return _operation(emit, lines, target, first, second, step, count, scale)


add_gram_tile = intrinsic(_add_gram_tile)
eliminate = intrinsic(_eliminate)
