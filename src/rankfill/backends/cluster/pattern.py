"""What the driver knows of a sharded matrix's cells, and how it asks for a few of them."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from rankfill.backends.cluster import runtime
from rankfill.backends.cluster.blocks import RowBlocks
from rankfill.backends.cpu.layout import Layout
from rankfill.core.errors import ClusterError
from rankfill.core.protocols import Array

_BATCH = 2**23


def _refuse() -> NoReturn:
    raise ClusterError("This would bring all the entries from the cluster to the driver.")


class RemoteVector:
    """Something of each entry. It can be indexed or read in pieces, but not had whole."""

    def __init__(
        self,
        matrix: RowBlocks,
        counts: list[int],
        dtype: Any,
        of: Callable[[Any], Array],
        are_columns: bool = False,
    ) -> None:
        self.matrix, self.firsts, self.dtype = matrix, np.cumsum([0, *counts]), np.dtype(dtype)
        self.of, self.are_columns = of, are_columns

    def __len__(self) -> int:
        return int(self.firsts[-1])

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        _refuse()

    def __getitem__(self, places: Array) -> Array:
        matrix, of = self.matrix, self.of
        shards, found = (
            np.searchsorted(self.firsts, places, "right") - 1,
            np.empty(len(places), self.dtype),
        )
        asked = np.flatnonzero(np.bincount(shards))
        futures = runtime.submit(
            matrix.partition.client,
            lambda own, chosen: of(own)[chosen],
            (matrix.blocks[k] for k in asked),
            (places[shards == k] - self.firsts[k] for k in asked),
        )
        for k, part in zip(asked, runtime.gather(matrix.partition.client, futures), strict=True):
            used: Any = matrix.partition.used[k]
            found[shards == k] = used[part] if self.are_columns else part
        return found

    def pieces(self) -> Iterator[Array]:
        for first in range(0, len(self), _BATCH):
            yield self[np.arange(first, min(first + _BATCH, len(self)))]

    def max(self) -> float:
        of = self.of
        return max(self.matrix.map(lambda own: of(own).max(initial=-np.inf)))

    def min(self) -> float:
        of = self.of
        return min(self.matrix.map(lambda own: of(own).min(initial=np.inf)))


class Pattern:
    """Stands where a local matrix has its `Layout`. Only counts by line come to the driver."""

    def __init__(self, matrix: RowBlocks, counts: list[int]) -> None:
        self._matrix, self.counts, self.shape, self.count = (
            matrix,
            counts,
            matrix.shape,
            sum(counts),
        )
        self.columns = RemoteVector(matrix, counts, np.uint32, lambda own: own.layout.columns, True)

    @cached_property
    def row_counts(self) -> Array:
        return np.concatenate(self._matrix.map(lambda own: own.layout.row_counts))

    @cached_property
    def col_counts(self) -> Array:
        return self._matrix.partition.combined(self._matrix.map(lambda own: own.layout.col_counts))

    @cached_property
    def starts(self) -> Array:
        return np.concatenate([[0], np.cumsum(self.row_counts)])

    def rows(self) -> NoReturn:
        _refuse()

    def block_of_columns(self) -> Array:
        """Each shard ties its columns to their labels, and those ties are followed here."""
        used: list[Any] = self._matrix.partition.used
        labels = self._matrix.map(lambda own: own.layout.block_of_columns())
        ties = np.vstack(
            [np.column_stack([own, own[label]]) for own, label in zip(used, labels, strict=True)]
        )
        return Layout(
            (len(ties), self.shape[1]), 2 * np.arange(len(ties) + 1), ties.ravel()
        ).block_of_columns()
