"""`Entries` from a Dask frame. Only the distinct ids, and counts, come to the driver."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise, repeat
from typing import Any

import numpy as np
import pyarrow as pa
from dask import delayed

from rankfill.api.entries import Entries, as_floats, check_shape
from rankfill.api.frames import long_columns
from rankfill.api.labels import Labels
from rankfill.backends.cluster import runtime, shuffle
from rankfill.backends.cluster.sharded import Sharded
from rankfill.core.errors import InputError, check_choice
from rankfill.core.limits import check_job
from rankfill.core.protocols import Array

type Renamer = Callable[[Any], Any] | None


def _coded(partition: Any, names: tuple[Any, ...], dtype: Any, rename: Renamer) -> tuple[Any, ...]:
    """For each side its own ids and codes, and then the values."""
    rows, cols, values = long_columns(partition, *names)
    if not len(values):
        return (None, np.zeros(0, np.int32)), (None, np.zeros(0, np.int32)), np.zeros(0, dtype)
    if rename:  # a missing id is left for `encode` to refuse
        rows, cols = (ids if ids.null_count else rename(ids) for ids in map(pa.array, (rows, cols)))
    sides = (Labels.encode(noun, ids) for noun, ids in (("row", rows), ("column", cols)))
    return *((labels.ids, codes) for labels, codes in sides), as_floats(values).astype(
        dtype, copy=False
    )


def _cut(
    coded: tuple[Any, ...], row_places: Array, col_places: Array, bounds: list[int]
) -> list[shuffle.Cells]:
    (_, rows), (_, cols), values = coded
    return shuffle.cut((row_places[rows], col_places[cols], values), bounds)


def _built(rows: Labels, cols: Labels, duplicates: str | None, cells: shuffle.Cells) -> Any:
    return Entries.from_codes(*cells, rows, cols, duplicates).matrix


def _merged(noun: str, ids: list[Array | None]) -> tuple[Labels, list[Array]]:
    """The whole's ids, and the places there of each partition's."""
    every = np.concatenate([own for own in ids if own is not None])
    labels, places = Labels.encode(noun, every)
    ends = np.cumsum([0 if own is None else len(own) for own in ids])
    return labels, np.split(places.astype(np.uint32), ends[:-1])


def from_dask_frame(
    frame: Any,
    names: tuple[Any, ...],
    duplicates: str | None,
    rename: Renamer = None,
) -> Entries:
    """`rename` turns an Arrow array of ids into those that are kept."""
    check_choice("duplicates", duplicates, (None, "mean", "last"))
    client, dtype = runtime.current_client(), as_floats(long_columns(frame._meta, *names)[2]).dtype
    threads, memory = runtime.capacity(client)
    # Inside the frame's own graph, so that no raw partition outlives its coding.
    coded = client.compute(
        [delayed(_coded)(part, names, dtype, rename) for part in frame.to_delayed()]
    )
    summary = runtime.submit(
        client, lambda own: (own[0][0], own[1][0], np.bincount(own[0][1])), coded
    )
    row_ids, col_ids, counts = zip(*runtime.gather(client, summary), strict=True)
    if not (count := sum(int(own.sum()) for own in counts)):
        raise InputError("Nothing is observed: the table has no rows.")
    check_job(
        count * 3 * (8 + dtype.itemsize), f"Sorting {count:,} entries", "Add workers.", memory
    )
    rows, row_places = _merged("row", list(row_ids))
    cols, col_places = _merged("column", list(col_ids))
    shape = check_shape((rows.size, cols.size))
    bounds = shuffle.even_bounds(
        np.bincount(np.concatenate(row_places), np.concatenate(counts)), threads
    )
    cuts = runtime.submit(client, _cut, coded, row_places, col_places, repeat(bounds))
    del coded, summary
    builders = [
        partial(_built, Labels("row", b - a, np.asarray(rows.ids)[a:b]), cols, duplicates)
        for a, b in pairwise(bounds)
    ]
    matrix: Any = Sharded(*shuffle.deal(client, shape, bounds, cuts, builders), dtype)
    return Entries.adopting(matrix, rows, cols)
