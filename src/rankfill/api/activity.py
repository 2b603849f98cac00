"""Keep the rows and columns that have the most entries."""

import numpy as np

from rankfill.api.entries import Entries
from rankfill.api.labels import Labels
from rankfill.core.protocols import Array


def _fullest(counts: Array, most: int | None) -> Array:
    return np.sort(np.argsort(-counts, kind="stable")[:most])


def most_active(
    entries: Entries, top_rows: int | None, top_cols: int | None, drop_empty: bool
) -> tuple[Entries, Array, Array]:
    """Rows first, and then the columns by their entries in those rows. Also gives their places."""
    layout = entries.matrix.layout
    rows = _fullest(layout.row_counts, top_rows)
    part = entries.matrix.select(
        np.repeat(np.isin(np.arange(entries.shape[0]), rows), layout.row_counts)
    )
    cols = _fullest(part.layout.col_counts, top_cols)
    cols = cols[part.layout.col_counts[cols] > 0] if drop_empty else cols
    part = part.select(np.isin(part.layout.columns, cols))
    places = np.searchsorted(rows, part.layout.rows()), np.searchsorted(cols, part.layout.columns)
    # Without ids, a line keeps its old number, from 1, as its id.
    row_labels, col_labels = (
        Labels(old.noun, len(chosen), np.asarray(old.numbered().ids)[chosen])
        for old, chosen in ((entries.row_labels, rows), (entries.col_labels, cols))
    )
    return Entries.from_codes(*places, part.values, row_labels, col_labels, None), rows, cols
