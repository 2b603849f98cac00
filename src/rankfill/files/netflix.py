"""The Netflix Prize layout: a line `movie:`, and then its lines `user,rating,date`."""

import re
from typing import Any

import numpy as np
import pyarrow as pa

from rankfill.core.errors import InputError
from rankfill.files.coding import Coded
from rankfill.files.text import TextTable

_MOVIE = re.compile(r"\s*(\w+):\s*")


def is_netflix(table: TextTable) -> bool:
    return bool(re.match(r"\s*\d+:[ \t]*[\r\n]+(\d+:\s+)*\d+,\d", table.start))


def netflix_columns(table: TextTable) -> list[Any]:
    """Users, movies and ratings. A movie is known by its line, not by its place in the file."""
    table.first_row, types = 1, {0: pa.string(), 1: pa.float64()}
    with table.file.reading("Netflix"):
        (users, ratings), skipped = table.parse(types)
    movies: list[str] = []
    headings = [(k, row) for k, row in enumerate(skipped) if not table.is_blank(row.text)]
    for _, row in headings:
        if not (match := _MOVIE.fullmatch(row.text)):
            raise InputError(
                f"{table.name}, after movie {movies[-1]}: {row.text[:40]!r} is neither `movie:` "
                "nor a rating like the others. Correct it, or remove it."
            )
        movies.append(match[1])
    firsts = np.array([row.number - 1 - k for k, row in headings])
    codes, distinct = Coded.of(pa.array(movies))
    return [users, Coded(np.repeat(codes, np.diff(firsts, append=len(ratings))), distinct), ratings]
