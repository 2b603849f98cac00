"""Ids as files and commands show them. Rows and columns that have none are numbered from 1."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from rankfill.api.labels import UNSEEN, Labels, id_text
from rankfill.core.errors import DataWarning, InputError
from rankfill.core.protocols import Array
from rankfill.files.cells import Cells, Markers
from rankfill.files.coding import Coded
from rankfill.files.document import open_table
from rankfill.files.layouts import free_columns, is_label_name
from rankfill.files.named import find_columns
from rankfill.files.options import ReadOptions


def shown_ids(labels: Labels) -> Any:
    if labels.ids is None:
        return pa.array(np.arange(labels.size) + 1)
    return pa.array([id_text(label) for label in labels.ids], pa.string())


def positions_of(labels: Labels, texts: Sequence[str]) -> Array:
    """Or UNSEEN. A line without an id that does not exist is an error."""
    found = labels.numbered().find(texts)
    if labels.ids is None and (found == UNSEEN).any():
        wrong = texts[int((found == UNSEEN).argmax())]
        raise InputError(
            f"There is no {labels.noun} {wrong!r}: they are numbered 1 to {labels.size}."
        )
    return found


def read_pairs(path: Path, options: ReadOptions, sides: Sequence[Labels]) -> list[Coded]:
    """The row and column ids of a table: its first two columns, unless they are named."""
    table = open_table(path, options.sheet)
    cells = Cells.of(table, table.head()[0], Markers.of(None))
    names = options.row, options.col
    given = [name for name in names if name is not None]
    top, chosen = find_columns(cells, given) if given else (None, [])
    rows, others = free_columns(cells, chosen, names.count(None))
    places = [others.pop(0) if name is None else chosen.pop(0) for name in names]
    header = table.has_header or options.header
    if header is None:
        first = cells.names(rows[0], places)
        known = any(side.numbered().has(name) for side, name in zip(sides, first, strict=True))
        header = not known and bool(cells.is_word[cells.codes[rows[0], places]].all())
        if header and not any(map(is_label_name, first)):
            hint = (
                f"The first line ({', '.join(first)}) was taken as a header. If it is a pair, "
                "add --no-header."
            )
            warnings.warn(hint, DataWarning, stacklevel=2)
    skip = int(rows[0] + header if top is None else top + 1)
    pairs = table.coded(places, skip, ())
    kept = ~(pairs[0].is_among([""]) & pairs[1].is_among([""]))
    if not kept.any():
        raise InputError(
            f"{table.name} lists no pairs. If its one line is a pair, add --no-header."
        )
    return [side.select(kept) for side in pairs]
