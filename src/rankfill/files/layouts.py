"""Recognise a table as a grid or as a long list of cells, and find its header and labels."""

import re
from dataclasses import dataclass

import numpy as np

from rankfill.core.errors import InputError, check_choice
from rankfill.core.protocols import Array
from rankfill.files.cells import Cells

_LABEL_NAME = re.compile(r"(|.*[_ .]|.*[a-z](?=I))(id|ID|Id)|[Ii]ndex|Unnamed: 0|")


@dataclass(frozen=True)
class Structure:
    """Positions in the table. In the long layout the ids are the first two used columns."""

    is_long: bool
    header: int | None
    rows: Array
    id_columns: Array
    value_columns: Array
    other_columns: Array


def recognise(cells: Cells, layout: str | None, header: bool | None) -> Structure:
    check_choice("layout", layout, (None, "grid", "long"))
    written = ~cells.is_blank[cells.codes]
    rows, columns = np.flatnonzero(written.any(axis=1)), np.flatnonzero(written.any(axis=0))
    if len(columns) < 2 or len(rows) < 1 + bool(header):
        raise InputError(
            f"{cells.table.path} holds no table: it needs rows of at least two cells, "
            "separated by commas, semicolons or tabs."
        )
    # A title stands alone in its row, above a header.
    start = int((written[rows].sum(axis=1) > 1).argmax())
    if cells.is_word[cells.codes[rows[:start]]].any(axis=1).all() and _is_header(
        cells, cells.codes[rows[start:]][:, columns]
    ):
        rows = rows[start:]
    codes = cells.codes[:, columns][rows]
    if layout == "long" or (layout is None and _is_long(cells, codes)):
        if len(columns) < 3:
            raise InputError("The long layout needs three columns: row id, column id and value.")
        has_header = bool(cells.is_word[codes[0, 2]]) if header is None else header
        top = int(rows[0]) if has_header else None
        return Structure(True, top, rows[has_header:], columns[:2], columns[2:3], columns[3:])

    has_header = _is_header(cells, codes) if header is None else header
    body = codes[has_header:]
    numeric = cells.is_number[body].sum(axis=0) >= cells.is_word[body].sum(axis=0)
    name = cells.texts[codes[0, 0]].as_py() if has_header else None
    labelled = not numeric[0] or _numbers_are_labels(cells, body[:, 0], name)
    numeric[0] &= not labelled
    # Without a header, a blank line or column within the grid is one with nothing observed.
    values, body_rows = columns[numeric], rows[has_header:]
    if not has_header and numeric.all():
        values, body_rows = np.arange(written.shape[1]), np.arange(rows[0], len(written))
    if not len(values) or not len(body_rows):
        raise InputError(f"{cells.table.path} has no column of numbers to complete.")
    top = int(rows[0]) if has_header else None
    return Structure(
        False, top, body_rows, columns[: int(labelled)], values, columns[~numeric][int(labelled) :]
    )


def _is_long(cells: Cells, codes: Array) -> bool:
    """Two columns of recurring ids, a value, and perhaps a time."""
    body = (
        codes[1:] if len(codes) > 1 and codes.shape[1] > 2 and cells.is_word[codes[0, 2]] else codes
    )
    if not 3 <= body.shape[1] <= 4 or not cells.is_number[body[:, 2]].any():
        return False
    ids = body[:, :2]
    holes = cells.is_hole[body]
    if cells.is_blank[ids].any() or (cells.is_number & ~cells.is_whole)[ids].mean() > 0.25:
        return False
    recurring = [np.bincount(column).max() > 1 for column in ids.T]
    textual = np.any((cells.is_word | cells.is_padded)[ids], axis=0)
    holes[:, :2] &= ~textual  # among ids that are text, NA is one more
    if not holes.any():
        return any(recurring) or bool(np.take(textual, 1))
    if not all(recurring) or (holes[:, :2].any() and holes[:, 2:].any()):
        return False
    raise InputError(
        f"{cells.table.path} could be a grid with holes, or a list of row id, column id and value. "
        "Say which with --layout grid or --layout long (`layout=` in Python)."
    )


def _is_header(cells: Cells, codes: Array) -> bool:
    first, body = codes[0], codes[1:]
    words, numbers = cells.is_word[body].sum(axis=0), cells.is_number[body].sum(axis=0)
    numeric = numbers >= words
    if 2 * cells.is_word[first[numeric]].sum() >= max((~cells.is_hole[first[numeric]]).sum(), 1):
        return True
    # Names may be numbers too: years, wavelengths, or the positions that pandas writes.
    names = cells.values[first[1:]]
    if not len(body) or len(names) < 2 or not (np.diff(names) > 0).all():
        return False
    if (
        cells.is_blank[first[0]]
        and not cells.is_hole[body[:, 0]].any()
        and (words[0] or cells.is_whole[body[:, 0]].all())
    ):
        return True
    if cells.is_word[first[0]] and not words[0]:
        return True
    if not cells.is_whole[first[1:]].all():
        return False
    years = names[0] >= 1800 and names[-1] <= 2200
    values = cells.values[body[:, 1:]]
    fractions = (cells.is_number & (cells.values != np.round(cells.values)))[
        body[:, 1:]
    ].mean() > 0.25
    counting = (np.diff(names) == 1).all() and (
        cells.values[first[0]] == 0 == names[0] - 1 or bool(words[0])
    )
    apart = len(body) >= 4 and not ((values >= names[0] / 2) & (values <= 2 * names[-1])).any()
    return bool(years or (counting and fractions) or (apart and words[0]))


def _numbers_are_labels(cells: Cells, column: Array, name: str | None) -> bool:
    """Whether a first column that is mostly numbers names the rows."""
    if cells.is_hole[column].any() or np.bincount(column).max(initial=0) > 1:
        return False
    if name is not None and _LABEL_NAME.fullmatch(name):
        return True
    counts_up = cells.is_whole[column].all() and (np.diff(cells.values[column]) == 1).all()
    return bool(name is not None and len(column) >= 5 and counts_up)
