"""Recognise a table as a grid or as a long list of cells, and find its header and labels."""

import re
from dataclasses import dataclass

import numpy as np

from rankfill.core.errors import InputError
from rankfill.core.protocols import Array
from rankfill.files.cells import Cells

# What pandas and R call the column of row numbers that they add.
_INDEX_NAMES = ("", "Unnamed: 0")
_LABEL_NAME = re.compile(
    r"(.*[_ .]|user|item|movie|sample|patient)?id|index|row|user|customer|subject|sample|patient",
    re.IGNORECASE,
)
_TOTALS = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)
_VALUE_NAME = re.compile(r"rating|value|score|stars", re.IGNORECASE)


class AmbiguousLayoutError(InputError):
    """The cells would do as a grid and as a long table."""


@dataclass(frozen=True)
class Structure:
    """Positions in the table. A long one has two id columns, and a grid one or none."""

    is_long: bool
    header: int | None
    rows: Array
    id_columns: Array
    value_columns: Array
    other_columns: Array
    # Whether a last row of totals has been left out.
    had_totals: bool = False


def recognise(
    cells: Cells, layout: str | None, header: bool | None, expect_holes: bool
) -> Structure:
    """To a command that fills holes, a table without any is more likely long than a grid."""
    written = ~cells.is_blank[cells.codes]
    rows, columns = np.flatnonzero(written.any(axis=1)), np.flatnonzero(written.any(axis=0))
    if len(columns) < 2 or len(rows) < 1 + bool(header):
        raise InputError(
            f"{cells.table.name} holds no table: it needs rows of at least two cells, "
            "separated by commas, semicolons or tabs."
        )
    codes = cells.codes[:, columns][rows]
    # A title stands alone in its row, above a header.
    start = int((written[rows].sum(axis=1) > 1).argmax())
    if (
        start
        and cells.is_word[codes[:start]].any(axis=1).all()
        and _is_header(cells, codes[start:])
    ):
        rows, codes = rows[start:], codes[start:]

    # A long table has no use for row numbers, or for lines that hold nothing.
    lines = (~cells.is_hole[codes]).any(axis=1)
    used = (~cells.is_blank[codes[lines][1:]]).any(axis=0) | (lines.sum() == 1)
    used[0] &= not (used.sum() > 3 and _has_index(cells, codes))
    long_codes = codes[:, used][lines]
    if layout == "grid" or not (layout or _is_long(cells, long_codes, expect_holes)):
        return _grid(cells, rows, columns, codes, header, expect_holes)
    if used.sum() < 3:
        raise InputError("The long layout needs three columns: row id, column id and value.")
    has_header = bool(cells.is_word[long_codes[0, 2]]) if header is None else header
    rows, columns = rows[lines], columns[used]
    top = int(rows[0]) if has_header else None
    if has_header and any(map(_VALUE_NAME.fullmatch, cells.names(top, columns[:2]))):
        raise InputError(
            f"{cells.table.name} seems to have its values ahead of its ids. Name its columns with "
            "--row, --col and --value."
        )
    return Structure(True, top, rows[has_header:], columns[:2], columns[2:3], columns[3:])


def _grid(
    cells: Cells, rows: Array, columns: Array, codes: Array, header: bool | None, expect_holes: bool
) -> Structure:
    has_header = _is_header(cells, codes) if header is None else header
    body, body_rows = codes[has_header:], rows[has_header:]
    numeric = _is_numeric(cells, body)
    name = cells.texts[codes[0, 0]].as_py() if has_header else None
    labels = int(not numeric[0] or _numbers_are_labels(cells, body[:, 0], name, expect_holes))
    numeric[0] &= not labels
    values = columns[numeric]
    if not len(values) or not len(body_rows):
        raise InputError(f"{cells.table.name} has no column of numbers.")
    # Where there is nothing but numbers, a row of bare separators is one with nothing observed.
    if expect_holes and numeric.all():
        height, width = cells.codes.shape
        inside = has_header or cells.table.has_margins
        values = values if inside else np.arange(width)
        body_rows = np.arange(rows[0] + has_header, rows[-1] + 1) if inside else np.arange(height)
    top, others = int(rows[0]) if has_header else None, columns[~numeric][labels:]
    totals = len(body) > 2 and bool(_TOTALS.fullmatch(cells.texts[body[-1, 0]].as_py()))
    return Structure(
        False, top, body_rows[: len(body_rows) - totals], columns[:labels], values, others, totals
    )


def _is_numeric(cells: Cells, body: Array) -> Array:
    numbers, words = cells.is_number[body], cells.is_word[body]
    numeric = numbers.sum(axis=0) >= words.sum(axis=0)
    # One word, such as "ND", may outnumber the measurements.
    for k in np.flatnonzero(~numeric & numbers.any(axis=0)):
        numeric[k] = len(np.unique(body[numbers[:, k], k])) > len(np.unique(body[words[:, k], k]))
    return numeric


def is_label_name(text: str) -> bool:
    return bool(_LABEL_NAME.fullmatch(text))


def _recurs(column: Array) -> bool:
    return bool(np.bincount(column).max(initial=0) > 1)


def _has_index(cells: Cells, codes: Array) -> bool:
    unnamed = cells.texts[codes[0, 0]].as_py() in _INDEX_NAMES
    return unnamed and bool(cells.is_whole[codes[1:, 0]].all()) and not _recurs(codes[1:, 0])


def free_columns(cells: Cells, taken: list[int], needed: int) -> tuple[Array, list[int]]:
    """The rows of a long table, and its columns that are neither `taken` nor row numbers."""
    written = ~cells.is_blank[cells.codes]
    rows = np.flatnonzero(written.sum(axis=1) > 1)
    free = [k for k in np.flatnonzero(written[rows].any(axis=0)).tolist() if k not in taken]
    if len(free) < needed or not len(rows):
        raise InputError(f"{cells.table.name} needs {len(taken) + needed} columns, the ids first.")
    return rows, free[len(free) > needed and _has_index(cells, cells.codes[rows][:, free]) :]


def _is_long(cells: Cells, codes: Array, expect_holes: bool) -> bool:
    """Two columns of recurring ids, then a value, and perhaps more, such as a time."""
    if codes.shape[1] < 3 or not len(codes):
        return False
    body = codes[1:] if cells.is_word[codes[0, 2]] else codes
    ids, holes = body[:, :2], cells.is_hole[body]
    if (
        not cells.is_number[body[:, 2]].any()
        or (cells.is_number & ~cells.is_whole)[ids].mean() > 0.25
    ):
        return False
    textual = [bool((cells.is_word | cells.is_padded)[column].any()) for column in ids.T]
    holes[:, :2] &= cells.is_blank[ids] | ~np.array(textual)  # among text ids, NA is one more
    recurring = [_recurs(column) for column in ids.T]
    # To the other commands, distinct labels, a group and two measurements are a grid.
    plausible = expect_holes or (textual[1] and (recurring[0] or body.shape[1] == 3))
    # Under a header such as "rating", a hole is a rating that was not given.
    rated = _VALUE_NAME.fullmatch(cells.texts[codes[0, 2]].as_py()) and all(recurring)
    if body.shape[1] <= 4 and not (holes[:, :2] if rated else holes).any() and plausible:
        return any(recurring) or textual[1]
    if not all(recurring) or (holes[:, :2].any() and holes[:, 2:].any()):
        return False
    # Pairs that repeat often are measurements or groups, and no ids.
    pairs = np.unique(ids[:, 0].astype(np.int64) * len(cells.values) + ids[:, 1])
    if len(pairs) < 0.9 * len(ids) or (body.shape[1] > 4 and (holes.any() or not expect_holes)):
        return False
    raise AmbiguousLayoutError(
        f"{cells.table.name} could be a grid, or a list of row id, column id and value. "
        "Say which with --layout grid or --layout long (`layout=` in Python)."
    )


def _is_header(cells: Cells, codes: Array) -> bool:
    first, body = codes[0], codes[1:]
    numeric = _is_numeric(cells, body)
    if 2 * cells.is_word[first[numeric]].sum() >= max((~cells.is_hole[first[numeric]]).sum(), 1):
        return True
    # Names may be numbers too: years, wavelengths, ids, or the positions that pandas writes.
    corner, labelled = first[0], not numeric[0]
    numeric[0] &= cells.is_number[corner]
    names, below = cells.values[first[numeric]], body[:, numeric]
    steps = np.diff(names)
    if not len(body) or len(names) < 2 or _recurs(first[numeric]):
        return False
    ordered = (steps > 0).all() or (steps < 0).all()
    if ordered or cells.is_whole[first[numeric]].all():
        named = is_label_name(cells.texts[corner].as_py())
        if cells.is_word[corner] and (named or (ordered and not labelled)):
            return True
        if cells.is_blank[corner] and (labelled or (ordered and _has_index(cells, codes))):
            return True
    if not ordered:
        return False
    if not cells.is_whole[first[numeric]].all():
        return False
    years = names.min() >= 1800 and names.max() <= 2200
    # The longer an ordered run is, the less likely it is to be data.
    fractions = (cells.is_number & (cells.values != np.round(cells.values)))[below].mean() > 0.25
    counting = (steps == 1).all() and (labelled or names[0] == 0) and (fractions or len(names) >= 4)
    return bool(years or counting or (labelled and len(names) >= 8))


def _numbers_are_labels(cells: Cells, column: Array, name: str | None, expect_holes: bool) -> bool:
    """Whether a first column that is mostly numbers names the rows."""
    if cells.is_hole[column].any() or _recurs(column):
        return False
    if cells.is_padded[column].any() or name in _INDEX_NAMES or is_label_name(name or "-"):
        return True
    counts_up = cells.is_whole[column].all() and (np.diff(cells.values[column]) == 1).all()
    # Where cells are to be filled, a column of years or of ranks is no loss. Elsewhere it is.
    return bool(expect_holes and name is not None and len(column) >= 5 and counts_up)
