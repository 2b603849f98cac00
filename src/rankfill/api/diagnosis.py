"""What the pattern of observations leaves undetermined."""

import numpy as np

from rankfill.api.entries import Entries


def pattern_warnings(entries: Entries) -> list[str]:
    layout, found = entries.matrix.layout, []
    for labels, counts in (
        (entries.row_labels, layout.row_counts),
        (entries.col_labels, layout.col_counts),
    ):
        if len(empty := np.flatnonzero(counts == 0)):
            found.append(f"Nothing is observed in {labels.describe(empty)}: the baseline is used.")

    blocks = np.unique(layout.block_of_columns()[layout.col_counts > 0])
    if len(blocks) > 1:
        first, second = (entries.col_labels.name(column) for column in blocks[:2])
        found.append(
            f"The entries form {len(blocks):,} disconnected blocks that share no row or column "
            f"(columns {first} and {second} lie in different ones), so the cells between them are "
            "not determined."
        )
    return found
