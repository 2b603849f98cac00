"""The structure of a table whose columns the user has chosen."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rankfill.core.errors import InputError
from rankfill.files.cells import Cells
from rankfill.files.layouts import Structure, free_columns, recognise
from rankfill.files.options import ReadOptions

_SEARCHED_ROWS = 20


def find_columns(cells: Cells, wanted: Sequence[str]) -> tuple[int | None, list[int]]:
    """The row that holds the names, if any does, and their columns. A number counts from 1."""
    width, rows = cells.codes.shape[1], range(min(len(cells.codes), _SEARCHED_ROWS))
    titles = [cells.names(row, range(width)) for row in rows]
    words = [name for name in wanted if not name.isdigit()]
    for row, names in enumerate(titles):
        # Numbers, such as years, are names only in the first row.
        if all(name in names for name in (words or wanted)) and (
            words or max(map(int, wanted)) > width
        ):
            if repeated := [name for name in wanted if names.count(name) > 1]:
                raise InputError(f"Several columns are named {repeated[0]!r}. Give its number.")
            places = [names.index(name) if name in names else int(name) - 1 for name in wanted]
            if all(0 <= place < width for place in places):
                return row, places
    if not words and all(0 < int(name) <= width for name in wanted):
        return None, [int(name) - 1 for name in wanted]
    header = max(titles, key=lambda names: sum(name in names for name in wanted))
    lacking = next(name for name in [*wanted, ""] if name not in header or not name)
    raise InputError(
        f"{cells.table.name} has no column {lacking!r}. It has {', '.join(header[:30])[:300]}."
    )


def by_names(
    cells: Cells, options: ReadOptions, header: bool | None, expect_holes: bool
) -> Structure:
    if options.columns:
        if options.names_long_columns or options.layout == "long":
            raise InputError(
                "--columns is for a grid, and --row, --col and --value for a long table."
            )
        top, chosen = find_columns(cells, options.columns)
        found = recognise(cells, "grid", top is not None or header, expect_holes)
        labels = np.setdiff1d(found.id_columns, chosen)
        others = np.setdiff1d([*found.value_columns, *found.other_columns], chosen).astype(int)
        return replace(
            found, id_columns=labels, value_columns=np.unique(chosen), other_columns=others
        )
    if options.layout == "grid":
        raise InputError(
            "--row, --col and --value are for a long table. For a grid, use --columns."
        )
    names = options.row, options.col, options.value
    top, given = find_columns(cells, [name for name in names if name is not None])
    if len(set(given)) < len(given):
        raise InputError("--row, --col and --value must name different columns.")
    rows, free = free_columns(cells, given, names.count(None))
    places = np.array([free.pop(0) if name is None else given.pop(0) for name in names])
    if top is None and (
        header or (header is None and cells.is_word[cells.codes[rows[0], places[2]]])
    ):
        top = int(rows[0])
    rows = rows if top is None else rows[rows > top]
    return Structure(True, top, rows, places[:2], places[2:], np.array(free, int))
