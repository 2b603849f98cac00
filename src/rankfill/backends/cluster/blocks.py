"""An operator whose blocks of rows are operators on the workers."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise, repeat
from typing import Any

import numpy as np

from rankfill.backends.cluster import runtime
from rankfill.backends.dense import DenseMatrix
from rankfill.core.protocols import Array, Operator


@dataclass(frozen=True, eq=False)
class Partition:
    """Block b has rows bounds[b] to bounds[b + 1] − 1, and only the columns used[b]."""

    client: Any
    shape: tuple[int, int]
    bounds: list[int]
    used: list[Array | slice]

    def by_rows(self, block: Array | None) -> Iterator[Array | None]:
        return (None if block is None else block[a:b] for a, b in pairwise(self.bounds))

    def by_columns(self, block: Array | None) -> Iterator[Array | None]:
        for used in self.used:
            is_all = isinstance(used, slice) or len(used) == self.shape[1]
            yield block if block is None or is_all else block[used]

    def combined(self, parts: Iterable[Array], combine: Any = np.add, start: float = 0) -> Array:
        """From one part for the columns of each block."""
        parts = list(parts)
        total = np.full((self.shape[1], *parts[0].shape[1:]), start, parts[0].dtype)
        for used, part in zip(self.used, parts, strict=True):
            total[used] = combine(total[used], part)
        return total


class RowBlocks(Operator):
    def __init__(
        self, partition: Partition, blocks: list[Any], dtype: np.dtype[Any], cost: int
    ) -> None:
        self.partition, self.blocks, self.shape, self.dtype = (
            partition,
            blocks,
            partition.shape,
            dtype,
        )
        # A product's cost includes a round of messages, so wide blocks pay.
        self.cost, self.free_width = cost, 8

    def submit(self, function: Callable[..., Any], *columns: Iterable[Any]) -> list[Any]:
        return runtime.submit(self.partition.client, function, self.blocks, *columns)

    def map(self, function: Callable[..., Any], *columns: Iterable[Any]) -> list[Any]:
        return runtime.gather(self.partition.client, self.submit(function, *columns))

    def matmul(self, block: Array) -> Array:
        return np.vstack(self.map(lambda own, x: own.matmul(x), self.partition.by_columns(block)))

    def rmatmul(self, block: Array) -> Array:
        return self.partition.combined(
            self.map(lambda own, x: own.rmatmul(x), self.partition.by_rows(block))
        )

    def gram(self, block: Array) -> Array:
        return self.partition.combined(
            self.map(lambda own, x: own.gram(x), self.partition.by_columns(block))
        )

    def round_trip(self, block: Array) -> tuple[Array, Array]:
        pairs = self.map(lambda own, x: own.round_trip(x), self.partition.by_columns(block))
        return np.vstack([image for image, _ in pairs]), self.partition.combined(
            back for _, back in pairs
        )


class DenseBlocks(RowBlocks):
    """As `DenseMatrix`, for blocks that are plain arrays, and shifts and scales of columns."""

    @classmethod
    def of(cls, array: Any) -> DenseBlocks:
        client = runtime.current_client()
        array = array.rechunk({0: "auto", 1: -1}) if array.numblocks[1] > 1 else array
        blocks = client.compute(list(array.to_delayed().ravel()))
        bounds = np.cumsum([0, *array.chunks[0]]).tolist()
        partition = Partition(client, array.shape, bounds, [slice(None)] * len(blocks))
        return cls(partition, blocks, array.dtype, array.size // 2)

    def first_rows(self) -> Array:
        return np.vstack(self.map(lambda own: own[:1]))

    def standardised(
        self, dtype: np.dtype[Any], shift: Array | None, scale: Array | None
    ) -> DenseBlocks:
        blocks = self.submit(DenseMatrix, repeat(dtype), repeat(shift), repeat(scale))
        return DenseBlocks(self.partition, blocks, dtype, self.cost)

    def column_sums(self, of: Callable[[Array], Array]) -> Array:
        return self.partition.combined(self.map(lambda own: own.column_sums(of)))

    def gram_operator(self, formed: bool = False) -> Operator:
        if not formed:
            return super().gram_operator()
        parts = self.map(lambda own: own.gram_operator(formed=True).to_dense())
        return DenseMatrix(self.partition.combined(parts), self.dtype)
