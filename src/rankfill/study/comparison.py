"""The result of `compare`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property, partial
from pathlib import Path
from typing import Any, BinaryIO

from rankfill.core.text import aligned
from rankfill.files.atomic import write_together
from rankfill.study.runs import Run, Section, Study


def check_name(path: Path) -> None:
    from rankfill.files.writers import check_table

    check_table(path, (0, 0), "")


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    runs: Sequence[Run]
    _study: Study

    @property
    def columns(self) -> dict[str, list[Any]]:
        """One row a run, as `pandas.DataFrame` and `polars.DataFrame` take it."""
        own = [each.name for each in fields(Run) if each.name not in ("notes", "curve")]
        notes = dict.fromkeys(name for run in self.runs for name in run.notes)
        columns = {name: [getattr(run, name) for run in self.runs] for name in own}
        return columns | {name: [run.notes.get(name) for run in self.runs] for name in notes}

    @cached_property
    def _sections(self) -> list[Section]:
        return self._study.sections(self.runs)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `columns` as CSV, xlsx or Parquet."""
        check_name(path := Path(path))
        write_together({path: partial(self.write_table, path)})

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained web page of ranked tables, curves and box plots."""
        write_together({Path(path): self.write_page})

    def write_table(self, path: Path, file: BinaryIO) -> None:
        import pyarrow as pa

        from rankfill.files.writers import Piece, Style, write_table

        columns = [pa.array(column, from_pandas=True) for column in self.columns.values()]
        write_table(file, path, list(self.columns), [Piece(columns)], Style())

    def write_page(self, file: BinaryIO) -> None:
        from rankfill.report.html import write_html

        drawn = [each._replace(plots=[draw() for draw in each.plots]) for each in self._sections]
        contents = {"introduction": self._study.introduction, "sections": drawn}
        write_html(file, "study.html", self._study.title, contents)

    def __repr__(self) -> str:
        shown = (
            f"{each.title}\n{aligned(each.tables[0])}" for each in self._sections if each.tables
        )
        return "\n\n".join([self._study.introduction, *shown])
