"""Deal entries out to shards, from worker to worker."""

from collections.abc import Callable, Sequence
from itertools import repeat
from operator import getitem
from typing import Any

import numpy as np

from rankfill.backends.cluster import runtime
from rankfill.backends.cluster.blocks import Partition
from rankfill.backends.cpu.layout import Layout
from rankfill.backends.cpu.sparse import SparseMatrix
from rankfill.core.protocols import Array

# Rows, columns and values.
type Cells = tuple[Array, Array, Array]

# So that a shard and its temporaries fit a small worker.
_MOST_ENTRIES = 2**25


def even_bounds(row_counts: Array, threads: int) -> list[int]:
    """Runs of rows with about equal entries: as many for each thread, and none without rows."""
    ends = np.cumsum(row_counts)
    shards = threads * -(-max(int(ends[-1]), 1) // (threads * _MOST_ENTRIES))
    middles = np.searchsorted(ends, ends[-1] * np.arange(1, shards) / shards) + 1
    return np.unique([0, *middles, len(ends)]).astype(int).tolist()


def cut(cells: Cells, bounds: list[int]) -> list[Cells]:
    """For each shard its entries, in their order, with rows counted from its first."""
    rows, cols, values = cells
    shards = np.searchsorted(bounds[1:], rows, "right").astype(np.min_scalar_type(len(bounds)))
    ends = np.bincount(shards, minlength=len(bounds) - 1).cumsum()
    parts = zip(np.split(np.argsort(shards, kind="stable"), ends[:-1]), bounds, strict=False)
    return [(rows[own] - np.uint32(top), cols[own], values[own]) for own, top in parts]


def _shard(build: Callable[[Cells], SparseMatrix], *pieces: Cells) -> tuple[SparseMatrix, Array]:
    """With only the columns that it uses, and which those are."""
    rows, cols, values = map(np.concatenate, zip(*pieces, strict=True))
    whole = build((rows, cols, values))
    layout, present = whole.layout, whole.layout.col_counts > 0
    present[0] |= not present.any()  # no matrix is without columns
    columns = (np.cumsum(present) - 1).astype(np.uint32)[layout.columns]
    own = Layout((whole.shape[0], int(present.sum())), layout.starts, columns)
    return SparseMatrix(own, whole.values), np.flatnonzero(present)


def deal(
    client: Any,
    shape: tuple[int, int],
    bounds: list[int],
    cuts: Sequence[Any],
    builders: Sequence[Callable[[Cells], SparseMatrix]],
) -> tuple[Partition, list[Any], list[int]]:
    """From futures of `cut`: the partition, the shards' futures, and their counts of entries."""
    pieces = [runtime.submit(client, getitem, repeat(each), range(len(builders))) for each in cuts]
    built = runtime.submit(client, _shard, builders, *pieces)
    shards = runtime.submit(client, getitem, built, repeat(0))
    facts = runtime.submit(client, lambda pair, shard: (pair[1], shard.count), built, shards)
    del pieces, built
    used, counts = zip(*runtime.gather(client, facts), strict=True)
    return Partition(client, shape, bounds, list(used)), shards, list(counts)
